"""Stored tables: their format and their preview."""

import json

from cogdx.io.reading import Table, preview, read_table
from tests.reading.helpers import CLEAN, PERSONS, SCORES, Q, read, refusal, upload

VERSION_1 = (
    b"\x86\xa7version\x01\xa5names\x92\xa2id\xa2i1\xa6origin\x81\xa6format\xa4json\xa5named\xc3\xa5holds\xa6scores"
    b"\xa7columns\x92\x93\xa3|u1\xc4\x02\x00\x01\x92\xa2p1\xa2p2\x93\xa3|u1\xc4\x02\x01\x00\x92\xa0\xa11"
)


def stored(content):
    return Table.from_bytes(read_table(upload(content)).to_bytes())


def test_a_stored_table_reads_as_its_file():
    responses = read(stored(CLEAN)).responses
    assert (responses.persons, responses.answers.dense().tolist()) == (PERSONS, SCORES)


def test_the_first_stored_format_still_opens():
    assert read(Table.from_bytes(VERSION_1), [[1]]).responses.answers.dense().tolist() == [[1], [-1]]
    with refusal("later release"):
        Table.from_bytes(VERSION_1.replace(b"version\x01", b"version\x02"))


def test_a_sample_is_stored_with_its_weights_and_groups():
    sample = read("id,w,g,name,i1,i2,i3\n01,0.1,x,Ann,1,0,\n02,3,y,Bob,0,1,1\n", weight="w", group="g")
    data = Table.from_sample(sample).to_bytes()
    again = read(Table.from_bytes(data), weight="weight", group="group").responses
    assert (again.persons, again.answers.dense().tolist()) == (["01", "02"], [[1, 0, -1], [0, 1, 1]])
    assert (again.weights.tolist(), again.group_names) == ([0.1, 3], ("x", "y"))
    assert b"Ann" not in data


def test_a_preview_says_how_the_file_was_read_and_names_nobody():
    table = stored("Class 9\n" + CLEAN.replace(",", ";"))
    found = preview(table).to_dict()
    assert (found["delimiter"], found["header_row"], found["layout"], found["id"]) == (";", 2, "wide", "id")
    assert found["columns"][2] == {"name": "i2", "blank": 1, "distinct": 2, "values": ["0", "1"]}
    fitted = preview(table, Q, {"complete": True}).to_dict()
    assert fitted["dropped"] == {"incomplete": 1}
    assert fitted["items"][0] == {"name": "i1", "top_score": 1, "counts": [1, 2], "missing": 0}
    assert not any(person in json.dumps(fitted, ensure_ascii=False) for person in PERSONS)
