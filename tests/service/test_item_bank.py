"""An assessment's items through the year: excluded, retired, new, and on an attribute that is added."""

from collections import Counter
from dataclasses import replace

import pytest

from cogdx.io import document
from tests.live.worlds import Q_MATRIX, draw, form, truth
from tests.service.platforms import Assessment, ok, one
from tests.service.server import problem

ON_ADDING = {"i1": 1, "i4": 1, "i7": 1}


def with_model(server, **definition):
    test = Assessment(server, **definition)
    model = ok(server.post("/v1/models", json=document.dump(truth())), 201)["id"]
    ok(server.put(f"{test.path}/live", json={"fit": model}))
    return test


def without(*retired):
    return Q_MATRIX | {"items": {name: q for name, q in Q_MATRIX["items"].items() if name not in retired}}


def with_items(**new):
    return Q_MATRIX | {"items": Q_MATRIX["items"] | new}


def answers_to(items, rng):
    sample = draw(truth(), 500, rng)
    return form(replace(sample, responses=sample.responses.select(items)))


def adding(reply):
    return reply["profiles"][0]["mastery"]["add"]


def offered(test, persons, count, answers=(("i2", 1),)):
    responses = one("", dict(answers))
    responses |= {"persons": [f"p{n}" for n in range(persons)], "scores": responses["scores"] * persons}
    return [
        profile["next_items"] for profile in test.post("/scores", responses=responses, next_items=count)["profiles"]
    ]


def test_an_excluded_answer_does_not_count_in_a_score(server):
    test = with_model(server)
    fair = adding(test.post("/scores", responses=one("ann", {"i4": 1})))
    unfair = adding(test.answer("ann", {"i1": 0, "i4": 1}, answered_at="2026-03-02"))
    assert unfair < fair - 0.2
    exclusion = test.post("/exclusions", 201, item="i1", to="2026-03-02")
    assert adding(test.answer("ann", {"i4": 1}, answered_at="2026-03-02")) == pytest.approx(fair)
    assert adding(test.answer("bob", {"i1": 0, "i4": 1}, answered_at="2026-03-03")) == pytest.approx(unfair)
    server.delete(f"{test.path}/exclusions/{exclusion['id']}")
    assert adding(test.answer("ann", {"i4": 1}, answered_at="2026-03-02")) == pytest.approx(unfair)


def test_an_item_that_is_excluded_at_present_is_neither_counted_nor_offered(server):
    test = with_model(server)
    test.post("/exclusions", 201, item="i1", **{"from": "2026-03-02"})
    reply = test.post("/scores", responses=one("ann", {"i1": 0, "i4": 1}), next_items=20)
    assert reply["profiles"] == test.post("/scores", responses=one("ann", {"i4": 1}), next_items=20)["profiles"]
    assert "'i1'" in reply["warnings"][0]
    assert {each["item"] for each in reply["profiles"][0]["next_items"]} == Q_MATRIX["items"].keys() - {"i1", "i4"}


def test_a_retired_item_is_accepted_and_counted_but_not_offered(server):
    test = Assessment(server)
    test.night()
    test.run()
    earned = adding(test.answer("ann", ON_ADDING))
    for _ in range(2):
        shown = ok(test.change(q_matrix=without(*ON_ADDING)))
    assert (shown["retired"], list(shown["q_matrix"]["items"])) == (list(ON_ADDING), list(without(*ON_ADDING)["items"]))
    assert adding(test.answer("ann", {"i2": None})) == earned > 0.98
    assert test.run()["status"] == "live"
    for reply in (test.answer("late", ON_ADDING), test.post("/scores", responses=one("late", ON_ADDING))):
        assert (adding(reply), reply["warnings"]) == (pytest.approx(earned, abs=0.005), [])
    assert {each["item"] for each in offered(test, 1, 20)[0]} == Q_MATRIX["items"].keys() - {"i2", *ON_ADDING}
    assert ok(test.change())["retired"] == [] and len(offered(test, 1, 20)[0]) == 19


def test_a_retired_item_keeps_its_key_and_its_model(server):
    test = with_model(server, read={"key": {"i1": "A", "i2": "B"}}, model={"items": {"i1": {"rule": "dina"}}})
    shown = ok(test.change(q_matrix=without("i1"), read={"key": {"i2": "B"}}, model={}))
    assert shown["read"] == {"key": {"i2": "B"}}
    late = test.post("/responses", responses={"items": ["i1"], "persons": ["ann"], "answers": [["A"]]})
    assert adding(late) == adding(test.post("/scores", responses=one("ann", {"i1": 1})))
    test.night()
    assert {item["name"]: item["model"]["rule"] for item in test.run()["items"]}["i1"] == "dina"


def test_new_items_are_seeded_in_their_share(server):
    test, bank = with_model(server), with_items(n1=[1, 0, 0], n2=[0, 1, 0], n3=[0, 0, 1])
    ok(test.change(q_matrix=bank))
    first = Counter(each["item"] for (each,) in offered(test, 2000, 1, {"n3": 1}))
    assert (first["n1"], first["n2"], first["n3"]) == (pytest.approx(100, abs=50), pytest.approx(100, abs=50), 0)
    (everything,) = offered(test, 1, 100)
    assert {each["item"] for each in everything if each["information"] is None} == {"n1", "n2", "n3"}
    assert len(everything) == 22
    ok(test.change(q_matrix=bank, serving={"seed_share": 0}))
    assert len(offered(test, 1, 100)[0]) == 19


def test_no_item_is_offered_to_more_than_its_share_of_persons(server):
    test = with_model(server)
    assert len({each["item"] for (each,) in offered(test, 100, 1)}) == 1
    ok(test.change(serving={"max_exposure": 0.3}))
    lists = offered(test, 2000, 3)
    exposures = Counter(each["item"] for own in lists for each in own)
    assert max(exposures.values()) == pytest.approx(0.3 * 2000, abs=70)
    # Asking again, or for more, brings a person no other items.
    assert [own[:3] for own in offered(test, 2000, 20)] == lists
    unnamed = {"responses": {"items": ["i1"], "scores": [[1]]}, "next_items": 1}
    assert "ids" in problem(server.post(f"{test.path}/scores", json=unnamed), 422, "invalid-input")


def test_a_new_item_goes_live_only_on_enough_answers_and_with_the_right_key(server):
    test = Assessment(server, q_matrix=without("i1"))
    test.post("/responses", responses=answers_to(without("i1")["items"], test.rng))
    test.run()
    ok(test.change(q_matrix=Q_MATRIX))
    test.answer("ann", {"i1": 1}), test.answer("bob", {"i1": 0})
    waiting = test.run()
    assert (waiting["status"], waiting["waiting"], len(waiting["items"])) == ("live", ["i1"], 19)
    assert {each["item"]: each["information"] for each in offered(test, 1, 20)[0]}["i1"] is None
    test.night(100, reverse="i1", answered_at="2026-03-02")
    assert [(each["gate"], each["item"]) for each in test.run()["reasons"]] == [("mis_keyed", "i1")]
    test.post("/exclusions", 201, item="i1", to="2026-03-02")
    test.night(100)
    joined = test.run()
    assert (joined["status"], joined["drift"]["new_items"], joined["waiting"]) == ("live", ["i1"], [])


def test_an_attribute_is_added_in_mid_year(server):
    items = {name: q[:2] for name, q in Q_MATRIX["items"].items() if not q[2]}
    test = Assessment(server, q_matrix={"attributes": ["add", "carry"], "items": items})
    test.post("/responses", responses=answers_to(items, test.rng))
    test.run()
    cuts = {"add": 0.6, "borrow": 0.7}
    ok(test.change(q_matrix=Q_MATRIX, thresholds=cuts))
    ann = {"i1": 1, "i4": 1, "i3": 1, "i6": 1}
    assert test.answer("ann", ann, thresholds=cuts)["profiles"][0]["profile"] == "1?"
    assert test.run()["status"] == "live"
    assert test.post("/scores", responses=one("ann", ann))["profiles"][0]["profile"] == "1??"
    test.night()
    result = test.run()
    assert (result["status"], result["drift"]["drifted"], len(result["items"])) == ("live", [], 20)
    assert result["attributes"][2]["mastery"] == pytest.approx(0.5, abs=0.06)
    assert test.post("/scores", responses=one("ann", ann))["profiles"][0]["profile"] == "1?1"
    ok(server.put(f"{test.path}/live", json={"calibration": 1}))
    assert test.post("/scores", responses=one("ann", ann))["profiles"][0]["profile"] == "1?"
    assert "after them" in problem(test.change(), 409, "conflict")


def test_a_blank_on_a_retired_item_is_not_a_wrong_answer(server):
    test = with_model(server, read={"blank": "wrong"})
    ok(test.change(q_matrix=without("i1")))
    for route in ("/responses", "/scores"):
        (ann,) = test.post(route, responses=one("ann", {"i1": None, "i2": None}))["profiles"]
        assert ann["answered"] == {"add": 0, "carry": 1, "borrow": 0}


def test_all_the_items_of_an_attribute_may_retire(server):
    others = without(*[name for name, q in Q_MATRIX["items"].items() if q[0]])
    refused = server.put("/v1/assessments/unmeasured", json={"q_matrix": others})
    assert "'add'" in problem(refused, 422, "invalid-input")
    test = with_model(server)
    earned = adding(test.answer("ann", ON_ADDING))
    ok(test.change(q_matrix=others))
    assert test.get("/persons/ann")["mastery"]["add"] == earned
    assert len(offered(test, 1, 20)[0]) == len(others["items"]) - 1
