import csv
import json

import numpy as np
import pandas as pd
import pytest

import cogdx
from cogdx.io import document
from cogdx.io.reading import read_q_matrix
from cogdx.model.rules import RULES
from cogdx.model.specification import LINKS
from tests.live.worlds import EXAMPLES, Q_MATRIX, truth
from tests.shared import shared_path

MODELS = [
    *({"rule": rule} for rule in RULES),
    *({"link": link, "effects": "equal"} for link in LINKS),
    {"link": "cumulative", "q_level": "item", "items": {"Q03": {"rule": "dino"}}},
    *({"structure": each, "hierarchy": [["Expanding", "Solving"]]} for each in ("independent", "loglinear")),
    {"structure": "higher_order"},
    {"hierarchy": [["Negatives", "Expanding"], ["Expanding", "Solving"]]},
]


def assert_same(first, second):
    assert first.design == second.design
    for name in ("coefficients", "weights", "structure_parameters"):
        assert np.array_equal(getattr(first, name), getattr(second, name)), name
    for name in ("group_names", "group_shares", "unused", "thresholds", "read"):
        assert getattr(first, name) == getattr(second, name), name


def through_text(calibration):
    return document.load(json.loads(json.dumps(document.dump(calibration))))


@pytest.mark.parametrize("method", ["map", "ml"])
@pytest.mark.parametrize("model", MODELS, ids=str)
def test_a_fit_comes_back_bit_for_bit(model, method):
    frame = pd.read_csv(EXAMPLES / "responses.csv", nrows=200).assign(
        Q02=1, school=["north", "south", "west", "north"] * 50
    )
    read = {"group": "school", "missing": [9]} if method == "map" else {}
    estimation = {"method": method, "starts": 1, "max_iterations": 200}
    fit = cogdx.fit(
        frame, EXAMPLES / "q.csv", model=model, read=read, estimation=estimation, thresholds={"Solving": 0.7}, report=[]
    )
    calibration = fit.outcome.calibration
    assert calibration.unused == (("Q02", 1),)
    assert_same(calibration, through_text(calibration))


def test_an_attribute_whose_only_item_was_left_out_still_opens():
    responses = {"items": ["a", "b", "c"], "scores": [[1, 0, 1], [0, 0, 1], [1, 1, 1]]}
    q_matrix = {"attributes": ["x", "y"], "items": {"a": [1, 0], "b": [1, 0], "c": [0, 1]}}
    calibration = cogdx.fit(responses, q_matrix, report=[]).outcome.calibration
    assert_same(calibration, through_text(calibration))


def test_the_order_of_parameters_does_not_matter():
    written = document.dump(truth())
    for parameters in written["parameters"].values():
        parameters.reverse()
        parameters[0]["term"].reverse()
    assert_same(truth(), document.load(written))


def test_published_parameters_are_written_by_hand():
    with shared_path("papers/su-k7-items.csv").open() as file:
        rows = list(csv.DictReader(file))
    written = {key: {row["item"]: float(row[key]) for row in rows} for key in ("guess", "slip")}
    q_matrix = read_q_matrix(pd.read_csv(shared_path("papers/su-k7-q.csv"))).to_dict()
    model = {"version": 1, "q_matrix": q_matrix, "model": {"rule": "dina"}, **written}
    scored = cogdx.score({"items": ["i01", "i02"], "scores": [[1, 0]]}, model).profiles
    master, other = (1 - 0.013) * 0.014, 0.803 * (1 - 0.829)
    assert scored["mastery_a1"][0] == pytest.approx(master / (master + other), abs=1e-9)


def test_an_item_is_added_by_hand_to_an_export():
    written = document.dump(truth())
    written["q_matrix"]["items"]["new"] = [1, 0, 0]
    calibration = document.load({**written, "guess": {"new": 0.3}, "slip": {"new": 0.1}})
    assert calibration.probabilities[-1][:, 1] == pytest.approx([0.3, 0.9])
    assert np.array_equal(calibration.coefficients[:-2], truth().coefficients)


INTERCEPT = {"term": [], "kind": "intercept", "estimate": -1}
MAIN = {"term": ["add"], "kind": "main", "estimate": 2}
SMALL = {
    "version": 1,
    "q_matrix": {"attributes": ["add"], "items": {"i1": [1]}},
    "parameters": {"i1": [INTERCEPT, MAIN]},
}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 3, "later": 1}, "version 3.*Upgrade"),
        ({"version": "1"}, "version"),
        ({"weights": []}, "weights: Unknown field"),
        ({"q_matrix": "q.csv"}, "no paths"),
        ({"q_matrix": Q_MATRIX}, "'i2' has no parameters"),
        ({"parameters": {"i1": [INTERCEPT]}}, "i1 lacks.*'add'"),
        ({"parameters": {"i1": [INTERCEPT, MAIN, MAIN]}}, "second time"),
        ({"parameters": {"i1": [INTERCEPT, {**MAIN, "category": 2}]}}, "does not have"),
        ({"parameters": {"i1": [INTERCEPT, {**MAIN, "estimate": float("nan")}]}}, "estimate"),
        ({"parameters": {"i1": [INTERCEPT, MAIN], "i9": []}}, "'i9'.*not in the Q-matrix"),
        ({"guess": 0.2, "slip": 0.1}, "one way"),
        ({"model": {"rule": "acdm"}}, "probability of -1"),
        ({"profiles": {"0": 1, "11": 1}}, "'11'"),
        ({"profiles": {"0": -1, "1": 2}}, "negative"),
        ({"structure": [MAIN]}, "needs model.structure"),
        ({"model": {"structure": "higher_order"}, "structure": []}, "lacks"),
        ({"groups": {"a": {"share": 0}}}, "share is 0"),
        ({"groups": {"a": {"share": 1}}, "profiles": {"0": 1}}, "within each group"),
        ({"unused": {"i1": 1}}, "both"),
        ({"thresholds": {"carry": 0.5}}, "'carry'"),
    ],
)
def test_a_fault_is_named(change, message):
    document.load(SMALL)
    with pytest.raises(cogdx.InputError, match=message):
        document.load(SMALL | change)


@pytest.mark.parametrize("text", ["", "[1]", "item,a\ni1,1", '{"persons": 3}', '{"version": 1'])
def test_a_file_that_is_no_model_is_refused(tmp_path, text):
    (tmp_path / "model.json").write_text(text)
    with pytest.raises(cogdx.InputError):
        document.read(tmp_path / "model.json")
