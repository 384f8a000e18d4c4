"""Prints a Markdown table of model against stack, from reports of `cplab verify` on subject.py."""

import json
import sys
from collections import defaultdict
from pathlib import Path
from typing import Any


def outcome_of(trial: dict[str, Any]) -> str:
    if trial["verdict"] != "wrong":
        return str(trial["verdict"])
    names = [name.removesuffix("-ignored") for name in trial["explanation"]]
    return f"**{' + '.join(names) or 'unnamed'}**"


def cell_of(trials: list[dict[str, Any]]) -> str:
    """Gives the outcome of each trial in turn, or only one if they are all the same."""
    outcomes = ["-" if trial["verdict"] == "unsupported" else outcome_of(trial) for trial in trials]
    return outcomes[0] if len(set(outcomes)) == 1 else " / ".join(outcomes)


def main() -> None:
    rows: dict[str, dict[str, list[dict[str, Any]]]] = defaultdict(lambda: defaultdict(list))
    for path in sys.argv[1:]:
        report = json.loads(Path(path).read_bytes())
        version = report["environment"]["subject"]["versions"]["transformers"]
        for trial in report["results"]:
            model, stack = trial["offer"].split(".")
            rows[model.replace("-", "_")][f"`{stack}` {version}"].append(trial)
    columns = list(dict.fromkeys(column for row in rows.values() for column in row))
    print(f"| Model type | {' | '.join(columns)} |\n|{'---|' * (len(columns) + 1)}")
    for model, row in rows.items():
        print(f"| `{model}` | {' | '.join(cell_of(row[one]) if one in row else '' for one in columns)} |")


if __name__ == "__main__":
    main()
