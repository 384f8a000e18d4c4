"""Records what enters and leaves each module, and finds where a CP run first departs from a CP 1 run.

The two runs hold their tokens in different orders and with different padding. So each tensor is treated as a
set of vectors along its last axis, and the runs agree at a place if every vector that matters at CP 1 is on
some rank. A vector matters if it has a gradient. Vectors are kept as projections to a few dimensions.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, TypedDict

import torch

SKETCH_WIDTH = 12
MOST_VALUES = 1 << 22


class Place(TypedDict):
    """The tensors that were seen at the input or the output of one module, in all of its calls."""

    before: str  # The module whose code runs just before this place. The model itself is "".
    after: str
    width: int
    values: torch.Tensor
    gradients: torch.Tensor


Trace = dict[str, Place]  # In the order of the forward pass.


@cache
def projection(width: int) -> torch.Tensor:
    return torch.randn(width, SKETCH_WIDTH, generator=torch.Generator().manual_seed(width))


def sketch(tensors: list[torch.Tensor], width: int) -> torch.Tensor:
    return torch.cat([one.reshape(-1, width).float().cpu() for one in tensors]) @ projection(width)


def modules_of(model: torch.nn.Module) -> dict[str, torch.nn.Module]:
    """Returns the modules that can take hooks."""
    return {name: one for name, one in model.named_modules() if not isinstance(one, torch.jit.ScriptModule)}


def first_input(args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[int | str, Any]:
    """Returns the index or the keyword of a module's main input, and that input."""
    if args:
        return 0, args[0]
    return next(((key, kwargs[key]) for key in ("hidden_states", "input_ids") if key in kwargs), (0, None))


def with_input(
    args: tuple[Any, ...], kwargs: dict[str, Any], value: Any
) -> tuple[tuple[Any, ...], dict[str, Any]]:
    key, _ = first_input(args, kwargs)
    return (args, kwargs | {key: value}) if isinstance(key, str) else ((value, *args[1:]), kwargs)


def first_output(output: Any) -> Any:
    return output[0] if isinstance(output, tuple | list) and output else output


def is_activation(value: Any) -> bool:
    return type(value) is torch.Tensor and value.is_floating_point() and value.dim() > 1 and value.numel() > 0


def is_ids(value: Any) -> bool:
    return type(value) is torch.Tensor and value.dtype in (torch.int32, torch.int64) and value.dim() in (1, 2)


Enter = Callable[[str, tuple[Any, ...], dict[str, Any]], Any]
Leave = Callable[[str, Any], None]


@contextmanager
def watching(model: torch.nn.Module, enter: Enter, leave: Leave) -> Iterator[None]:
    """Calls `enter` and `leave` around every module's forward pass, even if that raises."""
    handles = []
    for name, module in modules_of(model).items():
        handles += [
            module.register_forward_pre_hook(
                lambda _, args, kwargs, name=name: enter(name, args, kwargs), with_kwargs=True
            ),
            module.register_forward_hook(
                lambda _, __, output, name=name: leave(name, output), always_call=True
            ),
        ]
    try:
        yield
    finally:
        for handle in handles:
            handle.remove()


class Tracer:
    """Collects a trace through `watching`, and the integer tensors that each module is given."""

    def __init__(self) -> None:
        self.ids: dict[str, list[torch.Tensor]] = {}
        self.dtypes: set[torch.dtype] = set()
        self._stack = [""]
        self._seen: dict[str, tuple[str, str, list[list[torch.Tensor]]]] = {}

    def enter(self, name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        outer = self._stack[-1]
        self._stack.append(name)
        _, value = first_input(args, kwargs)
        with torch._C.DisableTorchFunction():
            if is_ids(value):
                self.ids.setdefault(name, []).append(value.to("cpu", torch.int64, copy=True))
            if not is_activation(value):
                return None
            # A view has only the gradient that comes back through this module.
            value = value.view_as(value) if value.requires_grad else value
            self._record(f"into {name}", outer, name, value)
        return with_input(args, kwargs, value)

    def leave(self, name: str, output: Any) -> None:
        if self._stack[-1] == name and len(self._stack) > 1:
            self._stack.pop()
        with torch._C.DisableTorchFunction():
            if is_activation(value := first_output(output)):
                self._record(f"out of {name}", name, self._stack[-1], value)

    def _record(self, key: str, before: str, after: str, value: torch.Tensor) -> None:
        self.dtypes.add(value.dtype)
        if value.numel() > MOST_VALUES:
            return
        pair = [value.detach().clone()]
        self._seen.setdefault(key, (before, after, []))[2].append(pair)

        def keep(gradient: Any) -> None:
            if type(gradient) is torch.Tensor and gradient.shape == pair[0].shape:
                pair.append(gradient.detach().clone())

        if value.requires_grad:
            value.register_hook(keep)

    def trace(self) -> Trace:
        trace: Trace = {}
        for key, (before, after, pairs) in self._seen.items():
            width = pairs[0][0].size(-1)
            if any(pair[0].size(-1) != width for pair in pairs):
                continue
            values = sketch([value for value, *_ in pairs], width)
            gradients = sketch([sum(rest, torch.zeros_like(value)) for value, *rest in pairs], width)
            trace[key] = Place(before=before, after=after, width=width, values=values, gradients=gradients)
        return trace


def merged(traces: list[Trace]) -> Trace:
    """Joins the ranks' traces at the places that all of them have."""
    joined: Trace = {}
    for key, place in traces[0].items():
        if all(key in trace and trace[key]["width"] == place["width"] for trace in traces):
            joined[key] = place.copy()
            joined[key]["values"] = torch.cat([trace[key]["values"] for trace in traces]).nan_to_num(0, 0, 0)
            joined[key]["gradients"] = torch.cat([trace[key]["gradients"] for trace in traces])
    return joined


def comparable(reference: Trace, ranks: Trace) -> list[str]:
    return [
        key
        for key, place in reference.items()
        if key in ranks and ranks[key]["width"] == place["width"] and place["gradients"].any()
    ]


def nearest(wanted: torch.Tensor, among: torch.Tensor) -> torch.Tensor:
    distances = torch.cdist(wanted, among, compute_mode="donot_use_mm_for_euclid_dist")
    return among[distances.nan_to_num(torch.inf).argmin(1)]


def is_among(wanted: torch.Tensor, among: torch.Tensor, tolerance: float) -> bool:
    sizes = wanted.norm(dim=1)
    errors = (nearest(wanted, among) - wanted).norm(dim=1)
    return bool((errors <= tolerance * sizes.clamp(min=sizes.square().mean().sqrt())).all())


def forward_departures(reference: Trace, ranks: Trace, tolerance: float) -> list[str]:
    """Lists the places where the ranks lack one of the reference's vectors, in the forward pass's order."""
    return [
        key
        for key in comparable(reference, ranks)
        if not is_among(
            reference[key]["values"][reference[key]["gradients"].any(1)], ranks[key]["values"], tolerance
        )
    ]


def backward_scale(reference: Trace, ranks: Trace) -> float | None:
    """Returns how many times larger the ranks' gradients are where the backward pass starts.

    Correct code may scale its loss by the CP size, and undo that when it averages the gradients.
    """
    keys = comparable(reference, ranks)
    if not keys:
        return None
    wanted, among = (trace[keys[-1]]["gradients"] for trace in (reference, ranks))
    wanted = wanted[wanted.any(1)]
    unit = torch.nn.functional.normalize
    found = among[(unit(wanted, eps=1e-30) @ unit(among, eps=1e-30).T).nan_to_num(-1).argmax(1)]
    return float((found.norm(dim=1) / wanted.norm(dim=1)).median()) or None


def summed_by_value(place: Place, values: torch.Tensor, tolerance: float) -> torch.Tensor:
    """For each of `values`, adds up the gradients of all the place's vectors that equal it."""
    distances = torch.cdist(values, place["values"], compute_mode="donot_use_mm_for_euclid_dist")
    return (distances <= tolerance * values.norm(dim=1, keepdim=True)).float() @ place["gradients"]


def backward_departure(reference: Trace, ranks: Trace, tolerance: float) -> str | None:
    """Returns the first place in the backward pass where the ranks lack one of the reference's gradients.

    If every rank computes a token, each has only a part of its gradient, so their sum counts too.
    """
    scale = backward_scale(reference, ranks) or 1
    for key in reversed(comparable(reference, ranks)):
        matters = reference[key]["gradients"].any(1)
        if is_among(reference[key]["gradients"][matters], ranks[key]["gradients"] / scale, 10 * tolerance):
            continue
        values = reference[key]["values"][matters]
        wanted, given = (summed_by_value(trace[key], values, tolerance) for trace in (reference, ranks))
        if not is_among(wanted, given / scale, 10 * tolerance):
            return key
    return None
