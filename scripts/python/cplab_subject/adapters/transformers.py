"""A step of Hugging Face's `Trainer`, under PyTorch's CP (`cp_size`) and DeepSpeed's Ulysses (`sp_size`)."""

import importlib.util
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any
from unittest import mock

import accelerate
import torch
import torch.distributed as dist
import transformers
from accelerate.state import AcceleratorState, PartialState
from accelerate.utils import DeepSpeedSequenceParallelConfig, DistributedType, ParallelismConfig
from transformers import Trainer, TrainingArguments

from .. import Batch, Call, Subject, Unsupported
from ..calls import DEVICE
from ..gradients import whole_gradients
from ..models import VOCAB, chosen_model, model_inputs, plain_step
from ..steps.offer import Gradients
from . import _cpu_ring
from ._scripts import trainer_script

# A gradient is read off one SGD step. The rate is so large that the weights' own rounding does not show.
LEARNING_RATE = 2.0**20

VERSIONS = {"transformers": transformers.__version__, "accelerate": accelerate.__version__}
HAS_DEEPSPEED = importlib.util.find_spec("deepspeed") is not None
if HAS_DEEPSPEED:
    from . import _deepspeed_setup

    _deepspeed_setup.preload()
    VERSIONS["deepspeed"] = _deepspeed_setup.deepspeed.__version__

CP_SHIMS, SP_SHIMS = [], []
if DEVICE == "cpu":
    _cpu_ring.install()
    CP_SHIMS = [
        _cpu_ring.SHIM,
        "accelerate is told that it runs FSDP, which it otherwise allows only on GPUs.",
    ]
if DEVICE == "cpu" and HAS_DEEPSPEED:
    SP_SHIMS = [
        *_deepspeed_setup.SHIMS,
        "accelerate is told of the other ranks, which under DeepSpeed it sees only on GPUs.",
    ]

tiny = chosen_model()
subject = Subject("transformers", VERSIONS, model=tiny.description())


class OrderedTrainer(Trainer):  # type: ignore[misc]
    def _get_train_sampler(self, *_: Any) -> Any:
        return torch.utils.data.SequentialSampler(self.train_dataset)


@contextmanager
def fsdp_on_cpu() -> Iterator[None]:
    initialise = AcceleratorState.__init__

    def as_fsdp(state: Any, *arguments: Any, **options: Any) -> None:
        initialise(state, *arguments, **options)
        if options.get("fsdp_plugin") is not None:
            state.fsdp_plugin = options["fsdp_plugin"]
            state.distributed_type = PartialState._shared_state["distributed_type"] = DistributedType.FSDP

    with mock.patch.object(AcceleratorState, "__init__", as_fsdp):
        yield


def ranks_on_cpu() -> AbstractContextManager[Any]:
    return mock.patch.object(
        PartialState, "_prepare_backend", return_value=("gloo", DistributedType.MULTI_CPU)
    )


def dataset_of(batch: Batch, call: Call, loaders: int) -> list[Batch]:
    """Returns the rows of all the replicas, in the order in which accelerate deals them out.

    Each replica takes a microbatch for each of its `loaders` at a time. Ulysses has one on every rank, and
    trains on their microbatches one after another, so the step ends before it reaches any that only fill up.
    """
    replicas: list[Any] = [None] * call.dp
    own = {name: values.cpu() for name, values in model_inputs(batch, call).items()}
    dist.all_gather_object(replicas, own, group=call.dp_group)
    parts = torch.arange(len(batch["labels"])).chunk(call.microbatches)
    return [
        {name: values[row] for name, values in replica.items()}
        for first in range(0, len(parts), loaders)
        for replica in replicas
        for index in range(first, first + loaders)
        for row in parts[index % len(parts)]
    ]


def train(model: Any, batch: Batch, call: Call, loaders: int = 1, **options: Any) -> tuple[float, Gradients]:
    """Runs `Trainer.train` for one step. Returns the loss that it logs, and the gradients that it applies."""
    before = whole_gradients(dict(model.named_parameters()))
    with tempfile.TemporaryDirectory() as folder:
        arguments = TrainingArguments(
            folder,
            max_steps=1,
            per_device_train_batch_size=len(batch["labels"]) // call.microbatches,
            gradient_accumulation_steps=call.microbatches,
            optim="sgd",
            learning_rate=LEARNING_RATE,
            lr_scheduler_type="constant",
            max_grad_norm=0,
            logging_steps=1,
            logging_nan_inf_filter=False,
            remove_unused_columns=False,
            dataloader_pin_memory=False,
            save_strategy="no",
            report_to="none",
            disable_tqdm=True,
            seed=torch.initial_seed(),
            use_cpu=DEVICE == "cpu" and "deepspeed" not in options,  # With it, accelerate skips DeepSpeed.
            **options,
        )
        trainer = OrderedTrainer(model, arguments, train_dataset=dataset_of(batch, call, loaders))
        trainer.train()
    after = whole_gradients(dict(model.named_parameters()))
    gradients = {
        name: (weight - after[name]) / LEARNING_RATE for name, weight in before.items() if weight is not None
    }
    return trainer.state.log_history[0]["loss"], gradients


STEP: dict[str, Any] = {
    "model": tiny.build,
    "vocab": VOCAB,
    "whole_pack": True,
    "features": ["packs", "microbatches", "data-parallel"],
    "fresh": True,
    "slow": True,
    "quick": plain_step,
}


@subject.step(layout="zigzag", shims=CP_SHIMS, script=trainer_script(tiny, "cp"), **STEP)
def trainer_cp(model: Any, batch: Batch, call: Call) -> tuple[float, Gradients]:
    if call.cp == 1:
        return train(model, batch, call)
    _cpu_ring.require_kernel(model)
    with fsdp_on_cpu() if DEVICE == "cpu" else nullcontext():
        return train(
            model,
            batch,
            call,
            parallelism_config=ParallelismConfig(cp_size=call.cp, dp_shard_size=call.dp),
            fsdp="full_shard auto_wrap",
            fsdp_config={"version": 2, "cpu_ram_efficient_loading": False},
        )


@subject.step(
    layout="contiguous",
    shims=SP_SHIMS,
    script=trainer_script(tiny, "sp"),
    **STEP,
)
def trainer_sp(model: Any, batch: Batch, call: Call) -> tuple[float, Gradients]:
    if call.cp == 1:
        return train(model, batch, call)
    if not HAS_DEEPSPEED:
        raise Unsupported("it needs DeepSpeed: pip install deepspeed")
    if (heads := getattr(model.config, "num_attention_heads", call.cp)) % call.cp != 0:
        raise Unsupported(
            f"Ulysses needs a number of heads that CP {call.cp} divides, and the model has {heads}"
        )
    _deepspeed_setup.join()
    handler = DeepSpeedSequenceParallelConfig(
        sp_seq_length_is_variable=True, sp_attn_implementation=model.config._attn_implementation
    )
    with _deepspeed_setup.contiguous_shards(), ranks_on_cpu() if DEVICE == "cpu" else nullcontext():
        return train(
            model,
            batch,
            call,
            loaders=call.cp,
            parallelism_config=ParallelismConfig(
                sp_backend="deepspeed", sp_size=call.cp, dp_replicate_size=call.dp, sp_handler=handler
            ),
            deepspeed=_deepspeed_setup.zero_config(
                len(batch["labels"]) // call.microbatches, call.microbatches
            ),
        )
