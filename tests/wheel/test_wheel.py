"""Installs the wheel that CPLAB_WHEEL names into a bare venv, and uses it outside the checkout."""

import json
import os
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

WHEEL = Path(os.environ["CPLAB_WHEEL"]).resolve()
NAMES = zipfile.ZipFile(WHEEL).namelist()
HAS_ENGINE = any(name.endswith("cplab-engine.so") for name in NAMES)
LOG = "--context-parallel-size 3\nRuntimeError: shape '[1, 6, 167]' is invalid for input of size 1003\n"


@pytest.fixture(scope="module")
def venv(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel") / "a venv"
    subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    subprocess.run([folder / "bin/python", "-m", "pip", "install", "--no-index", WHEEL], check=True)
    return folder


@pytest.fixture
def run(venv, tmp_path):
    def run(*command, status=0):
        env = {"PATH": f"{venv}/bin:/usr/bin:/bin"}
        done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
        assert done.returncode == status, done.stdout + done.stderr
        return done

    return run


@pytest.mark.skipif(HAS_ENGINE, reason="this wheel has an engine")
def test_the_light_wheel_is_small():
    assert WHEEL.stat().st_size < 20_000_000


def test_it_brings_every_library_but_the_c_and_cpp_runtimes(venv, run):
    for name, path in re.findall(r"(\S+) => (.*?)(?: \(0x|$)", run("ldd", venv / "bin/cplab").stdout, re.M):
        assert path.startswith(str(venv)) or re.match(r"lib(c|m|dl|pthread|stdc\+\+|gcc_s)\.so", name), name


def test_the_quick_commands_work(run, tmp_path):
    (tmp_path / "job.log").write_text(LOG)
    run("gzip", "job.log")
    run("cplab", "triage", "job.log.gz", "--json", "triage.json")
    assert json.loads((tmp_path / "triage.json").read_text())["results"][0]["case"] == "evo2-odd-length"
    assert "evo2-odd-length" in run("cplab", "report", "triage.json").stdout
    assert "evo2-odd-length" in run("cplab", "repro", "--list").stdout
    assert "padded by 2" in run("cplab", "layout", "--cp", "2", "--seq-len", "6").stdout
    launch = ("pretrain_gpt.py", "--context-parallel-size", "3", "--seq-length", "64")
    assert "64" in run("cplab", "check", "--", *launch, status=1).stdout


def test_what_is_missing_for_running_ranks_takes_one_line(run):
    (line,) = run("cplab", "repro", "evo2-odd-length", status=3).stderr.splitlines()
    assert ("pip install torch==" if HAS_ENGINE else "pip install --no-build-isolation") in line


def test_the_python_helper_imports_and_has_types(run):
    folder = run("python", "-c", "import cplab_subject; print(cplab_subject.__path__[0])").stdout.strip()
    assert (Path(folder) / "py.typed").exists()
    assert (Path(folder) / "adapters/megatron.py").exists()
    assert "pip install torch" in run("python", "-c", "from cplab_subject import Subject", status=1).stderr


def test_the_python_package_finds_its_program_and_names_a_missing_pytorch(venv, run):
    call = "import cplab, os; os.environ['PATH'] = ''; cplab.testing.assert_cp_equivalent('transformers')"
    assert "No module named 'torch'" in run(venv / "bin/python", "-c", call, status=1).stderr
