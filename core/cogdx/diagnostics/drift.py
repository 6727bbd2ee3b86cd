"""Drift: whether items behave in new responses as they did in those that a calibration was made from.

Each item's expected counts, by score and by the classes of persons that it tells apart, are compared between the two
samples by a G-squared test of homogeneity. This allows for the calibration's own sampling error. Whatever the model
never fitted, through its rule, prior or constraints, is in both samples and is not taken for drift. Expected counts
vary less than observed ones would, which makes the test conservative.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Annotated

import numpy as np
from scipy.special import chdtrc, chdtri, kl_div

from cogdx.common import radix
from cogdx.common.progress import Progress, no_progress
from cogdx.common.records import Record, doc
from cogdx.common.types import Bools, Floats, Ints
from cogdx.diagnostics.cohort_linking import linked
from cogdx.estimation import units
from cogdx.estimation.fitting import estimate
from cogdx.estimation.patterns import score_ranges
from cogdx.model.answers import Answers
from cogdx.model.calibration import Calibration
from cogdx.model.data import Responses, Sample
from cogdx.model.specification import Estimation
from cogdx.scoring.counts import expected_counts
from cogdx.scoring.row_blocks import mean_levels, person_numbers
from cogdx.statistics.level_shares import top_shares
from cogdx.statistics.wald import holm

Basis = dict[str, Floats]
"""By item, the (cells, scores) expected counts that its parameters rest on. An item with none is taken as exact."""

MOST_LISTED = 5_000
"""Past this many items, only those that are significant are reported."""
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
class Baseline:
    """A calibration, with what is known of the answers that it was made from."""

    calibration: Calibration
    basis: Basis
    mastery: Floats
    """(attributes,) the mastery rates in those answers."""


@dataclass(frozen=True)
class DriftTests:
    persons: int
    """How many rows have a new answer to an item of the calibration."""
    mastery: dict[str, float]
    """Their mastery rates."""
    items: tuple[ItemDrift, ...]
    """The items with new answers, the most significant first."""


def basis_of(calibration: Calibration, responses: Responses) -> Basis:
    return dict(zip(calibration.design.q_matrix.items, expected_counts(calibration, responses).items, strict=True))


def find_drift(
    baseline: Baseline,
    responses: Responses,
    is_new: Bools,
    significance: float,
    max_change: float = 0.0,
    progress: Progress = no_progress,
    always_listed: Collection[str] = (),
) -> DriftTests:
    """Test the (answers,) that `is_new` marks. A person's other answers only help to tell their profile.

    The population is fitted afresh and the earlier counts are linked to the new cohort, so that a stronger or weaker
    cohort is not taken for drift. A drifted item distorts the posteriors, and so casts suspicion on others. The worst
    items are therefore estimated afresh, and the rest tested again, until no more are significant.
    """
    live = baseline.calibration
    cohort = _Cohort(live, responses, is_new)
    if not (tested := np.count_nonzero(cohort.answered)):
        return DriftTests(0, {}, ())
    before = cohort.by_batch(list(_earlier_counts(baseline)))
    df = cohort.by_item([np.full(len(each), each.shape[1] * (each.shape[2] - 1)) for each in before])
    statistics, freed = np.zeros(len(df)), np.zeros(len(df), bool)
    while True:
        progress({"stage": "testing for drift"})
        fitted = cohort.refit(freed, progress)
        after, rates = cohort.by_batch(cohort.counts(fitted)), cohort.mastery(fitted)
        expected = linked(live, before, after, (baseline.mastery, rates), freed)
        found = cohort.by_item([_g_squared(*pair).sum(axis=-1) for pair in zip(expected, after, strict=True)])
        # A freed item's counts follow its own noise. They measure its change, and may only weaken the evidence.
        statistics = np.where(freed, np.minimum(found, statistics), found)
        suspects = ~freed & (chdtrc(df, statistics) < significance / tested)
        if not suspects.any():
            break
        freed |= suspects & (statistics >= statistics[suspects].max() / 2)
    items = tuple(_reports(cohort, statistics, df, (expected, after), significance, max_change, always_listed))
    return DriftTests(int(cohort.has_new.sum()), dict(zip(live.design.attributes, rates.tolist(), strict=True)), items)


def with_hindsight(joint: Calibration, responses: Responses, is_new: Bools) -> Baseline:
    """The earlier answers as a calibration on all the answers sees them.

    Counts of a profile that few persons clearly had, such as the masters at the start of a year, mostly repeat the
    parameters by which they were expected, errors and all. Against these counts, such an error is no drift.
    """
    earlier = _Cohort(joint, responses, ~is_new)
    return Baseline(joint, dict(zip(earlier.names, earlier.counts(joint), strict=True)), earlier.mastery(joint))


def _earlier_counts(baseline: Baseline) -> Iterator[Floats]:
    for item, table in zip(baseline.calibration.design.items, baseline.calibration.probabilities, strict=True):
        counts = baseline.basis.get(item.name)
        yield _EXACT * table[units.whole(item.shape).examples] if counts is None else counts


class _Cohort:
    """The persons who have new answers, with all their answers to the calibration's items."""

    def __init__(self, live: Calibration, responses: Responses, is_new: Bools) -> None:
        self.live, self.names = live, live.design.item_names
        columns, persons = responses.columns_of(self.names), person_numbers(responses)
        new, earlier = (responses.answers.where(each).select(columns) for each in (is_new, ~is_new))
        rows = np.flatnonzero(np.isin(persons, persons[new.counts() > 0]))
        self.responses = responses.select(self.names).take(rows)
        self.new, self.earlier = new.take(rows), earlier.take(rows)
        self.has_new, self.answered = self.new.counts() > 0, new.item_counts()

    def by_batch(self, tables: Sequence[Floats]) -> list[Floats]:
        """The items' tables, stacked for each of the design's batches."""
        return [np.array([tables[j] for j in positions]) for _, positions, _ in self.live.design.batches]

    def by_item(self, values: Sequence[Floats]) -> Floats:
        """(items,) from one value for each item of each batch."""
        return np.array(self.live.design.by_item(values))

    def refit(self, freed: Bools, progress: Progress) -> Calibration:
        """Fit the population and the freed items by maximum likelihood. The other items stay as they are."""
        design, new, earlier = self.live.design, self.new, self.earlier
        lowest, highest = np.transpose(score_ranges(new, None))
        # An item whose answers are all alike has no estimates, and says nothing about anybody.
        varied = freed & (lowest < highest)
        answers = _joined(new.where((varied | ~freed)[new.items]), earlier.where(~freed[earlier.items]))
        if not len(answers.scores):
            return self.live
        start, anchors = self.live, tuple(compress(self.names, ~varied))
        if start.is_exact:
            # EM is slow to raise a weight from nearly 0, where the live calibration may have put it.
            weights = 0.9 * start.pooled_weights + 0.1 * design.allowed / design.allowed.sum()
            start = Calibration(design, start.coefficients, weights[None])
        inference = "exact" if start.is_exact else "approximate"
        settings = Estimation("ml", tolerance=_TOLERANCE, anchors=anchors, inference=inference)
        sample = Sample(replace(self.responses, answers=answers), design.q_matrix)
        model = replace(design.model, transitions="pooled")
        return estimate(sample, model, settings, start, progress, with_draws=False).calibration

    def counts(self, fitted: Calibration) -> list[Floats]:
        """The new answers' expected counts. Earlier answers go to copies of their items, and so only inform them."""
        copied = np.flatnonzero((self.answered > 0) & (self.earlier.item_counts() > 0))
        copies = {f"{self.names[j]}\0earlier": self.names[j] for j in copied}
        columns = np.arange(len(self.names))
        columns[copied] = len(self.names) + np.arange(len(copied))
        answers = _joined(self.new, self.earlier, columns)
        doubled = replace(fitted, design=fitted.design.with_copies(copies))
        counts = expected_counts(doubled, replace(self.responses, items=(*self.names, *copies), answers=answers)).items
        return [own * (answered > 0) for own, answered in zip(counts, self.answered, strict=False)]

    def mastery(self, fitted: Calibration) -> Floats:
        """(attributes,) the rates in the rows that have new answers."""
        return top_shares(mean_levels(fitted, self.responses, self.has_new), fitted.design.levels)


def _joined(first: Answers, second: Answers, columns: Ints | None = None) -> Answers:
    """The answers of both. `columns` gives new places to those of the second."""
    columns = np.arange(first.width) if columns is None else columns
    rows, items = np.r_[first.rows(), second.rows()], np.r_[first.items, columns[second.items]]
    return Answers.from_triples(rows, items, np.r_[first.scores, second.scores], (len(first), int(columns.max()) + 1))


def _g_squared(before: Floats, after: Floats) -> Floats:
    """(..., cells) each cell's part in the statistic, from (..., cells, scores) counts."""
    both = np.stack([before, after]) + 1e-12
    persons = both.sum(axis=-1, keepdims=True)
    return 2 * kl_div(both, persons * both.sum(axis=0) / persons.sum(axis=0)).sum(axis=(0, -1)).clip(0)


def _largest_change(before: Floats, after: Floats, significance: float) -> tuple[int, Floats]:
    """The cell in which an item changed most, and its (2, scores) shares before and after."""
    by_cell, both = _g_squared(before, after), np.stack([before, after]) + 1e-12
    shares = both / both.sum(axis=2, keepdims=True)
    # The largest difference of all would be the noise of the rarest cell, so a cell's own evidence must stand out.
    sure = by_cell >= min(chdtri(before.shape[1] - 1, significance), by_cell.max())
    cell = int(np.argmax(np.abs(shares[0] - shares[1]).sum(axis=1) * sure))
    return cell, shares[:, cell]


def _reports(
    cohort: _Cohort,
    statistics: Floats,
    df: Floats,
    counts: tuple[list[Floats], list[Floats]],
    significance: float,
    max_change: float,
    always_listed: Collection[str],
) -> Iterator[ItemDrift]:
    design, p = cohort.live.design, chdtrc(df, statistics)
    places = {j: (batch, row) for batch, (_, js, _) in enumerate(design.batches) for row, j in enumerate(js)}
    ranked = [j for j in np.lexsort((-statistics, p)).tolist() if cohort.answered[j]]
    for rank, (j, adjusted) in enumerate(zip(ranked, holm(p[ranked].tolist()), strict=True)):
        assert adjusted is not None
        if rank >= MOST_LISTED and adjusted >= significance and cohort.names[j] not in always_listed:
            continue
        item, (batch, row) = design.items[j], places[j]
        cell, (before, after) = _largest_change(counts[0][batch][row], counts[1][batch][row], significance)
        change = float(np.abs(after - before).sum() / 2)
        yield ItemDrift(
            name=item.name,
            answered=cohort.answered[j],
            statistic=statistics[j],
            df=int(df[j]),
            p=p[j],
            p_adjusted=adjusted,
            change=change,
            attributes=tuple(design.attributes[k] for k in item.attributes),
            profile=radix.labels(item.shape.levels)[units.whole(item.shape).examples[cell]],
            before=before,
            after=after,
            significant=adjusted < significance,
            drifted=adjusted < significance and change > max_change,
        )
