"""Keeps the gradients of keys and values from crossing between ranks, with the same forward pass."""

from collections.abc import Callable
from typing import Any

import torch

from .intercepting import ATTENTION, Scene
from .masks import AttentionMap

PRODUCTS = {"matmul", "__matmul__", "bmm", "einsum"}


class LosingKeyGradients:
    """A rule under which a key gets gradients only from the queries of its own rank, or from none.

    `lost` has "key", "value" or both.
    """

    def __init__(
        self, attention: AttentionMap, ranks: torch.Tensor, lost: tuple[str, ...], *, keeps_own: bool
    ) -> None:
        self._attention = attention
        self._ranks = ranks
        self._lost = lost
        self._keeps_own = keeps_own

    def __call__(
        self, scene: Scene, name: str, proceed: Callable[..., Any], /, *args: Any, **kwargs: Any
    ) -> Any:
        if name == ATTENTION and kwargs["query"].size(-2) == kwargs["key"].size(-2) == scene.tokens:
            return self._attend(scene, proceed, kwargs)
        result = proceed(*args, **kwargs)
        if name not in PRODUCTS or not self._attention.covers(scene) or len(args) != 2 + (name == "einsum"):
            return result
        *equation, left, right = args
        if not all(torch.is_tensor(one) and one.requires_grad for one in (left, right)):
            return result
        if scene.is_square(left):
            if "value" not in self._lost:
                return result
            own = self._own(scene, left)
            return proceed(*equation, left * own, right) + proceed(*equation, left * ~own, right.detach())
        if scene.is_square(result) and "key" in self._lost:
            return result.where(self._own(scene, result), proceed(*equation, left, right.detach()))
        return result

    def _own(self, scene: Scene, like: torch.Tensor) -> torch.Tensor:
        return scene.together(self._ranks, like) & self._keeps_own

    def _attend(self, scene: Scene, proceed: Callable[..., Any], kwargs: dict[str, Any]) -> torch.Tensor:
        """Attends once for each rank, with the other ranks' keys detached, and keeps that rank's queries."""
        ranks = scene.at_view(self._ranks, added=0)
        result = 0
        for rank in ranks.unique():
            own = scene.fit((ranks == rank)[:, :, None], kwargs["query"])[..., :1]
            cut = {
                name: kwargs[name].where(own & self._keeps_own, kwargs[name].detach()) for name in self._lost
            }
            result = result + own * proceed(**kwargs | cut)
        return result
