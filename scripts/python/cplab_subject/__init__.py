"""Offers PyTorch functions to `cplab verify`, which puts this package on the path of what it starts.

from cplab_subject import Subject

subject = Subject("my-fork")

@subject.sharding(layout="zigzag")
def batch(batch, call):
    return my_split(batch, call.cp, call.rank)

subject.serve()
"""

from .wire import requiring_imports

with requiring_imports():
    from .calls import Batch, Call
    from .errors import Unsupported
    from .subject import Subject

__all__ = ["Batch", "Call", "Subject", "Unsupported"]
