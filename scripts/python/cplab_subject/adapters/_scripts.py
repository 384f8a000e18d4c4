"""Writes the scripts of `--save` for the built-in steps that train a Hugging Face model."""

from typing import Literal

from ..calls import Batch
from ..models import TinyModel
from ..steps.batches import Shape
from ..steps.offer import ScriptWriter
from ..steps.scripts import literal, standalone, template


def model_script(tiny: TinyModel, about: str, name: str, **parts: str) -> ScriptWriter:
    """Returns what writes a script from the template `name`.

    That gets `parts`, `$microbatches`, the shims `$cpu_ring` and `$cpu_deepspeed`, and a `$start` that
    defines `build()` and `BATCH`.
    """

    def write(shape: Shape, batch: Batch) -> str:
        names = ("input_ids", "labels", "position_ids", *(() if shape.packed else ("attention_mask",)))
        start = template("model", seed=shape.seed, model=tiny.source(), batch=literal(batch, *names))
        body = template(
            name,
            start=start,
            cpu_ring=template("cpu_ring"),
            cpu_deepspeed=template("cpu_deepspeed"),
            microbatches=shape.microbatches,
            **parts,
        )
        return standalone(about, body, shape)

    return write


def trainer_script(tiny: TinyModel, kind: Literal["cp", "sp"]) -> ScriptWriter:
    options = template(
        f"trainer_{kind}", cpu_ring=template("cpu_ring"), cpu_deepspeed=template("cpu_deepspeed")
    )
    return model_script(tiny, f"one step of Trainer with {kind}_size", "trainer", options=options)
