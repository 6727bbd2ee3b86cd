from itertools import product

import numpy as np
import pytest
from pytest import approx
from scipy.special import expit

import cogdx
from cogdx.common import radix
from cogdx.common.errors import InputError, LimitError
from cogdx.io.reading import read_q_matrix
from cogdx.model.data import QMatrix
from cogdx.model.design import build_design
from cogdx.model.specification import ItemModel, Model
from cogdx.model.structures import ABILITIES, STRUCTURES
from tests import shared
from tests.levels import twin

MIXED = {"add": 4, "carry": 3}
CHAIN = [["add", "carry"]]


def generated(q, model, persons=400, **more):
    return cogdx.generate(q, model=model, persons=persons, missing=0.1, profiles="uniform", **more)


@pytest.mark.parametrize("hierarchy", [[], CHAIN])
@pytest.mark.parametrize("rule", ["lcdm", "dina", "dino", "rrum", "acdm"])
@pytest.mark.parametrize(("q", "stated", "levels"), [(twin.PLAIN, MIXED, (4, 3, 2)), (twin.NEEDED, {}, (3, 3, 2))])
def test_the_deviance_and_every_probability_are_those_of_the_definition(q, stated, levels, rule, hierarchy):
    model = {"rule": rule, "levels": stated, "hierarchy": hierarchy}
    responses = generated(q, model, 200).responses
    settings = {"method": "ml", "monotone": True, "starts": 1, "max_iterations": 20}
    fit = cogdx.fit(responses, q, model=model, estimation=settings, thresholds=0.6, report=["reliability"])
    result, found = fit.to_dict(), fit.outcome.profiles
    profiles, joint = twin.joint(result, q, levels, responses[list(q["items"])].to_numpy(float, na_value=np.nan))
    assert result["fit"]["deviance"] == approx(-2 * np.log(joint.sum(axis=1)).sum())
    assert all(label[0] != "0" or label[1] == "0" for label in result["profiles"]) == bool(hierarchy)

    posterior = joint / joint.sum(axis=1, keepdims=True)
    for k, (count, attribute) in enumerate(zip(levels, result["attributes"], strict=True)):
        at_level = profiles[:, k, None] == np.arange(count)
        chances = posterior @ at_level
        assert found.level_probabilities[:, k, :count] == approx(chances, abs=1e-8)
        assert found.mastery[:, k] == approx(chances[:, -1], abs=1e-8)
        calls = (chances[:, ::-1].cumsum(axis=1) >= 0.6).sum(axis=1) - 1
        assert (found.calls[:, k] == calls).all()
        assert attribute["accuracy"] == approx(chances[np.arange(len(calls)), calls].mean())
        by_call = (calls[:, None] == np.arange(count)).T @ posterior
        assert attribute["consistency"] == approx((by_call**2 / (by_call.sum(axis=0) + 1e-300)).sum() / len(calls))
        weights = np.array([result["profiles"].get("".join(map(str, each)), 0) for each in profiles])
        assert [each["share"] for each in attribute["levels"]] == approx(weights @ at_level)
        assert [each["called"] for each in attribute["levels"]] == approx(by_call.sum(axis=1) / len(calls))
    assert found.map_probability == approx(posterior.max(axis=1))
    is_called = (profiles == found.calls[:, None]).all(axis=2)
    assert result["reliability"]["accuracy"] == approx(posterior[is_called].mean())

    for item in result["items"]:
        table = {label: row[1] for label, row in item["probabilities"].items()}
        assert all(table[a] <= table[b] + 1e-6 for a, b in product(table, table) if all(map(str.__le__, a, b)))


@pytest.mark.parametrize("rule", ["lcdm", "dina", "rrum"])
def test_levels_between_the_lowest_and_the_top_are_fitted_to_a_maximum(rule):
    model = {"rule": rule, "levels": MIXED}
    responses = generated(twin.PLAIN, model, 1500).responses
    result = cogdx.fit(responses, twin.PLAIN, model=model, estimation={"method": "ml"}, report=[]).to_dict()
    scores = responses[list(twin.PLAIN["items"])].to_numpy(float, na_value=np.nan)
    for each in result["items"][0]["coefficients"] + result["items"][6]["coefficients"]:
        for change in (-0.01, 0.01):
            each["estimate"] += change
            joint = twin.joint(result, twin.PLAIN, (4, 3, 2), scores)[1]
            assert -2 * np.log(joint.sum(axis=1)).sum() > result["fit"]["deviance"]
            each["estimate"] -= change


def test_the_optimum_is_at_least_as_good_as_that_of_cdm():
    fit = cogdx.fit(*shared.data_set("levels"), estimation={"method": "ml"}, report=[]).result.fit
    assert fit.deviance <= 29440.9 and fit.parameters == 301


@pytest.mark.parametrize("name", ["higher_order", "sequential"])
def test_a_trait_takes_each_step_given_the_one_before(name):
    levels, structure = (3, 4, 2), STRUCTURES[name]((0, 1, 3), (3, 4, 2))
    parameters = np.random.default_rng(0).normal(size=9)
    intercepts, expected = np.split(parameters[:6], [2, 5]), []
    for profile in radix.digits(levels).tolist():
        joint = np.exp(-(ABILITIES**2) / 2)
        for k, level in enumerate(profile):
            passes = expit(intercepts[k][:, None] + parameters[6 + k] * ABILITIES)
            if all(profile[:k]) or name == "higher_order":
                joint = joint * passes[:level].prod(axis=0) * (1 - passes[level] if level < len(passes) else 1)
            joint = joint * (level == 0 or all(profile[:k]))
        expected.append(joint.sum())
    if name == "sequential":
        assert sum(expected) == approx(np.exp(-(ABILITIES**2) / 2).sum())
    weights, jacobian = structure.weights_and_jacobian(parameters)
    assert weights == approx(np.divide(expected, sum(expected)))
    for step, column in zip(1e-6 * np.eye(9), jacobian.T, strict=True):
        moved = structure.weights_and_jacobian(parameters + step)[0]
        assert (moved - weights) / 1e-6 == approx(weights * column, abs=1e-6)


def test_independent_attributes_may_have_any_shares():
    structure = STRUCTURES["independent"]((0, 0), (3, 4))
    weights = structure.weights_and_jacobian(np.log([2, 0.25, 3, 1, 2]))[0]
    assert weights.reshape(4, 3) == approx(np.outer([1, 3, 3, 6], [1, 2, 0.5]) / 13 / 3.5)


@pytest.mark.parametrize(("needs", "count"), [([0] * 1000, 5000), ([(1 << k) - 1 for k in range(1000)], 5000)])
def test_a_trait_counts_its_parameters_without_listing_profiles(needs, count):
    assert STRUCTURES["sequential"](tuple(needs), (5,) * 1000).parameter_count == count
    assert STRUCTURES["sequential"](tuple(needs), (2,) * 1000).parameter_count == (1000 if needs[1] else 2000)


@pytest.mark.parametrize(("attributes", "levels"), [(3, 9), (10, 3)])
def test_exact_inference_holds_whatever_the_levels(attributes, levels):
    q = {"items": {f"i{j}": [int(k == j % attributes) for k in range(attributes)] for j in range(4 * attributes)}}
    responses = cogdx.generate(q, model={"levels": levels}, persons=64).responses
    settings = {"method": "ml", "starts": 1, "max_iterations": 2}
    fit = cogdx.fit(responses, q, model={"levels": levels}, estimation=settings, report=[])
    assert len(fit.result.profiles) == levels**attributes
    assert fit.outcome.profiles.level_probabilities.sum(axis=2) == approx(1)


def test_a_later_step_of_the_cumulative_link_needs_the_levels_of_the_earlier_ones():
    q = read_q_matrix({"items": {"i": [[2, 0], [1, 1], [0, 3]]}})
    design = build_design(q, Model(ItemModel(link="cumulative")))
    assert design.levels == (3, 4) and design.items[0].shape.needed_levels == ((2, 0), (2, 1), (2, 3))
    assert read_q_matrix(q.to_dict()) == q


def test_an_interaction_with_a_prerequisite_stays_where_the_item_needs_more_of_it():
    q = read_q_matrix({"attributes": ["add", "carry"], "items": {"low": [1, 2], "high": [2, 1]}})
    assert [len(item.columns) for item in build_design(q, Model(hierarchy=(("add", "carry"),))).items] == [3, 4]


def test_a_design_of_many_attributes_lists_no_profiles():
    names = tuple(f"a{k}" for k in range(1000))
    q = QMatrix(names, {f"i{j}": (1 << j % 1000 | 0b111 << j % 7,) for j in range(7000)})
    design = build_design(q, Model(levels=5))
    assert design.profile_count == 5**1000 and design.items[-1].attributes == (6, 7, 8, 999)
    assert [column for item in design.items for column in item.columns] == list(range(design.size))
    with pytest.raises(LimitError, match=r"'wide'.*fewer attributes or levels"):
        build_design(QMatrix(names, {"wide": (0b1111111 << 900,)}), Model(ItemModel("dina"), levels=5))


@pytest.mark.parametrize(
    ("q", "levels", "words"),
    [
        *[(twin.PLAIN, each, "from 2 to 9") for each in (1, 10, 2.5, True, "3", ["low"], ["low", "low "], {"add": 0})],
        (twin.PLAIN, ["low", ""], "model.levels"),
        (twin.PLAIN, {"ad": 3}, "'ad', which is not an attribute"),
        (twin.NEEDED, 2, "needs level 2 of 'add'"),
    ],
)
def test_faulty_levels_are_refused(q, levels, words):
    with pytest.raises(InputError, match=words):
        cogdx.identify(q, model={"levels": levels})


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("item,a,b\ni1,1,0\ni2,0,2\ni3,1,1\n", "Only item 'i2'"),
        ("item,a,b,marks\ni1,1,0,2\ni2,0,1,1\ni3,1,1,3\n", "'marks'"),
    ],
)
def test_an_entry_above_one_that_may_be_no_level_is_doubted(text, words, tmp_path):
    (tmp_path / "q.csv").write_text(text)
    responses = {"items": ["i1", "i2", "i3"], "scores": [[0, 0, 0], [1, 0, 1], [1, 1, 1], [0, 1, 0]]}
    assert any(words in each for each in cogdx.fit(responses, tmp_path / "q.csv", report=[]).result.warnings)
