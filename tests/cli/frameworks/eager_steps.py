"""A trainer in another style than the example's, with contiguous shards and checkpointed layers.

It is sequence-first, shards its own input, masks its own scores, slices a table of positions, and runs a GRU
on the gathered sequence. Each offer has the bugs that its name lists.
"""

import torch
import torch.distributed as dist
from cplab_subject import Subject
from torch import nn
from torch.distributed.nn.functional import all_reduce
from torch.utils.checkpoint import checkpoint

WIDTH = 16


def gathered(x, call, differentiable=True):
    parts = [x if rank == call.rank else torch.zeros_like(x) for rank in range(call.cp)]
    whole = all_reduce(torch.cat(parts))
    return whole if differentiable else whole.detach() + torch.cat(parts) - torch.cat(parts).detach()


class Windowed(nn.Module):
    window = 5

    def __init__(self):
        super().__init__()
        self.qkv = nn.Linear(WIDTH, 3 * WIDTH)

    def forward(self, x, call, bugs):
        own = type(self).__name__.lower()
        q, k, v = self.qkv(x).chunk(3, dim=-1)
        first = call.rank * len(x)
        if f"{own}-itself" in bugs:
            first = 0
        else:
            k, v = (gathered(one, call, f"{own}-keys" not in bugs) for one in (k, v))
        distance = first + torch.arange(len(q))[:, None] - torch.arange(len(k))
        scores = torch.einsum("qbd,kbd->bqk", q, k).masked_fill(distance < 0, -torch.inf)
        if "window" not in bugs:
            scores += torch.where(distance < self.window, 0, -1e9)
        return x + torch.einsum("bqk,kbd->qbd", scores.softmax(-1), v)


class Full(Windowed):
    window = 1000


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.gru = nn.GRU(WIDTH, WIDTH)

    def forward(self, x, call, bugs):
        return x + (
            self.gru(x)[0] if "state" in bugs else self.gru(gathered(x, call))[0].chunk(call.cp)[call.rank]
        )


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding = nn.Embedding(8, WIDTH)
        self.table = nn.Parameter(torch.randn(100, WIDTH))
        self.layers = nn.ModuleList([Windowed(), Recurrent(), Full()])
        self.head = nn.Linear(WIDTH, 8)

    def forward(self, ids, call, bugs):
        x = self.embedding(ids.T.chunk(call.cp)[call.rank])
        first = 0 if "positions" in bugs else call.rank * len(x)
        x = x + self.table[first : first + len(x), None]
        for layer in self.layers:
            x = checkpoint(layer, x, call, bugs, use_reentrant=False)
        return self.head(x)


def step_with(planted):
    def step(model, batch, call):
        bugs = planted.split(".") if call.cp > 1 else []
        targets = batch["shift_labels"].T.chunk(call.cp)[call.rank]
        total = nn.functional.cross_entropy(
            model(batch["input_ids"], call, bugs).mT, targets, reduction="sum"
        )
        loss = all_reduce(total) / (batch["shift_labels"] != -100).sum()
        loss.backward()
        for parameter in model.parameters():
            dist.all_reduce(parameter.grad)
            parameter.grad /= call.cp
        if "twice" in bugs:
            dist.all_reduce(model.embedding.weight.grad)
        return loss

    step.__name__ = planted
    return step


subject = Subject("eager")
for planted in (
    "right",
    "positions",
    "window",
    "state",
    "full-keys",
    "windowed-itself",
    "positions.state",
    "twice",
):
    subject.step(model=Model, layout="contiguous", vocab=8)(step_with(planted))
subject.serve()
