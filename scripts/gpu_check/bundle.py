"""Gathers all that the check runs into one folder, and packs that folder if an archive is named.

python3 -m gpu_check.bundle BUILD FOLDER [ARCHIVE]

The folder is laid out like an installation, so the program finds its engine and libraries by itself. The
cases and the Python package for subjects are compiled into the engine.
"""

import dataclasses
import json
import re
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

from .installation import inspect, numbers_of

PACKAGE = Path(__file__).resolve().parent
CHECKOUT = PACKAGE.parents[1]

# PyTorch brings the first of these libraries, and every Linux has the C++ runtime.
PROVIDED = "^lib(torch|c10|cudart|nccl|gomp);^lib(stdc..|gcc_s)[.]so"


def copy_binaries(build: Path, folder: Path) -> list[Path]:
    """Copies the program, the tests, the engine and the libraries that they need. Returns all the copies."""
    programs, engine = [build / "cplab", build / "tests/cplab_tests"], build / "cplab-engine.so"
    private = folder / "lib/cplab"
    for program in programs:
        settings = {
            "program": program,
            "engine": engine,
            "destination": private,
            "provided": PROVIDED,
            "without_links": "ON",
        }
        definitions = [f"-D{name}={value}" for name, value in settings.items()]
        subprocess.run(["cmake", *definitions, "-P", CHECKOUT / "cmake/Bundle.cmake"], check=True)
        shutil.copy(program, folder / "bin")
    shutil.copy(engine, private)
    copies = [*(folder / "bin").iterdir(), *private.iterdir()]
    subprocess.run(["strip", "--strip-unneeded", *copies], check=True)
    return copies


def newest_glibc(binaries: list[Path]) -> str:
    """Returns the newest version of glibc whose symbols any of the binaries asks for."""
    versions: list[bytes] = [
        name for path in binaries for name in re.findall(rb"\0GLIBC_(\d+\.\d+)", path.read_bytes())
    ]
    return max((name.decode() for name in versions), key=numbers_of)


def gather(build: Path, folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    for part in ("bin", "lib/cplab"):
        (folder / part).mkdir(parents=True)
    target = dataclasses.replace(inspect().target, glibc=newest_glibc(copy_binaries(build, folder)))
    (folder / "bundle.json").write_text(json.dumps(dataclasses.asdict(target)))

    # If the manifest names no folder, the program asks cplab-find-torch where PyTorch is, as under pip.
    manifest = json.loads((build / "cplab-engine.json").read_text()) | {"torch_folder": ""}
    (folder / "lib/cplab/cplab-engine.json").write_text(json.dumps(manifest))
    finder = folder / "bin/cplab-find-torch"
    finder.write_text(
        f"#!/usr/bin/env python3\n{(CHECKOUT / 'cli/cplab_find_torch.py').read_text()}\n\nmain()\n"
    )
    finder.chmod(0o755)

    shutil.copytree(PACKAGE, folder / PACKAGE.name, ignore=shutil.ignore_patterns("__pycache__", "bundle.py"))
    (folder / PACKAGE.name / "run").rename(folder / "run")
    shutil.copy(CHECKOUT / "LICENSE", folder)


def pack(folder: Path, archive: Path) -> None:
    """Replaces `archive` only once the new one is complete."""
    unfinished = archive.with_name(archive.name + ".unfinished")
    with tarfile.open(unfinished, "w:gz") as contents:
        contents.add(folder, folder.name)
    unfinished.replace(archive)


if __name__ == "__main__":
    gather(Path(sys.argv[1]), Path(sys.argv[2]))
    if len(sys.argv) > 3:
        pack(Path(sys.argv[2]), Path(sys.argv[3]))
