"""DeepSpeed's Ulysses, `DistributedAttention`, around PyTorch's attention."""

import os

import torch

from .. import Call, Subject

os.environ.setdefault("DS_ACCELERATOR", os.environ.get("CPLAB_DEVICE", "cpu"))

import deepspeed
from deepspeed.sequence.layer import DistributedAttention

subject = Subject("deepspeed", {"deepspeed": deepspeed.__version__})

# Its shared-memory operator would be compiled on first use, and all-to-all does not go through it.
deepspeed.ops.__compatible_ops__["deepspeed_shm_comm"] = False


@subject.attention(layout="contiguous", strategy="all-to-all", features=["full", "grouped-heads"])
def ulysses(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, call: Call) -> torch.Tensor:
    if not deepspeed.comm.is_initialized():
        deepspeed.init_distributed(torch.distributed.get_backend(), auto_mpi_discovery=False, verbose=False)

    def local(*own: torch.Tensor) -> torch.Tensor:
        by_head = (x.transpose(1, 2) for x in own)
        attention = torch.nn.functional.scaled_dot_product_attention
        return attention(*by_head, is_causal=call.causal, enable_gqa=True).transpose(1, 2)

    return DistributedAttention(local, call.group, scatter_idx=2, gather_idx=1)(q, k, v, 0)
