"""A small CP trainer into which you can plant each bug that `cplab verify` can name.

    cplab verify --subject examples/subjects/planted_step.py                            # It is correct.
    PLANT=local-positions+gradients-times-cp cplab verify --subject examples/subjects/planted_step.py

`+` plants several bugs together, and a comma starts another offer. Three more bugs are not on cplab's list:
`wrong-key-order`, `short-halo` and `doubled-mlp-gradient`.
"""

import os
from dataclasses import dataclass

import torch
import torch.distributed as dist
from cplab_subject import Batch, Call, Subject
from torch import Tensor, nn
from torch.distributed.nn.functional import all_reduce
from torch.nn import functional

VOCAB, WIDTH, HEADS, TAPS, WINDOW = 128, 32, 4, 3, 6
FILLERS = {"input_ids": 0, "labels": -100, "shift_labels": -100, "position_ids": 0, "attention_mask": 0}


@dataclass
class Context:
    """The whole batch, padded for the zigzag layout, and the columns that each rank holds."""

    call: Call
    bugs: set[str]
    batch: Batch
    columns: list[Tensor]

    @property
    def own(self) -> Tensor:
        return self.columns[self.call.rank]

    def gather(self, shard: Tensor, *, differentiable: bool = True) -> Tensor:
        """Returns the whole sequence, in token order."""
        spread = torch.cat([torch.zeros_like(shard)] * self.call.cp, dim=1).index_copy(1, self.own, shard)
        whole = all_reduce(spread, group=self.call.group)
        return whole if differentiable else whole.detach().index_copy(1, self.own, shard)


def rotated(x: Tensor, positions: Tensor) -> Tensor:
    angles = positions[:, :, None, None] * 100.0 ** -torch.linspace(0, 1, x.size(-1) // 2, device=x.device)
    first, second = x.chunk(2, dim=-1)
    return torch.cat(
        [first * angles.cos() - second * angles.sin(), second * angles.cos() + first * angles.sin()], -1
    )


class Attention(nn.Module):  # type: ignore[misc]
    def __init__(self, window: int | None) -> None:
        super().__init__()
        self.window = window
        self.qkv = nn.Linear(WIDTH, 3 * WIDTH)
        self.out = nn.Linear(WIDTH, WIDTH)

    def mask(self, context: Context) -> Tensor:
        bugs, own, batch = context.bugs, context.own, context.batch
        keys = torch.arange(batch["input_ids"].size(1), device=own.device)
        distance = (own[:, None] - keys)[None]
        documents = (batch["position_ids"] == 0).cumsum(1)
        mask = distance >= 0
        if self.window and "window-ignored" not in bugs:
            mask = mask & (distance < self.window)
        if "documents-ignored" not in bugs:
            mask = mask & (documents[:, own, None] == documents[:, None])
        if "padding-ignored" not in bugs:
            mask = mask & batch["attention_mask"].bool()[:, None]
        if "shard-attends-to-itself" in bugs:
            mask = mask & torch.isin(keys, own)
        return (mask | (distance == 0))[:, None]

    def forward(self, x: Tensor, context: Context) -> Tensor:
        positions = context.batch["position_ids"][:, context.own]
        if "local-positions" in context.bugs:
            positions = torch.arange(x.size(1), device=x.device)[None]
        q, k, v = self.qkv(x).unflatten(-1, (3, HEADS, -1)).unbind(2)
        q, k = rotated(q, positions), rotated(k, positions)
        k, v = (
            context.gather(one, differentiable="key-gradients-lost" not in context.bugs) for one in (k, v)
        )
        if "wrong-key-order" in context.bugs:
            k, v = (one[:, torch.cat(context.columns)] for one in (k, v))
        by_head = (one.transpose(1, 2) for one in (q, k, v))
        return self.out(
            functional.scaled_dot_product_attention(*by_head, self.mask(context)).transpose(1, 2).flatten(2)
        )


class Convolution(nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.taps = nn.Conv1d(WIDTH, WIDTH, TAPS, padding=TAPS - 1, groups=WIDTH)

    def convolve(self, x: Tensor) -> Tensor:
        return self.taps(x.mT)[..., : x.size(1)].mT

    def forward(self, x: Tensor, context: Context) -> Tensor:
        if "state-restarts" in context.bugs:
            return self.convolve(x)
        whole = context.gather(x)
        if "short-halo" in context.bugs:
            whole = whole.index_fill(1, (context.own[:1] - 2).clamp(min=0), 0)
        return self.convolve(whole)[:, context.own]


class Block(nn.Module):  # type: ignore[misc]
    def __init__(self, mixer: nn.Module) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(WIDTH)
        self.mixer = mixer
        self.mlp = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 64), nn.SiLU(), nn.Linear(64, WIDTH))

    def forward(self, x: Tensor, context: Context) -> Tensor:
        x = x + self.mixer(self.norm(x), context)
        update = self.mlp(x)
        return x + (2 * update - update.detach() if "doubled-mlp-gradient" in context.bugs else update)


class Model(nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.embedding = nn.Embedding(VOCAB, WIDTH)
        self.blocks = nn.ModuleList(map(Block, [Attention(WINDOW), Convolution(), Attention(None)]))
        self.head = nn.Linear(WIDTH, VOCAB)

    def forward(self, ids: Tensor, context: Context) -> Tensor:
        x = self.embedding(ids)
        for block in self.blocks:
            x = block(x, context)
        return self.head(x)


def context_for(batch: Batch, call: Call, bugs: set[str]) -> Context:
    padding = -batch["input_ids"].size(1) % (2 * call.cp)
    batch = {
        name: functional.pad(batch[name], (0, padding), value=filler) for name, filler in FILLERS.items()
    }
    chunks = torch.arange(batch["input_ids"].size(1), device=call.device).chunk(2 * call.cp)
    return Context(
        call, bugs, batch, [torch.cat([chunks[rank], chunks[-1 - rank]]) for rank in range(call.cp)]
    )


def train(model: Model, batch: Batch, call: Call, bugs: set[str]) -> Tensor:
    labels = (batch["shift_labels"] != -100).sum()
    loss = torch.zeros((), device=call.device)
    for rows in torch.arange(len(batch["labels"])).chunk(call.microbatches):
        context = context_for({name: values[rows] for name, values in batch.items()}, call, bugs)
        targets = context.batch["shift_labels"][:, context.own]
        if "labels-shifted-after-sharding" in bugs:
            targets = functional.pad(context.batch["labels"][:, context.own][:, 1:], (0, 1), value=-100)
        logits = model(context.batch["input_ids"][:, context.own], context)
        divisor = call.cp * (targets != -100).sum().clamp(min=1) if "mean-of-shard-means" in bugs else labels
        share = functional.cross_entropy(logits.mT, targets, reduction="sum") / divisor
        share.backward()
        loss += share.detach()
    # The ranks of a CP group have shares of one loss, and the replicas have losses of their own.
    scale = call.cp ** (("gradients-times-cp" in bugs) - ("gradients-over-cp" in bugs)) / call.dp
    for parameter in model.parameters():
        parameter.grad *= scale
        if "gradients-not-reduced" not in bugs:
            dist.all_reduce(parameter.grad)
    dist.all_reduce(loss)
    return loss / call.dp


subject = Subject("planted")


def offer(planted: str) -> None:
    def step(model: Model, batch: Batch, call: Call) -> Tensor:
        return train(model, batch, call, set(planted.split("+")) if call.cp > 1 else set())

    step.__name__ = planted.replace("+", ".") or "step"
    subject.step(model=Model, layout="zigzag", features=["packs", "microbatches", "data-parallel"])(step)


for planted in os.environ.get("PLANT", "").split(","):
    offer(planted)
subject.serve()
