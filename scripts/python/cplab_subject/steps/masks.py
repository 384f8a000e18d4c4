"""Reads and changes the masks of a model's attention, whether it calls SDPA or masks its own scores."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import Any

import torch

from .batches import documents_of
from .intercepting import ATTENTION, Scene

MASKED = -5e3  # Models mask a score with anything from -1e4 to minus infinity.
MASKING = {"masked_fill", "masked_fill_", "where", "add", "add_", "__add__", "__radd__", "__iadd__"}
NORMALISING = {"softmax", "log_softmax", "logsumexp"}

Site = tuple[str, str, int]  # The innermost module, its last child that has run, and the number of tokens.


@dataclass
class AttentionMap:
    """What a run on one unpadded document has shown of a model's attention."""

    masks: dict[Site, torch.Tensor] = field(default_factory=dict)
    innermost: set[str] = field(default_factory=set)  # The modules whose own code computes attention.
    enclosing: set[str] = field(default_factory=set)  # Those modules, and all that call them.

    def covers(self, scene: Scene) -> bool:
        """Tells whether the code that is running may be attention. A scan can have square tensors too."""
        return not self.innermost or scene.stack[-1] in self.innermost


def site_of(scene: Scene) -> Site:
    return scene.stack[-1], scene.last_left, scene.tokens


def causal_mask(tokens: int, device: torch.device) -> torch.Tensor:
    return torch.ones(tokens, tokens, dtype=torch.bool, device=device).tril()


class MaskRule:
    """A rule that finds each attention mask, as a tensor of the allowed pairs, and lets `edit` change it."""

    def __init__(self, attention: AttentionMap) -> None:
        self.attention = attention
        # Scores may be masked in several steps. This has the last step's result, the scores before any mask,
        # and the pairs that the steps so far allow.
        self._chain: tuple[torch.Tensor, torch.Tensor, torch.Tensor] | None = None

    def edit(self, scene: Scene, allowed: torch.Tensor, like: torch.Tensor) -> torch.Tensor:
        raise NotImplementedError

    def __call__(
        self, scene: Scene, name: str, proceed: Callable[..., Any], /, *args: Any, **kwargs: Any
    ) -> Any:
        if name == ATTENTION and kwargs["query"].size(-2) == kwargs["key"].size(-2) == scene.tokens:
            return proceed(**self._attention_arguments(scene, kwargs))
        if name in MASKING and self.attention.covers(scene):
            scores = [n for n, one in enumerate(args) if scene.is_square(one) and one.requires_grad]
            if len(scores) == 1:
                return self._masked_scores(
                    scene, scores[0], proceed, args, kwargs, name in ("add_", "__iadd__", "masked_fill_")
                )
        return proceed(*args, **kwargs)

    def _attention_arguments(self, scene: Scene, kwargs: dict[str, Any]) -> dict[str, Any]:
        query, mask = kwargs["query"], kwargs.get("attn_mask")
        allowed = causal_mask(scene.tokens, query.device)
        if not kwargs.get("is_causal"):
            allowed = torch.ones_like(allowed)
        if mask is not None:
            allowed = allowed & (mask > MASKED if mask.is_floating_point() else mask)
        edited = self.edit(scene, allowed, query)
        if mask is not None and mask.is_floating_point():
            edited = torch.where(
                edited, mask.where(allowed, 0), mask.where(~allowed, torch.finfo(mask.dtype).min)
            )
        return kwargs | {"attn_mask": edited, "is_causal": False}

    def _masked_scores(
        self,
        scene: Scene,
        index: int,
        proceed: Callable[..., Any],
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
        is_in_place: bool,
    ) -> torch.Tensor:
        chain = self._chain if self._chain is not None and self._chain[0] is args[index] else None
        raw = chain[1] if chain else args[index].clone()
        masked = proceed(*args[:index], raw.clone(), *args[index + 1 :], **kwargs)
        allowed = masked > MASKED
        if allowed.all() and chain is None:
            return proceed(*args, **kwargs)
        raw = masked.where(allowed, raw)  # This keeps a bias that came with the mask.
        if chain:
            allowed = allowed & chain[2]
        fill = min(float(masked.detach().min()), float(args[index].detach().min()))
        result = raw.masked_fill(~self.edit(scene, allowed, raw), fill)
        if is_in_place:
            result = args[0].copy_(result)
        self._chain = result, raw, allowed
        return result


class Surveying(MaskRule):
    """Fills in an AttentionMap, and changes nothing."""

    def __init__(self) -> None:
        super().__init__(AttentionMap())
        self.found = AttentionMap()

    def __call__(
        self, scene: Scene, name: str, proceed: Callable[..., Any], /, *args: Any, **kwargs: Any
    ) -> Any:
        if name == ATTENTION or (name in NORMALISING and args and scene.is_square(args[0])):
            self.found.innermost.add(scene.stack[-1])
            self.found.enclosing.update(scene.stack)
        return super().__call__(scene, name, proceed, *args, **kwargs)

    def edit(self, scene: Scene, allowed: torch.Tensor, like: torch.Tensor) -> torch.Tensor:
        self.found.masks[site_of(scene)] = allowed.reshape(-1, scene.tokens, scene.tokens).any(0)
        return allowed


class Remasking(MaskRule):
    """Drops the `ignored` parts of each mask, and keeps attention inside `pieces` if those are given.

    The parts are "documents", "padding" and "window". With `places`, the window is measured in those, as it
    is when a rank builds a mask for its own tokens alone.
    """

    def __init__(
        self,
        attention: AttentionMap,
        ignored: Collection[str],
        pieces: torch.Tensor | None,
        places: torch.Tensor | None,
    ) -> None:
        super().__init__(attention)
        self._ignored = ignored
        self._pieces = pieces
        self._places = places

    def edit(self, scene: Scene, allowed: torch.Tensor, like: torch.Tensor) -> torch.Tensor:
        is_rebuilt = self._ignored or self._places is not None
        edited = self._rebuilt(scene, allowed, like) if is_rebuilt else allowed
        if self._pieces is not None:
            edited = edited & scene.together(self._pieces, like)
        # A query that had a key keeps at least itself.
        itself = torch.eye(scene.tokens, dtype=torch.bool, device=like.device)
        return edited | (itself & allowed.any(-1, keepdim=True) & ~edited.any(-1, keepdim=True))

    def _rebuilt(self, scene: Scene, allowed: torch.Tensor, like: torch.Tensor) -> torch.Tensor:
        """Builds the mask anew from the parts that the model applies, without the ignored ones."""
        causal = causal_mask(scene.tokens, like.device)
        mask = self.attention.masks.get(site_of(scene), causal)
        if "window" in self._ignored:
            mask = causal | (mask & ~causal).any()
        elif self._places is not None:
            places = scene.at_view(self._places, added=0).to(mask.device)
            mask = scene.fit(mask[places[:, :, None], places[:, None]], like)
        is_real = scene.at_view(scene.batch["attention_mask"], added=0).bool()
        real_query, real_key = scene.fit(is_real[:, :, None], like), scene.fit(is_real[:, None], like)
        same_document = scene.together(documents_of(scene.batch), like)
        for part, kept in (("documents", same_document), ("padding", real_key)):
            if part not in self._ignored and not (allowed & real_query & ~kept).any():
                mask = mask & kept
        return mask if "padding" in self._ignored else torch.where(real_query, mask, allowed)
