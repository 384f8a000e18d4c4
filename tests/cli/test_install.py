"""What `cmake --install` delivers, used from outside the checkout."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

BUILD = Path(os.environ["CPLAB"]).parent


def cached(name):
    return re.search(rf"(?m)^{name}:\w+=(.*)$", (BUILD / "CMakeCache.txt").read_text())[1]


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def build_consumer(source, folder, target, *flags):
    cmake = cached("CMAKE_COMMAND")
    tools = [f"-D{name}={cached(name)}" for name in ("CMAKE_CXX_COMPILER", "CMAKE_MAKE_PROGRAM")]
    run(cmake, "-S", source, "-B", folder, "-G", cached("CMAKE_GENERATOR"), *tools, *flags)
    run(cmake, "--build", folder, "--target", target)


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """Moved after it is installed, as an archive is."""
    first = tmp_path_factory.mktemp("install") / "first"
    run(cached("CMAKE_COMMAND"), "--install", BUILD, "--prefix", first)
    return first.rename(first.with_name("moved"))


def test_the_program_finds_its_cases_and_libraries(prefix, tmp_path):
    bare = {"cwd": tmp_path, "env": {"PATH": "/usr/bin:/bin"}}
    sweep = ("--", "--op", "merge", "--cp", 1, "--seq-len", 64, "--rounds", 1)
    out = run(prefix / "bin/cplab-nightly", "--case", "aligner-lse-padding", "--processes", 2, *sweep, **bare)
    assert "aligner-lse-padding: reproduced" in out
    assert (tmp_path / "out/nightly/published/index.html").exists()


def test_only_the_stable_headers_are_installed(prefix):
    headers = sorted(str(path.relative_to(prefix / "include")) for path in prefix.rglob("*.hpp"))
    assert headers == ["cplab/layout.hpp", "cplab/operators.hpp", "cplab/shard.hpp"]


def test_find_package(prefix, tmp_path):
    (source,) = prefix.glob("share/doc/*/examples/consumer")
    build_consumer(source, tmp_path, "all", f"-DCMAKE_PREFIX_PATH={prefix}")
    assert run(tmp_path / "positions") == "rank 0: 0 1 6 7 8 11\nrank 1: 2 3 4 5 9 10\n"
    assert run(tmp_path / "ring") == "matches\n"


def test_fetch_content(cplab, tmp_path):
    """It configures everything, and builds only the layouts: the kernels would take minutes."""
    if shutil.which("git") is None:
        pytest.skip("there is no git")
    origin = tmp_path / "origin"
    for part in ["cmake", "include", "kernels", "runtime", "support"]:
        shutil.copytree(cplab.root / part, origin / part)
    shutil.copy(cplab.root / "CMakeLists.txt", origin)
    git = ("git", "-C", origin, "-c", "user.name=test", "-c", "user.email=test@example.invalid")
    for command in [("init", "-b", "main"), ("add", "."), ("commit", "--no-gpg-sign", "-m", "All")]:
        run(*git, *command)

    found = [f"-D{name}={cached(name)}" for name in ("CMAKE_PREFIX_PATH", "CPLAB_TORCH_ROOT")]
    options = (f"-DCPLAB_GIT_URL={origin.as_uri()}", "-DCPLAB_CUDA=OFF", "-DCPLAB_MPI=OFF")
    build_consumer(cplab.root / "examples/consumer", tmp_path / "build", "positions", *found, *options)
    assert run(tmp_path / "build/positions").startswith("rank 0: 0 1 6 7 8 11\n")
