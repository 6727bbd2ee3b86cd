"""Input that has broken other programs, from the file to the fit."""

import io
import json

import numpy as np
import pandas as pd
import pytest

import cogdx
from cogdx.io.export import to_csv
from tests.reading.helpers import refusal, upload

ITEMS = [f"i{j}" for j in range(8)]
VECTORS = np.array([[1, 0], [0, 1], [1, 0], [0, 1], [1, 1], [1, 0], [0, 1], [1, 1]])
Q = pd.DataFrame(VECTORS, index=ITEMS, columns=["add", "carry"])


@pytest.fixture
def frame():
    random = np.random.default_rng(1)
    able = random.integers(0, 2, (300, 2)) @ VECTORS.T == VECTORS.sum(axis=1)
    right = random.random(able.shape) < np.where(able, 0.85, 0.2)
    return pd.DataFrame(right.astype(float), pd.Index([f"p{n}" for n in range(300)], name="id"), ITEMS)


def fit(frame, q_matrix=Q, **request):
    return cogdx.fit(upload(frame.to_csv()), upload(q_matrix.to_csv()), **request)


def deviance(frame, q_matrix=Q, **request):
    return pytest.approx(fit(frame, q_matrix, report=[], **request).to_dict()["fit"]["deviance"], abs=1e-3)


def item(result, name):
    return next(each for each in result.to_dict()["items"] if each["name"] == name)


def test_items_are_matched_by_name(frame):
    shuffled = frame[ITEMS[3:]].assign(total=frame.sum(axis=1)).join(frame[ITEMS[:3]])
    result = fit(shuffled, Q[::-1]).to_dict()
    assert result["fit"]["deviance"] == deviance(frame)
    assert result["reading"]["ignored_columns"] == ["total"]
    with refusal("'i2'", "responses lack"):
        fit(frame.drop(columns="i2"))


def test_persons_with_no_answers_or_one_are_kept_in_order(frame):
    frame.iloc[5], frame.iloc[6, 1:], frame.iloc[-1] = np.nan, np.nan, np.nan
    result = fit(frame)
    rows = result.outcome.profiles.to_list()
    assert [row["person"] for row in rows] == list(frame.index)
    rates = {each["name"]: each["mastery"] for each in result.to_dict()["attributes"]}
    assert rows[5]["mastery"] == pytest.approx(rates, abs=1e-4)
    assert rows[5]["undetermined"] == ["add", "carry"]
    assert rows[6]["answered"] == {"add": 1, "carry": 0}


@pytest.mark.parametrize("score", [1, np.nan])
def test_an_item_that_all_got_right_or_nobody_answered_is_named(frame, score):
    result = fit(frame.assign(i4=score)).to_dict()
    assert result["fit"]["deviance"] == deviance(frame, Q.drop("i4"))
    assert any("i4" in warning for warning in result["warnings"])


def test_scores_that_start_at_one(frame):
    ratings = frame * 3 + np.random.default_rng(2).integers(0, 2, frame.shape) + 1
    ratings.iloc[::7] = 3
    with refusal("from 1 to 5", "read.lowest_score"):
        fit(ratings)
    assert fit(ratings, read={"lowest_score": 1, "top_score": 5}).to_dict()["fit"]["deviance"] == deviance(ratings - 1)


@pytest.mark.parametrize("stray", [2, 9, -99])
def test_a_stray_code_is_never_a_category(frame, stray):
    frame.loc["p17", "i3"] = stray
    with refusal("'p17'", "'i3'", str(stray), "read.missing"):
        fit(frame)
    declared = fit(frame, read={"missing": [stray]}).to_dict()
    assert declared["fit"]["deviance"] == deviance(frame.replace(stray, np.nan))


def test_a_question_that_is_skipped_under_a_key(frame):
    frame.loc["p17", "i3"] = np.nan
    choices, key = frame.map({1: "B", 0: "C"}.get), dict.fromkeys(ITEMS, "B")
    with refusal("'p17'", "'i3'", "read.blank"):
        fit(choices, read={"key": key})
    for blank, same in (("missing", frame), ("wrong", frame.fillna(0))):
        assert fit(choices, read={"key": key, "blank": blank}).to_dict()["fit"]["deviance"] == deviance(same)


def test_a_declared_category_that_nobody_reached_keeps_its_place(frame):
    frame["i4"] *= 2
    with refusal("'i4'", "nobody has 1", "read.top_score"):
        fit(frame)
    none, middle, top = item(fit(frame, read={"top_score": {"i4": 2}}), "i4")["probabilities"]["11"]
    assert middle < 0.05 < none < top


def test_repeats_need_a_rule(frame):
    wide = pd.concat([frame, 1 - frame.iloc[[17]]])
    long = wide.melt(var_name="item", value_name="resp", ignore_index=False)
    for repeated in (wide, long):
        with refusal("'p17'", "read.repeats"):
            fit(repeated)
        assert fit(repeated, read={"repeats": "first"}).to_dict()["fit"]["deviance"] == deviance(frame)


def test_bare_arrays_are_matched_by_position(frame):
    result = cogdx.fit(frame.to_numpy(), VECTORS).to_dict()
    assert result["fit"]["deviance"] == deviance(frame)
    assert (result["items"][4]["name"], result["items"][4]["attributes"]) == ("item5", ["a1", "a2"])
    with refusal("7 columns", "8 items"):
        cogdx.fit(frame.to_numpy()[:, 1:], VECTORS)


def test_items_never_given_together_and_a_pair_with_an_empty_cell_give_finite_json(frame):
    frame.iloc[:150, 0] = frame.iloc[150:, 1] = np.nan
    frame["i7"] *= frame["i4"]
    result = fit(frame).to_dict()
    assert json.loads(json.dumps(result, allow_nan=False))["persons"] == 300


def test_names_stay_text_in_pages_and_csv(frame):
    renamed = {"i0": "=1+1", "i1": "<b>", "p0": "=2+2"}
    result = fit(frame.rename(index=renamed, columns=renamed), Q.rename(index=renamed, columns={"add": "<u>"}))
    assert [each["name"] for each in result.to_dict()["items"][:2]] == ["=1+1", "<b>"]
    page = result.to_html()
    assert "&lt;u&gt;" in page and "<u>" not in page
    for table in (result.profiles, *result.tables.values()):
        cells = pd.read_csv(io.BytesIO(to_csv(table) or b"empty"), dtype=str, header=None).to_numpy().ravel()
        assert not any(str(cell).startswith("=") for cell in cells)
