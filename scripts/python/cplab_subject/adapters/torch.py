"""PyTorch's own context parallelism: its sharding and load balancers, ring attention and a whole step."""

from typing import Any

import torch
import torch._dynamo  # Sharding imports it on first use, which would be after every restart.
from torch.distributed.device_mesh import DeviceMesh
from torch.distributed.tensor.experimental._context_parallel import _attention as upstream
from torch.distributed.tensor.experimental._context_parallel import _load_balancer as balancers

from .. import Batch, Call, Subject, Unsupported
from ..calls import DEVICE
from . import _cpu_ring
from ._model_steps import model_for, step_options

tiny = model_for("step")
subject = Subject("torch", tiny.versions() if tiny else {}, model=tiny.description() if tiny else None)

FIELDS = ("tokens", "labels", "position_ids", "loss_mask")
TOKEN_AXIS = 2  # Of attention's inputs, as PyTorch has them.


def split(batch: Batch, call: Call, balancer: object) -> Batch:
    mesh = DeviceMesh.from_group(call.group, call.device.type)
    shards = upstream._context_parallel_shard(
        mesh, [batch[name] for name in FIELDS], [1] * len(FIELDS), balancer
    )
    return dict(zip(FIELDS, shards, strict=True))


@subject.sharding(layout="contiguous", whole_pack=True, features=["packs"])
def shard(batch: Batch, call: Call) -> Batch:
    return split(batch, call, None)


@subject.sharding(layout="zigzag", whole_pack=True, features=["packs"])
def head_tail(batch: Batch, call: Call) -> Batch:
    return split(batch, call, balancers._HeadTailLoadBalancer(batch["tokens"].size(1), call.cp, call.device))


@subject.sharding(layout="zigzag", features=["packs"])
def per_document(batch: Batch, call: Call) -> Batch:
    rows, width = batch["tokens"].shape
    lengths = batch["cu_seqlens_padded"].diff().tolist() if call.packed else [width]
    return split(
        batch, call, balancers._PerDocumentHeadTailLoadBalancer([lengths] * rows, call.cp, call.device)
    )


class CpuRing(torch.autograd.Function):  # type: ignore[misc]
    """Runs PyTorch's ring attention on the CPU kernel. PyTorch itself registers it only for CUDA."""

    @staticmethod
    def forward(state: Any, q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, call: Call) -> torch.Tensor:
        kernel = torch.ops.aten._scaled_dot_product_flash_attention_for_cpu
        out, lse = upstream._templated_ring_attention(
            call.group, TOKEN_AXIS, kernel, q, k, v, is_causal=call.causal
        )
        state.save_for_backward(q, k, v, out, lse)
        state.call = call
        return out

    @staticmethod
    def backward(state: Any, grad: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        kernel = torch.ops.aten._scaled_dot_product_flash_attention_for_cpu_backward
        call = state.call
        gradients = upstream._templated_ring_attention_backward(
            call.group,
            TOKEN_AXIS,
            kernel,
            grad,
            "grad_out",
            *state.saved_tensors,
            is_causal=call.causal,
            dropout_p=0.0,
        )
        return (*gradients, None)


def attend(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, call: Call, *, balanced: bool) -> torch.Tensor:
    if call.device.type != "cpu":
        raise Unsupported("this adapter gives the ring the CPU's kernel")
    upstream._cp_options.enable_load_balance = balanced
    return CpuRing.apply(*(x.transpose(1, 2).contiguous() for x in (q, k, v)), call).transpose(1, 2)


@subject.attention(layout="zigzag", strategy="ring", features=["grouped-heads"])
def ring(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, call: Call) -> torch.Tensor:
    return attend(q, k, v, call, balanced=True)


@subject.attention(layout="contiguous", strategy="ring", features=["grouped-heads", "full"])
def unbalanced_ring(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, call: Call) -> torch.Tensor:
    return attend(q, k, v, call, balanced=False)


if tiny:
    from . import _torch_step

    if DEVICE == "cpu":
        _cpu_ring.install()


@subject.step(
    layout="zigzag",
    features=["microbatches", "data-parallel"],
    shims=[_cpu_ring.SHIM] if DEVICE == "cpu" else [],
    **step_options(tiny, "one step under context_parallel", "torch_step"),
)
def step(model: Any, batch: Batch, call: Call) -> torch.Tensor:
    return _torch_step.step(model, batch, call)
