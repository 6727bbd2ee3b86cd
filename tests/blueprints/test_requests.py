from dataclasses import replace

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cogdx
from benchmarks.blueprint import bank_of
from cogdx.blueprints.candidates import candidate_q_matrix
from cogdx.blueprints.requirements import Requirements, find_start
from cogdx.common.progress import no_progress
from tests.blueprints import slow

RULE = {"attributes": ["a", "b", "c"]}
SINGLES = {**RULE, "max_attributes": 1}


def test_a_rule_makes_every_combination_that_is_not_forbidden():
    rule = {
        "attributes": list("abcd"),
        "forbidden": [["a", "b"], ["b", "c", "d"]],
        "never_alone": ["d"],
        "top_score": 2,
    }
    pool = slow.problem_of(combinations=rule, length=12).pool
    assert pool.names == ("a", "b", "c", "a+c", "a+d", "b+c", "b+d", "c+d", "a+c+d")
    assert pool.design.q_matrix.items["b+d"] == (0b1010, 0b1010)


@pytest.mark.parametrize(
    ("request_", "least"),
    [
        ({"length": 9}, [3, 3, 3]),
        ({"length": 8}, [1, 1, 1]),
        ({"length": 9, "constraints": {"min_measures": {"a": 1}}}, [1, 3, 3]),
        ({"length": 8, "constraints": {"max_measures": {"b": 2}}}, [3, 2, 3]),
        ({"length": 6, "constraints": {"max_copies": 2}}, [2, 2, 2]),
        ({"length": 2, "constraints": {"min_measures": 0}}, []),
        ({"length": 9, "method": "paper"}, []),
    ],
)
def test_each_attribute_is_measured_three_times_where_that_can_be(request_, least):
    spec = slow.spec_of(combinations=SINGLES, **request_)
    q_matrix = candidate_q_matrix(spec)
    measures, _ = find_start(spec, q_matrix, no_progress)
    limits = Requirements(msgspec.structs.replace(spec, default_measures=measures), q_matrix).limits
    assert [limit.least for limit in limits if limit.field == "constraints.min_measures"] == least


@given(st.integers(0, 10_000))
def test_the_additions_are_those_that_meet_every_limit(seed):
    request = slow.small_request(seed)
    constraints = slow.problem_of(**request, method="evaluate").requirements.constraints()
    size, rng = len(request["candidates"]["items"]), np.random.default_rng(seed)
    for _ in range(10):
        if (counts := constraints.repair(rng.integers(0, 3, size), rng)) is None:
            return
        assert slow.is_allowed(request, counts)
        counts[rng.choice(np.flatnonzero(counts))] -= 1
        allowed = [j for j, one in enumerate(np.eye(size, dtype=int)) if slow.is_allowed(request, counts + one)]
        assert constraints.additions(counts).tolist() == allowed


@pytest.mark.parametrize(
    ("request_", "named", "spared"),
    [
        ({"length": 20, "constraints": {"max_copies": 2, "mix": {3: 1}}}, ["20 items", "max_copies"], "mix"),
        ({"length": 9, "constraints": {"mix": {1: 4, 2: 4, 3: 4}}}, ["9 items", "4 items of 3 attributes"], "measures"),
        ({"length": 9, "constraints": {"mix": {4: 1}}}, ["1 item of 4 attributes"], "length"),
        ({"length": 9, "minutes": 10, "item_minutes": 1.5}, ["9 items", "10 minutes"], "measures"),
        ({"length": 9, "constraints": {"min_measures": 4, "max_measures": {"b": 3}}}, ["'b'", "at most 3"], "'a'"),
        ({"length": 5, "constraints": {"required": ["a", "a", "c"], "max_uses": 1}}, ["'a' included 2 times"], "'c'"),
    ],
)
def test_a_clash_is_named_and_nothing_else(request_, named, spared):
    with pytest.raises(cogdx.InputError, match="No blueprint") as refusal:
        cogdx.blueprint(combinations=RULE, **request_)
    assert all(words in refusal.value.detail for words in named)
    assert spared not in refusal.value.detail


@pytest.mark.parametrize(
    ("request_", "field"),
    [
        ({"length": None}, "length"),
        ({"length": 201}, "length"),
        ({"combinations": None}, "candidates"),
        ({"candidates": [[1, 0], [0, 1]]}, "combinations"),
        ({"combinations": None, "candidates": [[1, 0], [0, 0]]}, "candidates"),
        ({"combinations": {**RULE, "forbidden": [["a", "z"]]}}, "combinations.forbidden"),
        ({"combinations": {"attributes": ["a", "a"]}}, "combinations.attributes"),
        (
            {"combinations": {"attributes": list("abcdefghijklmnop"), "max_attributes": 9}},
            "combinations.max_attributes",
        ),
        ({"combinations": None, "bank": bank_of(20, 3, 1), "items": {"rule": "dina"}}, "items"),
        ({"combinations": None, "bank": bank_of(20, 3, 1), "length": 21}, "bank"),
        ({"items": {"rule": "rrum", "pi": 1.5, "r": 0.2}}, "items.pi"),
        ({"items": {"rule": "dina", "guess": 0.6, "slip": 0.5}}, "items"),
        ({"items": {"guess": 0.8, "slip": 0.9}}, "items"),
        ({"items": {"hierarchy": [["a", "z"]]}}, "items.hierarchy"),
        ({"profiles": {"01": 1}}, "profiles.01"),
        ({"use": ["z"]}, "use"),
        ({"minutes": 10}, "item_minutes"),
        ({"item_minutes": [1, 2]}, "item_minutes"),
        ({"item_minutes": {"a": 1}}, "item_minutes"),
        ({"objective": "weighted"}, "attribute_weights"),
        ({"attribute_weights": {"z": 1}}, "attribute_weights"),
        ({"attribute_weights": dict.fromkeys("abc", 0)}, "attribute_weights"),
        ({"constraints": {"required": ["z"]}}, "constraints.required"),
        ({"constraints": {"mix": {"1": [3, 2]}}}, "constraints.mix.1"),
        ({"draws": 10}, "draws"),
        ({"method": "paper", "target": 0.9}, "target"),
        ({"method": "paper", "draws": 100_000, "persons": 100_000}, "draws"),
    ],
)
def test_a_bad_request_names_its_field(request_, field):
    with pytest.raises(cogdx.InputError) as refusal:
        cogdx.blueprint(**{"combinations": RULE, "length": 9, **request_})
    assert refusal.value.field == field


def test_a_test_of_ones_own_is_told_which_limits_it_breaks():
    limits = {"constraints": {"mix": {3: 0}}, "minutes": 10, "item_minutes": [1, 2, 3]}
    result = cogdx.blueprint(combinations=RULE, method="evaluate", **limits).to_dict()
    assert result["minutes"] == 12
    assert result["warnings"] == [
        "The test does not have at most 10 minutes (minutes) and 0 items of 3 attributes (constraints.mix)."
    ]


def test_parameters_that_are_drawn_are_pointed_out():
    result = cogdx.blueprint(combinations=RULE, method="evaluate", items={"main": 3}).to_dict()
    assert "drawn at random" in result["warnings"][0]


def test_a_bank_may_be_named_as_a_fit_and_its_reversed_items_are_pointed_out():
    bank = bank_of(9, 3, 1)
    coefficients = bank.coefficients.copy()
    first, *effects = bank.design.items[1].columns
    coefficients[first], coefficients[effects] = -0.2, -1
    sound, faulty = (
        cogdx.blueprint(bank={"fit": each}, method="evaluate").to_dict()
        for each in (bank, replace(bank, coefficients=coefficients))
    )
    assert sound == cogdx.blueprint(bank=bank, method="evaluate").to_dict()
    (warning,) = set(faulty["warnings"]) - set(sound["warnings"])
    assert "with all on 'i2'." in warning


def test_an_item_is_not_reversed_because_its_masters_seldom_stop_at_a_middle_score():
    candidates = {"attributes": ["a"], "items": {"i1": [[1], [1]]}}
    items = {"link": "adjacent", "probabilities": {"i1": {"0": [0.4, 0.5, 0.1], "1": [0.05, 0.05, 0.9]}}}
    result = cogdx.blueprint(candidates=candidates, items=items, method="evaluate").to_dict()
    assert result["accuracy"]["attributes"]["a"] == pytest.approx(0.9)


def test_a_copy_never_takes_another_candidates_name():
    candidates = {"attributes": ["a"], "items": {"x": [1], "x (2)": [1]}}
    pool = slow.problem_of(candidates=candidates, length=3).pool
    assert pool.items_of(np.array([3, 2])) == {"x": 0, "x (3)": 0, "x (4)": 0, "x (2)": 1, "x (2) (2)": 1}


def test_the_page_and_the_tables_show_a_graded_blueprint_and_keep_names_as_text():
    rule = {"attributes": ["<b>", "item"], "top_score": 2}
    result = cogdx.blueprint(combinations=rule, length=5, method="paper", draws=3, persons=50)
    assert list(result.tables["q_matrix"]) == ["item", "category", "<b>", "item (attribute)"]
    assert len(result.tables["q_matrix"]) == 10
    page = result.to_html()
    assert "<b>" not in page
    assert page.count('<div class="plot"') == 3
    assert all(title in page for title in ("Q-matrix", "Accuracy by attribute", "against test length", "random draws"))
