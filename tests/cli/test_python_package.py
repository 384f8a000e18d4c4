"""The package cplab, as a user's pytest tests and training scripts use it."""

import os
import shutil
import subprocess

import pytest

USERS_TESTS = """
import pytest
from cplab.testing import CpMismatch, assert_cp_equivalent
from odd_steps import plain, subject, tokenwise

ROWS = "cp:2/rows:28/prompt:9"


def doubled(model, batch, call):
    loss = plain(model, batch, call)
    for parameter in model.parameters():
        parameter.grad *= call.cp
    return loss


def test_a_closure():
    report = assert_cp_equivalent(lambda *given: plain(*given), lambda: tokenwise(), cp=2, count=1)
    assert sum(trial["verdict"] == "pass" for trial in report["results"]) == 7


def test_the_bug():
    assert_cp_equivalent(doubled, model=tokenwise, layout="contiguous", trials=ROWS)


def test_a_subject():
    with pytest.raises(CpMismatch) as caught:
        assert_cp_equivalent(subject, offer="one-unreduced", trials=[ROWS], flags=["--no-shrink"])
    assert caught.value.explanation == ["gradients-not-reduced"]


def test_mistakes():
    with pytest.raises(TypeError, match="builds the model"):
        assert_cp_equivalent(plain, tokenwise())
    with pytest.raises(ValueError, match="there is no file"):
        assert_cp_equivalent("absent.py")
"""

WITHOUT_CLOUDPICKLE = """
import sys
sys.modules["cloudpickle"] = None
from cplab.testing import assert_cp_equivalent
from odd_steps import plain, tokenwise

def step(*given):
    return plain(*given)

if __name__ == "__main__":
    print(assert_cp_equivalent(step, tokenwise, trials="cp:2/rows:8")["status"])
    assert_cp_equivalent(lambda *given: step(*given), tokenwise)
"""

DUMPING = """
import sys, torch, torch.distributed as dist
from types import SimpleNamespace
from torch.distributed.algorithms._checkpoint.checkpoint_wrapper import checkpoint_wrapper
from torch.distributed.fsdp import fully_shard
import cplab
from odd_steps import share_of, summed, tokenwise

def run(rank, cp, kind):
    dist.init_process_group("gloo", f"file://{sys.argv[1]}/{kind}.store", rank=rank, world_size=cp)
    torch.manual_seed(0)
    model, ids = tokenwise(), torch.randint(128, (2, 12))
    model[1].bias.requires_grad_(False)
    if kind == "fsdp2":
        model[4] = checkpoint_wrapper(model[4])
        fully_shard(model)
    if kind in ("ddp", "unscaled"):
        model = torch.nn.parallel.DistributedDataParallel(model)
    share = share_of(model, {"input_ids": ids, "shift_labels": ids}, SimpleNamespace(cp=cp, rank=rank))
    (share if kind == "unscaled" else cp * share).backward()
    cplab.dump(f"{kind}/rank{{rank}}.pt", model, loss=summed(share).item(), ids=ids)
    dist.barrier()

for cp, kind in ((1, "one"), (2, "ddp"), (2, "fsdp2"), (2, "unscaled")):
    torch.multiprocessing.start_processes(run, (cp, kind), cp, start_method="fork")
"""


@pytest.fixture
def run(cplab, python):
    shutil.copy(cplab.root / "tests/cli/frameworks/odd_steps.py", cplab.folder)

    def run(*arguments, status=0):
        environment = os.environ | {
            "PYTHONPATH": str(cplab.root / "scripts/python"),
            "GLOO_SOCKET_IFNAME": "lo",
        }
        done = subprocess.run(
            [python, "-B", *arguments], cwd=cplab.folder, env=environment, capture_output=True, text=True
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done

    return run


def test_a_failing_test_shows_the_explanation(cplab, run):
    (cplab.folder / "tests").mkdir()
    cplab.write("tests/test_training.py", USERS_TESTS)
    text = run("-m", "pytest", "--import-mode=importlib", "-p", "no:cacheprovider", status=1).stdout
    assert "1 failed, 3 passed" in text, text
    assert "CpMismatch: gradients-times-cp" in text
    assert "Count the CP ranks once" in text
    assert "trials=['python/doubled/cp:2/rows:4']" in text


def test_a_scripts_own_function_needs_no_cloudpickle(cplab, run):
    done = run(cplab.write("check.py", WITHOUT_CLOUDPICKLE), status=1)
    assert done.stdout == "pass\n"
    assert "pip install cloudpickle" in done.stderr


def test_dumps_line_up_through_wrappers_and_dtensors(cplab, run):
    run(cplab.write("train.py", DUMPING), cplab.folder)
    for kind, status in (("ddp", 0), ("fsdp2", 0), ("unscaled", 1)):
        results = cplab.results("diff", "one/rank0.pt", f"{kind}/rank0.pt", f"{kind}/rank1.pt", status=status)
        verdicts = {one["tensor"]: one["verdict"] for one in results if one["type"] == "difference"}
        gradients = "mismatch" if status else "match"
        assert verdicts.items() >= {"loss": "match", "ids": "match", "grad.4.weight": gradients}.items()
