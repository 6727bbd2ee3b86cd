"""Errors and tests under clusters and replicate weights, and those of groups, profile weights and correlations."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import cogdx
from benchmarks.surveys import Case, draw_sample
from cogdx.common.errors import InputError
from cogdx.statistics import costs
from cogdx.statistics.population_summary import tetrachoric
from cogdx.statistics.precision.figures import Errors
from tests.statistics.test_growth import ORDERED, Q_MATRIX, study

ML = {"method": "ml", "tolerance": 1e-9}
SCHOOLS = draw_sample(Case(1200, schools=40), 1)


def fit(responses=SCHOOLS[0], read=None, **request):
    return cogdx.fit(responses, SCHOOLS[1], read=read or {}, **request).outcome.result


def errors(result):
    found = Errors.of(result)
    return np.concatenate([found.mastery, found.groups, found.profiles, found.correlations])


def figures(result):
    by_group = [rate for group in result.groups for rate in group.mastery.values()]
    correlations = [each.tetrachoric for each in result.population.correlations]
    return np.array(
        [*(each.mastery for each in result.attributes), *by_group, *result.profiles.values(), *correlations]
    )


def test_clusters_of_one_person_change_nothing():
    alone = SCHOOLS[0].assign(school=np.arange(1200))
    for persons in (1200, 200):
        plain, clustered = (fit(alone[:persons], read) for read in ({}, {"cluster": "school"}))
        assert np.concatenate(Errors.of(clustered).arrays) == pytest.approx(
            np.concatenate(Errors.of(plain).arrays), 5e-3
        )
        assert clustered.standard_errors.df == pytest.approx(persons - 1)


def test_copies_of_a_person_within_a_cluster_add_no_information():
    once = SCHOOLS[0].assign(school=np.arange(1200))
    plain, copied = fit(once, estimation=ML), fit(pd.concat([once] * 5), {"cluster": "school"}, estimation=ML)
    assert errors(copied) == pytest.approx(errors(plain), 2e-3)
    assert copied.fit.design_effect == pytest.approx(5, 0.1)
    assert copied.fit.m2 == pytest.approx(plain.fit.m2, 0.1)
    assert copied.item_pairs[0].z == pytest.approx(plain.item_pairs[0].z, 0.06)


def test_schools_that_differ_only_in_mastery_widen_the_errors_and_leave_the_tests_of_fit():
    plain, clustered = fit(), fit(read={"cluster": "school"})
    assert Errors.of(clustered).mastery.mean() > 1.5 * Errors.of(plain).mastery.mean()
    assert 1 <= clustered.fit.design_effect < 1.1 and plain.fit.design_effect is None
    assert (clustered.standard_errors.method, clustered.standard_errors.clusters) == ("clustered", 40)


def test_the_bootstrap_resamples_clusters_and_agrees_with_the_sandwich():
    read = {"cluster": "school", "group": "rural"}
    sandwich, resampled = fit(read=read), fit(read=read, bootstrap=150)
    assert errors(resampled) == pytest.approx(errors(sandwich), 0.25)
    assert resampled.group_test.statistic == pytest.approx(sandwich.group_test.statistic, 0.35)
    assert (resampled.standard_errors.method, resampled.standard_errors.clusters) == ("bootstrap", 40)


def test_a_bootstrap_names_its_clusters_where_the_sandwich_is_too_costly(monkeypatch):
    monkeypatch.setattr(costs, "standard_errors", lambda *_: costs.Cost(1e13, 0))
    found = cogdx.fit(*SCHOOLS[:2], read={"cluster": "school"}, bootstrap=20)
    assert [each.statistic for each in found.result.omitted] == ["standard_errors"]
    assert found.result.standard_errors.clusters == 40
    assert "the sampling of 40 clusters" in found.to_html()


@pytest.mark.parametrize("kind", ["one_half", "both_halves", "fay"])
def test_replicate_errors_are_the_surveys_formula(kind):
    data = SCHOOLS[0].assign(zone=lambda d: d.school // 2 % 4, half=lambda d: d.school // 8 % 2)
    data["weight"] = 1 + data.school / 40
    signs = 2 * data.half.to_numpy()[:, None] - 1
    inside = data.zone.to_numpy()[:, None] == np.arange(4)
    hadamard = np.array([[1, 1, 1, 1], [1, -1, 1, -1], [1, 1, -1, -1], [1, -1, -1, 1]])
    shifts, factor = {
        "one_half": (signs * inside, 1),
        "both_halves": (np.hstack([signs * inside, -signs * inside]), 1 / 2),
        "fay": (signs * hadamard[data.zone] / 2, 1),
    }[kind]
    columns = {f"w{r}": data.weight * (1 + own) for r, own in enumerate(shifts.T)}
    design = {"jackknife_zone": "zone", "jackknife_half": "half", "jackknife": kind}
    design = {"replicate_weights": list(columns), "fay": 0.5} if kind == "fay" else design
    found = fit(data.assign(**columns), {"weight": "weight", **design}, estimation=ML)
    refits = [figures(fit(data.assign(weight=own), {"weight": "weight"}, estimation=ML)) for own in columns.values()]
    assert errors(found) == pytest.approx(np.sqrt(factor * ((refits - figures(found)) ** 2).sum(axis=0)), 5e-3)
    assert (found.standard_errors.method, found.standard_errors.df) == ("replicate_weights", 4)
    assert any("degrees of freedom are only 4," in each for each in found.warnings)


@pytest.mark.parametrize("structure", ["saturated", "loglinear"])
def test_with_perfect_items_the_errors_are_the_textbooks(structure):
    data = draw_sample(Case(4000, noise=0.002), 2)[0]
    result = fit(data, {"group": "girl"}, model={"structure": structure})
    weights = np.array(list(result.profiles.values()))
    tolerance = 0.03 if structure == "saturated" else 0.2
    assert list(result.profiles_se.values()) == pytest.approx(np.sqrt(weights * (1 - weights) / 4000), tolerance)
    table = np.random.default_rng(0).multinomial(4000, weights, 400) / 4000
    spread = tetrachoric(
        table[:, 1::2].sum(axis=1), table[:, [2, 3, 6, 7]].sum(axis=1), table[:, 3::4].sum(axis=1)
    ).std()
    assert result.population.correlations[0].se == pytest.approx(spread, 0.1)
    counts = pd.crosstab(data.girl, data.i0).to_numpy()
    (difference,) = result.group_comparisons[0].differences
    assert (difference.group, difference.other, difference.df) == ("1", "0", None)
    assert result.group_comparisons[0].test.statistic == pytest.approx(stats.chi2_contingency(counts, False)[0], 0.1)
    assert difference.p == pytest.approx(result.group_comparisons[0].test.p, 1e-3)


def test_groups_of_whole_schools_have_the_degrees_of_freedom_of_their_schools():
    data = SCHOOLS[0][:600].assign(school=np.arange(600) % 6, rural=np.arange(600) % 2)
    result = fit(data, {"cluster": "school", "group": "rural"})
    assert result.group_comparisons[0].differences[0].df == pytest.approx(4)
    assert result.group_test.error_df == pytest.approx(4)


def test_a_tiny_group_is_not_tested_and_many_are_each_compared_with_the_largest():
    result = fit(SCHOOLS[0].assign(kind=np.r_[np.arange(1000) % 14, [3] * 198, 99, 99]), {"group": "kind"})
    found = result.group_comparisons[0]
    assert {each.other for each in found.differences} == {"3"} and found.test.df == len(found.differences) == 13
    assert "Some groups are not tested" in " ".join(result.warnings)
    assert all(each.p <= each.adjusted_p <= 13 * each.p for each in found.differences)


@pytest.mark.parametrize(
    ("read", "more", "words"),
    [
        ({"cluster": "weight"}, {}, "one cluster"),
        ({"cluster": "school", "group": "copy"}, {}, "each lie in one cluster"),
        ({"jackknife_zone": "school", "jackknife_half": "girl"}, {"bootstrap": 20}, "own resamples"),
    ],
)
def test_what_cannot_work_is_refused(read, more, words):
    with pytest.raises(InputError, match=words):
        fit(SCHOOLS[0].assign(copy=SCHOOLS[0].school), read, **more)


def test_no_kind_ignores_clusters_or_covariates_silently():
    def warnings(result):
        return " ".join(result.to_dict()["warnings"])

    data, read = (SCHOOLS[0][:300], SCHOOLS[1]), {"cluster": "school", "covariates": ["score"]}
    assert "one by one" in (said := warnings(cogdx.validate(*data, read=read))) and "covariates are not used" in said
    selected = cogdx.select(*data, read=read)
    assert "one by one" in warnings(selected) and selected.outcome.result.regression
    compared = cogdx.compare(*data, read=read, models=[{"rule": "dina"}, {"rule": "lcdm"}])
    assert "one by one" in warnings(compared) and compared.to_dict()["tests"][0]["p"] is None
    with pytest.raises(InputError, match="one by one"):
        cogdx.dif(*data, read=read | {"group": "girl"})
    rough = cogdx.fit(*data, read={"cluster": "school"}, estimation={"inference": "approximate"})
    assert "clusters or replicates are not used" in warnings(rough)
    assert "not used" in warnings(cogdx.score(data[0], selected, read={"covariates": ["score"]}))
    assert "not used" in warnings(cogdx.score(data[0], selected, read={"cluster": "school"}))


def test_growth_allows_for_clusters():
    def fitted(data, **read):
        return cogdx.fit(data, Q_MATRIX, read={**ORDERED, "group": "arm", **read}, estimation=ML).outcome.result

    once = study(1200)[0].assign(school=lambda data: data.id)
    plain = fitted(once)
    copied = fitted(pd.concat([once.assign(id=once.id + copy) for copy in "abc"]), cluster="school")
    assert copied.growth[0].gain_se == pytest.approx(plain.growth[0].gain_se, 0.01)
    assert copied.growth_test.statistic == pytest.approx(plain.growth_test.statistic, 0.01)
    few = fitted(once.assign(school=np.arange(3600) % 6), cluster="school")
    own = few.growth[0]
    assert own.change_p == pytest.approx(2 * stats.t.sf(abs(own.change / own.change_se), 4)) and few.growth_test is None
