"""cplab from Python: `cplab.testing.assert_cp_equivalent` for tests, and `cplab.dump` for `cplab diff`."""

from . import testing
from .dumping import dump

__all__ = ["dump", "testing"]
