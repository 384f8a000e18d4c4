"""Runs a step once, on a newly built model, and collects its results."""

import random
import sys
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import torch

from ..calls import DEVICE, Batch, Call
from ..errors import WrongReturnError
from ..gradients import gradients_of, whole, whole_gradients
from .batches import boundaries_of
from .offer import StepFunction, StepOffer
from .tracing import Trace, Tracer, watching

Instrument = Callable[[torch.nn.Module], AbstractContextManager[Any]]


@dataclass
class Run:
    """What one rank's step gave. A parameter that has no gradient is left out of `gradients`."""

    loss: float | None
    gradients: dict[str, torch.Tensor]
    trace: Trace
    ids: dict[str, list[torch.Tensor]]
    eps: float  # The machine epsilon of the least precise type that the step computed in.

    def save(self, path: str) -> None:
        torch.save(vars(self), path)

    @staticmethod
    def load(path: str) -> "Run":
        return Run(**torch.load(path, weights_only=True))


def seed_everything(seed: int) -> None:
    random.seed(seed)
    (torch.default_generator if DEVICE == "cpu" else torch).manual_seed(seed)  # Seeding every device is slow.
    if "numpy" in sys.modules:
        sys.modules["numpy"].random.seed(seed % 2**32)


def build(offer: StepOffer, seed: int, device: torch.device) -> torch.nn.Module:
    seed_everything(seed)
    model = offer.build_model()
    if not isinstance(model, torch.nn.Module):
        raise WrongReturnError(getattr(offer.build_model, "__name__", "model"), model, "a torch.nn.Module")
    return model if any(one.is_meta for one in model.parameters()) else model.to(device)


def loss_of(function: StepFunction, value: Any) -> float | None:
    if torch.is_tensor(value) and value.numel() == 1:
        return float(whole(value))
    if value is None or isinstance(value, Real):
        return None if value is None else float(value)
    raise WrongReturnError(
        function.__name__, value, "the loss as one number, or (loss, a dictionary of gradients)"
    )


def run_once(
    function: StepFunction,
    model: torch.nn.Module,
    batch: Batch,
    call: Call,
    instrument: Instrument = lambda _: nullcontext(),
) -> Run:
    """Calls `function` on its own copy of the batch, since sharding often works in place."""
    real, padded = (one.to(call.device) for one in boundaries_of(batch))
    call = replace(
        call, cu_seqlens=real, cu_seqlens_padded=padded, packed=len(real) > len(batch["labels"]) + 1
    )
    own = {name: values.to(call.device, copy=True) for name, values in batch.items()}
    tracer = Tracer()
    tracer.dtypes |= {one.dtype for one in model.parameters() if one.is_floating_point()}
    with watching(model, tracer.enter, tracer.leave), instrument(model):
        try:
            result: Any = function(model, own, call)
        except IndexError as error:
            tables = [one.num_embeddings for one in model.modules() if isinstance(one, torch.nn.Embedding)]
            if tables and max(tables) <= batch["input_ids"].max():
                error.args = (
                    f"{error}. The model embeds only {max(tables)} ids, so give the step vocab={max(tables)}",
                )
            raise
    if isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], Mapping):
        loss, gradients = result[0], whole_gradients(result[1])
    else:
        loss, gradients = result, gradients_of(model)
    return Run(
        loss=loss_of(function, loss),
        gradients={name: value.double() for name, value in gradients.items() if value is not None},
        trace=tracer.trace(),
        ids=tracer.ids,
        eps=max(torch.finfo(dtype).eps for dtype in tracer.dtypes | {torch.float32}),
    )
