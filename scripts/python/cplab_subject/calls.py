"""Describes a request to the function that it is for, and carries out requests to shard a batch."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import torch
import torch.distributed as dist
from torch.testing._internal.distributed.fake_pg import FakeStore

from . import tensors
from .errors import Unsupported, WrongReturnError
from .wire import Message

Batch = dict[str, torch.Tensor]

DEVICE = os.environ.get("CPLAB_DEVICE", "cpu")
"""The value of --device, for what a subject must decide before its first request."""


@dataclass(frozen=True)
class Call:
    """Describes the CP group and the batch. It is the last argument of every offered function."""

    cp: int
    rank: int
    device: torch.device
    group: dist.ProcessGroup
    """The CP group, which is the world if `dp` is 1. A sharding or single-rank function gets a fake one."""

    packed: bool = False
    cu_seqlens: torch.Tensor | None = None
    """Running totals of the real tokens in each row or packed document, on all ranks together."""

    cu_seqlens_padded: torch.Tensor | None = None
    causal: bool = True
    window: int | None = None
    """For sliding-window attention, how many keys a query sees, including its own."""

    microbatches: int = 1
    """For a training step, into how many equal parts it is to split the batch's rows."""

    dp: int = 1
    """For a training step, the number of data-parallel replicas. Each has its own batch and CP group."""

    dp_rank: int = 0
    dp_group: dist.ProcessGroup | None = None


def device_for(request: Message) -> torch.device:
    if request["device"] == "cpu":
        return torch.device("cpu")
    if request["op"] != "shard" and request["cp"] > (gpus := torch.cuda.device_count()):
        raise Unsupported(f"CP {request['cp']} needs a GPU for each rank, and the subject sees {gpus}")
    torch.cuda.set_device(0 if request["op"] == "shard" else request["rank"])
    return torch.device("cuda", torch.cuda.current_device())


def call_for(request: Message, device: torch.device, inputs: Batch) -> Call:
    return Call(
        cp=request["cp"],
        rank=request["rank"],
        device=device,
        group=dist.group.WORLD,
        packed=request.get("packed", "cu_seqlens" in inputs),
        cu_seqlens=inputs.get("cu_seqlens"),
        cu_seqlens_padded=inputs.get("cu_seqlens_padded"),
        causal=request.get("mask") != "full",
        window=request.get("window"),
    )


def join_fake_group(request: Message) -> None:
    """Makes a process group that has the request's rank and size, and cannot communicate."""
    if dist.is_initialized():
        dist.destroy_process_group()
    dist.init_process_group("fake", store=FakeStore(), rank=request["rank"], world_size=request["cp"])


def join_group(request: Message, device: torch.device) -> None:
    os.environ.setdefault("GLOO_SOCKET_IFNAME", "lo")
    for prefix in ("", "LOCAL_"):
        os.environ.update({f"{prefix}RANK": str(request["rank"]), f"{prefix}WORLD_SIZE": str(request["cp"])})
    store = dist.FileStore(request["store"], request["cp"])
    backend = "gloo" if device.type == "cpu" else "nccl"
    dist.init_process_group(backend, store=store, rank=request["rank"], world_size=request["cp"])


def shard(function: Callable[..., Any], request: Message) -> Message:
    device = device_for(request)
    join_fake_group(request)
    batch = tensors.load(request["input"], device)
    changed = function(batch, call_for(request, device, batch))
    if changed is not None and not isinstance(changed, Mapping):
        raise WrongReturnError(function.__name__, changed, "a dictionary of tensors")
    # As in a dictionary that is changed in place, what the function does not return stays as it is.
    batch.update(changed or {})
    tensors.save(request["output"], {name: value for name, value in batch.items() if torch.is_tensor(value)})
    return {}
