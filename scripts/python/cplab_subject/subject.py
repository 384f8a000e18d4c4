"""The Subject class, which collects the functions that cplab is to test."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, Literal, TypeVar

import torch

from . import calls, serving
from .calls import Batch, Call
from .wire import PROTOCOL, Message

Layout = Literal["zigzag", "contiguous", "striped"]
Feature = Literal["packs", "attention-mask", "full", "window", "grouped-heads", "padding"]

Sharding = TypeVar("Sharding", bound=Callable[[Batch, Call], Batch | None])
Attention = TypeVar(
    "Attention", bound=Callable[[torch.Tensor, torch.Tensor, torch.Tensor, Call], torch.Tensor]
)
Convolution = TypeVar("Convolution", bound=Callable[[torch.Tensor, torch.Tensor, Call], torch.Tensor])
Function = TypeVar("Function", bound=Callable[..., Any])


class Subject:
    """A set of functions to test. Each decorator offers a function to cplab under the function's own name.

    `layout` says how tokens are divided among the ranks. It applies to each packed document or, with
    `whole_pack`, to the pack as one sequence. A trial is unsupported if it needs more than `features`.
    """

    def __init__(self, name: str, versions: Mapping[str, str] | None = None) -> None:
        self._name = name
        self._versions = {**(versions or {}), "torch": str(torch.__version__)}
        self._offers: list[Message] = []
        self._functions: dict[str, Callable[..., Any]] = {}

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
    ) -> Callable[[Attention], Attention]:
        """Offers `function(q, k, v, call)`, which returns this rank's attention output.

        It must be differentiable. The inputs and the output are [rows, tokens, heads, dim].
        """
        return self._offer("attention", layout, whole_pack, features, strategy)

    def convolution(
        self,
        *,
        layout: Layout,
        strategy: Literal["halo", "all-to-all"] | None = None,
        whole_pack: bool = False,
        features: Iterable[Feature] = (),
    ) -> Callable[[Convolution], Convolution]:
        """Offers `function(x, filter, call)`, which returns this rank's causal depthwise convolution.

        It must be differentiable. `x` is [rows, channels, tokens] and `filter` is [channels, taps].
        The last tap multiplies the current token.
        """
        return self._offer("convolution", layout, whole_pack, features, strategy)

    def serve(self) -> None:
        """Answers cplab's requests until it has finished. Call this last, after offering every function."""
        greeting = {
            "protocol": PROTOCOL,
            "name": self._name,
            "versions": self._versions,
            "offers": self._offers,
        }
        serving.serve(greeting, self._handle)

    def _offer(
        self, op: str, layout: Layout, whole_pack: bool, features: Iterable[Feature], strategy: str | None
    ) -> Callable[[Function], Function]:
        def register(function: Function) -> Function:
            name = function.__name__.replace("_", "-")
            offer = {"name": name, "op": op, "layout": layout, "whole_pack": whole_pack, "strategy": strategy}
            self._offers.append(offer | {"features": ["rows", *features]})
            self._functions[name] = function
            return function

        return register

    def _handle(self, request: Message) -> Message:
        carry_out = calls.shard if request["op"] == "shard" else calls.operate
        return carry_out(self._functions[request["offer"]], request)
