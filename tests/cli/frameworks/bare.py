"""A subject that speaks the protocol with no helper and no PyTorch. Its argument is how to misbehave."""

import json
import os
import struct
import subprocess
import sys
import time
from pathlib import Path

manner = sys.argv[1]
with Path("pids").open("a") as pids:
    print(os.getpid(), file=pids)
    if manner == "stalls":
        print(subprocess.Popen(["sleep", "600"]).pid, file=pids)
        # A daemon, as torchrun's workers and data loaders may be: in a session of its own, and orphaned.
        daemon = ["sh", "-c", "sleep 600 & echo $! >> pids"]
        subprocess.run(daemon, start_new_session=True, check=True)


def shard(request):
    """The contiguous layout, for one row."""
    contents = Path(request["input"]).read_bytes()
    start = 8 + struct.unpack("<Q", contents[:8])[0]
    header, data = {}, b""
    for name, entry in json.loads(contents[8:start]).items():
        first, last = entry["data_offsets"]
        width = (last - first) // entry["shape"][1]
        slots = entry["shape"][1] // request["cp"]
        own = contents[start + first + request["rank"] * slots * width :][: slots * width]
        header[name] = entry | {"shape": [1, slots], "data_offsets": [len(data), len(data) + len(own)]}
        data += own
    text = json.dumps(header).encode()
    return struct.pack("<Q", len(text)) + text + data


offer = {"name": "split", "op": "shard", "layout": "contiguous"}
greeting = {"protocol": 1, "name": "bare", "versions": {"bare": manner}, "offers": [offer]}
greeting |= {"future": {"protocol": 99}, "no-offers": {"offers": []}, "odd-name": {"name": "a; b"}}.get(
    manner, {}
)
print("Loading...", json.dumps(greeting), sep="\n", flush=True)

for line in sys.stdin:
    request = json.loads(line)
    output = shard(request)
    answer = {"id": request["id"], "status": "ok"}
    is_large = len(output) > 1000
    if manner == "dies" and is_large:
        sys.exit("out of luck")
    if manner == "stalls" and is_large:
        Path("stalled").touch()
        time.sleep(600)
    while manner == "floods":
        sys.stdout.write("x" * 4096)
    while manner == "complains":
        sys.stderr.write("x" * 4096)
    if manner == "babbles":
        sys.stdout.buffer.write(b"\xff\x1b[31mrubbish\n")
    if manner == "miscounts":
        answer["id"] += 1
    if manner == "taunts":
        answer |= {"status": "crashed", "message": "<script>alert(1)</script> \x1b[2J"}
    if manner != "forgets":
        Path(request["output"]).write_bytes(output[:-3] if manner == "truncates" else output)
    print(json.dumps(answer), flush=True)
