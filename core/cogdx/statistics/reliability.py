"""How often the calls are right, and how often a second sitting would repeat them (Johnson & Sinharay 2018)."""

from dataclasses import dataclass
from itertools import groupby

import numpy as np

from cogdx.common import bits
from cogdx.common.types import Floats
from cogdx.scoring.profiles import Profiles
from cogdx.statistics.algebra import ratio
from cogdx.statistics.observed import Observed


@dataclass(frozen=True)
class Reliability:
    """Each is (attributes + 1,): the last figure is for whole profiles."""

    accuracy: Floats
    consistency: Floats
    called: Floats
    """(attributes,) the share of persons who are called masters."""


def reliability(observed: Observed, profiles: Profiles) -> Reliability:
    """`profiles` holds the calls for every row of the responses.

    Persons are read in the order of their calls, so that no table of calls by classes is ever held.
    """
    scorer, attributes = observed.scorer, len(observed.design.attributes)
    right, repeated, called = np.zeros(attributes + 1), np.zeros(attributes + 1), np.zeros(attributes)
    for group, blocks in groupby(observed.blocks(by=profiles.profile), lambda block: block.group):
        within_class = scorer.profile_weights[group] / scorer.weights[group, scorer.class_of]
        masters = np.zeros((attributes, scorer.classes))
        classes, squares, unfinished = np.zeros((3, scorer.classes))
        last = -1
        for block in blocks:
            calls, mastery = profiles.profile[block.rows], profiles.mastery[block.rows]
            right[:-1] += block.weights @ np.where(bits.digits(calls, attributes), mastery, 1 - mastery)
            for run, posterior in observed.posteriors(block):
                distinct, starts = np.unique(calls[run], return_index=True)
                if observed.weighted:
                    posterior *= block.weights[run, None]
                sums = np.add.reduceat(posterior, starts)
                right[-1] += sums[np.arange(len(sums)), scorer.class_of[distinct]] @ within_class[distinct]
                masters += bits.digits(distinct, attributes).T.astype(float) @ sums
                classes += sums.sum(axis=0)
                if distinct[0] == last:
                    sums[0] += unfinished
                else:
                    squares += unfinished**2
                squares += (sums[:-1] ** 2).sum(axis=0)
                last, unfinished = distinct[-1], sums[-1]
        agreeing = np.vstack([masters**2 + (classes - masters) ** 2, squares + unfinished**2])
        repeated += ratio(agreeing, classes).sum(axis=1)
        called += masters.sum(axis=1)
    return Reliability(*(np.minimum(total / observed.persons, 1) for total in (right, repeated, called)))
