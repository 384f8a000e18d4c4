"""A sweep that is cut short loses no finished row, damages no earlier report, and can be resumed."""

import json
import os
import resource
import signal
import subprocess
import time

import pytest

SWEEP = (
    "bench",
    "--op",
    "merge",
    "--cp",
    "1,2",
    "--seq-len",
    "64..512",
    "--json",
    "out.json",
    "--csv",
    "out.csv",
)
QUICK = ("--rounds", 1, "--benchmark_min_time=0.0001")
ROWS = 8


def saved(cplab, name="out.json"):
    return cplab.validated((cplab.folder / name).read_text())


def cut_short(cplab, number, name):
    """Sends a signal to a slow sweep once it has saved some rows under that name."""
    job = subprocess.Popen(
        [os.environ["CPLAB"], *SWEEP, "--rounds", "2", "--benchmark_min_time=0.2"],
        cwd=cplab.folder,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    while not (cplab.folder / name).exists():
        assert job.poll() is None
        time.sleep(0.01)
    job.send_signal(number)
    assert job.wait(60) == -number
    return saved(cplab, name)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_sweep_that_is_stopped_resumes(cplab, number):
    partial = cut_short(cplab, number, "out.json")
    kept = partial["results"]
    assert partial["status"] == "error"
    assert 0 < len(kept) < ROWS

    cplab(*SWEEP, *QUICK, "--resume")
    whole = saved(cplab)
    assert whole["status"] == "pass"
    assert whole["results"][: len(kept)] == kept
    assert len({row["name"] for row in whole["results"]}) == len(whole["results"]) == ROWS
    assert all(row["efficiency"] > 0 for row in whole["results"])


def test_an_earlier_report_stays_until_the_new_one_is_whole(cplab):
    cplab(*SWEEP, *QUICK)
    earlier = saved(cplab)
    sheet = (cplab.folder / "out.csv").read_text()
    kept = cut_short(cplab, signal.SIGTERM, "out.json.unfinished")["results"]
    assert saved(cplab) == earlier
    assert (cplab.folder / "out.csv").read_text() == sheet

    (cplab.folder / "out.json").touch()
    cplab(*SWEEP, *QUICK, "--resume")
    assert saved(cplab)["results"][: len(kept)] == kept
    assert sorted(path.name for path in cplab.folder.iterdir()) == ["out.csv", "out.json"]


def test_a_full_disk_keeps_the_rows_that_fitted(cplab):
    cplab(*SWEEP, *QUICK)
    earlier = (cplab.folder / "out.json").read_bytes()

    def fill_up():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (len(earlier) * 6 // 10,) * 2)

    done = cplab(*SWEEP, *QUICK, status=3, preexec_fn=fill_up)
    assert "cannot write" in done.stderr
    assert "merge" in done.stdout, "what could not be saved is shown"
    assert (cplab.folder / "out.json").read_bytes() == earlier
    assert 0 < len(saved(cplab, "out.json.unfinished")["results"]) < ROWS
    assert list(cplab.folder.glob(".*")) == []

    cplab(*SWEEP, *QUICK, "--resume")
    assert len(saved(cplab)["results"]) == ROWS
    cplab(*SWEEP, *QUICK, "--resume")
    assert saved(cplab)["environment"]["copy_bytes_per_second"] > 0


def test_resume_refuses_rows_that_cannot_stand_beside_new_ones(cplab):
    cplab(*SWEEP, *QUICK, "--resume")
    earlier = saved(cplab)
    assert "--seed was 0 and is 1" in cplab.refuses(*SWEEP, "--resume", "--seed", 1)
    assert "--transport" in cplab.refuses(*SWEEP, "--resume", "--transport", "solo")
    assert "--json FILE" in cplab.refuses("bench", "--resume")
    assert saved(cplab) == earlier

    cplab.write("out.json", json.dumps(earlier)[:-30])
    assert "out.json" in cplab.refuses(*SWEEP, "--resume")


def test_a_run_that_measures_nothing_leaves_an_unfinished_sweep_to_resume(cplab):
    partial = cut_short(cplab, signal.SIGKILL, "out.json")
    for flag in ["--dry-run", "--benchmark_list_tests"]:
        assert "unfinished sweep" in cplab.refuses(*SWEEP, flag)
    cplab.write("out.json.unfinished", json.dumps(partial | {"results": []}))
    cplab(*SWEEP, *QUICK, "--resume")
    assert saved(cplab)["results"][0] == partial["results"][0]


def test_no_output_may_replace_an_input_or_another_output(cplab):
    cplab.write("sweep.json", "{}")
    assert "is also an input" in cplab.refuses("bench", "--sweep", "sweep.json", "--json", "./sweep.json")
    assert "where --json writes" in cplab.refuses("bench", "--json", "a", "--html", "a")
    assert "where --json writes" in cplab.refuses(
        "bench", "--json", "sweep.json", "--benchmark_out=sweep.json"
    )
    assert (cplab.folder / "sweep.json").read_text() == "{}"
    cplab.write("a.csv", "5\n")
    assert "is also an input" in cplab.refuses("bench", "--documents", "a.csv", "--csv", "a.csv")
