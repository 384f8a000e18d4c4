"""Training steps that keep their gradients in different places, or that a newcomer might write by mistake."""

import os
import sys

import torch
import torch.distributed as dist
from cplab_subject import Subject
from torch import nn
from torch.distributed.device_mesh import DeviceMesh
from torch.distributed.fsdp import fully_shard
from torch.nn import functional

subject = Subject("odd")


def tokenwise(dropout=0.0, dtype=torch.float32, vocab=128):
    """No token sees another in this model, so any split of the tokens is correct."""
    layers = nn.Embedding(vocab, 16), nn.Linear(16, 24), nn.Dropout(dropout), nn.Tanh(), nn.Linear(24, vocab)
    return nn.Sequential(*layers).to(dtype)


def share_of(model, batch, call):
    ids, targets = (
        batch[name].tensor_split(call.cp, dim=1)[call.rank] for name in ("input_ids", "shift_labels")
    )
    total = functional.cross_entropy(model(ids).float().mT, targets, reduction="sum")
    return total / (batch["shift_labels"] != -100).sum()


def summed(tensor):
    dist.all_reduce(total := tensor.detach().clone())
    return total


def plain(model, batch, call, skipped=()):
    (share := share_of(model, batch, call)).backward()
    for name, parameter in model.named_parameters():
        if name not in skipped:
            dist.all_reduce(parameter.grad)
    return summed(share)


def offer(model=tokenwise, **options):
    return subject.step(model=model, layout="contiguous", **options)


@offer()
def ddp(model, batch, call):
    wrapped = nn.parallel.DistributedDataParallel(model)
    (call.cp * (share := share_of(wrapped, batch, call))).backward()
    return summed(share).item()


@offer()
def fsdp2(model, batch, call):
    fully_shard(model, mesh=DeviceMesh.from_group(call.group, "cpu"))
    (call.cp * (share := share_of(model, batch, call))).backward()
    loss = summed(share)
    return loss if call.rank == 0 else None


if "ZERO_STAGE" in os.environ:
    from cplab_subject.adapters._deepspeed_setup import deepspeed, join, preload, zero_config

    preload()

    @offer()
    def zero(model, batch, call):
        join()
        config = zero_config(1, 1)
        config["zero_optimization"]["stage"] = int(os.environ["ZERO_STAGE"])
        engine, *_ = deepspeed.initialize(
            model=model, optimizer=torch.optim.SGD(model.parameters()), config=config
        )
        engine.backward(call.cp * (share := share_of(engine, batch, call)))
        return summed(share)


@offer()
def returned(model, batch, call):
    share, parameters = share_of(model, batch, call), dict(model.named_parameters())
    return summed(share), dict(
        zip(parameters, map(summed, torch.autograd.grad(share, parameters.values())), strict=True)
    )


@offer(lambda: tokenwise(dtype=torch.bfloat16))
def bfloat16(model, batch, call):
    return plain(model, batch, call)


@offer(lambda: tokenwise(dropout=0.1))
def dropout(model, batch, call):
    return plain(model, batch, call)


@offer(lambda: tokenwise(vocab=4), vocab=4)
def shard_means_of_dna(model, batch, call):
    own = {name: values.chunk(call.cp, dim=1)[call.rank] for name, values in batch.items()}
    (loss := functional.cross_entropy(model(own["input_ids"]).mT, own["shift_labels"]) / call.cp).backward()
    for parameter in model.parameters():
        dist.all_reduce(parameter.grad)
    return summed(loss)


@offer()
def one_unreduced(model, batch, call):
    return plain(model, batch, call, skipped=["1.bias"])


@offer()
def one_doubled(model, batch, call):
    loss = plain(model, batch, call)
    model[1].weight.grad *= call.cp
    return loss


@offer()
def last_rank_differs(model, batch, call):
    loss = plain(model, batch, call)
    if call.cp > 1 and call.rank == call.cp - 1:
        model[0].weight.grad = None
    return loss


@offer()
def logs_its_share(model, batch, call):
    plain(model, batch, call)
    return share_of(model, batch, call)


@offer()
def no_backward(model, batch, call):
    return summed(share_of(model, batch, call))


@offer()
def no_return(model, batch, call):
    plain(model, batch, call)


@offer(lambda: tokenwise(vocab=20))
def small_vocabulary(model, batch, call):
    return plain(model, batch, call)


@offer()
def returns_text(model, batch, call):
    return "done"


@offer()
def typo(model, batch, call):
    return batch["tokens"]


@offer()
def needs_two_ranks(model, batch, call):
    assert call.cp > 1, "CP must be on"
    return plain(model, batch, call)


@offer()
def dies(model, batch, call):
    if call.rank == 1:
        sys.exit(7)
    return plain(model, batch, call)


if __name__ == "__main__":
    subject.serve()
