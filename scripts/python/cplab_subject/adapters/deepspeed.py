"""DeepSpeed's Ulysses, `DistributedAttention`, around PyTorch's attention."""

import torch

from .. import Call, Subject
from ._deepspeed_setup import deepspeed, join

subject = Subject("deepspeed", {"deepspeed": deepspeed.__version__})


@subject.attention(layout="contiguous", strategy="all-to-all", features=["full", "grouped-heads"])
def ulysses(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, call: Call) -> torch.Tensor:
    from deepspeed.sequence.layer import DistributedAttention

    join()

    def local(*own: torch.Tensor) -> torch.Tensor:
        by_head = (x.transpose(1, 2) for x in own)
        attention = torch.nn.functional.scaled_dot_product_attention
        return attention(*by_head, is_causal=call.causal, enable_gqa=True).transpose(1, 2)

    return DistributedAttention(local, call.group, scatter_idx=2, gather_idx=1)(q, k, v, 0)
