"""The rerun commands that cplab prints work in a shell, whatever the files are named."""

import json
import re
import shutil
import subprocess
import sys
from xml.etree import ElementTree

import pytest

NAMES = ["-dash", "tab\tand\x1b[31m", "two\nlines", "it's  $(wide) \\ \x077", "latin\udce9"]


def paste_the_rerun(cplab, printed):
    """Runs the printed command in bash, and returns the results that it gives."""
    (command,) = re.findall(r"^(?:  rerun +|Rerun: )(.*)", printed, re.MULTILINE)
    script = f'cplab() {{ "$CPLAB" "$@" --json -; }}; {command}'
    done = subprocess.run(["bash", "-c", script], cwd=cplab.folder, capture_output=True, text=True)
    assert done.returncode == 1, done.stderr
    return json.loads(done.stdout)["results"]


@pytest.mark.parametrize("name", NAMES, ids=ascii)
def test_a_case_file_and_its_data(cplab, name):
    shutil.copy(cplab.root / "repro/cases/evo2-odd-length.json", cplab.folder / f"{name}.json")
    cplab.write(f"{name}.fa", ">even\n" + "ACGT" * 16)
    done = cplab("repro", f"--data={name}.fa", "--junit", "-", "--", f"{name}.json", status=1)
    printed = ElementTree.fromstring(done.stdout).findtext(".//failure")
    assert [one["verdict"] for one in paste_the_rerun(cplab, printed)] == ["not_reproduced"]


@pytest.mark.parametrize("name", NAMES, ids=ascii)
def test_a_subject_file(cplab, name):
    source = (cplab.root / "tests/cli/frameworks/bare.py").read_text()
    cplab.write(f"{name}.py", source.replace("sys.argv[1]", "'well'"))
    flags = [f"--subject={name}.py", "--python", sys.executable, "--trial", "cp:2/rows:5"]
    done = cplab("verify", *flags, status=1)
    assert [one["verdict"] for one in paste_the_rerun(cplab, done.stdout)] == ["wrong"]
