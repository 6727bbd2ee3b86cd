"""What must hold of any fit. The cases come from the model's own tables, so a new rule is tested at once."""

from copy import deepcopy
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from scipy.optimize import minimize

import cogdx
from cogdx.common import threads
from cogdx.engine import inference
from cogdx.model.rules import RULES
from cogdx.model.specification import EFFECTS, LINKS, NAMED_MODELS, Q_LEVELS
from cogdx.model.structures import STRUCTURES
from tests.core import twin

ML = {"method": "ml", "tolerance": 1e-8}
seeds = st.integers(0, 10_000)
item_models = st.one_of(
    st.fixed_dictionaries(
        {
            "rule": st.sampled_from([rule for rule in RULES if rule not in NAMED_MODELS]),
            "link": st.sampled_from(LINKS),
            "q_level": st.sampled_from(Q_LEVELS),
            "effects": st.sampled_from(EFFECTS),
        }
    ).filter(lambda model: (model["rule"], model["link"]) != ("nida", "cumulative")),
    st.fixed_dictionaries({"rule": st.sampled_from(list(NAMED_MODELS))}),
)
models = st.builds(
    lambda default, items, structure, hierarchy: {
        **default,
        "items": items,
        "structure": structure,
        "hierarchy": hierarchy,
    },
    item_models,
    st.dictionaries(st.sampled_from(["i1", "i4", "i7"]), item_models.filter(lambda model: "link" in model)),
    st.sampled_from(list(STRUCTURES)),
    st.sampled_from([[], [], [["a0", "a1"]], [["a2", "a0"], ["a0", "a1"]]]),
)
estimations = st.fixed_dictionaries({"method": st.sampled_from(["ml", "map"]), "monotone": st.booleans()})


def fit(test, model=None, estimation=ML, **more):
    return cogdx.fit(*test, model=model, estimation=estimation, report=[], **more)


def deviance(test, model=None, estimation=ML, **more):
    return fit(test, model, estimation, **more).to_dict()["fit"]["deviance"]


def as_frame(responses, **columns):
    return pd.DataFrame(responses["scores"], columns=responses["items"], dtype=float).assign(**columns)


@settings(max_examples=120)
@given(seeds, models, estimations)
def test_a_result_agrees_with_itself_and_with_the_definitions(seed, model, estimation):
    test = twin.make_test(seed)
    fitted = fit(test, model, estimation)
    result, profiles = fitted.to_dict(), fitted.outcome.profiles
    assert result["estimation"]["converged"]
    assert result["fit"]["deviance"] == pytest.approx(twin.deviance(result, test[0]), abs=1e-4)
    for item in result["items"]:
        for profile, row in item["probabilities"].items():
            steps = twin.step_probabilities(item, profile).clip(1e-300, 1 - 1e-16)
            if item["model"]["link"] != "adjacent" or 1e-6 < steps.min() <= steps.max() < 1 - 1e-6:
                assert row == pytest.approx(twin.score_probabilities(steps, item["model"]["link"]), abs=1e-8)
            assert sum(row) == pytest.approx(1, abs=1e-9)
        assert twin.is_monotone(item) or not estimation["monotone"]

    posterior, likelihoods = twin.posterior(result, test[0]), twin.log_likelihoods(result, test[0])
    if result["estimation"]["draws"]:
        posterior = twin.averaged_posterior(result, cogdx.document.dump(fitted.outcome.calibration), test[0])
    np.testing.assert_allclose(profiles.mastery, posterior @ twin.digits(result), atol=1e-9)
    np.testing.assert_allclose(profiles.map_probability, posterior.max(axis=1), atol=1e-9)
    place, rows = {label: c for c, label in enumerate(result["profiles"])}, np.arange(len(posterior))
    np.testing.assert_allclose(
        posterior[rows, fitted.profiles["map_profile"].map(place)], posterior.max(axis=1), atol=1e-9
    )
    np.testing.assert_allclose(likelihoods[rows, fitted.profiles["mle_profile"].map(place)], likelihoods.max(axis=1))


@given(seeds, item_models, estimations)
def test_the_order_of_rows_and_items_changes_nothing(seed, model, estimation):
    responses, q_matrix = twin.make_test(seed, attributes=4, persons=80, width=3)
    rng = np.random.default_rng(seed)
    frame = as_frame(responses, id=responses["persons"], w=rng.uniform(0.2, 3, 80))
    shuffled = frame.iloc[rng.permutation(80), rng.permutation(frame.shape[1])]
    reordered = {
        **q_matrix,
        "items": {name: q_matrix["items"][name] for name in rng.permutation(responses["items"]).tolist()},
    }
    first, second = (
        fit(test, model, estimation, read={"weight": "w"}) for test in [(frame, q_matrix), (shuffled, reordered)]
    )
    assert first.to_dict()["fit"] == second.to_dict()["fit"]
    mastery = [each.profiles.set_index("person").sort_index().filter(like="mastery_") for each in (first, second)]
    np.testing.assert_allclose(*mastery, atol=1e-9)


@given(seeds, item_models, st.booleans())
def test_plain_em_never_raises_the_deviance(seed, model, monotone):
    test = twin.make_test(seed, persons=100)
    settings = {"method": "ml", "stop": "paper", "monotone": monotone}
    path = [deviance(test, model, {**settings, "max_iterations": n}) for n in (1, 2, 3, 5, 8, 20)]
    assert all(later <= earlier + 1e-8 for earlier, later in pairwise(path))
    assert path[-1] < path[0] - 1


@given(seeds, st.sampled_from(LINKS))
def test_a_model_fits_at_least_as_well_as_those_within_it(seed, link):
    test = twin.make_test(seed, persons=600)
    for smaller, larger in [
        ({"rule": "dina"}, {}),
        ({"rule": "llm"}, {}),
        ({"effects": "equal"}, {}),
        ({}, {"q_level": "item"}),
        ({"structure": "independent"}, {"structure": "loglinear"}),
        ({"structure": "higher_order"}, {}),
    ]:
        inner = fit(test, {"link": link, **smaller})
        outer = deviance(test, {"link": link, **larger}, {**ML, "start": inner})
        assert outer <= inner.to_dict()["fit"]["deviance"] + 1e-3


@given(seeds)
def test_the_links_coincide_on_right_wrong_items_and_when_saturated(seed):
    for test, model in [(twin.make_test(seed, top=1), {"rule": "llm"}), (twin.make_test(seed), {"q_level": "item"})]:
        assert np.ptp([deviance(test, {**model, "link": link}) for link in LINKS]) < 1e-6


@given(seeds, st.sampled_from(["ml", "map"]))
def test_weights_count_as_repeated_persons_whatever_their_scale(seed, method):
    responses, q_matrix = twin.make_test(seed, persons=400)
    counts = np.tile([2, 1, 0, 1], 100)
    frame, settings = as_frame(responses, w=7.5 * counts), {**ML, "method": method}
    weighted = fit((frame, q_matrix), None, settings, read={"weight": "w"}).to_dict()
    repeated = fit((frame.loc[frame.index.repeat(counts)].reset_index(drop=True), q_matrix), None, settings).to_dict()
    assume(weighted["estimation"]["starts"] == 2)
    if method == "ml":
        assert weighted["fit"]["deviance"] / weighted["persons"] == pytest.approx(
            repeated["fit"]["deviance"] / repeated["persons"]
        )
    unit = fit((frame.assign(w=0.1), q_matrix), None, settings, read={"weight": "w"}).to_dict()
    assert unit["fit"]["deviance"] == pytest.approx(deviance((responses, q_matrix), None, settings), abs=1e-3)


@pytest.mark.parametrize("rule", ["lcdm", "rrum", "acdm"])
@pytest.mark.parametrize("link", LINKS)
def test_a_general_optimizer_cannot_better_a_constrained_fit(link, rule):
    test = twin.make_test(5, attributes=2, items=4, persons=150, top=2)
    top = len(test[1]["items"]["i3"])
    for row in test[0]["scores"]:  # a reversed item, so that constraints bind
        row[3] = None if row[3] is None else top - row[3]
    result = fit(test, {"rule": rule, "link": link}, {**ML, "monotone": True}).to_dict()
    assert result["fit"]["deviance"] > deviance(test, {"rule": rule, "link": link}) + 0.01
    trial = deepcopy(result)
    coefficients = [each for item in trial["items"] for each in item["coefficients"]]

    def steps_at(values):
        for each, value in zip(coefficients, values, strict=False):
            each["estimate"] = value
        return [{p: twin.step_probabilities(item, p) for p in item["probabilities"]} for item in trial["items"]]

    def objective(values):
        for item, steps in zip(trial["items"], steps_at(values), strict=True):
            rows = {p: twin.score_probabilities(s.clip(1e-12, 1 - 1e-12), link).clip(1e-300) for p, s in steps.items()}
            item["probabilities"] = rows
        trial["profiles"] = dict(zip(trial["profiles"], values[-4:] ** 2 / (values[-4:] ** 2).sum(), strict=True))
        return twin.deviance(trial, test[0])

    def slack(values):
        found = []
        for steps in steps_at(values):
            for profile, own in steps.items():
                found += [*own, *(1 - own), *(-np.diff(own) if link == "cumulative" else ())]
                for k in (k for k, digit in enumerate(profile) if digit == "0"):
                    found += list(steps[profile[:k] + "1" + profile[k + 1 :]] - own)
        return np.array(found)

    start = np.array([*(each["estimate"] for each in coefficients), *np.sqrt(list(result["profiles"].values()))])
    assert slack(start).min() > -1e-9
    other = minimize(
        objective, start, method="SLSQP", constraints={"type": "ineq", "fun": slack}, options={"maxiter": 30}
    )
    assert slack(other.x).min() > -1e-6
    assert other.fun > result["fit"]["deviance"] - 2e-3


def test_threads_change_nothing(monkeypatch):
    monkeypatch.setattr(inference, "PART_COST", 500)
    test, results = twin.make_test(1, persons=9000), []
    for count in (1, 3):
        monkeypatch.setattr(threads, "_threads", count)
        results.append(fit(test, estimation={}))
    assert results[0].to_dict() == results[1].to_dict()
    assert results[0].profiles.equals(results[1].profiles)
    assert results[0].to_dict()["fit"]["deviance"] == pytest.approx(twin.deviance(results[0].to_dict(), test[0]))
