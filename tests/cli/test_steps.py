"""How verify judges a training step, and what it does with a wrong one."""

import json
import os
import shutil
import subprocess

import pytest

ROWS = "cp:2/rows:28/prompt:9"
PLANTED = "examples/subjects/planted_step.py"


@pytest.fixture
def verify(cplab, python):
    def run(subject, *flags, **options):
        return cplab("verify", "--subject", cplab.root / subject, "--python", python, *flags, **options)

    return run


@pytest.fixture
def odd(cplab, verify):
    def run(offers, *flags, **options):
        done = verify(
            "tests/cli/frameworks/odd_steps.py", "--offer", offers, *flags, "--json", "-", **options
        )
        return {trial["offer"]: trial for trial in cplab.validated(done.stdout)["results"]}

    return run


def test_gradients_are_read_from_ddp_fsdp2_and_a_dictionary(odd):
    results = odd("ddp,fsdp2,returned,bfloat16", "--trial", "cp:3/rows:29,20/prompt:12,3")
    assert [(trial["verdict"], trial["parameters"]) for trial in results.values()] == [("pass", 5)] * 4
    assert results["fsdp2"]["losses"][1:] == [None, None]
    assert results["ddp"]["tolerance"] < 2e-3 < results["bfloat16"]["tolerance"]


@pytest.mark.parametrize("stage", ["2", "3"])
def test_gradients_are_read_from_zero(odd, stage):
    trial = odd("zero", "--trial", ROWS, env={"ZERO_STAGE": stage})["zero"]
    assert (trial["verdict"], trial["parameters"]) == ("pass", 5)


def test_every_parameter_and_the_loss_are_judged_on_every_rank(odd):
    offers = "one-unreduced,one-doubled,last-rank-differs,logs-its-share"
    unreduced, doubled, last, share = odd(offers, "--trial", ROWS, "--no-shrink", status=1).values()
    assert (unreduced["tensor"], unreduced["explanation"]) == ("grad.1.bias", ["gradients-not-reduced"])
    assert (doubled["wrong_parameters"], doubled["explanation"]) == (1, [])
    assert doubled["departs"] == {"module": "1", "pass": "backward"}
    assert "1.weight is 2 times CP 1's" in doubled["message"]
    assert (last["rank"], last["explanation"]) == (1, [])
    assert "0.weight has none on rank 1" in last["message"]
    assert (share["flaw"], share["wrong_parameters"], share["explanation"]) == ("loss", 0, [])
    assert "only their sum is CP 1's" in share["message"]


def test_the_declared_layout_serves_where_ids_repeat_and_an_empty_shard_gives_nan(odd):
    (trial,) = odd("shard-means-of-dna", "--trial", "cp:2/rows:28/prompt:20", status=1).values()
    assert (trial["flaw"], trial["explanation"]) == ("nan", ["mean-of-shard-means"])
    assert "rank 0 holds no label" in trial["message"]


def test_a_step_that_cp_1_cannot_judge_says_why_and_does_not_pass(odd):
    results = odd("dropout,no-backward,no-return,needs-two-ranks", "--trial", ROWS, status=1)
    assert {trial["verdict"] for trial in results.values()} == {"unsupported"}
    assert "CP 1 does not repeat itself" in results["dropout"]["message"]
    assert "returns no loss" in results["no-return"]["message"]
    assert "leaves no gradient" in results["no-backward"]["message"]
    assert "at CP 1, AssertionError: CP must be on" in results["needs-two-ranks"]["message"]


def test_a_broken_step_is_a_crash(odd):
    results = odd("returns-text,typo,small-vocabulary,dies", "--trial", ROWS, "--no-shrink", status=1)
    assert {trial["verdict"] for trial in results.values()} == {"crash"}
    assert "should return the loss" in results["returns-text"]["message"]
    assert "KeyError: 'tokens'" in results["typo"]["error_at_cp_1"]
    assert "vocab=" in results["small-vocabulary"]["message"]
    assert "error_at_cp_1" not in results["dies"]


def test_shrinking_known_junit_compare_and_the_saved_script(cplab, verify, python):
    text = (cplab.root / PLANTED).read_text()
    subject = cplab.write(
        "trainer.py", text.replace('step.__name__ = planted.replace("+", ".") or "step"', "")
    )
    trials = ("--trial", ROWS, "--trial", "cp:2/rows:28,19/prompt:9,2/padding:left")
    broken = {"PLANT": "padding-ignored"}
    verify(subject, *trials, "--json", "old.json")
    outputs = ("--json", "new.json", "--junit", "new.xml", "--save-known", "known.txt", "--save", "a bug.py")
    done = verify(subject, *trials, *outputs, status=1, env=broken)
    assert "cause       padding-ignored." in done.stdout
    plain, padded = cplab.validated((cplab.folder / "new.json").read_text())["results"]
    assert (plain["verdict"], plain["explanation"]) == ("pass", [])
    assert padded["shrunk"]["name"] == "planted/step/cp:2/rows:3/padded_to:4/padding:left"
    assert padded["shrunk"]["explanation"] == ["padding-ignored"]
    assert ",padding-ignored," in cplab("report", "new.json", "--csv", "-").stdout
    assert "[padding-ignored]" in (cplab.folder / "new.xml").read_text()
    assert "padding:left" in cplab("compare", "old.json", "new.json", status=1).stdout
    verify(subject, *trials, "--known", "known.txt", env=broken)

    script = cplab.folder / padded["script"]
    assert len(script.read_text().splitlines()) < 40
    for plant, status in ((broken, 1), ({}, 0)):
        done = subprocess.run([python, script], env=os.environ | plant, capture_output=True, text=True)
        assert (done.returncode, "The gradient of" in done.stdout) == (status, True), done.stderr


def test_a_step_needs_no_engine_and_a_split_says_that_it_does(cplab, verify, monkeypatch):
    (cplab.folder / "alone").mkdir()
    monkeypatch.setenv("CPLAB", shutil.copy(os.environ["CPLAB"], cplab.folder / "alone"))
    done = verify("examples/subjects/my_step.py", "--trial", "cp:2/pack:12,16", "--json", "-")
    assert [trial["verdict"] for trial in json.loads(done.stdout)["results"]] == ["pass"]
    assert "has no engine" in verify("examples/subjects/my_split.py", "--quiet", status=3).stderr


GREETING = {"protocol": 1, "name": "s", "offers": [{"name": "step", "op": "step", "layout": "zigzag"}]}


@pytest.mark.parametrize(
    ("flags", "problem"),
    [
        (("--trial", "cp:2/rows:8,8/prompt:3"), "2 lengths and 1 prompt"),
        (("--trial", "cp:2/rows:8/prompt:8"), "none of its tokens has a label"),
        (("--trial", "cp:2/pack:4,4/padded_to:12"), "a pack has no padding"),
        (("--trial", "cp:2/rows:8,8,8/microbatches:2"), "microbatches"),
        (("--trial", "cp:2/rows:83626"), "8,192"),
        (("--trial", "cp:2/pack:4,0,4"), "shortest"),
        (("--trial", "cp:64/dp:2/rows:128"), "cp times dp"),
        (("--model", "llama"), "does not take a model"),
        (("--save", "/dev/null/scripts"), "/dev/null"),
    ],
)
def test_bad_flags_are_refused(cplab, flags, problem):
    command = f"echo '{json.dumps(GREETING)}'; cat"
    assert problem in cplab.refuses("verify", "--subject-command", command, *flags)
