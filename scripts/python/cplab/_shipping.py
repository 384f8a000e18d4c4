"""Carries a step from a test's process to the ranks, which run this module as their subject."""

import importlib
import importlib.util
import pickle
import re
import sys
from pathlib import Path
from typing import Any


def pack(path: Path, step: Any, options: dict[str, Any]) -> None:
    """Saves a Subject, or a step function and the arguments of `Subject.step`."""
    # pickle saves a function by its name, and cloudpickle can also save a lambda or a local function.
    pickler = importlib.import_module("cloudpickle") if importlib.util.find_spec("cloudpickle") else pickle
    try:
        payload = pickler.dumps((step, options))
    except (pickle.PicklingError, AttributeError, TypeError) as error:
        raise TypeError(
            f"the step or its model cannot be sent to the ranks: {error}. Define both at the top level of a "
            "module. For a lambda or a local function, pip install cloudpickle."
        ) from error
    names = {getattr(getattr(one, "func", one), "__module__", "") for one in (step, options.get("model"))}
    files = {name: file for name in names if (file := getattr(sys.modules.get(name), "__file__", None))}
    if pickler is not pickle:
        files.pop("__main__", None)  # cloudpickle has saved what it needs of that.
    path.write_bytes(pickle.dumps((sys.path, files, payload)))


def load_module(name: str, file: str) -> None:
    """Imports a module that the test's process has. pytest may have found it outside the import path."""
    if name != "__main__":
        try:
            importlib.import_module(name)
        except ModuleNotFoundError as error:
            if not f"{name}.".startswith(f"{error.name}."):
                raise
        else:
            return
    # Under another name, a script does not run what it guards with __name__ == "__main__".
    spec = importlib.util.spec_from_file_location("__mp_main__" if name == "__main__" else name, file)
    assert spec is not None
    assert spec.loader is not None
    sys.modules[name] = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules[name])


def serve(path: Path) -> None:
    from cplab_subject import Subject

    sys.path[:], files, payload = pickle.loads(path.read_bytes())
    for name, file in files.items():
        load_module(name, file)
    given, options = pickle.loads(payload)
    if isinstance(given, Subject):
        given.serve()
        return

    def step(*arguments: Any) -> Any:
        return given(*arguments)

    step.__name__ = (
        re.sub(r"\W", "", getattr(given, "__name__", ""), flags=re.ASCII).strip("_")[:60] or "step"
    )
    subject = Subject("python")
    subject.step(**options)(step)
    subject.serve()
