"""diff on files that real PyTorch, NumPy and safetensors wrote."""

import subprocess
from pathlib import Path

import pytest

DTYPES = pytest.mark.parametrize("dtype", ["float32", "bfloat16"])


@pytest.fixture(scope="session")
def dumps(python, tmp_path_factory):
    folder = tmp_path_factory.mktemp("dumps")
    subprocess.run(
        [python, "-B", Path(__file__).parent / "frameworks/write_dumps.py"], cwd=folder, check=True
    )
    return folder


@pytest.fixture
def diff(cplab, dumps):
    def run(job, *flags, status=1):
        results = cplab.results("diff", *sorted((dumps / job).iterdir()), *flags, status=status)
        return {result["tensor"]: result for result in results}

    return run


@pytest.mark.parametrize("suffix", [".pt", ".safetensors", ".npy"])
@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
def test_honest_rounding_is_a_match(diff, dtype, suffix):
    results = diff(dtype + suffix, status=0)
    assert len(results) == (1 if suffix == ".npy" else 3)
    for result in results.values():
        assert (result["verdict"], result["precision"]) == ("match", dtype)
        assert result["max_error"] > 0


@DTYPES
@pytest.mark.parametrize(
    ("job", "diagnosis", "rank", "token", "pattern"),
    [
        ("contiguous", "order", 1, 32, {"layout": "contiguous", "whole_pack": False}),
        ("striped", "order", 0, 1, {"layout": "striped", "whole_pack": False}),
        ("swapped", "order", 1, 32, {"ranks": [0, 2, 1, 3]}),
        ("shifted", "order", 0, 0, {"shift": 1}),
        ("whole-pack", "order", 1, 10, {"layout": "zigzag", "whole_pack": True}),
        ("times-cp", "scale", 0, 0, {"factor": pytest.approx(4, rel=1e-3)}),
        ("over-cp", "scale", 0, 0, {"factor": pytest.approx(0.25, rel=1e-3)}),
        ("slightly", "scale", 0, 0, {"factor": pytest.approx(1.03, rel=1e-3)}),
        ("averaged", "scale", 0, None, {"factor": pytest.approx(0.25, rel=1e-3)}),
        ("halo", "edges", 1, 32, {"edges": "chunk", "side": "after", "reach": 3}),
        ("leak", "edges", 0, 80, {"edges": "document", "side": "after", "reach": 3}),
        ("zeroed", "dropped", 2, 70, {"tokens": 5}),
        ("zeroed-row", "dropped", 2, 70, {"tokens": 5}),
        ("dropped", "dropped", None, 248, {"tokens": 2}),
        ("nan", "nan", 1, 200, {"tokens": 2}),
        ("unreduced", "dropped", 0, None, {"reduce": "sum"}),
        ("noise", "unknown", 3, 101, {}),
        ("masked-channels", "unknown", 2, 70, {}),
        ("massive-tokens", "unknown", 2, 70, {}),
        ("loss", "scale", 0, None, {"factor": pytest.approx(11.5 / 10.5)}),
        (
            "contiguous-times-cp",
            "scale",
            0,
            0,
            {"factor": pytest.approx(4, rel=1e-3), "layout": "contiguous", "whole_pack": False},
        ),
    ],
)
def test_names_the_pattern_and_its_first_place(diff, dtype, job, diagnosis, rank, token, pattern):
    (found,) = (result for result in diff(f"{job}-{dtype}").values() if result["verdict"] != "match")
    assert (found["verdict"], found["diagnosis"], found["pattern"]) == ("mismatch", diagnosis, pattern)
    assert (found["rank"], found["token"], found["may_be_rounding"]) == (rank, token, False)


@pytest.mark.parametrize(
    ("job", "flags"),
    [
        ("contiguous", ["--layout", "contiguous"]),
        ("striped", ["--layout", "striped"]),
        ("whole-pack", ["--whole-pack"]),
        ("unreduced", ["--reduce", "sum"]),
        ("zeroed", ["--rtol", "1000%"]),
    ],
)
def test_a_flag_that_accounts_for_it_gives_a_match(diff, job, flags):
    assert {result["verdict"] for result in diff(f"{job}-bfloat16", *flags, status=0).values()} == {"match"}


@DTYPES
def test_values_that_are_nearly_alike_do_not_match_in_any_order(diff, dtype):
    assert diff(f"alike-{dtype}")["x"]["pattern"] == {"shift": -1}


@pytest.mark.parametrize("job", ["tensor-split", "padded-pack"])
def test_an_awkward_cut_needs_no_flag(diff, job):
    assert diff(job, status=0)["x"]["max_error"] == 0


def test_says_that_a_python_number_is_passed_over(cplab, dumps):
    assert 'plain numbers such as "loss"' in cplab("diff", *sorted((dumps / "tensor-split").iterdir())).stderr


@DTYPES
def test_a_gather_that_was_never_reordered(diff, dtype):
    assert "give --cp" in diff(f"gathered-{dtype}")["hidden"]["message"]
    for flags in ([], ["--seq-dim", "-2"]):
        found = diff(f"gathered-{dtype}", "--cp", 4, *flags)["hidden"]
        assert (found["diagnosis"], found["token"], found["rank"]) == ("order", 32, 1)
        assert "never put back in token order" in found["message"]


def test_amplified_rounding_is_in_doubt_until_a_control_measures_it(diff, dumps):
    found = diff("deep")["grad.input"]
    assert (found["verdict"], found["diagnosis"], found["may_be_rounding"]) == ("mismatch", "unknown", True)
    assert "--control" in found["message"]
    assert diff("deep", "--control", dumps / "control.pt", status=0)["grad.input"]["verdict"] == "match"
    assert not diff("deep", "--rtol", 0.125)["grad.input"]["may_be_rounding"]


@pytest.mark.parametrize(
    ("job", "diagnosis"), [("deep-contiguous", "order"), ("deep-over-cp", "scale"), ("deep-bug", "unknown")]
)
def test_amplified_rounding_hides_no_bug(diff, dumps, job, diagnosis):
    for flags in ([], ["--control", dumps / "control.pt"]):
        found = diff(job, *flags)["grad.input"]
        assert (found["diagnosis"], found["may_be_rounding"]) == (diagnosis, False)


def test_a_control_from_another_run_excuses_nothing(diff, dumps):
    found = diff("deep-bug", "--control", dumps / "float32.pt/cp1.pt")["grad.input"]
    assert found["verdict"] == "mismatch"
    assert "The control itself is off" in found["message"]


def test_plots_the_error_by_position(cplab, dumps):
    files = sorted((dumps / "halo-float32").iterdir())
    lines = cplab("diff", *files, "--html", "d.html", "--junit", "d.xml", status=1).stdout.splitlines()
    errors, ranks = (
        next(line.split()[1] for line in lines if line.startswith(f"  {key} ")) for key in ("error", "rank")
    )
    assert [column for column, bar in enumerate(errors) if bar != "."] == list(range(8, 64, 8))
    assert ranks[::8] == "01233210"
    page = (cplab.folder / "d.html").read_text()
    assert page.count("times the tolerance</title>") == 256
    assert '<i class="c3"></i>rank 3</li></ul>' in page
    assert "edges: The errors are only just after chunk edges" in (cplab.folder / "d.xml").read_text()


@pytest.mark.parametrize("protocol", [2, 4, 5])
def test_reads_nested_dumps_and_views_and_runs_no_code(cplab, dumps, protocol):
    results = cplab.results("diff", dumps / "plain.safetensors", dumps / f"nested-{protocol}.pt", "--rtol", 0)
    assert [result["max_error"] for result in results] == [0] * 9
    assert not (dumps / "code-ran").exists()


@pytest.mark.parametrize("name", ["fortran.npy", "big-endian.npy"])
def test_reads_any_order_of_axes_and_bytes(cplab, dumps, name):
    assert cplab.results("diff", dumps / "lone.pt", dumps / name)[0]["max_error"] == 0


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("objects.npy", "only running code could read"),
        ("fp8.pt", "call .float() on FP8"),
        ("sparse.pt", "a dense torch tensor"),
        ("arrays.npz", "In place of an .npz file"),
        ("legacy.pt", "before 1.6"),
        ("bare.pkl", "bare pickle"),
        ("absent.pt", "No such file"),
        ("halo-float32", "not a regular file"),
    ],
)
def test_refuses_other_formats(cplab, dumps, name, reason):
    error = cplab.refuses("diff", dumps / "lone.pt", dumps / name)
    assert name in error
    assert reason in error
    assert not (dumps / "code-ran").exists()


@pytest.mark.parametrize("suffix", [".pt", ".safetensors", ".npy"])
@pytest.mark.parametrize("kept", [0, 5, 40, 2000, -1])
def test_refuses_a_truncated_file(cplab, dumps, suffix, kept):
    *others, last = sorted((dumps / f"float32{suffix}").iterdir())
    error = cplab.refuses("diff", *others, cplab.write("cut" + suffix, last.read_bytes()[:kept]))
    assert f"cut{suffix}: " in error
    assert "cut short" in error


def test_refuses_files_that_do_not_belong_together(cplab, dumps):
    reference, *ranks = sorted((dumps / "float32.pt").iterdir())
    halo = dumps / "halo-float32"
    for arguments, reason in [
        ([reference], "at least one shard"),
        ([reference, *ranks[:3]], "the shards have 192 in all"),
        ([reference, *ranks, ranks[0]], "the shards have 320 in all"),
        ([reference, reference, *ranks], "both the reference and a shard"),
        ([reference, *ranks[:3], halo / "rank3.pt"], 'has the tensor "hidden", and'),
        ([dumps / "lone.pt", dumps / "float32.npy/rank0.npy"], "only along the axis of its tokens"),
        ([reference, *ranks, "--cp", 2], "--cp is 2, and there are 4 shards"),
        ([reference, *ranks, "--seq-dim", 0], "That is along axis 1"),
        ([reference, *ranks, "--cu-seqlens", "0,96,200"], "cu_seqlens ends at 200"),
        ([reference, *ranks, "--tensor", "hiden"], "hidden"),
        ([reference, *ranks, "--control", reference], "both the control"),
        ([reference, *ranks, "--control", dumps / "bfloat16.pt/rank0.pt"], "[2, 64, 64] in"),
        ([reference, *ranks, "--control", dumps / "control.pt"], 'has the tensor "grad.weight"'),
        ([reference, *ranks, "--json", reference], "an input"),
    ]:
        assert reason in cplab.refuses("diff", *arguments)
