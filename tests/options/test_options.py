"""Multiple-choice items with a Q-matrix by option."""

import io
import json
from functools import cache
from itertools import product

import numpy as np
import pandas as pd
import pytest

import cogdx
from cogdx.common.errors import InputError
from cogdx.io import document
from cogdx.io.reading import read_q_matrix
from cogdx.io.reading.previews import preview
from tests.shared import data_set

ML = {"method": "ml"}
KINDS = {
    "both": {"A": [1, 0], "B": [1, 1], "C": [0, 1], "D": [0, 0]},
    "first": {"A": [0, 0], "B": [0, 0], "C": [1, 1], "D": [1, 0]},
    "carry": {"A": [0, 1], "B": [0, 0], "C": [0, 0]},
}
KEY = {f"{kind}{copy}": right for kind, right in zip(KINDS, "BCA", strict=True) for copy in range(3)}
PLAIN = {"plain1": [1, 0], "plain2": [1, 0]}
Q = {"attributes": ["add", "carry"], "items": {item: {"options": KINDS[item[:-1]]} for item in KEY} | PLAIN}
MARKED = {"attributes": Q["attributes"], "items": {item: KINDS[item[:-1]][key] for item, key in KEY.items()} | PLAIN}


@cache
def made():
    return cogdx.generate(Q, model={"rule": "dina"}, parameters={"guess": 0.2, "slip": 0.15}, persons=1500)


@cache
def fitted(rule="lcdm"):
    return cogdx.fit(made().responses, Q, model={"rule": rule}, estimation=ML)


def chance(item, profile, answer):
    own = "".join(digit for name, digit in zip(Q["attributes"], profile, strict=True) if name in item.attributes)
    if not item.options:
        return item.probabilities[own][answer]
    return next(each for each in item.options if each.option == answer).probabilities[own]


def test_mc_dina_reaches_the_deviance_of_cdm_with_as_many_parameters():
    found = cogdx.fit(*data_set("options"), model={"rule": "dina"}, estimation=ML, report=[]).result
    assert 152808.6 < found.fit.deviance <= 152808.8 and found.fit.parameters == 104
    assert any("'I9'" in warning and "counts as right" in warning for warning in found.warnings)


@pytest.mark.parametrize("rule", ["lcdm", "gdina", "dina"])
def test_the_reported_chances_give_the_deviance_and_the_posteriors(rule):
    fit, profiles = fitted(rule), ["".join(digits) for digits in product("01", repeat=2)]
    joint = np.tile([fit.result.profiles[profile] for profile in profiles], (1500, 1))
    for item in fit.result.items:
        joint *= [[chance(item, profile, answer) for profile in profiles] for answer in made().responses[item.name]]
    assert -2 * np.log(joint.sum(axis=1)).sum() == pytest.approx(fit.result.fit.deviance, abs=0.01)
    assert fit.outcome.profiles.mastery[:, 0] == pytest.approx(joint[:, 2:].sum(axis=1) / joint.sum(axis=1), abs=1e-5)


def test_dina_pools_the_profiles_that_reach_the_same_options():
    lure = fitted("dina").result.items[3].options[3]
    assert lure.probabilities["00"] == pytest.approx(lure.probabilities["01"]) and lure.draws == ("10",)
    assert fitted().result.fit.deviance < fitted("dina").result.fit.deviance
    assert "Which option draws whom" in fitted().to_html()


def test_ordered_statistics_are_those_of_the_marks():
    result, right = fitted().result, made().responses[list(KEY)] == pd.Series(KEY)
    for item in result.items[: len(KEY)]:
        assert item.p_value == pytest.approx(right[item.name].mean())
        assert (item.guess, item.slip) == pytest.approx((0.2, 0.15), abs=0.07) and item.top_score == 1
    for pair in (pair for pair in result.item_pairs if set(pair.items) <= set(KEY)):
        assert pair.observed == pytest.approx(right.corr().loc[pair.items], abs=1e-5)
    assert result.fit.m2_p > 0.01


@pytest.mark.parametrize("inference", ["exact", "approximate"])
def test_distractors_add_to_what_marks_say(inference):
    true_profiles = pd.read_csv(io.BytesIO(made().outcome.files["true_profiles.csv"]))
    truth, settings = true_profiles.filter(like="master_").to_numpy(), {"inference": inference}
    by_option = cogdx.fit(made().responses, Q, estimation=settings, report=[])
    by_mark = cogdx.fit(made().responses, MARKED, read={"key": KEY}, estimation=settings, report=[])
    errors = [((fit.profiles.filter(like="master_").to_numpy() != truth).mean()) for fit in (by_option, by_mark)]
    assert errors[0] < 0.7 * errors[1]


def test_a_small_class_is_scored_again_by_its_document_and_warned_of_an_unchosen_option():
    responses = made().responses.head(25).replace({"carry0": {"C": "B"}}).assign(carry1="A")
    fit = cogdx.fit(responses, Q)
    assert any("Nobody chose option 'C of carry0'" in warning for warning in fit.result.warnings)
    assert [each.name for each in fit.result.left_out] == ["carry1"]
    scored = cogdx.score(responses, json.loads(json.dumps(document.dump(fit.outcome.calibration))), next_items=1)
    assert scored.outcome.profiles.mastery == pytest.approx(fit.outcome.profiles.mastery)
    true_profiles = pd.read_csv(io.BytesIO(made().outcome.files["true_profiles.csv"])).filter(like="master_").head(25)
    assert ((fit.outcome.profiles.mastery > 0.5) == true_profiles.to_numpy()).mean() > 0.85
    assert np.abs(fit.outcome.calibration.draws.shifts).max() < 20
    assert 0 < fit.result.items[6].options[2].probabilities["0"] < 0.3


def test_a_prediction_is_the_chance_of_the_right_option():
    responses = made().responses
    targets = pd.DataFrame({"id": responses["id"], "item": "both0", "answer": responses["both0"]})
    found = cogdx.predict(responses.drop(columns="both0"), fitted(), targets)
    table = found.tables["predictions"]
    assert table["score"].tolist() == (responses["both0"] == "B").tolist()
    assert found.result.held_out.log_loss < found.result.held_out.baseline.log_loss
    assert table["expected"].mean() == pytest.approx(table["score"].mean(), abs=0.01)


def test_files_give_what_json_gives(tmp_path):
    path, wanted = tmp_path / "q.csv", read_q_matrix({**Q, "items": {"i": {"options": KINDS["first"]}, "j": [1, 0]}})
    for text in (
        "item,option,add,carry\ni,D,1,0\ni,C,1,1\ni,B,0,0\ni,A,0,0\nj,,1,0",
        "Item;Option;Key;add;carry\ni;A;;;\n;B;;;\n;C;x;1;1\n;D;;1;\nj;;;1;",
        "item,option,attributes\ni,A,\ni,B,\ni,C,add;carry\ni,D,add\nj,NA,add",
    ):
        path.write_text(text)
        assert read_q_matrix(pd.read_csv(path, sep=None, engine="python")) == wanted
    assert read_q_matrix(wanted.to_dict()) == wanted


def test_a_long_table_and_a_catch_all_option_change_nothing():
    q = {**Q, "items": Q["items"] | {"carry0": {"options": {"A": [0, 1], "B": [0, 0], "*": [0, 0]}}}}
    long = made().responses.melt("id", var_name="item", value_name="answer")
    found = cogdx.fit(long, q, estimation=ML, report=[]).result
    assert found.fit.deviance == pytest.approx(fitted().result.fit.deviance, abs=0.01)


def test_what_cannot_work_is_refused_in_words():
    responses, no_key = made().responses, {"options": {"A": [1, 0], "B": [0, 1]}}
    for words, call in {
        "Its options are": lambda: cogdx.fit(responses.replace({"both0": {"A": "E"}}), Q),
        "none of its options": lambda: cogdx.fit(responses.replace({"both0": {"A": None}}), Q, read={"blank": "wrong"}),
        "`read.key` differs": lambda: cogdx.fit(responses, Q, read={"key": {"both0": "A"}}),
        "cannot model": lambda: cogdx.fit(responses, Q, model={"rule": "acdm"}),
        "right option of item": lambda: cogdx.fit(responses, {**Q, "items": {"both0": no_key}}),
        "not as a score": lambda: cogdx.score({"items": ["both0"], "scores": [[1]]}, fitted()),
        "ordered scores": lambda: cogdx.validate(responses, Q),
        "cannot be discovered": lambda: cogdx.discover(responses, Q),
        "not designed by option": lambda: cogdx.blueprint(bank=fitted(), length=5),
    }.items():
        with pytest.raises(InputError, match=words):
            call()


def test_stated_probabilities_and_levels_are_kept():
    table = {"0": {"A": 0.1, "B": 0.6, "C": 0.3}, "1": {"A": 0.8, "B": 0.05, "C": 0.15}}
    item = cogdx.generate(Q, parameters={"probabilities": {"carry0": table}}, persons=10).result.items[6]
    assert [each.probabilities["0"] for each in item.options] == pytest.approx([0.1, 0.6, 0.3])
    lure = cogdx.fit(made().responses, Q, model={"rule": "dina", "levels": 3}, report=[]).result.items[0].options[0]
    assert "20" in lure.draws and "02" not in lure.draws


def test_distractors_alone_name_the_profiles():
    q = {"attributes": ["add", "carry"], "items": {f"i{n}": {"options": KINDS["both"]} for n in range(8)}}
    responses = cogdx.generate(q, persons=1000).responses
    for method in ("map", "ml"):
        item = cogdx.fit(responses, q, estimation={"method": method}, report=[]).result.items[0]
        assert [each.draws for each in item.options] == [("10",), ("11",), ("01",), ("00",)]


@pytest.mark.parametrize(
    "asked",
    [{"bootstrap": 20}, {"read": {"jackknife_zone": "zone", "jackknife_half": "half", "jackknife": "one_half"}}],
)
def test_refits_give_each_option_its_own_error(asked):
    def errors(fit):
        return fit.tables["options"]["se"].to_numpy(float)

    responses = made().responses.assign(zone=np.arange(1500) % 25, half=np.arange(1500) % 2)
    analytic, refitted = (cogdx.fit(responses, Q, model={"rule": "dina"}, **own) for own in ({}, asked))
    assert refitted.result.standard_errors.failed == 0
    ratios = errors(refitted) / errors(analytic)
    assert 0.85 < np.median(ratios) < 1.15 and ratios.min() > 0.4 and ratios.max() < 1.7


def test_scores_in_place_of_numbered_choices_are_refused():
    q_matrix = {"items": {item: {"options": {"0": [], "1": [], "2": ["add"]}} for item in ("i1", "i2")}}
    with pytest.raises(InputError, match="Give the choices, and not scores"):
        cogdx.fit(pd.DataFrame({"i1": [0, 1] * 10, "i2": [1, 0] * 10}), q_matrix)


def test_a_preview_counts_choices_as_right_or_wrong():
    right = int((made().responses["both0"] == "B").sum())
    first = preview(made().responses, Q).items[0]
    assert (first.name, first.top_score, first.counts) == ("both0", 1, (1500 - right, right))
