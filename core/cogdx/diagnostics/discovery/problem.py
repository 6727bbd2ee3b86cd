"""The responses and the known cells, and the two steps of every search: a fit, and the weighing of candidates."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, count, islice
from math import log
from typing import Self

import numpy as np

from cogdx.common import bits
from cogdx.common.progress import Progress
from cogdx.common.types import Floats, Ints
from cogdx.diagnostics.discovery.candidates import RULES, Candidates, weigh
from cogdx.diagnostics.validation.q_evidence import Posteriors, add_products, gather
from cogdx.estimation.fitting import Estimate, estimate
from cogdx.model.calibration import Calibration
from cogdx.model.data import QMatrix, Responses, Sample
from cogdx.model.specification import Estimation, ItemModel, Model

ROUGH = Estimation(tolerance=0.5, max_iterations=100, starts=1)
"""A search makes many fits, each from the last, and compares deviances that differ by tens."""


@dataclass(frozen=True)
class DiscoverySettings:
    """A discovery's request, checked and with its defaults filled in."""

    least: int
    most: int
    """The range of the number of attributes."""
    named: list[str]
    """The attributes that the known cells belong to. They come first."""
    known: dict[str, list[list[int]]]
    """By item, for each of its rows, a mask of the cells that are known to be 1 and a mask of those known to be 0."""
    q_level: str
    seed: int


@dataclass(frozen=True)
class Problem:
    """The responses whose Q-matrix is sought, and what is known of it."""

    responses: Responses
    steps: tuple[int, ...]
    """Each item's top score."""
    q_level: str
    names: tuple[str, ...]
    """Of the most attributes that may be needed. A smaller number takes the first of them."""
    named: int
    """How many of those the user named."""
    ones: Ints
    zeros: Ints
    """(rows,) masks of the cells that are known to be 1, and to be 0."""
    progress: Progress

    @classmethod
    def of(cls, sample: Sample, items: list[str], settings: DiscoverySettings, progress: Progress) -> Self:
        """The problem of these of the sample's items. All persons are pooled, since they share the Q-matrix."""
        own = sample.responses.select(items)
        responses = Responses(own.items, own.persons, own.answers, own.weights)
        steps = tuple(len(sample.q_matrix.items[name]) for name in items)
        known: list[list[int]] = []
        for name, top in zip(items, steps, strict=True):
            rows = settings.known.get(name, [[0, 0]])
            known += rows if settings.q_level == "item" else rows * (top // len(rows))
        made_up = (name for k in count(len(settings.named) + 1) if (name := f"a{k}") not in settings.named)
        names = tuple(islice(chain(settings.named, made_up), settings.most))
        ones, zeros = np.array(known).T
        return cls(responses, steps, settings.q_level, names, len(settings.named), ones, zeros, progress)

    @cached_property
    def item_of(self) -> Ints:
        """(rows,) each one's item."""
        return np.repeat(np.arange(len(self.steps)), 1 if self.q_level == "item" else self.steps)

    @cached_property
    def inflation(self) -> float:
        """Kish's design effect: how many times less the persons tell for having unequal weights."""
        if self.responses.weights is None:
            return 1.0
        weights = self.responses.weights[self.responses.counted_rows()]
        return float(np.mean((weights / weights.mean()) ** 2))

    @cached_property
    def answers_per_item(self) -> float:
        """The mean number of persons who answered an item, as if they had equal weights."""
        counts, weights = self.responses.answers.counts(), self.responses.weights
        return float(counts.sum(where=True if weights is None else weights > 0)) / len(self.steps) / self.inflation

    def criterion(self, deviance: float, parameters: int) -> float:
        """Sclove's sample-size adjusted BIC, but never milder than AIC.

        Its penalty is about what a parameter costs in the marginal likelihoods of `candidates`. Plain BIC would undo
        their choices, in favour of the rules with the fewest parameters.
        """
        return deviance / self.inflation + parameters * max(log((self.answers_per_item + 2) / 24), 2)

    def known(self, attributes: int) -> Ints:
        """(rows, attributes) 1 where a cell is known to be 1, -1 where it is known to be 0, and otherwise 0."""
        return bits.digits(self.ones, attributes) - bits.digits(self.zeros, attributes)

    def by_item(self, values: Ints) -> list[list[int]]:
        """Values by row, as each item's list."""
        return [own.tolist() for own in np.split(values, np.flatnonzero(np.diff(self.item_of)) + 1)]

    def q_matrix(self, masks: Ints, attributes: int) -> QMatrix:
        items = zip(self.responses.items, self.by_item(masks), self.steps, strict=True)
        return QMatrix(self.names[:attributes], {name: tuple(own) * (top // len(own)) for name, own, top in items})

    def fit(
        self, masks: Ints, rules: Ints, attributes: int, start: Calibration | None = None, weights: Floats | None = None
    ) -> Estimate:
        """An item whose steps differ in their rules takes the general one. `weights` multiply the persons' own."""
        models = [ItemModel(rule, q_level=self.q_level) for rule in RULES]
        items = {
            name: models[own[0] if len(set(own)) == 1 else 0]
            for name, own in zip(self.responses.items, self.by_item(rules), strict=True)
        }
        # Free profile weights would double in number with each attribute, and BIC would then refuse true ones.
        model, responses = Model(models[0], items, structure="loglinear"), self.responses
        if weights is not None:
            responses = replace(responses, weights=weights * (1 if responses.weights is None else responses.weights))
        return estimate(Sample(responses, self.q_matrix(masks, attributes)), model, ROUGH, start, with_draws=False)

    def fit_one_trait(self, levels: int) -> Estimate:
        """One attribute that every item needs. With many levels it is a continuous ability on a grid."""
        q_matrix = QMatrix(
            ("trait",), {name: (1,) * top for name, top in zip(self.responses.items, self.steps, strict=True)}
        )
        model = Model(levels=levels)
        return estimate(Sample(self.responses, q_matrix), model, replace(ROUGH, tolerance=0.05), with_draws=False)

    def candidates(self, calibration: Calibration) -> Candidates:
        posteriors = Posteriors(calibration, self.responses, lambda _: self.progress({"stage": "searching"}))
        evidence = gather(posteriors, list(calibration.design.q_matrix.items.values()))
        add_products(posteriors, evidence)
        return weigh(evidence, calibration, self.ones, self.zeros, self.inflation)
