"""How near one fit came to the truth."""

from functools import lru_cache

import numpy as np

from cogdx.common import bits
from cogdx.common.types import Floats, Ints, Json
from cogdx.model import links
from cogdx.model.calibration import Calibration
from cogdx.model.shape import KINDS, Shape

EXACT = 1e-6
"""A model holds the truth if it can give the true predictors to within this."""


def calls(called: Ints, profiles: Ints, attributes: int) -> tuple[float, list[float]]:
    """The share of profiles that are wholly right, and each attribute's share of right calls."""
    wrong = np.bincount(called ^ profiles)
    misses = np.flatnonzero(wrong)
    by_attribute = wrong[misses] @ bits.digits(misses, attributes)
    return float(wrong[0] / len(profiles)), (1 - by_attribute / len(profiles)).tolist()


def errors(truth: Calibration, fitted: Calibration) -> Json:
    """By kind of effect, the mean of true less estimated and of its square; and the same square for probabilities.

    Effects are compared as the fitted model reports them. Where it cannot give the true probabilities it has no true
    coefficients, and there are no figures by kind.
    """
    place = {item.name: j for j, item in enumerate(truth.design.items)}
    sums, holds, squares, cells = np.zeros((3, len(KINDS))), True, 0.0, 0
    for shape, positions, columns in fitted.design.batches:
        own = [place[fitted.design.items[j].name] for j in positions]
        tables = np.array([truth.probabilities[j] for j in own])
        occurs = np.array([truth.design.items[j].shape.allowed for j in own])
        misses = (tables - [fitted.probabilities[j] for j in positions])[occurs]
        squares, cells = squares + float((misses**2).sum()), cells + misses.size
        true = _true_coefficients(truth, own, shape, tables) if holds else None
        if true is None:
            holds = False
            continue
        gaps = links.reported_coefficients(shape, true) - links.reported_coefficients(
            shape, fitted.coefficients[columns]
        )
        sums += np.array([gaps.sum(axis=0), (gaps**2).sum(axis=0), np.full(gaps.shape[1], len(gaps))]) @ _kinds(shape)
    found: Json = {"holds_truth": holds, "probability_mse": squares / cells}
    for kind, (total, square, count) in zip(KINDS, sums.T.tolist(), strict=True):
        if holds and count:
            found[f"bias_{kind}"], found[f"mse_{kind}"] = total / count, square / count
    return found


def _true_coefficients(truth: Calibration, positions: list[int], shape: Shape, tables: Floats) -> Floats | None:
    """(items, coefficients) of this shape that give the true (items, reduced profiles, scores) tables, if any do."""
    items = [truth.design.items[j] for j in positions]
    if all(item.shape == shape for item in items):
        return truth.coefficients[np.array([item.columns for item in items])]
    if shape.rule.shares and any(item.shape.rule != shape.rule for item in items):
        return None  # It may suit each item alone, but items must also agree.
    if any((item.shape.allowed & ~shape.allowed).any() for item in items):
        return None
    predictors = links.predictors_of(shape, tables)
    found = predictors.reshape(len(items), -1) @ _solver(shape)
    return found if np.abs(links.predictors(shape, found) - predictors)[:, shape.allowed].max() < EXACT else None


@lru_cache(maxsize=512)
def _solver(shape: Shape) -> Floats:
    return (np.linalg.pinv(shape.expansion) @ shape.readout).T


@lru_cache(maxsize=512)
def _kinds(shape: Shape) -> Floats:
    """(reported terms, kinds) of zeros and ones."""
    return np.array([[term.kind == kind for kind in KINDS] for term in shape.reported], float)
