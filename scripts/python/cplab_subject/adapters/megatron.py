"""Megatron-Core's `get_batch_on_this_cp_rank`, whose arguments differ between releases, and four steps."""

import inspect
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from typing import Any
from unittest import mock

import torch
from megatron import core
from megatron.core import parallel_state, utils

from .. import Batch, Call, Subject, Unsupported
from ..calls import DEVICE
from ..wire import is_asked_for
from . import _megatron_layers as layers
from . import _megatron_roll as rolls
from ._megatron_steps import DEVICE_SHIM, VOCAB, train

subject = Subject("megatron", {"megatron-core": core.__version__})

PARAMETERS = inspect.signature(utils.get_batch_on_this_cp_rank).parameters
BOUNDARIES = ("cu_seqlens", "cu_seqlens_padded")

# Up to 0.17 packs have a function of their own, or none.
HYBRID = {name: False for name in ("is_hybrid_cp", "dynamic_cp") if name in PARAMETERS}


@contextmanager
def staying_on_cpu() -> Iterator[None]:
    """Keeps Megatron-Core 0.13 and earlier from pinning an index tensor and moving it to the GPU."""
    make = torch.tensor

    def unpinned(*arguments: Any, **options: Any) -> torch.Tensor:
        return make(*arguments, **(options | {"pin_memory": False}))

    with mock.patch("torch.tensor", unpinned), mock.patch("torch.Tensor.cuda", lambda self, **_: self):
        yield


def split(batch: Batch, call: Call, **options: bool) -> Batch:
    if "cp_group" in PARAMETERS:
        return dict(utils.get_batch_on_this_cp_rank(batch, cp_group=call.group, **HYBRID, **options))
    parallel_state.destroy_model_parallel()
    parallel_state.initialize_model_parallel(context_parallel_size=call.cp, create_gloo_process_groups=False)
    with staying_on_cpu() if call.device.type == "cpu" else nullcontext():
        return dict(utils.get_batch_on_this_cp_rank(batch))


@subject.sharding(layout="zigzag", features=["packs", "attention-mask"])
def batch(batch: Batch, call: Call) -> Batch:
    if not call.packed:
        return split(batch, call)
    if not HYBRID and not hasattr(utils, "get_thd_batch_on_this_cp_rank"):
        raise Unsupported("this release of Megatron-Core does not split packs")
    if getattr(utils, "tex", None) is None or call.device.type != "cuda":
        raise Unsupported("packs go through a CUDA kernel of TransformerEngine's")
    if HYBRID:
        return split(batch | {name: batch[name][None] for name in BOUNDARIES}, call)
    metadata = [batch[name] for name in (*BOUNDARIES, "max_seqlen")]
    return dict(utils.get_thd_batch_on_this_cp_rank(batch, *metadata, call.cp, call.rank)[0])


if "use_contiguous_cp" in PARAMETERS:

    @subject.sharding(layout="contiguous", whole_pack=True, features=["packs"])
    def contiguous(batch: Batch, call: Call) -> Batch:
        return split(batch, call, use_contiguous_cp=True)


def step_options(shims: list[str]) -> dict[str, Any]:
    return {"layout": "zigzag", "vocab": VOCAB, "shims": shims if DEVICE == "cpu" else [], "on_request": True}


@subject.step(
    model=lambda: rolls.TwoTokenModel("embeddings"),
    features=["packs"],
    script=rolls.roll_script("embeddings"),
    **step_options([DEVICE_SHIM]),
)
def roll(model: Any, batch: Batch, call: Call) -> torch.Tensor:
    return train(model, batch, call, split)


@subject.step(
    model=lambda: rolls.TwoTokenModel("ids"),
    features=["packs"],
    script=rolls.roll_script("ids"),
    **step_options([DEVICE_SHIM]),
)
def roll_ids(model: Any, batch: Batch, call: Call) -> torch.Tensor:
    return train(model, batch, call, split)


@subject.step(
    model=layers.gated_delta_net_model,
    features=["packs"],
    script=layers.no_script,
    **step_options(layers.GATED_DELTA_NET_SHIMS),
)
def gated_delta_net(model: Any, batch: Batch, call: Call) -> torch.Tensor:
    return train(model, batch, call, split)


# Mamba's packs are put in order by a kernel of TransformerEngine's.
@subject.step(model=layers.mamba_model, script=layers.no_script, **step_options(layers.MAMBA_SHIMS))
def mamba(model: Any, batch: Batch, call: Call) -> torch.Tensor:
    return train(model, batch, call, split)


# Importing these now spares each restart the wait. If one is missing, its trials say so.
for load, offers in {
    rolls.import_prediction: ("roll", "roll-ids"),
    layers.import_gated_delta_net: ("gated-delta-net",),
    layers.import_mamba: ("mamba",),
}.items():
    if is_asked_for(*offers):
        with suppress(Unsupported):
            load()
