"""Lets `cplab verify` test your PyTorch functions. cplab puts this package on the subject's import path.

from cplab_subject import Subject

subject = Subject("my-fork")

@subject.sharding(layout="zigzag")
def batch(batch, call):
    return my_split(batch, call.cp, call.rank)

subject.serve()
"""

from typing import TYPE_CHECKING

from .wire import requiring_imports

__all__ = ["Batch", "Call", "Subject", "Unsupported"]

try:
    with requiring_imports():
        from .calls import Batch, Call
        from .errors import Unsupported
        from .subject import Subject
except ModuleNotFoundError as error:
    # cplab can be installed without PyTorch. The package then imports, and using its classes names the lack.
    if error.name != "torch":
        raise
    if not TYPE_CHECKING:

        def __getattr__(name: str) -> object:
            if name in __all__:
                raise ModuleNotFoundError(f"{__name__}.{name} needs PyTorch: pip install torch", name="torch")
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
