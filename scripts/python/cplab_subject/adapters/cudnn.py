"""cuDNN's attention on one GPU, through PyTorch's `scaled_dot_product_attention`."""

import torch
from torch.backends.cuda import SDPAParams, can_use_cudnn_attention
from torch.nn.attention import SDPBackend, sdpa_kernel

from .. import Call, Subject, Unsupported

subject = Subject("cudnn", {"cudnn": str(torch.backends.cudnn.version())})


@subject.attention(layout="contiguous", single_rank=True, features=["grouped-heads", "full"])
def sdpa(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, call: Call) -> torch.Tensor:
    if call.device.type != "cuda":
        raise Unsupported("cuDNN needs a GPU")
    q, k, v = (x.transpose(1, 2) for x in (q, k, v))
    grouped = k.size(1) != q.size(1)
    with sdpa_kernel(SDPBackend.CUDNN_ATTENTION):
        if not can_use_cudnn_attention(SDPAParams(q, k, v, None, 0.0, call.causal, grouped)):
            raise Unsupported("PyTorch does not use cuDNN for this GPU, dtype and shape")
        out = torch.nn.functional.scaled_dot_product_attention(
            q, k, v, is_causal=call.causal, enable_gqa=grouped
        )
    return out.transpose(1, 2)
