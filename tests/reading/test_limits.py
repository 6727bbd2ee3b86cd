"""Input past a limit is refused before it is parsed."""

import csv
import io
import tracemalloc

import numpy as np
import openpyxl
import pandas as pd
import pytest

from cogdx import LimitError
from cogdx.io.reading import decode_json, size_limits
from cogdx.io.reading.formats import counting
from tests.reading.helpers import read, refusal
from tests.reading.oversized import FOR_A_LIVE_ROUTE, OVERSIZED


def peak_of_refusing(data, *words):
    tracemalloc.start()
    try:
        with refusal(*words, error=LimitError):
            read(data)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("name", OVERSIZED)
def test_an_oversized_file_takes_little_memory(name):
    assert peak_of_refusing(OVERSIZED[name](), "limit") < 64e6


@pytest.mark.parametrize("name", FOR_A_LIVE_ROUTE)
def test_the_callers_own_limit_is_counted_while_reading(name):
    with size_limits.persons_at_most(100_000, "Send fewer."):
        assert peak_of_refusing(FOR_A_LIVE_ROUTE[name](), "Send fewer.") < 64e6


def test_a_requests_body_and_a_parquet_file_are_counted_too():
    with size_limits.persons_at_most(10, "Send fewer."):
        with refusal("Send fewer.", error=LimitError):
            decode_json(b'{"responses": {"scores": [' + b"[1]," * 6000 + b"[1]]}}")
        with refusal("6,000 or more rows", error=LimitError):
            read(pd.DataFrame(np.zeros((6000, 3)), columns=["i1", "i2", "i3"]).to_parquet())


def test_input_at_the_limit_is_read_whatever_its_quoted_cells_hold():
    essay = '"' + "a,\n" * 3000 + '"'
    text = "Title\nid,note,i1,i2,i3\n" + "".join(f"p{n},{essay},1,0,1\n" for n in range(3))
    long = "id,item,score\n" + "".join(f"p{n},i{j},1\n" for n in range(3) for j in range(1, 100))
    with size_limits.persons_at_most(3, "Send fewer."):
        assert len(read(text).responses.persons) == len(read(long).responses.persons) == 3
        with refusal("4 or more persons", error=LimitError):
            read(text + "p3,,1,1,0\n")


@pytest.mark.parametrize("size", [2, 3, 4, 5, 7])
def test_quotes_and_escapes_are_followed_from_one_block_to_the_next(size, monkeypatch):
    monkeypatch.setattr(counting, "_BLOCK_BYTES", size)
    text = b'["\\\\\\"' + b"[" * 40 + b'\\\\", '
    counting.check_text(io.BytesIO(text + b"[" * 31), is_json=True)
    with refusal("32 levels", error=LimitError):
        counting.check_text(io.BytesIO(text + b"[" * 32), is_json=True)


def test_a_long_file_of_any_format_has_its_persons_counted_first():
    frame = pd.DataFrame({"id": np.arange(100_000) // 2, "item": "i1", "score": 1})
    lines = frame.to_json(orient="records", lines=True).encode()
    with size_limits.persons_at_most(10_000, "Send fewer."):
        for data in (frame.to_parquet(), lines):
            assert peak_of_refusing(data, "or more persons") < 25e6


def test_a_large_sheet_is_held_to_the_callers_limit_before_it_is_opened():
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["R1000000"] = 1
    book.save(file := io.BytesIO())
    with size_limits.persons_at_most(100_000, "Send fewer."):
        assert peak_of_refusing(file.getvalue(), "1,000,000 or more rows") < 16e6


@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
def test_a_long_csvs_persons_are_counted_by_their_own_column(quoting, monkeypatch):
    def saved(persons):
        rows = np.arange(12_000)
        notes = [f"a;b;{row}\nc;d;{row}" for row in rows]
        columns = {"id": rows, "note; free": notes, "username": rows % persons, "item": rows // persons, "score": 1}
        return io.BytesIO(b"Title\n" + pd.DataFrame(columns).to_csv(sep=";", index=False, quoting=quoting).encode())

    monkeypatch.setattr(counting, "_BLOCK_BYTES", 10_007)
    with size_limits.persons_at_most(300, "Send fewer."):
        counting.check_text(saved(300), is_json=False)
        with refusal("or more persons", error=LimitError):
            counting.check_text(saved(6000), is_json=False)
