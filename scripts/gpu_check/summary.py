"""Keeps summary.txt and summary.json up to date while the steps run."""

import json
import sys
import time
from collections import Counter
from dataclasses import asdict, dataclass
from pathlib import Path

from . import aims
from .runner import Result


def table(lines: list[list[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return ["  ".join(map(str.ljust, line, widths)).rstrip() for line in lines]


def write_whole(path: Path, text: str) -> None:
    """Replaces the file in one move, so that a kill leaves either the old text or the new."""
    unfinished = path.with_name(path.name + ".unfinished")
    unfinished.write_text(text)
    unfinished.replace(path)


def describe_rows(rows: list[aims.Row]) -> str:
    """Counts a step's rows by their status, because a step whose rows were all skipped also passes."""
    counts = ", ".join(
        f"{count} {status}" for status, count in Counter(row["status"] for row in rows).items()
    )
    reasons = [row["reason"] for row in rows if row["status"] == "failed"]
    reasons += [row["reason"] for row in rows if "reason" in row]
    return f"rows: {counts}" + (f" ({reasons[0].splitlines()[0][:100]})" if reasons else "")


def aims_table(findings: list[aims.Finding]) -> list[str]:
    lines = [["operator", "row", "against", "aim", "measured", "extremes", "verdict"]]
    for one in findings:
        measured = "" if one.measured is None else f"{one.measured:.2f}"
        extremes = "{:.2f} to {:.2f}".format(*one.extremes) if one.extremes else ""
        lines.append([one.op, one.row, one.against, f"{one.aim:.2f}", measured, extremes, one.verdict])
    return table(lines)


@dataclass
class Summary:
    out: Path
    gpus: list[str]
    """The names of the GPUs that the steps run on. It is empty under --without-gpu."""

    begin: float
    text: str = ""

    def rows_of(self, result: Result) -> list[aims.Row]:
        """Returns the benchmark rows that a step of this run has saved, even if it did not finish."""
        report = self.out / f"{result.name}.json"
        if result.status in ("not run", "skipped", "running") or not report.exists():
            return []
        return [row for row in json.loads(report.read_text())["results"] if row["type"] == "bench"]

    def record(self, results: list[Result]) -> None:
        rows = {result.name: self.rows_of(result) for result in results}
        findings = aims.findings(rows if self.gpus else {})
        seconds = round(time.monotonic() - self.begin)
        steps = [["step", "status", "time", "note"]]
        for result in results:
            notes = [result.note, describe_rows(rows[result.name]) if rows[result.name] else ""]
            steps.append(
                [result.name, result.status, f"{result.seconds:3.0f} s", "; ".join(filter(None, notes))]
            )
            if result.status == "running":
                print(f"cplab: {result.name}, at {seconds} s", file=sys.stderr, flush=True)

        lines = table(steps)
        if len(self.gpus) == 1:
            lines.append("With one GPU, NCCL sends nothing between processes.")
        lines += [f"{seconds} s in all; the logs and reports are in {self.out}.", ""]
        where = f"measured on {self.gpus[0]}" if self.gpus else "no aim was measured, because no GPU was used"
        lines += [f"The aims for an H100, as ratios of speeds ({where}):", *aims_table(findings)]
        self.text = "\n".join(lines) + "\n"
        contents = {
            "gpus": self.gpus,
            "seconds": seconds,
            "steps": [asdict(result) for result in results],
            "aims": [asdict(finding) for finding in findings],
        }
        write_whole(self.out / "summary.json", json.dumps(contents, indent=1) + "\n")
        write_whole(self.out / "summary.txt", self.text)
