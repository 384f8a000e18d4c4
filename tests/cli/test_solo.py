"""One rank of a larger job, alone."""

import pytest

TINY = ("--rounds", 1, "--benchmark_min_time=0.0001")
SOLO = ("bench", "--transport", "solo", *TINY)


def test_memory_and_traffic_are_those_of_a_real_run(cplab):
    ops = ("--op", "attention,hyena-short,hyena-medium,hyena-long,mamba2", "--strategy", "all")
    sweep = (*ops, "--cp", "2,4", "--seq-len", "1k", "--pass", "fwd,fwd+bwd")
    shape = ("--heads", 4, "--head-dim", 16, "--channels", 64)
    real = cplab.results("bench", *sweep, *shape, *TINY)
    for alone, together in zip(cplab.results(*SOLO, *sweep, *shape), real, strict=True):
        assert (alone["name"], alone["status"]) == (together["name"], "ok")
        assert alone["peak_bytes"] == pytest.approx(together["peak_bytes"], rel=0.05), alone["name"]
        assert alone["sent_bytes"] == together["sent_bytes"], alone["name"]
        assert (alone["timing"], alone["verified"], alone["max_error"]) == ("compute", None, None)


def test_it_runs_a_sequence_that_would_not_fit_whole(cplab):
    (row,) = cplab.results(*SOLO, "--op", "hyena-short", "--cp", 1024, "--seq-len", "16m", "--channels", 512)
    assert row["peak_bytes"] == pytest.approx(4 * 512 * 16384 * 4, rel=0.05)


def test_a_row_far_past_the_limit_does_not_stop_the_sweep(cplab):
    sweep = ("--op", "attention", "--strategy", "all-gather", "--cp", 1024, "--seq-len", "16m", "--heads", 8)
    assert cplab.results(*SOLO, *sweep, "--memory-limit", "300m")[0]["status"] == "over_budget"


def test_the_busiest_rank_is_the_one_that_runs(cplab):
    sweep = ("--op", "attention,model", "--cp", 64, "--seq-len", "2k", "--layout", "contiguous")
    assert [row["solo_rank"] for row in cplab.results(*SOLO, *sweep)] == [63, 63]


def test_a_link_adds_modelled_time_and_says_so(cplab):
    sweep = (*SOLO, "--op", "hyena-short", "--strategy", "all-to-all", "--cp", 2, "--seq-len", "1k")
    report = cplab.report(*sweep, "--link", "1MB/s,10ms")
    (row,) = report["results"]
    assert row["timing"] == "modelled"
    assert report["environment"]["modelled_link"] == {"bytes_per_second": 1e6, "latency_seconds": 0.01}
    assert row["wait_seconds"] == pytest.approx(row["sent_bytes"] / 1e6 + 2 * 0.01, rel=0.1)
    assert "~ is modelled" in cplab(*sweep, "--link", "50GB/s,5us").stdout


def test_what_makes_no_sense_alone_is_refused(cplab):
    assert "--transport solo" in cplab.refuses("bench", "--link", "50GB/s,5us")
    assert "50GB/s,5us" in cplab.refuses(*SOLO, "--link", "50")
    assert "cannot be judged" in cplab.refuses("repro", "--transport", "solo")
