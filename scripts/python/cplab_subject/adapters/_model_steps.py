"""Helps an adapter to offer steps on the model of `--model`, beside offers that need no transformers."""

import os
from typing import TYPE_CHECKING, Any

import torch

from ..wire import is_asked_for

if TYPE_CHECKING:
    from ..models import TinyModel


def model_for(*offers: str) -> "TinyModel | None":
    """Returns the model if these offers may run. Only then does it import transformers."""
    if not is_asked_for(*offers) and not os.environ.get("CPLAB_MODEL"):
        return None
    from ..models import chosen_model

    return chosen_model()


def step_options(tiny: "TinyModel | None", about: str, template: str, **parts: str) -> dict[str, Any]:
    """Returns the arguments of `Subject.step` that such offers share. The rest are for `model_script`."""
    if tiny is None:
        return {"model": torch.nn.Module, "on_request": True}
    from ..models import VOCAB, plain_step
    from ._scripts import model_script

    options = {"model": tiny.build, "vocab": VOCAB, "script": model_script(tiny, about, template, **parts)}
    return options | {
        "quick": plain_step,
        "on_request": True,
        "whole_pack": True,
        "fresh": True,
        "slow": True,
    }
