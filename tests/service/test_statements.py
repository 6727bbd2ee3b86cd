"""xAPI statements. The rules are those of version 1.0.3, Part Two for a statement and Part Three for its request."""

import itertools
import uuid

import pytest

from tests.live.worlds import truth
from tests.service.platforms import Assessment, ok
from tests.service.server import problem

VERSION = {"X-Experience-API-Version": "1.0.3"}
VERBS, SITE = "http://adlnet.gov/expapi/verbs/", "https://school.example"
AGENT = {"account": {"homePage": SITE, "name": "ann"}}
REGISTRATION = "0c6f6c5e-5d0b-4f6e-9a57-2f2f0d6a1b11"


def statement(item="i1", verb="answered", at="2026-03-02T09:30:00Z", **more):
    return {
        "id": str(uuid.uuid4()),
        "actor": AGENT,
        "verb": {"id": VERBS + verb, "display": {"en-GB": verb}},
        "object": {"id": f"{SITE}/items/{item}"},
        "result": {"success": True},
        **({"timestamp": at} if at else {}),
        **more,
    }


def voiding(target):
    return statement(verb="voided", object={"objectType": "StatementRef", "id": target["id"].upper()})


def post(test, statements):
    return test.client.post(f"{test.path}/statements", json=statements, headers=VERSION)


def test_statements_become_answers(server):
    test = Assessment(server, read={"key": {"i2": "a[,]b"}, "top_score": {"i3": 2, "i4": 4}})
    several = {"id": f"{SITE}/quiz#i2", "definition": {"interactionType": "choice", "choices": [{"id": "a"}]}}
    sent = [
        statement(context={"registration": REGISTRATION.upper()}, at="2026-03-01T10:00:00.250+01:00"),
        statement(object=several, result={"response": "b[,]a", "success": False, "duration": "PT1M2.5S"}),
        statement("i3", result={"score": {"raw": 15, "min": 10, "max": 20}}),
        statement("i4", result={"score": {"scaled": 0.75}}),
        statement("i5", "failed", result={"success": False}, actor={"mbox": "mailto:Bo@School.Example"}),
        statement("quiz", "passed"),
        statement("i6", "attempted", result={"extensions": {f"{SITE}/note": None}}),
        statement("i6", "commented", object={"objectType": "Agent", **AGENT}),
    ]
    reply = post(test, sent)
    assert (ok(reply), reply.headers["X-Experience-API-Version"]) == ([each["id"] for each in sent], "1.0.3")
    assert set(test.stored("id", "attempt", "item", "score", "answer")) == {
        ("ann", REGISTRATION, "i1", "1", ""),
        ("ann", "2026-03-02", "i2", "1", "a[,]b"),
        ("ann", "2026-03-02", "i3", "1", ""),
        ("ann", "2026-03-02", "i4", "3", ""),
        ("Bo@school.example", "2026-03-02", "i5", "0", ""),
    }
    assert ("i1", "2026-03-01T09:00:00.250Z") in test.stored("item", "answered_at")
    again = test.post("/responses", statements=sent)
    assert (again["changed"], again["warnings"]) == (0, ["Left out, as holding no answer to an item: 3 statements."])


def test_a_request_follows_the_statement_resource(server):
    test, lone = Assessment(server).live(truth()), statement()
    path, id = f"{test.path}/statements", lone.pop("id")
    for headers in ({}, {"X-Experience-API-Version": "0.95"}, {"X-Experience-API-Version": "1.1.0"}):
        assert "X-Experience-API-Version" in problem(server.post(path, json=lone, headers=headers), 400, "bad-request")
    assert server.put(path, params={"statementId": id}, json=lone, headers=VERSION).status_code == 204
    problem(server.put(path, params={"statementId": id}, json=statement(), headers=VERSION), 400, "bad-request")
    assert "Two statements" in problem(post(test, [lone | {"id": id}] * 2), 400, "bad-request")
    assert uuid.UUID(*ok(post(test, lone))) and ok(post(test, [])) == []
    # A known id changes nothing, though this one would be the latest.
    ok(post(test, statement(at=None, id=id, result={"success": False})))
    assert test.post("/responses", statements=statement("i4"))["profiles"][0]["profile"] == "1??"
    assert test.stored("item", "score") == [("i1", "1"), ("i4", "1")]


def test_a_voided_statement_does_not_count_in_whatever_order_they_come(server):
    first, second = statement(result={"success": False}), statement(at="2026-03-02T09:31:00Z")
    for order in itertools.permutations([first, second, voiding(second)]):
        apart, together = Assessment(server), Assessment(server)
        for each in (*order, *order):
            ok(post(apart, each))
        ok(post(together, order))
        assert apart.stored("score") == together.stored("score") == [("0",)]
    ok(post(apart, voiding(first)))
    assert apart.get()["attempts"] == 0


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"id": "17"}, "statements[1].id"),
        ({"Verb": {}}, "unknown field `Verb`"),
        ({"context": None}, "got `null`"),
        ({"actor": {"name": "Ann"}}, "exactly one"),
        ({"actor": {**AGENT, "mbox": "mailto:a@b.example"}}, "exactly one"),
        ({"actor": {"mbox": "a@b.example"}}, "actor.mbox"),
        ({"actor": {"objectType": "Group", "member": [AGENT]}}, "one person's"),
        ({"verb": {"id": "answered"}}, "verb.id"),
        ({"verb": {"id": VERBS + "voided"}}, "StatementRef"),
        ({"object": {"id": "i1"}}, "object.id"),
        ({"object": {"objectType": "activity", "id": SITE}}, "objectType"),
        ({"object": {"id": f"{SITE}/i1", "definition": {"choices": [{"id": "a"}]}}}, "interactionType"),
        ({"object": {"id": f"{SITE}/I1"}}, "Did you mean 'i1'?"),
        ({"result": {"success": "true"}}, "result.success"),
        ({"result": {"score": {"scaled": 1.5}}}, "score.scaled"),
        ({"result": {"score": {"raw": 3, "max": 2}}}, "between"),
        ({"result": {"score": {"raw": 3}}}, "top score"),
        ({"result": {"score": {"scaled": 0.5}}}, "partial_marks"),
        ({"result": {"response": "A"}}, "read.key"),
        ({"result": {"success": True, "duration": "P4W1D"}}, "duration"),
        ({"context": {"registration": "1"}}, "registration"),
        ({"timestamp": "2 March 2026"}, "timestamp"),
        ({"timestamp": "2026-02-30T09:00:00Z"}, "timestamp"),
        ({"version": "0.95"}, "version"),
    ],
)
def test_a_faulty_statement_is_named_and_nothing_is_stored(server, change, named):
    test = Assessment(server)
    assert named in problem(post(test, [statement(), statement() | change]), 400, "bad-request")
    assert test.stored("id") == []


def test_erasure_reaches_rosters_choices_and_statements(start):
    server = start(only=["api"])
    test = Assessment(server, read={"key": {"i1": "A"}}).live(truth())
    sent = statement(actor={"openid": f"{SITE}/Zebedee"}, result={"response": "Quibblesworth"})
    person = sent["actor"]["openid"]
    ok(post(test, [sent, statement()]))
    ok(server.put(f"{test.path}/groups/7B", json={"persons": ["ann", person, "Ermintrude"]}), 201)
    for id, attempts in ((person, 1), ("Ermintrude", 0)):
        erased = ok(server.delete("/v1/persons", params={"person": id}))
        assert (erased["attempts"], erased["rosters"]) == (attempts, 1)
    assert "erased" in test.post("/responses", statements=sent)["warnings"][0]
    assert test.get("/groups/7B")["persons"] == ["ann"]
    for table in ("attempts", "statements", "roster_members"):
        assert server.sql(f"SELECT person FROM {table}") == [("ann",)]
    stored = b"".join(file.read_bytes() for file in server.home.iterdir() if file.is_file())
    assert not any(word in stored for word in (b"Zebedee", b"Quibblesworth", b"Ermintrude"))
    assert server.delete(test.path).status_code == 204
    assert [server.sql(f"SELECT 1 FROM {table}") for table in ("statements", "rosters", "roster_members")] == [[]] * 3
