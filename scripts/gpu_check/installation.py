"""Describes the PyTorch and the system that this Python has, and tells whether a bundle can run on them."""

import json
import os
import platform
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

# The libraries that cplab links and PyTorch brings. Where they are depends on how PyTorch was installed.
TORCH_LIBRARIES = ("libtorch", "libc10", "libcudart", "libnccl")


class RefusalError(Exception):
    """The check cannot start on this machine. The message says why, and what to do."""


@dataclass(frozen=True)
class Target:
    """What a bundle needs of a machine, or what a machine has."""

    torch: str
    cuda: str | None
    processor: str
    glibc: str


@dataclass(frozen=True)
class Installation:
    target: Target
    gpus: list[str]
    library_folders: list[str]


def numbers_of(version: str) -> tuple[int, ...]:
    return tuple(int(part) for part in version.split("."))


def inspect(seconds: float | None = None) -> Installation:
    """Asks a process of its own, so that this one holds no GPU and survives a driver that hangs."""
    command = [sys.executable, "-B", "-m", __name__]
    try:
        done = subprocess.run(command, capture_output=True, text=True, timeout=seconds, check=False)
    except subprocess.TimeoutExpired:
        raise RefusalError("importing PyTorch took the whole budget. Raise --budget.") from None
    if done.returncode != 0:
        complaint = done.stderr.strip().rpartition("\n")[2]
        raise RefusalError(
            f"{sys.executable} cannot load PyTorch: {complaint}\n"
            "       Put a python3 that has it first on PATH."
        )
    found = json.loads(done.stdout.splitlines()[-1])
    glibc = (os.confstr("CS_GNU_LIBC_VERSION") or "0").split()[-1]
    return Installation(
        Target(found["torch"], found["cuda"], platform.machine(), glibc), found["gpus"], found["folders"]
    )


def require_compatible(needed: Target, found: Target) -> None:
    if needed.processor != found.processor:
        raise RefusalError(
            f"this bundle was built for {needed.processor}, and this machine is {found.processor}.\n"
            f"       Build it again on an {found.processor} machine."
        )
    if numbers_of(found.glibc) < numbers_of(needed.glibc):
        raise RefusalError(
            f"this bundle needs glibc {needed.glibc}, and this machine has {found.glibc}.\n"
            "       Build it again on a distribution that is no newer than this one."
        )
    if (needed.torch, needed.cuda) != (found.torch, found.cuda):
        wanted, present = (
            f"PyTorch {one.torch} " + (f"for CUDA {one.cuda}" if one.cuda else "without CUDA")
            for one in (needed, found)
        )
        raise RefusalError(
            f"this bundle needs {wanted}, and {sys.executable} has {present}.\n"
            "       Put a python3 with the first on PATH, or build the bundle again against the second."
        )


def describe_torch() -> None:
    import torch

    maps = Path("/proc/self/maps").read_text().splitlines()
    mapped = [Path(line.split(maxsplit=5)[-1]) for line in maps]
    description = {
        "torch": torch.__version__.partition("+")[0],
        "cuda": torch.version.cuda,
        "gpus": [torch.cuda.get_device_name(index) for index in range(torch.cuda.device_count())],
        "folders": sorted({str(path.parent) for path in mapped if path.name.startswith(TORCH_LIBRARIES)}),
    }
    print(json.dumps(description))


if __name__ == "__main__":
    describe_torch()
