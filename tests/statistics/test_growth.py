"""A fit over occasions through the library: its growth, its errors and pages, and what then scores and predicts."""

from itertools import product

import numpy as np
import pandas as pd
import pytest

import cogdx
from cogdx.reports import fit as fit_page
from cogdx.reports.summary import headlines
from cogdx.statistics.growth.rates import growth_of
from tests.shared import data_set, reference, shared_path

READ = {"occasion": "term"}
TERMS = ["autumn", "spring", "summer"]
ORDERED = READ | {"occasions": TERMS}
Q = np.vstack([np.eye(2, dtype=int)] * 6 + [[1, 1]] * 2)
ITEMS = [f"i{j}" for j in range(len(Q))]
Q_MATRIX = pd.DataFrame({"item": ITEMS, "add": Q[:, 0], "carry": Q[:, 1]})


def study(persons, gains=(0.4, 0.4), loss=0.1, seed=0, error=0.15):
    """Two equal groups with these gains, at three terms. Returns the responses and the (terms, persons, 2) truth."""
    rng, groups = np.random.default_rng(seed), np.arange(persons) % 2
    paths = [rng.normal(size=(persons, 1)) + rng.normal(size=(persons, 2)) > 0.5]
    for _ in TERMS[1:]:
        paths.append(paths[-1] ^ (rng.random((persons, 2)) < np.where(paths[-1], loss, np.array(gains)[groups, None])))
    can = ~np.vstack(paths) @ Q.T == 0
    responses = pd.DataFrame((can ^ (rng.random(can.shape) < error)).astype(float), columns=ITEMS)
    ids = [f"p{each}" for each in range(persons)]
    return responses.assign(id=ids * 3, term=np.repeat(TERMS, persons), arm=np.tile(groups, 3)), np.array(paths)


def fit(responses, read=None, **request):
    read = ORDERED | (read or {})
    return cogdx.fit(responses if "group" in read else responses.drop(columns="arm"), Q_MATRIX, read=read, **request)


def said(found):
    return " ".join(headlines(fit_page.page(found.result)))


@pytest.fixture(scope="module")
def trial():
    responses, paths = study(1200, (0.2, 0.5))
    return responses, paths, fit(responses, {"group": "arm"})


@pytest.mark.parametrize("name", ["growth2", "growth3"])
def test_saturated_transitions_are_tdcm_and_the_default_classifies_as_well(name):
    (responses, q), truth = data_set(name), shared_path(f"data/{name}/profiles.csv")
    theirs, read = reference(name), {"occasion": "occasion"}
    ours = cogdx.fit(responses, q, read=read, model={"transitions": "saturated"}, estimation={"method": "ml"})
    assert ours.result.fit.parameters == theirs["parameters"]
    assert ours.result.fit.deviance < theirs["deviance"] + 0.1
    theirs["mastery"] = theirs["mastery_by_attribute_and_occasion"]
    for key in ("mastery", "gain_first_to_last", "loss_first_to_last"):
        np.testing.assert_allclose([getattr(each, key) for each in ours.result.growth], theirs[key], atol=0.015)
    default, truth = cogdx.fit(responses, q, read=read), pd.read_csv(truth).iloc[:, 2:].to_numpy()
    right = [(each.profiles.filter(like="master_") == truth).all(axis=1).mean() for each in (default, ours)]
    assert right[0] >= right[1]
    errors = [[each.mastery_se for each in found.result.growth] for found in (default, ours)]
    np.testing.assert_allclose(*errors, rtol=0.2)


def test_rotation_has_a_report_and_pie_has_no_growth():
    rotation, pie = (cogdx.fit(*data_set(name), read={"occasion": "occasion"}) for name in ("rotation", "pie"))
    assert all(each.change > 0 for each in rotation.result.growth)
    assert "with its 95% interval" in rotation.to_html()
    assert [each.name for each in pie.result.occasions] == ["baseline", "midway", "end_of_unit"]
    assert {rate for each in pie.result.growth for rate in (*each.mastery, *each.gain, *each.loss)} == {None}
    assert "No common item links" in pie.result.warnings[0]
    assert "cannot show growth" in said(pie)
    assert "The sittings do not compare" in pie.to_html("p1")


def test_growth_by_group_is_the_truth_and_the_groups_differ(trial):
    responses, paths, found = trial
    result = found.result
    assert (result.persons, len(found.profiles)) == (1200, 3600)
    assert found.profiles["occasion"].tolist() == responses["term"].tolist()
    for k, each in enumerate(result.growth):
        np.testing.assert_allclose(each.mastery, paths[..., k].mean(axis=1), atol=0.02)
        assert each.mastery[0] == pytest.approx(result.attributes[k].mastery)
        assert each.mastery_se[0] == pytest.approx(result.attributes[k].mastery_se)
        for own, gain in zip(each.groups, (0.2, 0.5), strict=True):
            assert (np.abs(np.subtract(own.gain, gain)) < 3 * np.array(own.gain_se)).all()
        assert (each.group_test.df, each.group_test.p < 1e-6) == (4, True)
    assert result.growth_test.df == 8
    assert "Mastery rose from autumn to summer" in said(found)
    assert "The groups differ" in said(found)
    assert len(found.tables["group_growth"]) == 12
    assert ([each.statistic for each in result.omitted], result.fit.m2) == (["m2"], None)
    right = (found.profiles.filter(like="master_") == paths.reshape(-1, 2)).to_numpy()
    np.testing.assert_allclose([each.accuracy for each in result.attributes], right.mean(axis=0), atol=0.01)
    assert result.reliability.accuracy == pytest.approx(right.all(axis=1).mean(), abs=0.015)


def test_the_closed_form_of_growth_agrees_with_forward_backward(trial):
    for closed, summed in zip(growth_of(trial[2].outcome.calibration), trial[2].result.growth, strict=True):
        for key in ("mastery", "gain", "loss", "change", "gain_first_to_last", "loss_first_to_last"):
            np.testing.assert_allclose(getattr(closed, key), getattr(summed, key), rtol=1e-9)


@pytest.mark.parametrize(("form", "persons"), list(product(["markov", "saturated"], [150, 2000])))
def test_with_nearly_perfect_items_the_errors_are_binomial(form, persons):
    responses, paths = study(persons, loss=0.25, error=0.02)
    first = fit(responses, model={"transitions": form}, estimation={"method": "ml"}).result.growth[0]
    masters = paths[0, :, 0].sum()
    for rate, error, among in (
        (first.mastery[2], first.mastery_se[2], persons),
        (first.gain[0], first.gain_se[0], persons - masters),
        (first.loss[0], first.loss_se[0], masters),
    ):
        assert error == pytest.approx(np.sqrt(rate * (1 - rate) / among), rel=0.08)


def test_weights_widen_the_errors_as_kish_says():
    responses, _ = study(2000, error=0.02)
    weights = np.tile(np.random.default_rng(1).choice([1, 4], 2000), 3)
    plain, weighted = fit(responses).result, fit(responses.assign(w=weights), {"weight": "w"}).result
    assert weighted.standard_errors.method == "sandwich"
    widening = weighted.growth[0].gain_se[0] / plain.growth[0].gain_se[0]
    assert widening == pytest.approx(np.sqrt(2000 / weighted.fit.effective_persons), rel=0.05)


def test_no_growth_is_claimed_where_there_is_none():
    found = fit(study(200, (0, 0), 0)[0], {"group": "arm"})
    assert "No change in mastery is clear" in said(found)
    assert "do not clearly differ" in said(found)
    assert all(low < 0.005 for each in found.result.growth for low, _ in each.gain_interval)


def test_only_linked_occasions_have_growth():
    responses, _ = study(400)
    responses.loc[responses["term"] == "autumn", ITEMS[4:]] = np.nan
    responses.loc[responses["term"] != "autumn", ITEMS[:3]] = np.nan
    found = fit(responses).result
    add, carry = found.growth
    assert (add.mastery[0], add.gain[0], add.change) == (None, None, None)
    assert None not in (*add.mastery[1:], add.gain[1], *carry.mastery, *carry.gain)
    assert "'autumn' (add)" in found.warnings[0]
    anchored = fit(responses, estimation={"start": fit(study(400, seed=1)[0]), "anchors": ITEMS[:6]}).result
    assert None not in anchored.growth[0].gain


def test_a_rate_that_the_test_only_bounds_has_no_tested_growth():
    responses, q_matrix = study(400)[0].drop(columns=["arm", *ITEMS[1:12:2]]), Q_MATRIX.query("add == 1")
    found = cogdx.fit(responses, q_matrix, read=ORDERED, model={"rule": "dina"})
    add, carry = found.result.growth
    assert (add.change_p < 0.001, carry.change_p) == (True, None)
    assert "- carry" not in said(found)


def test_a_first_occasion_needs_answers():
    responses, _ = study(30)
    responses.loc[responses["term"] == "autumn", ITEMS] = np.nan
    with pytest.raises(cogdx.InputError, match="first occasion, 'autumn'"):
        fit(responses)


def test_many_attributes_have_growth_but_no_errors(trial):
    found = fit(trial[0], {"group": "arm"}, estimation={"inference": "approximate"})
    for approximate, exact in zip(found.result.growth, trial[2].result.growth, strict=True):
        np.testing.assert_allclose(approximate.groups[1].gain, exact.groups[1].gain, atol=0.02)
        assert approximate.gain_se is None
    assert "was not tested" in said(found)


def test_scores_follow_the_fit_s_occasions(trial):
    responses, _, found = trial
    responses = responses.drop(columns="arm")
    scored = cogdx.score(responses[::-1], found)
    pd.testing.assert_frame_equal(scored.profiles[::-1].reset_index(drop=True), found.profiles)
    assert (scored.result.persons, [each.name for each in scored.result.occasions]) == (1200, TERMS)
    assert scored.result.attributes[0].mastery == pytest.approx(scored.result.occasions[2].mastery["add"])
    assert "scored as at the first" in cogdx.score(responses[:5].drop(columns="term"), found).result.warnings[0]
    with pytest.raises(cogdx.InputError, match="no occasion 'winter'"):
        cogdx.score(responses[:5].assign(term="winter"), found, read=READ | {"occasions": ["winter"]})


def test_a_prediction_is_for_the_target_s_occasion(trial):
    responses, _, found = trial
    early = responses[responses["term"] == "autumn"].drop(columns="arm")
    targets = responses.melt(["id", "term"], ITEMS[:2], "item", "score").query("term != 'autumn'")
    predicted = cogdx.predict(early, found, targets)
    by_term = predicted.tables["predictions"].groupby("occasion")[["expected", "score"]].mean()
    np.testing.assert_allclose(by_term["expected"], by_term["score"].astype(float), atol=0.02)
    assert predicted.result.held_out.log_loss < predicted.result.held_out.baseline.log_loss
    both = responses.drop(columns="arm")
    latest, named = (
        cogdx.predict(both, found, pd.DataFrame({"id": ["p1", "new"], "item": "i0", **more})).tables["predictions"]
        for more in ({}, {"term": "summer"})
    )
    assert latest["expected"].tolist() == named["expected"].tolist()
    with pytest.raises(cogdx.InputError, match="occasion 'winter'"):
        cogdx.predict(both, found, targets.assign(term="winter"))


def test_a_comparison_tests_the_forms_of_transitions():
    models = [{"transitions": "pooled"}, {}, {"transitions": "saturated"}, {"hierarchy": [["add", "carry"]]}]
    responses = study(500)[0].drop(columns="arm")
    found = cogdx.compare(responses, Q_MATRIX, read=ORDERED, models=models, report=[], held_out=True).result
    ids = [each.id for each in found.models]
    assert found.best["bic"] == ids[0]
    pairs = {(ids.index(each.smaller), ids.index(each.larger)): each for each in found.tests}
    assert pairs.keys() == {(0, 1), (0, 2), (1, 2), (3, 2)}
    assert (pairs[0, 1].df, pairs[0, 1].p > 0.01, pairs[3, 2].p < 1e-6) == (4, True, True)


@pytest.mark.parametrize(
    ("kind", "request_", "words"),
    [
        (cogdx.validate, {}, "independent rows"),
        (cogdx.select, {}, "independent rows"),
        (cogdx.dif, {"read": ORDERED | {"group": "arm"}}, "independent rows"),
        (cogdx.fit, {"bootstrap": 20}, "bootstrap cannot"),
        (cogdx.fit, {"read": ORDERED | {"covariates": ["arm"]}}, "read.covariates cannot"),
        (cogdx.fit, {"read": {"repeats": "first"}, "model": {"transitions": "pooled"}}, "read.occasion"),
    ],
)
def test_what_does_not_suit_occasions_is_refused(kind, request_, words):
    with pytest.raises(cogdx.InputError, match=words):
        kind(study(30)[0], Q_MATRIX, **{"read": ORDERED} | request_)
