"""Counts, errors, M2, accuracy and scoring under a hierarchy, each structure, and groups."""

import numpy as np
import pandas as pd
import pytest

import cogdx
from benchmarks import coverage
from cogdx.common import bits, radix
from cogdx.io import document, reading
from cogdx.io.parameters.values import normal
from cogdx.model.calibration import Calibration
from cogdx.model.design import build_design
from cogdx.model.specification import Model
from cogdx.scoring.classify import classify
from cogdx.simulation.generation import draw_sample
from cogdx.simulation.item_parameters import draw_coefficients
from cogdx.statistics.fit_result import FitResult
from cogdx.statistics.precision.figures import Errors
from tests.diagnostics.common import checked, q_matrix

Q = q_matrix([*"abcd" * 3, "ab", "cd", "a c", "b d"])
TREE = [["a", "b"], ["a", "c"]]
CASES = [
    # The model, its profiles, its coefficients, and each group's parameters.
    ({"hierarchy": TREE}, 10, 39, 9),
    ({"structure": "independent"}, 16, 40, 4),
    ({"structure": "loglinear"}, 16, 40, 10),
    ({"structure": "higher_order"}, 16, 40, 8),
    ({"structure": "independent", "hierarchy": TREE}, 10, 39, 4),
    ({"structure": "loglinear", "hierarchy": TREE}, 10, 39, 8),
]


def group_estimates(result):
    rates = [rate for group in result["groups"] for rate in group["mastery"].values()]
    return [*rates, *(each["estimate"] for each in result["structure"])]


def group_errors(result):
    errors = Errors.of(FitResult.from_dict(result))
    return np.append(errors.groups, errors.structure)


def truth_of(model):
    rng, design = np.random.default_rng(1), build_design(reading.read_q_matrix(Q), Model.from_dict(model))
    values = np.array([{"slope": 1.2, "interaction": 0.5}.get(t.kind, -0.3) for t in design.structure.terms])
    weights = design.structure.weights_and_jacobian(values)[0] if len(values) else design.allowed / design.allowed.sum()
    effects = {"intercept": normal(-1.5, 0.5), "main": normal(2.5, 0.5), "interaction": normal(-0.5, 0.5)}
    coefficients = draw_coefficients(design, effects, rng, "parameters")
    return Calibration(design, coefficients, weights[None], structure_parameters=values[None] if len(values) else None)


@pytest.mark.parametrize("groups", [1, 2])
@pytest.mark.parametrize(("model", "profiles", "coefficients", "weights"), CASES)
def test_one_large_sample(model, profiles, coefficients, weights, groups):
    truth, persons = truth_of(model), 20_000
    sample, true = draw_sample(truth, persons, np.random.default_rng(2))
    frame = pd.DataFrame(sample.responses.answers.dense(), columns=list(Q["items"])).assign(g=np.arange(persons) % 2)
    result = cogdx.fit(frame, Q, model=model, read={"group": "g"} if groups > 1 else {})
    found, called = checked(result), result.outcome.profiles
    parameters, moments = coefficients + groups * weights, 16 * 17 // 2
    assert (len(found["profiles"]), found["fit"]["parameters"]) == (profiles, parameters)
    assert moments - parameters <= found["fit"]["m2_df"] < groups * moments and found["fit"]["m2_p"] > 0.001

    right = bits.digits(called.profile, 4) == bits.digits(true, 4)
    assert [each["accuracy"] for each in found["attributes"]] == pytest.approx(right.mean(axis=0), abs=0.01)
    assert found["reliability"]["accuracy"] == pytest.approx(right.all(axis=1).mean(), abs=0.012)
    for digits in (called.calls, called.map_profile, called.mle_profile):
        assert truth.design.allowed[radix.number(digits, called.levels)].all()

    stored = document.load(document.dump(result.outcome.calibration))
    responses = reading.read_sample(frame.drop(columns="g", errors="ignore"), Q, {}, None).responses
    assert np.array_equal(classify(stored, responses).mastery, called.mastery)

    if "structure" in model:
        estimates = [each["estimate"] for each in found["structure"]]
        assert estimates == pytest.approx(np.tile(truth.structure_parameters[0], groups), abs=0.25)
    if groups > 1 and model == CASES[3][0]:
        page = result.to_html()
        assert "Mastery by group" in page and "Parameters of the attribute structure" in page


def grouped_fit(model, seed, **more):
    sample, _ = draw_sample(truth_of(model), 2000, np.random.default_rng(seed))
    frame = pd.DataFrame(sample.responses.answers.dense(), columns=list(Q["items"])).assign(g=np.arange(2000) % 2)
    return cogdx.fit(frame, Q, model=model, read={"group": "g"}, report=["standard_errors"], **more).to_dict()


@pytest.mark.parametrize("model", [case[0] for case in CASES])
def test_the_errors_of_groups_and_structures_are_their_spreads(model):
    results = [grouped_fit(model, seed) for seed in range(80)]
    spreads = np.std([group_estimates(each) for each in results], axis=0, ddof=1)
    ratios = np.median([group_errors(each) for each in results], axis=0) / spreads
    assert ratios.mean() == pytest.approx(1, abs=0.1) and ratios == pytest.approx(np.ones(len(ratios)), abs=0.4)


def test_the_bootstrap_agrees_on_them():
    plain, resampled = (grouped_fit(CASES[1][0], 1, **more) for more in ({}, {"bootstrap": 100}))
    ratios = group_errors(resampled) / group_errors(plain)
    assert len(ratios) == 16 and 0.01 < np.abs(ratios - 1).max() < 0.25


@pytest.mark.parametrize(("model", "design"), [*((case[0], "complete") for case in CASES), (CASES[0][0], "groups")])
def test_intervals_cover_and_m2_keeps_its_level(model, design):
    found = coverage.study(truth_of(model), design, "map", replications=100)
    assert coverage.misses(found) == [] and found["m2"] >= 0 and found["mastery"] > 0.9, found
