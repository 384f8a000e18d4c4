import os
import signal
import subprocess
import time
import xml.etree.ElementTree as ET

import pytest

SMALL = ["--set", "dp=1", "--set", "pp=1", "--set", "ep=1"]


def test_the_correct_code_passes_and_any_draw_can_be_run_alone(cplab):
    (whole,) = cplab.results("explore", "--count", 60, "--seed", 7)
    assert [draw["outcome"] for draw in whole["draws"]] == ["pass"] * 60
    (one,) = cplab.results("explore", "--first", 41, "--count", 1, "--seed", 7)
    assert one["draws"] == [whole["draws"][41]]


def test_a_fault_is_mapped_and_shrunk(cplab):
    flags = ["--fault", "force_causal_mask", "--count", 60, "--set", "layers=*", "--set", "cp=2", *SMALL]
    done = cplab("explore", *flags, "--save", "found", "--json", "report.json", "--html", "page.html")
    summary, case = cplab.validated((cplab.folder / "report.json").read_text())["results"]
    assert [(place["trait"], place["value"]) for place in summary["hidden_by"]] == [("mask", "causal")]
    assert 'No scenario failed where "mask" is causal' in done.stdout
    assert "scenarios expose the fault" in (cplab.folder / "page.html").read_text()

    assert sum(case["scenario"]["lengths"]) == 2
    assert cplab.results("repro", f"found/{case['id']}.json")[0]["verdict"] == "reproduced"
    assert cplab.results(*case["rerun"][1:])[1]["scenario"] == case["scenario"]


def test_a_failure_without_a_fault_is_a_finding_and_is_saved_as_a_test(cplab):
    flags = ["--count", 3, "--set", "memory_budget=100", "--save", "found", "--junit", "junit.xml"]
    summary, case = cplab.results("explore", *flags, status=1)
    assert [draw["outcome"] for draw in summary["draws"]] == ["over_budget"] * 3
    assert (case["verdict"], case["expect"]["outcome"], case["scenario"]["lengths"]) == (
        "fix_failed",
        "pass",
        [1],
    )
    assert ET.parse(cplab.folder / "junit.xml").getroot().get("failures") == "2"
    cplab("repro", f"found/{case['id']}.json", status=1)
    cplab("repro", f"found/{case['id']}.json", "--set", "memory_budget=null")


def test_other_faults_do_not_overwrite_a_saved_case(cplab):
    for fault in ("read-other-calculator", "shard-twice"):
        cplab("explore", "--count", 1, "--fault", fault, "--set", "cp=2", "--save", "found")
    assert len(list((cplab.folder / "found").iterdir())) == 2


def test_lengths_follow_a_held_cp_size(cplab):
    (summary,) = cplab.results("explore", "--count", 20, "--set", "cp=13", "--set", "layers=S", *SMALL)
    lengths = [length for draw in summary["draws"] for length in draw["scenario"]["lengths"]]
    assert sum(length > 0 and length % 26 == 0 for length in lengths) >= 5


def test_an_interruption_keeps_the_draws(cplab):
    report = cplab.folder / "report.json"
    with subprocess.Popen(
        [os.environ["CPLAB"], "explore", "--count", "100000", "-q", "--json", report]
    ) as process:
        while process.poll() is None and not (report.exists() and report.stat().st_size):
            time.sleep(0.1)
        process.send_signal(signal.SIGINT)
    assert cplab.validated(report.read_text())["results"][0]["draws"][0]["outcome"] == "pass"


def test_a_fault_that_nothing_exposes_is_no_finding(cplab):
    assert "No scenario exposed" in cplab("explore", "--fault", "build-dense-mask", "--count", 2).stdout


def test_scenarios_that_the_device_cannot_run_are_skipped(cplab):
    flags = ["--count", 2, "--set", "attention_kernel=cudnn", "--set", "layers=*"]
    (summary,) = cplab.results("explore", *flags)
    assert [draw["outcome"] for draw in summary["draws"]] == ["skipped"] * 2
    cplab("explore", *flags, "--fail-on-skip", status=1)


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--count", 0], "--count is 0"),
        (["--fault", "drop-halo"], 'Did you mean "drop-halos"'),
        (["--set", "cp=0"], "cp is 0"),
        (["--set", "cpp=2"], 'Did you mean "cp"'),
        (["--set", "layout=striped", "--set", "mixers=local"], "no scenario goes with --set"),
        (["--set", "lengths=16m", "--set", "hidden=64k"], "free memory"),
        (["--transport", "solo"], "cannot be judged"),
    ],
)
def test_bad_flags_are_refused(cplab, flags, words):
    assert words in cplab.refuses("explore", *flags, "--quiet")
