"""Lets `cplab verify` test your PyTorch functions. cplab puts this package on the subject's import path.

from cplab_subject import Subject

subject = Subject("my-fork")

@subject.sharding(layout="zigzag")
def batch(batch, call):
    return my_split(batch, call.cp, call.rank)

subject.serve()
"""

from importlib import import_module
from typing import TYPE_CHECKING

from .wire import requiring_imports

if TYPE_CHECKING:
    from .calls import Batch, Call
    from .errors import Unsupported
    from .subject import Subject

__all__ = ["Batch", "Call", "Subject", "Unsupported"]

if not TYPE_CHECKING:
    _MODULES = {"Batch": ".calls", "Call": ".calls", "Subject": ".subject", "Unsupported": ".errors"}

    def __getattr__(name: str) -> object:
        """Imports PyTorch on first use, so that the package itself can be imported where there is none."""
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        with requiring_imports():
            return getattr(import_module(_MODULES[name], __name__), name)
