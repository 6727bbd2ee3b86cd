"""Mastery regressed on covariates."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from scipy.special import expit

import cogdx
from benchmarks.surveys import COVARIATES, EFFECTS, Case, draw_persons, draw_sample
from cogdx.common.errors import InputError
from cogdx.io import document

DATA, Q = draw_sample(Case(600), 1)
READ = {"covariates": list(COVARIATES)}


def fit(data=DATA, covariates=COVARIATES, read=None, **request):
    return cogdx.fit(data, Q, read={"covariates": list(covariates), **(read or {})}, **{"report": []} | request)


def column(found, name):
    return np.array([getattr(each, name) for each in found.outcome.result.regression.coefficients], float)


def warnings(found):
    return " ".join(found.to_dict()["warnings"])


def test_with_perfect_items_it_is_logistic_regression():
    case = Case(2000, noise=0.001)
    data, mastery = draw_sample(case, 3)[0], draw_persons(case, np.random.default_rng(3))[1]
    found, matrix = fit(data), np.column_stack([np.ones(2000), data[list(COVARIATES)]])
    for estimates, errors, held in zip(
        *(column(found, each).reshape(3, 4) for each in ("estimate", "se")), mastery.T, strict=True
    ):
        own = minimize(lambda b, y=held: np.logaddexp(0, matrix @ b).sum() - y @ matrix @ b, np.zeros(4)).x
        chances = expit(matrix @ own)
        assert estimates == pytest.approx(own, abs=2e-3)
        assert errors**2 == pytest.approx(np.linalg.inv(matrix.T * (chances * (1 - chances)) @ matrix).diagonal(), 0.1)


def test_a_weak_test_neither_hides_an_effect_nor_lends_it_to_a_correlated_attribute():
    data = draw_sample(Case(30_000, noise=0.3), 4)[0]
    found = fit(data)
    estimates, errors = (column(found, each).reshape(3, 4)[:, 1:] for each in ("estimate", "se"))
    assert (np.abs(estimates - EFFECTS) < 3 * errors).all() and errors.max() < 0.06
    naive = [np.polyfit(data.score, found.outcome.profiles.mastery[:, k], 1)[0] * 4 for k in range(2)]
    assert naive[0] < 0.6 * EFFECTS[0, 0] and naive[1] > 4 * errors[1, 0]


def test_the_errors_are_those_of_refitting_every_stage():
    """Each replicate is linearized, and the twin refits it. A weak test makes the calibration's share large."""
    data = draw_sample(Case(4000, noise=0.27), 5)[0].assign(zone=np.arange(4000) // 2 % 6, half=np.arange(4000) % 2)
    signs = (2 * data.half.to_numpy() - 1) * (data.zone.to_numpy() == np.arange(6)[:, None])
    columns, ml = {f"w{r}": 1 + 0.2 * own for r, own in enumerate(signs)}, {"method": "ml", "tolerance": 1e-9}
    read = {"weight": "weight", "replicate_weights": list(columns), "replicate_factor": 25}
    found = fit(data.assign(**columns), read=read, estimation=ml)
    refits = [fit(data.assign(weight=own), read={"weight": "weight"}, estimation=ml) for own in columns.values()]
    shifts = np.array([column(each, "estimate") for each in refits]) - column(found, "estimate")
    assert column(found, "se") == pytest.approx(5 * np.linalg.norm(shifts, axis=0), 0.1)


def test_units_and_the_order_of_rows_change_nothing():
    plain, other = fit(), fit(DATA.assign(score=DATA.score * 1e6 + 3e9)[::-1])
    assert column(other, "p")[1::4] == pytest.approx(column(plain, "p")[1::4], 1e-4)
    assert column(other, "estimate")[1::4] * 1e6 == pytest.approx(column(plain, "estimate")[1::4], 1e-4)


def test_categories_are_compared_with_the_first_and_tested_together():
    found = fit(DATA.assign(band=np.array(["low", "mid", "top"])[np.digitize(DATA.score, [-0.5, 0.5])]), ["band"])
    table, tests = found.tables["regression"], found.tables["covariate_tests"]
    assert table.category[1:3].tolist() == ["mid", "top"] and set(table.reference[1:3]) == {"low"}
    assert 0 < table.estimate[1] < table.estimate[2] and table.odds_ratio[2] == pytest.approx(np.exp(table.estimate[2]))
    assert tests.df.tolist() == [2, 2, 2, 6] and tests.p[0] < 1e-6 < 0.01 < tests.p[1]


def test_covariates_enter_calls_only_if_asked_and_then_later_scores_too():
    data, q = draw_sample(Case(3000, noise=0.3), 6)
    data["kind"] = np.where(data.girl, "girl", "boy")
    truth, covariates = draw_persons(Case(3000, noise=0.3), np.random.default_rng(6))[1], ["score", "kind"]
    without, plain = cogdx.fit(data, q, report=[]), fit(data, covariates)
    asked = fit(data, covariates, calls_by_covariates=True, report=["reliability"])
    assert plain.profiles.equals(without.profiles) and "covariates" not in document.dump(plain.outcome.calibration)
    right = [(each.outcome.profiles.calls == truth).mean() for each in (plain, asked)]
    claimed = np.mean([each.accuracy for each in asked.outcome.result.attributes])
    assert right[1] > right[0] + 0.005 and claimed == pytest.approx(right[1], abs=0.02)

    def scored(rows):
        return cogdx.score(rows, document.dump(asked.outcome.calibration))

    assert scored(data[:1]).outcome.profiles.mastery == pytest.approx(asked.outcome.profiles.mastery[:1])
    for lacking in (data[:5].drop(columns="kind"), data[:5].assign(kind="unknown")):
        assert scored(lacking).outcome.profiles.mastery == pytest.approx(plain.outcome.profiles.mastery[:5])
        assert "5 of 5 lack a value" in warnings(scored(lacking))


@pytest.mark.parametrize(
    ("values", "words"),
    [
        (np.ones(600), "constant or a combination"),
        (2 * DATA.score - DATA.girl, "constant or a combination"),
        (np.where(np.arange(600) < 2, "rare", "common"), "do not determine"),
        (np.where(DATA.filter(regex=r"^i\d").sum(axis=1) >= 17, "top", "rest"), "do not determine"),
    ],
    ids=["constant", "collinear", "two persons", "separated"],
)
def test_what_the_data_cannot_tell_is_null_and_named(values, words):
    found = fit(DATA.assign(odd=values), ["girl", "score", "odd"])
    table = found.tables["regression"]
    assert (
        table.estimate[table.covariate == "odd"].isna().all()
        and words in warnings(found)
        and "'odd'" in warnings(found)
    )
    assert table.se[table.covariate == "girl"].between(0.1, 0.4).all()


def test_nearly_collinear_covariates_get_the_wide_errors_that_they_deserve():
    apart, alike = (fit(DATA.assign(odd=own), ["girl", "odd"]) for own in (DATA.score, DATA.girl + 1e-3 * DATA.score))
    for figure in ("estimate", "se"):
        assert column(alike, figure)[2::3] == pytest.approx(1e3 * column(apart, figure)[2::3], 1e-3)


def test_persons_who_lack_a_covariate_are_left_out_of_the_regression_alone():
    found = fit(DATA.assign(score=DATA.score.where(np.arange(600) >= 50)))
    assert (found.outcome.result.regression.persons, found.outcome.result.persons) == (550, 600)
    assert "leaves out 50 persons" in warnings(found)


def test_each_level_has_a_regression():
    rng, q = np.random.default_rng(0), {"attributes": ["a", "b"], "items": {}}
    x = rng.normal(size=4000)
    levels = np.digitize(np.outer(x, [1, 0]) + rng.logistic(size=(4000, 2)), [-0.8, 0.8])
    data = pd.DataFrame({"x": x})
    for j in range(24):
        k, needed = j % 2, 1 + j // 2 % 2
        q["items"][f"i{j}"] = [needed * (k == 0), needed * (k == 1)]
        data[f"i{j}"] = (rng.random(4000) < np.where(levels[:, k] >= needed, 0.85, 0.15)).astype(int)
    table = cogdx.fit(data, q, read={"covariates": ["x"]}).tables["regression"]
    assert table.level.tolist() == [1, 1, 2, 2] * 2
    assert (np.abs(table.estimate - [0.8, 1, -0.8, 1, 0.8, 0, -0.8, 0]) < 3 * table.se).all()


def test_an_attribute_whose_rate_is_arbitrary_has_no_regression():
    q = {**Q, "items": {name: own for name, own in Q["items"].items() if own != [0, 0, 1]}}
    found = cogdx.fit(DATA, q, read=READ, model={"rule": "dina"})
    assert np.isnan(column(found, "estimate")).tolist() == [False] * 8 + [True] * 4


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"data": DATA[:15]}, "at least 20 persons"),
        ({"covariates": ["weight"]}, "No covariate varies"),
        ({"estimation": {"inference": "approximate"}}, "needs exact inference"),
        ({"calls_by_covariates": True, "calls_by_group": True}, "cannot be used with calls_by_group"),
        ({"calls_by_covariates": True, "covariates": []}, "needs covariates"),
    ],
)
def test_what_cannot_work_is_refused(arguments, words):
    with pytest.raises(InputError, match=words):
        fit(**arguments)
