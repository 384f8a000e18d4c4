"""Lets rules change the PyTorch calls of a step that runs at CP 1, without knowing the step's code."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from ..calls import Batch
from .ownership import ADDED, has_distinct_ids, looked_up, view_of
from .tracing import first_input, is_ids, watching

ATTENTION = "scaled_dot_product_attention"
ATTENTION_ARGUMENTS = ("query", "key", "value", "attn_mask", "dropout_p", "is_causal")


class Scene:
    """Where the step is: in which modules, and on which slots of the batch."""

    def __init__(self, batch: Batch) -> None:
        self.batch = batch
        self.view = torch.arange(batch["input_ids"].numel()).view_as(batch["input_ids"])
        self.stack = [""]
        self.last_left = ""
        self._has_distinct_ids = has_distinct_ids(batch)

    @property
    def tokens(self) -> int:
        return int(self.view.size(1))

    def at_view(self, values: torch.Tensor, added: int = ADDED) -> torch.Tensor:
        return looked_up(values, self.view, added)

    def is_square(self, value: Any) -> bool:
        """Tells whether this may be a tensor of attention scores."""
        return bool(torch.is_tensor(value) and value.shape[-2:] == (self.tokens, self.tokens))

    def fit(self, pairs: torch.Tensor, like: torch.Tensor) -> torch.Tensor:
        """Shapes a [rows, queries, keys] mask to broadcast to `like`, whose first axis has the rows."""
        pairs = pairs.expand(-1, self.tokens, self.tokens).to(like.device)
        if (pairs == pairs[0]).all():
            return pairs[0]
        pairs = pairs.repeat_interleave(like.size(0) // len(pairs), dim=0)
        return pairs.view(like.size(0), *[1] * (like.dim() - 3), self.tokens, self.tokens)

    def together(self, numbers: torch.Tensor, like: torch.Tensor) -> torch.Tensor:
        """Returns the mask of the queries and keys whose slots have the same number."""
        own = self.at_view(numbers)
        return self.fit(own[:, :, None] == own[:, None], like)

    def see_ids(self, given: torch.Tensor) -> None:
        """Takes a new view if these are the ids of whole rows, such as a microbatch or a flattened batch."""
        ids, is_real = self.batch["input_ids"], self.batch["attention_mask"].bool()
        slots = ids.size(1)
        if self._has_distinct_ids:
            view = view_of(given, ids)
            counts = view[view != ADDED].bincount(minlength=ids.numel()).view_as(ids)
            rows = counts.any(1)
            if rows.any() and (counts[rows][is_real[rows]] == 1).all():
                self.view = view
        elif given.dim() == 2 and given.size(1) >= slots:
            is_row = (given[:, None, :slots] == ids).all(-1)
            if is_row.any(1).all():
                view = slots * is_row.int().argmax(1, keepdim=True) + torch.arange(slots)
                self.view = torch.nn.functional.pad(view, (0, given.size(1) - slots), value=ADDED)


# A rule takes the scene, the function's name, what calls the function, and then its arguments.
Rule = Callable[..., Any]
Rules = Callable[[], Sequence[Rule]]  # Returns those that apply at this point. The first is the outermost.


class Interception(TorchFunctionMode):  # type: ignore[misc]
    def __init__(self, scene: Scene, rules: Rules) -> None:
        super().__init__()
        self._scene = scene
        self._rules = rules
        self._entered: list[bool] = []

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, kwargs = getattr(function, "__name__", ""), kwargs or {}
        if name == "__get__":
            return function(*args, **kwargs)
        if name == ATTENTION:
            args, kwargs = (), dict(zip(ATTENTION_ARGUMENTS, args, strict=False)) | kwargs
        for rule in reversed(self._rules()):
            function = partial(rule, self._scene, name, function)
        return function(*args, **kwargs)

    def enter(self, name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        # PyTorch turns a mode off inside backward(), which is where checkpointed modules run again.
        is_off = self not in torch.overrides._get_current_function_mode_stack()
        self._entered.append(is_off)
        if is_off:
            self.__enter__()
        self._scene.stack.append(name)
        self._scene.last_left = ""
        with torch._C.DisableTorchFunction():
            if is_ids(given := first_input(args, kwargs)[1]):
                self._scene.see_ids(given.cpu())

    def leave(self, name: str, output: Any) -> None:
        self._scene.last_left = self._scene.stack.pop()
        if self._entered.pop():
            self.__exit__(None, None, None)


@contextmanager
def intercepted(model: torch.nn.Module, scene: Scene, rules: Rules) -> Iterator[None]:
    """Keeps `scene` up to date, and passes every call through the rules."""
    mode = Interception(scene, rules)
    with watching(model, mode.enter, mode.leave), mode:
        yield
