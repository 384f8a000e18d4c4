"""No output replaces an input or gets lost, and every input is read within its limits."""

import bz2
import gzip
import json
import lzma
import os
import resource
import stat
import subprocess

import pytest

LAYOUT = ("layout", "--cp", 2)
SHARD = ("bench", "--op", "shard", "--cp", 1, "--rounds", 1, "--benchmark_min_time=0.0001")
LOG = "Starting\nValueError: the last line of the log\n"
COMPRESSORS = {"gzip": gzip.compress, "xz": lzma.compress, "bzip2": bz2.compress}


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def folders(cplab):
    """Makes the folders old and new, each with a report, and several links that lead to new's."""
    report = (cplab.root / "reports/reference/state.json").read_text()
    for side in ("old", "new", "links"):
        (cplab.folder / side).mkdir()
    cplab.write("old/r.json", report)
    cplab.write("old/packed.json.xz", lzma.compress(report.encode()))
    target = cplab.write("new/r.json", report)
    (cplab.folder / "links/r.json").symlink_to(target)
    (cplab.folder / "soft.json").symlink_to(target)
    (cplab.folder / "hard.json").hardlink_to(target)
    (cplab.folder / "latest").symlink_to("new")


@pytest.mark.parametrize(
    "command",
    [
        "compare old new --json old/r.json",
        "compare old new --csv old/packed.json.xz",
        "compare old latest --junit new/r.json",
        "compare --paired a b --json soft.json -- --sweep=new/r.json",
        "report new --html new/r.json",
        "report new --html soft.json",
        "report new --html hard.json",
        "report links --markdown new/r.json",
        "report old --history new --json fresh/r.json --html latest/r.json",
        "triage new --save soft.json",
    ],
)
def test_an_input_in_a_folder_or_behind_a_link_is_refused(cplab, folders, command):
    before = contents(cplab.folder)
    assert "is also an input" in cplab.refuses(*command.split())
    assert contents(cplab.folder) == before
    assert not (cplab.folder / "fresh").exists()


def test_a_page_may_be_written_and_replaced_beside_the_reports(cplab, folders):
    for _ in range(2):
        cplab("report", "new", "--html", "new/index.html")
    assert (cplab.folder / "new/index.html").read_text().startswith("<!DOCTYPE html>")


def test_the_file_behind_standard_input_is_an_input(cplab):
    log = cplab.write("job.log", LOG)
    with log.open() as stdin:
        assert "is also an input" in cplab("triage", "-", "--json", "job.log", stdin=stdin, status=2).stderr
    assert log.read_text() == LOG


def test_an_unfinished_report_is_not_cleared_away_while_it_is_in_use(cplab):
    cplab(*LAYOUT, "--json", "r.json.unfinished", "--html", "r.json")
    cplab("report", "r.json.unfinished", "--json", "r.json")
    assert sorted(path.name for path in cplab.folder.iterdir()) == ["r.json", "r.json.unfinished"]


def test_a_replaced_file_keeps_its_mode_and_its_link(cplab):
    modes = {"private.json": 0o600, "shared.html": 0o664, "case.json": 0o640}
    for name, mode in modes.items():
        cplab.write(name, "earlier").chmod(mode)
    (cplab.folder / "link.json").symlink_to("private.json")
    outputs = ("--json", "link.json", "--html", "shared.html", "--save", "case.json", "--csv", "new.csv")
    cplab("repro", "evo2-odd-length", "--list", *outputs, umask=0o022)
    for name, mode in (modes | {"new.csv": 0o644}).items():
        assert (cplab.folder / name).read_text() != "earlier"
        assert stat.S_IMODE((cplab.folder / name).stat().st_mode) == mode
    assert (cplab.folder / "link.json").is_symlink()


@pytest.mark.parametrize("flag", ["--json", "--html", "--save"])
def test_a_full_disk_exits_3_and_costs_no_other_output(cplab, flag):
    done = cplab("repro", "evo2-odd-length", "--list", flag, "/dev/full", "--csv", "r.csv", status=3)
    assert 'cannot write "/dev/full": No space left on device' in done.stderr
    assert "evo2-odd-length" in (cplab.folder / "r.csv").read_text()


def test_a_limit_on_file_size_exits_3_and_keeps_the_earlier_file(cplab):
    earlier = cplab.write("r.json", "earlier")
    limit = (resource.RLIMIT_FSIZE, (100, 100))
    done = cplab(*LAYOUT, "--json", "r.json", status=3, preexec_fn=lambda: resource.setrlimit(*limit))
    assert "File too large" in done.stderr
    assert contents(cplab.folder) == {earlier: b"earlier"}


def status_when_printing_to(cplab, stream, *arguments):
    command = [os.environ["CPLAB"], *map(str, arguments)]
    return subprocess.run(command, cwd=cplab.folder, stdout=stream, stderr=stream).returncode


@pytest.mark.parametrize(
    "command",
    [
        LAYOUT,
        (*LAYOUT, "--html", "-"),
        (*LAYOUT, "--html", "/dev/stdout"),
        ("repro", "evo2-odd-length", "--set", "lengths=102"),
        (*SHARD, "--seq-len", 64, "--benchmark_format=console"),
    ],
    ids=["tables", "dash", "device", "engine", "google benchmark"],
)
def test_a_closed_pipe_does_not_cost_the_report(cplab, command):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "w") as pipe:
        assert status_when_printing_to(cplab, pipe, *command, "--json", "r.json") == 0
    assert cplab.validated((cplab.folder / "r.json").read_text())["status"] == "pass"


def test_a_full_stdout_exits_3_and_does_not_cost_the_report(cplab):
    with open("/dev/full", "w") as full:
        assert status_when_printing_to(cplab, full, *LAYOUT, "--json", "r.json") == 3
    assert cplab.validated((cplab.folder / "r.json").read_text())["status"] == "pass"


def test_google_benchmarks_file_may_not_be_an_input(cplab):
    cplab.write("l.csv", "length\n64\n")
    cplab.write("sweep.json", '{"documents": "l.csv"}')
    before = contents(cplab.folder)
    for flags in [
        ("--documents", "l.csv", "--benchmark_out=l.csv"),
        ("--sweep", "sweep.json", "--benchmark_out=l.csv"),
        ("--sweep", "sweep.json", "--benchmark_out=sweep.json"),
    ]:
        assert "is also an input" in cplab.refuses(*SHARD, *flags)
    done = cplab(*SHARD, "--documents", "l.csv", env={"BENCHMARK_OUT": "l.csv"}, status=2)
    assert "is also an input" in done.stderr
    assert contents(cplab.folder) == before


def test_google_benchmarks_file_on_a_full_disk_exits_3(cplab):
    done = cplab(*SHARD, "--seq-len", 64, "--benchmark_out=/dev/full", "--json", "r.json", status=3)
    assert "No space left on device" in done.stderr
    assert cplab.validated((cplab.folder / "r.json").read_text())["status"] == "pass"


@pytest.mark.parametrize(
    ("form", "mark"), [("json", '"benchmarks": ['), ("csv", "name,iterations,"), ("console", "Iterations")]
)
def test_google_benchmarks_file_has_its_format_and_keeps_its_mode(cplab, form, mark):
    path = cplab.write("raw", "earlier")
    path.chmod(0o600)
    (row,) = cplab.results(*SHARD, "--seq-len", 64, "--benchmark_out=raw", f"--benchmark_out_format={form}")
    assert mark in path.read_text()
    assert row["name"] in path.read_text()
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


def test_a_report_past_its_limit_is_refused_without_being_read(cplab):
    os.truncate(cplab.write("big.json", ""), 2**31 + 1)
    too_small_to_read_it = (resource.RLIMIT_AS, (2**29, 2**29))
    options = {"status": 2, "preexec_fn": lambda: resource.setrlimit(*too_small_to_read_it)}
    for path in ["big.json", "."]:
        assert "past the limit of 2 GiB" in cplab("report", path, **options).stderr
    with (cplab.folder / "big.json").open() as stdin:
        assert "past the limit of 2 GiB" in cplab("report", "-", stdin=stdin, **options).stderr


@pytest.mark.parametrize("compress", COMPRESSORS.values(), ids=COMPRESSORS)
def test_compression_is_told_by_content(cplab, compress):
    def root_error(path, **options):
        error = cplab.report("triage", path, status=1, **options)["log"]["root_error"]
        return error["line"], error["text"]

    expected = root_error(cplab.write("plain.log", LOG))
    assert root_error(cplab.write("plain.log.xz", LOG)) == expected
    assert root_error(cplab.write("a.log", compress(LOG.encode("utf-16")))) == expected
    streams = cplab.write("b.log", compress(LOG[:15].encode()) + compress(LOG[15:].encode()))
    assert root_error(streams) == expected
    with streams.open() as stdin:
        assert root_error("-", stdin=stdin) == expected


@pytest.mark.parametrize("compress", COMPRESSORS.values(), ids=COMPRESSORS)
def test_damaged_compression_is_refused(cplab, compress):
    whole = compress(b"length\n" + b"64\n" * 100)
    bad_checksum = whole[:-6] + bytes([whole[-6] ^ 1]) + whole[-5:]
    for damaged in [whole[:-1], whole[: len(whole) // 2], bad_checksum]:
        launch = ("--", "--context-parallel-size", 2)
        assert "damaged or cut short" in cplab.refuses("check", "--data", cplab.write("l", damaged), *launch)


def test_a_truncated_gzip_log_is_read_to_its_last_line(cplab):
    text = "".join(f"step {step}\n" for step in range(20_000)) + LOG
    report = cplab.report("triage", cplab.write("job.log", gzip.compress(text.encode())[:-8]), status=1)
    assert report["log"]["root_error"]["line"] == 20_002


@pytest.mark.parametrize("compress", COMPRESSORS.values(), ids=COMPRESSORS)
def test_compression_does_not_get_a_file_past_its_limit(cplab, compress):
    bomb = cplab.write("config.json", compress(b" " * 2**20) * 1000)
    assert "past the limit of 64 MiB" in cplab.refuses("check", "--config", bomb)


def test_a_configuration_may_hold_a_tokenizers_vocabulary(cplab):
    config = {"context_parallel_size": 2, "vocab": {f"token{i}": i for i in range(262_144)}}
    launch = cplab.report("check", "--config", cplab.write("config.json", json.dumps(config)))["launch"]
    assert [setting["value"] for setting in launch["settings"]] == ["2"]


def test_the_memory_limit_takes_decimal_and_binary_units(cplab):
    sweep = cplab.write("sweep.yaml", "memory_limit: 80 GiB")
    for flags, limit in [(("--memory-limit", "141GB"), 141 * 10**9), (("--sweep", sweep), 80 * 2**30)]:
        assert cplab.report(*SHARD, *flags, "--dry-run")["environment"]["memory_limit"] == limit


def test_a_report_on_dev_stdout_is_appended_to_a_log(cplab):
    log = cplab.write("log", "earlier\n")
    with log.open("a") as out:
        subprocess.run(
            [os.environ["CPLAB"], "layout", "--cp", "2", "--json", "/dev/stdout"], stdout=out, check=True
        )
    first, rest = log.read_text().split("\n", 1)
    assert (first, cplab.validated(rest)["command"]) == ("earlier", "layout")


def test_a_scenarios_memory_budget_takes_units(cplab):
    (result,) = cplab.results("repro", "aligner-lse-padding", "--set", "memory_budget=1.5GB")
    assert result["scenario"]["memory_budget"] == 1_500_000_000
