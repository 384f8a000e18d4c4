"""Gives the wheel its `torch` extra: the version of PyTorch that its engine is built against."""

from collections.abc import Mapping
from importlib import metadata


def dynamic_metadata(settings: Mapping[str, str], project: Mapping[str, object]) -> dict[str, object]:
    try:
        # Builds of one version for the CPU and for each CUDA differ only after the "+".
        requirement = "torch==" + metadata.version("torch").partition("+")[0]
    except metadata.PackageNotFoundError:
        requirement = "torch"  # There is no engine then, and cplab_subject takes any version.
    return {"optional-dependencies": {"torch": [requirement]}}


def dynamic_wheel(settings: Mapping[str, str]) -> dict[str, bool]:
    return {"optional-dependencies": True}
