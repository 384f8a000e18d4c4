"""Runs one trial's step at CP 1, on its own batch or on a changed one."""

from contextlib import nullcontext

import torch

from ..calls import Batch, Call
from .batches import Shape, make_batch
from .offer import StepFunction, StepOffer
from .running import Instrument, Run, build, run_once, seed_everything


class Reference:
    """One rank takes the rows of all the data-parallel replicas, as microbatches if the step has those.

    The replicas have equally many labels, so their mean loss is the mean over all their tokens.
    """

    def __init__(self, offer: StepOffer, shape: Shape, device: torch.device) -> None:
        self.offer = offer
        self.shape = shape
        self.batch = make_batch(shape, offer.vocab)
        world = torch.distributed.group.WORLD
        self._call = Call(
            cp=1,
            rank=0,
            device=device,
            group=world,
            window=shape.window,
            microbatches=shape.microbatches * (shape.dp if offer.has_microbatches else 1),
            dp_group=world,
        )

    def run(
        self,
        batch: Batch | None = None,
        instrument: Instrument = lambda _: nullcontext(),
        *,
        function: StepFunction | None = None,
        draw: int = 0,
    ) -> Run:
        """Runs the step on the usual weights. `draw` changes the random numbers that the step itself gets."""
        model = build(self.offer, self.shape.seed, self._call.device)
        seed_everything(draw)
        return run_once(function or self.offer.function, model, batch or self.batch, self._call, instrument)
