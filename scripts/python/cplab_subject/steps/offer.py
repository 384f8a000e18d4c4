"""Describes a training step that a subject offers."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import torch

from ..calls import Batch, Call
from .batches import Shape

Loss: TypeAlias = torch.Tensor | float | None
Gradients = Mapping[str, torch.Tensor | None]

# The model is the user's own class, which is why its type is not torch.nn.Module.
StepFunction = Callable[[Any, Batch, Call], Loss | tuple[Loss, Gradients]]
ScriptWriter = Callable[[Shape, Batch], str]


@dataclass(frozen=True)
class StepOffer:
    """Holds the arguments of `Subject.step`, which explains them."""

    function: StepFunction
    build_model: Callable[[], torch.nn.Module]
    vocab: int
    layout: str
    whole_pack: bool
    has_microbatches: bool
    quick: StepFunction | None
    script: ScriptWriter | None
