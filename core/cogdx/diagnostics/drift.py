"""Whether items behave in new responses as they did in those that a calibration was made from.

Each item's expected counts, of every score in every class of persons that it tells apart, are compared between the
two samples by a G-squared test of homogeneity. So the calibration's own sampling error is allowed for, and what the
model never fitted, through its rule, prior or constraints, is in both samples and is not taken for drift. Expected
counts vary less than seen ones would, which makes the test conservative.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from cogdx.common import bits
from cogdx.common.progress import Progress, no_progress
from cogdx.common.types import Bools, Floats, Json
from cogdx.diagnostics.testing import holm
from cogdx.estimation.fitting import estimate
from cogdx.model.calibration import Calibration
from cogdx.model.data import MISSING, Responses, Sample
from cogdx.model.specification import Estimation
from cogdx.scoring.posterior import expected_counts, scorer_of

Basis = dict[str, Floats]
"""By item, the (cells, scores) expected counts behind its parameters. An item with none is taken as exact."""

_EXACT = 1e9
_EARLIER = "\0earlier"
_TOLERANCE = 1e-3


def basis_of(calibration: Calibration, responses: Responses) -> Basis:
    return dict(zip(calibration.design.q_matrix.items, expected_counts(calibration, responses).items, strict=True))


@dataclass(frozen=True)
class Drift:
    persons: int
    """Those with a new answer to an item of the calibration."""
    mastery: dict[str, float]
    """Their rates."""
    items: list[Json]
    """Those with new answers, the most significant first."""


def find_drift(
    live: Calibration,
    basis: Basis,
    responses: Responses,
    is_new: Bools,
    significance: float,
    progress: Progress = no_progress,
) -> Drift:
    """`is_new` marks the scores to test. A person's other scores only help to tell their profile.

    The profile weights are fitted afresh, which allows for a stronger or weaker intake. A drifted item misleads about
    persons, and so casts suspicion on others. So the worst are set free, and the rest tested again, until none is left.
    """
    intake = _Intake(live, responses, is_new)
    if not intake.tested:
        return Drift(0, {}, [])
    before = {name: basis.get(name, _EXACT * intake.table(name)) for name in intake.tested}
    level = significance / len(intake.tested)
    tests: dict[str, _Test] = {}
    freed: set[str] = set()
    while True:
        progress({"stage": "testing for drift"})
        fitted = intake.refit(freed, progress)
        for name, counts in intake.counts(fitted).items():
            test = _compare(before[name], counts, significance)
            # A freed item's counts follow its own noise. They measure its change, and may only weaken the evidence.
            tests[name] = test._replace(statistic=min(test.statistic, tests[name].statistic)) if name in freed else test
        suspects = {name: test.statistic for name, test in tests.items() if name not in freed and test.p < level}
        if not suspects:
            break
        freed |= {name for name, statistic in suspects.items() if statistic >= max(suspects.values()) / 2}
    attributes = live.design.attributes
    rates = fitted.pooled_weights @ bits.digits(np.arange(len(live.design.allowed)), len(attributes))
    return Drift(intake.persons, dict(zip(attributes, rates.tolist(), strict=True)), _report(intake, tests))


class _Intake:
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
        """(cells, scores) the live probabilities."""
        j = self.position[name]
        return self.live.probabilities[j][scorer_of(self.live).units[j].examples]

    def refit(self, freed: set[str], progress: Progress) -> Calibration:
        """The profile weights and the freed items, by maximum likelihood. The other items stay as they are."""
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
        return estimate(sample, design.model, settings, start, progress).calibration

    def counts(self, fitted: Calibration) -> Basis:
        """Of the new answers. The earlier ones go to twins of their items, so that they count only in the posterior."""
        design, earlier = fitted.design, np.where(self.is_new, np.int8(MISSING), self.scores)
        twinned = np.flatnonzero((earlier >= 0).any(axis=0))
        twins = [replace(design.items[j], name=self.names[j] + _EARLIER) for j in twinned]
        doubled = replace(fitted, design=replace(design, items=(*design.items, *twins)))
        scores = np.hstack([np.where(self.is_new, self.scores, np.int8(MISSING)), earlier[:, twinned]])
        counts = expected_counts(doubled, Responses((*self.names, *(twin.name for twin in twins)), (), scores)).items
        return {name: counts[self.position[name]] for name in self.tested}


class _Test(NamedTuple):
    statistic: float
    df: int
    cell: int
    """Where the item changed most."""
    before: Floats
    after: Floats
    """(scores,) the shares in that cell."""

    @property
    def p(self) -> float:
        from scipy.special import chdtrc

        return float(chdtrc(self.df, self.statistic))


def _compare(before: Floats, after: Floats, significance: float) -> _Test:
    from scipy.special import chdtri, kl_div

    both = np.stack([before, after]) + 1e-12
    persons = both.sum(axis=2, keepdims=True)
    expected = persons * both.sum(axis=0) / persons.sum(axis=0)
    by_cell = 2 * kl_div(both, expected).sum(axis=(0, 2)).clip(0)
    shares, steps = both / persons, before.shape[1] - 1
    # The largest difference of all would be the noise of the rarest cell, so a cell's own evidence must stand out.
    sure = by_cell >= min(chdtri(steps, significance), by_cell.max())
    cell = int(np.argmax(np.abs(shares[0] - shares[1]).sum(axis=1) * sure))
    return _Test(float(by_cell.sum()), len(before) * steps, cell, shares[0, cell], shares[1, cell])


def _report(intake: _Intake, tests: dict[str, _Test]) -> list[Json]:
    design, units = intake.live.design, scorer_of(intake.live).units
    ranked = sorted(tests.items(), key=lambda pair: (pair[1].p, -pair[1].statistic))
    rows = []
    for (name, test), adjusted in zip(ranked, holm([test.p for _, test in ranked]), strict=True):
        j = intake.position[name]
        attributes = design.items[j].attributes
        rows.append(
            {
                "name": name,
                "answered": intake.answered[name],
                "statistic": test.statistic,
                "df": test.df,
                "p": test.p,
                "p_adjusted": adjusted,
                "change": float(np.abs(test.after - test.before).sum() / 2),
                "attributes": [design.attributes[k] for k in attributes],
                "profile": bits.labels(len(attributes))[units[j].examples[test.cell]],
                "before": test.before.tolist(),
                "after": test.after.tolist(),
            }
        )
    return rows
