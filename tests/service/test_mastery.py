"""An assessment as the record: a person now and before, everybody, and groups."""

import itertools
from dataclasses import replace

import numpy as np
import pytest

from cogdx.io import document
from cogdx.model.transitions import Pooled
from tests.live.worlds import Q_MATRIX, truth
from tests.service.platforms import Assessment, event, ok, one
from tests.service.server import problem

ADD, CARRY = ("i1", "i4", "i7", "i10"), ("i2", "i5", "i8", "i11")


def sitting(person, items, score, attempt=None, at=None):
    return [event(person, item, score, attempt, at) for item in items]


def put_group(test, name, persons):
    return test.client.put(f"{test.path}/groups/{name}", json={"persons": persons})


@pytest.fixture
def test(server):
    return Assessment(server).live(truth())


def test_a_person_of_one_attempt_is_as_a_score_gives_them(test):
    answers = {"i1": 1, "i2": 0, "i13": 1}
    test.answer("a/b", answers, answered_at="2026-03-02")
    (score,), person = test.post("/scores", responses=one("a/b", answers))["profiles"], test.get("/persons/a/b")
    for name, value in score.items():
        assert person[name] == (pytest.approx(value) if name in ("mastery", "map_probability", "person_fit") else value)
    (entry,) = person["history"]
    assert (entry["attempt"], entry["answers"], entry["started_at"][:10]) == ("1", 3, "2026-03-02")
    assert "'nobody'" in problem(test.client.get(f"{test.path}/persons/nobody"), 404, "not-found")
    problem(test.client.get(f"{test.path}/persons/a%00"), 404, "not-found")


def filtered(calibration, rates, attempts):
    """Each attribute's mastery after each attempt, by the forward recursion over whole profiles."""
    step, belief, found = np.kron(rates[2], np.kron(rates[1], rates[0])), calibration.weights[0], []
    digits = np.arange(8)[:, None] >> np.arange(3) & 1
    for answers in attempts:
        for item, score in answers.items():
            needed = np.flatnonzero(Q_MATRIX["items"][item])
            table = calibration.probabilities[list(Q_MATRIX["items"]).index(item)]
            belief = belief * table[digits[:, needed] @ 2 ** np.arange(len(needed)), score]
        found.append(belief @ digits / belief.sum())
        belief = belief @ step
    return np.array(found)


def test_present_mastery_follows_the_attempts_through_the_transitions(server):
    rates = np.array([[[1 - gain, gain], [loss, 1 - loss]] for gain, loss in ((0.3, 0.02), (0.1, 0.05), (0.2, 0.1))])
    calibration = replace(truth(), transitions=Pooled((2, 2, 2), (0, 0, 0), (), rates[None, None]))
    attempts = [{"i1": 1, "i4": 1, "i7": 1}, {"i2": 0, "i13": 0}, {"i2": 1, "i5": 1}]
    linked, apart = (Assessment(server, link_attempts=link).live(calibration) for link in (True, False))
    for number in (2, 0, 1):
        reply = linked.answer("ann", attempts[number], attempt=number + 1)
        apart.answer("ann", attempts[number], attempt=number + 1)
    person = linked.get("/persons/ann")
    found = [list(entry["mastery"].values()) for entry in person["history"]]
    assert found == pytest.approx(filtered(calibration, rates, attempts), abs=1e-6)
    assert [entry["profile"] for entry in person["history"]] == ["1??", "10?", "11?"]
    assert (person["mastery"], person["profile"]) == (person["history"][2]["mastery"], "11?")
    assert reply["profiles"][0]["mastery"] == person["history"][1]["mastery"]

    found = [list(entry["mastery"].values()) for entry in apart.get("/persons/ann")["history"]]
    assert found == pytest.approx(np.vstack([filtered(calibration, rates, [each]) for each in attempts]), abs=1e-6)
    assert apart.get("/persons/ann")["profile"] == "?1?"


def test_earlier_attempts_count_before_any_transitions_are_learned(test):
    test.send(sitting("ann", ADD, 1, 1) + sitting("ann", CARRY, 0, 2))
    assert test.get("/persons/ann")["profile"] == "10?"


@pytest.mark.parametrize(
    ("sent", "order"),
    [
        ([("spring", "2026-04-01"), ("autumn", "2025-10-01"), ("winter", "2026-01-01")], "autumn winter spring"),
        ([(17, "2026-04-01"), (8812, "2025-10-01")], "8812 17"),
        ([(10, None), (2, None), (1, None)], "1 2 10"),
        ([("week 10", "2026-04-01"), ("week 2", "2026-04-01")], "week 2 week 10"),
        ([("pre", None), ("post", None), ("pre", None)], "pre post"),
    ],
)
def test_attempts_are_in_the_order_in_which_they_were_made(test, sent, order):
    for attempt, at in sent:
        test.send(sitting("ann", ADD, 1, attempt, at))
    copy = Assessment(test.client).live(truth())
    ok(copy.upload(test.client.get(f"{test.path}/responses.csv").content))
    for each in (test, copy):
        assert " ".join(entry["attempt"] for entry in each.get("/persons/ann")["history"]) == order


@pytest.mark.parametrize("dating", [{}, {"answered_at": "2026-03-02"}])
@pytest.mark.parametrize(
    ("sent", "read", "order"),
    [
        ("post pre", {}, "pre post"),
        ("winter spring", {}, "winter spring"),
        (
            "spring winter fall",
            {"occasion": "attempt", "occasions": ["fall", "winter", "spring"]},
            "fall winter spring",
        ),
    ],
)
def test_attempts_of_one_time_are_not_put_in_the_order_of_the_alphabet(server, test, dating, sent, read, order):
    log = "id,attempt,i1\n" + "\n".join(f"ann,{name},1" for name in sent.split())
    ok(test.upload(log, read=read, **dating))
    assert ok(test.upload(log, read=read, **dating))["changed"] == 0
    copy = Assessment(server).live(truth())
    ok(copy.upload(server.get(f"{test.path}/responses.csv").text))
    for each in (test, copy):
        assert [entry["attempt"] for entry in each.get("/persons/ann")["history"]] == order.split()


def test_a_pre_test_comes_before_a_post_test_of_the_same_day(test):
    for name in ("post", "pre"):
        test.send([event("ann", "i1", 1, name, "2026-03-02")])
    assert [entry["attempt"] for entry in test.get("/persons/ann")["history"]] == ["pre", "post"]


def test_everybody_is_listed_once_in_pages_and_as_csv(test):
    ids = ["=1+1", "a b&c", *(f"p{n:02}" for n in range(9))]
    test.send([event(id, item, n % 2, attempt) for n, id in enumerate(ids) for attempt in (1, 2) for item in ADD])
    listed, path = [], f"{test.path}/persons?limit=2"
    while path:
        page = ok(test.client.get(path))
        listed, path = listed + page["profiles"], page["next"]
    assert sorted(each["person"] for each in listed) == ids
    assert {(each["attempt"], each["profile"]) for each in listed} == {("2", "0??"), ("2", "1??")}
    table = test.table("/persons", format="csv")
    assert table == test.table("/persons.csv")
    assert [float(row["mastery_add"]) for row in table] == [each["mastery"]["add"] for each in listed]
    assert "'=1+1" in [row["person"] for row in table] and {row["master_carry"] for row in table} == {""}
    assert [each["person"] for each in test.get("/persons?person=a b%26c")["profiles"]] == ["a b&c"]


def test_a_group_says_nothing_of_a_person_on_a_skill_that_they_never_met(test):
    test.send(sitting("ann", ADD, 1) + sitting("ann", CARRY, 0) + sitting("bo", ADD, 0) + sitting("other", ADD, 0))
    assert ok(put_group(test, "7/B", ["new", "bo", "ann", "bo"]), 201)["size"] == 3
    group, profiles = test.get("/groups/7/B"), test.get("/persons?group=7/B")["profiles"]
    assert group["persons"] == [each["person"] for each in profiles] == ["ann", "bo", "new"]
    add, carry, borrow = group["attributes"]
    assert (add["not_yet"], add["mastered"], add["assessed"], add["by_level"]) == (["bo"], ["ann"], 2, [1, 1])
    assert add["mastery"] == pytest.approx((profiles[0]["mastery"]["add"] + profiles[1]["mastery"]["add"]) / 2)
    assert (carry["not_yet"], carry["mastered"]) == (["ann"], [])
    assert (borrow["mastery"], borrow["not_yet"], borrow["mastered"]) == (None, [], [])
    new = test.get("/persons/new")
    assert (new["profile"], new["no_answers"], new["history"], new["groups"]) == ("???", True, [], ["7/B"])
    assert {row["id"] for row in test.table("/responses.csv", group="7/B")} == {"ann", "bo"}
    assert {row["id"] for row in test.table("/responses.csv", person="bo")} == {"bo"}

    # Nor is an excluded answer evidence.
    for item in CARRY:
        test.post("/exclusions", 201, item=item)
    assert test.get("/groups/7/B")["attributes"][1]["not_yet"] == []


@pytest.mark.parametrize(("attributes", "levels"), [(2, 3), (20, 2), (20, 3)])
def test_a_learning_class_is_followed_with_levels_and_with_many_attributes(server, attributes, levels):
    """Each sitting has six items on each of two attributes. The last sitting leaves out the first attribute."""
    rng, names = np.random.default_rng(1), [f"s{k}" for k in range(attributes)]
    q_matrix = {"attributes": names, "items": {f"{name}.{j}": [name] for name in names for j in range(6)}}
    test, held = Assessment(server, q_matrix=q_matrix, model={"levels": levels}), rng.integers(levels, size=(200, 2))
    for attempt, met in enumerate([(0, 1), (0, 1), (1,)]):
        right = rng.random((200, 2, 6)) < 0.05 + 0.9 * held[..., None] / (levels - 1)
        cells = itertools.product(range(200), met, range(6))
        test.send([event(p, f"s{k}.{j}", int(right[p, k, j]), attempt) for p, k, j in cells], profiles=False)
        held = np.minimum(held + (rng.random(held.shape) < 0.2) * (attempt < 2), levels - 1)
    ok(server.put(f"{test.path}/live", json={"calibration": test.run()["calibration"]}))
    ok(put_group(test, "all", list(range(200))), 201)
    profiles = {int(each["person"]): each["profile"] for each in test.get("/persons?limit=200")["profiles"]}
    assert {profile[2:] for profile in profiles.values()} == {"?" * (attributes - 2)}
    calls = np.array([list(map(int, profiles[p][:2])) for p in range(200)])
    assert ((calls == held).mean(axis=0) > 0.7).all()
    first, _, *unmet = test.get("/groups/all")["attributes"]
    assert first["by_level"] == np.bincount(calls[:, 0], minlength=levels).tolist()
    assert sorted(map(int, first["not_yet"])) == np.flatnonzero(calls[:, 0] < levels - 1).tolist()
    assert all(each["assessed"] == 0 and not each["not_yet"] for each in unmet)
    assert [row["profile"] for row in test.table("/persons.csv", person=7)] == [profiles[7]]
    assert len(test.send([event(p, "s1.0", 1, 3) for p in range(30)], next_items=1)["profiles"]) == 30


def test_no_reply_follows_more_attempts_than_it_can_in_good_time(server):
    names = [f"s{k}" for k in range(16)]
    q_matrix = {"attributes": names, "items": {name: [name] for name in names}}
    model = {"version": 1, "q_matrix": q_matrix, "model": {"rule": "dina"}, "guess": 0.2, "slip": 0.1}
    test = Assessment(server, q_matrix=q_matrix).live(document.load(model))
    test.send([event("bo", "s0", 1, attempt) for attempt in range(5000)], profiles=False)
    reply = test.send([event("ann", "s0", 1), event("bo", "s1", 1)])
    assert (reply["changed"], reply["profiles"]) == (2, None) and "are stored" in reply["warnings"][0]
    page = test.get("/persons")
    assert [each["person"] for each in page["profiles"]] == ["ann"] and "after=ann" in page["next"]
    ok(put_group(test, "both", ["ann", "bo"]), 201)
    assert "/persons.csv" in server.get(f"{test.path}/groups/both").json()["detail"]


def test_a_long_history_comes_in_pages_from_the_latest_back(server, test):
    test.send([event("ann", "i1", attempt % 2, attempt) for attempt in range(1, 1006)], profiles=False)
    latest = test.get("/persons/ann")
    earliest = ok(server.get(latest["earlier"]))
    assert [int(each["attempt"]) for each in earliest["history"] + latest["history"]] == list(range(1, 1006))
    assert (len(latest["history"]), earliest["earlier"]) == (1000, None)
    assert earliest["mastery"] == latest["mastery"] == latest["history"][-1]["mastery"]
    assert test.get("/persons/ann?offset=2000")["history"] == []


def test_rosters_are_replaced_listed_and_deleted(server):
    test = Assessment(server)
    for name in ("b", "a", "c"):
        ok(put_group(test, name, [1, "2"]), 201)
    ok(put_group(test, "a", []))
    first = test.get("/groups?limit=2")
    assert [(each["name"], each["size"]) for each in first["groups"]] == [("a", 0), ("b", 2)]
    assert [each["name"] for each in ok(server.get(first["next"]))["groups"]] == ["c"]
    assert test.get("/groups/b") == {"name": "b", "persons": ["1", "2"], "calibration": None, "attributes": []}
    for path in ("/persons", "/persons.csv", "/persons/1"):
        assert "no live calibration" in problem(server.get(test.path + path), 409, "conflict")
    test.live(truth())
    assert test.get("/groups/a")["attributes"][0]["mastery"] is None
    assert server.get(f"{test.path}/persons.csv?group=a").text.startswith("person,mastery_add,")
    for persons in ([""], [None], "ann", ["a\0"]):
        problem(put_group(test, "b", persons), 422, "invalid-input")
    problem(put_group(test, "b", list(range(20_001))), 422, "limit-exceeded")
    assert server.delete(f"{test.path}/groups/b").status_code == 204
    for path in ("/groups/b", "/persons?group=b", "/persons.csv?group=b", "/responses.csv?group=b"):
        assert "no group 'b'" in problem(server.get(test.path + path), 404, "not-found")
    assert server.delete(test.path).status_code == 204


def test_a_key_that_may_append_can_read_nobody(start):
    server = start(only=["api"])
    test, stranger = Assessment(server.client(server.new_key())).live(truth()), server.client(server.new_key("other"))
    ok(put_group(test, "7B", ["ann"]), 201)
    dataset = test.client.submit("datasets", files={"file": ("r.csv", "id,i1\nbo,1\n")})
    client = server.client(server.command("keys", "create", "--scope", "append").stdout.strip())
    assert ok(client.post(f"{test.path}/responses", json={"events": sitting("ann", ADD, 1)}))["changed"] == 1
    (alone,) = ok(client.post(f"{test.path}/scores", json={"responses": one("ann", {"i1": 1})}))["profiles"]
    again = {"events": [{"person": "ann", "item": "i1", "score": 1, "attempt": "later"}]}
    (told,), (whole,) = (
        ok(each.post(f"{test.path}/responses", json=again))["profiles"] for each in (client, test.client)
    )
    assert told["mastery"] == alone["mastery"] != whole["mastery"]
    for path in ("", "/persons", "/persons/ann", "/persons.csv", "/responses.csv", "/groups", "/groups/7B"):
        problem(client.get(test.path + path), 403, "forbidden")
        problem(stranger.get(test.path + path), 404, "not-found")
    for reply in (
        client.post(f"{test.path}/responses", json={"responses": {"dataset": dataset}}),
        client.put(f"{test.path}/groups/7B", json={"persons": []}),
        client.post(f"{test.path}/calibrations"),
        client.delete("/v1/persons/ann"),
    ):
        problem(reply, 403, "forbidden")
