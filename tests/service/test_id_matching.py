"""Which cells of a stored table are a person's id."""

import json

import pytest

from cogdx.io.reading import Table, Upload, read_table
from cogdx_service.privacy.matching import without
from tests.reading.helpers import workbook


def stored(content):
    data = content if isinstance(content, bytes) else content.encode()
    return Table.from_bytes(read_table(Upload("file", data)).to_bytes())


def column(*ids):
    return "id,i1\n" + "".join(f"{id},1\n" for id in ids)


@pytest.mark.parametrize(
    ("content", "id", "left"),
    [
        (column("7.0", "8.0", "NA"), "7", ["8.0", "NA"]),
        (column("99999", "1e+05", "100001"), "100000", ["99999", "100001"]),
        (column("7.0", "8.0", "Total"), "7", ["8.0", "Total"]),
        (column("7", "7.0"), "7", ["7.0"]),
        (column("7", "7.0"), "7.0", ["7"]),
        (column("100000", "1e+05"), "100000", ["1e+05"]),
        (column("007", "7.00", "7"), "7", ["007", "7.00"]),
        (column("7.0", "ann"), "7", None),
        (column("7", "8"), "7.0", None),
        (json.dumps({"items": ["i1"], "persons": ["7.0", "8.0"], "scores": [[1], [0]]}), "7", None),
        (json.dumps([{"id": 7.0, "i1": 1}, {"id": 8.0, "i1": 0}]), "7", ["8"]),
        (json.dumps({"items": ["i1"], "persons": ["=x", "'=x"], "scores": [[1], [0]]}), "=x", ["'=x"]),
        (column("'=x", "y"), "=x", ["y"]),
        (column("Zoe\u0308", "Zo\xeb", "Zoe"), "Zo\xeb", ["Zoe"]),
        (column("ann", "Ann", "ann"), "ann", ["Ann"]),
        (column("ann", "bo"), "1", None),
        (column("ann", "bo"), "id", None),
        (workbook(scores=[["id", "i1"], [1001, 1], [1002, 0]]), "1001", ["1002"]),
    ],
)
def test_the_persons_rows_go_and_a_repeat_takes_no_others(content, id, left):
    rest = without(stored(content), [0], id, check_header=False)
    assert (rest and rest.columns[0].texts()) == left
    assert rest is None or without(Table.from_bytes(rest.to_bytes()), [0], id, check_header=False) is None
