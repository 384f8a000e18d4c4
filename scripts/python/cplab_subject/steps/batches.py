"""Builds a trial's batch. Every process builds the same one from the request."""

import zlib
from dataclasses import dataclass, fields

import torch

from ..calls import Batch
from ..wire import Message

NO_LABEL = -100

# Models and collators keep the first ids for padding and for a text's start and end.
SPECIAL_IDS = 3


@dataclass(frozen=True)
class Shape:
    """A trial, as its request has it. `lengths` and `prompts` are those of one data-parallel replica."""

    cp: int
    dp: int
    seed: int
    lengths: list[int]
    prompts: list[int]
    packed: bool
    slots: int
    padding: str
    microbatches: int
    window: int | None

    @staticmethod
    def of(request: Message) -> "Shape":
        complete: Message = {"window": None} | request
        return Shape(*(complete[field.name] for field in fields(Shape)))

    @property
    def rows(self) -> int:
        return 1 if self.packed else len(self.lengths)


def draw_ids(shape: Shape, vocab: int) -> torch.Tensor:
    """Draws an id for every slot, padding included. They all differ if the vocabulary is large enough."""
    generator = torch.Generator().manual_seed(shape.seed ^ zlib.crc32(repr(shape.lengths).encode()))
    first = SPECIAL_IDS if vocab > 4 * SPECIAL_IDS else 0
    count = shape.dp * shape.rows * shape.slots
    if count <= vocab - first:
        ids = first + torch.randperm(vocab - first, generator=generator)[:count]
    else:
        ids = torch.randint(first, vocab, (count,), generator=generator)
    return ids.view(-1, shape.slots)


def make_batch(shape: Shape, vocab: int) -> Batch:
    """Returns the rows of all the replicas, one replica after another.

    As in a Hugging Face collator's batch, positions count from the start of a row, whichever side its padding
    is on, and restart at each document of a pack. The first token of a row or a document has no label.
    """
    is_real = torch.zeros(shape.rows, shape.slots, dtype=torch.bool)
    has_label = is_real.clone()
    positions = torch.arange(shape.slots).repeat(shape.rows, 1)
    end = 0
    for index, (length, prompt) in enumerate(zip(shape.lengths, shape.prompts, strict=True)):
        row = 0 if shape.packed else index
        start = end if shape.packed else shape.slots - length if shape.padding == "left" else 0
        end = start + length
        is_real[row, start:end] = True
        has_label[row, start + max(prompt, 1) : end] = True
        if shape.packed:
            positions[row, start:end] = torch.arange(length)
    ids = draw_ids(shape, vocab)
    labels = ids.where(has_label.repeat(shape.dp, 1), NO_LABEL)
    return {
        "input_ids": ids,
        "labels": labels,
        "shift_labels": labels.roll(-1, dims=1),
        "position_ids": positions.repeat(shape.dp, 1),
        "attention_mask": is_real.long().repeat(shape.dp, 1),
    }


def with_targets(batch: Batch, targets: torch.Tensor) -> Batch:
    """Returns the batch with these shifted labels, in both of the forms that a step may read."""
    labels = targets.roll(1, dims=1)
    labels[:, 0] = NO_LABEL
    return batch | {"labels": labels, "shift_labels": targets}


def as_one_document(batch: Batch) -> Batch:
    rows, slots = batch["input_ids"].shape
    return batch | {"position_ids": torch.arange(slots).repeat(rows, 1)}


def without_padding(batch: Batch) -> Batch:
    return batch | {"attention_mask": torch.ones_like(batch["attention_mask"])}


def documents_of(batch: Batch) -> torch.Tensor:
    """Numbers the document of each slot. No two rows share a number."""
    starts = batch["position_ids"] == 0
    starts[:, 0] = True
    return starts.flatten().cumsum(0).view_as(starts) - 1


def boundaries_of(batch: Batch) -> tuple[torch.Tensor, torch.Tensor]:
    """Returns cu_seqlens and cu_seqlens_padded, which run through all the rows."""
    documents = documents_of(batch).flatten()
    tokens, slots = documents.bincount(batch["attention_mask"].flatten()), documents.bincount()
    real, padded = (torch.nn.functional.pad(sizes.cumsum(0), (1, 0)).int() for sizes in (tokens, slots))
    return real, padded
