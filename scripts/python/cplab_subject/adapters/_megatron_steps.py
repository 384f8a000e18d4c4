"""Runs a training step around one part of Megatron-Core: it pads, shards, takes the loss and reduces.

A whole GPT model is out of reach, since its attention needs TransformerEngine under CP.
"""

import importlib
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any
from unittest import mock

import torch
import torch.distributed as dist
from torch import Tensor
from torch.nn import functional

from .. import Batch, Call, Unsupported
from ..calls import DEVICE
from ..steps.batches import NO_LABEL

VOCAB, WIDTH = 128, 32

DEVICE_SHIM = "torch.cuda.current_device() names the CPU, since Megatron-Core makes its tensors there."

Split = Callable[[Batch, Call], Batch]


@dataclass(frozen=True)
class Shard:
    """Holds one rank's part of a batch. Each tensor is [rows, tokens], and the labels are shifted."""

    tokens: Tensor
    labels: Tensor
    loss_mask: Tensor
    packing: Any  # A PackedSeqParams, or None if the rows are not packed.
    group: dist.ProcessGroup


def upstream(name: str) -> Any:
    """Imports a module of Megatron-Core that some releases lack, or that needs another package."""
    try:
        return importlib.import_module(f"megatron.core.{name}")
    except ModuleNotFoundError as error:
        if (error.name or "").startswith("megatron"):
            raise Unsupported(f"this release of Megatron-Core has no {name}") from error
        raise Unsupported(f"Megatron-Core's {name} needs the package {error.name}") from error


def on_this_device() -> AbstractContextManager[Any]:
    return mock.patch("torch.cuda.current_device", return_value="cpu") if DEVICE == "cpu" else nullcontext()


def packing_of(lengths: list[int], slots: list[int], device: torch.device) -> Any:
    real, padded = (torch.tensor([0, *sizes], device=device).cumsum(0).int() for sizes in (lengths, slots))
    return upstream("packed_seq_params").PackedSeqParams(
        qkv_format="thd",
        cu_seqlens_q=real,
        cu_seqlens_kv=real,
        cu_seqlens_q_padded=padded,
        cu_seqlens_kv_padded=padded,
        max_seqlen_q=max(slots),
        max_seqlen_kv=max(slots),
    )


def shard_of(batch: Batch, call: Call, split: Split) -> Shard:
    """Pads each row or document to a multiple of 2 * CP, which Megatron leaves to the dataset, and splits it.

    A pack is split one document at a time, since Megatron needs TransformerEngine to split a whole one.
    """
    if not batch["attention_mask"][:, 0].all():
        raise Unsupported("Megatron-Core takes padding only on the right")
    targets = batch["shift_labels"]
    whole = {
        "tokens": batch["input_ids"],
        "labels": targets.clamp(min=0),
        "loss_mask": (targets != NO_LABEL).float(),
    }
    assert call.cu_seqlens is not None
    lengths = call.cu_seqlens.diff().tolist() if call.packed else [targets.size(1)]
    slots = [length + (-length % (2 * call.cp) if call.cp > 1 else 0) for length in lengths]
    parts = []
    for index, (length, size) in enumerate(zip(lengths, slots, strict=True)):
        padded = {
            name: functional.pad(values.split(lengths, dim=1)[index], (0, size - length))
            for name, values in whole.items()
        }
        parts.append(split(padded, call))
    own = {name: torch.cat([part[name] for part in parts], dim=1) for name in whole}
    return Shard(
        **own, packing=packing_of(lengths, slots, call.device) if call.packed else None, group=call.group
    )


def summed_loss(logits: Tensor, labels: Tensor, loss_mask: Tensor) -> Tensor:
    """The logits are [tokens, rows, vocabulary], in the order of Megatron's activations."""
    return (functional.cross_entropy(logits.permute(1, 2, 0), labels, reduction="none") * loss_mask).sum()


def train(model: Any, batch: Batch, call: Call, split: Split) -> Tensor:
    """Runs a model that returns its shard's summed loss. The ranks' shares of the mean loss are added up."""
    with on_this_device():
        loss = model(shard_of(batch, call, split)) / (batch["shift_labels"] != NO_LABEL).sum()
        loss.backward()
    total = loss.detach()
    for tensor in (total, *(one.grad for one in model.parameters())):
        dist.all_reduce(tensor, group=call.group)
    return total
