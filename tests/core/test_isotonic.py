"""Wide monotone items, which isotonic regression fits, against constrained optimization."""

from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import nnls

import cogdx
from cogdx.engine import isotonic
from cogdx.estimation import units
from tests.core import twin

MONOTONE = {"method": "ml", "monotone": True}


def nearest_in_order(pairs, values, weights):
    """By the dual problem, in which each pair has a multiplier that is not negative."""
    rises = np.eye(len(values))[pairs[:, 1]] - np.eye(len(values))[pairs[:, 0]]
    multipliers = nnls(rises.T / np.sqrt(weights)[:, None], -np.sqrt(weights) * values)[0]
    return values + multipliers @ rises / weights


@given(st.integers(0, 10_000), st.integers(2, 30), st.sampled_from([(-9.0, 9.0), (0.4, 0.6)]))
def test_the_regression_is_the_nearest_point_in_any_order(seed, cells, bounds):
    rng = np.random.default_rng(seed)
    pairs = rng.permutation(cells)[rng.permutation(list(combinations(range(cells), 2)))[: 2 * cells]]
    values, weights = rng.random(cells).round(1), rng.lognormal(0, 2, cells)
    fitted = isotonic.regress(isotonic.make_order(cells, pairs), values, weights, *bounds)
    np.testing.assert_allclose(fitted, nearest_in_order(pairs, values, weights).clip(*bounds), atol=1e-9)


def test_rounding_does_not_break_the_order_of_nearly_empty_cells():
    rng = np.random.default_rng(0)
    pairs = np.array([(cell, cell | 1 << k) for cell in range(256) for k in range(8) if not cell >> k & 1])
    for _ in range(50):
        values, weights = rng.integers(3, size=256) / 2, 10.0 ** rng.integers(-12, 5, 256)
        fitted = isotonic.regress(isotonic.make_order(256, pairs), values, weights, 0.0, 1.0)
        assert (fitted[pairs[:, 0]] <= fitted[pairs[:, 1]]).all()


def wide_test(attributes, persons, top=1):
    """Three items on each attribute, and one on all of them whose chances are not monotone."""
    rng = np.random.default_rng(attributes)
    mastery = rng.normal(size=(persons, 1)) + rng.normal(size=(persons, attributes)) > 0
    scores = rng.random((persons, 3 * attributes)) < np.tile(0.05 + 0.9 * mastery, 3)
    wide = rng.binomial(top, 0.3 + 0.6 * mastery.mean(axis=1) - 0.25 * mastery[:, 0])
    items = {f"i{j}": [row] for j, row in enumerate(np.tile(np.eye(attributes, dtype=int), (3, 1)).tolist())}
    responses = {"items": [*items, "wide"], "scores": np.column_stack([scores, wide]).tolist()}
    return responses, {"items": items | {"wide": [[1] * attributes] * top}}


@pytest.mark.parametrize(("top", "hierarchy"), [(1, []), (2, []), (1, [["a1", "a2"]])])
def test_a_wide_item_reaches_the_optimum_that_constraints_do(top, hierarchy, monkeypatch):
    def fit():
        estimation = {**MONOTONE, "tolerance": 1e-8, "starts": 4}
        return cogdx.fit(*test, model={"hierarchy": hierarchy}, estimation=estimation, report=[]).to_dict()

    test = wide_test(6, 1500, top)
    ordered = fit()
    monkeypatch.setattr(units, "MOST_CONSTRAINED", 64)
    assert ordered["fit"]["deviance"] == pytest.approx(fit()["fit"]["deviance"], abs=1e-3)
    assert all(map(twin.is_monotone, ordered["items"]))


def test_plain_em_never_raises_the_deviance_of_a_wide_item():
    test, estimation = wide_test(7, 200), {**MONOTONE, "stop": "paper", "tolerance": 1e-9}
    fits = [cogdx.fit(*test, estimation={**estimation, "max_iterations": n}, report=[]) for n in range(1, 20)]
    assert (np.diff([fit.to_dict()["fit"]["deviance"] for fit in fits]) < 1e-8).all()


def test_an_item_of_ten_attributes_is_fitted_with_progress_at_every_iteration():
    shown = []
    result = cogdx.fit(*wide_test(10, 200), estimation=MONOTONE, report=[], progress=shown.append).to_dict()
    assert result["estimation"]["converged"]
    assert twin.is_monotone(result["items"][-1])
    assert {each.get("iteration") for each in shown} >= set(range(1, result["estimation"]["iterations"] + 1))
