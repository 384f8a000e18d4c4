"""Judges the ranks' losses and gradients against CP 1, and describes a wrong step."""

import math
import time
from dataclasses import dataclass

from ..errors import Unsupported, answer_for
from ..wire import Message
from .batches import NO_LABEL
from .observation import Observation
from .offer import StepFunction
from .ownership import ownerships
from .predicting import Predictor
from .reference import Reference
from .running import Run
from .search import OutOfTime, Search
from .tolerance import Tolerance, distance, names_of, norm, with_noise
from .tracing import backward_departure, comparable, forward_departures


@dataclass(frozen=True)
class Error:
    """How far one parameter's gradient on one rank is from CP 1's, in L2 norm."""

    name: str
    rank: int
    distance: float
    limit: float
    size: float

    @property
    def share(self) -> float:
        return math.inf if math.isnan(self.distance) else self.distance / self.limit


def errors_of(ranks: list[Run], wanted: Run, tolerance: Tolerance) -> list[Error]:
    return [
        Error(
            name,
            rank,
            distance(run.gradients, wanted.gradients, name),
            tolerance.limit(wanted.gradients, name),
            max(norm(wanted.gradients, name), tolerance.floor),
        )
        for rank, run in enumerate(ranks)
        for name in names_of(wanted.gradients, run.gradients)
    ]


def run_at_cp_1(reference: Reference) -> Run:
    """Runs the reference, and raises Unsupported if it gives nothing to compare with."""
    try:
        run = reference.run()
    except Exception as error:
        answer = answer_for(error)
        raise Unsupported(f"at CP 1, {answer['message']} ({answer['source']})") from error
    if not any(gradient.any() for gradient in run.gradients.values()):
        raise Unsupported(
            "at CP 1 the step leaves no gradient on the model. Call backward() and do not clear it, "
            "or return (loss, gradients by name)"
        )
    if not math.isfinite(run.loss or 0) or not all(one.isfinite().all() for one in run.gradients.values()):
        raise Unsupported("at CP 1 the loss or a gradient is not finite")
    return run


def require_repeatable(reference: Reference, first: Run, tolerance: Tolerance) -> None:
    second = reference.run(draw=1)
    worst = max(errors_of([second], first, tolerance), key=lambda error: error.share)
    if worst.share > 1 or not tolerance.accepts_loss(second.loss or 0, first.loss or 0):
        raise Unsupported(
            "CP 1 does not repeat itself, so CP cannot be judged against it. Turn off dropout and any other "
            "randomness, and build the model from PyTorch's global seed"
        )


def is_loss_right(seen: Observation, wanted: Run) -> bool:
    if wanted.loss is None:
        return True
    losses = seen.logged_losses()
    return bool(losses) and all(seen.tolerance.accepts_loss(loss, wanted.loss) for loss in losses)


def describe_loss(seen: Observation, wanted: Run) -> str:
    if wanted.loss is None or is_loss_right(seen, wanted):
        return "the step returns no loss" if wanted.loss is None else "the loss is right"
    losses = seen.logged_losses()
    if not losses:
        return "no rank returns a loss"
    if len({f"{loss:.6g}" for loss in losses}) == 1:
        return f"the loss is {losses[0]:.6g}, and {wanted.loss:.6g} at CP 1"
    listed = ", ".join(f"{loss:.6g}" for loss in losses)
    adds_up = seen.tolerance.accepts_loss(sum(losses), wanted.loss)
    relation = "and only their sum is" if adds_up else "against"
    return f"the ranks' losses are {listed}, {relation} CP 1's {wanted.loss:.6g}"


def describe_gradients(seen: Observation, wanted: Run, errors: list[Error], worst: Error) -> str:
    wrong, total = {error.name for error in errors if error.share > 1}, len({error.name for error in errors})
    if not wrong:
        closest = (
            f", and {worst.name} uses {worst.share:.0%} of its tolerance"
            if is_loss_right(seen, wanted)
            else ""
        )
        return f"all {total} gradients are right{closest}"
    counted = f"{len(wrong)} of {total} gradients are wrong"
    given = seen.ranks[worst.rank].gradients
    if worst.name not in given:
        return f"{counted}, and {worst.name} has none on rank {worst.rank}"
    if not math.isfinite(worst.distance):
        return f"{counted}, and {worst.name} is not finite on rank {worst.rank}"
    factor = norm(given, worst.name) / worst.size
    if all(
        distance(given, wanted.gradients, name, factor)
        <= factor * seen.tolerance.limit(wanted.gradients, name)
        for name in wrong
    ):
        which = (
            "they are"
            if len(wrong) == total
            else f"{worst.name}{' and the others are' if len(wrong) > 1 else ' is'}"
        )
        return f"{counted}: on rank {worst.rank} {which} {factor:.4g} times CP 1's"
    return (
        f"{counted}, and {worst.name} is off by {100 * worst.distance / worst.size:.3g}% on rank {worst.rank}"
    )


def departure(seen: Observation, wanted: Run, wrong: list[str]) -> Message:
    """Returns the first module whose activations, or else whose gradients, differ from CP 1's."""
    if places := forward_departures(wanted.trace, seen.trace, seen.tolerance.activation):
        return {"module": wanted.trace[places[0]]["before"], "pass": "forward"}
    if not is_loss_right(seen, wanted):
        return {"module": "", "pass": "forward"}
    if place := backward_departure(wanted.trace, seen.trace, seen.tolerance.activation):
        is_first = place == comparable(wanted.trace, seen.trace)[-1]
        return {"module": "" if is_first else wanted.trace[place]["after"], "pass": "backward"}
    # Only the weights' own gradients are wrong, and the backward pass reaches the last of them first.
    order = {key.removeprefix("out of "): index for index, key in enumerate(wanted.trace)}
    owners = [name.rpartition(".")[0] for name in wrong]
    return {"module": max(owners, key=lambda owner: order.get(owner, -1)), "pass": "backward"}


def predicting_function(reference: Reference, wanted: Run, tolerance: Tolerance) -> StepFunction:
    """Returns the offer's quick function if that gives what the step itself gives on this batch."""
    quick = reference.offer.quick
    is_same = quick is not None and tolerance.accepts(
        reference.run(function=quick).gradients, wanted.gradients
    )
    return quick if quick is not None and is_same else reference.offer.function


def explained(reference: Reference, seen: Observation, wanted: Run, deadline: float) -> Message:
    function, shape = predicting_function(reference, wanted, seen.tolerance), reference.shape
    for ownership in ownerships(reference.offer, seen.ranks, reference.batch, shape.cp, packed=shape.packed):
        try:
            found = Search(Predictor(reference, function, ownership), seen, deadline).explain()
        except OutOfTime:
            return {"search_cut_short": True}
        if found:
            return {"explanation": found.names, "modules": found.modules or None, "equals": found.equals}
    return {}


def describe_empty_shards(reference: Reference, ranks: list[Run]) -> str:
    """A mean over no labels is the commonest source of a NaN under CP."""
    shape = reference.shape
    owners = ownerships(reference.offer, ranks, reference.batch, shape.cp, packed=shape.packed)[0].rank
    empty = sorted(set(range(shape.cp)) - set(owners[reference.batch["shift_labels"] != NO_LABEL].tolist()))
    return f"; rank {empty[0]} holds no label" if empty else ""


def misshapen(ranks: list[Run], wanted: Run) -> Message | None:
    for rank, run in enumerate(ranks):
        for name, gradient in run.gradients.items():
            if gradient.shape != wanted.gradients.get(name, gradient).shape:
                shapes = (
                    f"{list(gradient.shape)} on rank {rank}, and {list(wanted.gradients[name].shape)} at CP 1"
                )
                message = f"the gradient of {name} has the shape {shapes}. If it is sharded, return it whole"
                return {"flaw": "shapes", "message": message, "tensor": f"grad.{name}", "rank": rank}
    return None


def finite(value: float | None) -> float | None:
    return value if value is not None and math.isfinite(value) else None


def judge(reference: Reference, ranks: list[Run], *, explain: bool, seconds: float) -> Message:
    """Returns the `judgement` of the protocol. The search for a cause stops after `seconds`."""
    deadline = time.monotonic() + seconds
    wanted = run_at_cp_1(reference)
    if not ranks:
        return {}
    if judgement := misshapen(ranks, wanted):
        return judgement
    eps = max(run.eps for run in [wanted, *ranks])
    tolerance = Tolerance.of(wanted, eps)
    seen = Observation(ranks, reference.shape, tolerance)
    if not is_loss_right(seen, wanted) or not all(
        tolerance.accepts(run.gradients, wanted.gradients) for run in ranks
    ):
        tolerance = with_noise(tolerance, reference, wanted, eps)
        require_repeatable(reference, wanted, tolerance)
        seen = Observation(ranks, reference.shape, tolerance)

    errors = errors_of(ranks, wanted, tolerance)
    worst = max(errors, key=lambda error: error.share)
    wrong = list(dict.fromkeys(error.name for error in errors if error.share > 1))
    judgement = {
        "message": f"{describe_loss(seen, wanted)}; {describe_gradients(seen, wanted, errors, worst)}",
        "tensor": f"grad.{worst.name}",
        "max_error": finite(worst.distance / worst.size),
        "tolerance": worst.limit / worst.size,
        "parameters": len({error.name for error in errors}),
        "wrong_parameters": len(wrong),
        "reference_loss": wanted.loss,
        "losses": [finite(run.loss) for run in ranks],
    }
    if not wrong and wanted.loss is None:
        raise Unsupported("the gradients are right, but the step returns no loss to judge")
    if not wrong and is_loss_right(seen, wanted):
        return judgement

    place = departure(seen, wanted, wrong)
    judgement |= {"flaw": place["pass"], "departs": place} | (
        {"rank": worst.rank} if wrong else {"tensor": "loss"}
    )
    if place == {"module": "", "pass": "forward"}:
        judgement["flaw"] = "loss"
    if not math.isfinite(worst.distance + sum(seen.losses)):
        judgement |= {
            "flaw": "nan",
            "message": f"{judgement['message']}{describe_empty_shards(reference, ranks)}",
        }
    return judgement | (explained(reference, seen, wanted, deadline) if explain else {})
