"""Assessments past exact inference, with ten answers to an item, and with levels."""

import pandas as pd
import pytest

from tests.curriculum.item_bank import Bank, reversed_key, send
from tests.live.worlds import Q_MATRIX
from tests.service.platforms import Assessment, ok, one
from tests.service.server import problem


@pytest.mark.parametrize(("attributes", "levels"), [(30, 2), (12, 3)])
def test_the_gates_pass_learning_and_a_stronger_intake_and_hold_a_reversed_key(server, attributes, levels):
    bank = Bank(attributes, 30, levels)
    test, pupils = Assessment(server, **bank.definition()), attributes * 8
    send(test, bank.answers(pupils))
    assert test.run()["status"] == "live"
    send(test, bank.answers(pupils // 4, ability=1))
    assert test.run()["reasons"] == []
    send(test, bank.answers_after_learning(pupils // 2), attempt=2)
    assert test.run()["reasons"] == []
    (ann,) = test.answer("ann", {"i0": 1, "i1": 1, "i2": 1}, next_items=3)["profiles"]
    assert (len(ann["profile"]), ann["profile"][0], len(ann["next_items"])) == (attributes, str(levels - 1), 3)
    send(test, pd.concat([bank.answers(pupils // 10), reversed_key(bank.answers(200, homework=7), 7)]))
    assert [each["item"] for each in test.run()["reasons"] if each["item"]] == ["i7"]


def test_an_assessment_may_gain_an_attribute_and_change_to_approximate_inference(server):
    bank = Bank(9, 6)
    table, whole = bank.answers(300), bank.definition()["q_matrix"]
    items = {name: needs for name, needs in whole["items"].items() if "s8" not in needs}
    q_matrix = {"attributes": whole["attributes"][:8], "items": items}
    test = Assessment(server, q_matrix=q_matrix)
    send(test, table[table["item"].isin(items)])
    first = test.run()
    ok(test.change(q_matrix=whole, estimation={"inference": "approximate"}))
    send(test, table[~table["item"].isin(items)])
    second = test.run()
    assert [each["estimation"]["inference"] for each in (first, second)] == ["exact", "approximate"]
    assert (len(second["attributes"]), second["drift"]["drifted"]) == (9, [])


def test_a_hierarchy_past_exact_inference_keeps_attempts_strangers(server):
    bank = Bank(20, 10)
    test = Assessment(server, **bank.definition(), model={"hierarchy": [["s0", "s1"]]})
    send(test, bank.answers(200))
    test.run()
    send(test, bank.answers_after_learning(100), attempt=2)
    assert test.run()["persons"] == 300
    assert test.answer("p0", {"i0": 1}, attempt=3, next_items=1)["profiles"][0]["next_items"]


def test_attributes_may_be_given_more_levels(server):
    test = Assessment(server)
    test.night()
    test.run()
    ok(test.change(model={"levels": 3}))
    assert test.run()["status"] == "live"
    assert test.post("/scores", responses=one("ann", {"i1": 1, "i4": 1, "i7": 1}))["profiles"][0]["profile"] == "2??"


@pytest.mark.parametrize("model", [{"transitions": "markov"}, {"structure": "loglinear", "levels": 9}])
def test_a_model_that_no_run_could_fit_is_refused_with_the_definition(server, model):
    q_matrix = Bank(6, 1).definition()["q_matrix"] if "levels" in model else Q_MATRIX
    reply = server.put("/v1/assessments/unfit", json={"q_matrix": q_matrix, "model": model})
    problem(reply, 422, "invalid-input")
    assert reply.json()["field"] == f"model.{next(iter(model))}"
