"""Imports DeepSpeed for the device of `--device`, and has the settings that its steps share."""

import os
from typing import Any

import torch

from ..calls import DEVICE

os.environ.setdefault("DS_ACCELERATOR", DEVICE)

import deepspeed

__all__ = ["SHIMS", "deepspeed", "join", "zero_config"]

SHIMS = []
if DEVICE == "cpu":
    deepspeed.ops.__compatible_ops__["deepspeed_shm_comm"] = False  # It would be compiled on first use.
    SHIMS.append("DeepSpeed runs on its CPU accelerator over Gloo, without its shared-memory operator.")


def join() -> None:
    if not deepspeed.comm.is_initialized():
        deepspeed.init_distributed(torch.distributed.get_backend(), auto_mpi_discovery=False, verbose=False)


def zero_config(rows: int, microbatches: int) -> dict[str, Any]:
    """Returns a configuration for ZeRO stage 2. Its default buckets would take gigabytes."""
    return {
        "train_micro_batch_size_per_gpu": rows,
        "gradient_accumulation_steps": microbatches,
        "gradient_clipping": 0.0,
        "zero_allow_untested_optimizer": True,
        "zero_optimization": {"stage": 2, "reduce_bucket_size": 1 << 18, "allgather_bucket_size": 1 << 18},
    }
