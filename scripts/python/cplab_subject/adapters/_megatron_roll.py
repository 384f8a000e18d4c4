"""A tiny model that predicts a second token by the rolls of Megatron-Core's multi-token prediction."""

import inspect
from typing import Any, Literal

import torch
from torch import Tensor, nn

from .. import Batch, Unsupported
from ..steps.batches import Shape
from ..steps.offer import ScriptWriter
from ..steps.scripts import literal, standalone, template
from ._megatron_steps import VOCAB, WIDTH, Shard, summed_loss, upstream

Rolled = Literal["embeddings", "ids"]


def import_prediction() -> Any:
    return upstream("transformer.multi_token_prediction")


def roll(tensor: Tensor, shard: Shard) -> Tensor:
    """Moves each token of a [rows, tokens] tensor one place to the left, across the ranks."""
    roll_tensor = import_prediction().roll_tensor
    parameters = inspect.signature(roll_tensor).parameters
    if "cp_group" not in parameters:
        raise Unsupported("in this release of Megatron-Core, multi-token prediction has no CP")
    if shard.packing is not None and "packed_seq_params" not in parameters:
        raise Unsupported("in this release of Megatron-Core, multi-token prediction takes no packs")
    packing = {} if shard.packing is None else {"packed_seq_params": shard.packing}
    return roll_tensor(tensor, shifts=-1, dims=-1, cp_group=shard.group, **packing)[0]


def roll_embeddings(embeddings: Tensor, shard: Shard) -> Tensor:
    """Rolls a [tokens, rows, width] tensor, as MultiTokenPredictionBlock does with its `decoder_input`."""
    function = getattr(import_prediction(), "roll_tensor_precomputed_embeddings", None)
    if function is None:
        raise Unsupported("in this release of Megatron-Core, multi-token prediction rolls no embeddings")
    return function(embeddings, shifts=-1, dims=0, cp_group=shard.group, packed_seq_params=shard.packing)


class TwoTokenModel(nn.Module):  # type: ignore[misc]
    """Predicts token t + 1 from token t, and token t + 2 from both. Only the rolls cross between ranks."""

    def __init__(self, rolled: Rolled) -> None:
        super().__init__()
        self.rolled = rolled
        self.embedding = nn.Embedding(VOCAB, WIDTH)
        self.projection = nn.Linear(2 * WIDTH, WIDTH)
        self.head = nn.Linear(WIDTH, VOCAB)

    def forward(self, shard: Shard) -> Tensor:
        hidden = self.embedding(shard.tokens).transpose(0, 1)
        if self.rolled == "embeddings":
            following = roll_embeddings(hidden, shard)
        else:
            following = self.embedding(roll(shard.tokens, shard)).transpose(0, 1)
        second = self.head(self.projection(torch.cat([hidden, following], dim=-1)))
        first_loss = summed_loss(self.head(hidden), shard.labels, shard.loss_mask)
        return first_loss + summed_loss(second, roll(shard.labels, shard), roll(shard.loss_mask, shard))


def roll_script(rolled: Rolled) -> ScriptWriter:
    following = {
        "embeddings": "mtp.roll_tensor_precomputed_embeddings(hidden, **where)",
        "ids": "model.embedding(roll(tokens).T)",
    }

    def write(shape: Shape, batch: Batch) -> str:
        body = template(
            "megatron_roll",
            seed=shape.seed,
            vocab=VOCAB,
            width=WIDTH,
            batch=literal(batch, "input_ids", "shift_labels"),
            lengths=shape.lengths if shape.packed else [shape.slots],
            packed=shape.packed,
            following=following[rolled],
        )
        return standalone(f"Megatron-Core's multi-token roll of {rolled}", body, shape)

    return write
