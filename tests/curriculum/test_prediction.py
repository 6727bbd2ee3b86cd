"""Predictions against a slow twin, the figures that judge them, and targets of every kind."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import mannwhitneyu

import cogdx
from cogdx.statistics.comparison import held_out
from tests.core import twin
from tests.live.worlds import EXAMPLES

Q = EXAMPLES / "q.csv"


@pytest.fixture(scope="module")
def split():
    """The example's answers in long form: four fifths, the rest, and a fit of the former."""
    answers = pd.read_csv(EXAMPLES / "responses.csv").melt("id", var_name="item", value_name="score").dropna()
    answers = answers.sample(frac=1, random_state=1)
    given, held = answers[len(answers) // 5 :], answers[: len(answers) // 5]
    return given, held, cogdx.fit(given, Q, estimation={"method": "ml"}, report=[])


def test_predictions_are_the_posterior_means_in_the_targets_order(split):
    given, held, fit = split
    table, result = cogdx.predict(given, fit, held).tables["predictions"], fit.to_dict()
    assert table[["person", "item", "score"]].to_numpy().tolist() == held.to_numpy().tolist()
    wide = given.pivot(index="id", columns="item", values="score")
    posterior = twin.posterior(result, {"items": list(wide.columns), "scores": wide.to_numpy()})
    names, items = [each["name"] for each in result["attributes"]], {each["name"]: each for each in result["items"]}
    assert max(item["top_score"] for item in items.values()) > 1
    for row in table[:300].itertuples():
        item = items[row.item]
        reduced = ["".join(profile[names.index(name)] for name in item["attributes"]) for profile in result["profiles"]]
        chances = posterior[wide.index.get_loc(row.person)] @ [item["probabilities"][each] for each in reduced]
        assert row.expected == pytest.approx(chances @ np.arange(len(chances)))
        assert row.probability_1 == pytest.approx(chances[1])


def test_the_figures_follow_their_definitions(split):
    given, held, fit = split
    binary = held[held["item"].isin([item.name for item in fit.result.items if item.top_score == 1])]
    predicted = cogdx.predict(given, fit, binary)
    found, chance, right = predicted.result.held_out, predicted.tables["predictions"]["expected"], binary["score"] == 1
    chance, right = chance.to_numpy(), right.to_numpy()
    assert found.auc == pytest.approx(
        mannwhitneyu(chance[right], chance[~right]).statistic / right.sum() / (~right).sum()
    )
    assert found.accuracy == pytest.approx(((chance > 0.5) == right).mean())
    assert found.log_loss == pytest.approx(-np.log(np.where(right, chance, 1 - chance)).mean())
    assert found.gain == pytest.approx(found.baseline.log_loss - found.log_loss)
    assert found.gain > 5 * found.gain_se
    assert sum(each.answers for each in found.calibration) == found.answers == len(binary)
    assert all(abs(each.predicted - each.observed) < 2 / each.answers**0.5 for each in found.calibration)
    assert "improve the predictions" in predicted.to_html()


def test_answers_given_to_the_wrong_persons_are_judged_worse_than_none(split):
    given, held, fit = split
    ids = held["id"].unique()
    predicted = cogdx.predict(given, fit, held.assign(id=held["id"].map(dict(zip(ids, np.roll(ids, 1), strict=True)))))
    assert predicted.result.held_out.gain < 0
    assert "predicts worse" in predicted.to_html()


def test_a_clustered_error_matches_the_spread_of_the_mean():
    rng = np.random.default_rng(0)
    sizes = rng.integers(1, 30, 80)
    sums = sizes * rng.normal(size=(2000, 80))
    means, errors = np.array([held_out.clustered_mean(each, sizes) for each in sums]).T
    assert errors.mean() == pytest.approx(means.std(), rel=0.05)


def test_unknown_persons_and_items_are_marked_and_repeats_are_not_judged():
    example = cogdx.jobs.kinds.predict.KIND.example
    model = example["fit"] | {"unused": {"old": 1}}
    pairs = [("p1", "I3"), ("nobody", "i1"), ("p1", "old"), ("p1", "new"), ("p1", "i1")]
    predicted = cogdx.predict(example["responses"], model, [{"id": id, "item": item, "score": 1} for id, item in pairs])
    table, result = predicted.tables["predictions"], predicted.result
    assert table["basis"].tolist() == ["answers", "population", "item_left_out", "item_unknown", "answers"]
    assert table["item"][0] == "i3"
    assert table["expected"][1] == pytest.approx((0.2 + 0.9) / 2)
    assert table["expected"].isna().tolist() == [False, False, True, True, False]
    assert (result.targets, result.predicted, result.from_population, result.held_out.answers) == (5, 3, 1, 2)
    assert result.held_out.auc is None
    assert len(result.warnings) == 4


def test_targets_are_marked_by_the_fits_key_and_a_blank_is_unknown():
    model = cogdx.jobs.kinds.predict.KIND.example["fit"]
    model = model | {"read": {"key": {"i1": "A", "i2": "B", "i3": "C"}, "blank": "wrong"}}
    targets = {"student": ["p1"] * 3, "question": ["i2", "i3", "i3"], "answer": ["B", "A", None]}
    table = cogdx.predict({"items": ["i1"], "persons": ["p1"], "answers": [["A"]]}, model, targets).tables[
        "predictions"
    ]
    assert table["score"].tolist() == [1, 0, pd.NA]


@pytest.mark.parametrize(
    ("targets", "words"),
    [
        ([], "no rows"),
        ([{"id": "p1", "i3": 1}], "columns `id` and `item`"),
        ([{"id": "p1", "item": "x"}], "but the test's are"),
        ([{"id": None, "item": "i3"}], "Row 1 of the targets has no id"),
        ([{"id": "p1", "item": "i3", "score": 2}], "top score is 1"),
    ],
)
def test_bad_targets_are_refused(targets, words):
    with pytest.raises(cogdx.InputError, match=words) as error:
        cogdx.predict(**cogdx.jobs.kinds.predict.KIND.example | {"targets": targets})
    assert error.value.field == "targets"
