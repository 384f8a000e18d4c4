"""Tells a refusal from a crash, and finds the source line that raised the error."""

import dis
import linecache
import re
import sys
import traceback
from pathlib import Path
from types import FrameType

import torch

from .wire import Message

RAISE = dis.opmap["RAISE_VARARGS"]
TORCH = Path(torch.__file__).parent


class Unsupported(NotImplementedError):
    """Raise this for an input that the code does not claim to take. The trial does not count as failed."""


def described(value: object) -> str:
    if isinstance(value, tuple):
        return f"tuple of ({', '.join(type(one).__name__ for one in value)})"
    return f"Tensor of shape {list(value.shape)}" if isinstance(value, torch.Tensor) else type(value).__name__


class WrongReturnError(TypeError):
    """An offered function returned the wrong type. This counts as a crash, and not as a refusal."""

    def __init__(self, function: str, given: object, wanted: str) -> None:
        super().__init__(f"{function} returned a {described(given)}, and should return {wanted}")


def is_plumbing(frame: FrameType) -> bool:
    """Tells whether a frame is inside PyTorch. Its CP code is excepted, because that may be under test."""
    path = Path(frame.f_code.co_filename)
    return path.is_relative_to(TORCH) and not path.is_relative_to(TORCH / "distributed/tensor/experimental")


def source_of(frames: list[tuple[FrameType, int]]) -> str:
    """Names the innermost line outside PyTorch, with its path relative to the import path."""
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
    """Returns the source of the failing statement, which stands in for the message of a bare assert."""
    first = frame.lineno or 0
    numbers = range(first, (getattr(frame, "end_lineno", None) or first) + 1)
    return " ".join(linecache.getline(frame.filename, number).strip() for number in numbers)


def answer_for(error: Exception) -> Message:
    """Describes an error. The subject's own `raise` or `assert` is a refusal, and any other is a crash."""
    last = error.__traceback__
    assert last is not None
    while last.tb_next is not None:
        last = last.tb_next
    is_meant = last.tb_frame.f_code.co_code[last.tb_lasti] == RAISE and not is_plumbing(last.tb_frame)
    is_meant = is_meant and not isinstance(error, WrongReturnError)
    status = "unsupported" if isinstance(error, NotImplementedError) else "refused" if is_meant else "crashed"

    text = str(error).strip().partition("\n")[0] or statement_of(traceback.extract_tb(last)[-1])
    text = re.sub(r" at 0x[0-9a-f]+", "", text)  # An object's address would make each failure look new.
    return {
        "status": status,
        "message": text if isinstance(error, Unsupported) else f"{type(error).__name__}: {text}",
        "source": source_of(list(traceback.walk_tb(error.__traceback__))),
    }
