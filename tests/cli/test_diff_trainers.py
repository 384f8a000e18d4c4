"""diff on what trainers dump (losses, sharded and missing gradients, large tensors), and its conclusion."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

GRADIENTS = ["grad.0.weight", "grad.0.bias", "grad.2.weight", "grad.2.bias"]


@pytest.fixture(scope="session")
def jobs(python, tmp_path_factory):
    folder = tmp_path_factory.mktemp("jobs")
    script = Path(__file__).parent / "frameworks/write_trainer_dumps.py"
    subprocess.run([python, "-B", script], cwd=folder, check=True)
    yield folder
    shutil.rmtree(folder / "large")


@pytest.fixture
def diff(cplab, jobs):
    """Returns the results by name, and the conclusion."""

    def run(job, *flags, status=1):
        report = cplab.report("diff", *sorted((jobs / job).iterdir()), *flags, status=status)
        return {result["tensor"]: result for result in report["results"]}, report["conclusion"]

    return run


def mismatched(results):
    return [name for name, result in results.items() if result["verdict"] == "mismatch"]


@pytest.mark.parametrize(
    ("job", "certainty", "summary", "groups", "case"),
    [
        (
            "over-cp",
            "diagnosis",
            "All 4 gradients are 1/4 of the reference, while the loss matches.",
            {"over_cp": GRADIENTS},
            "megatron-loss-times-cp",
        ),
        (
            "unreduced",
            "diagnosis",
            "The loss and all 4 gradients differ between the ranks, whose sum matches.",
            {"unreduced": ["loss", *GRADIENTS]},
            "slime-gather-gradient",
        ),
        (
            "unreduced-means",
            "diagnosis",
            "whose mean matches, while the loss matches.",
            {"unreduced": GRADIENTS},
            "slime-gather-gradient",
        ),
        (
            "loss-terms",
            "diagnosis",
            "whose sum matches, while all 4 gradients match.",
            {"unreduced": ["loss"]},
            None,
        ),
        (
            "reweighted",
            "lead",
            "All 4 gradients are wrong in no pattern",
            {"unknown": GRADIENTS},
            "megatron-shard-means",
        ),
        (
            "first-layer",
            "lead",
            "2 of 4 gradients are wrong in no pattern",
            {"unknown": GRADIENTS[:2]},
            "diffusers-stale-keys",
        ),
        (
            "mixed",
            "lead",
            "3 of 4 gradients are 4 times the reference",
            {"times_cp": [GRADIENTS[0], *GRADIENTS[2:]], "unknown": ["grad.0.bias"]},
            "megatron-loss-times-cp",
        ),
    ],
)
def test_concludes_from_all_the_tensors(diff, job, certainty, summary, groups, case):
    _, conclusion = diff(job)
    assert conclusion["certainty"] == certainty
    assert summary in conclusion["summary"]
    assert [(group["symptom"], group["tensors"]) for group in conclusion["groups"]] == list(groups.items())
    assert [item["id"] for item in conclusion["cases"][:1]] == ([case] if case else [])
    assert "dump" in conclusion["next"].lower()


def test_every_format_has_the_conclusion_and_the_terminal_ends_with_it(cplab, jobs):
    files = sorted((jobs / "times-cp").iterdir())
    text = cplab(
        "diff", *files, "--json", "d.json", "--html", "d.html", "--markdown", "d.md", status=1
    ).stdout
    summary = "All 4 gradients are 4 times the reference, while the loss matches."
    ending = text.split("\n\n")[-1]
    assert ending.startswith(f"Conclusion\n  diagnosis   {summary}\n")
    assert "  resembles   megatron-loss-times-cp: " in ending
    assert "  dump next   " in ending
    assert f"- **Diagnosis:** {summary}" in (cplab.folder / "d.md").read_text()
    page = (cplab.folder / "d.html").read_text()
    assert page.index(summary) < page.index("<h3>grad.0.weight: scale</h3>")
    assert page.count('<tr class="bad">') == len(GRADIENTS)
    assert page.rindex('<tr class="bad">') < page.index('<td class="">loss</td>')
    shutil.copy(cplab.folder / "d.json", cplab.folder / "again.json")
    assert summary in cplab("report", "d.json", "again.json").stdout


def test_every_case_that_a_conclusion_can_name_is_in_the_catalogue(cplab):
    source = (cplab.root / "verify/diff/symptoms.cpp").read_text()
    named = set(re.findall(r'"([a-z0-9]+(?:-[a-z0-9]+)+)"', source))
    assert "prime-rl-missing-halo" in named
    assert named <= {case["id"] for case in cplab.results("repro", "--list")}


def test_a_float32_loss_is_as_noisy_as_its_run_and_no_noisier(diff, jobs):
    for flags in ([], ["--control", jobs / "control.pt"]):
        results, conclusion = diff("bfloat16", *flags, status=0)
        assert results["loss"]["relative_norm"] > 2**-13
        assert conclusion["summary"] == "The loss and all 4 gradients match."
        results, _ = diff("bfloat16-wrong", *flags)
        assert mismatched(results) == ["loss"]
        assert results["loss"]["may_be_rounding"] == (not flags)
    assert mismatched(diff("float32-wrong")[0]) == ["loss"]


def test_a_bias_whose_gradient_is_only_rounding_error_matches(diff):
    results, _ = diff("key-bias")
    assert results["grad.k.bias"]["relative_norm"] > 0.5
    assert mismatched(results) == ["grad.spoilt.bias"]


def test_compares_python_numbers_but_not_those_that_describe_the_run(diff):
    results, conclusion = diff("numbers")
    assert mismatched(results) == ["loss", "metrics.aux", "metrics.history", "correct"]
    assert [results[name]["pattern"]["factor"] for name in mismatched(results)] == pytest.approx([2] * 4)
    assert results["loss"]["max_error"] == 2.5
    assert (results["scores"]["seq_dim"], results["tokens"]["verdict"]) == (0, "match")
    assert conclusion["not_compared"] == ["rank", "step_time"]


def test_puts_together_gradients_that_fsdp_has_sharded(diff):
    results, _ = diff("fsdp", status=0)
    assert results.pop("hidden")["seq_dim"] == 1
    assert len(results) == 9
    for result in results.values():
        assert (result["parameter_shards"], result["seq_dim"], result["max_error"]) == (True, None, 0)
    (group,) = diff("fsdp-times-cp")[1]["groups"]
    assert (group["symptom"], group["tensors"]) == ("times_cp", list(results))


def test_does_not_take_the_gradient_of_an_activation_for_a_parameters(diff):
    results, _ = diff("token-gradients")
    assert results["grad.input"]["pattern"]["layout"] == "contiguous"
    assert (results["grad.mixer"]["verdict"], results["grad.mixer"]["seq_dim"]) == ("match", 0)


@pytest.mark.parametrize("job", ["none.pt", "none.safetensors"])
def test_a_missing_gradient_is_a_finding_and_the_rest_are_compared(diff, job):
    results, conclusion = diff(job)
    assert {name: (results[name]["missing"], results[name]["rank"]) for name in mismatched(results)} == {
        "grad.lost": ("cp", 0),
        "grad.on_some": ("cp", 2),
        "grad.new": ("reference", 0),
    }
    assert (results["grad.kept"]["verdict"], results["grad.zero"]["verdict"]) == ("match", "match")
    assert conclusion["summary"].startswith("2 of 5 gradients are missing under CP.")


@pytest.mark.parametrize("form", ["function", "method", "object", "attribute", "dictionary.data"])
def test_never_compares_the_bytes_of_fp8(cplab, jobs, form):
    error = cplab.refuses("diff", *sorted((jobs / "fp8").iterdir()), "--tensor", f"mask,{form}*")
    assert f'"{form}" is of a kind that cplab does not read' in error


@pytest.mark.parametrize(("suffix", "count"), [("", 8), (".npy", 1)])
def test_the_largest_integers_of_every_type_may_not_differ_by_one(diff, suffix, count):
    results, _ = diff("integers" + suffix)
    found = [(result["verdict"], result["max_error"], result["rank"]) for result in results.values()]
    assert found == [("mismatch", 1, 0 if suffix == ".npy" else 1)] * count


def test_reads_an_archive_that_was_compressed_afterwards(cplab, jobs):
    results = cplab.results("diff", jobs / "right/cp1.pt", jobs / "deflated.pt")
    assert [result["max_error"] for result in results] == [0] * 5


@pytest.mark.parametrize(("job", "has_hint"), [("everywhere", True), ("from-an-edge", False)])
def test_suggests_a_coarser_dtype_only_for_errors_that_rounding_could_make(diff, job, has_hint):
    results, _ = diff(job)
    assert ["--dtype" in result["message"] for result in results.values()] == [has_hint] * 2


def peak_bytes(cplab, files, status):
    process = subprocess.Popen(
        [os.environ["CPLAB"], "diff", *files, "--quiet", "--json", "d.json"],
        cwd=cplab.folder,
        stdout=subprocess.DEVNULL,
    )
    _, ending, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(ending)
    assert process.returncode == status
    return 1024 * usage.ru_maxrss


def test_finds_one_wrong_element_without_holding_a_tensor(cplab, jobs):
    idle = peak_bytes(cplab, sorted((jobs / "right").iterdir()), 0)
    busy = peak_bytes(cplab, sorted((jobs / "large").iterdir()), 1)
    results = json.loads((cplab.folder / "d.json").read_text())["results"]
    found = [(result["wrong_tokens"], result["token"], result["rank"]) for result in results]
    assert found == [(1, 2**20 - 5, 0), (1, 3, 3)]
    # The two sides of one tensor are 128 MiB in float64.
    assert busy - idle < 128 * 2**20


def test_compare_takes_its_reports(cplab, jobs):
    for name, job, status in (("old", "right", 0), ("new", "first-layer", 1), ("worst", "mixed", 1)):
        cplab("diff", *sorted((jobs / job).iterdir()), "--json", f"{name}.json", status=status)

    def changes(old, new, status):
        results = cplab.results("compare", old, new, status=status)
        return {(one["name"], one["metric"]): one["verdict"] for one in results if one["verdict"] != "same"}

    assert changes("old.json", "old.json", 0) == {}
    assert changes("old.json", "new.json", 1) == {(name, "verdict"): "worse" for name in GRADIENTS[:2]}
    assert changes("new.json", "old.json", 0) == {(name, "verdict"): "better" for name in GRADIENTS[:2]}
    assert changes("new.json", "worst.json", 1)["grad.0.weight", "error"] == "worse"

    # In a folder, one job's mismatch does not hide another's in a tensor of the same name.
    for folder, second in (("before", "old.json"), ("after", "new.json")):
        (cplab.folder / folder).mkdir()
        shutil.copy(cplab.folder / "new.json", cplab.folder / folder / "a.json")
        shutil.copy(cplab.folder / second, cplab.folder / folder / "b.json")
    assert changes("before", "after", 1) == {
        (f"{name} (b.json)", "verdict"): "worse" for name in GRADIENTS[:2]
    }
