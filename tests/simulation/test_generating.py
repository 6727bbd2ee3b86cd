import io
from itertools import product

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import integrate, stats
from scipy.special import expit

import cogdx
from cogdx import InputError, LimitError
from cogdx.common import bits
from cogdx.io import document
from cogdx.model import links
from cogdx.model.answers import MISSING
from cogdx.model.rules import RULES
from cogdx.model.specification import EFFECTS, LINKS, Q_LEVELS
from cogdx.simulation.generation import draw_sample
from tests.simulation.common import EXAMPLES, GRADED, RIGHT_WRONG, design_of, drawn, example

GAO = example("study2")["q_matrix"]


@pytest.mark.parametrize("missing", [0, 0.3])
@pytest.mark.parametrize("link", LINKS)
def test_answers_follow_the_probabilities_and_are_missing_at_random(link, missing):
    truth = drawn(design_of(GAO, link=link), intercept=-1, main=1)
    sample, profiles = draw_sample(truth, 40_000, np.random.default_rng(1), missing)
    scores, statistic, freedom = sample.responses.answers.dense(), 0, 0
    assert stats.chisquare(np.bincount(profiles)).pvalue > 0.001
    for item, table, column in zip(truth.design.items, truth.probabilities, scores.T, strict=True):
        seen = np.zeros((len(table), item.top_score + 2))
        np.add.at(seen, (bits.reduce(profiles, item.attributes), column - MISSING), 1)
        expected = np.column_stack([np.full(len(table), missing), (1 - missing) * table]) * seen.sum(1, keepdims=True)
        assert not seen[expected == 0].any()
        statistic += ((seen - expected)[expected > 0] ** 2 / expected[expected > 0]).sum()
        freedom += (expected > 0).sum() - len(table)
    assert 0.001 < stats.chi2.sf(statistic, freedom) < 0.999
    assert np.abs(np.corrcoef(scores[profiles == 0].T) - np.eye(20)).max() < 0.13


@pytest.mark.parametrize(("rule", "link"), list(product(RULES, LINKS)))
def test_every_model_has_valid_default_draws(rule, link):
    # Item i03 repeats its attributes, which NIDA cannot order.
    items = {name: steps for name, steps in GAO["items"].items() if rule != "nida" or name != "i03"}
    for q_level, effects, seed in product(Q_LEVELS, EFFECTS, range(3)):
        if (rule, link, q_level) == ("nida", "cumulative", "item") or (rule == "rsdm" and link != "adjacent"):
            continue
        model = {"rule": rule, "link": link} | ({} if rule == "rsdm" else {"q_level": q_level, "effects": effects})
        for table in drawn(design_of({**GAO, "items": items}, **model), seed).probabilities:
            assert table.sum(axis=1) == approx(1)
            assert (table[-1] - table[0]) @ np.arange(table.shape[1]) > 0.1


def test_default_draws_are_gaos():
    design = design_of(GAO)
    coefficients = np.array([drawn(design, seed).coefficients for seed in range(200)])
    kinds = np.array([term.kind for item in design.items for term in item.shape.terms])
    for kind, mean in {"intercept": -2, "main": 4, "interaction": 0}.items():
        assert stats.kstest(coefficients[:, kinds == kind].ravel(), "norm", (mean, 0.5)).pvalue > 0.001


def test_cumulative_draws_are_held_half_a_logit_apart_and_otherwise_left_alone():
    truth = drawn(design_of(GAO, link="cumulative"), intercept=-2, main=4, interaction=0)
    item = truth.design.items[0]
    found = links.predictors(item.shape, truth.coefficients[list(item.columns)])
    assert found == approx(np.array([[-2, -2.5], [2, 1.5], [-2, -2.5], [2, 1.5]]))
    item = truth.design.items[11]
    assert links.predictors(item.shape, truth.coefficients[list(item.columns)])[0] == approx([-2, -2.5, -3])


def weights(profiles, model=None):
    return cogdx.generate(RIGHT_WRONG, model=model, profiles=profiles, persons=1).to_dict()["profiles"]


def test_profile_weights():
    assert weights("uniform", {"hierarchy": [["a", "b"]]}) == approx(dict.fromkeys(("00", "10", "11"), 1 / 3))
    assert weights({"10": 3, "11": 1}) == approx({"00": 0, "10": 0.75, "01": 0, "11": 0.25})
    assert weights({"independent": {"b": 0.1, "a": 0.5}}) == approx({"00": 0.45, "10": 0.45, "01": 0.05, "11": 0.05})
    found = weights({"higher_order": {"intercept": {"a": 1, "b": -0.5}, "slope": {"a": 8, "b": 1}}})
    exact = integrate.quad(lambda t: expit(1 + 8 * t) * expit(0.5 - t) * stats.norm.pdf(t), -9, 9)[0]
    assert found["10"] == approx(exact, abs=1e-7)
    found = weights(None, {"structure": "independent"})
    assert found["00"] * found["11"] == approx(found["10"] * found["01"])
    assert sum(weights(None, {"structure": "loglinear"}).values()) == approx(1)


@pytest.mark.parametrize(
    ("profiles", "words"),
    [
        ({"101": 1}, "2 digits"),
        ({"10": -1}, "negative"),
        ({"10": 0}, "no profile"),
        ({}, "no profile"),
        ({"01": 1}, "rules out profile 01"),
        ({"independent": 2}, "from 0 to 1"),
        ({"independent": {"a": 0, "b": 1}}, "rules out every profile"),
        ({"higher": {}}, "Unknown field"),
        ("even", "one of: uniform"),
    ],
)
def test_bad_profiles_are_refused(profiles, words):
    with pytest.raises(InputError, match=words) as refusal:
        weights(profiles, {"hierarchy": [["a", "b"]]})
    assert refusal.value.field.startswith("profiles")


def test_generated_files_fit_back_to_their_truth(tmp_path):
    made = cogdx.generate(GRADED, model={"link": "adjacent"}, profiles="uniform", persons=20_000, missing=0.1)
    truth, files = made.to_dict(), made.outcome.files
    assert truth["missing"] == approx(0.1, abs=0.005)
    assert cogdx.GenerationResult.from_dict(truth) == made.result
    assert "Coefficients" in made.to_html()
    (tmp_path / "q.csv").write_bytes(files["q.csv"])
    fit = cogdx.fit(made.responses, tmp_path / "q.csv", model={"link": "adjacent"}, report=[])
    for ours, true in zip(fit.to_dict()["items"], truth["items"], strict=True):
        assert ours["probabilities"] == {key: approx(row, abs=0.03) for key, row in true["probabilities"].items()}
    profiles = pd.read_csv(io.BytesIO(files["true_profiles.csv"]))
    assert list(profiles["person"]) == list(fit.profiles["person"])
    assert (profiles["master_b"] == fit.profiles["master_b"]).mean() > 0.95


@pytest.fixture(scope="module")
def fit():
    return cogdx.fit(EXAMPLES / "responses.csv", EXAMPLES / "q.csv", model={"rule": "dina"}, report=[])


def test_a_fit_is_the_truth(fit):
    made = cogdx.generate(parameters={"fit": fit}).to_dict()
    assert made["model"]["rule"] == "dina"
    assert made["profiles"] == approx(fit.to_dict()["profiles"])
    assert [each["probabilities"] for each in made["items"]] == [
        each["probabilities"] for each in fit.to_dict()["items"]
    ]
    assert cogdx.generate(EXAMPLES / "q.csv", parameters={"fit": fit}).to_dict() == made
    [condition] = cogdx.simulate(parameters={"fit": fit}, replications=2).to_dict()["conditions"]
    assert condition["fit"] == condition["generate"] == made["model"]


def test_a_fits_weights_follow_the_attributes_names(fit):
    names = [each["name"] for each in fit.to_dict()["attributes"]]
    q_matrix = {"attributes": names[::-1], "items": {"x": [1] * len(names)}}
    made = cogdx.generate(q_matrix, profiles={"fit": fit}).to_dict()
    assert {label[::-1]: weight for label, weight in made["profiles"].items()} == approx(fit.to_dict()["profiles"])


def test_a_fit_is_not_mixed_with_another_truth(fit):
    for request, field in [
        ({"q_matrix": GRADED}, "q_matrix"),
        ({"model": {}}, "model"),
        ({"parameters": {"fit": fit, "main": 1}}, "parameters.main"),
        ({"parameters": {}}, "q_matrix"),
        ({"parameters": {}, "q_matrix": GRADED, "profiles": {"fit": fit}}, "profiles.fit"),
    ]:
        with pytest.raises(InputError) as refusal:
            cogdx.generate(**{"parameters": {"fit": fit}, **request})
        assert refusal.value.field == field


def test_too_many_answers_are_refused():
    with pytest.raises(LimitError, match="110,000,000 answers"):
        cogdx.generate(GRADED, persons=10_000_000)


def test_the_truth_serves_as_a_fit_under_any_structure():
    made = cogdx.generate(GRADED, model={"structure": "higher_order"}, seed=5)
    again = cogdx.generate(parameters={"fit": document.dump(made.outcome.calibration)}, seed=5)
    assert (again.outcome.sample.responses.answers.dense() == made.outcome.sample.responses.answers.dense()).all()
