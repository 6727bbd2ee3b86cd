"""Erasing a person from a stored table."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cogdx.io.reading import Table, read_table
from cogdx.io.reading.erasure import Known, erase
from cogdx.io.reading.table import Column
from tests.reading.helpers import CLEAN, upload, workbook


def stored(content):
    return Table.from_bytes(read_table(upload(content)).to_bytes())


@pytest.mark.parametrize(
    ("content", "id", "left"),
    [
        (CLEAN, "Zoë", 3),
        (CLEAN + "p3,0,0,1\n", "p3", 3),
        ("when,ExternalReference,i1\n9,s-17,1\n9,s-18,0\n", "s-17", 1),
        ("id,email,i1\n1,ann@example.org,1\n2,ann@example.org,0\n3,bo@example.org,0\n", "ann@example.org", 1),
        ("id,i1\n99999,1\n1e+05,0\n100001,1\n", "100000", 2),
        ("id,sis_id,i1\n70,70,1\n71,71,0\n", "70", 1),
        ("s-17,1,0\ns-18,1,1\ns-19,0,0\n", "s-17", 2),
        ("s-17\ns-18\ns-19\n", "s-17", 2),
        ('"",i1\nann.lee,1\nbo.roy,0\n', "ann.lee", 1),
        ("pupil\nann.lee\nbo.roy\n", "ann.lee", 1),
        ("id,email,i1\nann@example.org,,1\n,ann@example.org,0\nbo,,0\n", "ann@example.org", 1),
        ("id,i1\n88123.0,1\n88124.0,0\n", "88123", 1),
        ("id,i1\n17,1\n18,0\n", "17.0", 1),
        ("id,i1\n'=x,1\n=x,0\ny,1\n", "=x", 1),
        ("id,i1\n'=x,1\n=x,0\ny,1\n", "'=x", 1),
        ("id,i1\nZoe\u0308,1\nZo\xeb,0\nZoe,1\n", "Zo\xeb", 1),
        (workbook(scores=[["id", "i1"], [1001, 1], [1002, 0]]), "1001", 1),
    ],
)
def test_nothing_is_left_of_an_erased_person(content, id, left):
    rest, doubtful = erase(stored(content), id)
    assert (len(rest), doubtful) == (left, []) and id.encode() not in rest.to_bytes()
    assert erase(rest, id) == (None, [])


@pytest.mark.parametrize(
    ("content", "id", "column", "left"),
    [
        ("id,seat,i1\na,14,1\nb,15,0\n", "14", "seat", 1),
        ("id,seat,i1\n" + "".join(f"p{row},{row + 10 if row > 1 else ''},1\n" for row in range(40)), "14", "seat", 39),
        ("id,sis_id,site_id,i1\n1,2,7,0\n2,30,7,1\n3,1,1,1\n", "30", "sis_id", 2),
        ("id,rater_id,i1\na1,r.lee,0\nb2,r.lee,1\nc3,r.roy,1\n", "r.lee", "rater_id", 1),
        ("id,sis_id,i1\n" + "".join(f"{row},{90_000 + row // 2},1\n" for row in range(60)), "90007", "sis_id", 58),
        ("id,nr,item,resp\n" + "".join(f"{n},{5001 + n // 5},i{n % 5},1\n" for n in range(50)), "5007", "nr", 45),
        ('"",i1\n1,1\n2,0\n3,1\n', "2", "", 2),
        ("ann,A,B\nbo,B,C\n", "ann", "ann", 1),
        ("1017,A,B\n1018,B,C\n", "1017", "1017", 1),
        ("Ann Lee,ann@example.org\nBo Li,bo@example.org\n", "ann@example.org", "ann@example.org", 1),
        ('"",student,i1\n730518,Ann Lee,1\n730519,Bo Li,0\n', "730518", "", 1),
        ("id,nr,i1\n" + "".join(f"{n},{4101 + n // 10},1\n" for n in range(100)), "4103", "nr", 90),
        ("id,nr,i1\n" + "".join(f"r{n},{n // 10},1\n" for n in range(1000)), "42", "nr", 990),
        ("i1,pupil\n1,ann.lee\n0,bo.roy\n", "ann.lee", "pupil", 1),
        ("total,i1\n17,1\n12,0\n19,1\n", "17", "total", 2),
        ('"",i1\n' + "".join(f"{row},1\n" for row in range(1, 9)), "2", "", 7),
        ("i1,code\n" + "".join(f"1,{101 + row % 4}\n" for row in range(16)), "102", "code", 12),
        ("who,item,resp\n" + "".join(f"{who},i{j},1\n" for who in (71, 72) for j in range(9)), "71", "who", 9),
        ("id,partner,i1\nann,bo,1\ncy,di,0\n", "bo", "partner", 1),
        ("i1,code\n1,71\n0,72\n1,73\n", "72", "code", 2),
        ("test_taker,i1\nann,1\nbo,0\n", "ann", "test_taker", 1),
        ("id,town,i1\n1,Ely,0\n2,Ely,1\n3,Rye,1\n", "Ely", "town", 1),
        ("total,i1\n17,1\n17,0\n12,1\n19,1\n", "17", "total", 2),
        ("item,resp,who\n" + "".join(f"i{j},1,{who}\n" for who in (71, 72) for j in range(9)), "71", "who", 9),
        ("i1,code\n" + "".join(f"1,{880_001 + row % 3}\n" for row in range(12)), "880002", "code", 8),
        ("tutor,name,i1\n" + "".join(f"t{row % 3},p{row},1\n" for row in range(9)), "t1", "tutor", 6),
        ("name,site_id,i1\n" + "".join(f"p{row},{row % 30},1\n" for row in range(90)), "7", "site_id", 87),
        ("site,name,item,resp\n" + "".join(f"{n // 9},p{n // 3},i{n % 3},1\n" for n in range(72)), "1", "site", 63),
    ],
)
def test_a_column_that_may_hold_ids_is_not_guessed_at(content, id, column, left):
    table = stored(content)
    position = table.names.index(column)
    assert erase(table, id) == (None, [position])
    assert erase(table, id, Known(others=[position])) == (None, [])
    rest = erase(table, id, Known(ids=[position])).rest
    assert len(rest) == left and id not in (*rest.names, *rest.columns[position].texts())


@pytest.mark.parametrize(
    ("content", "id", "left"),
    [
        ("id,section_id,total,i1\n1,2,3,0\n2,1,1,1\n3,1,2,1\n", "1", ["2", "3"]),
        ('"",id,i1\n1,20000,1\n10001,20001,1\n10002,10001,0\n', "10001", ["1", "10001"]),
        ('"",id,i1\n1,20000,1\n10001,20001,1\n', "10001", None),
        ("id,sis_id,site_id,i1\n1,2,7,0\n2,30,7,1\n3,1,1,1\n", "7", None),
        ("id,total,i1\na,17,0\nb,17,1\nc,12,1\n", "12", None),
        ("item,a,b\n1,1,0\n2,0,1\n", "1", None),
        ("i1,i2\n1,0\n0,1\n2,1\n", "1", None),
        ("item,resp\ni1,1.0\ni2,0.0\ni3,NA\n", "1", None),
        ("id,i1\n007,1\n7.00,0\n7,1\n", "7", ["007", "7.00"]),
        ("site,name,item,resp\n" + "".join(f"{n // 9},p{n // 3},i{n % 3},1\n" for n in range(18)), "1", None),
        ("name,site_id,i1\nAnn,1,0\nBo,1,1\nCy,2,1\n", "1", None),
    ],
)
def test_those_whose_score_or_site_looks_like_the_id_are_spared(content, id, left):
    rest, doubtful = erase(stored(content), id)
    assert (rest and rest.columns[0].texts(), doubtful) == (left, [])


@pytest.mark.parametrize("id", ["40", "400040", "S40"])
def test_an_id_in_two_columns_of_ids_goes_only_where_the_table_was_read_by(id):
    table = stored(f"id,sis_id,i1\n39,{id},0\n{id},41,1\n41,42,1\n")
    assert erase(table, id) == erase(table, id, Known(read_by=[0, 1])) == (None, [0, 1])
    rest, doubtful = erase(table, id, Known(read_by=[1]))
    assert (rest.columns[1].texts(), doubtful) == (["41", "42"], [0])
    assert erase(rest, id, Known(read_by=[1])) == (None, [0])
    assert erase(rest, id, Known(others=[0], read_by=[1])) == (None, [])
    assert erase(table, id, Known(others=[1])).rest.columns[0].texts() == ["39", "41"]
    assert erase(table, id, Known(ids=[0, 1])).rest.columns[0].texts() == ["41"]


def test_row_numbers_are_not_ids_though_a_fit_took_them():
    table = stored("Unnamed: 0,i1\n" + "".join(f"{row},1\n" for row in range(30)))
    assert erase(table, "17", Known(read_by=[0])) == (None, [0])


def test_an_address_goes_from_a_table_that_was_read_by_other_ids():
    rest, doubtful = erase(
        stored("id,email\n1,ann@example.org\n2,bo@example.org\n"), "ann@example.org", Known(read_by=[0])
    )
    assert (rest.columns[0].texts(), doubtful) == (["2"], [])


def test_a_row_that_mentions_the_person_is_asked_about_though_their_own_goes():
    rest, doubtful = erase(stored("id,partner_id,i1\nann,bo,1\nbo,ann,0\n"), "ann")
    assert (rest.columns[0].texts(), doubtful) == (["bo"], [1])


TITLES = ["", "id", "sis_id", "email", "seat", "rater_id", "total"]
IDS = ["1", "17", "18", "54321", "54322", "ann", "bo"]
POSITIONS = st.lists(st.integers(0, 2), max_size=2, unique=True)


@settings(derandomize=True, max_examples=400, deadline=None)
@given(
    titles=st.lists(st.sampled_from(TITLES), min_size=3, max_size=3, unique=True),
    rows=st.lists(st.tuples(*[st.sampled_from(IDS)] * 3), min_size=1, max_size=8),
    id=st.sampled_from(IDS),
    read_by=POSITIONS,
    wanted=POSITIONS,
)
def test_a_repeat_takes_no_more_rows_and_answers_settle_every_doubt(titles, rows, id, read_by, wanted):
    table = Table(tuple(titles), tuple(map(Column.of, zip(*rows, strict=True))))
    known = Known(read_by=read_by)
    for _ in range(len(titles) + 1):
        rest, doubtful = erase(table, id, known)
        table = table if rest is None else rest
        assert erase(table, id, known).rest is None
        ids, others = ([j for j in doubtful if (j in wanted) == answer] for answer in (True, False))
        known = Known([*known.ids, *ids], [*known.others, *others], read_by)
    assert not doubtful and not any(id in table.columns[j].texts() for j in known.ids)


def test_a_unicode_name_is_never_taken_for_a_misreading_of_another():
    assert erase(stored("id,i1\nHélène,1\nann,0\n"), "Hélčne") == (None, [])
