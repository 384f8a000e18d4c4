"""Saves a step's loss and gradients in the form that `cplab diff` reads."""

import os
from collections.abc import Iterable
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any


def dump(
    path: str | os.PathLike[str],
    model: Any,
    *,
    loss: Any = None,
    parameters: str | Iterable[str] = "*",
    **tensors: Any,
) -> Path:
    """Writes `loss`, each parameter's gradient as `grad.NAME`, and any other `tensors`. Returns the path.

    Call it on every rank, after the backward pass and before the gradients are cleared. `model` may be
    wrapped by DDP, FSDP, DeepSpeed, torch.compile or activation checkpointing. Sharded gradients and DTensors
    are gathered, and the wrappers are left out of the names, so the dump lines up with a run's without CP.

    `{rank}` in `path` stands for the process's global rank. `parameters` selects some parameters by patterns
    such as `*.layers.0.*`, for a model whose gradients are too large to keep whole.
    """
    import torch
    from cplab_subject.gradients import gradients_of, whole

    patterns = [parameters] if isinstance(parameters, str) else list(parameters)
    gradients = gradients_of(model, lambda name: any(fnmatchcase(name, pattern) for pattern in patterns))
    if not gradients and patterns != ["*"] and patterns:
        raise ValueError(f"no parameter's name matches {patterns}")
    contents = {} if loss is None else {"loss": whole(torch.as_tensor(loss)).squeeze()}
    contents |= {name: whole(torch.as_tensor(value)) for name, value in tensors.items()}
    contents |= {f"grad.{name}": gradient for name, gradient in gradients.items()}

    is_distributed = torch.distributed.is_available() and torch.distributed.is_initialized()
    target = Path(
        os.fspath(path).replace("{rank}", str(torch.distributed.get_rank() if is_distributed else 0))
    )
    target.parent.mkdir(parents=True, exist_ok=True)
    torch.save(contents, target)
    return target
