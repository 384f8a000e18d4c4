"""The chunked scan of `mamba-ssm` on one GPU, after the convolution and SiLU of its Mamba2 block.

Like that block, it convolves with `causal-conv1d` if that is installed, and otherwise with PyTorch.
The block convolves x, B and C as one tensor. Here x is convolved apart, which saves a copy to join them.
"""

import importlib
import importlib.metadata

import torch.nn.functional as F
from torch import Tensor

from .. import Call, Subject
from ._triton_packages import require_triton_device, skip_init

skip_init("mamba_ssm")
upstream = importlib.import_module("mamba_ssm.ops.triton.ssd_combined")

subject = Subject(
    "mamba-ssm",
    {
        "mamba-ssm": importlib.metadata.version("mamba-ssm"),
        "causal-conv1d": importlib.metadata.version("causal-conv1d") if upstream.causal_conv1d_fn else "none",
    },
)

CHUNK_TOKENS = 256  # The block's default.


def convolved(x: Tensor, weights: Tensor) -> Tensor:
    """Applies the causal convolution, its bias and SiLU to x, which is [rows, tokens, heads, features]."""
    by_channel, rows = x.flatten(2).transpose(1, 2), weights.flatten(0, 1)
    taps, bias = rows[:, :-1].contiguous(), rows[:, -1].contiguous()
    if upstream.causal_conv1d_fn:
        y = upstream.causal_conv1d_fn(by_channel, taps, bias, activation="silu")
    else:
        y = F.conv1d(by_channel, taps[:, None], bias, padding=taps.size(1) - 1, groups=taps.size(0))
        y = F.silu(y[..., : x.size(1)])
    return y.transpose(1, 2).unflatten(2, x.shape[2:])


@subject.mamba2(layout="contiguous", single_rank=True)
def scan(
    x: Tensor, bc: Tensor, dt: Tensor, x_conv: Tensor, bc_conv: Tensor, heads: Tensor, call: Call
) -> Tensor:
    require_triton_device(call)
    b, c = convolved(bc, bc_conv).chunk(2, dim=3)
    dt_bias, log_decay, skip = heads.float().t().contiguous()
    return upstream.mamba_chunk_scan_combined(
        convolved(x, x_conv),
        dt,
        -log_decay.exp(),
        b,
        c,
        CHUNK_TOKENS,
        D=skip,
        dt_bias=dt_bias,
        dt_softplus=True,
    )
