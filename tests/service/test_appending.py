"""How answers merge, in one transaction or in many, and how an export loads back."""

import csv
import gzip
import io
import json
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cogdx.io import document
from cogdx_service.assessments.answers import ANSWER, Batch
from cogdx_service.assessments.appending import merge
from tests.live.worlds import Q_MATRIX, truth
from tests.service.platforms import Assessment, ok, one
from tests.service.server import DATABASE_URL, problem, until

ODD_NAMES = [
    'a" ,b',
    *("007", "7", "7.0", "1e5", "NA", "id", "Total", "TRUE", "Zoë", "a,b", "a;b", "a|b", 'a"b', "a  b"),
    *("=1+1", "'=1+1", "''=1+1", "-5", "'-5", "@x", "\uff1dx", "'t Hooft", "'", "# note: x"),
]
CELLS = st.tuples(st.integers(0, 2), st.integers(0, 2))
MARKS = st.sampled_from([(0, True, None), (0, False, None), (1, False, None), (0, False, "A"), (1, False, "B")])
NOW = 9


def batch(answers):
    found = np.array([(item, score, blank, at, 0) for (_, item), (score, blank, _), at in answers], ANSWER)
    rows, choices = [cell[0] for cell, _, _ in answers], [mark[2] for _, mark, _ in answers]
    return Batch("abc", "111", np.ones(3, bool), np.array(rows, int), found, np.array(choices, object))


def listed(answers):
    return [(cell, *answers[cell]) for cell in sorted(answers)]


@settings(derandomize=True, max_examples=300, deadline=None)
@given(
    old=st.dictionaries(CELLS, st.tuples(MARKS, st.integers(1, 3))),
    sent=st.lists(st.tuples(CELLS, MARKS, st.sampled_from([1, 2, 3, np.nan]))),
)
def test_merging_in_bulk_is_merging_one_by_one(old, sent):
    wanted = dict(old)
    for cell, mark, at in sent:
        held, held_at = wanted.get(cell, ((0, True, None), 0))
        if (not mark[1], np.nan_to_num(at, nan=NOW)) >= (not held[1], held_at):
            wanted[cell] = mark, np.nan_to_num(at, nan=NOW)
    for cell, (held, held_at) in old.items():
        mark, at = wanted[cell]
        if at in (held_at, NOW) and mark in (held, (*held[:2], None)):
            wanted[cell] = held, held_at
    merged, rows = merge(batch(listed(old)), batch(sent), NOW)
    assert [each.tolist() for each in merged[3:]] == [each.tolist() for each in batch(listed(wanted))[3:]]
    assert rows.tolist() == sorted({cell[0] for cell in wanted if wanted[cell] != old.get(cell)})


def export(test):
    return test.client.get(f"{test.path}/responses.csv").content


def load(test, data, **spec):
    form = {"files": {"responses": ("responses.csv", data)}, "data": {"spec": json.dumps(spec)}}
    return test.client.post(f"{test.path}/responses", **form)


def assert_loads_back(test):
    """Into the same assessment, where it is no news, and into an empty one."""
    written, copy = export(test), Assessment(test.client, **test.definition)
    assert [ok(load(test, written))[name] for name in ("changed", "warnings")] == [0, []]
    assert ok(load(copy, written))["changed"] == test.get()["attempts"]
    assert export(test) == written == export(copy)
    return copy


@pytest.mark.parametrize(
    ("read", "holds", "rows"),
    [
        ({"key": {"i1": 2, "i2": 0, "i3": 1}, "blank": "wrong"}, "answers", [[2, 0, 1], [1, None, 3]]),
        ({"missing": [0], "lowest_score": 1}, "scores", [[2, 1, 0], [1, 2, 2]]),
        ({"lowest_score": 1, "top_score": 4}, "scores", [[4, 1, 2], [3, None, 1]]),
        ({"full_marks": 4, "partial_marks": "down"}, "scores", [[4, 1, 0], [4, 4, 3]]),
        ({"id": "pupil", "score": "choice", "repeats": "first", "complete": True}, "scores", [[1, 0, 1], [0, 1, 1]]),
    ],
)
def test_an_export_is_not_marked_again(server, read, holds, rows):
    test = Assessment(server, read=read, schedule={"cron": "0 2 29 2 *", "timezone": "Europe/Vienna"})
    assert_loads_back(test)
    responses = {"items": ["i1", "i2", "i3"], "persons": ["ann", "bo"], holds: rows}
    for more in (
        {},
        {"attempt": 2, "answered_at": "2026-03-02T09:30:00.123756"},
        {"attempt": 3, "answered_at": "1970-01-01"},
    ):
        test.post("/responses", responses=responses, **more)
    assert test.get()["attempts"] == 6
    assert_loads_back(test)


@pytest.mark.parametrize("repeats", [1, 40])
def test_odd_ids_attempts_and_items_load_back(server, repeats):
    items = ["=sum", "'=sum2", "a,b", "01", "1", "Zoë", "aB3x", "Ab3X", "NA"]
    test = Assessment(server, q_matrix={"attributes": ["add"], "items": {item: [1] for item in items}})
    persons = [*ODD_NAMES, "a\nb", "a\r\nb", "a\rb", "a\tb", *(f"p{n}" for n in range(repeats))]
    for attempt in ODD_NAMES[: 2 if repeats > 1 else None]:
        scores = [[(row + j) % 2 for j in range(len(items))] for row in range(len(persons))]
        test.post("/responses", responses={"items": items, "persons": persons, "scores": scores}, attempt=attempt)
    copy = assert_loads_back(test)
    query = "SELECT person, attempt FROM attempts JOIN assessments ON id = assessment_id WHERE name = :name"
    assert set(server.sql(query, name=copy.name)) == set(server.sql(query, name=test.name))
    assert {row.person for row in server.sql(query, name=copy.name)} == set(persons)


def test_a_loaded_blank_still_gives_way_and_an_item_that_has_left_is_kept(server):
    test = Assessment(server, read={"blank": "wrong"})
    test.answer("ann", {"i1": None, "i2": 0, "i20": 1}, answered_at="2026-03-02")
    copy = assert_loads_back(test)
    copy.answer("ann", {"i1": 1, "i2": 1}, answered_at="2026-03-01")
    assert [row["score"] for row in csv.DictReader(io.StringIO(export(copy).decode()))] == ["1", "0", "1"]

    fewer = {**Q_MATRIX, "items": dict(list(Q_MATRIX["items"].items())[:-1])}
    ok(test.change(q_matrix=fewer))
    assert ok(load(test, export(test)))["warnings"] == []
    assert "'i20'" in ok(load(Assessment(server, q_matrix=fewer), export(test)))["warnings"][0]
    assert test.answer("bo", {"i1": 1, "i20": 1})["warnings"] == []
    assert b"bo,1,i20,1," in export(test)


def test_an_export_is_loaded_past_the_limit_on_persons_and_in_parts(start):
    server = start(only=["api"], max_batch_persons=10)
    test = Assessment(server)
    for attempt in range(31):
        test.night(10, attempt=attempt)
    copy = assert_loads_back(test)
    assert ok(load(copy, gzip.compress(export(test))))["persons"] == 310
    assert "COGDX_MAX_BATCH_PERSONS" in problem(load(copy, large(11)), 422, "limit-exceeded")
    ok(
        server.put(
            f"{copy.path}/live", json={"fit": ok(server.post("/v1/models", json=document.dump(truth())), 201)["id"]}
        )
    )
    assert ok(load(copy, export(test)))["profiles"] is None
    part = "id,attempt,item,score,answered_at\nann,1,i1,1,2026-03-02T09:00:00.000Z\n"
    assert ok(load(copy, part, attempt="again", answered_at="2026-03-03"))["profiles"][0]["person"] == "ann"
    assert b"ann,again,i1,1,2026-03-03T00:00:00.000Z,false" in export(copy)


@pytest.mark.parametrize(
    ("row", "named"),
    [
        ("bo,1,i1,B,2026-03-02", "rename `score` to `answer`"),
        ("bo,1,i1,2,2026-03-02", "top score"),
        ("bo,1,i1,,2026-03-02", "'bo'"),
        ("bo,1,I1,1,2026-03-02", "Did you mean 'i1'?"),
        ("bo,1,i1,1,2099-03-02", "more than a day ahead"),
        ("bo,1,i1,1,", "answered_at"),
        ("bo,,i1,1,2026-03-02", "attempt"),
        (",1,i1,1,2026-03-02", "an id"),
    ],
)
def test_a_faulty_export_stores_nothing(server, row, named):
    test = Assessment(server)
    reply = load(test, f"id,attempt,item,score,answered_at\nann,1,i1,1,2026-03-02\n{row}\n")
    assert named in problem(reply, 422, "invalid-input")
    assert test.get()["attempts"] == 0


def test_a_time_may_be_a_day_ahead_and_no_more(server):
    test, now = Assessment(server), datetime.now(UTC)
    body = {"responses": one("ann", {"i1": 0}), "answered_at": (now + timedelta(hours=25)).isoformat()}
    assert "day ahead" in problem(server.post(f"{test.path}/responses", json=body), 422, "invalid-input")
    assert test.answer("ann", {"i1": 0}, answered_at=(now + timedelta(hours=23)).isoformat())["changed"] == 1
    assert test.answer("ann", {"i1": 1})["changed"] == 1
    assert b"ann,1,i1,1," in export(test)


@pytest.mark.parametrize(
    "responses",
    [one("ann", {"Ab3X": 0}), [{"id": "ann", "Ab3X": 0}], [{"id": "ann", "item": "Ab3X", "score": 0}]],
)
def test_names_in_json_match_exactly_and_those_in_files_need_not(server, responses):
    test = Assessment(server, q_matrix={"attributes": ["add"], "items": {"aB3x": [1], "other": [1]}})
    test.answer("ann", {"aB3x": 1})
    reply = server.post(f"{test.path}/responses", json={"responses": responses})
    assert "Did you mean 'aB3x'?" in problem(reply, 422, "invalid-input")
    assert b"ann,1,aB3x,1," in export(test)
    assert ok(load(test, "id,AB3X\nann,0\n"))["changed"] == 1


def large(persons):
    return "id," + ",".join(Q_MATRIX["items"]) + "".join(f"\np{n:06}" + ",1" * 20 for n in range(persons))


def test_others_write_during_a_large_append(start):
    server = start(only=["api"], api_processes=2)
    bulk, other = (Assessment(server.client(server.new_key(tenant))) for tenant in ("bulk", "other"))

    def stored():
        return server.sql("SELECT count(*) FROM attempts WHERE person LIKE 'p%'")[0][0]

    with ThreadPoolExecutor(1) as pool:
        appending = pool.submit(load, bulk, large(30_000))
        until(stored, every=0.005)
        other.answer("ann", {"i1": 1})
        assert stored() < 30_000
        assert ok(appending.result())["changed"] == stored() == 30_000
    assert bulk.client.delete(bulk.path).status_code == 204
    assert (stored(), other.get()["attempts"]) == (0, 1)


def test_an_append_that_broke_off_is_completed_by_its_repeat(start):
    server = start(only=["api"])
    test = Assessment(server)
    request = {"files": {"responses": ("r.csv", large(2500))}, "headers": {"Idempotency-Key": "k"}}
    if DATABASE_URL:
        server.sql("ALTER TABLE attempts ADD CONSTRAINT fault CHECK (person <> 'p001500')")
    else:
        server.sql(
            "CREATE TRIGGER fault BEFORE INSERT ON attempts WHEN new.person = 'p001500' "
            "BEGIN SELECT RAISE(ABORT, ''); END"
        )
    assert "first 1,000 attempts" in problem(server.post(f"{test.path}/responses", **request), 500, "internal-error")
    assert export(test).count(b"\n") == 1 + 1000 * 20
    server.sql("ALTER TABLE attempts DROP CONSTRAINT fault" if DATABASE_URL else "DROP TRIGGER fault")
    assert ok(server.post(f"{test.path}/responses", **request))["changed"] == 1500
    test.answer("p000000", {"i1": 0})
    repeat = server.post(f"{test.path}/responses", **request)
    assert (ok(repeat)["changed"], repeat.headers["Idempotent-Replayed"]) == (0, "true")
    assert b"p000000,1,i1,0," in export(test)


def test_the_export_of_another_test_is_refused(server):
    test, other = Assessment(server), Assessment(server, q_matrix={"attributes": ["add"], "items": {"sum": [1]}})
    test.answer("ann", {"i1": 1})
    assert "'i1'" in problem(load(other, export(test)), 422, "invalid-input")
