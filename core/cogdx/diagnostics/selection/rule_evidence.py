"""The evidence on each rule for the items of a general fit: a Wald test, and a marginal likelihood."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from cogdx.common.types import Bools, Floats, Ints
from cogdx.diagnostics.significance import ChiSquare, chi_square, least_squares
from cogdx.diagnostics.steps import step_outcomes
from cogdx.engine.response import IDENTITY, LOG, LOGIT, SCALES
from cogdx.engine.rule_kernels import marginal_deviance
from cogdx.model.shape import Shape
from cogdx.statistics.precision.information import Covariance

UNKNOWN_VARIANCE = 1.0
"""A probability with this variance is not known at all, and is left out of the test."""
SMALL_SAMPLE = 2.0
"""This over the square of a cell's persons is added to its variance, which a rate near 0 or 1 understates."""


class RuleEvidence(NamedTuple):
    test: ChiSquare
    marginal: float
    """Minus twice the log of the marginal likelihood, less a constant of the item."""
    parameters: int
    """How many coefficients the item has under the rule."""


class _Cells(NamedTuple):
    """The probabilities that are free in an item's steps of several attributes, step by step."""

    profiles: Ints
    """One reduced profile of each cell."""
    steps: Ints


class _RuleDesign(NamedTuple):
    """A rule's design matrix on those cells."""

    effects: Floats
    """(effects, cells)"""
    effect_steps: Ints
    scale: int
    parameters: int


def rule_evidence(
    covariance: Covariance, counts: list[Floats], wanted: Sequence[bool], rules: Sequence[str]
) -> list[dict[str, RuleEvidence]]:
    """The evidence on each rule, for each item. `counts` holds the items' (cells, scores) expected counts.

    The items that are `wanted` must have been fitted with every effect free on the logit scale. The others get no
    evidence, and nor do items whose steps each need one attribute, since all rules agree on them.
    """
    found: list[dict[str, RuleEvidence]] = [{} for _ in counts]
    for shape, every, _ in covariance.coordinates.observed.design.batches:
        positions = [j for j in every if wanted[j]]
        if not positions or not len(steps := _cells(shape).steps):
            continue
        passes, variances = _estimates(covariance, positions, np.array([counts[j] for j in positions]))
        known = np.einsum("jii->ji", variances) < UNKNOWN_VARIANCE
        whitenings = np.linalg.inv(np.linalg.cholesky(_isolated(variances, ~known, 1.0))) * known[:, None]
        for rule in rules:
            effects, effect_steps, scale, parameters = _rule_design(shape, rule)
            statistics, ranks = wald_statistics(passes, whitenings, steps, effects, scale)
            dfs = known.sum(axis=1) - ranks
            for i, j in enumerate(positions):
                marginal = marginal_deviance(passes[i], whitenings[i], steps, effects, effect_steps, scale)
                found[j][rule] = RuleEvidence(chi_square(float(statistics[i]), int(dfs[i])), marginal, parameters)
    return found


def wald_statistics(
    passes: Floats, whitenings: Floats, steps: Ints, effects: Floats, scale: int
) -> tuple[Floats, Ints]:
    """For each item, the Wald statistic of effects that add on the scale, and the rank of their design.

    It is the residual sum of squares of a generalized least-squares fit to the (items, cells) probabilities on that
    scale. The other arguments are those of `marginal_deviance`.
    """
    values, slopes = {
        LOGIT: (logit(passes), passes * (1 - passes)),
        LOG: (np.log(passes), passes),
        IDENTITY: (passes, np.ones_like(passes)),
    }[scale]
    on_scale = whitenings * slopes[:, None]
    design = np.c_[steps[:, None] == np.unique(steps), effects.T]
    return least_squares(on_scale @ design, (on_scale @ values[..., None])[..., 0])


def _held(shape: Shape, step: int) -> Ints:
    """(reduced profiles,) a mask of the step's attributes that each holds at the level that is needed."""
    return shape.held(step)[0] @ (1 << np.arange(len(shape.levels))) & shape.steps[step]


@lru_cache(maxsize=512)
def _cells(shape: Shape) -> _Cells:
    allowed, profiles, steps = np.flatnonzero(shape.allowed), [], []
    for step, needs in enumerate(shape.steps):
        if needs.bit_count() > 1:
            firsts = np.unique(_held(shape, step)[allowed], return_index=True)[1]
            profiles += allowed[firsts].tolist()
            steps += [step] * len(firsts)
    return _Cells(np.array(profiles, int), np.array(steps, int))


@lru_cache(maxsize=2048)
def _rule_design(shape: Shape, rule: str) -> _RuleDesign:
    simpler, cells = replace(shape, model=replace(shape.model, rule=rule)), _cells(shape)
    kept = [c for c, term in enumerate(simpler.reported) if term.subset and term.step - 1 in cells.steps]
    # Equal probabilities are so on any scale, and on their own scale the test is most powerful near 0 and 1.
    scale = SCALES[simpler.rule.scale] if simpler.rule.terms == "main" else IDENTITY
    steps = np.array([simpler.reported[c].step - 1 for c in kept])
    return _RuleDesign(simpler.reported_matrix[cells].T[kept].copy(), steps, scale, len(simpler.terms))


def _isolated(variances: Floats, cells: Bools, variance: float) -> Floats:
    """The (items, cells, cells) covariances, with the marked (items, cells) independent and of this variance."""
    return np.where(cells[:, None] | cells[..., None], variance * np.eye(cells.shape[1]), variances)


def _estimates(covariance: Covariance, positions: list[int], counts: Floats) -> tuple[Floats, Floats]:
    """The (items, cells) probabilities of items of one shape, half a person off the boundary, and their covariance."""
    observed = covariance.coordinates.observed
    items, unit = [observed.design.items[j] for j in positions], observed.scorer.units[positions[0]]
    shape = items[0].shape
    profiles, steps = _cells(shape)
    rows, identity = shape.matrix[profiles, steps], np.eye(len(steps))
    logits = (observed.calibration.coefficients[[item.columns for item in items]] @ rows.T).clip(-50, 50)
    passes, fails = expit(logits), expit(-logits)
    gradients = zip(positions, rows * (passes * fails)[..., None], strict=True)
    variances = np.array([covariance.of_items([j], own) for j, own in gradients])
    variances = _isolated(
        variances, ~(np.einsum("jii->ji", variances) < 100 * UNKNOWN_VARIANCE), 100 * UNKNOWN_VARIANCE
    )

    table = step_outcomes(shape.model.link, len(shape.steps))[steps, 1:]
    held = np.array([_held(shape, step) for step in range(len(shape.steps))])
    by_score = (held[steps[:, None], unit.examples] == held[steps, profiles, None]) @ counts
    failed, passed = ((by_score * (table == outcome)).sum(axis=-1) for outcome in (0, 1))
    persons = failed + passed + 1e-3
    # At the boundary the likelihood still has a slope, which the outer product of the scores does not see. It falls
    # off as an exponential distribution does, and that much precision is added.
    slopes = np.where(persons * np.minimum(passes, fails) < 0.1, passed / passes - failed / fails, 0.0)
    precisions = np.minimum(np.abs(slopes), persons) ** 2 / SMALL_SAMPLE
    variances = np.linalg.solve(identity + variances * precisions[:, None], variances)
    small_sample = identity * (SMALL_SAMPLE / persons**2)[:, None]
    return (persons * passes + 0.5) / (persons + 1), (variances + variances.mT) / 2 + small_sample
