"""The runner of scripts/gpu-check, on steps that need no GPU and no CUDA build."""

import json
import os
import signal
import subprocess
import sys
import time
from dataclasses import replace

import pytest
from conftest import ROOT, is_alive

sys.path.insert(0, str(ROOT / "scripts"))
from gpu_check import aims, steps
from gpu_check.installation import RefusalError, Target, require_compatible
from gpu_check.runner import GRACE_SECONDS, Step, run_steps
from gpu_check.summary import Summary


def step(name, *scripts, limit=600, least=0, **options):
    commands = {f"{name}{index or ''}": ["sh", "-c", script] for index, script in enumerate(scripts)}
    return Step(name, limit, least, commands, **options)


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def statuses(*chosen, budget=6000):
        now = time.monotonic()
        run_steps(chosen, tmp_path, now + budget + GRACE_SECONDS, Summary(tmp_path, [], now).record)
        return statuses_in(tmp_path / "summary.json")

    return statuses


def statuses_in(path):
    return [one["status"] for one in json.loads(path.read_text())["steps"]]


def test_steps_run_in_order_and_a_failure_stops_no_other(run, tmp_path):
    assert run(
        step("first", "echo first >> order"),
        step("crashes", "kill -SEGV $$", "echo beside >> order; echo fine"),
        step("absent", "echo absent >> order", skip_reason="not installed"),
        step("declines", "echo No such device; exit 1", skip_on="No such device"),
        step("last", "echo last >> order; cp summary.json seen.json"),
    ) == ["passed", "FAILED", "skipped", "skipped", "passed"]
    assert (tmp_path / "order").read_text().split() == ["first", "beside", "last"]
    assert (tmp_path / "crashes1.log").read_text() == "fine\n"
    assert statuses_in(tmp_path / "seen.json") == ["passed", "FAILED", "skipped", "skipped", "running"]
    text = (tmp_path / "summary.txt").read_text()
    assert "see crashes.log" in text
    assert "no aim was measured" in text


def test_a_step_is_stopped_at_its_limit_with_its_children(run, tmp_path):
    stubborn = "trap '' TERM; sleep 600 & echo $! > child; wait"
    assert run(step("hangs", stubborn, limit=1), step("next", "true")) == ["TIMED OUT", "passed"]
    assert not is_alive(int((tmp_path / "child").read_text()))


def test_the_budget_passes_over_long_steps_and_cuts_the_last_short(run, tmp_path):
    chosen = [
        step("long", "touch ran", least=60),
        step("hangs", "sleep 600"),
        step("late", "touch ran", least=1),
    ]
    assert run(*chosen, budget=2) == ["not run", "cut short", "not run"]
    assert not (tmp_path / "ran").exists()


def test_an_interruption_keeps_the_results_and_stops_the_step(run, tmp_path):
    interrupts = f"echo $$ > child; sleep 0.5; kill -{signal.SIGINT.value} {os.getpid()}; sleep 600"
    with pytest.raises(KeyboardInterrupt):
        run(step("first", "true"), step("second", interrupts), step("third", "true"))
    assert statuses_in(tmp_path / "summary.json") == ["passed", "cut short", "not run"]
    assert not is_alive(int((tmp_path / "child").read_text()))


def test_an_earlier_report_is_kept_and_not_taken_for_this_runs(run, tmp_path):
    earlier = json.dumps({"results": [{"type": "bench", "status": "ok"}]})
    (tmp_path / "kernels.json").write_text(earlier)
    assert run(step("kernels", "false")) == ["FAILED"]
    assert "rows" not in (tmp_path / "summary.txt").read_text()
    assert (tmp_path / "kernels.earlier.json").read_text() == earlier


def row(op, kernel, samples, cp=1, heads=8, **more):
    seconds = sorted(samples)[len(samples) // 2] if samples else None
    problem = {"pass": "fwd", "dtype": "bfloat16", "seq_len": 64, "shape": {"heads": heads}}
    return {"op": op, "kernel": kernel, "cp": cp, "samples": samples, "seconds": seconds, **problem, **more}


def test_aims_are_judged_against_the_fastest_peer_of_the_same_shape():
    found = aims.findings(
        {
            "kernels": [row("shard", "tuned", [1], share_of_copy=0.85), row("merge", "tuned", [])],
            "vtx": [row("hyena-long", *one) for one in (("tuned", [2]), ("vtx.a", [8]), ("vtx.b", [3]))],
            "mamba-ssm": [row("mamba2", "tuned", [1]), row("mamba2", "mamba-ssm.scan", [9], heads=128)],
            "cudnn": [row("attention", "tuned", [1, 2, 4], cp=8), row("attention", "cudnn.sdpa", [15])],
        }
    )
    assert [(one.op, one.against, one.measured, one.verdict) for one in found] == [
        ("shard", "copy bandwidth", 0.85, "met"),
        ("merge", "copy bandwidth", None, "not measured"),
        ("hyena-short", "copy bandwidth", None, "not measured"),
        ("hyena-medium", "vtx", None, "not measured"),
        ("hyena-long", "vtx.b", 1.5, "missed"),
        ("mamba2", "mamba-ssm", None, "not measured"),
        ("attention", "cudnn.sdpa", 15 / 16, "met"),
    ]
    assert found[-1].extremes == (15 / 32, 15 / 8)


@pytest.mark.parametrize("sweep", sorted(steps.SWEEPS.iterdir()), ids=lambda path: path.stem)
def test_every_sweep_belongs_to_a_step_and_can_be_planned(cplab, sweep):
    assert sweep.stem in [name for name, *_ in steps.PLAN]
    assert cplab.results("bench", "--sweep", sweep, *steps.SMALL_SHAPES, "--dry-run")


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"torch": "2.10.0"}, "needs PyTorch 2.11.0 for CUDA 13.0, and .* has PyTorch 2.10.0"),
        ({"cuda": None}, "has PyTorch 2.11.0 without CUDA"),
        ({"glibc": "2.9"}, "needs glibc 2.34, and this machine has 2.9"),
        ({"processor": "aarch64"}, "built for x86_64"),
    ],
)
def test_a_bundle_refuses_another_kind_of_machine(change, words):
    needed = Target("2.11.0", "13.0", "x86_64", "2.34")
    require_compatible(needed, replace(needed, glibc="2.39"))
    with pytest.raises(RefusalError, match=words):
        require_compatible(needed, replace(needed, **change))


@pytest.mark.parametrize(
    ("flags", "status", "words"),
    [
        (["--steps", "smok"], 2, "there is no step 'smok'"),
        (["--budget", "nan"], 2, "--budget cannot be nan"),
        (["--bundle", "absent/b.tar.gz"], 3, "cannot write the bundle"),
        (["--list", "--steps", "cases,smoke"], 0, "smoke   40 s  Checks"),
    ],
)
def test_flags_are_read_before_anything_is_built(tmp_path, flags, status, words):
    done = subprocess.run([ROOT / "scripts/gpu-check", *flags], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == status
    assert words in done.stdout + done.stderr
    assert list(tmp_path.iterdir()) == []
