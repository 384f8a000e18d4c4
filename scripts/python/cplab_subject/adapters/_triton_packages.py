"""Helps the adapters of packages whose kernels are written in Triton."""

import importlib.util
import os
import sys

from .. import Call, Unsupported


def skip_init(package: str) -> None:
    """Makes the package's modules importable without running its `__init__.py`.

    That file imports compiled extensions, which the Triton kernels do not need and which are often not built.
    """
    spec = importlib.util.find_spec(package)
    if spec is None:
        raise ModuleNotFoundError(f"No module named {package!r}", name=package)
    sys.modules[package] = importlib.util.module_from_spec(spec)


def require_triton_device(call: Call) -> None:
    if call.device.type != "cuda" and os.environ.get("TRITON_INTERPRET") != "1":
        raise Unsupported("its Triton kernels need a GPU")
