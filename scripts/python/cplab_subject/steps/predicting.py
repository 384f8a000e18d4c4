"""Predicts, with CP 1 runs of the user's own step, what it would give under CP if it had some known bugs."""

import math
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache, cached_property, lru_cache

import torch

from ..calls import Batch
from .batches import NO_LABEL, as_one_document, documents_of, with_targets, without_padding
from .intercepting import Rule, Scene, intercepted
from .key_gradients import LosingKeyGradients
from .masks import AttentionMap, Remasking, Surveying
from .offer import StepFunction
from .ownership import Ownership, looked_up
from .positions import Repositioning
from .reference import Reference
from .restarts import finding_mixers, restarting
from .running import Run
from .tolerance import names_of
from .tracing import Trace

LABELS = "labels-shifted-after-sharding"
POSITIONS = "local-positions"
MEANS = "mean-of-shard-means"
ITSELF = "shard-attends-to-itself"
DOCUMENTS = "documents-ignored"
PADDING = "padding-ignored"
WINDOW = "window-ignored"
STATE = "state-restarts"
KEYS = "key-gradients-lost"

KEPT_RUNS = 24  # Each holds all of the model's gradients.


@dataclass(frozen=True)
class Bug:
    """One way in which a known bug can be written. `Predictor` gives each `how` its meaning."""

    name: str
    how: str
    pieces: int = 0  # An index into `Ownership.pieces`.
    modules: tuple[str, ...] = ()  # The modules that start afresh on each piece.
    within: tuple[str, ...] = ()  # If a bug in a model's own code is only in some of its modules, those.


Bugs = frozenset[Bug]


@dataclass
class Prediction:
    gradients: dict[str, torch.Tensor]
    trace: Trace
    losses: list[float]  # Each loss that a step with these bugs may log.
    scales: list[float] = field(default_factory=lambda: [1.0])  # Each way in which it may count its labels.


def find(bugs: Bugs, name: str, *hows: str) -> Bug | None:
    found = (bug for bug in bugs if bug.name == name and (not hows or bug.how in hows))
    return min(found, key=repr, default=None)


class Predictor:
    def __init__(self, reference: Reference, function: StepFunction, ownership: Ownership) -> None:
        self._reference = reference
        self._function = function
        self._batch = reference.batch
        self.ownership = ownership
        self.pieces = ownership.pieces()
        self._run = lru_cache(KEPT_RUNS)(self._run_anew)

    @cached_property
    def attention(self) -> AttentionMap:
        batch, rule = without_padding(as_one_document(self._batch)), Surveying()
        with suppress(Exception):
            self._reference.run(
                batch, lambda model: intercepted(model, Scene(batch), lambda: [rule]), function=self._function
            )
        return rule.found

    @cached_property
    def mixers(self) -> dict[str, str]:
        """The class of each module that mixes tokens, by the module's name, with the innermost first."""
        scene = Scene(without_padding(as_one_document(self._batch)))
        mixers: dict[str, str] = {}

        @contextmanager
        def instrument(model: torch.nn.Module) -> Iterator[None]:
            with intercepted(model, scene, list), finding_mixers(model, scene, mixers):
                yield

        with suppress(Exception):
            self._reference.run(scene.batch, instrument, function=self._function)
        return mixers

    def predict(self, bugs: Bugs) -> Prediction:
        means = find(bugs, MEANS)
        rest = bugs - {means} if means else bugs
        whole = self._run(rest)
        prediction = Prediction(whole.gradients, whole.trace, [] if whole.loss is None else [whole.loss])
        has_label = self._targets(bugs) != NO_LABEL
        if means is None:
            # The step may have counted its labels before it shifted them again.
            prediction.scales.append(float(has_label.sum() / (self._batch["shift_labels"] != NO_LABEL).sum()))
            return prediction
        cp = self._reference.shape.cp
        shards = [self._run(rest, int(rank)) for rank in self.ownership.rank[has_label].unique()]
        if means.how == "logged":
            prediction.losses.clear()
        else:
            prediction.gradients = {
                name: sum(one.gradients.get(name, 0) for one in shards) / cp
                for name in names_of(*(one.gradients for one in shards))
            }
            prediction.scales.append(
                cp / len(shards)
            )  # It may leave the shards without labels out of its mean.
        prediction.losses.append(sum(one.loss or 0 for one in shards) / cp)
        if len(shards) < cp:
            prediction.losses.append(math.nan)
        return prediction

    def _targets(self, bugs: Bugs) -> torch.Tensor:
        bug = find(bugs, LABELS)
        if bug is None:
            return self._batch["shift_labels"]
        own = self.ownership
        following = own.following
        if bug.how == "rolled":
            is_last = own.place == own.place.max()
            following = following.where(~is_last, own.first)
        elif bug.how == "by-chunk":
            numbers = self.pieces[-1]
            following = following.where(looked_up(numbers, following, added=-1) == numbers, -1)
        return looked_up(self._batch["labels"], following, added=NO_LABEL)

    def _changed_batch(self, bugs: Bugs, only_rank: int | None) -> Batch:
        targets = self._targets(bugs)
        if only_rank is not None:
            targets = targets.where(self.ownership.rank == only_rank, NO_LABEL)
        batch = with_targets(self._batch, targets)
        if find(bugs, DOCUMENTS, "batch", "renumbered"):
            batch = as_one_document(batch)
        if find(bugs, PADDING, "batch"):
            batch = without_padding(batch)
        return batch | {"position_ids": self.ownership.place} if find(bugs, POSITIONS, "batch") else batch

    def _encoded_positions(self, bugs: Bugs) -> torch.Tensor | None:
        """Returns the positions for the position encoding, if they are not those of the changed batch."""
        own = self.ownership
        if find(bugs, POSITIONS, "encoding"):
            return own.place
        if find(bugs, POSITIONS, "by-document"):
            group = documents_of(self._batch) * self._reference.shape.cp + own.rank
            return ((group[:, :, None] == group[:, None]) & (own.place[:, None] < own.place[:, :, None])).sum(
                -1
            )
        return (
            self._batch["position_ids"]
            if find(bugs, DOCUMENTS, "batch") and not find(bugs, POSITIONS)
            else None
        )

    def _rules(self, bugs: Bugs) -> list[Rule]:
        rules: list[Rule] = []
        if (positions := self._encoded_positions(bugs)) is not None:
            rules.append(Repositioning(positions))
        ignored = [
            name.removesuffix("-ignored") for name in (DOCUMENTS, PADDING, WINDOW) if find(bugs, name, "mask")
        ]
        itself = find(bugs, ITSELF, "mask", "local-mask")
        if ignored or itself:
            pieces = self.pieces[itself.pieces] if itself else None
            places = self.ownership.place if itself and itself.how == "local-mask" else None
            rules.append(Remasking(self.attention, ignored, pieces, places))
        if keys := find(bugs, KEYS):
            lost = ("key",) if keys.how == "keys-only" else ("key", "value")
            rules.append(
                LosingKeyGradients(self.attention, self.ownership.rank, lost, keeps_own=keys.how != "all")
            )
        return rules

    def _run_anew(self, bugs: Bugs, only_rank: int | None = None) -> Run:
        """Runs the step with these bugs. With `only_rank`, the other ranks' tokens have no labels."""
        scene, rules_for = Scene(self._changed_batch(bugs, only_rank)), cache(self._rules)

        def rules() -> list[Rule]:
            return rules_for(
                frozenset(bug for bug in bugs if not bug.within or set(bug.within) & set(scene.stack))
            )

        for bug in bugs:
            rules_for(frozenset([bug]))  # A rule may need a run of its own, which cannot be inside this one.
        restarted = {
            name: (self.pieces[bug.pieces], bug.how) for bug in sorted(bugs, key=repr) for name in bug.modules
        }

        def instrument(model: torch.nn.Module) -> ExitStack:
            stack = ExitStack()
            if rules_for(bugs) or restarted:
                stack.enter_context(intercepted(model, scene, rules))
                stack.enter_context(restarting(model, scene, restarted))
            return stack

        return self._reference.run(scene.batch, instrument, function=self._function)
