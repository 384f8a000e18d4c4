"""ms-swift's `pad_and_split_inputs`, which pads, shifts the labels and splits, and a step of its Ulysses."""

import os
from types import SimpleNamespace
from typing import Any

import swift
import torch
from swift.sequence_parallel.sequence_parallel import SequenceParallel

from .. import Batch, Call, Subject, Unsupported
from ._model_steps import model_for

VERSIONS = {"ms-swift": swift.__version__}

# The step needs ms-swift's model and trainer packages. Unless it is asked for, it is only listed.
if tiny := model_for("ulysses-step"):
    from . import _ms_swift_step

    subject = Subject("ms-swift", VERSIONS | tiny.versions(), model=tiny.description())
    STEP = _ms_swift_step.options_for(tiny)
else:
    subject = Subject("ms-swift", VERSIONS)
    STEP = {"model": lambda: torch.nn.Module()}


def split(batch: Batch, call: Call, heads: int) -> Batch:
    """Splits a batch. ms-swift gives Ulysses as many ranks as divide `heads`, and its ring the rest."""
    os.environ.update(RANK=str(call.rank), WORLD_SIZE=str(call.cp))
    parallel = SequenceParallel()
    parallel.world_size, parallel.num_heads, parallel.tokenizer = (
        call.cp,
        heads,
        SimpleNamespace(pad_token_id=0),
    )
    parallel._init_device_mesh()
    labels, loss_mask = (batch[name].roll(1, dims=1) for name in ("labels", "loss_mask"))
    tokens, _, labels, positions, _, loss_mask, _ = parallel.pad_and_split_inputs(
        batch["tokens"], None, labels, batch["position_ids"], None, loss_mask
    )
    return {"tokens": tokens, "labels": labels, "position_ids": positions, "loss_mask": loss_mask}


@subject.sharding(layout="contiguous", whole_pack=True, features=["packs"])
def ulysses(batch: Batch, call: Call) -> Batch:
    return split(batch, call, heads=call.cp)


@subject.sharding(layout="zigzag", features=["packs"])
def ring(batch: Batch, call: Call) -> Batch:
    if batch["tokens"].size(0) > 1:
        raise Unsupported("its ring takes one row, without padding")
    return split(batch, call, heads=1)


@subject.step(layout="contiguous", whole_pack=True, features=["packs"], slow=True, on_request=True, **STEP)
def ulysses_step(model: Any, batch: Batch, call: Call) -> torch.Tensor:
    return _ms_swift_step.step(model, batch, call)
