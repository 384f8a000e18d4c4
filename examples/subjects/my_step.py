"""A correct training step under CP, for a Hugging Face model: contiguous shards, gathered keys and DDP.

cplab verify --subject examples/subjects/my_step.py
"""

from typing import Any

import torch
import torch.distributed as dist
import transformers
from cplab_subject import Batch, Call, Subject
from torch import Tensor
from torch.distributed.nn.functional import all_gather
from torch.nn import functional

subject = Subject("my-trainer", {"transformers": transformers.__version__})


def gathered_attention(
    module: Any, q: Tensor, k: Tensor, v: Tensor, _: Any, *, allowed: Tensor, group: Any, **rest: Any
) -> tuple[Tensor, None]:
    # On Gloo, all_gather's backward pass needs gradients that are not transposed, which the flat form has.
    k, v = (
        torch.cat([part.view_as(one) for part in all_gather(one.flatten(), group)], dim=2) for one in (k, v)
    )
    output = functional.scaled_dot_product_attention(q, k, v, allowed[:, None], enable_gqa=True)
    return output.transpose(1, 2), None


transformers.AttentionInterface.register("gathered", gathered_attention)
CONFIG = transformers.LlamaConfig(
    vocab_size=128, hidden_size=32, intermediate_size=64, num_hidden_layers=2, num_attention_heads=4
)


def build_model() -> Any:
    return transformers.AutoModelForCausalLM.from_config(CONFIG, attn_implementation="gathered")


@subject.step(model=build_model, layout="contiguous", features=["packs"])
def step(model: Any, batch: Batch, call: Call) -> Tensor:
    if batch["input_ids"].size(1) % call.cp != 0:
        raise ValueError(f"CP {call.cp} must divide the length")
    columns = torch.arange(batch["input_ids"].size(1), device=call.device)
    own = columns.chunk(call.cp)[call.rank]
    documents = (batch["position_ids"] == 0).cumsum(1)
    earlier = (columns < own[:, None]) & (documents[:, own, None] == documents[:, None])
    allowed = (earlier & batch["attention_mask"].bool()[:, None]) | (columns == own[:, None])

    wrapped = torch.nn.parallel.DistributedDataParallel(model, process_group=call.group)
    inputs = {name: batch[name][:, own] for name in ("input_ids", "position_ids")}
    logits = wrapped(**inputs, allowed=allowed, group=call.group, use_cache=False).logits
    total = functional.cross_entropy(logits.mT, batch["shift_labels"][:, own], reduction="sum")
    share = total / (batch["shift_labels"] != -100).sum()
    (call.cp * share).backward()  # DDP averages the ranks' gradients, and their shares must add up.
    dist.all_reduce(loss := share.detach(), group=call.group)
    return loss


subject.serve()
