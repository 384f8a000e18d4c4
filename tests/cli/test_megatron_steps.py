"""Megatron's training steps, on the releases of tests/frameworks.yml."""

import os
import re
import subprocess

import pytest

PLAIN = "cp:2/rows:15,9/prompt:4,2"


@pytest.fixture
def verify(cplab, python):
    def run(trials, *flags, subject="megatron", **options):
        named = [word for trial in trials for word in ("--trial", trial)]
        report = cplab.report("verify", "--subject", subject, "--python", python, *named, *flags, **options)
        results = {one["name"].partition("/")[2]: one for one in report["results"]}
        return [results[trial] for trial in trials]

    return run


def test_each_step_passes_or_says_what_the_release_lacks(verify):
    trials = [f"{offer}/{PLAIN}" for offer in ("roll-ids", "mamba", "roll", "gated-delta-net")]
    ids, mamba, embeddings, delta_net, left = verify([*trials, f"roll-ids/{PLAIN}/padding:left"])
    assert (ids["verdict"], mamba["verdict"]) == ("pass", "pass")
    assert "all 11 gradients are right" in mamba["message"]
    for result, reason in [
        (embeddings, "rolls no embeddings"),
        (delta_net, "does not support context parallel"),
        (left, "padding only on the right"),
    ]:
        assert result["verdict"] == "unsupported"
        assert reason in result["message"]


def test_the_roll_of_a_padded_pack_is_wrong_and_its_script_agrees(cplab, python, verify):
    trials = ["roll-ids/cp:2/pack:8,4", "roll-ids/cp:2/pack:7,5"]
    aligned, padded = verify(trials, "--no-shrink", "--save", "saved", status=1)
    assert (aligned["verdict"], padded["verdict"]) == ("pass", "wrong")

    (script,) = (cplab.folder / "saved").glob("*.py")
    assert len(script.read_text().splitlines()) < 40
    assert "cplab" not in script.read_text()
    done = subprocess.run([python, "-I", script], capture_output=True, text=True, timeout=120)
    assert done.returncode == 1
    percent = re.search(r"is off by ([\d.]+)%", done.stdout)
    assert percent, done.stderr
    assert float(percent[1]) / 100 == pytest.approx(padded["max_error"], rel=0.01)


def test_a_mamba_layer_that_scans_out_of_order_is_caught(cplab, verify):
    planted = cplab.root / "tests/cli/frameworks/planted_mamba.py"
    (found,) = verify([f"mamba/{PLAIN}"], "--no-shrink", subject=planted, status=1)
    assert (found["verdict"], found["flaw"]) == ("wrong", "forward")
    assert found["departs"]["module"].startswith("layer")


def test_an_older_release_supports_none_of_the_steps(cplab, python):
    if "CPLAB_OLDER_MEGATRON" not in os.environ:
        pytest.skip("CPLAB_OLDER_MEGATRON names no folder with another release")
    offers = ("roll", "roll-ids", "gated-delta-net", "mamba")
    results = cplab.results(
        *(
            "verify",
            "--subject",
            "megatron",
            "--python",
            python,
            "--offer",
            ",".join(offers),
            "--trial",
            PLAIN,
        ),
        env={"PYTHONPATH": os.environ["CPLAB_OLDER_MEGATRON"]},
        status=1,
    )
    assert {one["offer"]: one["verdict"] for one in results} == dict.fromkeys(offers, "unsupported")
    assert all("this release of Megatron-Core" in one["message"] for one in results)
