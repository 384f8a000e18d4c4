"""Subjects that use the Python helper: each way of going wrong, the examples, and their timing."""

import pytest

FAULTY = "tests/cli/frameworks/faulty.py"
CONVOLUTION = "cp:2/rows:32/channels:2/taps:4"


@pytest.fixture
def verify(cplab, python):
    def run(script, *flags, status=1):
        return cplab.results(
            "verify", "--subject", cplab.root / script, "--python", python, *flags, status=status
        )

    return run


def trials(*names):
    return [word for name in names for word in ("--trial", name)]


def test_a_trial_takes_a_dtypes_short_name(verify):
    (result,) = verify(FAULTY, "--offer", "no-halo", "--trial", CONVOLUTION + "/dtype:bf16")
    assert "dtype:bfloat16" in result["name"]


def test_tells_the_flaws_of_a_split_apart(verify):
    expected = {
        "drops-tails/cp:2/pack:8,10": ("tokens", None, 16),
        "always-rank-zero/cp:2/rows:16": ("tokens", 1, 0),
        "contiguous/cp:2/rows:16": ("layout", 0, 4),
        "shifts-after-cut/cp:2/rows:16": ("labels", 1, 11),
        "local-positions/cp:2/rows:16": ("positions", 0, 12),
        "counts-all/cp:2/rows:16": ("masks", 0, 0),
        "counts-padding/cp:2/rows:15/padded": ("masks", 0, None),
        "forgets-labels/cp:2/rows:16": ("shapes", 0, None),
        "divides-boundaries/cp:2/pack:8,8": ("metadata", 0, None),
        "cuts-mask-contiguously/cp:2/rows:16/attention_mask:dense": ("masks", 0, 12),
    }
    results = verify(FAULTY, *trials(*expected))
    assert {one["verdict"] for one in results} == {"wrong"}
    found = {
        one["name"].removeprefix("faulty/"): (one["flaw"], one.get("rank"), one.get("token"))
        for one in results
    }
    assert found == expected


def test_tells_errors_apart_and_finds_their_line(verify):
    names = ["declines/cp:2/rows:16", "refuses/cp:2/rows:16", "refuses/cp:2/rows:17", "crashes/cp:2/rows:17"]
    declined, plain, awkward, crashed, killed = verify(FAULTY, *trials(*names, "segfaults/cp:2/rows:16"))
    assert (declined["verdict"], declined["failed"], declined["message"]) == (
        "unsupported",
        False,
        "not today",
    )
    assert (plain["verdict"], plain["failed"]) == ("refused", True)
    assert (awkward["verdict"], awkward["failed"]) == ("refused", False)
    assert plain["message"] == "AssertionError: assert call.cp > 100"
    assert (crashed["verdict"], crashed["failed"]) == ("crash", True)
    assert crashed["source"].startswith("faulty.py:")
    assert crashed["source"].endswith(" in crashes")
    assert killed["verdict"] == "crash"
    assert "signal 11" in killed["message"]


def test_a_failure_spoils_no_later_trial(verify):
    results = verify(FAULTY, "--offer", "keeps-state", *trials("cp:2/rows:8", "cp:2/rows:9", "cp:2/rows:12"))
    assert [one["verdict"] for one in results] == ["pass", "crash", "pass"]


def test_a_failure_that_needs_an_earlier_call_is_rerun_after_it(verify):
    shapes = ["cp:2/rows:8", "cp:2/rows:8,8", "cp:2/rows:16"]
    *_, found = verify(FAULTY, "--offer", "caches-its-slots", *trials(*shapes))
    assert (found["verdict"], found["alone"]["verdict"], "shrunk" in found) == ("wrong", "pass", False)
    rerun = found["rerun"][found["rerun"].index("--trial") :]
    assert rerun == trials(*(f"faulty/caches-its-slots/{shape}" for shape in shapes[::2]))
    assert [one["verdict"] for one in verify(FAULTY, *rerun)] == ["pass", "wrong"]


def test_a_wrong_return_type_is_named_and_is_no_refusal(verify):
    (found,) = verify(FAULTY, "--trial", "gives-a-tuple/cp:2/rows:17")
    assert found["verdict"] == "crash"
    assert "gives_a_tuple returned a tuple" in found["message"]


def test_any_split_may_refuse_what_zigzag_could_not_cut(verify):
    flags = ("--offer", "wants-zigzags-multiple", *trials("cp:2/rows:8", "cp:2/rows:6"))
    assert [one["verdict"] for one in verify(FAULTY, *flags, status=0)] == ["pass", "refused"]


def test_a_filters_gradient_may_not_be_averaged(verify):
    (found,) = verify(FAULTY, "--trial", "averages-its-filter/cp:2/rows:32/channels:2/taps:1", "--no-shrink")
    assert (found["tensor"], found["diagnosis"]) == ("grad.filter", "scale")
    assert "one over the CP size" in found["message"]


def test_locates_an_operators_failures(verify):
    offers = "no-halo,gives-nan,lonely-barrier,one-rank-crashes"
    halo, nan, hang, crash = verify(FAULTY, "--offer", offers, "--trial", CONVOLUTION, "--timeout", 8)
    assert (halo["flaw"], halo["diagnosis"], halo["rank"], halo["token"]) == ("forward", "edges", 1, 16)
    assert halo["shrunk"]["name"] == "faulty/no-halo/cp:2/rows:2/channels:2/taps:2"
    assert halo["cases"][0]["case"] == "prime-rl-missing-halo"
    assert (nan["flaw"], nan["rank"], nan["token"]) == ("nan", 1, 16)
    assert (hang["verdict"], hang["rank"]) == ("hang", 1)
    assert "rank 0 has finished; rank 1 is at faulty.py:" in hang["message"]
    assert (crash["verdict"], crash["rank"]) == ("crash", 1)


@pytest.mark.parametrize("example", ["my_split.py", "my_convolution.py"])
def test_the_examples_pass(verify, example):
    verdicts = [one["verdict"] for one in verify(f"examples/subjects/{example}", "--cp", "2,3", status=0)]
    assert verdicts.count("pass") > 20
    assert set(verdicts) == {"pass", "refused", "unsupported"}


def test_an_operator_is_timed_in_rows_beside_cplabs_own(cplab, python):
    sweep = (
        "bench",
        "--op",
        "hyena-short",
        "--cp",
        "1,256",
        "--seq-len",
        4096,
        "--channels",
        8,
        "--rounds",
        3,
    )
    example = cplab.root / "examples/subjects/my_convolution.py"
    rows = cplab.results(*sweep, "--subject", example, "--python", python)
    theirs = {row["cp"]: row for row in rows if row["kernel"] == "my-convolution.halo"}
    assert len(rows) > len(theirs)
    assert (theirs[1]["status"], theirs[1]["verified"], len(theirs[1]["samples"])) == ("ok", True, 3)
    assert theirs[1]["tokens_per_second"] == pytest.approx(4096 / theirs[1]["seconds"])
    assert theirs[256]["status"] == "skipped"


def test_a_wrong_operator_gets_no_time(cplab, python):
    sweep = ("bench", "--op", "hyena-short", "--cp", 2, "--seq-len", 64, "--channels", 8, "--rounds", 1)
    subject = ("--subject", cplab.root / FAULTY, "--python", python, "--offer", "no-halo")
    row = cplab.results(*sweep, *subject, status=1)[-1]
    assert (row["kernel"], row["status"], row["seconds"]) == ("faulty.no-halo", "failed", None)
    assert "output is wrong" in row["reason"]
