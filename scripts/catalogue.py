"""Writes docs/catalogue.md from the case files.

Usage: python3 scripts/catalogue.py [--check]

With --check it writes nothing, and exits 1 if the page is stale.
"""

import json
import re
import sys
import textwrap
from collections import Counter
from itertools import groupby
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
PAGE = ROOT / "docs/catalogue.md"

Case = dict[str, Any]

SYMPTOMS = {"error": "crash", "mismatch": "silent", "nan": "nan", "hang": "hang", "over_budget": "oom"}


def escaped(text: str) -> str:
    return re.sub(r"([\\`*<>|\[\]]|(?<!\w)_|_(?!\w))", r"\\\1", text)


def bullet(label: str, text: str) -> str:
    lines = textwrap.wrap(f"**{label}.** {text}", 116, break_long_words=False, break_on_hyphens=False)
    # A line that happens to start with a number or a sign must not become a list.
    return "- " + "\n  ".join(re.sub(r"^(\d+(?=[.)] )|(?=[-+#]))", r"\1\\", line) for line in lines)


def symptom(case: Case) -> str:
    return SYMPTOMS[case["expect"]["outcome"]]


def place(case: Case) -> str:
    where = case["expect"].get("where")
    if not where:
        return ""
    layer = f"layer {where['layer']} " if "layer" in where else ""
    backward = ", backward" if where["pass"] == "backward" else ""
    return f"{layer}{where['stage']}{backward}"


def keys(scenario: dict[str, Any]) -> str:
    plain = {key: value if isinstance(value, str) else json.dumps(value) for key, value in scenario.items()}
    return " ".join(f"`{key}={value.replace(' ', '')}`" for key, value in plain.items())


def row(case: Case) -> str:
    link = f"[{case['id']}](#{case['id']})"
    cells = [link, case["project"], symptom(case), place(case), case["cause"]["status"]]
    return f"| {' | '.join(cells)} |"


def entry(case: Case) -> list[str]:
    expect, remedy = case["expect"], case["remedy"]
    broken_by = [f"`{fault}`" for fault in case.get("faults", [])] + [keys(case.get("broken", {}))]
    following = remedy["next_failure"]
    facts = {
        "Runs": f"{keys(case['scenario'])}, broken by {' and '.join(filter(None, broken_by))}. "
        + escaped(case["shrunk"]),
        "Shows": f"`{expect['message']}`" if expect["outcome"] == "error" else "",
        "Reported": escaped(expect.get("reported", "")),
        f"Cause, {case['cause']['status']}": escaped(case["cause"]["text"]),
        "Remedy": escaped(remedy["text"])
        + (f" Next comes [{following}](#{following})." if following else ""),
        "Affected": escaped(remedy["affected"]),
        "Fixed in": escaped(remedy["fixed_in"] or ""),
    }
    source = f"[{escaped(case.get('source_title', 'Source'))}]({case['source']})"
    bullets = [bullet(label, text) for label, text in facts.items() if text]
    return [f"### {case['id']}", "", f"{escaped(case['title'])}. {source}", "", *bullets, ""]


def introduction(cases: list[Case]) -> list[str]:
    counts = Counter(symptom(case) for case in cases).most_common()
    confirmed = sum(case["cause"]["status"] == "confirmed" for case in cases)
    projects = {case["project"] for case in cases}
    return [
        "# Catalogue",
        "",
        "<!-- Written by scripts/catalogue.py from repro/cases/. Change those, and run it. -->",
        "",
        f"{len(cases)} [cases](cases.md) from {len(projects)} projects: "
        + ", ".join(f"{count} `{name}`" for name, count in counts)
        + ".",
        f"A cause is confirmed ({confirmed} are) where a maintainer agreed, a fix was merged or upstream's "
        "source shows it.",
        "The others are inferred. Causes are model-labelled, from threads often read only in excerpts.",
        "",
    ]


def page() -> str:
    cases = [json.loads(path.read_text()) for path in sorted((ROOT / "repro/cases").glob("*.json"))]
    by_kind = [
        (kind, list(group))
        for kind, group in groupby(sorted(cases, key=lambda case: case["kind"]), lambda case: case["kind"])
    ]
    lines = [
        *introduction(cases),
        "| Case | Project | Symptom | First shows in | Cause |",
        "|---|---|---|---|---|",
    ]
    for kind, group in by_kind:
        lines += [f"| **{kind}** | | | | |", *map(row, group)]
    lines.append("")
    for kind, group in by_kind:
        lines += [f"## {kind}", "", *(line for case in group for line in entry(case))]
    return "\n".join(lines)


def main(arguments: list[str]) -> int:
    if arguments not in ([], ["--check"]):
        print(__doc__, file=sys.stderr)
        return 2
    text = page()
    if not arguments:
        PAGE.write_text(text)
    elif not PAGE.exists() or PAGE.read_text() != text:
        print("error: docs/catalogue.md is stale.\n       Run python3 scripts/catalogue.py.", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
