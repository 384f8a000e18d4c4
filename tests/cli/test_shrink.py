import json

import pytest


def test_83626_tokens_come_down_to_a_saved_case_that_reproduces(cplab):
    (result,) = cplab.results("repro", "evo2-odd-length", "--shrink", "--save", "new folder/small.json")
    assert (result["id"], result["verdict"]) == ("evo2-odd-length-shrunk", "reproduced")
    assert result["shrunk_from"]["scenario"]["lengths"] == [83626]
    saved = json.loads((cplab.folder / "new folder/small.json").read_text())
    assert saved["scenario"] == {"model": "evo2-tiny", "lengths": [1], "cp": 2, "layers": "S"}

    (again,) = cplab.results("repro", "new folder/small.json", "--shrink")
    assert (again["id"], again["scenario"]) == (result["id"], result["scenario"])
    assert again["broken"]["message"] == saved["expect"]["message"]
    assert "No smaller scenario" in again["shrunk"]


def test_a_case_that_does_not_fail_is_reported_as_it_is(cplab):
    (result,) = cplab.results("repro", "evo2-odd-length", "--set", "lengths=8", "--shrink", status=1)
    assert (result["id"], result["verdict"]) == ("evo2-odd-length", "not_reproduced")


def test_shrinking_does_not_pass_off_another_failure_as_the_reported_one(cplab):
    other = ["deepspeed-sequence-first", "--set", "heads=2", "--set", "kv_heads=2", "--shrink"]
    assert cplab.results("repro", *other, status=1)[0]["verdict"] == "not_reproduced"


def test_saving_without_shrinking_keeps_the_changes(cplab):
    changes = ["--set", "cp=3", "--data", cplab.write("a.fa", ">a\nACGTACG\n")]
    done = cplab("repro", "evo2-odd-length", *changes, "--list", "--save", "-")
    assert "not their contents" in done.stderr
    (result,) = cplab.results("repro", cplab.write("case.json", done.stdout))
    assert result["broken"]["message"] == "shape '[1, 6, 1]' is invalid for input of size 7"


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--save", "a.json"], "--save writes one case"),
        (["mine.json", "--save", "./mine.json"], "is also an input"),
        (["mine.json", "--save", "a.json", "--json", "a.json"], "is also where --json writes"),
        (["mine.json", "--save", "-", "--json", "-"], "is also where --json writes"),
        (["mine.json", "--save", "mine.json/a.json"], "mine.json"),
        (["mine.json", "--shrink", "--list"], "excludes"),
    ],
)
def test_a_save_that_would_lose_something_is_refused(cplab, arguments, words):
    text = (cplab.root / "repro/cases/te-tail-padding.json").read_text()
    mine = cplab.write("mine.json", text)
    assert words in cplab.refuses("repro", *arguments)
    assert mine.read_text() == text
