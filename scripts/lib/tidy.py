"""Runs clang-tidy on every file of a build that has changed since it last passed.

A file passes for good under a key made of its text, that of the project headers that it includes, its flags
and the tools' versions. The compiler's precompiled headers are of no use to clang, so it is given its own.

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
PRECOMPILED = ("ATen/ATen.h", "CLI/CLI.hpp", "gmock/gmock.h", "rapidcheck.h", "nlohmann/json.hpp")


@dataclass(frozen=True)
class Unit:
    source: Path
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


def read_units(build_dir: Path) -> list[Unit]:
    units = []
    for entry in json.loads((build_dir / "compile_commands.json").read_text()):
        source = Path(entry["file"])
        if (
            build_dir in source.parents or source.suffix == ".cu"
        ):  # Its kernels are linted as the tests' host code.
            continue
        compiler, *words = shlex.split(entry["command"].replace("-isystem ", "-isystem"))
        kept = [word for word in words if word.startswith(("-D", "-I", "-isystem", "-std=", "-m"))]
        units.append(Unit(source, (*kept, *toolchain_flags(compiler))))
    # The stand-in for a library that this build has is compiled by no target here.
    known = {unit.source for unit in units}
    for unit in list(units):
        for stand_in in set(unit.source.parent.glob("no_*.cpp")) - known:
            known.add(stand_in)
            units.append(Unit(stand_in, unit.flags))
    return units


def stamp_of(unit: Unit, tools: bytes) -> Path:
    digest = hashlib.sha256(tools)
    digest.update(" ".join(unit.flags).replace(str(ROOT), "").encode())
    for path in sorted(closure(unit.source)):
        digest.update(str(path.relative_to(ROOT)).encode() + path.read_bytes())
    return CACHE / digest.hexdigest()


def heavy_headers(unit: Unit) -> tuple[str, ...]:
    text = "".join(path.read_text() for path in closure(unit.source))
    return tuple(header for header in PRECOMPILED if f"<{header}>" in text)


def precompile(headers: tuple[str, ...], flags: tuple[str, ...], output: Path) -> None:
    source = output.with_suffix(".hpp")
    source.write_text("".join(f"#include <{header}>\n" for header in headers))
    command = [
        "clang++",
        "--no-default-config",
        "-xc++-header",
        "-fpch-instantiate-templates",
        *flags,
        str(source),
        "-o",
        str(output),
    ]
    subprocess.run(command, check=True)


def check(unit: Unit, extra: list[str], stamp: Path) -> bool:
    own_headers = f"--header-filter=^{re.escape(str(ROOT))}/"
    command = ["clang-tidy", "--quiet", own_headers, str(unit.source), "--", *unit.flags, *extra]
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode != 0:
        print(result.stdout + result.stderr, end="", flush=True)
        return False
    print(f"clang-tidy: {unit.source.relative_to(ROOT)}", flush=True)
    stamp.touch()
    return True


def main(build_dir: Path) -> int:
    tools = subprocess.run(["clang-tidy", "--version"], capture_output=True, check=True).stdout.split(b"\n")[
        1
    ]
    tools += b"".join(
        (ROOT / name).read_bytes() for name in (".clang-tidy", "environment.yml", "environment-cuda.yml")
    )
    CACHE.mkdir(parents=True, exist_ok=True)
    units = read_units(build_dir)
    stamps = {unit: stamp_of(unit, tools) for unit in units}

    batches: dict[tuple[tuple[str, ...], tuple[str, ...]], list[Unit]] = {}
    for unit in units:
        if not stamps[unit].exists():
            batches.setdefault((heavy_headers(unit), unit.flags), []).append(unit)

    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        futures = []
        for index, ((headers, flags), batch) in enumerate(batches.items()):
            extra = []
            if headers and len(batch) > 2:
                extra = ["-include-pch", f"{scratch}/{index}.pch"]
                precompile(headers, flags, Path(extra[1]))
            futures += [pool.submit(check, unit, extra, stamps[unit]) for unit in batch]
        results = [future.result() for future in futures]
    unchanged = len(units) - len(results)
    print(f"clang-tidy: {len(results)} checked, {unchanged} unchanged, {results.count(False)} failed")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]).resolve()))
