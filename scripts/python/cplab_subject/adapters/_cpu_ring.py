"""Lets PyTorch's `context_parallel` run on a CPU. PyTorch registers its ring only for the CUDA kernels."""

from typing import Any

import torch
from torch.distributed.tensor import DTensor
from torch.distributed.tensor.experimental._context_parallel import _attention as upstream

from ..calls import DEVICE
from ..errors import Unsupported

SHIM = (
    "PyTorch's ring attention is given the CPU's flash kernel, in place of its handler for the CUDA kernels."
)

TOKEN_AXIS = 2
FORWARD = torch.ops.aten._scaled_dot_product_flash_attention_for_cpu.default
BACKWARD = torch.ops.aten._scaled_dot_product_flash_attention_for_cpu_backward.default


def ring(kernel: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, ...]:
    named = dict(zip((one.name for one in kernel._schema.arguments), args, strict=False)) | kwargs
    local = {name: one.to_local() if isinstance(one, DTensor) else one for name, one in named.items()}
    local.setdefault("is_causal", False)
    mesh = args[0].device_mesh
    if kernel is FORWARD:
        results = upstream._templated_ring_attention(mesh.get_group(), TOKEN_AXIS, kernel, **local)
    else:
        results = upstream._templated_ring_attention_backward(
            mesh.get_group(), TOKEN_AXIS, kernel, grad_out_name="grad_out", **local
        )
    return tuple(DTensor.from_local(one, mesh, args[0].placements, run_check=False) for one in results)


def require_kernel(model: Any) -> None:
    values, keys = (getattr(model.config, name, None) for name in ("v_head_dim", "qk_head_dim"))
    if DEVICE == "cpu" and values and keys and values != keys:
        raise Unsupported(
            "the CPU's flash kernel needs keys and values of one size, so this model needs a GPU"
        )


def install() -> None:
    upstream.custom_ops.update({FORWARD: ring, BACKWARD: ring})
