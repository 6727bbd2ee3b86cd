"""Samples and studies over occasions."""

import io

import numpy as np
import pandas as pd
import pytest

import cogdx

Q = {"attributes": ["add", "carry"], "items": {f"i{j}": [[1, 0], [0, 1]][j % 2] for j in range(12)}}
TEST = {"parameters": {"guess": 0.15, "slip": 0.1}, "profiles": "uniform"}
ARMS = {"control": {}, "taught": {"gain": 0.6}}


def true_profiles(made):
    return pd.read_csv(io.BytesIO(made.outcome.files["true_profiles.csv"]))


def test_generated_paths_have_the_stated_rates_and_a_fit_finds_them():
    gain = {"add": [0.1, 0.4], "carry": 0.2}
    made = cogdx.generate(Q, **TEST, persons=6000, occasions=3, gain=gain, loss=0.1, groups=ARMS, absent=0.2)
    truth = true_profiles(made).assign(group=made.responses["group"])
    assert len(truth) == pytest.approx(6000 * 3 * 0.8, rel=0.02)
    add = truth.query("group == 'control'").pivot(index="person", columns="occasion", values="master_add")
    np.testing.assert_allclose([add[add[t] == 0][t + 1].mean() for t in (1, 2)], [0.1, 0.4], atol=0.04)
    np.testing.assert_allclose(made.result.growth[0].groups[0].gain, [0.1, 0.4])
    fit = cogdx.fit(made.responses, Q, read={"occasion": "occasion", "group": "group"}, report=[])
    for true, found in zip(made.result.growth, fit.result.growth, strict=True):
        np.testing.assert_allclose(found.groups[1].gain + found.loss, true.groups[1].gain + true.loss, atol=0.04)

    again = cogdx.generate(parameters={"fit": fit}, persons=10)
    np.testing.assert_allclose(again.result.growth[1].groups[1].gain, fit.result.growth[1].groups[1].gain)
    with pytest.raises(cogdx.InputError, match="rates for 3 occasions"):
        cogdx.generate(parameters={"fit": fit}, occasions=5)


def test_levels_move_one_at_a_time_and_keep_to_the_hierarchy():
    model = {"levels": 3, "hierarchy": [["add", "carry"]]}
    truth = true_profiles(cogdx.generate(Q, model=model, occasions=4, gain=0.4, loss=0.3))
    assert truth.query("level_add == 0")["level_carry"].max() == 0
    assert set(truth.groupby("person")["level_add"].diff().dropna()) == {-1, 0, 1}


def test_many_attributes_are_followed_too():
    names = [f"a{k}" for k in range(30)]
    q = {"attributes": names, "items": {f"i{j}": np.eye(30, dtype=int)[j % 30].tolist() for j in range(120)}}
    study = cogdx.simulate(
        q, parameters=TEST["parameters"], persons=[400], replications=1, occasions=3, loss=0.05, attributes_met=15
    )
    growth = study.result.conditions[0].growth
    assert growth["gain_rmse"] < 0.06
    assert growth["change_power"] is None


def test_a_study_finds_the_sample_that_has_the_power():
    study = cogdx.simulate(Q, **TEST, persons=[20, 300], replications=8, gain=0.2, groups=ARMS, target={"power": 0.8})
    small, large = (each.growth for each in study.result.conditions)
    assert small["group_power"] < 0.8 <= large["group_power"]
    assert large["gain_rmse"] < small["gain_rmse"] / 2
    assert study.result.plan[0].persons == 300
    assert "group power" in study.to_html()


@pytest.mark.parametrize(
    ("request_", "words"),
    [
        ({"occasions": 3, "gain": [0.1]}, "one for each of 2 steps"),
        ({"gain": {"borrow": 0.1}}, "not an attribute"),
        ({"gain": 1.5}, "gain"),
        ({"fit": [{"transitions": "pooled"}]}, "Give occasions"),
        ({"occasions": 9, "fit": [{"transitions": "saturated"}]}, "65,536 paths"),
        ({"target": {"power": 0.8}}, "need occasions"),
    ],
)
def test_a_study_that_cannot_be_is_refused(request_, words):
    with pytest.raises(cogdx.InputError, match=words):
        cogdx.simulate(Q, **TEST, replications=1, **request_)
