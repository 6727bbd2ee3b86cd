import csv
import io

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cogdx.io.export import q_matrix_rows, sample_to_csv, to_csv
from cogdx.io.reading import Table, Upload, read_sample
from cogdx.model.answers import MISSING, Answers
from cogdx.model.data import QMatrix, Responses, Sample


def parse(data):
    return list(csv.reader(io.StringIO(data.decode(), newline="")))


@pytest.mark.parametrize(
    "name", ["=1+1", "+1+1", "-1+1", "@SUM(A1)", "\t=1", "\r=1", "  =1+1", "\uff1d1+1", '=A("b,c")']
)
@pytest.mark.parametrize(
    "form", [list, lambda rows: {name: np.array([cell], object) for name, cell in rows[0].items()}]
)
def test_a_formula_stays_text_in_a_cell_and_in_the_header(name, form):
    assert parse(to_csv(form([{name: name, "n": 1}]))) == [[f"'{name}", "n"], [f"'{name}", "1"]]


def test_a_list_is_guarded_as_a_whole():
    assert parse(to_csv([{"skills": ["=1+1", "b"]}], header=False)) == [["'=1+1; b"]]


def test_numbers_ids_and_profiles_are_unchanged():
    row = {"person": "007", "profile": "010", "estimate": -1.25, "count": -3, "code": "-99", "name": "null"}
    assert to_csv([row], header=False) == b"007,010,-1.25,-3,-99,null\n"


def test_a_column_may_mix_numbers_and_text():
    rows = [{"a": "-x", "b": 1}, {"a": np.float64(-0.5), "b": np.int8(2)}, {"a": None, "b": True}]
    assert to_csv(rows, header=False) == b"'-x,1\n-0.5,2\n,true\n"


def test_missing_values_are_empty():
    columns = {"a": np.array([np.nan, 0.5]), "b": np.array([None, 2]), "c": np.array([None, "x"])}
    assert to_csv(columns) == b"a,b,c\n,,\n0.5,2,x\n"
    assert to_csv([{"a": 1}, {"b": 2}]) == b"a,b\n1,\n,2\n"
    assert parse(to_csv([{"a": None}])) == [["a"], [""]]


def test_empty_tables():
    assert to_csv([]) == b""
    assert to_csv({"a": np.empty(0), "b": np.empty(0)}) == b"a,b\n"


def test_long_columns_read_back_exactly():
    persons, values = [f"p{n}" for n in range(40_000)], np.random.default_rng(1).normal(size=40_000) ** 9
    rows = parse(to_csv({"person": np.array(persons, object), "x": values}, header=False))
    assert [(person, float(x)) for person, x in rows] == list(zip(persons, values.tolist(), strict=True))


def test_a_missing_score_is_an_empty_cell():
    responses = Responses(("i1", "i2"), ["007", "=x"], Answers.from_dense(np.array([[20, MISSING], [0, 1]])))
    sample = Sample(responses, QMatrix(("a",), {"i1": (1,) * 20, "i2": (1,)}))
    assert sample_to_csv(sample) == b"person,i1,i2\n007,20,\n'=x,0,1\n"


def test_a_curriculum_is_written_long_and_read_back():
    names = tuple(f"s{k}" for k in range(20))
    q_matrix = QMatrix(names, {f"i{k}": (1 << k,) for k in range(20)} | {"g": (3, 4)}, {"g": ((1, 2), (1,))})
    scores = np.where(np.eye(21) + np.eye(21, k=3), np.arange(21) % 2, MISSING)
    sample = Sample(
        Responses(tuple(q_matrix.items), [f"p{i}" for i in range(21)], Answers.from_dense(scores)), q_matrix
    )
    written, q_file = sample_to_csv(sample), Upload("q", to_csv(q_matrix_rows(q_matrix.to_dict())))
    assert written.startswith(b"person,item,score\np0,i0,0\np0,i3,1\n")
    for source in (Upload("responses", written), Table.from_bytes(Table.from_sample(sample).to_bytes())):
        again = read_sample(source, q_file, None, None)
        assert (again.q_matrix, again.responses.answers.dense().tolist()) == (q_matrix, scores.tolist())


@settings(derandomize=True, deadline=None)
@given(st.lists(st.text(), min_size=1, max_size=4))
def test_any_text_reads_back_with_at_most_an_apostrophe_added(texts):
    cells = [row[0] for row in parse(to_csv([{"a": text, "b": 0} for text in texts], header=False))]
    for cell, text in zip(cells, texts, strict=True):
        assert cell in (text, f"'{text}")
        assert not cell.lstrip().startswith(("=", "+", "@"))
