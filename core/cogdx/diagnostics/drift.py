"""Drift: whether items behave in new responses as they did in those that a calibration was made from.

Each item's expected counts, by score and by the classes of persons that it tells apart, are compared between the two
samples by a G-squared test of homogeneity. This allows for the calibration's own sampling error. Whatever the model
never fitted, through its rule, prior or constraints, is in both samples and is not taken for drift. Expected counts
vary less than observed ones would, which makes the test conservative.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Annotated, NamedTuple

import numpy as np
from scipy.special import chdtrc, chdtri, kl_div

from cogdx.common import bits
from cogdx.common.progress import Progress, no_progress
from cogdx.common.records import Record, doc
from cogdx.common.types import Bools, Floats
from cogdx.diagnostics.cohort_linking import linked
from cogdx.diagnostics.significance import holm
from cogdx.estimation.fitting import estimate
from cogdx.model.calibration import Calibration
from cogdx.model.data import MISSING, Responses, Sample
from cogdx.model.specification import Estimation
from cogdx.scoring.posterior import expected_counts, scorer_of
from cogdx.statistics.estimates import mastery_rates

Basis = dict[str, Floats]
"""By item, the (cells, scores) expected counts that its parameters rest on. An item with none is taken as exact."""

_EXACT = 1e9
"""The number of persons that stands for parameters with no sampling error."""
_TOLERANCE = 1e-3


class ItemDrift(Record):
    """How an item's new answers differ from those that the live calibration was made from."""

    name: Annotated[str, doc("The item's name in the Q-matrix.")]
    answered: Annotated[int, doc("How many new answers it has.")]
    statistic: Annotated[float, doc("The G-squared statistic of the test of homogeneity.")]
    df: Annotated[int, doc("The test's degrees of freedom.")]
    p: Annotated[float, doc("The p-value, not corrected for the number of items.")]
    p_adjusted: Annotated[float, doc("The p-value after Holm's correction for the number of items.")]
    change: Annotated[float, doc("The probability that moved between its scores, in `profile`.")]
    attributes: Annotated[tuple[str, ...], doc("The attributes that it needs.")]
    profile: Annotated[str, doc("The profile of those attributes in which it changed most.")]
    before: Annotated[
        tuple[float, ...],
        doc("Each score's share in that profile behind the live calibration, moved to the new persons' ability."),
    ]
    after: Annotated[tuple[float, ...], doc("Each score's share in that profile, in the new responses.")]
    significant: Annotated[bool, doc("Whether `p_adjusted` is under the gate `significance`.")]
    drifted: Annotated[bool, doc("Whether it is significant and `change` is over the gate `max_change`.")]


@dataclass(frozen=True)
class DriftTests:
    persons: int
    """How many persons have a new answer to an item of the calibration."""
    mastery: dict[str, float]
    """Their mastery rates."""
    items: tuple[ItemDrift, ...]
    """The items with new answers, the most significant first."""


def basis_of(calibration: Calibration, responses: Responses) -> Basis:
    return dict(zip(calibration.design.q_matrix.items, expected_counts(calibration, responses).items, strict=True))


def find_drift(
    live: Calibration,
    basis: Basis,
    responses: Responses,
    is_new: Bools,
    significance: float,
    max_change: float = 0.0,
    progress: Progress = no_progress,
) -> DriftTests:
    """Test the scores that `is_new` marks. A person's other scores only help to tell their profile.

    The profile weights are fitted afresh and the earlier counts are linked to the new cohort, so that a stronger or
    weaker cohort is not taken for drift. A drifted item distorts the posteriors, and so casts suspicion on others. The
    worst items are therefore estimated afresh, and the rest tested again, until no more are significant.
    """
    cohort = _Cohort(live, responses, is_new)
    if not cohort.tested:
        return DriftTests(0, {}, ())
    before = {name: basis.get(name, _EXACT * cohort.table(name)) for name in cohort.tested}
    level = significance / len(cohort.tested)
    tests: dict[str, _Test] = {}
    freed: set[str] = set()
    while True:
        progress({"stage": "testing for drift"})
        fitted = cohort.refit(freed, progress)
        after, rates = cohort.counts(fitted), mastery_rates(fitted)[0]
        expected = linked(live, before, after, (mastery_rates(live)[0], rates), freed)
        for name, counts in after.items():
            test = _compare(expected[name], counts, significance)
            # A freed item's counts follow its own noise. They measure its change, and may only weaken the evidence.
            tests[name] = test._replace(statistic=min(test.statistic, tests[name].statistic)) if name in freed else test
        suspects = {name: test.statistic for name, test in tests.items() if name not in freed and test.p < level}
        if not suspects:
            break
        freed |= {name for name, statistic in suspects.items() if statistic >= max(suspects.values()) / 2}
    attributes = live.design.attributes
    items = tuple(_reports(cohort, tests, significance, max_change))
    return DriftTests(cohort.persons, dict(zip(attributes, rates.tolist(), strict=True)), items)


class _Cohort:
    """The persons who have new answers, on the calibration's items."""

    def __init__(self, live: Calibration, responses: Responses, is_new: Bools) -> None:
        self.live, self.names = live, tuple(live.design.q_matrix.items)
        self.position = {name: j for j, name in enumerate(self.names)}
        columns = scorer_of(live).columns(responses)
        is_new = (is_new & (responses.scores >= 0))[:, columns] & (columns >= 0)
        rows = np.flatnonzero(is_new.any(axis=1))
        self.persons, self.is_new = len(rows), is_new[rows]
        self.scores = np.where(columns >= 0, responses.scores[rows][:, columns], np.int8(MISSING))
        self.answered = dict(zip(self.names, self.is_new.sum(axis=0).tolist(), strict=True))
        self.tested = [name for name, count in self.answered.items() if count]

    def table(self, name: str) -> Floats:
        """The item's (cells, scores) probabilities in the live calibration."""
        j = self.position[name]
        return self.live.probabilities[j][scorer_of(self.live).units[j].examples]

    def refit(self, freed: set[str], progress: Progress) -> Calibration:
        """Fit the profile weights and the freed items by maximum likelihood. The other items stay as they are."""
        design, scores = self.live.design, self.scores.copy()
        varied = set()
        for name in freed:
            j = self.position[name]
            scores[~self.is_new[:, j], j] = MISSING
            if np.ptp(scores[self.is_new[:, j], j]):
                varied.add(name)
            else:
                # Such an item has no estimates, and says nothing about anybody.
                scores[:, j] = MISSING
        if not (scores >= 0).any():
            return self.live
        # EM is slow to raise a weight from nearly 0, where the live calibration may have put it.
        weights = 0.9 * self.live.pooled_weights + 0.1 * design.allowed / design.allowed.sum()
        start = Calibration(design, self.live.coefficients, weights[None])
        anchors = tuple(name for name in self.names if name not in varied)
        settings = Estimation("ml", tolerance=_TOLERANCE, anchors=anchors)
        sample = Sample(Responses(self.names, (), scores), design.q_matrix)
        return estimate(sample, design.model, settings, start, progress, with_draws=False).calibration

    def counts(self, fitted: Calibration) -> Basis:
        """The new answers' expected counts. Earlier answers go to copies of their items, and so only inform them."""
        design, earlier = fitted.design, np.where(self.is_new, np.int8(MISSING), self.scores)
        twinned = np.flatnonzero((earlier >= 0).any(axis=0))
        twins = {f"{self.names[j]}\0earlier": self.names[j] for j in twinned}
        doubled = replace(fitted, design=design.with_copies(twins))
        scores = np.hstack([np.where(self.is_new, self.scores, np.int8(MISSING)), earlier[:, twinned]])
        counts = expected_counts(doubled, Responses((*self.names, *twins), (), scores)).items
        return {name: counts[self.position[name]] for name in self.tested}


class _Test(NamedTuple):
    statistic: float
    df: int
    cell: int
    """The cell in which the item changed most."""
    before: Floats
    after: Floats
    """(scores,) the shares in that cell."""

    @property
    def p(self) -> float:
        return float(chdtrc(self.df, self.statistic))


def _compare(before: Floats, after: Floats, significance: float) -> _Test:
    both = np.stack([before, after]) + 1e-12
    persons = both.sum(axis=2, keepdims=True)
    expected = persons * both.sum(axis=0) / persons.sum(axis=0)
    by_cell = 2 * kl_div(both, expected).sum(axis=(0, 2)).clip(0)
    shares, steps = both / persons, before.shape[1] - 1
    # The largest difference of all would be the noise of the rarest cell, so a cell's own evidence must stand out.
    sure = by_cell >= min(chdtri(steps, significance), by_cell.max())
    cell = int(np.argmax(np.abs(shares[0] - shares[1]).sum(axis=1) * sure))
    return _Test(float(by_cell.sum()), len(before) * steps, cell, shares[0, cell], shares[1, cell])


def _reports(cohort: _Cohort, tests: dict[str, _Test], significance: float, max_change: float) -> Iterator[ItemDrift]:
    design, units = cohort.live.design, scorer_of(cohort.live).units
    ranked = sorted(tests.items(), key=lambda pair: (pair[1].p, -pair[1].statistic))
    for (name, test), adjusted in zip(ranked, holm([test.p for _, test in ranked]), strict=True):
        assert adjusted is not None
        j, change = cohort.position[name], float(np.abs(test.after - test.before).sum() / 2)
        attributes = design.items[j].attributes
        yield ItemDrift(
            name=name,
            answered=cohort.answered[name],
            statistic=test.statistic,
            df=test.df,
            p=test.p,
            p_adjusted=adjusted,
            change=change,
            attributes=tuple(design.attributes[k] for k in attributes),
            profile=bits.labels(len(attributes))[units[j].examples[test.cell]],
            before=tuple(test.before),
            after=tuple(test.after),
            significant=adjusted < significance,
            drifted=adjusted < significance and change > max_change,
        )
