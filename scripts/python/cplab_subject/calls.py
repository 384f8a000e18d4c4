"""Carries out one request: joins the process group, calls the function and saves its result."""

import os
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import torch
import torch.distributed as dist
from torch.testing._internal.distributed.fake_pg import FakeStore

from . import tensors
from .errors import WrongReturnError
from .wire import Message

Batch = dict[str, torch.Tensor]

OPERANDS = {"attention": ("q", "k", "v"), "convolution": ("x", "filter")}


@dataclass(frozen=True)
class Call:
    """Describes the CP group and the batch. It is the last argument of every offered function."""

    cp: int
    rank: int
    device: torch.device
    group: dist.ProcessGroup
    """The CP group, which is also the world. In a sharding function it is a fake that cannot communicate."""

    packed: bool = False
    cu_seqlens: torch.Tensor | None = None
    """Running totals of the real tokens in each row or packed document, on all ranks together."""

    cu_seqlens_padded: torch.Tensor | None = None
    causal: bool = True
    window: int | None = None
    """For sliding-window attention, how many keys a query sees, including its own."""


def device_for(request: Message) -> torch.device:
    if request["device"] == "cpu":
        return torch.device("cpu")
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


def shard(function: Callable[..., Any], request: Message) -> Message:
    device = device_for(request)
    if dist.is_initialized():
        dist.destroy_process_group()
    dist.init_process_group("fake", store=FakeStore(), rank=request["rank"], world_size=request["cp"])
    batch = tensors.load(request["input"], device)
    changed = function(batch, call_for(request, device, batch))
    if changed is not None and not isinstance(changed, Mapping):
        raise WrongReturnError(function.__name__, changed, "a dictionary of tensors")
    # As in a dictionary that is changed in place, what the function does not return stays as it is.
    batch.update(changed or {})
    tensors.save(request["output"], {name: value for name, value in batch.items() if torch.is_tensor(value)})
    return {}


def timed(step: Callable[[], object], device: torch.device) -> float:
    def finish() -> float:
        if device.type == "cuda":
            torch.cuda.synchronize()
        return time.perf_counter()

    dist.barrier()
    start = finish()
    step()
    return finish() - start


def operate(function: Callable[..., Any], request: Message) -> Message:
    device = device_for(request)
    if not dist.is_initialized():
        os.environ.setdefault("GLOO_SOCKET_IFNAME", "lo")
        os.environ.update(
            RANK=str(request["rank"]), LOCAL_RANK=str(request["rank"]), WORLD_SIZE=str(request["cp"])
        )
        store = dist.FileStore(request["store"], request["cp"])
        backend = "gloo" if device.type == "cpu" else "nccl"
        dist.init_process_group(backend, store=store, rank=request["rank"], world_size=request["cp"])
    inputs = tensors.load(request["input"], device)
    call = call_for(request, device, inputs)
    backward = "grad_output" in inputs
    leaves = {name: inputs[name].requires_grad_(backward) for name in OPERANDS[request["op"]]}

    def step() -> Batch:
        for leaf in leaves.values():
            leaf.grad = None
        output = function(*leaves.values(), call)
        if not isinstance(output, torch.Tensor):
            raise WrongReturnError(function.__name__, output, "one tensor")
        if backward and output.shape == inputs["grad_output"].shape:
            output.backward(inputs["grad_output"])
        return {"output": output} | {
            f"grad.{name}": x.grad for name, x in leaves.items() if x.grad is not None
        }

    tensors.save(request["output"], step())
    return {"seconds": [timed(step, device) for _ in range(request.get("repeat", 0))]}
