"""Tells a refusal from a crash, and finds the line of either."""

import dis
import linecache
import sys
import traceback
from pathlib import Path
from types import FrameType

import torch

from .wire import Message

RAISE = dis.opmap["RAISE_VARARGS"]
TORCH = Path(torch.__file__).parent


class Unsupported(NotImplementedError):
    """Raise this for an input that the code does not claim to take. It is no failure."""


class WrongReturnError(TypeError):
    """A function gave the helper something that it cannot use. It is a crash, and no refusal."""

    def __init__(self, function: str, given: object, wanted: str) -> None:
        super().__init__(f"{function} returned a {type(given).__name__}, and should return {wanted}")


def is_plumbing(frame: FrameType) -> bool:
    """PyTorch's own frames, but for those of its CP, which may be what is under test."""
    path = Path(frame.f_code.co_filename)
    return path.is_relative_to(TORCH) and not path.is_relative_to(TORCH / "distributed/tensor/experimental")


def source_of(frames: list[tuple[FrameType, int]]) -> str:
    """The innermost line that is not plumbing, by its path from where it was imported."""
    frame, line = next((pair for pair in reversed(frames) if not is_plumbing(pair[0])), frames[-1])
    path = Path(frame.f_code.co_filename)
    roots = [Path(root).absolute() for root in sys.path]
    name = min(
        (str(path.relative_to(root)) for root in roots if path.is_relative_to(root)), key=len, default=path
    )
    return f"{name}:{line} in {frame.f_code.co_name}"


def whereabouts(thread: int) -> str:
    return source_of(list(traceback.walk_stack(sys._current_frames()[thread]))[::-1])


def statement_of(frame: traceback.FrameSummary) -> str:
    """For a bare assert, which says nothing else."""
    first = frame.lineno or 0
    numbers = range(first, (getattr(frame, "end_lineno", None) or first) + 1)
    return " ".join(linecache.getline(frame.filename, number).strip() for number in numbers)


def answer_for(error: Exception) -> Message:
    """A `raise` or an `assert` in the code itself is a refusal. What goes off beneath it is a crash."""
    last = error.__traceback__
    assert last is not None
    while last.tb_next is not None:
        last = last.tb_next
    is_meant = last.tb_frame.f_code.co_code[last.tb_lasti] == RAISE and not is_plumbing(last.tb_frame)
    is_meant = is_meant and not isinstance(error, WrongReturnError)
    status = "unsupported" if isinstance(error, NotImplementedError) else "refused" if is_meant else "crashed"

    text = str(error).strip().partition("\n")[0] or statement_of(traceback.extract_tb(last)[-1])
    return {
        "status": status,
        "message": text if isinstance(error, Unsupported) else f"{type(error).__name__}: {text}",
        "source": source_of(list(traceback.walk_tb(error.__traceback__))),
    }
