"""The default's probabilities mean what they say, and its prior hides no odd item."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit, softmax

import cogdx
from benchmarks.probabilities import draw_profiles, draw_test, fit, unusual_item
from benchmarks.well_built import generate
from cogdx.estimation import uncertainty
from cogdx.estimation.fitting import estimate
from cogdx.estimation.item_prior import ItemPrior
from cogdx.model import links
from cogdx.model.specification import LINKS, Estimation, Model
from tests.core import twin
from tests.core.test_components import as_sample
from tests.shared import data_set


def generated(seed, persons, attributes, items, population="correlated", graded=False):
    rng = np.random.default_rng(seed)
    profiles = draw_profiles(rng, persons, attributes, population)
    return profiles, *draw_test(rng, profiles, items, graded)


@pytest.mark.parametrize(
    ("design", "samples", "least"),
    [((25, 4, 20), 60, 0.88), ((40, 4, 16, "correlated", True), 30, 0.88), ((300, 9, 36, "independent"), 3, 0.87)],
)
def test_calls_are_right_as_often_as_is_claimed(design, samples, least):
    truths, masteries = [], []
    for seed in range(samples):
        profiles, scores, q_matrix = generated(seed, *design)
        truths.append(profiles)
        masteries.append(fit(scores, q_matrix, report=[]).outcome.profiles.mastery)
    claimed, right = np.maximum(masteries, 1 - np.array(masteries)), (np.array(masteries) >= 0.5) == truths
    assert right.mean() > least
    assert claimed.mean() == pytest.approx(right.mean(), abs=0.015)
    assert right[claimed > 0.95].mean() > 0.975


def test_the_draws_of_an_item_follow_its_exact_posterior(monkeypatch):
    """With the other items anchored, and so sharp that every profile is known, it is an integral in two dimensions."""
    monkeypatch.setattr(uncertainty, "MIN_DRAWS", 1500)
    monkeypatch.setattr(uncertainty, "MAX_DRAWS", 1500)
    monkeypatch.setattr(uncertainty, "ENOUGH_ANSWERS", np.inf)
    monkeypatch.setattr(ItemPrior, "mean_sampler", lambda prior, rng: lambda point: prior.means)
    masters, passed = np.arange(60) < 30, np.arange(60) % 30 < np.repeat([20, 14], 30)
    anchors = tuple(f"i{j}" for j in range(6))
    q_matrix = {"attributes": ["a"], "items": {name: [[1]] for name in (*anchors, "new")}}
    scores = np.column_stack([*[masters] * 6, passed]).astype(int).tolist()
    sample = as_sample(({"persons": list(map(str, range(60))), "scores": scores}, q_matrix))
    start = estimate(sample, Model(), Estimation(), with_draws=False).calibration
    start = replace(start, coefficients=np.tile([-8.0, 16.0], 7))
    fitted = estimate(sample, Model(), Estimation(anchors=anchors), start)
    shifts = fitted.calibration.draws.shifts
    assert not shifts[:, :-2].any()

    grid = np.stack(np.meshgrid(np.linspace(-3, 3, 200), np.linspace(0, 4, 200)), axis=-1).reshape(-1, 2)
    chances, centred = expit(grid @ [[1, 1], [0, 1]]), grid - fitted.prior.items.means[:2]
    logs = np.log(chances) @ [14, 20] + np.log1p(-chances) @ [16, 10]
    density = softmax(logs - (centred @ fitted.prior.items.precision_matrix()[-2:, -2:] * centred).sum(axis=1) / 2)
    drawn, exact_mean = fitted.calibration.coefficients[-2:] + shifts[:, -2:], density @ grid
    exact_sd = np.sqrt(density @ (grid - exact_mean) ** 2)
    assert (abs(drawn.mean(axis=0) - exact_mean) < 0.2 * exact_sd).all()
    assert drawn.std(axis=0) == pytest.approx(exact_sd, rel=0.1)


@pytest.mark.parametrize("link", LINKS)
@pytest.mark.parametrize("rule", ["lcdm", "acdm", "rrum", "nida"])
def test_every_draw_is_a_valid_monotone_model(rule, link):
    if (rule, link) == ("nida", "cumulative"):
        rule = "dina"
    test = twin.make_test(3, persons=30)
    calibration = cogdx.fit(*test, model={"rule": rule, "link": link}, report=[]).outcome.calibration
    assert calibration.draws.shifts.std(axis=0).min() > 0.01
    for item in calibration.design.items:
        coefficients = (calibration.coefficients + calibration.draws.shifts)[:, item.columns]
        predictors = links.predictors(item.shape, coefficients)
        assert (predictors[:, -1] >= predictors[:, 0] - 1e-3).all()
        assert links.score_probabilities(item.shape, coefficients).sum(axis=-1) == pytest.approx(1, abs=1e-3)


def test_the_reported_accuracy_is_that_of_the_averaged_posteriors():
    responses, q_matrix = twin.make_test(5, persons=30, missing=0)
    fitted = cogdx.fit(responses, q_matrix)
    result = fitted.to_dict()
    posterior = twin.averaged_posterior(result, cogdx.document.dump(fitted.outcome.calibration), responses)
    mastery = posterior @ twin.digits(result)
    called = [list(result["profiles"]).index(profile) for profile in fitted.profiles["profile"]]
    accuracies = [each["accuracy"] for each in result["attributes"]]
    assert accuracies == pytest.approx(np.maximum(mastery, 1 - mastery).mean(axis=0))
    assert result["reliability"]["accuracy"] == pytest.approx(posterior[range(30), called].mean())


def test_draws_are_taken_only_under_map_and_where_they_matter():
    def draws(persons, **estimation):
        _, scores, q_matrix = generated(1, persons, 3, 15)
        return fit(scores, q_matrix, estimation=estimation, report=[]).result.estimation.draws

    assert (draws(30), draws(30, method="ml"), draws(3000)) == (64, 0, 0)


def test_a_model_document_keeps_the_draws_and_may_still_be_edited():
    responses, q_matrix = twin.make_test(5, persons=30, top=1)
    fitted = cogdx.fit(responses, q_matrix, report=[])
    model = cogdx.document.dump(fitted.outcome.calibration)
    assert model["version"] == 2
    assert np.array_equal(cogdx.score(responses, model).outcome.profiles.mastery, fitted.outcome.profiles.mastery)

    del model["q_matrix"]["items"]["i8"], model["parameters"]["i8"]
    for parameter in model["parameters"]["i0"]:
        parameter["estimate"] = 20.0 * (1 if parameter["term"] else -0.5)
    [mastery] = cogdx.score({"items": ["i0"], "scores": [[1]]}, model).outcome.profiles.mastery
    assert mastery[0] > 0.999

    model["draws"]["items"]["i1"].pop()
    with pytest.raises(cogdx.InputError, match=r"draws\.items\.i1 must be 64 by 2 numbers.*remove `draws`"):
        cogdx.document.load(model)


@pytest.mark.parametrize("population", ["chains", "independent"])
def test_shrinking_brings_the_weights_near_the_truth_whatever_its_form(population):
    """The free weights of 256 profiles are far off with 400 persons, and so is one trait where there are chains."""
    profiles, scores, q_matrix = generated(2, 400, 8, 32, population)

    def loss(**settings):
        """Minus the mean log weight of the persons' true profiles."""
        weights = fit(scores, q_matrix, report=[], **settings).outcome.calibration.weights[0]
        return -np.log(weights[profiles @ 2 ** np.arange(8)] + 1e-6).mean()

    assert loss() < loss(estimation={"method": "ml", "starts": 1}) - 0.1
    assert loss() < loss(model={"structure": "higher_order"}) + (-0.5 if population == "chains" else 0.1)


@pytest.mark.parametrize("seed", [103, 105, 162])
def test_a_fit_converges_quickly_where_the_prior_all_but_rules_out_profiles(seed):
    test = generate(np.random.default_rng(seed), 2000, 7, "chained", top=1 + seed % 2)
    estimation = cogdx.fit(*test.inputs(), report=[]).result.estimation
    assert estimation.converged and estimation.iterations < 100


def test_a_coin_toss_is_not_made_to_look_like_the_other_items():
    found = []
    for seed in range(30):
        _, scores, q_matrix = generated(seed, 100, 4, 20)
        scores[:, seed % 20] = np.random.default_rng([seed, 1]).random(100) < 0.5
        found.append(fit(scores, q_matrix, report=[]).result.items[seed % 20].idi)
    assert np.mean(found) < 0.12


@pytest.mark.parametrize("main", [5, 3.5])
def test_the_interval_of_one_sharp_item_among_dull_ones_covers(main):
    assert unusual_item(main, 1, 500, range(60))[1] >= 0.85


def test_seeds_agree_on_a_test_with_many_optima():
    fits = [cogdx.fit(*data_set("fraction"), estimation={"seed": seed}, report=[]) for seed in (1, 3)]
    first, second = (each.outcome.profiles.mastery >= 0.5 for each in fits)
    assert (first == second).mean() > 0.95


def test_the_budget_of_the_draws_counts_the_work_on_each_group_s_weights(monkeypatch):
    monkeypatch.setattr(uncertainty, "BUDGET", 4e6)
    _, scores, q_matrix = generated(1, 100, 7, 21)
    sample = as_sample(({"persons": list(map(str, range(100))), "scores": scores}, q_matrix))
    grouped = replace(sample.responses, groups=np.arange(100) % 10, group_names=tuple("abcdefghij"))
    one, ten = (estimate(each, Model(), Estimation()) for each in (sample, replace(sample, responses=grouped)))
    assert len(one.calibration.draws.shifts) > 2 * uncertainty.MIN_DRAWS
    assert len(ten.calibration.draws.shifts) == uncertainty.MIN_DRAWS
