"""The same cases and sweeps on four processes."""

import json
import os
import signal
import time

import pytest
from old_store import old_store

CPLAB = os.environ.get("CPLAB")
TESTS = os.environ.get("CPLAB_TESTS")
STAND_IN = [TESTS, "--transport=store", "--gtest_color=no"]


def report_of(cplab, mpirun, *arguments, **options):
    out, _ = mpirun(CPLAB, *arguments, "--transport", "mpi", "--json", "-", **options)
    return cplab.validated(out)


@pytest.mark.parametrize("transport", ["mpi", "store"])
def test_the_transport_conforms(mpirun, transport):
    out, _ = mpirun(TESTS, f"--transport={transport}")
    assert out.count("[  PASSED  ]") == 4
    assert "SKIPPED" not in out


def test_each_exchange_uses_its_own_groups_communicator(mpirun):
    out, _ = mpirun(*STAND_IN, "--gtest_also_run_disabled_tests", "--gtest_filter=*Communicators.*")
    assert out.count("[  PASSED  ] 5 tests") == 4


def under_agent(store):
    return {"MASTER_PORT": str(store.port), "TORCHELASTIC_USE_AGENT_STORE": "True"}


def test_the_store_of_an_old_torchrun_is_enough_and_is_neither_polled_nor_littered(mpirun):
    with old_store() as store:
        out, _ = mpirun(*STAND_IN, "--gtest_filter=*Subgroups*:*ThrowsInARing*", env=under_agent(store))
    assert store.refused == []
    assert out.count("[  PASSED  ] 2 tests") == 4
    # PyTorch 2.7's server may close a connection on which more is waiting.
    assert 3000 < store.most_unanswered < 4096
    # These number the jobs that one torchrun runs. They are the same four however many it runs.
    assert sorted(store.values) == [f"cplab/0/runs/{rank}".encode() for rank in range(4)]
    # A letter costs at most 14 requests beside its pieces, and the end of the job a few for each process.
    del store.mail_requests["append"]
    assert store.mail_requests.total() <= 14 * store.mail_requests["get"] + 4 * 10


def test_a_job_that_is_ended_during_start_up_names_the_rank_that_had_not_come(mpirun):
    script = '[ "$OMPI_COMM_WORLD_RANK" = 0 ] && exec "$@"; exec sleep 600'
    with old_store() as store:
        job = mpirun.start("sh", "-c", script, "sh", *STAND_IN, env=under_agent(store), count=2)
        while not store.waits:
            assert job.poll() is None, job.communicate()
            time.sleep(0.02)
        os.kill(mpirun.pid(0), signal.SIGTERM)
        _, err = mpirun.finish(job, status=3)
    assert "rank 1 had not come when the job got SIGTERM" in err


def test_ranks_on_one_gpu_are_refused_once(mpirun):
    out, err = mpirun(*STAND_IN, env={"CPLAB_FAKE_GPU": "0123"}, status=3)
    assert "error: ranks 0-3 have the same GPU, 0123 on " in err
    assert err.count("error: ") == 1
    assert out == ""


def test_gpu_ranks_that_are_confined_to_one_gpu_and_one_cpu_are_warned_once(mpirun):
    script = f'CPLAB_FAKE_GPU=$OMPI_COMM_WORLD_RANK exec taskset -c {min(os.sched_getaffinity(0))} "$@"'
    _, err = mpirun("sh", "-c", script, "sh", *STAND_IN, "--gtest_filter=*EveryDtype*", count=2)
    assert err.count("--tres-bind=gres/gpu:none") == err.count("there are fewer for ranks 0, 1.") == 1


def test_the_cases_that_fit_give_what_threads_give(cplab, mpirun):
    # The largest add minutes, and no call that the others do not make.
    listed = cplab.results("repro", "--list", "--symptom", "crash,silent,nan")
    small = [
        case["id"]
        for case in listed
        if sum(case["scenario"]["lengths"]) * case["scenario"]["global_batch"] <= 8192
    ]
    report = report_of(cplab, mpirun, "repro", *small)
    assert report["environment"]["hosts"][0]["ranks"] == [0, 1, 2, 3]
    results = {result["id"]: result for result in report["results"]}
    skipped = {name: result["reason"] for name, result in results.items() if result["verdict"] == "skipped"}
    assert skipped["bridge-1d-mask"] == "it needs 6 ranks, and the job has 4 processes"
    assert len(results) - len(skipped) >= 30
    for theirs in cplab.results("repro", *(results.keys() - skipped.keys())):
        ours = results[theirs["id"]]
        assert ours["verdict"] == theirs["verdict"] == "reproduced"
        assert ours["broken"]["message"] == theirs["broken"]["message"]
        assert ours["broken"]["where"] == theirs["broken"]["where"]
        for run in ("broken", "fixed"):
            for key in ("status", "sent_bytes", "calls"):
                assert [rank[key] for rank in ours[run]["ranks"]] == [
                    rank[key] for rank in theirs[run]["ranks"]
                ]
        for mine, other in zip(ours["fixed"]["tensors"], theirs["fixed"]["tensors"], strict=True):
            assert mine["name"] == other["name"]
            assert max(mine["max_error"], other["max_error"]) <= min(mine["tolerance"], other["tolerance"])


def test_a_sweep_covers_each_cp_size_that_divides_the_launch(cplab, mpirun):
    sweep = ["bench", "--op", "shard,attention,hyena-short,hyena-long,mamba2,model", "--strategy", "all"]
    sweep += [
        "--cp",
        "1,2,3,4",
        "--seq-len",
        "301",
        "--pass",
        "fwd+bwd",
        "--head-dim",
        "16",
        "--channels",
        "16",
    ]
    sweep += ["--rounds", "1", "--benchmark_min_time=0.001"]
    report = report_of(cplab, mpirun, *sweep)
    assert report["environment"]["link_bytes_per_second"] > 0
    for ours, theirs in zip(report["results"], cplab.results(*sweep), strict=True):
        assert ours["name"] == theirs["name"]
        if ours["cp"] == 3:
            assert ours["reason"] == "the job has 4 processes, which CP 3 does not divide"
            continue
        assert (ours["status"], ours["sent_bytes"]) == ("ok", theirs["sent_bytes"])
        assert max(ours["max_error"], theirs["max_error"]) <= max(ours["tolerance"], theirs["tolerance"])
        assert len(ours["cp_groups"]) == 4 // ours["cp"]
        assert len(ours["rank_seconds"]) == 4
        assert max(ours["rank_seconds"]) == ours["seconds"]


def test_tp_spaces_the_peers_out_and_one_process_writes(cplab, mpirun):
    row = ["bench", "--op", "hyena-short", "--seq-len", "64", "--cp", "2,4", "--tp", "2", "--rounds", "1"]
    out, _ = mpirun(
        CPLAB,
        *row,
        "--transport",
        "mpi",
        "--json",
        "r.json",
        "--benchmark_out=g.json",
        "--fail-on-skip",
        status=1,
    )
    assert out.count("2 rows: 1 ok, 1 skipped") == 1
    two, four = cplab.validated((cplab.folder / "r.json").read_text())["results"]
    assert two["cp_groups"] == [[0, 2], [1, 3]]
    assert "TP 2 x CP 4 does not divide" in four["reason"]
    assert len(json.loads((cplab.folder / "g.json").read_text())["benchmarks"]) == 2


def test_a_case_that_is_meant_to_hang_runs_on_threads(cplab, mpirun):
    case = json.loads((cplab.root / "repro/cases/bridge-1d-mask.json").read_text())
    case["expect"] = {"outcome": "hang"}
    (result,) = report_of(cplab, mpirun, "repro", cplab.write("case.json", json.dumps(case)), status=1)[
        "results"
    ]
    assert result["transport"] == "threads"
    assert len(result["fixed"]["ranks"]) == 6


def test_exploring_and_shrinking_keep_the_processes_in_step(cplab, mpirun):
    flags = ["explore", "--count", "8", "--fault", "receive-unsplit-shape", "--set", "pp=2", "--set", "dp=1"]
    summary, *cases = report_of(cplab, mpirun, *flags, "--save", "found")["results"]
    assert {"hang", "skipped"} <= {draw["outcome"] for draw in summary["draws"]}
    assert [(case["verdict"], case["scenario"]["lengths"]) for case in cases] == [("reproduced", [1])]
    assert len(list((cplab.folder / "found").iterdir())) == 1


def test_bad_input_is_told_once(mpirun):
    _, err = mpirun(CPLAB, "repro", "--transport", "mpi", "no-such-case", status=2)
    assert err.count("error: ") == 1
    assert "no-such-case" in err


def test_threads_under_a_launcher_get_a_note(mpirun):
    _, err = mpirun(CPLAB, "repro", "aligner-lse-padding", count=2)
    assert err.count("each will do the whole job alone") == 1


def test_a_case_for_a_larger_launch_is_skipped_whatever_memory_it_needs(cplab, mpirun):
    huge = ["evo2-odd-length", "--set", "cp=8", "--set", "lengths=16000001", "--set", "hidden=4096"]
    (result,) = report_of(cplab, mpirun, "repro", *huge, count=2)["results"]
    assert result["verdict"] == "skipped"


def test_rows_are_listed_once(mpirun):
    out, _ = mpirun(CPLAB, "bench", "--transport", "mpi", "--benchmark_list_tests", count=2)
    assert len(out.splitlines()) == len(set(out.splitlines())) == 60
