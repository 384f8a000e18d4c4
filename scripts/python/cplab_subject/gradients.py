"""Reads a model's whole gradients, under their plain names, through DDP, FSDP2, DTensor and ZeRO."""

import sys
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch

# What activation checkpointing, FSDP and torch.compile add to a parameter's name.
WRAPPER_NAMES = {"_checkpoint_wrapped_module", "_fsdp_wrapped_module", "_orig_mod"}

WRAPPER_CLASSES = {"DataParallel", "DistributedDataParallel", "DeepSpeedEngine", "Float16Module"}


def plain_name(name: str) -> str:
    return ".".join(part for part in name.split(".") if part not in WRAPPER_NAMES)


def unwrapped(model: Any) -> Any:
    """Returns the model inside any wrappers that keep it as their `module`."""
    model = getattr(model, "_orig_mod", model)
    is_wrapper = any(kind.__name__ in WRAPPER_CLASSES for kind in type(model).__mro__)
    return unwrapped(model.module) if is_wrapper else model


def whole(tensor: torch.Tensor) -> torch.Tensor:
    """Copies a tensor to the CPU. A DTensor is gathered first, so all of its ranks must call this."""
    tensor = tensor.detach()
    if hasattr(tensor, "full_tensor"):
        tensor = tensor.full_tensor()
    if tensor.is_sparse:
        tensor = tensor.to_dense()
    # A copy also waits for a tensor that is still on its way from a collective.
    return torch.empty(tensor.shape, dtype=tensor.dtype, device="cpu").copy_(tensor)


def gradient_of(parameter: Any) -> torch.Tensor | None:
    if not parameter.requires_grad:
        return None
    if hasattr(parameter, "ds_id") or hasattr(parameter, "_hp_mapping"):
        return sys.modules["deepspeed"].utils.safe_get_full_grad(parameter)
    return getattr(parameter, "main_grad", parameter.grad)  # Megatron's DDP accumulates into main_grad.


def whole_gradients(gradients: Mapping[str, torch.Tensor | None]) -> dict[str, torch.Tensor | None]:
    return {plain_name(name): None if value is None else whole(value) for name, value in gradients.items()}


def gradients_of(
    model: Any, is_wanted: Callable[[str], bool] = lambda _: True
) -> dict[str, torch.Tensor | None]:
    """Returns each parameter's gradient, or None if it has none. Every rank must call this together."""
    gathering: AbstractContextManager[Any] = nullcontext()
    if any(hasattr(module, "_flat_param") for module in model.modules()):
        fsdp = sys.modules["torch.distributed.fsdp"].FullyShardedDataParallel
        gathering = fsdp.summon_full_params(model, writeback=False, with_grads=True)
    gradients: dict[str, torch.Tensor | None] = {}
    with gathering:
        for name, parameter in unwrapped(model).named_parameters():
            if is_wanted(plain_name(name)):
                gradients |= whole_gradients({name: gradient_of(parameter)})
    return gradients
