"""Writes the script that `--save` keeps for a wrong step. It needs PyTorch and the code under test."""

import os
import sys
from importlib.resources import files
from string import Template

from ..calls import Batch
from ..errors import Unsupported
from .batches import Shape, make_batch
from .offer import StepOffer


def template(name: str, **values: object) -> str:
    """Fills in a file of cplab_subject/templates."""
    text = files("cplab_subject").joinpath("templates", f"{name}.py.in").read_text(encoding="utf-8")
    return Template(text).substitute(values).rstrip("\n")


def literal(batch: Batch, *names: str) -> str:
    """Returns the source of a dictionary of these fields."""
    return "{" + ", ".join(f"{name!r}: torch.tensor({batch[name].tolist()})" for name in names) + "}"


def standalone(about: str, body: str, shape: Shape) -> str:
    """Returns a script that compares CP 1 with the trial's CP size.

    `body` defines `step(cp, rank)`, which runs under Gloo and returns the loss and the gradients by name.
    """
    return template("compare", about=about, body=body, cp=shape.cp) + "\n"


def script_for(offer: StepOffer, shape: Shape) -> str:
    if shape.dp > 1:
        raise Unsupported("the step is wrong only with data parallelism, which the scripts do not set up")
    batch = make_batch(shape, offer.vocab)
    if offer.script is not None:
        return offer.script(shape, batch)
    function = offer.function
    body = template(
        "own_step",
        path=repr(os.path.abspath(sys.argv[0])),
        function=repr(function.__name__),
        seed=shape.seed,
        batch=literal(batch, *batch),
        call=f"packed={shape.packed}, window={shape.window}, microbatches={shape.microbatches}",
        lengths=shape.lengths,
        slots=shape.lengths if shape.packed else [shape.slots] * shape.rows,
    )
    return standalone(f"the step {function.__name__}", body, shape)
