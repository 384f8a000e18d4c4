"""Shrinks a causal language model to one that keeps its kinds of layer, its windows and its head ratios."""

import copy
import os
import re
from dataclasses import dataclass
from itertools import product
from typing import Any

import torch
import transformers
from transformers import AutoConfig, AutoModelForCausalLM

from ..calls import Batch, Call
from ..wire import give_up
from .narrowing import VOCAB, Settings, completed, narrowed
from .sources import BadModelError, first_line, read_config

__all__ = ["VOCAB", "TinyModel", "chosen_model", "model_inputs", "plain_step"]

HEAD_SIZES = (8, 16, 40)  # A model that rotates only a part of each head may need one of the larger.
DEPTHS = ("num_hidden_layers", "n_layer", "n_layers", "num_layers", "decoder_layers")
MOST_PARAMETERS = 30_000_000
OWN_SUBJECT = (
    "If you gave a model type, give a real config.json. Or build the model in a subject of your own."
)


def config_of(settings: Settings) -> Any:
    return AutoConfig.for_model(**copy.deepcopy(settings))


def model_of(settings: Settings) -> Any:
    return AutoModelForCausalLM.from_config(config_of(settings)).float().train()


def outline_of(settings: Settings) -> Any:
    with torch.device("meta"):
        return model_of(settings)


def is_indices(values: list[Any]) -> bool:
    return all(type(one) is int for one in values) and values == sorted(set(values))


def layer_kinds(settings: Settings, depth: int) -> list[Any]:
    """Describes each layer by the classes of its modules, and by its entry in each per-layer setting."""
    model = outline_of(settings)
    stacks = [one for one in model.modules() if isinstance(one, torch.nn.ModuleList) and len(one) == depth]
    lists = [
        value
        for key, value in model.config.to_dict().items()
        if isinstance(value, list) and len(value) == depth and not is_indices(value)
    ]
    classes = (
        [{type(one).__name__ for one in layer.modules()} for layer in stacks[0]] if stacks else [None] * depth
    )
    return [(kinds, [values[index] for values in lists]) for index, kinds in enumerate(classes)]


def first_layers(settings: Settings) -> Settings:
    """Keeps the fewest first layers that have every kind among them, and at least two.

    Settings that pick layers by their index then keep their meaning.
    """
    depth = config_of(settings).num_hidden_layers
    kinds = layer_kinds(settings, depth)
    kept = min(depth, max(2, 1 + max(kinds.index(kind) for kind in kinds)))
    shorter: Settings = {key: kept for key in DEPTHS if settings.get(key) == depth}
    for key, value in settings.items():
        is_of_layers = bool(re.search("layer|pattern|idxs", key))
        if isinstance(value, list) and is_of_layers and is_indices(value):
            shorter[key] = [index for index in value if index < kept]
        elif (isinstance(value, list) or (isinstance(value, str) and is_of_layers)) and len(value) == depth:
            shorter[key] = value[:kept]
        elif key == "per_layer_config" and value:
            shorter[key] = {index: own for index, own in value.items() if int(index) < kept}
    return settings | shorter


def try_out(settings: Settings) -> None:
    """Raises an error unless the model is small and runs. It starts no threads, since a fork follows."""
    sizes = {name: one.numel() for name, one in outline_of(settings).named_parameters()}
    if sum(sizes.values()) > MOST_PARAMETERS:
        largest = max(sizes, key=sizes.__getitem__)
        raise ValueError(f"it keeps {sum(sizes.values()):,} parameters, with the most in {largest}")
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with torch.no_grad():
            ids = torch.arange(3, 31)[None]
            model_of(settings)(input_ids=ids, labels=ids, use_cache=False)
    finally:
        torch.set_num_threads(threads)


def shrunk(config: Any) -> Settings:
    """Returns the first way to shrink a model that works. A few models work only with all of their layers."""
    original, errors = config.to_dict() | {"model_type": config.model_type}, []
    for shortens, head_size, start in product((True, False), HEAD_SIZES, (original, completed(original))):
        try:
            settings = narrowed(start, head_size)
            settings = first_layers(settings) if shortens else settings
            try_out(settings)
        except Exception as error:
            errors.append(f"{type(error).__name__}: {first_line(error)}")
        else:
            return settings
    raise BadModelError(
        f"cplab cannot shrink a model of the type {config.model_type}: {errors[0]}.", OWN_SUBJECT
    )


@dataclass(frozen=True)
class TinyModel:
    name: str
    settings: Settings

    def build(self) -> Any:
        """Returns the model in float32, with random weights and no dropout."""
        return model_of(self.settings)

    def versions(self) -> dict[str, str]:
        return {"transformers": transformers.__version__}

    def description(self) -> dict[str, str]:
        """Returns the `model` argument of a Subject."""
        model = outline_of(self.settings)
        config = model.config
        parts = [f"{config.num_hidden_layers} layers"]
        if len(kinds := dict.fromkeys(getattr(config, "layer_types", None) or [])) > 1:
            parts[0] += f" ({', '.join(kinds)})"
        for key, words in [
            ("num_attention_heads", "{} heads"),
            ("num_key_value_heads", "{} KV heads"),
            ("sliding_window", "a window of {}"),
        ]:
            if value := getattr(config, key, None):
                parts.append(words.format(value))
        parts.append(f"{config._attn_implementation} attention")
        sizes = f"{', '.join(parts)} and {model.num_parameters():,} parameters"
        return {"name": self.name, "summary": f"a {type(model).__name__} with {sizes}"}

    def source(self) -> str:
        """Returns a Python expression that builds the model, without the settings that are defaults."""
        settings, wanted = dict(self.settings), config_of(self.settings).to_dict()
        for key in [key for key in settings if key != "model_type"]:
            fewer = {name: value for name, value in settings.items() if name != key}
            try:
                settings = fewer if config_of(fewer).to_dict() == wanted else settings
            except Exception:
                continue
        text = re.sub(r"(?<= )inf\b", "torch.inf", repr(settings))
        config = f"transformers.AutoConfig.for_model(**{text})"
        return f"transformers.AutoModelForCausalLM.from_config({config}).float().train()"


def chosen_model() -> TinyModel:
    """Returns the model of `--model`, by default Llama. It ends the subject if there is no such model."""
    name = os.environ.get("CPLAB_MODEL") or "llama"
    verbosity = transformers.logging.get_verbosity()
    transformers.logging.set_verbosity_error()
    try:
        return TinyModel(name, shrunk(read_config(name)))
    except BadModelError as error:
        give_up(str(error), error.remedy)
    finally:
        transformers.logging.set_verbosity(verbosity)


def model_inputs(batch: Batch, call: Call) -> Batch:
    """Returns what a Hugging Face collator would. A model looks for documents only if it has no mask."""
    names = ("input_ids", "labels", "position_ids", *(() if call.packed else ("attention_mask",)))
    return {name: batch[name] for name in names}


def plain_step(model: Any, batch: Batch, call: Call) -> torch.Tensor:
    """Runs a Hugging Face model's step without CP, and with no trainer around it."""
    labels = (batch["shift_labels"] != -100).sum()
    total = torch.zeros((), device=call.device)
    for rows in torch.arange(len(batch["labels"])).chunk(call.microbatches):
        own = {name: values[rows] for name, values in batch.items()}
        inputs = model_inputs(own, call) | {"shift_labels": own["shift_labels"]}
        loss = model(**inputs, num_items_in_batch=labels, use_cache=False).loss
        loss.backward()
        total += loss.detach()
    return total
