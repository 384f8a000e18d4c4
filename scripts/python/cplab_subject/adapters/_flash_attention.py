"""Gives a Hugging Face model flash attention, or on a CPU a stand-in that masks as flash attention does."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch import Tensor
from transformers.integrations import flash_attention

from .. import Unsupported
from ..calls import DEVICE

SHIM = "Masked attention in plain PyTorch stands in for Transformers' call of flash attention."


def documents_of(tokens: Tensor, position_ids: Tensor | None, cu_seqlens: Tensor | None) -> Tensor:
    """Numbers the document of each token. As in Transformers, `cu_seqlens` overrides the positions."""
    if cu_seqlens is not None:
        return torch.bucketize(tokens, cu_seqlens, right=True)
    return torch.zeros_like(tokens) if position_ids is None else (position_ids.flatten() == 0).cumsum(0)


def masked_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: Tensor | None,
    query_length: int,
    position_ids: Tensor | None = None,
    cu_seq_lens_q: Tensor | None = None,
    softmax_scale: float | None = None,
    sliding_window: int | None = None,
    softcap: float | None = None,
    s_aux: Tensor | None = None,
    **_: Any,
) -> Tensor:
    """Runs causal attention over one packed row. The inputs and the output are [1, tokens, heads, dim]."""
    if attention_mask is not None or len(query) > 1 or s_aux is not None:
        raise Unsupported("the stand-in for flash attention takes one packed row, with no mask and no sinks")
    tokens = torch.arange(query_length)
    documents, distance = documents_of(tokens, position_ids, cu_seq_lens_q), tokens[:, None] - tokens
    visible = (
        (documents[:, None] == documents) & (distance >= 0) & (distance < (sliding_window or query_length))
    )
    key, value = (one.repeat_interleave(query.size(2) // one.size(2), dim=2) for one in (key, value))
    scores = torch.einsum("bqhd,bkhd->bhqk", query, key) * (softmax_scale or query.size(3) ** -0.5)
    if softcap:
        scores = softcap * (scores / softcap).tanh()
    return torch.einsum("bhqk,bkhd->bqhd", scores.masked_fill(~visible, -torch.inf).softmax(-1), value)


def install() -> None:
    flash_attention._flash_attention_forward = masked_attention


def use_flash_attention(model: Any) -> None:
    if not (model._supports_flash_attn and model._can_set_attn_implementation()):
        raise Unsupported(f"a built {type(model).__name__} cannot be switched to flash attention")
    if DEVICE == "cpu":
        model.config._attn_implementation = (
            "flash_attention_2"  # Unlike the method, this looks for no kernel.
        )
    else:
        model.set_attn_implementation("flash_attention_2")


def flash_precision() -> AbstractContextManager[Any]:
    """The real kernels take no float32."""
    return nullcontext() if DEVICE == "cpu" else torch.autocast("cuda", torch.bfloat16)
