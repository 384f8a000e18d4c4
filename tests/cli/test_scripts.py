"""How the scripts choose a configuration."""

import os
import subprocess

import pytest


@pytest.mark.parametrize(
    ("listing", "setting", "choice"),
    [
        ("GPU 0: NVIDIA H100 80GB HBM3 (UUID: GPU-0)", "", "on"),
        ("GPU 0: NVIDIA H100 80GB HBM3 (UUID: GPU-0)", "off", "off"),
        ("No devices were found", "", "off"),
        ("No devices were found", "on", "on"),
    ],
)
def test_cuda_is_built_where_there_is_a_gpu(cplab, listing, setting, choice):
    cplab.write("nvidia-smi", f"#!/bin/sh\necho '{listing}'\n").chmod(0o755)
    env = {
        "PATH": f"{cplab.folder}:{os.environ['PATH']}",
        "CPLAB_BUILD_ROOT": cplab.folder,
        "CPLAB_CUDA": setting,
    }
    script = ["bash", "-euc", 'source "$0" && cuda_wanted', cplab.root / "scripts/lib/setup.sh"]
    assert subprocess.check_output(script, env=env, text=True).strip() == choice


@pytest.mark.parametrize(
    ("command", "part"),
    [
        ("", "engine"),
        ("--version", "engine"),
        ("--json out.json", "engine"),
        ("repro evo2-odd-length", "engine"),
        ("bench --help", "engine"),
        ("check --script train.sh --run", "engine"),
        ("check -- train.py --run", "program"),
        ("repro --symptom silent --list", "program"),
        ("repro --help", "program"),
        ("--help", "program"),
        ("layout --cp 2", "program"),
        ("compare old new", "program"),
        ("report r.json", "program"),
        ("benhc", "program"),
        ("triage job.log", "either"),
    ],
)
def test_only_what_a_command_needs_is_built(cplab, command, part):
    script = ["bash", "-euc", 'source "$0" && part_needed "$@"', cplab.root / "scripts/lib/setup.sh"]
    assert subprocess.check_output([*script, *command.split()], text=True).strip() == part
