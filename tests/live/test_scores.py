import json
from dataclasses import replace

import msgspec
import numpy as np
import pandas as pd
import pytest

import cogdx
from cogdx.common import bits
from cogdx.io import document
from cogdx.jobs.live_scores import cost_per_person, score_as_records
from cogdx.jobs.response_reader import reader_of
from cogdx.model.calibration import Draws
from tests.live.worlds import EXAMPLES, draw, form, truth


@pytest.fixture(scope="module")
def frame():
    return pd.read_csv(EXAMPLES / "responses.csv", nrows=400)


@pytest.mark.parametrize("model", [{}, {"rule": "dina"}, {"link": "cumulative", "structure": "higher_order"}], ids=str)
def test_scores_are_the_fits_own_profiles(frame, model, tmp_path):
    table = frame.assign(Q02=1, school=["north", "south"] * 200).rename(columns={"id": "code"})
    table.loc[::7, "Q05"] = 99
    read = {"id": "code", "group": "school", "missing": [99]}
    fit = cogdx.fit(table, EXAMPLES / "q.csv", model=model, read=read, thresholds=0.7, report=[])
    (tmp_path / "model.json").write_text(json.dumps(document.dump(fit.outcome.calibration)))
    for calibration in (fit, tmp_path / "model.json"):
        scored = cogdx.score(table[table.columns[::-1]], calibration).profiles
        pd.testing.assert_frame_equal(scored, fit.profiles, rtol=0, atol=1e-12)

    row = table.iloc[1].drop(["code", "school"])
    one = {"items": list(row.index), "persons": ["S0002"], "scores": [[int(score) for score in row]]}
    own = fit.profiles["mastery_Solving"][1]
    assert cogdx.score(one, fit, group="South").profiles["mastery_Solving"][0] != pytest.approx(own, abs=1e-12)
    assert cogdx.score(one, fit).profiles["mastery_Solving"][0] == pytest.approx(own, abs=1e-12)
    with pytest.raises(cogdx.InputError, match="no group 'east'"):
        cogdx.score(one, fit, group=["east"])


def test_raw_choices_are_marked_by_the_fits_key():
    sample = draw(truth(), 300, np.random.default_rng(1))
    choices = pd.DataFrame(np.where(sample.responses.answers.dense(), 2, 1), columns=sample.responses.items)
    read = {"key": dict.fromkeys(choices, 2), "blank": "wrong"}
    fit = cogdx.fit(choices, sample.q_matrix.to_dict(), read=read, report=[])
    marked = cogdx.score({"items": ["i1", "i2"], "answers": [[2, 1]]}, fit).profiles
    pd.testing.assert_frame_equal(marked, cogdx.score({"items": ["i2", "i1"], "scores": [[0, 1]]}, fit).profiles)
    with pytest.raises(cogdx.InputError, match="answer key"):
        cogdx.score({"items": ["i1"], "answers": [[1]]}, truth())


def test_nobody_depends_on_the_rest_of_the_batch():
    calibration = truth()
    responses = draw(calibration, 70, np.random.default_rng(2), missing=0.6).responses
    together = score_as_records(calibration, responses, {"next_items": 3})
    for row, person in enumerate(together):
        assert score_as_records(calibration, responses.take(np.array([row])), {"next_items": 3}) == [person]


def test_a_requests_threshold_leaves_the_others_as_they_were():
    model = document.dump(truth()) | {"thresholds": 0.9}
    responses = {"items": ["i1", "i2", "i3"], "scores": [[1, 1, 0]]}
    assert cogdx.score(responses, model).profiles["profile"][0] == "000"
    assert cogdx.score(responses, model, thresholds={"add": 0.5}).profiles["profile"][0] == "100"


def entropy(weights):
    return -sum(weight * np.log2(weight) for weight in weights if weight)


@pytest.mark.parametrize(
    "model", [{"rule": "dina"}, {"link": "adjacent", "hierarchy": [["Expanding", "Solving"]]}], ids=str
)
def test_information_is_the_entropy_that_an_answer_is_expected_to_remove(frame, model):
    calibration = replace(cogdx.fit(frame, EXAMPLES / "q.csv", model=model, report=[]).outcome.calibration, draws=None)
    profiles = np.arange(16)
    pairs = zip(calibration.design.items, calibration.probabilities, strict=True)
    tables = {item.name: table[bits.reduce(profiles, item.attributes)] for item, table in pairs}
    answers = {"Q16": 2, "Q01": 0, "Q09": 1}
    posterior = calibration.weights[0] * np.prod([tables[name][:, score] for name, score in answers.items()], axis=0)
    posterior /= posterior.sum()
    wanted = {
        name: entropy(posterior) - sum(joint.sum() * entropy(joint / joint.sum()) for joint in table.T * posterior)
        for name, table in tables.items()
        if name not in answers
    }
    request = {"responses": {"items": list(answers), "scores": [list(answers.values())]}, "next_items": 100}
    responses = reader_of(calibration).sample(request, None).responses
    [person] = msgspec.to_builtins(score_as_records(calibration, responses, request))
    assert [each["item"] for each in person["next_items"]] == sorted(wanted, key=wanted.get, reverse=True)
    assert {each["item"]: each["information"] for each in person["next_items"]} == pytest.approx(wanted, abs=1e-10)


def test_a_table_has_the_next_items_as_columns():
    responses = form(draw(truth(), 2, np.random.default_rng(3)))
    responses["scores"][0][4] = None
    scored = cogdx.score(responses, truth(), next_items=2).profiles
    assert scored["next_item_1"][0] == "i5"
    assert scored[["next_item_1", "next_item_2"]].isna().to_numpy().tolist() == [[False, True], [True, True]]


def test_draws_count_towards_the_cost_of_a_score():
    exact = truth()
    uncertain = replace(exact, draws=Draws(np.zeros((64, exact.design.size)), np.zeros((64, 1, 4))))
    assert cost_per_person(uncertain, 0) > 5 * cost_per_person(exact, 0)
    assert cost_per_person(uncertain, 1) > cost_per_person(exact, 1)
