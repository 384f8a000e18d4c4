"""A training step under PyTorch's `context_parallel` and FSDP2, with no trainer around them."""

from typing import Any

import torch
import torch.distributed as dist
from torch.distributed.device_mesh import DeviceMesh
from torch.distributed.fsdp import fully_shard
from torch.distributed.tensor.experimental import context_parallel

from .. import Batch, Call, Unsupported
from ..models import plain_step
from ._cpu_ring import require_kernel


def step(model: Any, batch: Batch, call: Call) -> torch.Tensor:
    if not batch["attention_mask"][:, 0].all():
        raise Unsupported("context_parallel takes no attention mask, which left padding needs")
    if call.cp == 1:
        return plain_step(model, batch, call)
    require_kernel(model)
    fully_shard(model, mesh=DeviceMesh.from_group(dist.group.WORLD, call.device.type))
    mesh = DeviceMesh.from_group(call.group, call.device.type)
    labels = (batch["shift_labels"] != -100).sum()
    total = torch.zeros((), device=call.device)
    for rows in torch.arange(len(batch["labels"])).chunk(call.microbatches):
        inputs = {name: values[rows] for name, values in batch.items()}
        # Without a mask, a model would take the jump in a zigzag shard's positions for a document's edge.
        inputs["attention_mask"].fill_(1)
        buffers = list(inputs.values())
        with context_parallel(
            mesh, buffers=buffers, buffer_seq_dims=[1] * len(buffers), no_restore_buffers=set(buffers)
        ):
            # FSDP averages the gradients over the CP ranks, which each have only a share of the loss.
            loss = model(**inputs, num_items_in_batch=labels / call.cp, use_cache=False).loss
            loss.backward()
        total += loss.detach()
    dist.all_reduce(total)
    return total / dist.get_world_size()
