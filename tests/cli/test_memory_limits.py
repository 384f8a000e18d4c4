"""A run that does not fit under a ulimit names that limit, and not the machine's free memory."""

import os
import resource

import pytest

pytestmark = pytest.mark.skipif(
    os.environ.get("CPLAB_HAS_CUDA") == "ON", reason="CUDA's libraries alone map more than the limit"
)


@pytest.mark.parametrize(
    ("limit", "name"), [(resource.RLIMIT_AS, "ulimit -v"), (resource.RLIMIT_DATA, "ulimit -d")]
)
@pytest.mark.parametrize(
    "command",
    [
        "repro evo2-odd-length --set lengths=1m --set hidden=128",
        "bench --op hyena-short --cp 2 --seq-len 256k --channels 512",
    ],
)
def test_the_refusal_names_the_ulimit(cplab, limit, name, command):
    done = cplab(*command.split(), status=2, preexec_fn=lambda: resource.setrlimit(limit, (2 << 30,) * 2))
    assert f"Memory is limited to 2.00 GiB by {name}." in done.stderr
