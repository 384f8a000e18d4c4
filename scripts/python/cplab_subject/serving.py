"""Answers requests, in a forked worker where that is safe.

cplab restarts a subject after every failure, and importing a framework takes seconds. So the process that
did the importing only passes messages on, and a restart is a new fork of it.
"""

import gc
import importlib
import multiprocessing
import os
import signal
import sys
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import wait
from typing import Protocol

import torch

from .errors import Unsupported, answer_for, whereabouts
from .wire import Message, Wire

Handler = Callable[[Message], Message]

# PyTorch imports these on the first use of an optimizer, DDP or FSDP, which takes seconds.
SLOW_IMPORTS = ("torch._dynamo", "torch.distributed.tensor", "torch.distributed.fsdp")


class Channel(Protocol):
    def recv(self) -> Message: ...
    def send(self, message: Message, /) -> None: ...


def may_fork() -> bool:
    """Tells whether forking is safe. CUDA does not survive a fork, and an import may have started it."""
    return os.environ.get("CPLAB_DEVICE", "cpu") == "cpu" and not torch.cuda.is_initialized()


def answer(request: Message, handle: Handler, channel: Channel) -> Message:
    thread = threading.get_ident()

    def say_where() -> None:
        channel.send({"id": request["id"], "status": "waiting", "source": whereabouts(thread)})

    timer = threading.Timer(0.7 * request["timeout"], say_where)
    timer.start()
    try:
        return {"status": "ok"} | handle(request)
    except Exception as error:
        if not isinstance(error, Unsupported):
            traceback.print_exc()
        return answer_for(error)
    finally:
        timer.cancel()
        timer.join()
        sys.stdout.flush()


def work(handle: Handler, channel: Channel) -> None:
    with suppress(EOFError):
        while True:
            request = channel.recv()
            channel.send({"id": request["id"]} | answer(request, handle, channel))


def die_as(exit_code: int) -> None:
    """Ends this process as the worker ended, so that cplab can report the worker's status or signal."""
    if exit_code < 0:
        with suppress(OSError):  # SIGKILL has no handler to reset.
            signal.signal(-exit_code, signal.SIG_DFL)
        os.kill(os.getpid(), -exit_code)
    os._exit(exit_code)


class NotingImports:
    """A worker's channel. Each answer also lists the parts of PyTorch that the worker has had to import."""

    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._known = set(sys.modules)

    def recv(self) -> Message:
        return self._channel.recv()

    def send(self, message: Message, /) -> None:
        imported = [name for name in SLOW_IMPORTS if name in sys.modules and name not in self._known]
        self._channel.send(message | {"imported": imported})


def relay(handle: Handler, wire: Wire) -> Message:
    """Forks a worker and relays its messages until cplab asks for a restart. Returns that request."""
    context = multiprocessing.get_context("fork")
    near, far = context.Pipe()

    def work_alone() -> None:
        near.close()
        work(handle, NotingImports(far))

    worker = context.Process(target=work_alone)
    worker.start()
    far.close()
    try:
        while True:
            ready = wait([wire.fileno(), near])
            if wire.fileno() in ready and (request := wire.recv())["op"] == "restart":
                return request
            try:
                if near in ready:
                    reply = near.recv()
                    imported = reply.pop("imported")
                    wire.send(reply)
                    for name in imported:
                        importlib.import_module(name)  # The next worker then starts with it.
                if wire.fileno() in ready:
                    near.send(request)
            except (EOFError, ConnectionError):
                worker.join()
                die_as(worker.exitcode or 0)
    finally:
        worker.kill()
        worker.join()
        near.close()


def serve(greeting: Message, handle: Handler) -> None:
    wire = Wire()
    forks = may_fork()
    wire.send(greeting | {"restarts": forks})
    if not forks:
        work(handle, wire)
        return
    gc.freeze()  # Otherwise a worker's first collection touches, and so copies, everything that was imported.
    with suppress(EOFError):
        while True:
            wire.send({"id": relay(handle, wire)["id"], "status": "ok"})
