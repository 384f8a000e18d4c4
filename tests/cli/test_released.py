"""What the released version saved opens whole, and what was written for it still runs."""

import json
from pathlib import Path

import pytest

RELEASED = Path(__file__).resolve().parents[1] / "released"


def each(*patterns):
    paths = sorted(path for pattern in patterns for path in RELEASED.glob(pattern))
    assert paths
    return pytest.mark.parametrize("path", paths, ids=lambda path: path.name)


def read(path):
    return json.loads(path.read_text())


def is_within(old, new):
    """Says whether `new` has every value of `old`. Later versions may add fields."""
    if isinstance(old, dict):
        return isinstance(new, dict) and all(key in new and is_within(old[key], new[key]) for key in old)
    if isinstance(old, list):
        return isinstance(new, list) and len(old) == len(new) and all(map(is_within, old, new))
    return old == new


@each("reports/*.json", "rows/*.json")
def test_a_report_opens_whole_in_every_format(cplab, path):
    formats = ("html", "markdown", "junit", "csv")
    again = cplab.report("report", path, *(word for name in formats for word in (f"--{name}", name)))
    assert is_within(read(path), again)
    assert all((cplab.folder / name).stat().st_size > 0 for name in formats)
    assert cplab("report", path).stdout.strip()


def test_a_report_is_a_baseline_for_todays_run(cplab):
    for name in ("repro", "bench"):
        old = RELEASED / f"reports/{name}.json"
        arguments = read(old)["environment"]["arguments"]
        cplab(*arguments[: arguments.index("--json")], "--json", "new.json")
        new = read(cplab.folder / "new.json")
        assert [result.get("id") or result["name"] for result in new["results"]] == [
            result.get("id") or result["name"] for result in read(old)["results"]
        ]
        # The released report was timed on another machine.
        assert (
            cplab.report(
                "compare",
                old,
                "new.json",
                "--fail-on-missing",
                "--max-time",
                "1000x",
                "--max-all-rows",
                "1000x",
            )["status"]
            == "pass"
        )


def test_every_released_case_is_still_built_in_and_its_file_still_opens(cplab):
    files = sorted(RELEASED.glob("cases/*.json"))
    assert {case["id"] for case in cplab.results("repro", "--list")} >= {path.stem for path in files}
    for path in files:
        assert is_within(
            read(path)["scenario"],
            json.loads(cplab("repro", "--list", path, "--save", "-").stdout)["scenario"],
        )


@each("saved/*.json")
def test_a_saved_case_still_reproduces(cplab, path):
    (result,) = cplab.results("repro", path)
    assert result["verdict"] == "reproduced"
    assert is_within(read(path)["scenario"], result["scenario"])


@each("sweeps/*.yaml", "sweeps/*.json")
def test_a_sweep_stands_for_the_same_rows(cplab, path):
    rows = cplab.results("bench", "--sweep", path, "--transport", "solo", "--dry-run")
    assert [row["name"] for row in rows] == [
        row["name"] for row in read(RELEASED / f"rows/{path.stem}.json")["results"]
    ]


@pytest.mark.parametrize(("subject", "saved"), [("my_split", "verify"), ("wrong_split", "verify-known")])
def test_a_subject_gets_the_same_verdicts_and_known_failures_stay_known(cplab, python, subject, saved):
    flags = ("--python", python, "--cp", 2, "--known", RELEASED / "saved/known.txt")
    results = cplab.results("verify", "--subject", RELEASED / f"subjects/{subject}.py", *flags)
    old = read(RELEASED / f"reports/{saved}.json")["results"]
    assert is_within(
        {trial["name"]: trial["verdict"] for trial in old},
        {trial["name"]: trial["verdict"] for trial in results},
    )
