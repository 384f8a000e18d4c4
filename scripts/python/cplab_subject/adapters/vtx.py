"""The Hyena kernels of `vtx`, Evo2's inference package. They run on one GPU and have no backward pass.

cplab calls the outer gate x1 and the inner gate x2. vtx names them the other way round.
"""

import functools
import importlib
import importlib.metadata

import torch
from torch import Tensor

from .. import Call, Subject
from ._triton_packages import require_triton_device, skip_init

skip_init("vortex.ops")
hcs, hcm, hcl = (importlib.import_module(f"vortex.ops.{name}_interface") for name in ("hcs", "hcm", "hcl"))

subject = Subject("vtx", {"vtx": importlib.metadata.version("vtx")})

FFT_FROM_TAPS = 128  # From this length on, vtx's model convolves by FFT.


@subject.gated_convolution(layout="contiguous", single_rank=True, forward_only=True)
def fir(x1: Tensor, x2: Tensor, v: Tensor, taps: Tensor, call: Call) -> Tensor:
    require_triton_device(call)
    if taps.size(1) < FFT_FROM_TAPS:
        return hcs.hcs_conv(x2, x1, v, taps[:, None])
    # The FFT has twice as many points as there are tokens, so taps beyond the last token would wrap round.
    by_lag = taps.flip(1)[:, None, : v.size(2)].float()
    no_skip = by_lag.new_zeros(by_lag.size(0))
    return x1 * hcm.hcm_fft_conv(x2 * v, by_lag, no_skip, None)


def long_filter(rate: Tensor, residue: Tensor, tokens: int) -> Tensor:
    lags = torch.arange(tokens, dtype=torch.float32, device=rate.device)
    return hcl._hcl_compute_filter(residue, -rate, lags)[None]


# Tensors are hashed by identity, so the filter is built again for each new set of inputs.
kept_long_filter = functools.lru_cache(maxsize=1)(long_filter)


@subject.modal_filter(layout="contiguous", single_rank=True, forward_only=True)
def long(
    x1: Tensor, x2: Tensor, v: Tensor, rate: Tensor, residue: Tensor, bias: Tensor, call: Call
) -> Tensor:
    """Builds the filter from its modes in every step."""
    require_triton_device(call)
    tokens = v.size(2)
    return hcl.hcl_fft_conv(long_filter(rate, residue, tokens), x2 * v, x1, bias, tokens, 2 * tokens)


@subject.modal_filter(layout="contiguous", single_rank=True, forward_only=True)
def long_kept_filter(
    x1: Tensor, x2: Tensor, v: Tensor, rate: Tensor, residue: Tensor, bias: Tensor, call: Call
) -> Tensor:
    """Builds the filter once, outside the timed steps, as inference at a fixed length can."""
    require_triton_device(call)
    tokens = v.size(2)
    return hcl.hcl_fft_conv(kept_long_filter(rate, residue, tokens), x2 * v, x1, bias, tokens, 2 * tokens)
