"""One step of supervised training by verl's FSDP engine, under its Ulysses."""

from functools import partial
from importlib import import_module
from types import SimpleNamespace
from typing import Any

import torch
import torch.distributed as dist
import transformers
import verl
from verl.models.transformers import monkey_patch
from verl.utils import tensordict_utils
from verl.utils.ulysses import set_ulysses_sequence_parallel_group

from .. import Batch, Call, Subject, Unsupported
from ..calls import DEVICE
from ..models import VOCAB, chosen_model, plain_step
from ..steps.batches import NO_LABEL, documents_of
from ..steps.offer import ScriptWriter
from ..steps.scripts import template
from . import _flash_attention, _verl_setup
from ._scripts import model_script

# These must be imported after _verl_setup has chosen the platform.
Engine = import_module("verl.workers.engine.fsdp.transformer_impl").FSDPEngineWithLMHead
EngineConfig = import_module("verl.workers.config").FSDPEngineConfig
sft_loss = import_module("verl.workers.utils.losses").sft_loss

FLASH_SHIMS = []
if DEVICE == "cpu":
    monkey_patch._flash_attention_forward = _flash_attention.masked_attention
    FLASH_SHIMS = [_flash_attention.SHIM]

tiny = chosen_model()
subject = Subject(
    "verl", {"verl": verl.__version__, "transformers": transformers.__version__}, model=tiny.description()
)


def samples_of(batch: Batch, call: Call) -> Any:
    """Returns each row or document as a sample with no padding. The engine packs the samples itself."""
    is_real = batch["attention_mask"].bool()
    lengths = documents_of(batch)[is_real].bincount().tolist()
    ids, has_label = (
        values[is_real].split(lengths) for values in (batch["input_ids"], batch["labels"] != NO_LABEL)
    )
    fields = {
        "input_ids": ids,
        "loss_mask": [one.long() for one in has_label],
        "position_ids": [torch.arange(length, device=call.device) for length in lengths],
    }
    return tensordict_utils.get_tensordict(
        {
            name: torch.nested.as_nested_tensor(list(rows), layout=torch.jagged)
            for name, rows in fields.items()
        },
        {
            "temperature": 1.0,
            "use_dynamic_bsz": False,
            "micro_batch_size_per_gpu": len(lengths) // call.microbatches,
        },
    )


def engine_for(model: Any, call: Call, precision: str) -> Any:
    """Sets up the engine as its `initialize` would, but on a built model and with no optimizer."""
    if model.config.model_type.startswith("qwen3_5"):
        raise Unsupported("verl patches Qwen3.5 only with its vision tower, which the tiny model lacks")
    if (heads := getattr(model.config, "num_attention_heads", 0)) == 0 or heads % call.cp != 0:
        raise Unsupported(
            f"Ulysses needs a number of heads that CP {call.cp} divides, and the model has {heads}"
        )
    config = EngineConfig(
        strategy="fsdp2",
        ulysses_sequence_parallel_size=call.cp,
        mixed_precision={"param_dtype": precision},
        use_torch_compile=False,
    )
    model_config = SimpleNamespace(use_remove_padding=True, lora_rank=0, enable_activation_offload=False)
    engine = Engine(model_config, config, optimizer_config=None, checkpoint_config=None)
    monkey_patch.apply_monkey_patch(model, ulysses_sp_size=call.cp)
    engine.module = engine._build_fsdp_module(model)
    set_ulysses_sequence_parallel_group(engine.ulysses_parallel_group)
    return engine


def train(model: Any, batch: Batch, call: Call, precision: str = "fp32") -> torch.Tensor:
    """Returns the loss as verl's worker logs it: summed over microbatches and averaged over replicas."""
    engine = engine_for(model, call, precision)
    output = engine.forward_backward_batch(samples_of(batch, call), partial(sft_loss, None))
    loss = torch.tensor(sum(output["loss"]) / call.dp, device=call.device)
    dist.all_reduce(loss, group=call.dp_group)
    return loss


def script(attention: str) -> ScriptWriter:
    stand_ins = template("verl_flash", attention=template("flash_attention"))
    return model_script(
        tiny,
        f"one step of verl's FSDP engine with Ulysses and {attention}",
        "verl",
        attention=attention,
        stand_ins="" if attention == "sdpa" else stand_ins,
    )


STEP: dict[str, Any] = {
    "model": tiny.build,
    "vocab": VOCAB,
    "layout": "contiguous",
    "whole_pack": True,
    "features": ["packs", "microbatches", "data-parallel"],
    "slow": True,
    "quick": plain_step,
}


@subject.step(shims=_verl_setup.SHIMS + FLASH_SHIMS, script=script("flash_attention_2"), **STEP)
def ulysses(model: Any, batch: Batch, call: Call) -> torch.Tensor:
    _flash_attention.use_flash_attention(model)
    return train(model, batch, call, "fp32" if DEVICE == "cpu" else "bf16")


@subject.step(shims=_verl_setup.SHIMS, script=script("sdpa"), on_request=True, **STEP)
def ulysses_sdpa(model: Any, batch: Batch, call: Call) -> torch.Tensor:
    """Runs the step as `override_config.attn_implementation=sdpa` would."""
    if model.config._attn_implementation != "sdpa":
        raise Unsupported(f"{type(model).__name__} has no SDPA attention")
    return train(model, batch, call)
