from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from pytest import approx

from cogdx import InputError
from cogdx.io import document, request_fields
from cogdx.io.parameters import stated
from cogdx.model.rules import RULES
from cogdx.model.specification import EFFECTS, LINKS
from cogdx.statistics.assembly import estimates
from tests.core import twin
from tests.simulation.common import GRADED, RIGHT_WRONG, design_of, drawn, items_of

MODELS = [{"rule": "rsdm"}] + [
    {"rule": rule, "link": link, "effects": effects}
    for rule, link, effects in product(RULES, LINKS, EFFECTS)
    if rule != "rsdm"
]


def right(item):
    return {profile: scores[1] for profile, scores in item["probabilities"].items()}


@pytest.mark.parametrize("form", ["coefficients", "probabilities"])
@pytest.mark.parametrize("model", MODELS, ids=lambda model: "-".join(model.values()))
def test_what_a_result_reports_can_be_stated_again(model, form):
    q_matrix = {**GRADED, "items": {**GRADED["items"], "g2": [[0, 1], [1, 0]]}}
    truth = drawn(design_of(q_matrix, **model))
    written = {form: {item.name: item.to_dict()[form] for item in estimates.items(truth)}}
    coefficients = stated.coefficients(truth.design, request_fields.load(stated.StatedSchema, written), None, "")
    again = replace(truth, coefficients=coefficients)
    for ours, theirs in zip(again.probabilities, truth.probabilities, strict=True):
        assert ours == approx(theirs, abs=1e-8)


@pytest.mark.parametrize("rule", [rule for rule in RULES if rule != "nida"])
def test_guess_and_slip_are_the_two_ends_under_every_rule(rule):
    both = right(items_of(RIGHT_WRONG, {"rule": rule}, guess=0.2, slip=0.1)["i3"])
    between = {"dina": 0.2, "dino": 0.9, "acdm": 0.55, "gdina": 0.55, "rrum": 0.18**0.5}.get(rule, 0.6)
    assert both == approx({"00": 0.2, "10": between, "01": between, "11": 0.9})


def test_nida_takes_guess_and_slip_by_attribute():
    item = items_of(RIGHT_WRONG, {"rule": "nida"}, guess={"a": 0.2, "b": 0.3}, slip=0.1)["i3"]
    assert right(item) == approx({"00": 0.06, "10": 0.27, "01": 0.18, "11": 0.81})


def test_pi_and_r():
    items = items_of(
        GRADED, {"rule": "rrum"}, pi={"i3": 0.8, "g1": [0.9, 0.6]}, r={"i3": {"a": 0.5, "b": 0.25}, "g1": [0.5, 0.1]}
    )
    assert right(items["i3"]) == approx({"00": 0.1, "10": 0.2, "01": 0.4, "11": 0.8})
    assert items["g1"]["probabilities"]["10"] == approx([0.1, 0.9 * 0.94, 0.9 * 0.06])


@pytest.mark.parametrize("link", LINKS)
def test_a_graded_item_passes_each_step_at_its_own_rate(link):
    table = items_of(GRADED, {"link": link}, guess={"g1": [0.3, 0.1]}, slip={"g1": [0.1, 0.2]})["g1"]["probabilities"]
    same = "continuation" if link == "cumulative" else link
    assert table["00"] == approx(twin.score_probabilities([0.3, 0.1], same))
    assert table["11"] == approx(twin.score_probabilities([0.9, 0.8], same))


def test_a_named_item_overrides_what_is_stated_for_all():
    items = items_of(RIGHT_WRONG, guess=0.2, slip=0.1, probabilities={"i1": {"0": 0.05, "1": [0.4, 0.6]}})
    assert right(items["i1"]) == approx({"0": 0.05, "1": 0.6})
    assert right(items["i2"]) == approx({"0": 0.2, "1": 0.9})


def test_certain_answers_have_finite_coefficients():
    item = items_of(RIGHT_WRONG, {"rule": "dina"}, guess=0, slip=0)["i3"]
    assert right(item) == approx({"00": 0, "10": 0, "01": 0, "11": 1}, abs=1e-9)
    assert np.isfinite([each["estimate"] for each in item["coefficients"]]).all()


def test_profiles_that_a_hierarchy_rules_out_are_not_asked_for():
    table = {"00": 0.1, "10": 0.4, "11": 0.9}
    assert right(items_of(RIGHT_WRONG, {"hierarchy": [["a", "b"]]}, probabilities={"i3": table})["i3"]) == approx(table)


def term(estimate, *names, category=1):
    return {"category": category, "term": list(names), "estimate": estimate}


@pytest.mark.parametrize(
    ("model", "parameters", "field", "words"),
    [
        ({"rule": "acdm"}, {"coefficients": {"i3": [term(0.2), term(0.5, "a"), term(0.5, "b")]}},
         "coefficients.i3", "'i3' a probability of 1.2 at step 1 in profile 11"),
        ({"rule": "gdina"}, {"coefficients": {"i1": [term(-0.1)]}}, "coefficients.i1", "probability of -0.1"),
        ({"rule": "rrum"}, {"intercept": -1, "main": 0.6}, "intercept", "'i3' a probability of 1.221"),
        ({"rule": "acdm"}, {"main": 0.2}, "intercept", "go together"),
        ({"link": "cumulative"}, {"coefficients": {"g1": [term(0), term(1, category=2)]}},
         "coefficients.g1", "negative probability of score 1"),
        ({}, {"coefficients": {"i1": [term(0), term(1, "b")]}}, "coefficients.i1", "does not have"),
        ({}, {"coefficients": {"i1": [term(0), term(1)]}}, "coefficients.i1", "twice"),
        ({}, {"coefficients": {"g1": [term(0)]}}, "coefficients.g1", "step 2 no intercept"),
        ({}, {"guess": 1.2, "slip": 0.1}, "guess", "1.2, which is no probability"),
        ({}, {"guess": 0.2}, "slip", "go together"),
        ({}, {"guess": {"i1": 0.2, "i2": 0.2}, "slip": {"i1": 0.1}}, "slip", "no value for 'i2'"),
        ({}, {"guess": {"i99": 0.2}, "slip": 0.1}, "guess.i99", "not in the Q-matrix"),
        ({}, {"guess": {"g1": [0.2]}, "slip": 0.1}, "guess.g1", "has 2 steps"),
        ({}, {"guess": {"i1": {"a": 0.2}}, "slip": 0.1}, "guess.i1", "one number"),
        ({}, {"guess": 0.2, "slip": 0.1, "pi": 0.9, "r": 0.5}, "pi", "Both"),
        ({}, {"guess": 0.2, "slip": 0.1, "main": 2}, "main", "no effect"),
        ({}, {"guess": True, "slip": 0.1}, "guess", "Give a number"),
        ({}, {"main": float("nan")}, "main", "Give a number between"),
        ({}, {"main": {"distribution": "gamma"}}, "main", "not a distribution"),
        ({}, {"main": {"distribution": "normal", "mean": 1, "sd": -1}}, "main", "negative"),
        ({}, {"main": {"distribution": "lognormal", "mean": 1000, "sd": 1}}, "main", "too large"),
        ({"rule": "nida"}, {"guess": {"i1": 0.2}, "slip": 0.1}, "guess", "by attribute"),
        ({"rule": "nida"}, {"guess": 0.2, "slip": 0.1, "pi": {"i1": 0.9}, "r": 0.5}, "pi.i1", "already set"),
        ({"rule": "dina"}, {"pi": 0.9, "r": 0.5}, "pi", "does not suit the model of item 'i3'"),
        ({"rule": "rrum"}, {"pi": 0.9, "r": {"i3": {"a": 0.5}}}, "r.i3", "Name exactly a, b"),
        ({}, {"probabilities": {"i1": {"0": [0.5, 0.6], "1": 0.9}}}, "probabilities.i1.0", "sums to 1.1"),
        ({}, {"probabilities": {"i3": {"0": 0.1, "1": 0.9}}}, "probabilities.i3", "00, 10, 01 and 11"),
        ({}, {"probabilities": 0.5}, "probabilities", "by item"),
    ],
)  # fmt: skip
def test_bad_parameters_are_refused_by_name(model, parameters, field, words):
    with pytest.raises(InputError) as refusal:
        items_of(GRADED, model, **parameters)
    assert refusal.value.field == f"parameters.{field}"
    assert words in refusal.value.detail


def test_a_written_model_must_state_every_item_and_draw_nothing():
    written = {"version": 1, "q_matrix": RIGHT_WRONG, "slip": 0.1}
    with pytest.raises(InputError, match="Item 'i2' has no parameters"):
        document.load({**written, "guess": {"i1": 0.2}})
    with pytest.raises(InputError, match="nothing is drawn"):
        document.load({**written, "guess": {"distribution": "beta", "a": 2, "b": 8}})
