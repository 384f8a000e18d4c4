"""Runs steps in order within a budget of time."""

import os
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

GRACE_SECONDS = 2  # How long a process has to save its report after it is told to stop.
FAILURES = ("FAILED", "TIMED OUT")


@dataclass(frozen=True)
class Step:
    name: str
    limit: float
    """The most seconds that the step may take."""

    least: float
    """The step is not started with fewer seconds than this left in the budget."""

    commands: Mapping[str, Sequence[str]]
    """Each command runs in its own process, so that one crash hides nothing else. Its key names its log."""

    skip_reason: str | None = None
    skip_on: str | None = None
    """If a failed command has printed this text, its tool cannot run here and the step counts as skipped."""


@dataclass
class Result:
    name: str
    status: str = "not run"
    """Otherwise running, passed, FAILED, TIMED OUT (by its limit), cut short (by the budget) or skipped."""

    seconds: float = 0
    note: str = ""
    exit_codes: dict[str, int] = field(default_factory=dict)
    """For each command that has run to its end."""


def start(command: Sequence[str], log: Path, seconds: float) -> subprocess.Popen[bytes]:
    # timeout(1) stops the command's whole process group, and does so even if this process has been killed.
    limited = ["timeout", f"--kill-after={GRACE_SECONDS}", f"{seconds:.3f}", *command]
    with log.open("wb") as output:
        return subprocess.Popen(limited, stdin=subprocess.DEVNULL, stdout=output, stderr=subprocess.STDOUT)


def run_commands(step: Step, result: Result, out: Path, deadline: float) -> None:
    """Runs the step's commands, several at a time, and records those that end before the deadline."""
    jobs = min(8, len(os.sched_getaffinity(0)))
    waiting = list(step.commands)
    running: dict[str, subprocess.Popen[bytes]] = {}
    try:
        while (waiting or running) and (left := deadline - time.monotonic()) > 0:
            for name, process in list(running.items()):
                if process.poll() is not None:
                    result.exit_codes[name] = running.pop(name).returncode
            while waiting and len(running) < jobs:
                name = waiting.pop(0)
                # With an extra second this loop sees the deadline first, and takes no stop for a crash.
                running[name] = start(step.commands[name], out / f"{name}.log", left + 1)
            time.sleep(0.02)
    finally:
        for process in running.values():
            process.terminate()
        for process in running.values():
            process.wait()


def run_step(step: Step, result: Result, out: Path, left: float) -> None:
    # An earlier run's report must not pass for this one's. It is kept, because this step may not finish.
    for report in (out / f"{name}.json" for name in step.commands):
        if report.exists():
            report.replace(report.with_suffix(".earlier.json"))
    begin = time.monotonic()
    try:
        run_commands(step, result, out, begin + min(step.limit, left))
    finally:
        result.seconds = round(time.monotonic() - begin, 1)
    failed = [f"{name}.log" for name, code in result.exit_codes.items() if code != 0]
    if step.skip_on and any(step.skip_on in (out / log).read_text(errors="replace") for log in failed):
        result.status, result.note = "skipped", f'it said "{step.skip_on}"'
    elif failed:
        more = f" and {len(failed) - 3} more" if len(failed) > 3 else ""
        result.status, result.note = "FAILED", f"see {', '.join(failed[:3])}{more}"
    elif len(result.exit_codes) < len(step.commands):
        result.status = "TIMED OUT" if step.limit <= left else "cut short"
        result.note = f"{len(result.exit_codes)} of its {len(step.commands)} commands ended in time"
    else:
        result.status = "passed"


def run_steps(
    steps: Sequence[Step], out: Path, deadline: float, record: Callable[[list[Result]], None]
) -> list[Result]:
    """Calls `record` with every step's result so far, whenever a step starts or ends.

    All has ended by `deadline`, which is a time.monotonic(). A KeyboardInterrupt ends the run early.
    """
    results = [Result(step.name) for step in steps]
    for step, result in zip(steps, results, strict=True):
        left = deadline - GRACE_SECONDS - time.monotonic()
        if step.skip_reason:
            result.status, result.note = "skipped", step.skip_reason
        elif left < step.least:
            result.note = f"it needs {step.least:g} s, and {max(left, 0):.0f} s of the budget were left"
        else:
            try:
                result.status = "running"
                record(results)
                run_step(step, result, out, left)
            except KeyboardInterrupt:
                result.status, result.note = "cut short", "the check was interrupted"
                record(results)
                raise
        record(results)
    return results
