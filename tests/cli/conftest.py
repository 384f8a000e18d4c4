import json
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

import jsonschema
import pytest

ROOT = Path(__file__).resolve().parents[2]
SCHEMA = json.loads((ROOT / "reports/report.schema.json").read_text())


def closed(schema):
    """The published schema lets later versions add fields. Here a field that it does not list is an error."""
    if isinstance(schema, list):
        return [closed(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    extra = {"additionalProperties": False} if schema.get("type") == "object" else {}
    return {key: closed(value) for key, value in schema.items()} | extra


@dataclass
class Cplab:
    """Runs the binary in a scratch folder."""

    folder: Path
    root = ROOT

    def __call__(self, *arguments, status=0, env=None, **options):
        command = [os.environ["CPLAB"], *map(str, arguments)]
        environment = os.environ | (env or {})
        done = subprocess.run(
            command, cwd=self.folder, capture_output=True, text=True, env=environment, **options
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done

    def validated(self, text):
        report = json.loads(text)
        jsonschema.validate(report, closed(SCHEMA))
        return report

    def report(self, *arguments, **options):
        return self.validated(self(*arguments, "--json", "-", **options).stdout)

    def results(self, *arguments, **options):
        return self.report(*arguments, **options)["results"]

    def refuses(self, *arguments):
        """The error of a run that must exit 2 with a problem and then a remedy."""
        done = self(*arguments, status=2)
        problem, remedy = done.stderr.splitlines()[-2:]
        assert problem.startswith("error: ")
        assert remedy.startswith("       ")
        assert done.stdout == ""
        return done.stderr

    def write(self, name, contents):
        path = self.folder / name
        path.write_bytes(contents if isinstance(contents, bytes) else contents.encode())
        return path


@pytest.fixture
def cplab(tmp_path):
    return Cplab(tmp_path)
