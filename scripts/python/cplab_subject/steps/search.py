"""Searches for the known bugs that together predict what the ranks gave.

Bugs of the forward pass are found first, a few at a time: each addition must make more of the model's
activations agree with the ranks'. Bugs of the loss and of the backward pass are tried on top of those. The
activations only steer the search. A set of bugs is accepted only if it predicts the loss and every gradient.
"""

import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import combinations, product

from .candidates import KEY_BUGS, LABEL_BUGS, MEAN_BUGS, attention_bugs, is_inside, layer_bugs, module_bugs
from .observation import Observation
from .predicting import ITSELF, KEYS, LABELS, MEANS, POSITIONS, STATE, Bug, Bugs, Prediction, Predictor
from .tracing import comparable, forward_departures

MOST_AT_ONCE = 3
SAMPLE_SIZE = 1024


class OutOfTime(Exception):
    pass


@dataclass
class Explanation:
    names: list[str]
    modules: list[str] = field(default_factory=list)
    equals: list[list[str]] = field(default_factory=list)


@dataclass
class Attempt:
    prediction: Prediction  # With a sample of each gradient, which is enough to tell attempts apart.
    ways: list[list[str]]
    departures: list[str]


def sampled(prediction: Prediction) -> Prediction:
    samples = {
        name: gradient.flatten()[:: gradient.numel() // SAMPLE_SIZE | 1].clone()
        for name, gradient in prediction.gradients.items()
    }
    return replace(prediction, gradients=samples)


def names_of(bugs: Bugs, way: list[str]) -> list[str]:
    return sorted({bug.name for bug in bugs} | set(way))


class Search:
    def __init__(self, predictor: Predictor, observation: Observation, deadline: float) -> None:
        self._predictor = predictor
        self._observation = observation
        self._deadline = deadline
        self._attempts: dict[Bugs, Attempt | None] = {}

    def explain(self) -> Explanation | None:
        """Returns the simplest explanation that matches, if any does. It may raise OutOfTime."""
        bugs = self._find()
        if bugs is None:
            return None
        self._deadline = float("inf")
        for bug in sorted(bugs, key=lambda bug: (len(bug.modules), repr(bug))):
            if self._ways(bugs - {bug}) and len(self._ways(bugs - {bug})[0]) <= len(self._ways(bugs)[0]):
                bugs -= {bug}
        names = names_of(bugs, self._ways(bugs)[0])
        if not names:
            return None
        restarted = {name for bug in bugs if bug.name == STATE for name in bug.modules}
        modules = [name for name in self._predictor.mixers if name in restarted] if restarted else []
        return Explanation(names, modules, self._equals(bugs, names))

    def _attempt(self, bugs: Bugs) -> Attempt | None:
        """Returns None if the step cannot run with these bugs, which means that it does not have them."""
        if bugs not in self._attempts:
            if time.monotonic() > self._deadline:
                raise OutOfTime
            seen = self._observation
            try:
                prediction = self._predictor.predict(bugs)
            except Exception:
                self._attempts[bugs] = None
            else:
                departures = forward_departures(prediction.trace, seen.trace, seen.tolerance.activation)
                ways = seen.matches(prediction)
                self._attempts[bugs] = Attempt(sampled(prediction), ways, departures)
        return self._attempts[bugs]

    def _ways(self, bugs: Bugs) -> list[list[str]]:
        attempt = self._attempt(bugs)
        return attempt.ways if attempt else []

    def _find(self) -> Bugs | None:
        bugs: Bugs = frozenset()
        while (now := self._attempt(bugs)) and not now.ways and now.departures:
            better = self._improved(bugs, now)
            if better is None:
                break
            bugs = better
        found = self._finished(bugs)
        return found if found is not None or now is None or now.departures else self._unsteered(bugs, now)

    def _improved(self, bugs: Bugs, now: Attempt) -> Bugs | None:
        """Adds the fewest bugs that match, or that remove some departures and add none."""
        for additions in self._additions(bugs, near=now.prediction.trace[now.departures[0]]["before"]):
            best, fewest = None, set(now.departures)
            for more in additions:
                if attempt := self._attempt(bugs | more):
                    if attempt.ways or (not attempt.departures and attempt.prediction.trace):
                        return bugs | more
                    if set(attempt.departures) < fewest:
                        best, fewest = bugs | more, set(attempt.departures)
                        if any(bug.name == STATE for bug in more):
                            return best  # These runs are slow, and more restarts can be added later.
            if best is not None:
                return best
        return None

    def _additions(self, bugs: Bugs, near: str | None) -> Iterator[Iterable[Bugs]]:
        """Yields the single bugs of the forward pass, the kind that suits `near` first, and then groups."""
        singles = attention_bugs(self._predictor, self._observation.shape)
        restarts = module_bugs(self._predictor, near)
        kinds = [singles + layer_bugs(self._predictor, singles, near), restarts]
        is_near_state = near and any(
            bug.name == STATE and is_inside(near, name) for bug in restarts for name in bug.modules
        )
        for kind in reversed(kinds) if is_near_state else kinds:
            yield (frozenset([bug]) for bug in kind)
        distinct = self._distinct(bugs, singles + restarts)
        for count in range(2, MOST_AT_ONCE + 1):
            # A restart meets another bug at one place only if that bug changes the batch, which takes a pair.
            pool = distinct if count == 2 else [bug for bug in distinct if not bug.modules]
            groups = combinations(pool, count)
            yield (frozenset(group) for group in groups if len({bug.name for bug in group}) == count)

    def _distinct(self, bugs: Bugs, singles: list[Bug]) -> list[Bug]:
        """Keeps one of the ways of writing a bug that give the same result."""
        kept: dict[Bug, Prediction] = {}
        accepts = self._observation.tolerance.accepts
        for bug in singles:
            if (attempt := self._attempt(bugs | {bug})) and not any(
                other.name == bug.name and accepts(attempt.prediction.gradients, known.gradients)
                for other, known in kept.items()
            ):
                kept[bug] = attempt.prediction
        return list(kept)

    def _finished(self, bugs: Bugs) -> Bugs | None:
        """Tries the bugs of the loss on top of these, and lost key gradients where the loss is then right."""
        cp = self._observation.shape.cp
        with_right_loss = []
        for means, labels in product([None, *MEAN_BUGS], [None, *LABEL_BUGS]):
            more = bugs | {bug for bug in (means, labels) if bug}
            if attempt := self._attempt(more):
                if attempt.ways:
                    return more
                scales = [scale * factor for scale in attempt.prediction.scales for factor in (1, cp, 1 / cp)]
                if self._observation.has_loss(attempt.prediction, scales):
                    with_right_loss.append(more)
        losing = KEY_BUGS + layer_bugs(self._predictor, KEY_BUGS, near=None) if with_right_loss else []
        return next(
            (more | {bug} for bug in losing for more in with_right_loss if self._ways(more | {bug})), None
        )

    def _unsteered(self, bugs: Bugs, now: Attempt) -> Bugs | None:
        """Tries bugs of the forward pass that the activations do not show.

        A bug may be too faint there. A model with hardly any submodules shows nothing, so it gets them all.
        """
        places = comparable(now.prediction.trace, self._observation.trace)
        if any(key.startswith("into") for key in places):
            singles = attention_bugs(self._predictor, self._observation.shape)
            return next((bugs | {bug} for bug in singles if self._ways(bugs | {bug})), None)
        tried = [more for additions in self._additions(bugs, near=None) for more in additions]
        direct = next((bugs | more for more in tried if self._ways(bugs | more)), None)
        finished = (self._finished(bugs | more) for more in tried if len(more) == 1)
        return direct or next(filter(None, finished), None)

    def _equals(self, bugs: Bugs, names: list[str]) -> list[list[str]]:
        """Lists other explanations that match: a bug in the place of one of these, or one that they hide."""
        found = [names_of(bugs, way) for way in self._ways(bugs)]
        # Rules do not reach into attention that runs on pieces, so beside that any bug would seem hidden.
        is_in_pieces = any(bug.name == ITSELF and bug.modules for bug in bugs)
        if not is_in_pieces and any(bug.name not in (LABELS, MEANS, KEYS) for bug in bugs):
            for other in [*attention_bugs(self._predictor, self._observation.shape), KEY_BUGS[0]]:
                # Positions that restart in the batch can also look like documents, which is another bug.
                if other.name in names or other == Bug(POSITIONS, "batch") or not self._has_effect(other):
                    continue
                for kept in [bugs, *(bugs - {bug} for bug in bugs)]:
                    found += [names_of(kept | {other}, way) for way in self._ways(kept | {other})[:1]]
        return [list(one) for one in dict.fromkeys(map(tuple, found)) if list(one) != names]

    def _has_effect(self, bug: Bug) -> bool:
        alone, usual = self._attempt(frozenset([bug])), self._attempt(frozenset())
        accepts = self._observation.tolerance.accepts
        return bool(alone and usual and not accepts(alone.prediction.gradients, usual.prediction.gradients))
