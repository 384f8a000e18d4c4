"""Megatron-Core's `get_batch_on_this_cp_rank`, whose arguments differ between releases."""

import inspect
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any
from unittest import mock

import torch
from megatron import core
from megatron.core import parallel_state, utils

from .. import Batch, Call, Subject, Unsupported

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
