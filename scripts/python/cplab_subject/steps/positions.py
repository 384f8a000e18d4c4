"""Gives a model other positions for its position encoding, and leaves its masks as they are.

A step may also use position_ids to find the documents of a pack, so the batch cannot simply be changed.
Positions are replaced at the moment when they turn into floating-point numbers, or pick the rows of a table.
"""

from collections.abc import Callable
from typing import Any

import torch

from .intercepting import Scene
from .ownership import ADDED

CONVERSIONS = {"to", "type_as"}  # Their other argument may be an activation, which gives only the type.
SLICES = {"__getitem__", "narrow"}


def flattened(values: Any) -> list[Any]:
    return [one for value in values for one in (value if isinstance(value, tuple | list) else [value])]


def is_real_valued(value: Any) -> bool:
    return bool(torch.is_tensor(value) and (value.is_floating_point() or value.is_complex()))


class Repositioning:
    """A rule that replaces the batch's positions by `wanted`."""

    def __init__(self, wanted: torch.Tensor) -> None:
        self._wanted = wanted

    def __call__(
        self, scene: Scene, name: str, proceed: Callable[..., Any], /, *args: Any, **kwargs: Any
    ) -> Any:
        result = proceed(*args, **kwargs)
        if not is_real_valued(result) or (name.endswith("_") and not name.endswith("__")):
            return result
        tensors = [one for one in flattened(args) if torch.is_tensor(one)]
        if name not in CONVERSIONS and any(one.grad_fn is not None for one in tensors):
            return result
        if name == "arange":
            return self._replaced(scene, result)
        if all(is_real_valued(one) for one in tensors):
            table = self._reordered(scene, args[0], result) if name in SLICES else None
            return result if table is None else proceed(table, *args[1:], **kwargs)

        def replaced(value: Any) -> Any:
            if isinstance(value, tuple | list):
                return (
                    [replaced(one) for one in value] if isinstance(value, list) else (*map(replaced, value),)
                )
            is_integer = torch.is_tensor(value) and value.dtype in (torch.int32, torch.int64)
            return self._replaced(scene, value) if is_integer else value

        return proceed(*replaced(args), **kwargs)

    def _replaced(self, scene: Scene, given: torch.Tensor) -> torch.Tensor:
        """Replaces a tensor that holds the positions of the view's rows, or those that all rows share."""
        if given.numel() == 0 or given.numel() % scene.tokens != 0:
            return given
        rows = len(scene.view) if given.numel() % scene.view.numel() == 0 else 1
        values = given.reshape(-1, rows, scene.tokens).cpu()
        is_added = scene.view[:rows] == ADDED
        for usual in (scene.at_view(scene.batch["position_ids"])[:rows], torch.arange(scene.tokens)):
            if ((values == usual) | is_added).all():
                return values.where(is_added, scene.at_view(self._wanted)[:rows]).view(given.shape).to(given)
        return given

    def _reordered(self, scene: Scene, table: torch.Tensor, rows: torch.Tensor) -> torch.Tensor | None:
        """If `rows` are the first ones of a longer table, returns a table with the wanted ones first."""
        strides = [rows.stride(axis) for axis in range(rows.dim()) if rows.size(axis) == scene.tokens]
        for axis in range(table.dim()):
            is_cut = table.size(axis) > scene.tokens and table.stride(axis) in strides
            if is_cut and table.storage_offset() == rows.storage_offset():
                rest = torch.arange(scene.tokens, table.size(axis))
                order = torch.cat([scene.at_view(self._wanted, added=0)[0], rest])
                return table.index_select(axis, order.to(table.device))
        return None
