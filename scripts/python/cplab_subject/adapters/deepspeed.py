"""DeepSpeed's Ulysses, `DistributedAttention`, around PyTorch's attention, and its whole step."""

from typing import Any

import torch

from .. import Batch, Call, Subject
from ._deepspeed_setup import SHIMS, deepspeed, join
from ._model_steps import model_for, step_options

tiny = model_for("step", "gathered-loss")
versions = {"deepspeed": deepspeed.__version__} | (tiny.versions() if tiny else {})
subject = Subject("deepspeed", versions, model=tiny.description() if tiny else None)
if tiny:
    from . import _deepspeed_step


@subject.attention(layout="contiguous", strategy="all-to-all", features=["full", "grouped-heads"])
def ulysses(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, call: Call) -> torch.Tensor:
    from deepspeed.sequence.layer import DistributedAttention

    join()

    def local(*own: torch.Tensor) -> torch.Tensor:
        by_head = (x.transpose(1, 2) for x in own)
        attention = torch.nn.functional.scaled_dot_product_attention
        return attention(*by_head, is_causal=call.causal, enable_gqa=True).transpose(1, 2)

    return DistributedAttention(local, call.group, scatter_idx=2, gather_idx=1)(q, k, v, 0)


def options_for(differentiated: str) -> dict[str, Any]:
    script = step_options(
        tiny, "one step under DeepSpeed's Ulysses", "deepspeed_step", differentiated=differentiated
    )
    return script | {"layout": "contiguous", "features": ["packs"], "shims": SHIMS}


@subject.step(**options_for("share"))
def step(model: Any, batch: Batch, call: Call) -> Any:
    return _deepspeed_step.step(model, batch, call, gathers_loss=False)


@subject.step(**options_for("loss"))
def gathered_loss(model: Any, batch: Batch, call: Call) -> Any:
    """DeepSpeed's tutorial builds its loss like this, from differentiable all-gathers."""
    return _deepspeed_step.step(model, batch, call, gathers_loss=True)
