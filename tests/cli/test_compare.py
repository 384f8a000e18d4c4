"""The gate on stored reports. Times are written in, so that no verdict depends on the machine."""

import json

import pytest


def with_times(report, factors=1.0, processes=5):
    """Each row takes 10 ms times its factor, but for a few samples that a neighbour has disturbed."""
    rows = [row for row in report["results"] if row["type"] == "bench"]
    for row, factor in zip(rows, factors if isinstance(factors, list) else [factors] * 6, strict=True):
        seconds = 0.01 * factor
        row |= {"seconds": seconds, "samples": [seconds, seconds, 3 * seconds] * processes, "timing": "wall"}
        row["process_seconds"] = [seconds] * processes
        row["disturbed"] = False
    return report


def compare(cplab, old, new, *flags, status=0):
    """All that is not the same, as (metric, verdict, name)."""
    paths = cplab.write("old.json", json.dumps(old)), cplab.write("new.json", json.dumps(new))
    results = cplab.results("compare", *paths, *flags, status=status)
    return [(one["metric"], one["verdict"], one["name"]) for one in results if one["verdict"] != "same"]


def first_row(report):
    return next(row for row in report["results"] if row["type"] == "bench")


def test_a_report_is_the_same_as_itself(cplab, night):
    assert compare(cplab, night(), night()) == []
    metrics = {one["metric"] for one in cplab.results("compare", "old.json", "new.json")}
    assert metrics == {"verdict", "status", "time", "memory", "traffic", "error"}


def test_one_slow_row_fails_even_as_the_machine_drifts(cplab, night):
    name = first_row(night())["name"]
    slow = with_times(night(), [1.1 * 1.3] + [1.1] * 5)
    assert compare(cplab, with_times(night()), slow, status=1) == [("time", "worse", name)]
    assert compare(cplab, with_times(night()), slow, "--max-time", "40%") == []
    assert compare(cplab, slow, with_times(night())) == [("time", "better", name)]


@pytest.mark.parametrize(("factor", "verdict", "status"), [(1.3, "noisy", 0), (1.8, "worse", 1)])
def test_a_slowdown_of_all_rows_is_reported_apart(cplab, night, factor, verdict, status):
    found = compare(cplab, with_times(night()), with_times(night(), factor), status=status)
    assert found == [("time", verdict, "all rows")]


@pytest.mark.parametrize(("factor", "verdict", "status"), [(1.5, "noisy", 0), (3, "worse", 1)])
def test_with_one_process_only_a_gross_slowdown_fails(cplab, night, factor, verdict, status):
    slow = with_times(night(), [factor] + [1] * 5, processes=1)
    found = compare(cplab, with_times(night()), slow, status=status)
    assert found == [("time", verdict, first_row(slow)["name"])]


def test_a_row_is_not_blamed_when_the_others_get_faster(cplab, night):
    found = compare(cplab, with_times(night()), with_times(night(), [1] + [0.5] * 5))
    assert [verdict for _, verdict, _ in found] == ["noisy", "better"]


@pytest.mark.parametrize(
    ("key", "factor", "metric"),
    [("peak_bytes", 1.1, "memory"), ("sent_bytes", 1.1, "traffic"), ("max_error", 3, "error")],
)
def test_the_rest_is_gated_from_one_process(cplab, night, key, factor, metric):
    new = night()
    row = new["results"][-1]
    row[key] = type(row[key])(row[key] * factor)
    assert compare(cplab, night(), new, status=1) == [(metric, "worse", row["name"])]
    assert compare(cplab, night(), new, f"--max-{metric}", 4) == []


def test_a_case_or_a_row_that_stops_passing_fails(cplab, night):
    new = night()
    case, row = new["results"][0], first_row(new)
    case["verdict"] = "not_reproduced"
    row |= {"status": "over_budget", "reason": "too much"}
    found = compare(cplab, night(), new, status=1)
    assert found == [("verdict", "worse", case["id"]), ("status", "worse", row["name"])]


def test_rows_that_vanished_are_listed(cplab, night):
    fewer = night()
    name = fewer["results"].pop()["name"]
    assert compare(cplab, night(), fewer) == [("status", "missing", name)]
    assert name in cplab("compare", "old.json", "new.json", "--fail-on-missing", status=1).stdout
    assert compare(cplab, fewer, night(), "--fail-on-missing") == [("status", "new", name)]
    failing = night()
    failing["results"][-1] |= {"status": "failed", "reason": "wrong"}
    assert compare(cplab, fewer, failing, status=1) == [("status", "worse", name)]


def test_other_hardware_is_noticed_and_only_excuses_time(cplab, night):
    new = with_times(night(), 3)
    new["environment"]["hardware"]["cpu"] = "another"
    assert compare(cplab, with_times(night()), new) == [
        ("hardware", "noisy", "CPU"),
        ("time", "noisy", "all rows"),
    ]
    first_row(new)["peak_bytes"] *= 2
    assert ("memory", "worse", first_row(new)["name"]) in compare(cplab, with_times(night()), new, status=1)


def test_times_from_other_caches_are_not_compared_and_the_rest_is(cplab, night):
    old, new = with_times(night()), with_times(night(), [9] + [3] * 5)
    old["environment"].pop("cache", None)
    new["environment"]["cache"] = "cold"
    assert compare(cplab, old, new) == [("environment", "noisy", "--cache")]
    assert "bench --cache warm, or take a new baseline" in cplab("compare", "old.json", "new.json").stdout
    assert "time" not in {one["metric"] for one in cplab.results("compare", "old.json", "new.json")}
    new["results"][-1]["max_error"] *= 3
    assert ("error", "worse", new["results"][-1]["name"]) in compare(cplab, old, new, status=1)
    new["environment"]["cache"] = "warm"
    assert ("time", "worse", "all rows") in compare(cplab, old, new, status=1)


def test_a_folder_does_not_pool_cold_rows_with_warm_ones(cplab, night):
    for side, warm_factor in [("old", 1), ("new", 3)]:
        (cplab.folder / side).mkdir()
        for cache, factor in [("cold", 1), ("warm", warm_factor)]:
            report = with_times(night(), factor)
            report["environment"]["cache"] = cache
            cplab.write(f"{side}/{cache}.json", json.dumps(report))
    results = cplab.results("compare", "old", "new", status=1)
    drifts = {"cold" in one["name"]: one["ratio"] for one in results if one["name"].startswith("all rows")}
    assert drifts == {True: pytest.approx(1), False: pytest.approx(3)}


def test_times_from_different_clocks_get_no_ratio_and_do_not_move_the_drift(cplab, night):
    new = with_times(night(), [0.2] * 4 + [1] * 2)
    for row in new["results"][1:5]:
        row["timing"] = "compute"
    assert {verdict for _, verdict, _ in compare(cplab, with_times(night()), new)} == {"noisy"}
    times = [one for one in cplab.results("compare", "old.json", "new.json") if one["metric"] == "time"]
    assert [one["ratio"] for one in times] == [None] * 4 + [1] * 3


@pytest.mark.parametrize(("side", "verdict", "status"), [("new", "noisy", 0), ("old", "worse", 1)])
def test_disturbance_excuses_a_slowdown_only_on_the_slow_side(cplab, night, side, verdict, status):
    sides = {"old": with_times(night()), "new": with_times(night(), [3] + [1] * 5)}
    row = first_row(sides[side])
    row["disturbed"] = True
    assert compare(cplab, *sides.values(), status=status) == [("time", verdict, row["name"])]
    said = cplab("compare", "old.json", "new.json", status=status).stdout
    assert f"The {side} side has 1 disturbed row" in said


@pytest.mark.parametrize("count", [4, 6])
def test_disturbed_rows_do_not_fail_the_median_row(cplab, night, count):
    new = with_times(night(), [3] * count + [1] * (6 - count))
    for row in new["results"][1 : 1 + count]:
        row["disturbed"] = True
    assert {verdict for _, verdict, _ in compare(cplab, with_times(night()), new)} == {"noisy"}


@pytest.mark.parametrize(("disturbed", "status"), [(1, 1), (2, 0)])
def test_a_pooled_row_is_disturbed_if_over_a_quarter_of_its_processes_were(cplab, night, disturbed, status):
    cplab.write("old.json", json.dumps(with_times(night())))
    (cplab.folder / "new").mkdir()
    for launch in range(5):
        report = with_times(night(), [3] + [1] * 5, processes=1)
        first_row(report)["disturbed"] = launch < disturbed
        cplab.write(f"new/{launch}.json", json.dumps(report))
    cplab("compare", "old.json", "new", status=status)


@pytest.mark.parametrize(("method", "status"), [("chunks of 128", 1), ("fft and shifted", 0)])
def test_memory_is_excused_only_if_processes_chose_different_methods(cplab, night, method, status):
    old, new = night(), night()
    first_row(old)["method"] = first_row(new)["method"] = method
    first_row(new)["peak_bytes"] *= 2
    assert [metric for metric, _, _ in compare(cplab, old, new, status=status)] == ["memory"]


def test_a_run_that_was_cut_short_does_not_pass(cplab, night):
    new = night() | {"status": "error", "error": "got SIGTERM."}
    assert [verdict for _, verdict, _ in compare(cplab, night(), new, status=1)] == ["worse"]


def test_reports_in_a_folder_count_as_processes(cplab, night):
    for side, factor in [("old", 1), ("new", 1.4)]:
        (cplab.folder / side).mkdir()
        for launch in range(5):
            report = with_times(night(), [factor] + [1] * 5, processes=1)
            cplab.write(f"{side}/{launch}.json", json.dumps(report))
    cplab.write("new/trace.json", '{"traceEvents": []}')
    cplab("compare", "old", "new", status=1)
    (cplab.folder / "new/4.json").unlink()
    cplab("compare", "old", "new")


def test_a_setup_that_one_side_lacks_is_new_or_missing(cplab, night):
    other = night()
    other["environment"]["transport"] = "mpi"
    (cplab.folder / "both").mkdir()
    for path, report in [("one.json", night()), ("both/a.json", night()), ("both/b.json", other)]:
        cplab.write(path, json.dumps(report))
    for sides, verdict in [(("one.json", "both"), "new"), (("both", "one.json"), "missing")]:
        changed = [one for one in cplab.results("compare", *sides) if one["verdict"] != "same"]
        assert {(one["verdict"], "(mpi" in one["name"]) for one in changed} == {(verdict, True)}


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda text: text[: len(text) // 2], "not valid JSON"),
        (lambda text: "[]", "not a cplab report"),
        (lambda text: text.replace('"schema_version": 1', '"schema_version": 99', 1), "schema_version"),
        (lambda text: text.replace('"samples"', '"gone"'), "samples"),
        (lambda text: text.replace('"timing"', '"gone"'), "timing"),
    ],
)
def test_a_damaged_report_is_bad_input(cplab, night, damage, cause):
    text = json.dumps(night())
    cplab.write("good.json", text)
    cplab.write("bad.json", damage(text))
    for command in [("compare", "good.json"), ("report",)]:
        error = cplab.refuses(*command, "bad.json")
        assert "bad.json" in error
        assert cause in error


def test_a_gate_that_could_never_fail_is_refused(cplab, night):
    cplab.write("a.json", json.dumps(night()))
    cplab.write("b.json", json.dumps(night() | {"results": []}))
    assert "no row or case in common" in cplab.refuses("compare", "b.json", "a.json")
    assert "1.1 is the same as 10%" in cplab.refuses("compare", "a.json", "a.json", "--max-time", 0.1)
