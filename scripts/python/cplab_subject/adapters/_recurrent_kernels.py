"""Plain PyTorch stand-ins for the GPU kernels of FLA and mamba_ssm, with the signatures that Megatron calls.

Each sees a whole sequence and knows nothing of CP. Tensors are [rows, tokens, ...].
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional


def documents(cu_seqlens: Tensor | None, tokens: int) -> list[int]:
    """Returns the length of each document. A row that is not packed is one document."""
    return [tokens] if cu_seqlens is None else list(cu_seqlens.diff().tolist())


def convolved(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """Returns the SiLU of a causal depthwise convolution. `weight` is [channels, taps]."""
    padded = functional.pad(x.transpose(1, 2), (weight.size(1) - 1, 0))
    return functional.silu(functional.conv1d(padded, weight[:, None], bias, groups=len(weight))).transpose(
        1, 2
    )


def causal_conv1d(
    x: Tensor, weight: Tensor, bias: Tensor | None, cu_seqlens: Tensor | None = None, **_: Any
) -> tuple[Tensor, None]:
    parts = x.split(documents(cu_seqlens, x.size(1)), dim=1)
    return torch.cat([convolved(part, weight, bias) for part in parts], dim=1), None


def l2norm(x: Tensor) -> Tensor:
    return x * (x.square().sum(-1, keepdim=True) + 1e-6).rsqrt()


def chunk_gated_delta_rule(
    q: Tensor, k: Tensor, v: Tensor, g: Tensor, beta: Tensor, cu_seqlens: Tensor | None = None, **_: Any
) -> tuple[Tensor, None]:
    """At each token the state decays by exp(g), and its value for k moves towards v by the share beta."""
    outputs = []
    for tokens in torch.arange(q.size(1)).split(documents(cu_seqlens, q.size(1))):
        state = q.new_zeros(len(q), q.size(2), k.size(3), v.size(3))
        for token in tokens.tolist():
            key = k[:, token, :, :, None]
            state = state * g[:, token, :, None, None].exp()
            change = beta[:, token, :, None] * (v[:, token] - (key * state).sum(2))
            state = state + key * change[:, :, None]
            outputs.append((q[:, token, :, :, None] * state).sum(2))
    return torch.stack(outputs, dim=1) * k.size(3) ** -0.5, None


def mamba_split_conv1d_scan_combined(
    projected: Tensor,
    weight: Tensor,
    bias: Tensor,
    dt_bias: Tensor,
    A: Tensor,
    D: Tensor,
    headdim: int,
    ngroups: int,
    **_: Any,
) -> Tensor:
    """Runs Mamba-2's convolution, scan and gate on the projection of z, x, B, C and dt."""
    heads = len(A)
    z, mixed, dt = projected.split([heads * headdim, len(weight), heads], dim=-1)
    mixed = convolved(mixed, weight, bias)
    x = mixed[..., : heads * headdim].unflatten(-1, (heads, headdim))
    B, C = (
        one.unflatten(-1, (ngroups, -1)).repeat_interleave(heads // ngroups, dim=2)
        for one in mixed[..., heads * headdim :].chunk(2, dim=-1)
    )
    dt = functional.softplus(dt + dt_bias)
    state = x.new_zeros(len(x), heads, headdim, B.size(3))
    outputs = []
    for token in range(x.size(1)):
        step = dt[:, token, :, None, None]
        state = (
            state * (step * A[:, None, None]).exp() + step * x[:, token, :, :, None] * B[:, token, :, None]
        )
        outputs.append((state * C[:, token, :, None]).sum(3))
    return (torch.stack(outputs, dim=1) + D[:, None] * x).flatten(2) * functional.silu(z)


class GroupedRMSNorm(nn.Module):  # type: ignore[misc]
    def __init__(self, width: int, eps: float, group_size: int, **_: Any) -> None:
        super().__init__()
        self.eps, self.group_size = eps, group_size
        self.weight = nn.Parameter(torch.ones(width))

    def forward(self, x: Tensor) -> Tensor:
        groups = x.unflatten(-1, (-1, self.group_size))
        return functional.rms_norm(groups, [self.group_size], eps=self.eps).flatten(-2) * self.weight
