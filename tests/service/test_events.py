"""Answers that come with their own attempts and times, as JSON and in logs, and the choices that are kept of them."""

import random

import pytest

from tests.live.worlds import truth
from tests.service.platforms import Assessment, event, ok
from tests.service.server import problem

KEY = {"i1": "A", "i2": "B", "i3": ["C", "=D"]}
VIENNA = {"cron": "0 2 29 2 *", "timezone": "Europe/Vienna"}
HALF_PAST = "2026-03-14T08:30:00.000Z"


def choice(person, item, answer, **more):
    return {"person": person, "item": item, "answer": answer, **more}


def test_events_that_come_late_or_twice_give_the_same_record(server):
    rng, columns = random.Random(1), ("id", "attempt", "item", "score", "answered_at")
    events = [
        event(f"p{rng.randrange(4)}", f"i{rng.randint(1, 4)}", rng.randint(0, 1), attempt, at)
        for minute in range(50)
        for attempt, at in (("spring", f"2026-04-01T09:{minute:02}Z"), ("autumn", f"2025-10-01T09:{minute:02}Z"))
    ]
    latest = {(each["person"], each["attempt"], each["item"]): str(each["score"]) for each in events}
    tidy, jumbled, logged = (Assessment(server).live(truth()) for _ in range(3))
    reply = tidy.send(events)
    assert {row[:3]: row[3] for row in tidy.stored(*columns)} == latest
    assert (reply["persons"], reply["changed"], tidy.send(events)["changed"]) == (8, 8, 0)
    twice = rng.sample(events * 2, 200)
    for start in range(0, 200, 30):
        jumbled.send(twice[start : start + 30])
    log = "student_id,question,correct,attempt,timestamp\n" + "\n".join(",".join(map(str, e.values())) for e in twice)
    assert ok(logged.upload(log))["warnings"] == []
    for other in (jumbled, logged):
        assert other.stored(*columns) == tidy.stored(*columns)
        assert other.get("/persons/p1") == tidy.get("/persons/p1")
    now = {each["person"]: each["mastery"] for each in tidy.get("/persons")["profiles"]}
    assert {each["person"]: each["mastery"] for each in reply["profiles"]} == now


def test_an_event_takes_what_it_lacks_from_its_request(server):
    test = Assessment(server, schedule=VIENNA, read={"blank": "wrong"})
    events = [
        event(7, "i1", None),
        event(7, "i2", True, "own", "2026-03-14T09:30"),
        {"person": 7, "item": "i3", "score": 1},
    ]
    test.send(events, attempt=3, answered_at="2026-03-15T00:00Z")
    assert test.stored("id", "attempt", "score", "blank", "answered_at") == [
        ("7", "own", "1", "false", HALF_PAST),
        ("7", "3", "0", "true", "2026-03-15T00:00:00.000Z"),
        ("7", "3", "1", "false", "2026-03-15T00:00:00.000Z"),
    ]
    assert test.live(truth()).send([])["profiles"] == []


@pytest.mark.parametrize(
    ("faulty", "named"),
    [
        (event("bo", "I4", 1), "Did you mean 'i4'?"),
        (event("bo", "i4", 2), "Event 1, of person 'bo' on item 'i4'"),
        (event("bo", "i4", "B"), "not a number"),
        (event("bo", "i4", [1]), "events[1].score"),
        (event(" ", "i4", 1), "needs an id"),
        (event("bo", "i4", 1, "a\nb"), "on one line"),
        (event("bo", "i4", 1, 1, "yesterday"), "'yesterday'"),
        (event("bo", "i4", 1, 1, "2099-01-01"), "a day ahead"),
        (event("bo", "i4", 1) | {"timestamp": "2026-03-02"}, "unknown field `timestamp`"),
        (event("bo", "i1", 1) | {"answer": "A"}, "either"),
        (choice("bo", "i4", "A"), "no answer for that item"),
        (choice("bo", "i1", None), "read.blank"),
    ],
)
def test_a_faulty_event_is_named_and_nothing_is_stored(server, faulty, named):
    test = Assessment(server, read={"key": KEY})
    reply = server.post(f"{test.path}/responses", json={"events": [event("ann", "i4", 1), faulty]})
    assert named in problem(reply, 422, "invalid-input")
    assert test.stored("id") == []


@pytest.mark.parametrize(
    ("titles", "cells", "spec"),
    [
        ("answered_at", "2026-03-14T08:30:00Z", {}),
        ("Timestamp", "2026-03-14 09:30", {}),
        ("time", "1773477000", {}),
        ("timestamp", "1773477000000", {}),
        ("submitted", "2026-03-14 08:30:00 UTC", {}),
        ("Date", "14.03.2026 09:30", {}),
        ("date,time", "3/14/2026,9:30 AM", {}),
        ("born,time,wann", "2015-01-02,35,14 März 2026 09:30", {"time_column": "wann"}),
        ("timestamp", "unreadable", {"answered_at": HALF_PAST}),
    ],
)
@pytest.mark.parametrize(("header", "row"), [("id,item,score", "ann,i1,1"), ("id,i1", "ann,1")])
def test_a_column_of_times_is_used(server, header, row, titles, cells, spec):
    test = Assessment(server, schedule=VIENNA)
    ok(test.upload(f"{header},{titles}\n{row},{cells}\n", **spec))
    attempt = "2026-03-14" if "item" in header and "answered_at" not in spec else "1"
    assert test.stored("id", "attempt", "item", "score", "answered_at") == [("ann", attempt, "i1", "1", HALF_PAST)]


@pytest.mark.parametrize(
    ("cells", "named"),
    [
        (("03/02/2026", "04/02/2026"), "the day or the month"),
        (("2026-03-02", ""), "no time"),
        (("2026-03-02", "soon"), "written alike"),
        (("1", "2"), "written alike"),
        (("2026-03-02", "2099-03-02"), "a day ahead"),
    ],
)
def test_a_column_of_times_that_cannot_be_used_is_refused(server, cells, named):
    test = Assessment(server)
    reply = test.upload("id,item,score,timestamp\nann,i1,1,{}\nann,i2,0,{}\n".format(*cells))
    assert named in problem(reply, 422, "invalid-input")


def test_times_that_may_not_be_the_answers_are_told_of(server):
    test = Assessment(server)
    assert "`time_column`" in ok(test.upload("id,i1,born\nann,1,2015-01-02\n"))["warnings"][0]


def test_dated_answers_with_no_attempt_are_kept_day_by_day(server):
    sent = [(1, "2026-03-02T23:30Z"), (1, "2025-10-06T09:00Z"), (0, "2025-10-06T09:05Z"), (0, "2026-03-02T22:30Z")]
    streamed, logged, named = (Assessment(server, schedule=VIENNA) for _ in range(3))
    for score, at in sent:
        streamed.send([event("bo", "i1", score, None, at)])
    log = "id,item,score,timestamp\n" + "\n".join(f"bo,i1,{score},{at}" for score, at in sent)
    assert ok(logged.upload(log))["warnings"] == []
    for test in (streamed, logged):
        assert test.stored("attempt", "score") == [("2025-10-06", "0"), ("2026-03-02", "0"), ("2026-03-03", "1")]
    ok(named.upload(log, attempt=1))
    assert named.stored("attempt", "score") == [("1", "1")]
    assert "attempt_column" in problem(named.upload(log, attempt_column="id"), 422, "invalid-input")


def test_dates_that_differ_within_a_person_are_used_under_any_name(server):
    test = Assessment(server)
    ok(test.upload("id;item;score;geboren;Datum\nann;i1;1;2.1.2015;21.03.2026\nann;i1;0;2.1.2015;14.03.2026\n"))
    assert test.stored("score", "answered_at") == [("0", "2026-03-14T00:00:00.000Z"), ("1", "2026-03-21T00:00:00.000Z")]


def test_times_a_millisecond_apart_differ_and_a_choice_can_be_added_to_a_stored_score(server):
    test = Assessment(server, read={"key": KEY})
    for millisecond in range(9, 0, -1):
        test.send([event("ann", "i1", int(millisecond == 9), at=f"2026-03-02T09:00:00.00{millisecond}4Z")])
    ((score, at),) = test.stored("score", "answered_at")
    test.send([choice("ann", "i1", "A", answered_at=at)])
    assert (score, test.stored("answer")) == ("1", [("A",)])


def test_a_wide_table_may_have_a_row_for_each_attempt(server):
    test = Assessment(server, read={"key": KEY, "blank": "wrong"})
    table = "id,round,i1,i2,date\nann,post,A,b,2026-03-09\nann,pre,C,,2026-03-02\nbo,pre,A,A,2026-03-02\n"
    assert "more than one row" in problem(test.upload(table), 422, "invalid-input")
    assert ok(test.upload(table, read={"occasion": "round"}))["warnings"] == []
    assert [",".join(row) for row in test.stored("id", "attempt", "answer", "score", "blank")] == [
        *("ann,pre,C,0,false", "ann,pre,,0,true", "ann,post,A,1,false", "ann,post,b,1,false"),
        *("bo,pre,A,1,false", "bo,pre,A,0,false"),
    ]


def test_a_rule_for_repeats_does_not_run_attempts_together(server):
    test, log = Assessment(server, read={"repeats": "last"}), "id,item,score,attempt\nann,i1,0,1\nann,i1,1,2\n"
    assert "'attempt'" in problem(test.upload(log, read={"repeats": "best"}), 422, "invalid-input")
    ok(test.upload(log))
    assert test.stored("attempt", "score") == [("1", "0"), ("2", "1")]


def test_a_corrected_key_marks_the_stored_choices_again(server):
    wrong, right = ({"key": KEY | {"i1": key}, "blank": "wrong"} for key in ("B", "A"))
    test, twin = Assessment(server, read=wrong).live(truth()), Assessment(server, read=right).live(truth())
    when = {"answered_at": "2026-03-02"}
    for each in (test, twin):
        each.send([choice("event", "i1", "a"), choice("event", "i3", "=D"), event("score", "i1", 0)], **when)
        each.post(
            "/responses", responses={"items": ["i1"], "persons": ["form", "skip"], "answers": [["B"], [None]]}, **when
        )
        ok(each.upload("id,item,answer\nlong,i2,B\nlong,i1,A\n", **when))
        ok(each.upload("id,i2,i1\nwide,007,A\n", **when))
        ok(each.upload("id,i1\nother form,C\n", read={"key": {"i1": "C"}}, **when))
    before = server.get(f"{test.path}/responses.csv").content
    assert test.table("/responses.csv") != twin.table("/responses.csv")
    assert "'i1' has changed" in ok(test.change(read=right))["warnings"][0]
    assert "warnings" not in ok(test.change(read=right | {"key": KEY | {"i1": "a"}}))
    assert ok(test.upload(before))["changed"] == 0
    assert test.table("/responses.csv") == twin.table("/responses.csv")
    assert test.get("/persons") == twin.get("/persons")

    # The correction outlives the key, and can be taken back.
    ok(test.change(read={}))
    assert test.table("/responses.csv") == twin.table("/responses.csv")
    ok(test.change(read=wrong))
    assert server.get(f"{test.path}/responses.csv").content == before


def test_a_correction_does_not_outlive_the_answers_that_it_corrected(server):
    test = Assessment(server, read={"key": KEY | {"i1": "A"}})
    test.send([choice("only pupil", "i1", "A")])
    ok(test.change(read={"key": KEY | {"i1": "B"}}))
    ok(server.delete("/v1/persons/only pupil"))
    ok(test.change(read={"key": KEY | {"i1": "C"}}))
    test.send([choice("ann", "i1", "C"), choice("bo", "i1", "B")])
    assert test.stored("id", "score") == [("ann", "1"), ("bo", "0")]
