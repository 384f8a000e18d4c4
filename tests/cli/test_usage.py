import os
import resource
import signal

import pytest

REFUSALS = {
    "benhc": ["the command cannot be", 'Did you mean "bench"'],
    "layout": ["--cp is required", "--help"],
    "layout --cp two": ['--cp is "two"', "4096"],
    "layout --cp 0": ["--cp is 0", "from 1"],
    "layout --cp 2 --seq-len 17m": ["--seq-len", "limit of 16,777,216"],
    "layout --cp 2 --seqlen 8": ['does not take "--seqlen"', 'Did you mean "--seq-len"'],
    "layout --cp 2 --cu-seqlens 0,8,4": ["--cu-seqlens is decreasing", "running totals"],
    "layout --cp 2 --cu-seqlens 8,24": ["--cu-seqlens starts at 8", "from 0"],
    "layout --cp 2 --cu-seqlens 0,99m": ["--cu-seqlens[1]", "limit"],
    "layout --cp 2 --cu-seqlens 0,8 --seq-len 8": ["--seq-len", "excludes"],
    "layout --cp 4 --world-size 6": ["world_size is 6", "world of 8"],
    "repro evo2-odd-lenght": ['Did you mean "evo2-odd-length"'],
    "repro --set cp": ['--set "cp"', "KEY=VALUE"],
    "repro --set cpp=2": ['unknown key "cpp"', 'Did you mean "cp"'],
    "repro --set cp=2000": ["cp is 2,000", "limit of 1,024"],
    "repro --set cu_seqlens=0,5,3": ["cu_seqlens is decreasing"],
    "repro evo2-odd-length --set lengths=16m --set hidden=64k": ["free memory", "shorter lengths"],
    "repro --timeout soon": ["--timeout cannot be", "seconds"],
    "repro --device tpu": ["--device cannot be", "cpu, cuda"],
    "repro --transport nccl --device cpu": ["does not run on --device cpu", "mpi for processes on CPUs"],
    "bench --op atention": ['Did you mean "attention"'],
    "bench --cp 1,2000": ["--cp is 2,000", "limit of 1,024"],
    "bench --heads 3 --kv-heads 2": ["--heads is 3", "such as 4"],
    "bench --groups 7": ["--channels is 256", "--groups 7"],
    "bench --mask full --window 8": ['--mask is "full"', "--window"],
    "bench --doc-lengths 0,0": ["--doc-lengths holds no tokens"],
    "bench --seq-len 16m --channels 64k": ["free memory", "--seq-len"],
    "bench --benchmark_nothing": ["does not know"],
    "bench --benchmark_format=xml": ["refuses a value"],
    "bench --benchmark_min_time=soon": ["neither a time nor a count"],
    "bench --benchmark_filter=nothing": ["matches no row"],
    "bench --benchmark_enable_random_interleaving": ["cannot be used"],
    "bench --benchmark_format=json --json -": ["needs stdout"],
    "layout --cp 2 --json /proc/none/report.json": ["cannot write"],
    "layout --cp 2 --json .": ["Is a directory"],
}


@pytest.mark.parametrize("command", REFUSALS)
def test_bad_usage_names_the_flag_and_the_remedy(cplab, command):
    error = cplab.refuses(*command.split())
    assert all(word in error for word in REFUSALS[command]), error


def test_input_that_may_mean_something_else_gets_a_note(cplab):
    listed = cplab("repro", "--list", "evo2-odd-length", "--set", "lengths=83,626")
    assert 'lengths "83,626" is taken as two values' in listed.stderr
    done = cplab("bench", "--op", "shard", "--heads", 3, "--seq-len", "64,128", "--benchmark_list_tests")
    assert done.stderr == "note: --heads applies to none of these operations.\n"


def test_help_lists_the_commands_and_their_flags(cplab):
    assert all(command in cplab("--help").stdout for command in ("repro", "layout", "bench", "suite"))
    assert "--seq-len" in cplab("bench", "--help").stdout
    assert cplab("--version").stdout.startswith("cplab ")


@pytest.mark.parametrize("flag", ["--device=cuda", "--transport=nccl"])
def test_a_missing_gpu_is_the_machines_failure(cplab, flag):
    report = cplab.report("repro", flag, status=3, env={"CUDA_VISIBLE_DEVICES": ""})
    assert report["status"] == "error"
    built = os.environ.get("CPLAB_HAS_CUDA") == "ON"
    assert (
        "no GPU can be used here" in report["error"]
        if built
        else "this build of cplab has no" in report["error"]
    )


def test_an_earlier_report_survives_bad_input_and_a_full_disk(cplab):
    def fill_the_disk():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    earlier = cplab.write("report.json", "earlier")
    cplab.refuses("repro", "absent", "--json", earlier)
    done = cplab("layout", "--cp", 2, "--json", earlier, status=3, preexec_fn=fill_the_disk)
    assert "cannot write" in done.stderr
    assert [path.read_text() for path in cplab.folder.iterdir()] == ["earlier"]


def test_a_report_goes_through_links_and_into_new_folders(cplab):
    (cplab.folder / "link.json").symlink_to(cplab.write("target.json", ""))
    for name in ("link.json", "new/folder/report.json"):
        cplab("layout", "--cp", 2, "--json", name)
    for name in ("target.json", "new/folder/report.json"):
        assert cplab.validated((cplab.folder / name).read_text())["command"] == "layout"
