"""Runs `cplab verify` from a test."""

import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from . import _shipping
from ._program import find_program

__all__ = ["CpMismatch", "assert_cp_equivalent"]

FINDING, BAD_INPUT = 1, 2
IN_RANK = "CPLAB_OFFERS"  # cplab sets this in a subject's processes.


class CpMismatch(AssertionError):
    """A step is not equivalent under CP. `report` is the JSON report, and `explanation` has its causes."""

    def __init__(self, text: str, report: dict[str, Any]) -> None:
        super().__init__(text, report)
        self.report = report
        failures = (trial for trial in report["results"] if trial["failed"] and not trial["known"])
        self.explanation = sorted({name for trial in failures for name in trial.get("explanation", [])})

    def __str__(self) -> str:
        return f"{', '.join(self.explanation) or 'cplab verify failed'}\n\n{self.args[0]}"


def listed(values: str | int | Iterable[Any] | None) -> list[str]:
    return (
        [] if values is None else [str(values)] if isinstance(values, str | int) else list(map(str, values))
    )


def write_subject(folder: Path, step: Any, options: dict[str, Any]) -> Path:
    _shipping.pack(folder / "step.pickle", step, options)
    script = folder / "subject.py"
    script.write_text(
        f"import pathlib, sys\nsys.path.append({str(Path(__file__).parent.parent)!r})\n"
        "from cplab._shipping import serve\nserve(pathlib.Path(__file__).with_name('step.pickle'))\n",
        encoding="utf-8",
    )
    return script


def assert_cp_equivalent(
    step: Any,
    model: Callable[[], Any] | str | os.PathLike[str] | None = None,
    *,
    layout: str = "zigzag",
    whole_pack: bool = False,
    features: Iterable[str] = (),
    vocab: int = 128,
    offer: str | Iterable[str] | None = None,
    cp: int | Iterable[int] | None = None,
    count: int | None = None,
    trials: str | Iterable[str] | None = None,
    known: str | os.PathLike[str] | None = None,
    seed: int | None = None,
    device: str | None = None,
    timeout: float | None = None,
    flags: Iterable[str] = (),
) -> dict[str, Any]:
    """Raises CpMismatch, with the explanation, unless a training step gives under CP what it gives at CP 1.

    `step` is one of these:

    - A function `step(model, batch, call)`. `model` builds its model, and it and the arguments up to `vocab`
      are as for `Subject.step`.
    - The name of a built-in subject, such as "transformers". `model` is then as for `--model`.
    - A `Subject`, or the path of a subject's file.

    The other arguments are the flags of `cplab verify`, and `flags` adds any more, such as ["--no-shrink"].
    It returns the JSON report. Bad arguments raise ValueError, and a failure of the machine RuntimeError.
    """
    __tracebackhide__ = True
    if IN_RANK in os.environ:
        raise RuntimeError(
            'a rank imported the call of assert_cp_equivalent. Put it under if __name__ == "__main__"'
        )
    is_named = isinstance(step, str | os.PathLike)
    if is_named and callable(model):
        raise TypeError(
            "with a subject's name or file, model is a config.json, a model type or a name on the Hub"
        )
    is_built = hasattr(type(model), "state_dict")
    if callable(step) and (not callable(model) or is_built):
        raise TypeError("model must be a function that builds the model, such as model=build_model")
    values = {
        "--model": model if is_named else None,
        "--offer": ",".join(listed(offer)) or None,
        "--cp": ",".join(listed(cp)) or None,
        "--count": count,
        "--known": known,
        "--seed": seed,
        "--device": device,
        "--timeout": timeout,
    }
    words = [f"{flag}={value}" for flag, value in values.items() if value is not None]
    words += [*(f"--trial={trial}" for trial in listed(trials)), *flags]
    options = {
        "model": model,
        "layout": layout,
        "whole_pack": whole_pack,
        "features": list(features),
        "vocab": vocab,
    }

    with tempfile.TemporaryDirectory() as name:
        subject, saved = (
            step if is_named else write_subject(Path(name), step, options),
            Path(name, "report.json"),
        )
        command = [find_program(), "verify", f"--subject={subject}", f"--python={sys.executable}", *words]
        done = subprocess.run(
            [*command, "--quiet", f"--json={saved}"], capture_output=True, encoding="utf-8", errors="replace"
        )
        if done.returncode not in (0, FINDING):
            raise (ValueError if done.returncode == BAD_INPUT else RuntimeError)(done.stderr.strip())
        report: dict[str, Any] = json.loads(saved.read_bytes())
    if done.returncode == 0:
        return report
    # The command that reruns a function names a temporary file, which has gone.
    text = done.stdout if is_named else re.sub(r"cplab verify .*?(--trial .*)", rerun_argument, done.stdout)
    raise CpMismatch(text, report)


def rerun_argument(command: re.Match[str]) -> str:
    return f"trials={command[1].split()[1::2]}"
