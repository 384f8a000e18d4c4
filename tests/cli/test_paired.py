"""The gate between two builds. Scripted builds give the times, so that no verdict depends on the machine."""

import json
import os
import sys

import pytest

BUILD = """\
#!{python}
import json, sys
def say(message):
    print(json.dumps(message), flush=True)
with open("log", "a") as log:
    print("{name} starts", file=log)
process = open("log").read().count("{name} starts")
print("a wrapper's chatter")
say({{"protocol": 1, "environment": {{}}, "rows": {rows}}})
for line in sys.stdin:
    order = json.loads(line)
    if "open" in order:
        row = order["open"]
        result = {{"type": "bench", "name": row, "status": "ok", "timing": "wall", "seconds": 0.01}}
        say({{"result": result | {{"peak_bytes": {peak}}}}})
    else:
        with open("log", "a") as log:
            print("{name}", row, file=log)
        say({{"seconds": 0.01 * ({factor})}})
"""


def build(cplab, name, factor="1", rows=("a", "b"), peak=100):
    text = BUILD.format(python=sys.executable, name=name, factor=factor, rows=list(rows), peak=peak)
    path = cplab.write(name, text)
    path.chmod(0o755)
    return path


def paired(cplab, *flags, status=0, **new):
    sides = build(cplab, "old"), build(cplab, "new", **new)
    results = cplab.results("compare", "--paired", *sides, *flags, status=status)
    return {(one["name"], one["metric"]): one for one in results}


def turns(cplab, row):
    lines = (cplab.folder / "log").read_text().splitlines()
    return [line.split()[0] for line in lines if line.endswith(f" {row}")]


def test_a_slow_row_is_judged_on_twenty_fresh_pairs(cplab):
    found = paired(cplab, factor="1.2 if row == 'b' else 1.04", status=1)
    assert (found["a", "time"]["verdict"], found["b", "time"]["verdict"]) == ("same", "worse")
    assert found["b", "time"]["ratio"] == pytest.approx(1.2)
    assert turns(cplab, "a") == ["old", "new", "new", "old"] * 4
    assert len(turns(cplab, "b")) == 2 * (8 + 20)


def test_one_unlucky_process_raises_no_alarm(cplab):
    found = paired(cplab, factor="1.5 if process in (1, 3) else 1")
    assert found["a", "time"]["ratio"] == 1


def test_the_threshold_can_be_set(cplab):
    assert paired(cplab, factor="1.08")["a", "time"]["verdict"] == "same"
    assert paired(cplab, "--max-time", "5%", factor="1.08", status=1)["a", "time"]["verdict"] == "worse"


def test_memory_and_the_set_of_rows_are_compared_too(cplab):
    found = paired(cplab, rows=("b", "c"), peak=110, status=1)
    verdicts = [found[key]["verdict"] for key in [("a", "status"), ("b", "memory"), ("c", "status")]]
    assert verdicts == ["missing", "worse", "new"]


@pytest.mark.parametrize(
    ("factor", "cause"), [("sys.exit(7)", "exited 7"), ("sys.stdin.read()", "no answer in 3 s")]
)
def test_a_build_that_dies_or_stalls_is_the_machines_failure(cplab, factor, cause):
    sides = build(cplab, "old"), build(cplab, "new", factor=factor)
    assert cause in cplab("compare", "--paired", *sides, "--timeout", 3, status=3).stderr


def test_real_builds_answer(cplab):
    real = os.environ["CPLAB"]
    sweep = ("--op", "attention", "--strategy", "ring,halo", "--cp", "1,2", "--seq-len", 64)
    done = cplab("compare", "--paired", real, real, "--max-time", 100, "--json", "-", "--", *sweep)
    results = cplab.validated(done.stdout)["results"]
    assert {one["verdict"] for one in results} == {"same"}
    assert [one["note"] for one in results if one["metric"] == "time"] == ["from 8 pairs"] * 2
    assert {one["ratio"] for one in results if one["metric"] in ("memory", "traffic", "error")} == {1}

    assert "refuses the arguments" in cplab.refuses("compare", "--paired", real, real, "--", "--cp", 0)
    assert "before --" in cplab.refuses("compare", "--paired", real, real, "--", "--json", "a.json")
    assert "does not answer as cplab" in cplab.refuses("compare", "--paired", real, "true")
    assert "cannot start" in cplab.refuses("compare", "--paired", real, "./absent")


def test_a_build_that_cannot_flush_the_caches_is_compared_with_warm_ones(cplab):
    flags = ("--op", "shard", "--cp", 1, "--seq-len", 64)
    (row,) = cplab.results("bench", "--dry-run", *flags)
    old = build(cplab, "old", factor="1000", rows=[row["name"]], peak=10**9)
    cplab("compare", "--paired", old, os.environ["CPLAB"], "--json", "out.json", "--", *flags)
    report = cplab.validated((cplab.folder / "out.json").read_text())
    verdicts = {one["metric"]: one["verdict"] for one in report["results"] if one["name"] == row["name"]}
    assert verdicts["time"] == "better"
    assert "cache" not in json.dumps(report["results"])
