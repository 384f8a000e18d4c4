"""Offers the built-in steps on many models at once, which saves importing the frameworks again for each.

An offer is named MODEL.STACK. MODELS in the environment replaces the list of models. docs/stacks.md has the
commands that turn this into its table.
"""

import os
from pathlib import Path
from typing import Any

from cplab_subject import Subject
from cplab_subject.adapters import _torch_step, transformers
from cplab_subject.adapters._model_steps import step_options
from cplab_subject.adapters._scripts import trainer_script
from cplab_subject.models.sources import BadModelError, read_config
from cplab_subject.models.tiny import TinyModel, shrunk

MODELS = """llama qwen2 qwen3 phi3 olmo2 granite gpt_neox gpt2 opt mistral gemma2 gemma3_text cohere2 gpt_oss
    mixtral qwen3_moe deepseek_v3 glm4_moe qwen3_next qwen3_5_text lfm2 jamba bamba falcon_h1 nemotron_h
    mamba2"""

shims = [*transformers.CP_SHIMS, *transformers.SP_SHIMS]
subject = Subject("survey", transformers.VERSIONS)


def offer(name: str, function: Any, layout: Any, options: dict[str, Any]) -> None:
    def step(*arguments: Any) -> Any:
        return function(*arguments)

    step.__name__ = name
    options = options | {"on_request": False}
    subject.step(layout=layout, shims=shims, **options)(step)


for model in os.environ.get("MODELS", MODELS).split():
    own = Path(__file__).with_name(
        f"{model}.json"
    )  # For a hybrid type whose defaults have one kind of layer.
    try:
        tiny = TinyModel(model, shrunk(read_config(str(own) if own.exists() else model)))
    except BadModelError as error:
        print(error)
        continue
    bare = step_options(tiny, "one step under context_parallel", "torch_step")
    trainer = bare | {"features": transformers.STEP["features"]}
    offer(
        f"{model}.trainer-cp",
        transformers.trainer_cp,
        "zigzag",
        trainer | {"script": trainer_script(tiny, "cp")},
    )
    offer(
        f"{model}.trainer-sp",
        transformers.trainer_sp,
        "contiguous",
        trainer | {"script": trainer_script(tiny, "sp")},
    )
    offer(f"{model}.torch", _torch_step.step, "zigzag", bare)
subject.serve()
