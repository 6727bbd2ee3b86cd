import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cogdx
from cogdx.blueprints.accuracy import Evaluator, ExactAccuracy, SimulatedAccuracy, standard_error
from cogdx.common import bits
from cogdx.model.rules import RULES
from cogdx.model.specification import LINKS
from cogdx.scoring.classify import classify
from cogdx.simulation.generation import draw_sample
from tests.blueprints import slow
from tests.shared import shared_path

GRADED = {
    "attributes": ["a", "b", "c"],
    "items": {"i1": [1, 0, 0], "i2": [[0, 1, 0], [0, 0, 1]], "i3": [1, 1, 1], "i4": [[0, 0, 1], [1, 0, 0], [0, 1, 0]]},
}


def pool_of(rule="lcdm", link="continuation", seed=1, **model):
    items = {"rule": rule, "link": link, **model}
    if RULES[rule].scale == "logit":
        items["main"] = {"distribution": "uniform", "low": 0.5, "high": 3}
    elif link != "cumulative":
        items |= {"guess": 0.2, "slip": 0.15}
    return slow.problem_of(candidates=GRADED, items=items, profiles="higher_order", method="evaluate", seed=seed).pool


def test_the_papers_blueprint_has_its_known_accuracy():
    result = cogdx.blueprint(shared_path("papers/su-k7-q.csv"), method="evaluate").to_dict()
    assert result["accuracy"]["mean"] == pytest.approx(0.8878213, abs=5e-8)
    assert result["accuracy"]["exact"]
    assert result["accuracy"]["standard_errors"] is None
    # CDM's refits average 0.877.
    assert result["calibrated"]["mean"] == pytest.approx(0.877, abs=0.008)


@pytest.mark.parametrize("link", LINKS)
@pytest.mark.parametrize("rule", RULES)
def test_every_model_agrees_with_the_slow_sum(rule, link):
    pool = pool_of(rule, "adjacent" if rule == "rsdm" else link)
    counts = np.array([3, 2, 1, 1])
    found = ExactAccuracy(pool).extended(counts, np.arange(5), whole=True)[0]
    for added, accuracy in zip(np.eye(5, 4, dtype=int), found, strict=True):
        np.testing.assert_allclose(accuracy, slow.accuracy(pool.calibration, counts + added), atol=1e-11)


@given(st.integers(0, 10_000), st.lists(st.integers(0, 2), min_size=4, max_size=4))
def test_an_item_never_lowers_an_attributes_accuracy(seed, counts):
    pool = pool_of(seed=seed, hierarchy=[["a", "b"]] * (seed % 2))
    *longer, itself = ExactAccuracy(pool).extended(np.array(counts), np.arange(5), whole=True)[0]
    np.testing.assert_allclose(itself, slow.accuracy(pool.calibration, counts), atol=1e-11)
    assert (np.array(longer)[:, :-1] >= itself[:-1] - 1e-12).all()


def test_simulation_is_unbiased_and_its_standard_error_is_honest():
    pool, counts, candidates = pool_of(), np.array([2, 1, 0, 2]), np.arange(5)
    exact = ExactAccuracy(pool).extended(counts, candidates, whole=True)[0]
    runs = [SimulatedAccuracy(pool, 4096, (seed,)).extended(counts, candidates, whole=True) for seed in range(200)]
    z = np.array([(batches.mean(0) - exact) / standard_error(batches) for batches in runs])
    assert np.abs(z.mean(0)).max() < 4 / np.sqrt(len(runs))
    assert 0.85 < z.std() < 1.15


def test_accuracy_is_the_share_of_the_classifiers_calls_that_are_right():
    pool, counts = pool_of("dina", "adjacent"), np.array([3, 2, 2, 1])
    truth = pool.calibration_of(counts)
    sample, profiles = draw_sample(truth, 200_000, np.random.default_rng(1))
    wrong = classify(truth, sample.responses).profile ^ profiles
    shares = [*(1 - bits.digits(wrong, 3).mean(0)), (wrong == 0).mean()]
    np.testing.assert_allclose(Evaluator(ExactAccuracy(pool), np.inf, 0, ()).accuracy(counts)[0], shares, atol=0.004)


def test_a_long_test_is_simulated_and_says_so():
    names = list("abcde")
    result = cogdx.blueprint(combinations={"attributes": names, "max_attributes": 4}, method="evaluate").to_dict()
    assert result["length"] == 30
    assert not result["accuracy"]["exact"]
    assert all(0 < result["accuracy"]["standard_errors"]["attributes"][name] < 0.001 for name in names)
    # The attributes are alike, so they differ only by noise.
    assert np.ptp(list(result["accuracy"]["attributes"].values())) < 6 * result["accuracy"]["standard_errors"]["worst"]


def test_a_larger_sample_loses_less_to_calibration():
    request = {"combinations": {"attributes": list("abcd"), "max_attributes": 2}, "method": "evaluate"}
    small, large = (cogdx.blueprint(**request, persons=persons).to_dict() for persons in (50, 5_000))
    assert small["calibrated"]["mean"] + 0.01 < large["calibrated"]["mean"] <= large["accuracy"]["mean"]
    assert large["calibrated"]["mean"] > large["accuracy"]["mean"] - 0.005


@pytest.mark.parametrize(
    ("items", "alike"),
    [
        ({"rule": "dina"}, [["00", "01"]]),
        ({"rule": "dino"}, [["10", "11"]]),
        ({"rule": "rrum"}, []),
        ({"rule": "dina", "hierarchy": [["a", "b"]]}, []),
    ],
)
def test_which_profiles_are_told_apart_depends_on_the_model(items, alike):
    q_matrix = {"attributes": ["a", "b"], "items": {"i1": [1, 0], "i2": [1, 1]}}
    result = cogdx.blueprint(q_matrix, items=items, method="evaluate").to_dict()
    assert result["indistinguishable"] == alike
    assert result["distinguishes_profiles"] == (not alike)
    assert any("cannot tell" in warning for warning in result["warnings"]) == bool(alike)


def test_an_attribute_that_no_item_measures_counts_as_a_guess_before_and_after_calibration():
    request = {"combinations": {"attributes": ["a", "b"]}, "length": 6, "constraints": {"max_measures": {"b": 0}}}
    result = cogdx.blueprint(**request, restarts=1).result
    assert result.accuracy.attributes["b"] == pytest.approx(0.5)
    assert result.calibrated.attributes["b"] == pytest.approx(0.5)
    assert any("No item measures 'b'" in warning for warning in result.warnings)
