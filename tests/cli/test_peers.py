"""The kinds of offer that GPU peers need, and how a subject's rows are checked and timed."""

import os
from pathlib import Path

import pytest


@pytest.fixture
def run(cplab, python):
    def results(command, script, *flags, **options):
        subject = cplab.root / f"tests/cli/frameworks/{script}.py"
        return cplab.results(command, "--subject", subject, "--python", python, *flags, **options)

    return results


def theirs(rows):
    return [row for row in rows if row["kernel"] != "tuned"]


def test_single_rank_operators_pass_at_cp_1(run):
    results = run("verify", "plain", "--offer", "gated,inference,modal,scan", "--count", 4)
    assert {one["cp"] for one in results} == {1}
    assert {one["verdict"] for one in results} == {"pass", "unsupported"}
    passed = [one for one in results if one["verdict"] == "pass"]
    for offer in ("gated", "inference", "modal", "scan"):
        names = [one["name"] for one in passed if one["offer"] == offer]
        assert len(names) >= 5
        assert {name.endswith("/pass:fwd") for name in names} == {offer == "inference"}


def test_what_an_offer_does_not_declare_is_not_sent(run):
    flags = ("--trial", "cp:2/rows:8/pass:fwd", "--trial", "cp:1/rows:8")
    results = run("verify", "plain", "--offer", "inference", *flags, status=1)
    assert [(one["verdict"], one["message"]) for one in results] == [
        ("unsupported", "it runs only at CP 1"),
        ("unsupported", "it has no backward pass, so it takes only the pass fwd"),
    ]


def test_a_wrong_reading_of_the_inputs_is_caught(run):
    names = [
        "plain/swaps-gates/cp:1/rows:32/channels:2/taps:7",
        "plain/drops-bias/cp:1/rows:32/channels:2",
        "plain/swaps-b-and-c/cp:1/rows:32/heads:4/groups:2/head_dim:4/state_size:8",
    ]
    results = run("verify", "plain", "--no-shrink", *(f"--trial={name}" for name in names), status=1)
    assert [(one["name"], one["flaw"]) for one in results] == [(name, "forward") for name in names]


def test_each_kind_is_timed_under_its_own_operator(run):
    sweep = ("--op", "hyena-medium,hyena-long,mamba2", "--cp", 2, "--seq-len", 64, "--pass", "fwd+bwd")
    shape = ("--channels", 16, "--heads", 4, "--groups", 2, "--head-dim", 8, "--rounds", 2)
    rows = theirs(run("bench", "plain", "--offer", "gated,inference,modal,scan", *sweep, *shape))
    assert [(row["kernel"], row["op"], row["cp"], row["status"], len(row["samples"])) for row in rows] == [
        ("plain.gated", "hyena-medium", 1, "ok", 2),
        ("plain.inference", "hyena-medium", 1, "skipped", 0),
        ("plain.modal", "hyena-long", 1, "ok", 2),
        ("plain.scan", "mamba2", 1, "ok", 2),
    ]
    assert not any("gated" in row["shape"] for row in rows)


def test_every_copy_of_a_wide_row_is_checked(run):
    sweep = ("--op", "hyena-short", "--cp", 1, "--seq-len", "4k", "--channels", 514, "--rounds", 1)
    offers = ("--offer", "gated,one-too-high,one-too-low")
    right, *wrong = theirs(run("bench", "plain", *offers, *sweep, status=1))
    assert right["verified"]
    assert right["checked"] == "every value, on inputs that repeat every 257 filter groups"
    assert [row["status"] for row in wrong] == ["failed", "failed"]
    assert [row["max_error"] for row in wrong] == pytest.approx([1, 1], abs=1e-3)


SHORT = ("--op", "hyena-short", "--seq-len", 64, "--channels", 8, "--rounds", 2)


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="CP 2 needs two cores")
def test_rows_of_one_problem_take_turns_with_cold_caches(cplab, run):
    single, pair = theirs(run("bench", "logs_steps", "--offer", "gathers", "--cp", "1,2", *SHORT))
    one_round = ["cp1", "flush", "cp1", "cp2", "flush", "cp2"]
    assert (cplab.folder / "steps").read_text().split() == ["cp1", "cp2", *one_round, *one_round]
    assert (single["shape"]["gated"], single["efficiency"]) == (False, 1)
    assert pair["efficiency"] > 0


@pytest.mark.skipif(not Path("/proc/thread-self/schedstat").exists(), reason="no scheduler statistics")
def test_a_rank_that_waits_for_its_core_marks_its_row(run):
    (row,) = theirs(run("bench", "logs_steps", "--offer", "crowded", "--cp", 1, *SHORT))
    assert row["disturbed"] is True


def test_cudnn_is_skipped_on_a_cpu(cplab, python):
    sweep = ("--op", "attention", "--cp", 2, "--seq-len", 64, "--rounds", 1)
    (row,) = theirs(cplab.results("bench", "--subject", "cudnn", "--python", python, *sweep))
    assert (row["kernel"], row["cp"], row["status"]) == ("cudnn.sdpa", 1, "skipped")
    assert "cuDNN needs a GPU" in row["reason"]


def test_a_sweep_without_the_subjects_operators_names_them(cplab, python):
    subject = ("--subject", cplab.root / "tests/cli/frameworks/plain.py", "--python", python)
    assert "Use --op mamba2." in cplab.refuses("bench", "--op", "shard", *subject, "--offer", "scan")
