import gzip
import json

import pytest

LOG = """\
predict_evo2 --fasta genes.fa --context-parallel-size 3
Import of quick_gelu failed with: Traceback (most recent call last):
AttributeError: module 'fusions' has no attribute 'quick_gelu'
Traceback (most recent call last):
  File "utils.py", line 1850, in get_batch_on_this_cp_rank
    val = val.view(
RuntimeError: shape '[1, 6, 167]' is invalid for input of size 1003
"""
GROUPS = "Rank 3 has data parallel group : [0, 1, 2, 3]\nRank 3 has context parallel group: [3]\n"


def prefixed(prefix):
    return "".join(prefix + line for line in LOG.splitlines(keepends=True))


def gist(result):
    return result["case"], result["scenario"]["lengths"], result["symptom_reproduced"]


def test_a_log_leads_to_a_saved_case_that_reproduces(cplab):
    done = cplab("triage", cplab.write("job.log", LOG), "--save", "case.json", "--json", "report.json")
    assert "this explanation fits; others may fit too" in " ".join(done.stdout.split())
    (result,) = cplab.validated((cplab.folder / "report.json").read_text())["results"]
    assert (result["evidence"], result["assumed"]) == ([1, 5, 7], {"model": "evo2-tiny", "task": "predict"})
    (again,) = cplab.results("repro", "case.json")
    assert (again["verdict"], again["scenario"]) == ("reproduced", result["scenario"])
    assert cplab("report", "report.json").stdout == done.stdout


VARIANTS = {
    "ranks": prefixed("51: [rank51]: "),
    "ray": prefixed("\x1b[36m(WorkerDict pid=81, ip=10.0.0.2)\x1b[0m "),
    "times": prefixed("2025-10-18 01:36:06.777  node-1 "),
    "colours": LOG.replace("RuntimeError", "\x1b[1;31mRuntimeError\x1b[0m").replace(
        "167", "\x1b[1m167\x1b[0m"
    ),
    "bars": prefixed("Epoch 0:  1%|#   | 7/700\r"),
    "flattened": "node-1 " + repr(LOG.splitlines(keepends=True)),
    "spaces": LOG.replace("\n", " "),
    "wrapper": prefixed("[pod/retry-0] [WARNING] "),
    "no-break spaces": LOG.replace(" ", "\u00a0"),
    "json": json.dumps({"message": LOG}),
    "crlf": LOG.replace("\n", "\r\n"),
    "utf-16": LOG.encode("utf-16"),
    "utf-16 unmarked": LOG.encode("utf-16-be"),
    "invalid": b"\xff\xc3\x00 \x80" + LOG.encode().replace(b"utils", b"\xfe\xfe"),
    "gzip": gzip.compress(LOG.encode()),
    "gzip cut short": gzip.compress(LOG.encode())[:-8],
}


@pytest.mark.parametrize("name", VARIANTS)
def test_logs_are_taken_as_they_come(cplab, name):
    (result,) = cplab.results("triage", cplab.write("job.log", VARIANTS[name]))
    assert gist(result) == ("evo2-odd-length", [1003], True)


def test_stdin_and_a_folder_of_ranks(cplab):
    assert gist(cplab.results("triage", "-", input=LOG)[0]) == ("evo2-odd-length", [1003], True)
    (cplab.folder / "logs/1").mkdir(parents=True)
    cplab.write("logs/0.log", "Watchdog caught collective operation timeout\n")
    cplab.write("logs/1/stderr.log", LOG)
    report = cplab.report("triage", "logs")
    assert report["log"]["root_error"]["file"] == "logs/1/stderr.log"
    assert [gist(result) for result in report["results"]] == [("evo2-odd-length", [1003], True)]
    assert "is also an input" in cplab.refuses("triage", "logs", "--json", "logs/0.log")


def test_groups_of_one_are_trouble_only_where_cp_was_asked_for(cplab):
    log = cplab.write("job.log", GROUPS)
    assert "--expect-cp" in cplab("triage", log, status=1).stdout
    cplab("triage", log, "--expect-cp", 1, status=1)
    script = cplab.write("job.sh", "python train.py +model.context_parallel_size=$CP")
    for request in (["--expect-cp", 4], ["--script", script, "--var", "CP=4"]):
        (result,) = cplab.results("triage", log, *request)
        assert result["rerun"]["message"].startswith("rank 3's CP group is [3], not [0, 1, 2, 3]")


def test_an_unrelated_failure_is_not_recognised_and_its_text_stays_text(cplab):
    log = cplab.write("job.log", "ValueError: <script>alert(1)</script> [x](y)\n")
    done = cplab("triage", log, "--save", "case.json", "--html", "a.html", "--markdown", "a.md", status=1)
    assert "Not recognised" in done.stdout
    assert not (cplab.folder / "case.json").exists()
    assert "&lt;script&gt;" in (cplab.folder / "a.html").read_text()
    assert r"\[x\]" in (cplab.folder / "a.md").read_text()


def test_the_manuals_signature_works_in_a_users_case(cplab):
    signature = json.loads((cplab.root / "docs/triage.md").read_text().split("```json")[1].split("```")[0])
    case = json.loads((cplab.root / "repro/cases/evo2-odd-length.json").read_text())
    case |= {"id": "mine", "signatures": [signature]}
    log = cplab.write("job.log", "ValueError: cannot cut 1003 tokens into 6 chunks\n")
    (result,) = cplab.results("triage", log, "--case", cplab.write("mine.json", json.dumps(case)))
    assert gist(result) == ("mine", [1003], True)

    for change, words in [
        ({"line": "("}, "not a regular expression"),
        ({"fits": "tokns > 1"}, '"tokns" is not defined'),
        ({"remedy": "{1 +}"}, "not a valid expression"),
        ({"set": {"cpp": "1"}}, 'Did you mean "cp"'),
    ]:
        bad = cplab.write("mine.json", json.dumps(case | {"signatures": [signature | change]}))
        assert words in cplab.refuses("triage", log, "--case", bad)


def test_what_is_no_log_is_refused(cplab):
    (cplab.folder / "empty").mkdir()
    assert "No such file" in cplab.refuses("triage", "absent.log")
    assert "the log is empty" in cplab.refuses("triage", cplab.write("job.log", ""))
    assert "holds no log" in cplab.refuses("triage", "empty")
