"""Carries out requests to run an operator: loads its inputs, calls it, saves its results and times it."""

from collections.abc import Callable
from typing import Any

import torch
import torch.distributed as dist

from . import tensors
from .calls import Batch, call_for, device_for, join_fake_group, join_group
from .errors import WrongReturnError
from .timing import time_steps
from .wire import Message

GATED = {"x1": 1, "x2": 1, "v": 1}

# Each operator's arguments in order, with the axis that runs through the heads, groups or channels of each.
# The output has the shape of the first.
OPERANDS = {
    "attention": {"q": 2, "k": 2, "v": 2},
    "convolution": {"x": 1, "filter": 0},
    "gated-convolution": GATED | {"filter": 0},
    "modal-filter": GATED | {"rate": 0, "residue": 0, "bias": 0},
    "mamba2": {"x": 2, "bc": 2, "dt": 2, "x_conv": 0, "bc_conv": 0, "heads": 0},
}


class Step:
    """One function with the inputs of one request, widened to as many copies as the request asks for."""

    def __init__(self, function: Callable[..., Any], request: Message, device: torch.device) -> None:
        inputs = tensors.load(request["input"], device)
        self.function = function
        self.call = call_for(request, device, inputs)
        self.copies: int = request.get("copies", 1)
        self.axes = OPERANDS[request["op"]]
        self.output_axis = next(iter(self.axes.values()))
        backward = "grad_output" in inputs
        self.grad_output = self.widened(inputs["grad_output"], self.output_axis) if backward else None
        self.leaves = {
            name: self.widened(inputs[name], axis).requires_grad_(backward)
            for name, axis in self.axes.items()
        }

    def __call__(self) -> torch.Tensor:
        for leaf in self.leaves.values():
            leaf.grad = None
        output = self.function(*self.leaves.values(), self.call)
        if not isinstance(output, torch.Tensor):
            raise WrongReturnError(self.function.__name__, output, "one tensor")
        if self.grad_output is not None and output.shape == self.grad_output.shape:
            output.backward(self.grad_output)
        return output

    def results(self, output: torch.Tensor) -> Batch:
        """Returns the tensors to save for the step that has just given `output`."""
        results = self.narrowed("output", output.detach(), self.output_axis)
        for name, leaf in self.leaves.items():
            if leaf.grad is not None:
                results |= self.narrowed(f"grad.{name}", leaf.grad, self.axes[name])
        return results

    def widened(self, tensor: torch.Tensor, axis: int) -> torch.Tensor:
        return torch.cat([tensor] * self.copies, axis)

    def narrowed(self, name: str, tensor: torch.Tensor, axis: int) -> Batch:
        """Returns the largest and the smallest copy of each value. A misshapen tensor is left whole."""
        if self.copies == 1 or tensor.dim() <= axis or tensor.size(axis) % self.copies != 0:
            return {name: tensor}
        copies = tensor.unflatten(axis, (self.copies, -1))
        return {name: copies.amax(axis), f"least.{name}": copies.amin(axis)}


class Operators:
    """Keeps the last request's step, because cplab asks for each timed step of a row separately."""

    def __init__(self) -> None:
        self._step: Step | None = None

    def run(self, function: Callable[..., Any], request: Message, *, single_rank: bool) -> Message:
        device = device_for(request)
        if not dist.is_initialized():
            if single_rank:
                join_fake_group(request)
            else:
                join_group(request, device)
        if request.get("again") and self._step is not None:
            self._step()  # This wakes the ranks, which have been idle while other rows took their turns.
        else:
            self._step = Step(function, request, device)
            tensors.save(request["output"], self._step.results(self._step()))
        return time_steps(self._step, device, request)
