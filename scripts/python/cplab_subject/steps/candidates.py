"""Lists the known bugs that could matter for one model and batch, in each way that they can be written."""

import re
from dataclasses import replace

from .batches import Shape
from .masks import causal_mask
from .predicting import (
    DOCUMENTS,
    ITSELF,
    KEYS,
    LABELS,
    MEANS,
    PADDING,
    POSITIONS,
    STATE,
    WINDOW,
    Bug,
    Predictor,
)

LABEL_BUGS = [Bug(LABELS, how) for how in ("dropped", "rolled", "by-chunk")]
MEAN_BUGS = [Bug(MEANS, how) for how in ("trained", "logged")]
KEY_BUGS = [Bug(KEYS, how) for how in ("other-ranks", "all", "keys-only")]

# These recognise attention that is computed in some way that the mask rules do not see.
ATTENTION_NAME = re.compile(r"att(entio)?n", re.IGNORECASE)
RECURRENCE_NAME = re.compile(r"linear|delta|lightning|mamba|ssm|conv|rwkv|gla\b", re.IGNORECASE)


def attention_bugs(predictor: Predictor, shape: Shape) -> list[Bug]:
    """Of two bugs that give the same result, the search names the one that comes first here."""
    bugs = [Bug(ITSELF, "mask", pieces) for pieces in range(len(predictor.pieces))]
    if shape.packed and len(shape.lengths) > 1:
        bugs += [Bug(DOCUMENTS, how) for how in ("batch", "mask", "renumbered")]
    if not shape.packed and min(shape.lengths) < shape.slots:
        bugs += [Bug(PADDING, how) for how in ("batch", "mask")]
    if any(
        (causal_mask(len(mask), mask.device) & ~mask).any() for mask in predictor.attention.masks.values()
    ):
        bugs += [Bug(ITSELF, "local-mask"), Bug(WINDOW, "mask")]
    return bugs + [Bug(POSITIONS, how) for how in ("encoding", "batch", *["by-document"] * shape.packed)]


def is_inside(name: str, outer: str) -> bool:
    return not outer or f"{name}.".startswith(f"{outer}.")


def layer_bugs(predictor: Predictor, bugs: list[Bug], near: str | None) -> list[Bug]:
    """Confines the bugs of attention's own code to one class of layer, or to the layer around `near`.

    Without `near`, it confines them to each layer in turn.
    """
    layers = {name: kind for name, kind in predictor.mixers.items() if name in predictor.attention.innermost}
    scopes = [
        tuple(name for name in layers if layers[name] == kind) for kind in dict.fromkeys(layers.values())
    ]
    scopes += [(name,) for name in layers if near is None or is_inside(near, name)]
    return [
        replace(bug, within=scope)
        for scope in dict.fromkeys(scopes)
        for bug in bugs
        if len(scope) < len(layers) and bug.how in ("mask", "encoding", "other-ranks")
    ]


def module_bugs(predictor: Predictor, near: str | None) -> list[Bug]:
    """Returns the bugs that restart whole modules: all of a class, or one that is in or around `near`."""
    mixers, attention = predictor.mixers, predictor.attention
    unseen = [
        name
        for name, kind in mixers.items()
        if name not in attention.enclosing
        and ATTENTION_NAME.search(kind)
        and not RECURRENCE_NAME.search(kind)
    ]
    stateful = [
        name
        for name in mixers
        if name not in attention.enclosing and not any(is_inside(one, name) for one in unseen)
    ]
    kinds = dict.fromkeys(mixers[name] for name in stateful)
    groups = [(STATE, tuple(name for name in stateful if mixers[name] == kind)) for kind in kinds]
    if near is not None:
        groups += [(STATE, (name,)) for name in stateful if is_inside(name, near) or is_inside(near, name)]
    # The mask rules miss attention that does not take a whole row at once.
    layers = unseen + [name for name in mixers if name in attention.innermost]
    groups += [(ITSELF, tuple(layers))] if layers else []
    groups += [(ITSELF, (name,)) for name in layers if near is not None and is_inside(near, name)]
    return [
        Bug(name, how, pieces, modules)
        for name, modules in dict.fromkeys(groups)
        for how in (("cut", "moved", "zeroed") if name == STATE else ("cut",))
        for pieces in range(len(predictor.pieces))
    ]
