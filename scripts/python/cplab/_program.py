"""Finds the cplab program that belongs with this package."""

import os
import shutil
import sysconfig
from pathlib import Path


def find_program() -> str:
    """Looks at CPLAB, then where a CMake install, a checkout and pip put it, and last on PATH."""
    if named := os.environ.get("CPLAB"):
        return named
    python = Path(__file__).resolve().parent.parent
    beside = {"cplab": python / "../../../bin/cplab", "scripts": python / "../run"}.get(python.parent.name)
    for path in (beside, Path(sysconfig.get_path("scripts"), "cplab"), "cplab"):
        if path and (found := shutil.which(path)):
            return found
    raise FileNotFoundError("the cplab program is not on PATH. Install it, or set CPLAB to its path.")
