"""Carries out the requests for a training step: to run it on a rank, to judge it, and to write its script."""

from functools import cache

import torch.distributed as dist

from ..calls import Call, device_for, join_group
from ..wire import Message
from .batches import Shape, make_batch
from .judging import judge
from .offer import StepOffer
from .reference import Reference
from .running import Run, build, run_once, seed_everything
from .scripts import script_for

# The rest of a request's time is for what follows the search, and for a step that is running when it ends.
SEARCH_SHARE = 0.5


@cache
def groups_for(cp: int, dp: int) -> tuple[dist.ProcessGroup, dist.ProcessGroup]:
    """Returns this rank's CP group and its data-parallel group. A replica's ranks are neighbours."""
    world = range(cp * dp)
    across, _ = dist.new_subgroups_by_enumeration([list(world[rank::cp]) for rank in range(cp)])
    return dist.group.WORLD if dp == 1 else dist.new_subgroups(cp)[0], across


def run_rank(offer: StepOffer, request: Message) -> Message:
    shape = Shape.of(request)
    in_world = request | {"cp": shape.cp * shape.dp}
    device = device_for(in_world)
    if not dist.is_initialized():
        join_group(in_world, device)
    group, dp_group = groups_for(shape.cp, shape.dp)
    dp_rank, rank = divmod(request["rank"], shape.cp)
    call = Call(
        cp=shape.cp,
        rank=rank,
        device=device,
        group=group,
        window=shape.window,
        microbatches=shape.microbatches,
        dp=shape.dp,
        dp_rank=dp_rank,
        dp_group=dp_group,
    )
    batch = {name: rows.chunk(shape.dp)[dp_rank] for name, rows in make_batch(shape, offer.vocab).items()}
    model = build(offer, shape.seed, device)
    seed_everything(0)
    run_once(offer.function, model, batch, call).save(request["output"])
    return {}


def handle(offer: StepOffer, request: Message) -> Message:
    if request["op"] == "step":
        return run_rank(offer, request)
    shape = Shape.of(request)
    if request["op"] == "script":
        return {"script": script_for(offer, shape)}
    alone = request | {"cp": 1, "rank": 0}
    device = device_for(alone)
    if not dist.is_initialized():
        join_group(alone, device)
    ranks = [Run.load(path) for path in request["outputs"]]
    seconds = SEARCH_SHARE * request["timeout"]
    return {
        "judgement": judge(
            Reference(offer, shape, device), ranks, explain=request["explain"], seconds=seconds
        )
    }
