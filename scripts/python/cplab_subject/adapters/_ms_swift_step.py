"""One step of ms-swift's Ulysses, by the calls that `swift sft` and its `Seq2SeqTrainer` make."""

from contextlib import nullcontext
from types import SimpleNamespace
from typing import Any

import torch
from swift.model.models import qwen
from swift.sequence_parallel import sequence_parallel
from swift.trainers.utils import per_token_loss_func_sp
from swift.utils import HfConfigFactory
from torch.nn.parallel import DistributedDataParallel

from .. import Batch, Call, Unsupported
from ..calls import DEVICE
from ..models import VOCAB, TinyModel, model_inputs, plain_step
from ..steps.batches import NO_LABEL
from ..steps.scripts import template
from . import _flash_attention
from ._scripts import model_script


def as_loaded(model: Any) -> None:
    """Does to a model what ms-swift's loader would, as far as sequence parallelism depends on it."""
    model.model_info = SimpleNamespace(is_moe_model=False)  # This only gathers the routers' auxiliary loss.
    model.model_meta = SimpleNamespace(model_arch=None)
    if model.config.model_type.startswith("qwen3_5"):
        qwen._patch_qwen3_5_linear_attention_sequence_parallel()


def require_ulysses(model: Any, batch: Batch, call: Call) -> None:
    counts = (
        HfConfigFactory.get_config_attr(model.config, f"num_{kind}_heads")
        for kind in ("key_value", "attention")
    )
    heads = next((count for count in counts if count is not None), None)
    if heads is None or heads % call.cp != 0:
        raise Unsupported(
            f"ms-swift's Ulysses needs KV heads that CP {call.cp} divides, and the model has {heads or 0}"
        )
    if not batch["attention_mask"][:, 0].all():
        raise Unsupported("under sequence parallelism, ms-swift's collator takes padding only on the right")


def collated(batch: Batch, call: Call) -> Batch:
    """ms-swift's collator gives the padding position 0, and passes a mask unless the row is packed."""
    return model_inputs(batch | {"position_ids": batch["position_ids"] * batch["attention_mask"]}, call)


def step(model: Any, batch: Batch, call: Call) -> torch.Tensor:
    require_ulysses(model, batch, call)
    as_loaded(model)
    if call.packed:
        _flash_attention.use_flash_attention(model)  # ms-swift refuses to pack without it.
    inputs = collated(batch, call)
    with _flash_attention.flash_precision() if call.packed else nullcontext():
        if call.cp == 1:
            loss = model(**inputs, use_cache=False).loss
        else:
            sequence_parallel.prepare(
                call.cp, model, SimpleNamespace(pad_token_id=0), padding_free=call.packed
            )
            sequence_parallel.prepare_inputs(inputs)
            labels = inputs.pop("labels")
            replica = DistributedDataParallel(model, process_group=call.group, find_unused_parameters=True)
            losses = per_token_loss_func_sp(replica(**inputs, use_cache=False), labels)
            loss = losses.sum() / (batch["shift_labels"] != NO_LABEL).sum()
    loss.backward()
    return loss.detach()


def options_for(tiny: TinyModel) -> dict[str, Any]:
    """Installs the shims, and returns the arguments of `Subject.step` that depend on the model."""
    if DEVICE == "cpu":
        _flash_attention.install()
    return {
        "model": tiny.build,
        "vocab": VOCAB,
        "shims": [_flash_attention.SHIM] if DEVICE == "cpu" else [],
        "quick": plain_step,
        "script": model_script(
            tiny, "one step of ms-swift's Ulysses", "ms_swift", attention=template("flash_attention")
        ),
    }
