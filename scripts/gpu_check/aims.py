"""Compares the rows that the check has measured with the aims in aims.json."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

Row = Mapping[str, Any]


@dataclass(frozen=True)
class Finding:
    op: str
    against: str
    aim: float
    row: str = ""
    measured: float | None = None
    extremes: tuple[float, float] | None = None
    """The lowest and the highest ratio of any two samples. A peer's samples are not paired with cplab's."""

    verdict: str = "not measured"


def problem_of(row: Row) -> tuple[object, ...]:
    shape = row["shape"]
    return row["pass"], row["dtype"], row["seq_len"], *map(shape.get, ("preset", "heads", "channels"))


def judged(blank: Finding, row: Row, peers: list[Row] | None) -> Finding:
    """Judges one of cplab's rows against the fastest of `peers`, or against a copy if that is None."""
    shape = row["shape"]
    finding = replace(blank, row=f"{shape.get('preset') or str(shape['heads']) + ' heads'}, CP {row['cp']}")
    if peers is None:
        finding = replace(finding, measured=row.get("share_of_copy"))
    elif rivals := [peer for peer in peers if problem_of(peer) == problem_of(row)]:
        peer = min(rivals, key=lambda one: one["seconds"])
        # The peer does all the work on one GPU, and each of our ranks does one part in CP of it.
        ours = [seconds * row["cp"] for seconds in row["samples"]]
        finding = replace(
            finding,
            against=peer["kernel"],
            measured=peer["seconds"] / (row["seconds"] * row["cp"]),
            extremes=(min(peer["samples"]) / max(ours), max(peer["samples"]) / min(ours)),
        )
    if finding.measured is None:
        return finding
    return replace(finding, verdict="met" if finding.measured >= finding.aim else "missed")


def findings(rows_by_step: Mapping[str, list[Row]]) -> list[Finding]:
    """Returns a finding for each timed row that has an aim, and one for each aim that has no such row."""
    found = []
    for aim in json.loads(Path(__file__).with_name("aims.json").read_text())["aims"]:
        timed = [
            row for row in rows_by_step.get(aim["step"], []) if row["op"] == aim["op"] and row["seconds"]
        ]
        peers = (
            [row for row in timed if row["kernel"].startswith(aim["peer"] + ".")] if "peer" in aim else None
        )
        blank = Finding(aim["op"], aim.get("peer", "copy bandwidth"), aim["least"])
        found += [judged(blank, row, peers) for row in timed if row["kernel"] == "tuned"] or [blank]
    return found
