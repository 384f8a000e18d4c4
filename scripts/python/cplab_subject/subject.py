"""The functions on offer."""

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
    """Each decorator offers a function under its own name.

    `layout` is how its tokens are dealt to the ranks: in each packed document, or with `whole_pack` in the
    pack as one sequence. A trial that needs a feature that is not among `features` counts as unsupported.
    """

    def __init__(self, name: str, versions: Mapping[str, str] | None = None) -> None:
        self._name = name
        self._versions = {**(versions or {}), "torch": str(torch.__version__)}
        self._offers: list[Message] = []
        self._functions: dict[str, Callable[..., Any]] = {}

    def sharding(
        self, *, layout: Layout, whole_pack: bool = False, features: Iterable[Feature] = ()
    ) -> Callable[[Sharding], Sharding]:
        """`function(batch, call)` gives the tensors of `batch` that are different on rank `call.rank`.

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
        """`function(q, k, v, call)` gives this rank's output, differentiably.

        All are [rows, tokens, heads, dim].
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
        """`function(x, filter, call)` gives this rank's causal depthwise convolution, differentiably.

        `x` is [rows, channels, tokens]. `filter` is [channels, taps], whose last tap meets the current token.
        """
        return self._offer("convolution", layout, whole_pack, features, strategy)

    def serve(self) -> None:
        """Answers cplab until it hangs up."""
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
