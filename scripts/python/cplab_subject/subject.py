"""The Subject class, which collects the functions that cplab is to test."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, Literal, TypeVar

import torch
from torch import Tensor

from . import calls, serving
from .calls import Batch, Call
from .operators import Operators
from .steps import requests
from .steps.offer import ScriptWriter, StepFunction, StepOffer
from .wire import PROTOCOL, Message

Layout = Literal["zigzag", "contiguous", "striped"]
Feature = Literal["packs", "attention-mask", "full", "window", "grouped-heads", "padding"]
StepFeature = Literal["packs", "window", "microbatches", "data-parallel"]

Step = TypeVar("Step", bound=StepFunction)
Sharding = TypeVar("Sharding", bound=Callable[[Batch, Call], Batch | None])
Attention = TypeVar("Attention", bound=Callable[[Tensor, Tensor, Tensor, Call], Tensor])
Convolution = TypeVar("Convolution", bound=Callable[[Tensor, Tensor, Call], Tensor])
GatedConvolution = TypeVar("GatedConvolution", bound=Callable[[Tensor, Tensor, Tensor, Tensor, Call], Tensor])
Scan = TypeVar("Scan", bound=Callable[[Tensor, Tensor, Tensor, Tensor, Tensor, Tensor, Call], Tensor])
Function = TypeVar("Function", bound=Callable[..., Any])


class Subject:
    """A set of functions to test. Each decorator offers a function to cplab under the function's own name.

    `layout` says how tokens are divided among the ranks. It applies to each packed document or, with
    `whole_pack`, to the pack as one sequence. A trial is unsupported if it needs more than `features`.
    An operator must be differentiable unless it is `forward_only`. A `single_rank` one is run only at CP 1.

    A subject whose steps use the model of `--model` describes it in `model`, by its `name` and a `summary`.
    """

    def __init__(
        self, name: str, versions: Mapping[str, str] | None = None, *, model: Mapping[str, str] | None = None
    ) -> None:
        self._name = name
        self._model = model
        self._steps: dict[str, StepOffer] = {}
        self._versions = {**(versions or {}), "torch": str(torch.__version__)}
        self._offers: list[Message] = []
        self._functions: dict[str, Callable[..., Any]] = {}
        self._operators = Operators()

    def step(
        self,
        *,
        model: Callable[[], torch.nn.Module],
        layout: Layout,
        whole_pack: bool = False,
        features: Iterable[StepFeature] = (),
        vocab: int = 128,
        shims: Iterable[str] = (),
        fresh: bool = False,
        slow: bool = False,
        on_request: bool = False,
        quick: StepFunction | None = None,
        script: ScriptWriter | None = None,
    ) -> Callable[[Step], Step]:
        """Offers `function(model, batch, call)`: a training step, which is judged against itself at CP 1.

        Every rank gets a new `model()` with the same weights, and the whole batch. That has `input_ids` below
        `vocab`, `labels`, `shift_labels`, `position_ids` and `attention_mask`, each [rows, tokens]. The
        function shards the batch, and runs the forward pass, the backward pass and the reduction of the
        gradients. It returns the loss as it would be logged, and leaves the gradients on the model. It may
        instead return `(loss, gradients)`, with the gradients in a dictionary by name.

        The other arguments are for steps that drive a framework:

        - `shims` describe what stands in for the framework's own code, and go into the report.
        - With `fresh`, the ranks are restarted before every trial.
        - A `slow` step gets fewer trials, and one that is `on_request` runs only if it is asked for.
        - `quick` is a faster function that gives the same at CP 1, for the many runs that name a bug.
        - `script(shape, batch)` returns the text that `--save` writes.
        """
        if not callable(model) or isinstance(model, torch.nn.Module):
            raise TypeError("model must be a function that builds the model, such as model=build_model")
        if vocab < 2:
            raise ValueError(f"vocab is {vocab}, and must be at least 2")
        declared = list(features)
        more = {"shims": list(shims), "fresh": fresh, "slow": slow, "on_request": on_request}

        def register(function: Step) -> Step:
            self._offer("step", layout, whole_pack, declared, None)(function)
            self._offers[-1] |= more
            self._steps[self._offers[-1]["name"]] = StepOffer(
                function, model, vocab, layout, whole_pack, "microbatches" in declared, quick, script
            )
            return function

        return register

    def sharding(
        self, *, layout: Layout, whole_pack: bool = False, features: Iterable[Feature] = ()
    ) -> Callable[[Sharding], Sharding]:
        """Offers `function(batch, call)`, which returns rank `call.rank`'s shard of each tensor it splits.

        `tokens`, `labels`, `position_ids` and `loss_mask` are [rows, tokens], with the labels shifted.
        """
        return self._offer("shard", layout, whole_pack, features, None)

    def attention(
        self,
        *,
        layout: Layout,
        strategy: Literal["ring", "all-gather", "all-to-all", "hierarchical"] | None = None,
        whole_pack: bool = False,
        features: Iterable[Feature] = (),
        single_rank: bool = False,
        forward_only: bool = False,
    ) -> Callable[[Attention], Attention]:
        """Offers `function(q, k, v, call)`, which returns this rank's attention output.

        The inputs and the output are [rows, tokens, heads, dim].
        """
        return self._offer("attention", layout, whole_pack, features, strategy, single_rank, forward_only)

    def convolution(
        self,
        *,
        layout: Layout,
        strategy: Literal["halo", "all-to-all"] | None = None,
        whole_pack: bool = False,
        features: Iterable[Feature] = (),
        single_rank: bool = False,
        forward_only: bool = False,
    ) -> Callable[[Convolution], Convolution]:
        """Offers `function(x, filter, call)`, which returns this rank's causal depthwise convolution.

        `x` is [rows, channels, tokens] and `filter` is [channels, taps]. The last tap multiplies the current
        token.
        """
        return self._offer("convolution", layout, whole_pack, features, strategy, single_rank, forward_only)

    def gated_convolution(
        self,
        *,
        layout: Layout,
        strategy: Literal["halo", "all-to-all"] | None = None,
        whole_pack: bool = False,
        features: Iterable[Feature] = (),
        single_rank: bool = False,
        forward_only: bool = False,
    ) -> Callable[[GatedConvolution], GatedConvolution]:
        """Offers `function(x1, x2, v, filter, call)`, which returns x1 * convolution(x2 * v).

        This is Hyena's short or medium operator. The shapes and the order of taps are as in `convolution`.
        """
        return self._offer(
            "gated-convolution", layout, whole_pack, features, strategy, single_rank, forward_only
        )

    def modal_filter(
        self,
        *,
        layout: Layout,
        strategy: Literal["state", "all-to-all"] | None = None,
        whole_pack: bool = False,
        features: Iterable[Feature] = (),
        single_rank: bool = False,
        forward_only: bool = False,
    ) -> Callable[[Scan], Scan]:
        """Offers `function(x1, x2, v, rate, residue, bias, call)`, which returns x1 * convolution(x2 * v).

        This is Hyena's long operator. Its filter at lag t is the sum over modes of residue * exp(-rate * t),
        plus the bias if t = 0. `rate` and `residue` are [channels, modes], and `bias` is [channels].
        """
        return self._offer("modal-filter", layout, whole_pack, features, strategy, single_rank, forward_only)

    def mamba2(
        self,
        *,
        layout: Layout,
        strategy: Literal["state", "all-to-all"] | None = None,
        whole_pack: bool = False,
        features: Iterable[Feature] = (),
        single_rank: bool = False,
        forward_only: bool = False,
    ) -> Callable[[Scan], Scan]:
        """Offers `function(x, bc, dt, x_conv, bc_conv, heads, call)`: Mamba-2's convolution, SiLU and scan.

        `x` and the output are [rows, tokens, heads, dim]. docs/protocol.md describes the other tensors.
        """
        return self._offer("mamba2", layout, whole_pack, features, strategy, single_rank, forward_only)

    def serve(self) -> None:
        """Answers cplab's requests until it has finished. Call this last, after offering every function."""
        greeting = {
            "protocol": PROTOCOL,
            "name": self._name,
            "versions": self._versions,
            "offers": self._offers,
            "copies": True,
            "model": self._model,
        }
        serving.serve(greeting, self._handle)

    def _offer(
        self,
        op: str,
        layout: Layout,
        whole_pack: bool,
        features: Iterable[Feature | StepFeature],
        strategy: str | None,
        single_rank: bool = False,
        forward_only: bool = False,
    ) -> Callable[[Function], Function]:
        def register(function: Function) -> Function:
            name = function.__name__.replace("_", "-")
            offer = {"name": name, "op": op, "layout": layout, "whole_pack": whole_pack, "strategy": strategy}
            offer |= {"single_rank": single_rank, "forward_only": forward_only}
            self._offers.append(offer | {"features": ["rows", *features]})
            self._functions[name] = function
            return function

        return register

    def _handle(self, request: Message) -> Message:
        if request["offer"] in self._steps:
            return requests.handle(self._steps[request["offer"]], request)
        function = self._functions[request["offer"]]
        if request["op"] == "shard":
            return calls.shard(function, request)
        offer = next(offer for offer in self._offers if offer["name"] == request["offer"])
        return self._operators.run(function, request, single_rank=offer["single_rank"])
