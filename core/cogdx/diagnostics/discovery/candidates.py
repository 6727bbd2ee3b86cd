"""The posterior probability of each q-vector and rule that a row could have, given a fit of the other items.

`q_evidence` reduces a step to a weighted regression of its outcome on the probabilities of its cells. A candidate
restricts that regression to its rule's design matrix. Under a normal prior on the coefficients, the marginal likelihood
then has a closed form. How common each rule and each size of q-vector is, is learned from all the rows together.
"""

from dataclasses import dataclass
from functools import cache
from math import comb
from typing import NamedTuple

import numpy as np
from scipy.special import log_ndtr, softmax

from cogdx.common import bits
from cogdx.common.types import Floats, Ints
from cogdx.diagnostics.validation.q_evidence import SHORTLIST, Evidence
from cogdx.model.calibration import Calibration
from cogdx.model.data import QMatrix
from cogdx.model.design import build_design
from cogdx.model.specification import ItemModel, Model

MAX_NEEDS = SHORTLIST - 1
"""The most attributes in a q-vector. The shortlist must have room for one more."""
RULES = {"gdina": 3, "dina": MAX_NEEDS, "dino": MAX_NEEDS, "acdm": MAX_NEEDS}
"""The rules that are weighed, with the most attributes for each. The first is general, and stands for all of them in a
row with one attribute."""
SIZE_COUNTS = np.array([0.1, 2.0, 1.0, 0.5, 0.15, 0.05])
"""Pseudo-counts of the rows that need no attribute, one, two and so on."""
RULE_COUNT = 0.5
LEAST_SD = 0.1
"""The prior of an intercept or of a whole effect is no narrower than this, however alike the items are."""


class StepPrior(NamedTuple):
    """Normal distributions of a step's probability with none of its attributes, and of what all of them add to it."""

    intercept: float
    intercept_sd: float
    effect: float
    effect_sd: float

    @classmethod
    def of(cls, calibration: Calibration) -> "StepPrior":
        """From the steps of a fit."""
        passed = []
        for table in calibration.probabilities:
            reached = table[[0, -1], ::-1].cumsum(axis=1)
            passed.append(reached[:, :-1] / reached[:, 1:])
        low, high = np.hstack(passed)
        return cls(
            low.mean(), np.hypot(low.std(), LEAST_SD), (high - low).mean(), np.hypot((high - low).std(), LEAST_SD)
        )

    def moments(self, effects: int) -> tuple[Floats, Floats]:
        """The mean and covariance of an intercept and of this many effects, which share the whole effect unevenly."""
        share = np.full((effects, effects), 1 / max(effects, 1))
        covariance = np.zeros((effects + 1, effects + 1))
        covariance[0, 0] = self.intercept_sd**2
        spread = (self.effect**2 + self.effect_sd**2) / 6
        covariance[1:, 1:] = (self.effect_sd**2 * share + spread * (np.eye(effects) - share)) * share
        return np.r_[self.intercept, self.effect * share.diagonal()], covariance


@dataclass(frozen=True)
class _Batch:
    """Candidates with the same numbers of coefficients and of gains."""

    masks: Ints
    """(candidates,) over the shortlist."""
    rules: Ints
    matrices: Floats
    """(candidates, cells, coefficients)"""
    gains: Floats
    """(candidates, gains, coefficients) what each attribute adds on average, which must be positive."""


@cache
def _batches(width: int) -> list[_Batch]:
    """Every candidate within a shortlist of this many attributes. The first needs no attribute."""
    cells, names = np.arange(1 << width), tuple(map(str, range(width)))
    signs = bits.digits(cells, width).T - 0.5
    found: dict[tuple[int, int], list[tuple[int, int, Floats, Floats]]] = {}
    found[1, 0] = [(0, 0, np.ones((len(cells), 1)), np.zeros((0, 1)))]
    for mask in range(1, 1 << width):
        size = mask.bit_count()
        for index, (rule, most) in enumerate(RULES.items()):
            if size <= most and (size > 1 or index == 0):
                shape = build_design(QMatrix(names, {"item": (mask,)}), Model(ItemModel(rule))).items[0].shape
                matrix = shape.matrix[bits.reduce(cells, bits.members(mask)), 0]
                gains = np.unique(signs[list(bits.members(mask))] @ matrix, axis=0)
                found.setdefault((len(shape.terms), len(gains)), []).append((mask, index, matrix, gains))
    return [_Batch(*map(np.array, zip(*batch, strict=True))) for batch in found.values()]


def _log_marginals(products: Floats, batch: _Batch, prior: StepPrior) -> Floats:
    """(steps, candidates) log marginal likelihoods, up to a constant, from each step's cross products."""
    mean, covariance = prior.moments(batch.matrices.shape[2] - 1)
    precision, transposed = np.linalg.inv(covariance), batch.matrices.swapaxes(1, 2)
    information = transposed @ products[:, None, :-1, :-1] @ batch.matrices + precision
    scores = (transposed @ products[:, None, :-1, -1:])[..., 0] + precision @ mean
    inverse = np.linalg.inv(information)
    estimates = (inverse @ scores[..., None])[..., 0]
    fit = (estimates * scores).sum(axis=2) - mean @ precision @ mean
    volume = np.linalg.slogdet(information)[1] + np.linalg.slogdet(covariance)[1]
    # Confining the prior to positive gains multiplies the marginal by their posterior chance over their prior one.
    positive = _log_chance(batch.gains, estimates, inverse) - _log_chance(batch.gains, mean, covariance)
    return (fit - volume) / 2 + positive


def _log_chance(gains: Floats, means: Floats, covariances: Floats) -> Floats:
    """The log probability that all of each candidate's gains are positive, as if they were independent."""
    deviations = np.sqrt((gains @ covariances * gains).sum(axis=-1))
    return log_ndtr((gains @ means[..., None])[..., 0] / deviations).sum(axis=-1)


@dataclass(frozen=True)
class Candidates:
    """Every row's candidates, of which the first needs no attribute."""

    attributes: int
    masks: Ints
    """(rows, candidates)"""
    rules: Ints
    """(candidates,) positions in RULES."""
    log_posterior: Floats
    """(rows, candidates) up to a constant in each row. It is minus infinity where a known cell rules one out."""
    log_prior: Floats
    """(candidates,)"""

    @property
    def probabilities(self) -> Floats:
        return softmax(self.log_posterior, axis=1)

    def cells(self) -> Floats:
        """(rows, attributes) the probability that each row needs each attribute."""
        return np.einsum("rc,rck->rk", self.probabilities, bits.digits(self.masks, self.attributes))

    def choose(self, rng: np.random.Generator | None = None) -> Ints:
        """(rows,) each one's most probable candidate, or a random draw. A fit needs no empty row or column."""
        merit = self.log_posterior + (rng.gumbel(size=self.masks.shape) if rng else 0)
        merit[:, 0] = -np.inf
        chosen, rows = merit.argmax(axis=1), np.arange(len(merit))
        for k in range(self.attributes):
            masks = self.masks[rows, chosen]
            if not (masks >> k & 1).any():
                wanted = masks[:, None] | 1 << k
                gains = np.where(self.masks & wanted == wanted, merit, -np.inf) - merit[rows, chosen][:, None]
                if np.isfinite(gains.max()):
                    row, candidate = np.unravel_index(gains.argmax(), gains.shape)
                    chosen[row] = candidate
        return chosen


def weigh(evidence: list[Evidence], calibration: Calibration, ones: Ints, zeros: Ints, inflation: float) -> Candidates:
    """`ones` and `zeros` mask each row's known cells. `inflation` is the design effect of the persons' weights."""
    attributes, batches = len(calibration.design.attributes), _batches(len(evidence[0].shortlist))
    products = np.concatenate([each.products[:, 0] for each in evidence if each.products is not None]) / inflation
    prior = StepPrior.of(calibration)
    by_step = np.hstack([_log_marginals(products, batch, prior) for batch in batches])
    marginals = np.add.reduceat(by_step, np.cumsum([0, *(len(each.steps) for each in evidence[:-1])]))
    own, rules = np.concatenate([b.masks for b in batches]), np.concatenate([b.rules for b in batches])
    shortlists = np.array([each.shortlist for each in evidence])
    masks = (1 << shortlists) @ bits.digits(own, shortlists.shape[1]).T
    marginals[(masks & ones[:, None] != ones[:, None]) | (masks & zeros[:, None] > 0)] = -np.inf
    log_prior = _learn_prior(marginals, np.bitwise_count(own).astype(int), rules, attributes)
    return Candidates(attributes, masks, rules, marginals + log_prior, log_prior)


def _learn_prior(marginals: Floats, sizes: Ints, rules: Ints, attributes: int) -> Floats:
    """(candidates,) log prior probabilities, with the shares of the sizes and of the rules that the rows suggest."""
    vectors = np.array([comb(attributes, size) for size in range(len(SIZE_COUNTS))])
    counts = np.zeros(len(sizes))
    for _ in range(5):
        by_size = (np.bincount(sizes, counts, len(SIZE_COUNTS)) + SIZE_COUNTS) * (vectors > 0)
        by_rule = np.bincount(rules, counts * (sizes > 1), len(RULES)) + RULE_COUNT
        shares = (
            by_size[sizes] / by_size.sum() / vectors[sizes] * np.where(sizes > 1, by_rule[rules] / by_rule.sum(), 1)
        )
        counts = softmax(marginals + np.log(shares), axis=1).sum(axis=0)
    return np.log(shares)
