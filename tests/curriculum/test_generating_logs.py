"""Generated logs, and studies of them, with more attributes than exact inference takes."""

import io

import numpy as np
import pandas as pd
import pytest

import cogdx

NAMES = [f"s{k}" for k in range(30)]
ITEMS = {f"i{j}": [NAMES[j % 30]] for j in range(300)} | {"pair": ["s0", "s1"], "graded": [["s2"], ["s3"]]}
Q = {"attributes": NAMES, "items": ITEMS}
FEW = {"attributes_met": 6, "answers_per_attribute": 4}


def true_profiles(made):
    return pd.read_csv(io.BytesIO(made.outcome.files["true_profiles.csv"]), index_col="person")


def test_persons_meet_a_few_attributes_and_answer_by_their_true_levels():
    model = {"levels": {"s0": 3}, "hierarchy": [["s1", "s2"], ["s2", "s3"]]}
    made = cogdx.generate(Q, model=model, persons=20_000, missing=0.1, **FEW)
    answers, truth, items = made.responses, true_profiles(made), {item.name: item for item in made.result.items}
    assert list(answers.columns) == ["id", "item", "score"]
    assert len(answers) / 20_000 == pytest.approx(24 * 0.9, abs=0.1)
    assert answers["item"].value_counts()[[f"i{j}" for j in range(5, 300, 30)]].std() < 80
    assert not (truth["master_s3"] > truth["master_s2"]).any()
    assert all(each.sample == pytest.approx(each.mastery, abs=0.015) for each in made.result.attributes)
    for name in ("i7", "pair", "graded"):
        own = answers[answers["item"] == name]
        digits = truth.loc[own["id"], [f"level_{each}" for each in items[name].attributes]].astype(str).sum(axis=1)
        chances = np.array([items[name].probabilities[label] for label in digits])
        gaps = own["score"].to_numpy(int) - chances @ np.arange(chances.shape[1])
        for label in set(digits):
            assert abs(gaps[digits == label].mean()) < 3 / (digits == label).sum() ** 0.5


@pytest.mark.parametrize(("profiles", "rate"), [("uniform", 1 / 3), ({"independent": 0.2}, 0.2)])
def test_named_populations_have_their_rates(profiles, rate):
    made = cogdx.generate(Q, model={"levels": 3}, profiles=profiles, persons=10, **FEW)
    assert [each.mastery for each in made.result.attributes] == pytest.approx([rate] * 30)


def test_a_generated_log_is_fitted_and_its_fit_generates_again():
    made = cogdx.generate(Q, persons=1500, **FEW)
    fit = cogdx.fit(made.responses, made.result.q_matrix, report=[])
    rates = [[each.mastery for each in result.attributes] for result in (made.result, fit.result)]
    assert np.abs(np.subtract(*rates)).mean() < 0.04
    again = cogdx.generate(parameters={"fit": fit}, persons=10, **FEW).result
    assert [each.mastery for each in again.attributes] == pytest.approx(rates[1])
    with pytest.raises(cogdx.InputError, match=r"give it as parameters\.fit"):
        cogdx.generate(Q, profiles={"fit": fit})


def test_a_study_counts_only_the_calls_that_are_made():
    study = cogdx.simulate(
        Q,
        fit=[{}, {"rule": "dina"}],
        persons=[400],
        replications=2,
        target={"accuracy": 0.8},
        **FEW,
    )
    rows = pd.read_csv(io.BytesIO(study.outcome.files["replications.csv"]))
    assert rows["accuracy"].between(0.9, 1).all()
    assert rows["uncalled"].to_numpy() == pytest.approx(0.8, abs=0.01)
    assert "<svg" in study.to_html()


def test_too_many_answers_and_weights_by_profile_are_refused():
    with pytest.raises(cogdx.LimitError, match="attributes_met"):
        cogdx.generate(Q, persons=1_000_000)
    with pytest.raises(cogdx.InputError, match="too many to have weights"):
        cogdx.generate(Q, profiles={"0" * 30: 1})
