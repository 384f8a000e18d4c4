"""Works out which rank holds each slot of the batch.

A slot is named by its index in the flattened batch. A *view* is a [rows, tokens] tensor of slots that stands
for a tensor that a model was given, with -1 wherever the step added padding of its own.
"""

from dataclasses import dataclass

import torch

from ..calls import Batch
from .batches import documents_of
from .offer import StepOffer
from .running import Run

ADDED = -1


def view_of(given: torch.Tensor, ids: torch.Tensor) -> torch.Tensor:
    """Returns the view for the token ids that a model was `given`. The batch's `ids` must all differ."""
    found = torch.atleast_2d(given)[..., None] == ids.flatten()
    view = found.int().argmax(-1).where(found.any(-1), ADDED)
    rows = view.div(ids.size(1), rounding_mode="floor")
    is_sequence_first = (rows.diff(dim=0) == 0).sum() > (rows.diff(dim=1) == 0).sum()
    return view.T if is_sequence_first else view


def has_distinct_ids(batch: Batch) -> bool:
    return bool(batch["input_ids"].unique().numel() == batch["input_ids"].numel())


def looked_up(values: torch.Tensor, view: torch.Tensor, added: int) -> torch.Tensor:
    """Returns the value of each slot in a view, with `added` for the step's own padding."""
    return values.flatten()[view].masked_fill(view == ADDED, added)


@dataclass(frozen=True, eq=False)
class Ownership:
    """Each tensor has a value for every slot of the batch."""

    rank: torch.Tensor
    place: torch.Tensor  # The slot's index in its rank's row.
    following: torch.Tensor  # The next slot in that row, or ADDED.
    first: torch.Tensor  # The first slot in that row.
    run: torch.Tensor  # Neighbouring slots share a number if they are also neighbours on a rank.
    half: torch.Tensor  # Whether the slot is in the second half of its rank's row.

    @staticmethod
    def of(views: list[tuple[int, torch.Tensor]], batch: Batch) -> "Ownership":
        """Takes pairs of a CP rank and one of its views."""
        ids = batch["input_ids"]
        table = torch.zeros(ids.numel(), 5, dtype=torch.int64)
        for rank, view in views:
            places = torch.arange(view.size(1)).expand_as(view)
            following = view.roll(-1, dims=1).masked_fill(places == view.size(1) - 1, ADDED)
            columns = [torch.full_like(view, rank), places, following, view[:, :1].expand_as(view)]
            table[view[view != ADDED]] = torch.stack([*columns, 2 * places // view.size(1)], -1)[
                view != ADDED
            ]
        ranks, places, following, first, half = table.T.reshape(5, *ids.shape)
        starts = following.roll(1, dims=1) != torch.arange(ids.numel()).view_as(ids)
        return Ownership(ranks, places, following, first, starts.cumsum(1), half)

    def pieces(self) -> list[torch.Tensor]:
        """Returns the different ways to cut the rows: into shards, into runs and into zigzag's chunks."""
        found: list[torch.Tensor] = []
        for numbers in (self.rank, self.run, 2 * self.run + self.half):
            together = numbers[:, :, None] == numbers[:, None]
            if not any(together.equal(one[:, :, None] == one[:, None]) for one in found):
                found.append(numbers)
        return found


def observed(ranks: list[Run], batch: Batch, cp: int) -> Ownership | None:
    """Looks for a module whose inputs on all the ranks hold every real token exactly once."""
    ids, is_real = batch["input_ids"], batch["attention_mask"].flatten().bool()
    if not has_distinct_ids(batch):
        return None
    for module in ranks[0].ids:
        views = [
            (n % cp, view_of(one, ids)) for n, run in enumerate(ranks) for one in run.ids.get(module, [])
        ]
        slots = torch.cat([view[view != ADDED] for _, view in views])
        if (slots.bincount(minlength=ids.numel())[is_real] == 1).all():
            return Ownership.of(views, batch)
    return None


def shard(slots: torch.Tensor, layout: str, cp: int, rank: int) -> torch.Tensor:
    """Returns one rank's part of a row or a document, after as little padding as the layout needs."""
    count = 2 * cp if layout == "zigzag" else cp
    slots = torch.nn.functional.pad(slots, (0, -len(slots) % count), value=ADDED)
    if layout == "striped":
        return slots[rank::cp]
    chunks = slots.chunk(count)
    return torch.cat([chunks[rank], chunks[-1 - rank]]) if layout == "zigzag" else chunks[rank]


def declared(layout: str, batch: Batch, cp: int, *, whole_pack: bool) -> Ownership:
    documents = documents_of(batch)
    views = []
    for row, own in zip(torch.arange(documents.numel()).view_as(documents), documents, strict=True):
        parts = [row] if whole_pack else [row[own == document] for document in own.unique()]
        views += [
            (rank, torch.cat([shard(one, layout, cp, rank) for one in parts])[None]) for rank in range(cp)
        ]
    return Ownership.of(views, batch)


def ownerships(offer: StepOffer, ranks: list[Run], batch: Batch, cp: int, *, packed: bool) -> list[Ownership]:
    """Returns what the ranks' token ids show or, if they show nothing, what the declared layout may mean."""
    if found := observed(ranks, batch, cp):
        return [found]
    ways = [True, False] if packed and not offer.whole_pack else [True]
    return [declared(offer.layout, batch, cp, whole_pack=way) for way in ways]
