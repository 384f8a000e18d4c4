"""Runs clang-tidy on every file of a build that has changed since it last passed.

A file's pass is remembered under a key made of its text, the project headers that it includes, its flags and
the tools' versions. Most of clang-tidy's time goes to third-party headers, so the changed files of each of
the build's unity batches are joined and checked as one. They are joined as text, and not by #include, because
some checks look only at the main file.

Usage: tidy.py BUILD_DIR
"""

import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "cplab" / "tidy"
INCLUDE = re.compile(r'^#include "([^"]+)"', re.MULTILINE)


@dataclass(frozen=True)
class Batch:
    sources: tuple[Path, ...]
    flags: tuple[str, ...]


@cache
def closure(path: Path) -> frozenset[Path]:
    """The file and the project headers that it includes, however indirectly."""
    # The installed headers name each other by their own folder, and all the rest by the root.
    names = INCLUDE.findall(path.read_text())
    headers = ((ROOT if "/" in name else path.parent) / name for name in names)
    return frozenset({path}).union(*(closure(header) for header in headers))


@cache
def toolchain_flags(compiler: str) -> tuple[str, ...]:
    """Has clang read the same standard library and third-party headers as the build's compiler."""
    probe = subprocess.run([compiler, "-xc++", "-E", "-v", "-"], input="", capture_output=True, text=True)
    listing = probe.stderr.partition("<...> search starts here:")[2].partition("End of search list")[0]
    folders = [Path(line.strip()).resolve() for line in listing.strip().splitlines()]
    libraries = [f"-isystem{folder}" for folder in folders if "c++" in folder.parts]
    # GCC's intrinsics and limits.h are left out: clang has its own.
    others = [f"-idirafter{folder}" for folder in folders if not {"c++", "gcc"} & set(folder.parts)]
    return ("-nostdlibinc", "-nostdinc++", *libraries, *others)


def read_batches(build_dir: Path) -> list[Batch]:
    batches = []
    for entry in json.loads((build_dir / "compile_commands.json").read_text()):
        file = Path(entry["file"])
        members = map(Path, INCLUDE.findall(file.read_text())) if file.parent.name == "Unity" else [file]
        # Generated files are left out. The kernels of a .cu file are linted as the tests' host code.
        sources = tuple(path for path in members if build_dir not in path.parents and path.suffix != ".cu")
        if sources:
            compiler, *words = shlex.split(entry["command"].replace("-isystem ", "-isystem"))
            kept = [word for word in words if word.startswith(("-D", "-I", "-isystem", "-std=", "-m"))]
            batches.append(Batch(sources, (*kept, *toolchain_flags(compiler))))
    # The stand-in for a library that this build has is compiled by no target here.
    known = {source for batch in batches for source in batch.sources}
    for batch in list(batches):
        for stand_in in {path for source in batch.sources for path in source.parent.glob("no_*.cpp")} - known:
            known.add(stand_in)
            batches.append(Batch((stand_in,), batch.flags))
    return batches


def stamp_of(source: Path, flags: tuple[str, ...], tools: bytes) -> Path:
    digest = hashlib.sha256(tools)
    digest.update(" ".join(flags).replace(str(ROOT), "").encode())
    for path in sorted(closure(source)):
        digest.update(str(path.relative_to(ROOT)).encode() + path.read_bytes())
    return CACHE / digest.hexdigest()


def join(sources: tuple[Path, ...]) -> list[tuple[str, str]]:
    """Returns each line of the files with its place. An #include that an earlier file had is left out."""
    lines: list[tuple[str, str]] = []
    for source in sources:
        earlier = {line for line, _ in lines if line.startswith("#include")}
        for number, line in enumerate(source.read_text().splitlines(), start=1):
            lines.append(("" if line in earlier else line, f"{source}:{number}"))
    return lines


def check(batch: Batch, tools: bytes) -> bool:
    lines = join(batch.sources)
    with tempfile.NamedTemporaryFile("w", suffix=".cpp") as joined:
        print(*(line for line, _ in lines), sep="\n", file=joined, flush=True)
        options = [f"--config-file={ROOT}/.clang-tidy", f"--header-filter=^{re.escape(str(ROOT))}/"]
        command = ["clang-tidy", "--quiet", *options, joined.name, "--", *batch.flags]
        result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode != 0:
        place = re.compile(re.escape(joined.name) + r":(\d+)")
        print(place.sub(lambda match: lines[int(match[1]) - 1][1], result.stdout + result.stderr), flush=True)
        return False
    for source in batch.sources:
        stamp_of(source, batch.flags, tools).touch()
    print("clang-tidy:", *(source.relative_to(ROOT) for source in batch.sources), flush=True)
    return True


def main(build_dir: Path) -> int:
    version = subprocess.run(["clang-tidy", "--version"], capture_output=True, check=True).stdout
    settings = (".clang-tidy", "environment.yml", "environment-cuda.yml")
    tools = version.split(b"\n")[1] + b"".join((ROOT / name).read_bytes() for name in settings)
    CACHE.mkdir(parents=True, exist_ok=True)

    batches = read_batches(build_dir)
    changed = [
        Batch(sources, batch.flags)
        for batch in batches
        if (
            sources := tuple(
                path for path in batch.sources if not stamp_of(path, batch.flags, tools).exists()
            )
        )
    ]
    changed.sort(key=lambda batch: len(batch.sources), reverse=True)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        failures = list(pool.map(lambda batch: check(batch, tools), changed)).count(False)
    checked, total = (sum(len(batch.sources) for batch in some) for some in (changed, batches))
    print(f"clang-tidy: checked {checked} of {total} files; {failures} of {len(changed)} batches failed")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]).resolve()))
