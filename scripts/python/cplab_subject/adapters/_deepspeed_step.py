"""A training step under DeepSpeed's Ulysses for Hugging Face models, with its engine and no trainer."""

from typing import Any

import torch
from torch.distributed.nn.functional import all_gather

from .. import Batch, Call, Unsupported
from ..gradients import gradients_of
from ..models import model_inputs, plain_step
from ..steps.offer import Gradients
from ._deepspeed_setup import contiguous_shards, deepspeed, join, preload, zero_config

preload()
ulysses = deepspeed.runtime.sequence_parallel.ulysses_sp


def step(
    model: Any, batch: Batch, call: Call, *, gathers_loss: bool
) -> torch.Tensor | tuple[torch.Tensor, Gradients]:
    """With `gathers_loss`, every rank differentiates the whole loss. Otherwise it takes only its share."""
    if call.cp == 1:
        return plain_step(model, batch, call)
    if (heads := getattr(model.config, "num_attention_heads", call.cp)) % call.cp != 0:
        raise Unsupported(
            f"Ulysses needs a number of heads that CP {call.cp} divides, and the model has {heads}"
        )
    join()
    rows = len(batch["labels"])
    groups = ulysses.UlyssesSPAttentionHF.register_with_transformers(
        model,
        core_attn_implementation=model.config._attn_implementation,
        sequence_parallel_size=call.cp,
        micro_batch_size=rows,
        seq_length_is_variable=True,
    )
    config = zero_config(rows, 1) | {"sequence_parallel_size": call.cp}
    optimizer = torch.optim.SGD(model.parameters())
    engine, *_ = deepspeed.initialize(model=model, optimizer=optimizer, config=config, mpu=groups)
    group = groups.get_sequence_parallel_group()
    loader = ulysses.UlyssesSPDataLoaderAdapter(
        [model_inputs(batch, call)], call.rank, group, call.cp, call.device
    )
    with contiguous_shards():
        inputs = {name: values.to(call.device) for name, values in next(loader).items()}
    labels = (batch["shift_labels"] != -100).sum()
    share = engine(**inputs, labels=inputs["shift_labels"], num_items_in_batch=labels, use_cache=False).loss
    loss = torch.stack(all_gather(share, group=group)).sum()
    engine.backward(loss if gathers_loss else share)
    return loss, gradients_of(engine)
