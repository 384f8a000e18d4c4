"""verify against a subject that needs no framework: the protocol, its breaches, and the nightly flags."""

import json
import os
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path
from xml.etree import ElementTree

import pytest
from conftest import is_alive

EVEN, ODD = "cp:2/rows:64", "cp:2/rows:65"


def bare(manner, *trials):
    command = shlex.join([sys.executable, "-B", str(Path(__file__).parent / "frameworks/bare.py"), manner])
    return ["verify", "--subject-command", command, *(word for one in trials for word in ("--trial", one))]


def survivors(cplab):
    return [pid for pid in (cplab.folder / "pids").read_text().split() if is_alive(int(pid))]


def test_judges_shrinks_and_links_a_silent_failure(cplab):
    even, odd, packed = cplab.results(*bare("well", EVEN, ODD, "cp:2/pack:4,4"), status=1)
    assert [one["verdict"] for one in (even, odd, packed)] == ["pass", "wrong", "unsupported"]
    assert (odd["flaw"], odd["token"], odd["shrunk"]["name"]) == ("tokens", 64, "bare/split/cp:2/rows:1")
    assert "te-dropped-tokens" in [link["case"] for link in odd["cases"]]
    assert survivors(cplab) == []


def test_the_printed_rerun_can_be_pasted(cplab):
    printed = cplab(*bare("well", ODD), status=1).stdout
    (rerun,) = (shlex.split(line)[2:] for line in printed.splitlines() if line.startswith("  rerun"))
    assert [(one["name"], one["verdict"]) for one in cplab.results(*rerun, status=1)] == [
        ("bare/split/cp:2/rows:1", "wrong")
    ]


def test_sends_the_catalogues_batches_and_seeded_ones(cplab):
    def trials(seed):
        results = cplab.results(
            *bare("well"), "--no-shrink", "--cp", 2, "--count", 6, "--seed", seed, status=1
        )
        return {one["name"]: one for one in results}

    first = trials(1)
    assert "evo2-odd-length" in first["bare/split/cp:2/rows:83626"]["shape_of"]
    assert list(first) == list(trials(1)) != list(trials(2))
    assert not any("shrunk" in one for one in first.values())


@pytest.mark.parametrize(
    ("manner", "verdict", "words"),
    [
        ("dies", "crash", "exited 1 without an answer. It last printed: out of luck"),
        ("stalls", "hang", "no answer in 2 s"),
        ("complains", "hang", "no answer in 2 s"),
        ("floods", "garbled", "more than 1 MiB"),
        ("babbles", "garbled", "not a JSON object"),
        ("miscounts", "garbled", "id"),
        ("forgets", "garbled", "No such file"),
        ("truncates", "garbled", "cut short"),
    ],
)
def test_a_subject_that_misbehaves_is_a_finding(cplab, manner, verdict, words):
    (trial,) = cplab.results(*bare(manner, EVEN), "--timeout", 2, status=1, timeout=120)
    assert trial["verdict"] == verdict
    assert words in trial["message"]
    assert survivors(cplab) == []


def test_a_lost_subject_is_restarted_and_its_failure_shrunk(cplab):
    results = cplab.results(*bare("dies", "cp:2/rows:4", "cp:2/rows:4096", "cp:2/rows:8"), status=1)
    assert [one["verdict"] for one in results] == ["pass", "crash", "pass"]
    assert int(results[1]["shrunk"]["name"].rpartition(":")[2]) < 200


def test_a_subject_that_never_answers_is_given_up(cplab):
    verdicts = [one["verdict"] for one in cplab.results(*bare("babbles"), status=1)]
    assert verdicts.count("garbled") == 2
    assert set(verdicts) == {"garbled", "skipped", "unsupported"}
    excused = cplab(*bare("babbles"), "--known", cplab.write("known.txt", "*"), status=1)
    assert "given up before any trial passed" in excused.stdout


@pytest.mark.parametrize(
    ("flags", "verdict", "words"),
    [
        (
            ["verify", "--subject-command", "echo no good >&2; exit 3"],
            "crash",
            "exited 3 before it greeted cplab",
        ),
        (["verify", "--subject-command", "true"], "crash", "never calls serve()"),
        (["verify", "--subject-command", "sleep 600", "--start-timeout", 1], "hang", "no greeting in 1 s"),
        (["verify", "--subject-command", "yes"], "garbled", "keeps printing"),
        (bare("future"), "garbled", "protocol"),
        (bare("no-offers"), "garbled", "the number of offers"),
        (bare("odd-name"), "garbled", "Use letters"),
    ],
)
def test_a_subject_that_does_not_start_is_a_finding(cplab, flags, verdict, words):
    (trial,) = cplab.results(*flags, status=1, timeout=120)
    assert (trial["name"], trial["verdict"]) == ("start", verdict)
    assert words in trial["message"]


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_leaves_no_process_and_no_files(cplab, signal_number):
    scratch = cplab.folder / "scratch"
    scratch.mkdir()
    command = [os.environ["CPLAB"], *bare("stalls", ODD.replace("65", "5"), EVEN), "--json", "part.json"]
    with subprocess.Popen(command, cwd=cplab.folder, env=os.environ | {"TMPDIR": str(scratch)}) as job:
        while not (cplab.folder / "stalled").exists():
            assert job.poll() is None
            time.sleep(0.05)
        assert list(scratch.iterdir()) != []
        job.send_signal(signal_number)
    assert survivors(cplab) == []
    assert list(scratch.iterdir()) == []
    assert [one["verdict"] for one in json.loads((cplab.folder / "part.json").read_text())["results"]] == [
        "wrong"
    ]


@pytest.mark.parametrize("kill", [os.kill, os.killpg])
def test_a_killed_run_keeps_its_finished_trials_and_leaves_nothing_behind(cplab, kill):
    scratch = cplab.folder / "scratch"
    scratch.mkdir()
    command = [
        os.environ["CPLAB"],
        *bare("stalls", "cp:2/rows:4", "cp:2/rows:8", EVEN),
        "--json",
        "part.json",
    ]
    env = os.environ | {"TMPDIR": str(scratch)}
    with subprocess.Popen(command, cwd=cplab.folder, env=env, start_new_session=True) as job:
        while not (cplab.folder / "stalled").exists():
            assert job.poll() is None
            time.sleep(0.05)
        supervisors = Path(f"/proc/{job.pid}/task/{job.pid}/children").read_text().split()
        kill(job.pid, signal.SIGKILL)
    assert supervisors != []
    assert not any(is_alive(int(pid)) for pid in supervisors)
    assert survivors(cplab) == []
    assert list(scratch.iterdir()) == []
    report = cplab.validated((cplab.folder / "part.json").read_text())
    assert (report["status"], [one["verdict"] for one in report["results"]]) == ("error", ["pass", "pass"])


def test_known_failures_pass_and_new_ones_do_not(cplab):
    cplab(*bare("well", EVEN, ODD), "--save-known", "known.txt", "--json", "night.json", status=1)
    assert (cplab.folder / "known.txt").read_text().splitlines()[1:] == [f"wrong bare/split/{ODD}"]
    for known in ("known.txt", "night.json"):
        assert [one["known"] for one in cplab.results(*bare("well", EVEN, ODD), "--known", known)] == [
            False,
            True,
        ]
        cplab(*bare("well", ODD, "cp:2/rows:67"), "--known", known, status=1)
        cplab(*bare("dies", ODD), "--known", known, status=1)  # It fails in another way.


@pytest.mark.parametrize(
    "text",
    [
        b"\xef\xbb\xbfwrong bare/split/cp:2/rows:65\r\n\r\n",
        b"# Odd lengths.\n  WRONG\tBare/*/rows:6?  # For now.",
        "*\n".encode("utf-16"),
    ],
)
def test_known_takes_a_list_as_people_save_it(cplab, text):
    assert cplab.results(*bare("well", ODD), "--known", cplab.write("known.txt", text))[0]["known"]


def test_known_lists_what_no_longer_fails(cplab):
    known = cplab.write("known.txt", "wrong */rows:*\ncrash bare/split/cp:2/rows:32\n")
    report = cplab.report(*bare("well"), "--cp", 2, "--count", 0, "--known", known)
    assert report["no_longer_failing"] == ["crash bare/split/cp:2/rows:32"]


def test_unsupported_trials_fail_only_on_request_or_if_there_is_nothing_else(cplab):
    cplab(*bare("well", EVEN, "cp:2/pack:4,4"))
    cplab(*bare("well", EVEN, "cp:2/pack:4,4"), "--fail-on-skip", status=1)
    cplab(*bare("well", "cp:2/pack:4,4"), status=1)


def test_compare_sees_a_trial_get_worse_and_better(cplab):
    cplab(*bare("well", "cp:2/rows:4", EVEN, ODD), "--json", "old.json", status=1)
    cplab(*bare("dies", "cp:2/rows:4", EVEN, ODD), "--json", "new.json", status=1)
    cplab("compare", "old.json", "old.json")
    printed = cplab("compare", "old.json", "new.json", status=1).stdout
    assert f"bare/split/{EVEN}" in printed
    assert "bare/split/cp:2/rows:4 " not in printed
    assert "well" in printed
    assert "dies" in printed


def test_junit_has_a_test_for_each_trial(cplab):
    known = cplab.write("known.txt", "*/rows:67")
    cplab(
        *bare("well", EVEN, ODD, "cp:2/rows:67", "cp:2/pack:4,4"),
        "--known",
        known,
        "--junit",
        "j.xml",
        status=1,
    )
    tests = ElementTree.parse(cplab.folder / "j.xml").findall(".//testcase")
    assert [[child.tag for child in test] for test in tests] == [[], ["failure"], ["skipped"], ["skipped"]]


def test_a_subjects_words_stay_text(cplab):
    done = cplab(
        *bare("taunts", EVEN), "--html", "v.html", "--markdown", "v.md", "--junit", "v.xml", status=1
    )
    assert "\x1b" not in done.stdout
    for name in ("v.html", "v.md", "v.xml"):
        text = (cplab.folder / name).read_text()
        assert "alert" in text
        assert "<script>alert" not in text


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["verify"], "there is no subject"),
        (["verify", "--subject", "megatorn"], "megatron"),
        (["verify", "--subject", "absent.py"], "there is no file"),
        (["verify", "--subject", "torch", "--python", "absent"], "cannot start"),
        (["verify", "--subject-command", "absent-program"], "cannot start the subject"),
        ([*bare("well"), "--offer", "splat"], "split"),
        (bare("well", "cp:2"), "it has no lengths"),
        (bare("well", "cp:2/rows:8/heads:2"), "a trial's key"),
        (bare("well", "cp:0/rows:8"), "cp"),
        ([*bare("well"), "--known", "absent.txt"], "absent.txt"),
        ([*bare("well"), "--known", "prose.txt"], "line 2"),
        ([*bare("well"), "--known", "prose.txt", "--save-known", "prose.txt"], "an input"),
    ],
)
def test_refuses_bad_input(cplab, flags, words):
    cplab.write("prose.txt", "\nThese are the failures\n")
    assert words in cplab.refuses(*flags)


def test_a_missing_package_is_no_finding(cplab):
    cplab.write("mine.py", "import sys\nsys.modules['torch'] = None\nimport cplab_subject\n")
    assert "the subject cannot run here" in cplab.refuses(
        "verify", "--subject", "mine.py", "--python", sys.executable
    )
