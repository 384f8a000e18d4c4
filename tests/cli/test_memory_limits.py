"""A run that does not fit under a ulimit names that limit, and not the machine's free memory."""

import resource

import pytest

LIMIT = 4 << 30  # CUDA's libraries alone map nearly 3 GiB.


@pytest.mark.parametrize(
    ("limit", "name"), [(resource.RLIMIT_AS, "ulimit -v"), (resource.RLIMIT_DATA, "ulimit -d")]
)
@pytest.mark.parametrize(
    "command",
    [
        "repro evo2-odd-length --set lengths=1m --set hidden=128",
        "bench --op hyena-short --cp 2 --seq-len 1m --channels 512",
    ],
)
def test_the_refusal_names_the_ulimit(cplab, limit, name, command):
    done = cplab(*command.split(), status=2, preexec_fn=lambda: resource.setrlimit(limit, (LIMIT, LIMIT)))
    assert f"Memory is limited to 4.00 GiB by {name}." in done.stderr
