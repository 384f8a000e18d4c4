"""A correct CP operator whose rank 0 logs every call and every flush of the cache to the file `steps`."""

import os
import subprocess
import sys
import time
from pathlib import Path

import torch
import torch.nn.functional as F
from cplab_subject import Subject, timing

subject = Subject("logs")


def log(event):
    if os.environ["RANK"] == "0":
        with Path("steps").open("a") as steps:
            print(event, file=steps)


def flush_cache(device, flush=timing.flush_cache):
    log("flush")
    flush(device)


timing.flush_cache = flush_cache


def share_a_core():
    """Spins beside a busy process on one core, until the scheduler has made this thread wait for it."""
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as rival:
        queued, start = timing.queued_seconds(), time.monotonic()
        while timing.queued_seconds() - queued < 0.1 and time.monotonic() - start < 10:
            pass
        rival.kill()


@subject.convolution(layout="contiguous", forward_only=True)
def gathers(x, taps, call):
    log(f"cp{call.cp}")
    parts = [torch.empty_like(x) for _ in range(call.cp)]
    torch.distributed.all_gather(parts, x, call.group)
    whole = F.pad(torch.cat(parts, 2), (taps.size(1) - 1, 0))
    return F.conv1d(whole, taps[:, None], groups=x.size(1)).chunk(call.cp, 2)[call.rank]


@subject.convolution(layout="contiguous", forward_only=True)
def crowded(x, taps, call):
    share_a_core()
    return gathers(x, taps, call)


subject.serve()
