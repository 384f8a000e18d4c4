import sys
from importlib import import_module

from ..wire import requiring_imports

with requiring_imports():
    adapter = import_module(f"{__package__}.{sys.argv[1]}")
adapter.subject.serve()
