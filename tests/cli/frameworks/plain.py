"""Hyena and Mamba-2 on one rank in plain PyTorch, written from docs/protocol.md, and some wrong variants."""

import torch
import torch.nn.functional as F
from cplab_subject import Subject

subject = Subject("plain")
ALONE = {"layout": "contiguous", "single_rank": True}


def convolve(x, taps):
    return F.conv1d(F.pad(x.float(), (taps.size(1) - 1, 0)), taps.float()[:, None], groups=x.size(1))


@subject.gated_convolution(**ALONE)
def gated(x1, x2, v, taps, call):
    return x1 * convolve(x2 * v, taps).to(v.dtype)


@subject.gated_convolution(**ALONE, forward_only=True)
def inference(x1, x2, v, taps, call):
    return gated(x1, x2, v, taps, call).detach()


@subject.modal_filter(**ALONE)
def modal(x1, x2, v, rate, residue, bias, call):
    lags = torch.arange(v.size(2))
    by_lag = (residue.float()[..., None] * (-rate.float()[..., None] * lags).exp()).sum(1)
    return gated(x1, x2, v, (by_lag + bias[:, None] * (lags == 0)).flip(1), call)


def activated(x, weights):
    rows = weights.flatten(0, 1)
    return F.silu(convolve(x.flatten(2).mT, rows[:, :-1]) + rows[:, -1:]).mT.reshape(x.shape)


@subject.mamba2(**ALONE)
def scan(x, bc, dt, x_conv, bc_conv, heads, call):
    u = activated(x, x_conv)
    b, c = activated(bc, bc_conv).repeat_interleave(x.size(2) // bc.size(2), 2).chunk(2, 3)
    dt_bias, log_decay, skip = heads.float().unbind(1)
    dt = F.softplus(dt + dt_bias)
    elapsed = (dt.double() * log_decay.exp()).cumsum(1).mT
    decay = (elapsed[:, :, None] - elapsed[..., None]).tril().exp().tril().float()
    weights = torch.einsum("rthn,rshn->rhts", c, b) * decay
    return (torch.einsum("rhts,rsh,rshd->rthd", weights, dt, u) + skip[:, None] * u).to(x.dtype)


@subject.gated_convolution(**ALONE)
def swaps_gates(x1, x2, v, taps, call):
    return gated(x2, x1, v, taps, call)


@subject.modal_filter(**ALONE)
def drops_bias(x1, x2, v, rate, residue, bias, call):
    return modal(x1, x2, v, rate, residue, 0 * bias, call)


@subject.mamba2(**ALONE)
def swaps_b_and_c(x, bc, dt, x_conv, bc_conv, heads, call):
    half = bc.size(3) // 2
    return scan(x, bc.roll(half, 3), dt, x_conv, bc_conv.roll(half, 1), heads, call)


def spoilt_in_last_channel(output, error):
    output[0, -1, 5] += error
    return output


@subject.gated_convolution(**ALONE)
def one_too_high(x1, x2, v, taps, call):
    return spoilt_in_last_channel(gated(x1, x2, v, taps, call), 1)


@subject.gated_convolution(**ALONE)
def one_too_low(x1, x2, v, taps, call):
    return spoilt_in_last_channel(gated(x1, x2, v, taps, call), -1)


subject.serve()
