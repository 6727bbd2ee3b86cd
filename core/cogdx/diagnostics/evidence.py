"""What one fit says about each q-vector: the variance that any other would explain, and Wald tests between them.

A step is a 0/1 outcome among the persons who meet it. Given their answers to the other items, its probability is
linear in the cells' probabilities. So one scoring step from the fit is a weighted regression, whose products are
summed once, and every candidate q-vector is then tested with no further pass over the persons.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache, lru_cache, partial
from itertools import pairwise

import numpy as np

from cogdx.common import bits
from cogdx.common.progress import Progress
from cogdx.common.types import Floats, Ints
from cogdx.diagnostics.costs import MOST_STATED, SHORTLIST
from cogdx.diagnostics.testing import Test, outcomes
from cogdx.engine import validation_kernels as kernels
from cogdx.engine.person_lanes import PersonLanes, to_lanes
from cogdx.model.calibration import Calibration
from cogdx.model.data import Responses
from cogdx.scoring.posterior import BLOCK_CELLS
from cogdx.statistics.algebra import ratio
from cogdx.statistics.observed import Observed


@dataclass
class Evidence:
    """On one q-vector: a step's, or under an item-level Q-matrix all of an item's. Masks are of all attributes."""

    position: int
    steps: tuple[int, ...]
    """From 0."""
    stated: int
    """What they need by the user's Q-matrix."""
    outcomes: Ints
    """(steps, scores + 1) as `testing.outcomes` gives them."""
    shortlist: tuple[int, ...]
    pvafs: dict[int, float]
    """The proportion of variance accounted for by each subset of the shortlist."""
    products: Floats | None = None
    """For each step, the `sums` of `kernels.add_products`. The tests need them, and `add_products` sets them."""
    _tests: dict[int, dict[int, Test]] = field(default_factory=dict)

    def tests(self, mask: int) -> dict[int, Test]:
        """For each attribute of the shortlist, whether it matters beside the others of the mask."""
        assert self.products is not None
        if mask not in self._tests:
            found = kernels.wald_tests(self.products, _subsets(self.shortlist)[mask], len(self.shortlist))
            rows = zip(self.shortlist, found.tolist(), strict=True)
            self._tests[mask] = {k: Test(statistic, int(df)) for k, (statistic, df) in rows}
        return self._tests[mask]


class Posteriors:
    """A fit's posteriors, in runs of persons. Validation passes over them up to three times, so a few are kept."""

    def __init__(self, calibration: Calibration, responses: Responses, progress: Progress) -> None:
        self.observed, self._progress = Observed(calibration, responses), progress
        is_small = self.observed.persons * self.observed.scorer.classes <= BLOCK_CELLS
        self._kept = list(self._runs()) if is_small else None

    def __iter__(self) -> Iterator[tuple[PersonLanes, Floats]]:
        """Each run, with each profile's share of its class in the run's group."""
        return iter(self._kept or self._runs())

    def _runs(self) -> Iterator[tuple[PersonLanes, Floats]]:
        observed, scorer, done = self.observed, self.observed.scorer, 0
        for block in observed.blocks():
            weights = (scorer.profile_weights[block.group] + 1e-30) * observed.design.allowed
            shares = ratio(weights, np.bincount(scorer.class_of + 1, weights).astype(float)[scorer.class_of + 1])
            for run, posterior in observed.posteriors(block):
                self._progress({"stage": "validating", "done": done + run.start, "total": observed.persons})
                yield to_lanes(posterior, block.scores[run], block.weights[run]), shares
            done += len(block.rows)


@lru_cache(maxsize=256)
def _subsets(attributes: tuple[int, ...]) -> dict[int, int]:
    """Each subset's mask of all attributes, with its mask of these."""
    masks = bits.digits(np.arange(1 << len(attributes)), len(attributes)) @ (1 << np.array(attributes))
    return {mask: own for own, mask in enumerate(masks.tolist())}


def gather(posteriors: Posteriors, stated: list[tuple[int, ...]]) -> list[Evidence]:
    """`stated` holds, for each item, what each step needs by the user's Q-matrix."""
    design, found = posteriors.observed.design, []
    for position, (item, counts) in enumerate(zip(design.items, _score_counts(posteriors), strict=True)):
        model, every = item.shape.model, tuple(range(item.top_score))
        # A saturated item is the same model under every link, and the continuation link's steps are independent.
        table = outcomes("continuation" if model.q_level == "item" else model.link, item.top_score)
        by_step = (table[:, None, 1:] == np.arange(2)[:, None]) @ counts
        for steps in [every] if model.q_level == "item" else [(t,) for t in every]:
            own, span = stated[position][steps[0]], slice(steps[0], steps[-1] + 1)
            if own.bit_count() <= MOST_STATED:
                found.append(Evidence(position, steps, own, table[span], *_shortlisted(by_step[span], own)))
    return found


def _score_counts(posteriors: Posteriors) -> list[Floats]:
    """For each item, (scores, profiles) expected persons."""
    design, class_of = posteriors.observed.design, posteriors.observed.scorer.class_of
    edges = np.cumsum([0, *(item.top_score + 1 for item in design.items)])
    counts = np.zeros((edges[-1], len(class_of)))
    for persons, shares in posteriors:
        counts += kernels.score_counts(persons, edges).take(class_of, axis=1) * shares
    return [counts[first:end] for first, end in pairwise(edges.tolist())]


def _shortlisted(counts: Floats, stated: int) -> tuple[tuple[int, ...], dict[int, float]]:
    """The shortlist and its PVAFs, from the (steps, 2, profiles) expected persons who fail and who pass."""
    chosen = every = counts.shape[2] - 1
    size = max(SHORTLIST, stated.bit_count() + 1)
    if every.bit_length() > size:
        chosen = stated
        while chosen.bit_count() < size:
            masks = [chosen | 1 << k for k in bits.members(every & ~chosen)]
            chosen = masks[kernels.pvafs(counts, np.array([*masks, every])).argmax()]
    shortlist = bits.members(chosen)
    subsets = _subsets(shortlist)
    return shortlist, dict(zip(subsets, kernels.pvafs(counts, np.array([*subsets, every])).tolist(), strict=True))


def add_products(posteriors: Posteriors, found: list[Evidence]) -> None:
    """One pass over the persons, for all that have no products yet."""
    found = [each for each in found if each.products is None]
    if not found:
        return
    observed = posteriors.observed
    tables, profiles = observed.calibration.probabilities, np.flatnonzero(observed.design.allowed)
    classes, reduced = observed.scorer.class_of[profiles], cache(partial(bits.reduce, profiles))
    sums = [np.zeros((len(each.steps), 1 + observed.weighted, *[len(each.pvafs) + 1] * 2)) for each in found]
    for persons, every in posteriors:
        shares = every[profiles]
        for each, totals in zip(found, sums, strict=True):
            j = each.position
            places = classes, reduced(observed.design.items[j].attributes), reduced(each.shortlist)
            kernels.add_products(persons, j, each.outcomes, tables[j], shares, places, totals)
    for each, totals in zip(found, sums, strict=True):
        each.products = totals
