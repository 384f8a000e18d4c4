import gzip
import json

import pytest

CASE = {
    "schema_version": 1,
    "id": "mine",
    "scenario": {"model": "llama-tiny", "cp": 2, "lengths": [10]},
    "faults": ["view-shard-without-padding"],
    "expect": {"outcome": "error", "message": "shape '[1, 4, 2]'"},
}
FASTA = ">one first record\nACGTACG\nTTGA\n>two\nGGCAT\n"


def case_file(cplab, **changes):
    return cplab.write("case.json", json.dumps(CASE | changes, indent=2))


def test_other_numbers_give_libtorchs_message_for_them(cplab):
    (result,) = cplab.results("repro", "evo2-odd-length", "--set", "cp=3", "--set", "lengths=1003")
    assert result["broken"]["message"] == "shape '[1, 6, 167]' is invalid for input of size 1003"
    assert result["verdict"] == "reproduced"


def test_a_length_that_divides_does_not_reproduce(cplab):
    report = cplab.report("repro", "--set", "cp=3", "--set", "lengths=1002", "evo2-odd-length", status=1)
    (result,) = report["results"]
    assert (report["status"], result["verdict"], result["broken"]["outcome"]) == (
        "fail",
        "not_reproduced",
        "pass",
    )


def test_a_fix_that_fails_is_a_finding(cplab):
    (result,) = cplab.results("repro", case_file(cplab, fixed={"memory_budget": 100}), status=1)
    assert (result["verdict"], result["fixed"]["outcome"]) == ("fix_failed", "over_budget")


def test_another_message_is_not_the_reported_bug(cplab):
    done = cplab("repro", case_file(cplab, expect={"outcome": "error", "message": "else"}), status=1)
    assert "mine: not_reproduced" in done.stdout
    assert "expected  error: else" in done.stdout


def test_a_reports_scenario_is_a_cases_scenario(cplab):
    (first,) = cplab.results("repro", case_file(cplab), "--seed", 7)
    (second,) = cplab.results("repro", case_file(cplab, scenario=first["scenario"]))
    assert second["fixed"]["tensors"] == first["fixed"]["tensors"]


def test_listing_runs_nothing(cplab):
    results = cplab.results("repro", "--list")
    assert len(results) >= 9
    assert not any("verdict" in result for result in results)
    assert "evo2-odd-length" in cplab("repro", "--list").stdout


def test_the_manuals_example_reproduces(cplab):
    example = (cplab.root / "docs/cases.md").read_text().split("```json")[1].split("```")[0]
    assert cplab.results("repro", cplab.write("case.json", example))[0]["verdict"] == "reproduced"


def scores(cplab, contents):
    (result,) = cplab.results("repro", "evo2-odd-length", "--data", cplab.write("data.fa", contents))
    assert result["broken"]["message"] == "shape '[2, 4, 2]' is invalid for input of size 22"
    return result["fixed"]["scores"]


def test_every_base_of_a_fasta_file_is_scored(cplab):
    found = scores(cplab, FASTA)
    assert [(score["name"], score["tokens"]) for score in found] == [("one", 11), ("two", 5)]
    assert all(score["log_prob"] == pytest.approx(score["reference_log_prob"], rel=1e-5) for score in found)
    mutated = scores(cplab, FASTA.replace("GGCAT", "GGCAA"))
    assert (mutated[0] == found[0], mutated[1] == found[1]) == (True, False)


def test_fasta_reads_the_same_however_it_was_saved(cplab):
    clean = scores(cplab, FASTA)
    for variant in (
        FASTA.replace("\n", "\r\n"),
        FASTA.replace("\n", "\r"),
        "; a comment\n\n" + FASTA.lower().replace("\n", " \n\n").rstrip(),
        FASTA.encode("utf-8-sig"),
        FASTA.encode("utf-16"),
        gzip.compress(FASTA.encode()),
    ):
        assert scores(cplab, variant) == clean


@pytest.mark.parametrize(
    ("contents", "problem"),
    [
        ("", "holds no sequence"),
        ("ACGT\n", "line 1 comes before any >name line"),
        (">a\r\nAC\r\nG7\r\n", 'line 3 has "7"'),
        (gzip.compress(FASTA.encode())[:-12], "cut short"),
        (gzip.compress(b">big\n" + b"A" * (2**24 + 1)), "past the limit of 16,777,216 tokens"),
    ],
    ids=["empty", "headless", "digit", "truncated", "long"],
)
def test_bad_data_is_refused(cplab, contents, problem):
    error = cplab.refuses("repro", "evo2-odd-length", "--data", cplab.write("data.fa", contents))
    assert "data.fa: " in error
    assert problem in error


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"fault": []}, ['unknown key "fault"', 'Did you mean "faults"']),
        ({"schema_version": 2, "novel": 1}, ["schema_version is 2", "Upgrade"]),
        ({"id": "../x"}, ["id cannot be", "letters"]),
        ({"title": 3}, ["title must be text"]),
        ({"kind": "misc"}, ["kind cannot be", "length_alignment"]),
        ({"faults": ["view-shard"]}, ["faults cannot be", "view-shard-without-padding"]),
        ({"faults": []}, ["faults is empty", "Name a fault"]),
        ({"expect": {"outcome": "crash"}}, ["expect.outcome cannot be", "mismatch"]),
        ({"expect": None}, ["expect is missing"]),
        ({"remedy": {"fix": "x"}}, ['unknown key "remedy.fix"', "fixed_in"]),
        ({"scenario": CASE["scenario"] | {"cp": None}}, ["cp is null", "leave it out"]),
        ({"broken": {"cp": "one"}}, ["broken.cp must be a whole number"]),
        ({"scenario": {"model": "llama-tiny", "cu_seqlens": [0, 9, 4]}}, ["cu_seqlens is decreasing"]),
    ],
)
def test_a_bad_case_names_its_file_field_and_remedy(cplab, changes, words):
    error = cplab.refuses("repro", case_file(cplab, **changes))
    assert all(word in error for word in ["case.json: ", *words]), error


def test_a_file_that_is_no_case_is_refused(cplab):
    assert "not valid JSON" in cplab.refuses("repro", cplab.write("case.json", '{"id": '))
    assert "must be an object" in cplab.refuses("repro", cplab.write("case.json", "[]"))
    assert "limit of 64 MiB" in cplab.refuses("repro", cplab.write("case.json", gzip.compress(b" " * 2**27)))
    assert "No such file" in cplab.refuses("repro", "absent.json")
    assert "Is a directory" in cplab.refuses("repro", cplab.folder)


def test_users_text_stays_text(cplab):
    title = 'a "title"\x1b[2J {} %s'
    done = cplab("repro", case_file(cplab, title=title), "--json", "report.json")
    assert 'a "title"\\x1b[2J {} %s' in done.stdout
    assert cplab.validated((cplab.folder / "report.json").read_text())["results"][0]["title"] == title
