"""Says how far a correct step's loss and gradients may be from CP 1's."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial

import torch

from .reference import Reference
from .running import Run

Gradients = Mapping[str, torch.Tensor]

NOISE_RUNS = 3
NOISE_MARGIN = 4


def norm(gradients: Gradients, name: str) -> float:
    return float(gradients[name].norm()) if name in gradients else 0.0


def distance(one: Gradients, other: Gradients, name: str, scale: float = 1) -> float:
    """Returns the L2 distance from one gradient to `scale` times the other. A missing one counts as zeros."""
    if name in one and name in other:
        return float(torch.dist(one[name], scale * other[name]))
    return norm(one, name) + scale * norm(other, name)


def names_of(*runs: Gradients) -> list[str]:
    return list(dict.fromkeys(name for gradients in runs for name in gradients))


@dataclass(frozen=True)
class Tolerance:
    """A gradient may be off, in L2 norm, by `gradient` times its own norm, plus `floor` and its `noise`."""

    gradient: float
    loss: float
    activation: float
    floor: float
    noise: Mapping[str, float]

    @staticmethod
    def of(reference: Run, eps: float) -> "Tolerance":
        size = float(torch.stack([one.norm() for one in reference.gradients.values()]).norm())
        floor = torch.finfo(torch.float32).eps * size
        return Tolerance(max(1e-3, 4 * eps), max(2e-5, eps), max(1e-4, 8 * eps), floor, {})

    def limit(self, wanted: Gradients, name: str) -> float:
        return self.gradient * norm(wanted, name) + self.floor + self.noise.get(name, 0)

    def accepts(self, given: Gradients, wanted: Gradients, scale: float = 1) -> bool:
        """NaN never matches."""
        return all(
            distance(given, wanted, name, scale) <= scale * self.limit(wanted, name)
            for name in names_of(wanted, given)
        )

    def accepts_loss(self, given: float, wanted: float) -> bool:
        return abs(given - wanted) <= self.loss * abs(wanted)


@contextmanager
def nudged(model: torch.nn.Module, eps: float, seed: int) -> Iterator[None]:
    """Changes every weight by about as much as rounding would."""
    generator = torch.Generator().manual_seed(seed)
    with torch.no_grad():
        for weight in model.parameters():
            if weight.is_floating_point():
                weight.mul_(
                    1 + eps * (2 * torch.rand(weight.shape, generator=generator) - 1).to(weight.device)
                )
    yield


def with_noise(tolerance: Tolerance, reference: Reference, run: Run, eps: float) -> Tolerance:
    """Measures how much rounding moves each gradient at CP 1, and allows for that too.

    It matters for a gradient whose terms cancel, such as a key bias's, which holds nothing but rounding.
    """
    others = [reference.run(instrument=partial(nudged, eps=eps, seed=seed)) for seed in range(NOISE_RUNS)]
    noise = {
        name: NOISE_MARGIN * max(distance(other.gradients, run.gradients, name) for other in others)
        for name in run.gradients
    }
    return replace(tolerance, noise=noise)
