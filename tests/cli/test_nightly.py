"""scripts/nightly, over several nights of a tiny sweep."""

import json
import os
import re
import shutil
import subprocess

import pytest

SWEEP = "op: merge\ncp: 1\nseq_len: 64\nrounds: 1\n"


@pytest.fixture
def nightly(cplab):
    cplab.write("my sweep.yaml", SWEEP)

    def run(*flags, status=0):
        usual = ["--store", "my store", "--sweep", "my sweep.yaml", "--processes", "1", "--case", "none"]
        any_time = ["--max-time", "1000", "--max-all-rows", "1000"]
        command = [cplab.root / "scripts/nightly", *usual, *any_time, *flags]
        done = subprocess.run(command, cwd=cplab.folder, capture_output=True, text=True)
        assert done.returncode == status, done.stdout + done.stderr
        return done.stderr

    return run


def baseline(cplab):
    return os.readlink(cplab.folder / "my store/baseline")


def published(cplab, name):
    return (cplab.folder / "my store/published" / name).read_text()


def make_the_baseline_leaner(cplab):
    path = cplab.folder / "my store/baseline/bench.json"
    report = json.loads(path.read_text())
    report["results"][0]["peak_bytes"] //= 2
    path.write_text(json.dumps(report))


def test_a_regression_fails_until_it_is_accepted(cplab, nightly):
    nightly()
    first = baseline(cplab)
    make_the_baseline_leaner(cplab)

    nightly(status=1)
    assert baseline(cplab) == first
    assert "**1** regression" in published(cplab, "summary.md")
    assert "<failure" in published(cplab, "junit.xml")

    nightly("--accept-last")
    second = baseline(cplab)
    nightly()
    assert baseline(cplab) == second != first
    report = cplab.validated(published(cplab, "report.json"))
    assert report["status"] == "pass"
    assert [len(one["points"]) for one in report["results"] if one["type"] == "trend"] == [3]
    assert 'id="trends"' in published(cplab, "index.html")

    make_the_baseline_leaner(cplab)
    nightly("--accept")
    assert baseline(cplab) != second


def edit_rows(path, row=None, environment=None):
    report = json.loads(path.read_text())
    report["results"][0] |= row or {}
    report["environment"] |= environment or {}
    path.write_text(json.dumps(report, indent=2))


def test_a_baseline_that_cannot_show_a_slowdown_is_pointed_out(cplab, nightly):
    nightly()
    path = cplab.folder / "my store/baseline/bench.json"
    cache = json.loads(path.read_text())["environment"].get("cache", "warm")
    other = "warm" if cache == "cold" else "cold"
    edit_rows(path, row={"samples": [1e-12]}, environment={"cache": other})
    assert f'add "-- --cache {other}" to the job' in nightly()
    assert "> **No times were compared" in published(cplab, "summary.md")

    edit_rows(path, row={"samples": [1.0], "disturbed": True}, environment={"cache": cache})
    assert "The baseline has disturbed rows" in nightly()
    assert "The baseline has disturbed rows" in published(cplab, "summary.md")

    edit_rows(max(cplab.folder.glob("my store/runs/*/bench.json")), row={"disturbed": True})
    assert "The new baseline has disturbed rows" in nightly("--accept-last")


@pytest.mark.parametrize("loss", ["the link", "its run", "the store"])
def test_a_lost_baseline_is_told_from_a_first_night(cplab, nightly, loss):
    store = cplab.folder / "my store"
    assert "first night" in nightly()
    assert "first night" in published(cplab, "summary.md")
    if loss == "the link":
        (store / "baseline").unlink()
    else:
        shutil.rmtree(store if loss == "the store" else store / baseline(cplab))
    flags = ["--require-baseline"] if loss == "the store" else []

    assert "has been lost" in nightly(*flags, status=3)
    assert "has been lost" in published(cplab, "summary.md")
    assert not (store / "baseline").exists()

    nightly(*flags, "--accept")
    assert "compared with nothing" not in nightly(*flags)


def test_the_scrontab_entry_starts_in_the_checkout_with_the_scripts_resources(cplab):
    entry = (cplab.root / "examples/nightly/scrontab").read_text()
    script = (cplab.root / "examples/nightly/slurm.sh").read_text()
    chdir, *options = re.findall(r"^#SCRON (.*)", entry, re.MULTILINE)
    assert chdir.startswith("--chdir=/")
    assert [*options, "--dependency=singleton"] == re.findall(r"^#SBATCH (.*)", script, re.MULTILINE)
    assert re.fullmatch(r"([\d*]+ ){5}/bin/bash -l examples/nightly/slurm.sh", entry.splitlines()[-1])


def test_a_launcher_starts_each_process(cplab, nightly):
    cplab.write("launch", '#!/bin/sh\necho "$2" >> launches\nexec "$@"\n').chmod(0o755)
    nightly("--launcher", "./launch", "--processes", "2")
    assert (cplab.folder / "launches").read_text().split() == ["bench", "bench"]


def test_a_launch_that_wrote_nothing_is_neither_accepted_nor_published(cplab, nightly):
    assert "bench wrote no report" in nightly("--launcher", "false", "--accept", status=3)
    assert sorted(path.name for path in (cplab.folder / "my store").rglob("*")) == ["lock", "runs"]


def test_a_run_that_fails_does_not_become_the_baseline(cplab, nightly):
    assert "has not become the baseline" in nightly("--fail-on-skip", "--", "--pass", "fwd+bwd", status=1)
    assert not (cplab.folder / "my store/baseline").exists()


@pytest.mark.parametrize("flags", [("--swep", "a"), ("--store",), ("--nights", "0"), ("--", "--cp", "0")])
def test_a_mistake_stops_it_before_anything_runs(cplab, nightly, flags):
    assert "error: " in nightly(*flags, status=2)
    assert list(cplab.folder.glob("my store/runs/*")) == []


def test_exploration_is_published_and_not_compared(cplab, nightly):
    nightly("--explore", "2")
    nightly("--explore", "3", "--seed", "0", "--fail-on-missing")
    assert "**3 of 3** scenarios pass" in published(cplab, "summary.md")
