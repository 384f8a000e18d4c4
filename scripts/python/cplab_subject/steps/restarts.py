"""Finds the modules that mix tokens, and makes them start afresh on each piece of a row."""

import copy
import dataclasses
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from types import SimpleNamespace
from typing import Any

import torch

from .intercepting import Scene
from .tracing import first_input, first_output, is_activation, modules_of, with_input

Arguments = tuple[tuple[Any, ...], dict[str, Any]]
Hook = Callable[[str, torch.nn.Module, Arguments, Any], Any]


@contextmanager
def after_forward(model: torch.nn.Module, names: Collection[str], hook: Hook) -> Iterator[None]:
    """Calls `hook` before any other forward hook. Its arguments have no cache, which a rerun would update."""

    def call(name: str, module: torch.nn.Module, args: Any, kwargs: dict[str, Any], output: Any) -> Any:
        caches = {key: None for key, value in kwargs.items() if "Cache" in type(value).__name__}
        return hook(name, module, (args, kwargs | caches), output)

    modules = modules_of(model)
    handles = [
        modules[name].register_forward_hook(
            lambda *rest, name=name: call(name, *rest), with_kwargs=True, prepend=True
        )
        for name in names
    ]
    try:
        yield
    finally:
        for handle in handles:
            handle.remove()


def token_axis(scene: Scene, arguments: Arguments, output: Any) -> int | None:
    """Returns the axis of the tokens in a module's input and output. A convolution's output may be longer."""
    given, result = first_input(*arguments)[1], first_output(output)
    if not is_activation(given) or not is_activation(result) or given.dim() != result.dim():
        return None
    axes = (1, 0, *range(2, given.dim()))
    return next((axis for axis in axes if result.size(axis) >= given.size(axis) == scene.tokens), None)


@contextmanager
def finding_mixers(model: torch.nn.Module, scene: Scene, mixers: dict[str, str]) -> Iterator[None]:
    """Adds to `mixers` the name and the class of each module in which a token affects the later ones."""
    is_testing = False

    def test(name: str, module: torch.nn.Module, arguments: Arguments, output: Any) -> None:
        nonlocal is_testing
        axis = None if is_testing else token_axis(scene, arguments, output)
        if axis is None:
            return
        given, middle = first_input(*arguments)[1].detach(), scene.tokens // 2
        changed = given.clone()
        changed.narrow(axis, 0, middle).mul_(-1).add_(given.std())
        is_testing = True
        with torch.no_grad(), suppress(Exception):
            calls = (with_input(*arguments, one) for one in (given.clone(), changed))
            results = (first_output(module.forward(*args, **kwargs)) for args, kwargs in calls)
            usual, moved = (one.narrow(axis, middle, scene.tokens - middle).float() for one in results)
            if torch.dist(usual, moved) > 1e-5 * usual.norm():
                mixers[name] = type(module).__name__
        is_testing = False

    with after_forward(model, modules_of(model), test):
        yield


def taken(value: Any, columns: torch.Tensor, tokens: int) -> Any:
    """Takes these columns of every tensor in `value`, along each axis that is as long as the rows."""
    if torch.is_tensor(value):
        for axis in [axis for axis in range(value.dim()) if value.size(axis) == tokens]:
            value = value.index_select(axis, columns.to(value.device))
        return value
    if type(value) in (tuple, list):
        return type(value)(taken(one, columns, tokens) for one in value)
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        return type(value)(*(taken(one, columns, tokens) for one in value))
    if type(value) is dict:
        return {key: taken(one, columns, tokens) for key, one in value.items()}
    if isinstance(value, SimpleNamespace) or (dataclasses.is_dataclass(value) and hasattr(value, "__dict__")):
        value = copy.copy(value)
        vars(value).update(taken(vars(value), columns, tokens))
    return value


def on_piece(
    module: torch.nn.Module, arguments: Arguments, axis: int, is_own: torch.Tensor, how: str
) -> torch.Tensor:
    """Returns a module's output for one piece, as if no token came before it.

    "cut" gives the module only the piece. The others keep its input's shape, for a module that gets its masks
    or its indices from elsewhere: "moved" puts the piece first, and "zeroed" blanks the other tokens.
    """
    own, others = is_own.nonzero()[:, 0], (~is_own).nonzero()[:, 0]
    given = first_input(*arguments)[1]
    if how == "zeroed":
        args, kwargs = with_input(*arguments, given.index_fill(axis, others.to(given.device), 0))
        return first_output(module.forward(*args, **kwargs)).index_select(axis, own.to(given.device))
    columns = own if how == "cut" else torch.cat([own, others])
    cut = given.index_select(axis, columns.to(given.device))
    others_cut: Arguments = taken(with_input(*arguments, None), columns, len(is_own))
    args, kwargs = with_input(*others_cut, cut)
    return first_output(module.forward(*args, **kwargs)).narrow(axis, 0, len(own))


@contextmanager
def restarting(
    model: torch.nn.Module, scene: Scene, modules: Mapping[str, tuple[torch.Tensor, str]]
) -> Iterator[None]:
    """For each module's name, `modules` has the piece of each slot, and the `how` of `on_piece`."""

    def restart(name: str, module: torch.nn.Module, arguments: Arguments, output: Any) -> Any:
        axis = token_axis(scene, arguments, output)
        if axis is None:
            return None
        pieces, how = modules[name]
        numbers, result = scene.at_view(pieces)[0], first_output(output)
        for number in numbers[numbers >= 0].unique():
            columns = (numbers == number).nonzero()[:, 0].to(result.device)
            result = result.index_copy(
                axis, columns, on_piece(module, arguments, axis, numbers == number, how)
            )
        return (result, *output[1:]) if isinstance(output, tuple | list) else result

    with after_forward(model, modules, restart):
        yield
