"""Runs cplab's GPU check, with the most telling steps first, and keeps each step's result as it ends.

The exit status is 1 if a step failed or passed its own limit, 2 for a wrong flag, and 3 if this machine
cannot run the check. A missed aim, a skipped step and a step that did not fit the budget are not failures.
"""

import argparse
import json
import math
import signal
import sys
import time
from pathlib import Path

from .installation import RefusalError, Target, inspect, require_compatible
from .runner import FAILURES, run_steps
from .steps import PLAN, Steps
from .summary import Summary, table

BUNDLE = Path(__file__).resolve().parents[1]
NAMES = [name for name, *_ in PLAN]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="gpu-check", description=__doc__, allow_abbrev=False)
    parser.add_argument(
        "--out", type=Path, default="out/gpu-check", metavar="DIR", help="for logs and reports"
    )
    parser.add_argument("--without-gpu", action="store_true", help="use the emulated GPU and the CPU")
    parser.add_argument(
        "--budget", type=float, default=340, metavar="SECONDS", help="for all steps (default: 340)"
    )
    parser.add_argument("--steps", default=",".join(NAMES), metavar="NAME,...", help="run only these steps")
    parser.add_argument("--list", action="store_true", help="list the steps, and run none")
    arguments = parser.parse_args()
    if not 0 < arguments.budget < 1e6:
        parser.error(f"--budget cannot be {arguments.budget:g}. Give seconds above 0 and below a million.")
    arguments.steps = arguments.steps.split(",")
    for name in arguments.steps:
        if name not in NAMES:
            parser.error(f"there is no step {name!r}. Choose from {', '.join(NAMES)}.")
    return arguments


def check(arguments: argparse.Namespace) -> int:
    begin = time.monotonic()
    installation = inspect(arguments.budget)
    require_compatible(Target(**json.loads((BUNDLE / "bundle.json").read_text())), installation.target)
    on_gpu = not arguments.without_gpu
    if on_gpu and not installation.gpus:
        raise RefusalError("PyTorch sees no GPU.\n       --without-gpu tries the steps without one.")
    out = arguments.out.resolve()
    out.mkdir(parents=True, exist_ok=True)

    # Steps that are chosen by name are limited only by the budget, so that a slow one can have more time.
    is_chosen = set(arguments.steps) != set(NAMES)
    maker = Steps(BUNDLE, out, on_gpu, installation.library_folders)
    steps = [
        maker.make(name, math.ceil(arguments.budget) if is_chosen else limit, least)
        for name, limit, least, _ in PLAN
        if name in arguments.steps
    ]
    summary = Summary(out, installation.gpus if on_gpu else [], begin)
    try:
        results = run_steps(steps, out, begin + arguments.budget, summary.record)
    finally:
        print(summary.text, end="", flush=True)
    return int(any(result.status in FAILURES for result in results))


def main() -> int:
    arguments = parse_arguments()
    if arguments.list:
        lines = [
            [name, f"{limit:3} s", purpose] for name, limit, _, purpose in PLAN if name in arguments.steps
        ]
        print(*table([["step", "limit", "what it does"], *lines]), sep="\n")
        return 0
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        return check(arguments)
    except RefusalError as error:
        print(f"error: {error}", file=sys.stderr)
    except OSError as error:
        print(
            f"error: {error}.\n       Check that --out can be written and that the bundle is whole.",
            file=sys.stderr,
        )
    except KeyboardInterrupt:
        return 130
    return 3


if __name__ == "__main__":
    sys.exit(main())
