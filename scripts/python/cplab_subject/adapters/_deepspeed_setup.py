"""Imports DeepSpeed for the device of `--device`, and has what its steps share."""

import importlib
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any
from unittest import mock

import torch

from ..calls import DEVICE

os.environ.setdefault("DS_ACCELERATOR", DEVICE)

import deepspeed

__all__ = ["SHIMS", "contiguous_shards", "deepspeed", "join", "preload", "zero_config"]

SHIMS = []
if DEVICE == "cpu":
    deepspeed.ops.__compatible_ops__["deepspeed_shm_comm"] = False  # It would be compiled on first use.
    SHIMS = [
        "DeepSpeed runs on its CPU accelerator over Gloo, without its shared-memory operator.",
        "The shards from Ulysses' data loader are made contiguous, as their copy from a GPU would make them.",
    ]


def preload() -> None:
    """Imports what an engine would import after every restart.

    Muon is never used here, and its decorators would spend seconds on setting up torch.compile.
    """
    importlib.import_module("deepspeed.runtime.sequence_parallel.ulysses_sp")
    for name in ("runtime.zero.muon.muon_optimizer", "module_inject.auto_ep_layer"):
        with suppress(ImportError), mock.patch.dict(os.environ, TORCHDYNAMO_DISABLE="1"):
            importlib.import_module(f"deepspeed.{name}")


def join() -> None:
    if not deepspeed.comm.is_initialized():
        deepspeed.init_distributed(torch.distributed.get_backend(), auto_mpi_discovery=False, verbose=False)


@contextmanager
def contiguous_shards() -> Iterator[None]:
    loader = deepspeed.runtime.sequence_parallel.ulysses_sp.UlyssesSPDataLoaderAdapter
    take = loader.__next__

    def copied(adapter: Any) -> dict[str, torch.Tensor]:
        return {name: values.contiguous() for name, values in take(adapter).items()}

    with mock.patch.object(loader, "__next__", copied if DEVICE == "cpu" else take):
        yield


def zero_config(rows: int, microbatches: int) -> dict[str, Any]:
    """Returns a configuration for ZeRO stage 2. Its default buckets would take gigabytes."""
    return {
        "train_micro_batch_size_per_gpu": rows,
        "gradient_accumulation_steps": microbatches,
        "gradient_clipping": 0.0,
        "zero_allow_untested_optimizer": True,
        "zero_optimization": {"stage": 2, "reduce_bucket_size": 1 << 18, "allgather_bucket_size": 1 << 18},
    }
