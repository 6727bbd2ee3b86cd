"""How often the calls are right, and how often a second sitting would repeat them (Johnson & Sinharay 2018).

A person who answered nothing on an attribute gets no call on it, and so counts in none of its figures.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from cogdx.common import bits
from cogdx.common.types import Floats, Ints
from cogdx.scoring.posterior import BLOCK_CELLS
from cogdx.scoring.profiles import Profiles
from cogdx.statistics.matrices import ratio
from cogdx.statistics.observed import Block, Observed


@dataclass(frozen=True)
class Reliability:
    """A figure is NaN if no call counts towards it."""

    accuracy: Floats
    """(attributes + 1,) the last is the chance that all of a person's calls are right."""
    consistency: Floats
    """(attributes + 1,) the last is for whole profiles, among the persons who have a call on every attribute."""
    called: Floats
    """(attributes,) the share of the calls that say master."""


def reliability(observed: Observed, profiles: Profiles) -> Reliability:
    """`profiles` holds the calls for every row of the responses."""
    by_group = groupby(observed.blocks(by=profiles.profile), lambda block: block.group)
    sums = np.sum([_sums(observed, profiles, group, blocks) for group, blocks in by_group], axis=0)
    right, repeated, masters, calls = sums
    persons = np.append(calls[:-1], observed.persons)
    shares = ratio(right, persons, np.nan), ratio(repeated, calls, np.nan), ratio(masters, calls, np.nan)[:-1]
    return Reliability(*(np.minimum(share, 1) for share in shares))


def _sums(observed: Observed, profiles: Profiles, group: int, blocks: Iterable[Block]) -> Floats:
    """(4, attributes + 1) one group's expected right calls, repeated calls, calls of mastery, and calls.

    Consistency needs the posterior mass of each class under each call. Persons come in the order of their calls, so a
    call's row of that table is squared as soon as it is complete, and the table is never held.

    Those squares pair each person with themselves too, which flatters whole profiles by up to 0.2 where a class holds
    few persons. Under a calibration with draws, which marks a small sample, such pairs are left out.
    """
    scorer, attributes = observed.scorer, len(observed.design.attributes)
    right = np.zeros(attributes + 1)
    masters, called = np.zeros((2, attributes + 1, scorer.classes))
    (squares, unfinished, own), last = np.zeros((3, scorer.classes)), -1
    for block in blocks:
        calls, mastery = profiles.profile[block.rows], profiles.mastery[block.rows]
        digits, met = bits.digits(calls, attributes), profiles.answered[block.rows] > 0
        counted = np.column_stack([met, met.all(axis=1)]) * block.weights[:, None]
        right[:-1] += (counted[:, :-1] * np.where(digits, mastery, 1 - mastery)).sum(axis=0)
        masks = met @ (1 << np.arange(attributes))
        for run, posterior in observed.posteriors(block, averaged=True):
            right[-1] += block.weights[run] @ _all_right(observed, group, posterior, calls[run], masks[run])
            called += counted[run].T @ posterior
            masters[:-1] += (counted[run, :-1] * digits[run]).T @ posterior
            distinct, starts = np.unique(calls[run], return_index=True)
            posterior *= counted[run, -1:]
            if observed.calibration.draws:
                own += np.einsum("pc,pc->c", posterior, posterior)
            by_call = np.add.reduceat(posterior, starts)
            if distinct[0] == last:
                by_call[0] += unfinished
            else:
                squares += unfinished**2
            squares += (by_call[:-1] ** 2).sum(axis=0)
            last, unfinished = distinct[-1], by_call[-1]
    agreeing = masters**2 + (called - masters) ** 2
    agreeing[-1] = squares + unfinished**2
    sums = np.array([right, ratio(agreeing, called).sum(axis=1), masters.sum(axis=1), called.sum(axis=1)])
    # Rounding leaves exactly 0 of a lone person.
    sums[[1, 3], -1] = (sums[[1, 3], -1] - ratio(own, called[-1]).sum()).round(10)
    return sums


def _all_right(observed: Observed, group: int, posterior: Floats, calls: Ints, met: Ints) -> Floats:
    """(persons,) the posterior of the profiles that agree with each one's calls on the attributes in the mask `met`."""
    scorer = observed.scorer
    within_class = scorer.profile_weights[group] / scorer.weights[group, scorer.class_of]
    chances = posterior[np.arange(len(calls)), scorer.class_of[calls]] * within_class[calls]
    partial = np.flatnonzero(met != len(within_class) - 1)
    for persons in np.array_split(partial, 1 + len(partial) * len(within_class) // BLOCK_CELLS):
        agrees = (np.arange(len(within_class)) ^ calls[persons, None]) & met[persons, None] == 0
        chances[persons] = posterior[persons][:, scorer.class_of] * agrees @ within_class
    return chances
