"""How a job of several processes ends when one of them is killed, stopped or takes another branch."""

import json
import os
import re
import signal
import time

import pytest

CPLAB = os.environ.get("CPLAB")
TESTS = os.environ.get("CPLAB_TESTS")

# Its first problem is soon done, and the others would take minutes.
SWEEP = ["bench", "--transport", "mpi", "--op", "attention", "--cp", "4", "--seq-len", "64,2k,4k,16k,32k"]
SWEEP += ["--head-dim", "32", "--rounds", "30", "--timeout", "5", "--json", "report.json"]


def wait_for_a_row(cplab, job):
    path = cplab.folder / "report.json"
    while not path.exists():
        assert job.poll() is None, job.communicate()
        time.sleep(0.02)


@pytest.mark.parametrize("victim", [2, 0])
@pytest.mark.parametrize("blow", [signal.SIGKILL, signal.SIGSTOP])
def test_a_lost_rank_ends_the_sweep_and_its_finished_rows_are_on_disk(cplab, mpirun, victim, blow):
    job = mpirun.start(CPLAB, *SWEEP)
    wait_for_a_row(cplab, job)
    os.kill(mpirun.pid(victim), blow)
    _, err = mpirun.finish(job, status=None)

    assert err.count(f"error: no answer from rank {victim}") == 1
    report = cplab.validated((cplab.folder / "report.json").read_text())
    assert report["status"] == "error"
    # The launcher wakes a stopped process before it kills it, and rank 0 may then have time to write.
    expected = "has not finished|rank 0 failed: it was stopped" if victim == 0 else "no answer from rank 2"
    assert re.search(expected, report["error"])
    assert (report["results"][0]["status"], len(report["results"][0]["samples"])) == ("ok", 30)
    assert len(report["results"]) < 5


def doomed(name, transport):
    return [
        TESTS,
        f"--transport={transport}",
        "--timeout=3",
        "--gtest_also_run_disabled_tests",
        f"--gtest_filter=*{name}*",
    ]


@pytest.mark.parametrize(("transport", "path"), [("mpi", "vader"), ("mpi", "tcp"), ("store", "vader")])
@pytest.mark.parametrize("blow", [signal.SIGKILL, signal.SIGSTOP])
def test_the_message_names_the_rank_and_the_call_that_the_others_wait_in(mpirun, transport, path, blow):
    env = {
        "CPLAB_SIGNAL": str(blow.value),
        "OMPI_MCA_btl": f"self,{path}",
        "OMPI_MCA_btl_tcp_if_include": "lo",
    }
    _, err = mpirun(*doomed("SendsItselfASignal", transport), env=env, status=None)
    assert "error: no answer from rank 2" in err
    assert "ranks 0, 1, 3 were waiting in all_reduce [7] on world." in err


@pytest.mark.parametrize(
    ("transport", "link", "words"),
    [("mpi", "Mailbox", "MPI says"), ("mpi", "Wire", "MPI says"), ("store", "Wire", "NCCL error")],
)
def test_a_lost_rank_is_named_when_a_library_error_is_the_first_news(mpirun, transport, link, words):
    _, err = mpirun(*doomed(f"{link}ReportsALostRankFirst", transport), "--timeout=600", status=None)
    assert err.count("error: no answer from rank 2") == 1
    assert f"failed: {words}" in err
    assert "ranks 0, 1, 3 were waiting in all_reduce [7] on world." in err


@pytest.mark.parametrize("transport", ["mpi", "store"])
def test_ranks_on_different_branches_each_have_their_call_named(mpirun, transport):
    _, err = mpirun(*doomed("EachWaitForTheNext", transport), status=3)
    for rank in range(3):
        assert f"rank {rank} was waiting in exchange [{10 + rank}] on world." in err


def test_a_process_with_other_arguments_is_named(mpirun):
    length = "$((OMPI_COMM_WORLD_RANK == 2 ? 128 : 64))"
    script = f'exec "$0" bench --transport mpi --op shard --cp 4 --seq-len {length}'
    _, err = mpirun("sh", "-c", script, CPLAB, status=3)
    assert "rank 2 has taken another branch" in err
    assert "seq_len:128" in err


def test_a_cancelled_job_keeps_its_rows(cplab, mpirun):
    job = mpirun.start(CPLAB, *SWEEP)
    wait_for_a_row(cplab, job)
    for rank in range(4):
        os.kill(mpirun.pid(rank), signal.SIGTERM)
    mpirun.finish(job, status=3)
    report = json.loads((cplab.folder / "report.json").read_text())
    assert "got SIGTERM" in report["error"]
    assert report["results"][0]["status"] == "ok"


def test_a_report_that_cannot_be_written_does_not_hang_the_job(cplab, mpirun):
    os.mkfifo(cplab.folder / "unread")
    row = ["bench", "--op", "shard", "--seq-len", "64", "--cp", "2", "--rounds", "1"]
    _, err = mpirun(
        CPLAB, *row, "--transport", "mpi", "--timeout", "3", "--json", "unread", count=2, status=3
    )
    assert "rank 0 was writing the report" in err
