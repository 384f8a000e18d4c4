"""A subject with one offer for each way to go wrong."""

import os
import signal
import threading
from itertools import pairwise

import torch
import torch.distributed as dist
from cplab_subject import Subject, Unsupported
from torch.nn import functional

subject = Subject("faulty")
sharding = subject.sharding(layout="zigzag", features=["packs", "attention-mask"])
FIELDS = ("tokens", "labels", "position_ids", "loss_mask")
calls = []
cached = {}


def own_slots(batch, call, rank=None):
    rank = call.rank if rank is None else rank
    bounds = batch["cu_seqlens_padded"].tolist() if call.packed else [0, batch["tokens"].size(1)]
    slots = []
    for first, last in pairwise(bounds):
        size = (last - first) // (2 * call.cp)
        for chunk in (rank, 2 * call.cp - 1 - rank):
            slots += range(first + chunk * size, first + (chunk + 1) * size)
    return torch.tensor(slots, dtype=torch.long)


@sharding
def drops_tails(batch, call):
    return {name: batch[name][:, own_slots(batch, call)] for name in FIELDS}


@sharding
def always_rank_zero(batch, call):
    return {name: batch[name][:, own_slots(batch, call, 0)] for name in FIELDS}


@sharding
def contiguous(batch, call):
    return {name: batch[name].chunk(call.cp, 1)[call.rank] for name in FIELDS}


@sharding
def shifts_after_cut(batch, call):
    own = drops_tails(batch, call)
    return own | {"labels": own["tokens"].roll(-1, 1)}


@sharding
def local_positions(batch, call):
    own = drops_tails(batch, call)
    return own | {"position_ids": torch.arange(own["tokens"].size(1))[None]}


@sharding
def counts_all(batch, call):
    own = drops_tails(batch, call)
    return own | {"loss_mask": torch.ones_like(own["loss_mask"])}


@sharding
def counts_padding(batch, call):
    own = drops_tails(batch, call)
    return own | {"loss_mask": own["loss_mask"].masked_fill(own["tokens"] == 0, 1)}


@sharding
def forgets_labels(batch, call):
    return drops_tails(batch, call) | {"labels": batch["labels"]}


@sharding
def divides_boundaries(batch, call):
    return drops_tails(batch, call) | {"cu_seqlens": batch["cu_seqlens"] // call.cp}


@sharding
def cuts_mask_contiguously(batch, call):
    return drops_tails(batch, call) | {"attention_mask": batch["attention_mask"].chunk(call.cp, 2)[call.rank]}


@sharding
def declines(batch, call):
    raise Unsupported("not today")


@sharding
def refuses(batch, call):
    assert call.cp > 100


@sharding
def crashes(batch, call):
    batch["tokens"].view(7, 11)


@sharding
def segfaults(batch, call):
    os.kill(os.getpid(), signal.SIGSEGV)


@sharding
def keeps_state(batch, call):
    """A bad batch spoils every later one, until it is restarted."""
    print("what a function prints is no answer")
    calls.append(batch["tokens"].size(1) % 2)
    if any(calls):
        crashes(batch, call)
    return drops_tails(batch, call)


@sharding
def caches_its_slots(batch, call):
    if call.rank not in cached:
        cached[call.rank] = own_slots(batch, call)
    return {name: batch[name][:, cached[call.rank]] for name in FIELDS}


@sharding
def gives_a_tuple(batch, call):
    return tuple(drops_tails(batch, call).values())


@subject.sharding(layout="contiguous")
def wants_zigzags_multiple(batch, call):
    assert batch["tokens"].size(1) % (2 * call.cp) == 0
    return contiguous(batch, call)


@subject.convolution(layout="contiguous")
def no_halo(x, taps, call):
    return functional.conv1d(functional.pad(x, (taps.size(1) - 1, 0)), taps[:, None], groups=x.size(1))


@subject.convolution(layout="contiguous")
def averages_its_filter(x, taps, call):
    def mean(gradient):
        total = gradient.clone()
        dist.all_reduce(total)
        return total / call.cp

    taps.register_hook(mean)
    return no_halo(x, taps, call)


@subject.convolution(layout="contiguous")
def gives_nan(x, taps, call):
    return no_halo(x, taps, call) * (torch.nan if call.rank == 1 else 1)


@subject.convolution(layout="contiguous")
def lonely_barrier(x, taps, call):
    if call.rank == 1:
        dist.barrier()
    return no_halo(x, taps, call)


@subject.convolution(layout="contiguous")
def one_rank_crashes(x, taps, call):
    if call.rank == 1:
        x.view(7, 11)
    threading.Event().wait()


subject.serve()
