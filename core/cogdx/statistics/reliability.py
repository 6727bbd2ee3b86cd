"""How often the calls are right, and how often a second sitting would repeat them (Johnson & Sinharay 2018).

A person who answered nothing on an attribute gets no call on it, and so counts in none of its figures.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import groupby

import numpy as np
from scipy import sparse

from cogdx.common import radix
from cogdx.common.types import Bools, Floats, Ints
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
    """(attributes,) the share of the calls that say master, which is the top level."""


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
    scorer, levels = observed.scorer, observed.design.levels
    attributes, (owners, step_levels) = len(levels), radix.steps(levels)
    right = np.zeros(attributes + 1)
    called, at_level = np.zeros((attributes + 1, scorer.classes)), np.zeros((len(owners), scorer.classes))
    (squares, unfinished, own), last = np.zeros((3, scorer.classes)), -1
    chances = profiles.call_probabilities
    for block in blocks:
        digits, met = profiles.calls[block.rows], profiles.answered[block.rows] > 0
        calls = radix.number(digits, levels)
        counted = np.column_stack([met, met.all(axis=1)]) * block.weights[:, None]
        right[:-1] += (counted[:, :-1] * chances[block.rows]).sum(axis=0)
        by_level = counted[:, owners] * (digits[:, owners] == step_levels)
        # Where everybody has every call, one column stands for all.
        counted = counted[:, -1:] if met.all() else counted
        for run, posterior in observed.posteriors(block, averaged=True):
            right[-1] += block.weights[run] @ _all_right(observed, group, posterior, calls[run], met[run])
            called += counted[run].T @ posterior
            at_level += by_level[run].T @ posterior
            starts = np.flatnonzero(np.diff(calls[run], prepend=-1, append=-1))
            distinct, weights = calls[run][starts[:-1]], counted[run, -1]
            by_call = sparse.csr_array((weights, np.arange(len(weights)), starts)) @ posterior
            if observed.calibration.draws:
                own += weights**2 @ np.square(posterior, out=posterior)
            if distinct[0] == last:
                by_call[0] += unfinished
            else:
                squares += unfinished**2
            squares += np.einsum("pc,pc->c", by_call[:-1], by_call[:-1])
            last, unfinished = distinct[-1], by_call[-1]
    firsts = np.flatnonzero(step_levels == 1)
    at_lowest = called[:-1] - np.add.reduceat(at_level, firsts)
    agreeing = np.vstack([np.add.reduceat(at_level**2, firsts) + at_lowest**2, squares + unfinished**2])
    masters = np.append(at_level[radix.top_steps(levels)].sum(axis=1), 0)
    sums = np.array([right, ratio(agreeing, called).sum(axis=1), masters, called.sum(axis=1)])
    # Rounding leaves exactly 0 of a lone person.
    sums[[1, 3], -1] = (sums[[1, 3], -1] - ratio(own, called[-1]).sum()).round(10)
    return sums


def _all_right(observed: Observed, group: int, posterior: Floats, calls: Ints, met: Bools) -> Floats:
    """(persons,) the posterior of the profiles that agree with each one's calls on the attributes that they `met`."""
    scorer = observed.scorer
    within_class = scorer.profile_weights[group] / scorer.weights[group, scorer.class_of]
    chances = posterior[np.arange(len(calls)), scorer.class_of[calls]] * within_class[calls]
    partial = np.flatnonzero(~met.all(axis=1))
    if not len(partial):
        return chances
    # With four bits for each level, one comparison of integers compares all the attributes.
    places = np.uint64(16) ** np.arange(met.shape[1], dtype=np.uint64)
    codes = radix.digits(observed.design.levels).astype(np.uint64) @ places
    for persons in np.array_split(partial, 1 + len(partial) * len(within_class) // BLOCK_CELLS):
        agrees = (codes ^ codes[calls[persons], None]) & (met[persons] @ (15 * places))[:, None] == 0
        chances[persons] = posterior[persons][:, scorer.class_of] * agrees @ within_class
    return chances
