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
