"""Holds what the ranks gave, and tells whether a prediction matches it."""

import math
from statistics import fmean

from .batches import Shape
from .predicting import Prediction
from .running import Run
from .tolerance import Gradients, Tolerance, distance, names_of
from .tracing import backward_scale, merged

TIMES_CP = "gradients-times-cp"
OVER_CP = "gradients-over-cp"
NOT_REDUCED = "gradients-not-reduced"


class Observation:
    def __init__(self, ranks: list[Run], shape: Shape, tolerance: Tolerance) -> None:
        self.ranks = ranks
        self.shape = shape
        self.tolerance = tolerance
        self.trace = merged([run.trace for run in ranks])
        self.losses = [run.loss for run in ranks if run.loss is not None]
        self._first = ranks[0].gradients
        self._names = names_of(*(run.gradients for run in ranks))
        self.unequal = [name for name in self._names if not self._is_equal_on_all_ranks(name)]

    def _is_equal_on_all_ranks(self, name: str) -> bool:
        limit = self.tolerance.limit(self._first, name)
        return all(distance(run.gradients, self._first, name) <= limit for run in self.ranks)

    def reduced(self, divisor: int) -> Gradients:
        """Returns the gradients, with those that differ between the ranks summed and divided."""
        sums = {
            name: sum(run.gradients.get(name, 0) for run in self.ranks) / divisor for name in self.unequal
        }
        return self._first | sums

    def logged_losses(self) -> list[float]:
        """Returns each rank's loss. Replicas may each log their own, and then their mean stands for them."""
        cp = self.shape.cp
        by_rank = ([run.loss for run in self.ranks[rank::cp] if run.loss is not None] for rank in range(cp))
        return [fmean(losses) for losses in by_rank if losses]

    def has_loss(self, prediction: Prediction, scales: list[float]) -> bool:
        """Tells whether the ranks logged one of the predicted losses, or parts that add up to it."""
        given = self.logged_losses()
        if not given or not prediction.losses:
            return True
        if any(math.isnan(loss) for loss in given):
            return any(math.isnan(loss) for loss in prediction.losses)
        totals = [fmean(given), *([sum(given)] if max(given) != min(given) else [])]
        wanted = [scale * loss for scale in scales for loss in prediction.losses]
        return any(self.tolerance.accepts_loss(total, loss) for total in totals for loss in wanted)

    def matches(self, prediction: Prediction) -> list[list[str]]:
        """Returns each way in which a prediction matches, as the bugs of the reduction that it needs.

        The likeliest way comes first. There are none if the prediction does not match.
        """
        cp, dp = self.shape.cp, self.shape.dp
        factors = [(1.0, []), (float(cp), [TIMES_CP]), (1 / cp, [OVER_CP])] if cp > 1 else [(1.0, [])]
        ways: list[list[str]] = []
        # A gradient that a rank lacks altogether was lost in some other way than by a missing reduction.
        if self.unequal and all(
            any(name not in run.gradients for run in self.ranks) for name in self.unequal
        ):
            return ways
        for divisor in (dp, dp * cp) if self.unequal else (1,):
            given = self.reduced(divisor)
            for factor, names in factors:
                if any(
                    self.tolerance.accepts(given, prediction.gradients, scale * factor)
                    and self.has_loss(prediction, [1, scale, scale * factor])
                    for scale in prediction.scales
                ):
                    ways.append(names + [NOT_REDUCED] * bool(self.unequal))
        # Unreduced gradients whose mean is right may have been meant for DDP's mean. But if the backward pass
        # did not carry the factor of CP that this needs, then the factor was applied afterwards.
        if ways[:1] == [[TIMES_CP, NOT_REDUCED]] and math.isclose(
            backward_scale(prediction.trace, self.trace) or 0, 1, rel_tol=0.25
        ):
            return ways
        return sorted(ways, key=len)
