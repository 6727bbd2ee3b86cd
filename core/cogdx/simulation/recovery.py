"""Measures of how well one fit recovered the true profiles and item parameters."""

from functools import lru_cache

import numpy as np

from cogdx.common.records import Record
from cogdx.common.types import Floats, Ints, Json
from cogdx.model import links
from cogdx.model.calibration import Calibration
from cogdx.model.rules import KINDS
from cogdx.model.shape import Shape
from cogdx.scoring.deferred_profiles import AnyProfiles, pieces
from cogdx.statistics.matrices import plain, ratio

EXACT = 1e-6
"""A model holds the truth if it can give the true predictors to within this."""


class ReplicationFit(Record, omit_defaults=True, kw_only=True):
    """One model's figures in one replication. It is flat, because it is also a row of `replications.csv`."""

    converged: bool
    iterations: int
    items_left_out: int
    deviance: float
    pccr: float | None
    """The pattern correct classification rate: the share of fully called profiles that are wholly right."""
    accuracy: float | None
    """The share of the calls that are right. An attribute on which a person answered nothing gets no call."""
    uncalled: float | None = None
    """The share of persons x attributes that have no call."""
    holds_truth: bool
    """Whether the fitted model can give the true probabilities. If not, it has no true coefficients."""
    probability_mse: float
    """The mean squared error of the score probabilities, over the profiles that the truth allows."""
    bias_intercept: float | None = None
    """The mean of true less estimated intercepts. An `mse` is the mean square of the same differences."""
    mse_intercept: float | None = None
    bias_main: float | None = None
    mse_main: float | None = None
    bias_interaction: float | None = None
    mse_interaction: float | None = None
    aic: float | None = None
    bic: float | None = None
    caic: float | None = None
    attributes: tuple[float | None, ...]
    """The accuracy on each attribute."""
    known_pccr: float | None = None
    known_accuracy: float | None = None
    mse_gain: float | None = None
    mse_loss: float | None = None
    change_power: float | None = None
    """The share of attributes whose change from the first occasion to the last is significant."""
    group_power: float | None = None
    """1 if the groups differ significantly in their growth, and 0 if not."""


def call_accuracy(found: AnyProfiles, levels: Ints) -> Json:
    """The fields of a `ReplicationFit` that compare the calls with the (persons, attributes) true levels."""
    # The last column counts whole profiles.
    right, calls = np.zeros((2, levels.shape[1] + 1))
    for rows, piece in pieces(found):
        is_called = piece.answered > 0
        for sums, flags in ((calls, is_called), (right, is_called & (piece.calls == levels[rows]))):
            sums += np.append(flags.sum(axis=0), flags.all(axis=1).sum())
    *attributes, pccr = plain(ratio(right, calls, np.nan))
    accuracy = right[:-1].sum() / calls[:-1].sum() if calls.any() else None
    return {
        "pccr": pccr,
        "accuracy": accuracy,
        "uncalled": 1 - calls[:-1].sum() / levels.size,
        "attributes": attributes,
    }


def item_errors(truth: Calibration, fitted: Calibration) -> Json:
    """The fields of a `ReplicationFit` that compare the items. Coefficients are compared as `fitted` reports them."""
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
        estimated = links.reported_coefficients(shape, fitted.coefficients[columns])
        gaps = links.reported_coefficients(shape, true) - estimated
        sums += np.array([gaps.sum(axis=0), (gaps**2).sum(axis=0), np.full(gaps.shape[1], len(gaps))]) @ _kinds(shape)
    figures = {"holds_truth": holds, "probability_mse": squares / cells}
    for kind, (total, square, count) in zip(KINDS, sums.T.tolist(), strict=True):
        if holds and count:
            figures |= {f"bias_{kind}": total / count, f"mse_{kind}": square / count}
    return figures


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
    """The matrix that takes an item's flattened predictors to their least-squares coefficients."""
    return (np.linalg.pinv(shape.expansion) @ shape.readout).T


@lru_cache(maxsize=512)
def _kinds(shape: Shape) -> Floats:
    """(reported terms, kinds) with a 1 at each term's kind of effect."""
    return np.array([[term.kind == kind for kind in KINDS] for term in shape.reported], float)
