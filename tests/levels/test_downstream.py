import io
from functools import cache

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import cogdx
from cogdx.common.errors import InputError
from cogdx.io import document
from tests.levels import twin

NAMED = {"levels": twin.NAMES}
CASES = {"plain": (twin.PLAIN, NAMED), "needed": (twin.NEEDED, {"rule": "dina"})}
ITEMS = {"guess": 0.1, "slip": 0.1}


@cache
def generated(case, persons=400):
    q, model = CASES[case]
    return cogdx.generate(q, model=model, persons=persons, parameters=ITEMS, profiles="uniform")


@cache
def fitted(case, structure="saturated"):
    q, model = CASES[case]
    return cogdx.fit(generated(case).responses, q, model={**model, "structure": structure})


@pytest.mark.parametrize("structure", ["saturated", "independent", "loglinear", "higher_order", "sequential"])
@pytest.mark.parametrize("case", CASES)
def test_a_model_document_scores_as_its_fit(case, structure):
    fit = fitted(case, structure)
    written = document.dump(fit.outcome.calibration)
    assert written["version"] == 2 and fit.outcome.calibration.draws
    scored = cogdx.score(generated(case).responses, written)
    pd.testing.assert_frame_equal(scored.profiles, fit.profiles, atol=1e-9)
    assert scored.tables["levels"]["called"].tolist() == approx(fit.tables["levels"]["called"].tolist())
    assert fit.result.fit.m2_p > 0.001 and not any(item.severity == "serious" for item in fit.result.items)
    assert all(each.mastery_se for each in fit.result.attributes)


@pytest.mark.parametrize("case", CASES)
def test_the_probability_of_a_level_is_how_often_it_is_true(case):
    (q, model), claimed, true = CASES[case], [], []
    varied = {name: {"distribution": "uniform", "low": 0.05, "high": 0.25} for name in ITEMS}
    # One fit's errors are shared by all its persons, so the shares are taken over many.
    for seed in range(20):
        made = cogdx.generate(q, model=model, persons=200, parameters=varied, profiles="uniform", seed=seed)
        fit = cogdx.fit(made.responses, q, model=model, report=[])
        truth = pd.read_csv(io.BytesIO(made.outcome.files["true_profiles.csv"]), dtype=str)
        for attribute in fit.result.attributes:
            for digit, level in enumerate(attribute.levels):
                claimed += fit.profiles[f"probability_{attribute.name}_{digit}"].tolist()
                true += (truth[f"level_{attribute.name}"] == level.name).tolist()
    bins = (
        pd.DataFrame({"claimed": claimed, "true": true}).groupby(np.digitize(claimed, [0.1, 0.3, 0.5, 0.7, 0.9])).mean()
    )
    assert bins["true"].tolist() == approx(bins["claimed"].tolist(), abs=0.07)


def test_results_and_pages_use_the_names_of_the_levels():
    fit = fitted("plain")
    scored = cogdx.score({"items": ["i1", "i4", "i10", "i13"], "persons": ["Ann"], "scores": [[1, 1, 1, 1]]}, fit)
    (ann,) = scored.outcome.profiles.to_list()
    assert ann["profile"] == "2??" and ann["level"] == {"add": "secure", "carry": None, "borrow": None}
    assert sum(ann["level_probabilities"]["add"]) == approx(1)
    assert ann["level_probabilities"]["add"][2] == approx(ann["mastery"]["add"])
    assert scored.profiles.loc[0, ["master_add", "level_add"]].tolist() == [1, "secure"]
    page = scored.to_html("Ann")
    assert all(word in page for word in ("Beginning", "Developing", "Secure", "Cannot tell"))
    assert f"{ann['level_probabilities']['add'][1]:.0%}" in page and "Not yet" not in page
    assert all(word in fit.to_html() for word in ("Developing", "who reach secure"))
    assert fit.to_dict()["model"]["levels"] == twin.NAMES
    assert "Level 2" in fitted("needed").to_html("p1")


def test_two_unnamed_levels_give_the_results_of_mastery():
    responses = generated("plain").responses
    plain, two = (cogdx.fit(responses, twin.PLAIN, model=model, report=[]) for model in ({}, {"levels": 2}))
    named = cogdx.fit(responses, twin.PLAIN, model={"levels": ["not yet", "secure"]}, report=[])
    pd.testing.assert_frame_equal(two.profiles, plain.profiles)
    pd.testing.assert_frame_equal(named.profiles[plain.profiles.columns], plain.profiles)
    assert "levels" not in plain.tables and set(named.profiles["level_add"]) == {"not yet", "secure"}


@pytest.mark.parametrize("case", CASES)
def test_the_next_item_is_the_most_informative(case):
    (q, _), truth = CASES[case], generated(case)
    levels, scores = truth.outcome.calibration.design.levels, np.full((1, len(q["items"])), np.nan)
    scores[0, :3] = 1, 0, 1
    profiles, joint = twin.joint(truth.to_dict(), q, levels, scores)
    posterior, gains = joint[0] / joint.sum(), {}

    def entropy(p):
        return -p * np.log2(p) - (1 - p) * np.log2(1 - p)

    for item in truth.to_dict()["items"][3:]:
        right = np.array([twin.chance(item, twin.entries(q, item["name"], levels, each)) for each in profiles])
        gains[item["name"]] = entropy(posterior @ right) - posterior @ entropy(right)
    answers = {"items": ["i1", "i2", "i3"], "scores": [[1, 0, 1]]}
    row = cogdx.score(answers, document.dump(truth.outcome.calibration), next_items=2).profiles.iloc[0]
    assert [row.next_information_1, gains[row.next_item_1]] == approx([max(gains.values())] * 2)


@pytest.mark.parametrize("case", CASES)
def test_anchors_keep_their_probabilities_in_any_order_of_the_attributes(case):
    (q, model), old = CASES[case], fitted(case)
    turned = {"attributes": q["attributes"][::-1], "items": {name: own[::-1] for name, own in q["items"].items()}}
    settings = {"start": old, "anchors": ["i1", "i7"]}
    new = cogdx.fit(generated(case).responses, turned, model=model, estimation=settings, report=[])
    for label, row in old.result.items[6].probabilities.items():
        assert new.result.items[6].probabilities[label[::-1]] == approx(row)
    assert new.result.attributes[2].mastery == approx(old.result.attributes[0].mastery, abs=0.03)


def test_a_fit_of_other_levels_is_a_start_but_no_anchor():
    responses = generated("plain").responses
    two = cogdx.fit(responses, twin.PLAIN, report=[])
    three = cogdx.fit(responses, twin.PLAIN, model=NAMED, estimation={"start": two}, report=[])
    assert three.result.fit.deviance == approx(fitted("plain").result.fit.deviance, abs=3)
    with pytest.raises(InputError, match=r"Anchor 'i1'.*levels"):
        cogdx.fit(responses, twin.PLAIN, model=NAMED, estimation={"start": two, "anchors": ["i1"]})


def test_levels_outlive_the_items_that_implied_them():
    responses = generated("needed").responses.copy()
    responses[[name for name, vector in twin.NEEDED["items"].items() if vector[0] == 2]] = 1
    result = cogdx.fit(responses, twin.NEEDED, report=[]).result
    assert len(result.attributes[0].levels) == 3 and "level 2 of 'add'" in result.identifiability.reason
    responses[[name for name, vector in twin.NEEDED["items"].items() if 2 in vector]] = 1
    with pytest.raises(InputError, match="Every item that needs a level above 1"):
        cogdx.fit(responses, twin.NEEDED, model={"levels": 3})


@pytest.mark.parametrize(
    ("q", "levels", "verdict"),
    [
        (twin.NEEDED, {}, "generically_identified"),
        (twin.NEEDED, 3, "not_identified"),
        (twin.PLAIN, 3, "generically_identified"),
        (twin.PLAIN, 9, "not_known"),
        ({"items": {f"i{j}": [1] for j in range(3)}}, 3, "not_identified"),
    ],
)
def test_identifiability(q, levels, verdict):
    assert cogdx.identify(q, model={"levels": levels}).result.verdict == verdict


@pytest.mark.parametrize("rule", ["lcdm", "gdina", "dina", "rrum", "acdm"])
def test_stated_parameters_are_those_of_the_lowest_and_top_levels(rule):
    def stated(**forms):
        model = {"rule": rule, "levels": 3}
        written = {"version": 2, "q_matrix": {"items": {"i": [1]}}, "model": model, "profiles": {"2": 1}, **forms}
        return document.load(written).probabilities[0][:, 1]

    middle = {"rrum": 0.09**0.5}.get(rule, 0.5)
    for forms in (ITEMS, {"pi": 0.9, "r": 1 / 9}, {"probabilities": {"i": {"0": 0.1, "2": 0.9}}}):
        assert stated(**forms) == approx([0.1, middle, 0.9])
    assert stated(probabilities={"i": {"0": 0.1, "1": middle, "2": 0.9}}) == approx([0.1, middle, 0.9])
    with pytest.raises(InputError, match="does not suit"):
        stated(probabilities={"i": {"0": 0.1, "1": 0.85, "2": 0.9}})


@pytest.mark.parametrize("link", ["continuation", "adjacent", "cumulative"])
@pytest.mark.parametrize("top", [1, 2])
def test_a_study_recovers_graded_items(link, top):
    q = twin.q_matrix(
        [[[1, 0, 0], [top, 0, 0]], [[0, 1, 0], [0, top, 0]], [[0, 0, top], [0, 0, 1]], [[1, 1, 0], [0, top, 1]]], 4
    )
    model = {"link": link, "levels": 3}
    study = cogdx.simulate(q, generate=[model], fit=[model], persons=[1500], replications=1, profiles="uniform")
    (row,) = study.result.conditions
    assert row.accuracy > 0.75 and row.probability_rmse < 0.05


def test_a_comparison_finds_the_number_of_levels_and_tests_only_within_it():
    models = [{"levels": 2}, {"levels": 3}, {"levels": 3, "rule": "llm"}]
    result = cogdx.compare(generated("plain", 5000).responses, twin.PLAIN, models=models).result
    assert result.models[2].name.endswith("3 levels") and result.best["bic"] == result.models[2].id
    assert [(test.smaller, test.larger) for test in result.tests] == [(result.models[2].id, result.models[1].id)]


@pytest.mark.parametrize("case", CASES)
def test_dif_flags_the_unfair_item_alone(case):
    (q, model), rng = CASES[case], np.random.default_rng(1)
    responses = generated(case, 5000).responses[:3000].assign(school=["north", "south"] * 1500)
    responses.loc[(responses.school == "south") & (rng.random(3000) < 0.4), "i4"] = 0
    result = cogdx.dif(responses, q, model=model, read={"group": "school"}).result
    assert [item.name for item in result.items if item.flagged] == ["i4"] and result.freed == ("i4",)


def test_selection_finds_the_rule_of_items_that_need_levels():
    result = cogdx.select(generated("needed", 5000).responses, twin.NEEDED, report=[]).result
    assert {item.model.rule for item in result.items if len(item.attributes) > 1} == {"dina"}


@pytest.mark.parametrize(
    "request_",
    [
        lambda responses: cogdx.validate(responses, twin.PLAIN, model=NAMED),
        lambda responses: cogdx.validate(responses, twin.NEEDED),
        lambda responses: cogdx.select(responses, twin.PLAIN, model=NAMED),
        lambda _: cogdx.blueprint(twin.NEEDED, length=10),
        lambda _: cogdx.blueprint(twin.PLAIN, items={"levels": 3}, length=10),
        lambda _: cogdx.blueprint(bank=fitted("plain"), length=10),
        lambda _: cogdx.simulate(twin.PLAIN, generate=[NAMED], fit=[{}], replications=1),
    ],
)
def test_what_cannot_work_with_levels_is_refused(request_):
    with pytest.raises(InputError, match="levels"):
        request_(generated("plain").responses)
