"""Each statistic against its slow twin, under every model, with missing answers, weights and groups."""

from dataclasses import replace
from itertools import cycle

import numpy as np
import pytest
from pytest import approx
from scipy.stats import chi2, multivariate_normal, ncx2, norm

import cogdx
from cogdx.estimation.fitting import estimate
from cogdx.io import reading
from cogdx.jobs.in_process import LocalSources
from cogdx.model.specification import Estimation, Model
from cogdx.scoring import posterior
from cogdx.statistics import matrices, observed
from cogdx.statistics.assembly import estimates
from cogdx.statistics.goodness import item_fit, m2, pairs
from cogdx.statistics.population_summary import tetrachoric
from cogdx.statistics.precision import coordinates, figures, information, standard_errors
from tests.statistics import twin
from tests.statistics.cases import MODELS, READS, fit_and_read, label, make_data

every_case = pytest.mark.parametrize(("model", "read"), list(zip(MODELS, cycle(READS))), ids=label)


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(observed, "BLOCK", 100)
    monkeypatch.setattr(observed, "BLOCK_CELLS", 0)
    monkeypatch.setattr(item_fit, "CELLS", 50)
    monkeypatch.setattr(m2, "CHUNK", 5)
    monkeypatch.setattr(posterior, "BLOCK_CELLS", 8 * 45)  # runs that end inside a vector of persons


def fitted_case(data, read=None, model=None):
    """As the product and the twin see it. Differences must cross no constraint, so the estimates are moved off them."""
    fit, responses = fit_and_read(*data, read, model=model, report=[])
    calibration = replace(fit.outcome.calibration, draws=None)
    coefficients = calibration.coefficients.copy()
    for item in calibration.design.items:
        for column, term in zip(item.columns, item.shape.terms, strict=True):
            if item.shape.model.link == "cumulative" and term.kind == "intercept":
                coefficients[column] -= 0.001 * term.step
    if calibration.design.model.default.rule == "acdm":
        intercepts = [term.kind == "intercept" for item in calibration.design.items for term in item.shape.terms]
        coefficients = 0.98 * coefficients + 0.01 * np.array(intercepts)
    calibration = replace(calibration, coefficients=coefficients)
    return coordinates.Coordinates(observed.Observed(calibration, responses)), twin.Case(calibration, responses)


def check_m2(own, case):
    found = m2.m2(own, m2.Moments(own.observed, pairs.pair_sums(own.observed)))
    statistic, df = twin.m2(case)
    assert found.m2_df == df
    assert found.m2 == approx(statistic, rel=1e-4)
    assert found.m2_p == approx(chi2.sf(statistic, df), rel=1e-2)


def all_figures(calibration):
    items = np.concatenate([figures.of_item(item) for item in estimates.items(calibration)])
    return np.append(items, estimates.mastery_rates(calibration)[0])


def twin_errors(case, **settings):
    slopes = twin.jacobian(case.calibration, all_figures, 1e-6)
    return np.sqrt((slopes @ twin.covariance(case, **settings) * slopes).sum(axis=1).clip(0))


def errors_of(covariance):
    errors = standard_errors.standard_errors(covariance, has_prior=False)
    return np.concatenate([*errors.items, errors.mastery])


@every_case
def test_standard_errors_are_those_of_numerical_scores(model, read, monkeypatch):
    monkeypatch.setattr(coordinates, "OCCUPIED", 0)
    own, case = fitted_case(make_data(2, read, persons=900), read, model)
    found, expected = errors_of(information.covariance(own, None)), twin_errors(case)
    given = np.isfinite(found)
    assert given.mean() > 0.75
    assert found[given] == approx(expected[given], rel=2e-3)


@pytest.mark.parametrize("rule", ["lcdm", "rsdm"])
def test_the_prior_adds_its_precision_and_anchors_have_no_error(rule):
    frame, q_matrix = make_data(3, persons=600)
    sample = reading.read_sample(frame, q_matrix, {}, LocalSources())
    model = Model.from_dict({"rule": rule, "structure": "independent"})
    start = estimate(sample, model, Estimation()).calibration
    fitted = estimate(sample, model, Estimation(anchors=("i0", "i5")), start)
    design = fitted.calibration.design
    held = [*design.items[0].columns, *design.items[5].columns]
    precisions = fitted.prior.items.precision_matrix()
    assert not precisions[held].any()
    case = twin.Case(fitted.calibration, sample.responses)
    expected = twin_errors(case, held=held, precisions=precisions, pseudo_counts=fitted.prior.profile_counts[0])
    found = errors_of(information.covariance_of(fitted, sample.responses))
    assert np.array_equal(np.isnan(found), expected < 1e-9)
    assert np.nan_to_num(found) == approx(expected, rel=1e-4, abs=1e-9)


def test_the_covariance_of_two_items_coefficients():
    sample = reading.read_sample(*make_data(4, persons=900), {}, LocalSources())
    fitted = estimate(sample, Model.from_dict({"rule": "dina"}), Estimation("ml"))
    items = fitted.calibration.design.items
    columns = [*items[6].columns, *items[1].columns]
    found = information.covariance_of(fitted, sample.responses).of_items([6, 1], np.eye(len(columns)))
    expected = twin.covariance(twin.Case(fitted.calibration, sample.responses))
    assert found == approx(expected[np.ix_(columns, columns)], rel=1e-4, abs=1e-7)


@every_case
def test_m2_is_that_of_every_pattern_of_answers(model, read):
    frame, q_matrix = make_data(5, read, items=12, top=2, persons=500)
    frame.loc[::2, "i3"] = frame.loc[1::2, "i7"] = None
    check_m2(*fitted_case((frame, q_matrix), read, model))


def test_m2_with_more_profiles_than_moments():
    check_m2(*fitted_case(make_data(6, attributes=7, items=12, top=1, missing=0, persons=800, width=1)))


@pytest.mark.parametrize("rank", [1, 40, 99, 100])
def test_a_factor_has_the_rank_of_its_matrix(rank):
    rng = np.random.default_rng(rank)
    root = rng.normal(size=(100, rank)) * rng.lognormal(0, 2, (100, 1))
    factor, order, scales = matrices.factorize(root @ root.T)
    assert factor.shape == (100, rank)
    scaled = (root * scales[:, None])[order]
    assert np.tril(factor) @ np.tril(factor).T == approx(scaled @ scaled.T, abs=1e-9)


def test_the_rmsea2_interval_inverts_the_noncentral_chi_square():
    found = cogdx.fit(*make_data(1, items=15, missing=0, persons=2000), model={"structure": "independent"}).to_dict()[
        "fit"
    ]
    shifts = np.array(found["rmsea2_interval"]) ** 2 * found["m2_df"] * 2000
    assert ncx2.cdf(found["m2"], found["m2_df"], shifts) == approx([0.95, 0.05], abs=1e-6)
    assert found["rmsea2_interval"][0] < found["rmsea2"] < found["rmsea2_interval"][1]


@every_case
def test_item_fit_and_reliability_follow_their_definitions(model, read, monkeypatch):
    monkeypatch.setattr("cogdx.estimation.uncertainty.ENOUGH_ANSWERS", 0)  # the twin works at the estimates
    thresholds = {"a0": 0.8, "a1": 0.3}
    data = make_data(7, read, missing=0.4)
    fit, responses = fit_and_read(*data, read, model=model, thresholds=thresholds, calls_by_group=True)
    result, case = fit.to_dict(), twin.Case(fit.outcome.calibration, responses)
    items, names = result["items"], [item["name"] for item in result["items"]]

    assert len(result["item_pairs"]) == 36
    for pair in result["item_pairs"]:
        expected = twin.pair(case, *map(names.index, pair["items"]))
        assert (pair["observed"], pair["implied"], pair["z"]) == approx(expected)
    assert result["fit"]["srmsr"] == approx(
        np.hypot.reduce([p["observed"] - p["implied"] for p in result["item_pairs"]]) / 6
    )
    for item, column in zip(items, case.scores.T, strict=True):
        worst = max((pair for pair in result["item_pairs"] if item["name"] in pair["items"]), key=lambda p: abs(p["z"]))
        assert item["pair_p"] == approx(min(1, 8 * 2 * norm.sf(abs(worst["z"]))))
        assert {item["name"], item["worst_pair"]} == set(worst["items"])
        assert item["answered"] == (column >= 0).sum()
        assert item["p_value"] == approx(np.average(column, weights=case.weights * (column >= 0)) / item["top_score"])
    assert [item["rmsea"] for item in items] == approx(twin.item_rmsea(case))

    calls = fit.outcome.profiles.profile[case.kept]
    for name, expected in zip(("accuracy", "consistency"), twin.reliability(case, calls), strict=True):
        assert [*(each[name] for each in result["attributes"]), result["reliability"][name]] == approx(expected)
    answered = fit.outcome.profiles.answered[case.kept]
    assert not answered.all()
    called = np.average(calls & 1, weights=case.weights * (answered[:, 0] > 0))
    assert result["attributes"][0]["called"] == approx(called)
    assert [each["threshold"] for each in result["attributes"]] == [0.8, 0.3, 0.5]


@pytest.mark.parametrize("r", [-0.95, -0.3, 0, 0.6, 0.99])
@pytest.mark.parametrize("rates", [(0.5, 0.5), (0.5, 0.4), (0.45, 0.7), (0.35, 0.4)])
def test_the_tetrachoric_correlation_is_that_of_the_normal_that_gave_the_table(r, rates):
    both = multivariate_normal(cov=[[1, r], [r, 1]]).cdf(norm.ppf(rates))
    assert tetrachoric(*np.array([*rates, both])[:, None]) == approx(r, abs=1e-4)


def test_a_table_with_an_empty_cell_or_margin():
    found = tetrachoric(np.array([0.3, 0.3, 1.0]), np.array([0.6, 0.6, 0.5]), np.array([0.3, 0.0, 0.5]))
    assert found == approx([1, -1, np.nan], nan_ok=True)


@pytest.mark.parametrize("read", READS, ids=label)
def test_sparse_scores_give_the_information_of_dense_ones(read, monkeypatch):
    own, _ = fitted_case(make_data(8, read, items=30, missing=0.8), read)
    found = []
    for share in (0, 2):
        monkeypatch.setattr(information, "SPARSE", share)
        found.append(np.array([each for each in information.information(own) if each is not None]))
    assert found[1] == approx(found[0])
