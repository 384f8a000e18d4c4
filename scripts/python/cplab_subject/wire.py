"""Exchanges messages with cplab, as one JSON object on each line."""

import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

PROTOCOL = 1

Message = dict[str, Any]


class Wire:
    """Takes stdin and stdout for itself. Whatever else is printed from then on goes to stderr."""

    def __init__(self) -> None:
        sys.stdout.flush()
        # Unbuffered, so that waiting on the file never misses a line that has been read already.
        self._requests = os.fdopen(os.dup(0), "rb", buffering=0)
        self._answers = os.fdopen(os.dup(1), "w")
        os.dup2(2, 1)
        with open(os.devnull) as nothing:
            os.dup2(nothing.fileno(), 0)

    def fileno(self) -> int:
        return self._requests.fileno()

    def recv(self) -> Message:
        line = self._requests.readline()
        if not line:
            raise EOFError
        request: Message = json.loads(line)
        return request

    def send(self, message: Message) -> None:
        # An import may have left a line unfinished.
        print("\n" + json.dumps(message), file=self._answers, flush=True)


def give_up(why: str, remedy: str | None = None) -> NoReturn:
    """Tells cplab, in place of a greeting, that this subject cannot run."""
    Wire().send({"protocol": PROTOCOL, "unavailable": why, "remedy": remedy})
    sys.exit(2)


def is_asked_for(*offers: str) -> bool:
    """Tells whether --offer or --trial names any of these, so that only then is a slow import made."""
    return any(name in os.environ.get("CPLAB_OFFERS", "").split(",") for name in offers)


@contextmanager
def requiring_imports() -> Iterator[None]:
    """Reports a missing package to cplab as a problem of the installation, and not as a failed trial."""
    try:
        yield
    except ModuleNotFoundError as error:
        if "CPLAB_DEVICE" not in os.environ:
            raise
        give_up(f"{error} in {sys.executable}.")
