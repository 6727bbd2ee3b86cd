"""A file as people save it gives what the clean one gives, or a message that names the cause."""

import gzip
import io
import json
import tracemalloc
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cogdx import InputError, LimitError
from cogdx.io.reading import decode_json, preview, read_responses, read_sample, read_table, size_limits
from cogdx.model.data import QMatrix
from tests.reading.helpers import CLEAN, PERSONS, SCORES, Q, read, refusal, scores, upload, workbook

ROWS = [["id", "i1", "i2", "i3"], ["007", 1, 0, 1], ["Zoë", 0, None, 1], ["p3", 1, 1, 0], ["p4", 0, 0, 0]]
FORM = {"items": ROWS[0][1:], "persons": PERSONS, "scores": [row[1:] for row in ROWS[1:]]}
FRAME = pd.DataFrame(ROWS[1:], columns=ROWS[0])
LONG = "id,item,resp\n" + "".join(
    f"{row[0]},i{j},{row[j]}\n" for j in (3, 1, 2) for row in ROWS[1:] if row[j] is not None
)
SAVED = {
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(";1", ";1,0"),
    "a declared delimiter": "sep=|\n" + CLEAN.replace(",", "|"),
    "a byte-order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "Windows-1252": CLEAN.encode("cp1252"),
    "Windows line ends": CLEAN.replace("\n", "\r\n"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "a title": "Class 9, autumn, term 1\n\n" + CLEAN,
    "a title as wide as the table": "Exported,2026-03-02,by,Ann\n" + CLEAN,
    "a padded title": "Class 9,,,\n,,,\n" + CLEAN,
    "group names above the header": ",Part A,,Part B\n" + CLEAN,
    "group names above a long header": "Who,,What\n" + LONG,
    "empty rows": CLEAN.replace("p3", "\n,,,\np3") + ",,,\n\n",
    "totals and a note": CLEAN + "Total,2,1,2\nMean,0.5,0.33,0.5\nSD,0.5,0.5,0.5\n\nSource: the school\n",
    "a repeated header": CLEAN.replace("p3", "id,i1,i2,i3\np3"),
    "case and spaces": CLEAN.replace("id,i1,i2", " ID , I1,i 2 ").replace(",0", ", 0 "),
    "spaces round quotes": CLEAN.replace("p3,1", '"p3" , "1"'),
    "trailing delimiters": CLEAN.replace("\n", ",\n"),
    "trailing delimiters below the header": CLEAN.replace("\n", ",\n").replace("i3,", "i3"),
    "TRUE and FALSE": CLEAN.replace(",1", ",TRUE").replace(",0", ",false"),
    **{f"{code} for missing": CLEAN.replace(",,", f",{code},") for code in ("NA", ".", "-", "#N/A")},
    "R's row names": CLEAN.replace("id", '""'),
    "gzip": gzip.compress(CLEAN.encode()),
    "long": LONG,
    "xlsx": workbook(scores=ROWS),
    "xlsx with notes, a title and a margin": workbook(
        about=[["Read me"]], scores=[["Class 9"], [], *[[None, *row] for row in ROWS]]
    ),
    "the JSON form": FORM,
    "a JSON file": gzip.compress(json.dumps(FORM).encode()),
    "JSON records": FRAME.to_json(orient="records"),
    "JSON columns": {name: [row[j] for row in ROWS[1:]] for j, name in enumerate(ROWS[0])},
    "a frame": FRAME,
    "a frame of nullable types": FRAME.convert_dtypes(),
    "a frame with the ids as its index": FRAME.set_index("id").rename_axis(None),
}


@pytest.mark.parametrize("name", SAVED)
def test_saved_forms_read_alike(name):
    responses = read(SAVED[name]).responses
    assert list(responses.persons) == PERSONS
    assert responses.answers.dense().tolist() == SCORES


@settings(max_examples=150, deadline=None, derandomize=True)
@given(st.text(st.characters(categories=["L", "N", "S", "P"], exclude_characters="'"), min_size=1, max_size=8))
def test_an_id_in_any_script_is_kept(id):
    id += "x1"
    quoted = '"' + id.replace('"', '""') + '"'
    assert read(CLEAN.replace("Zoë", "p2").replace("007", quoted)).responses.persons[0] == id


@pytest.mark.parametrize(
    ("name", "encoding"),
    [
        ("Kučera", "windows-1250"),
        ("Dvořák", "windows-1250"),
        ("Łukasz", "windows-1250"),
        ("Мария", "windows-1251"),
        ("Hélène", "windows-1252"),
        ("Doğan", "windows-1254"),
        ("佐藤", "cp932"),
        ("王芳", "gb18030"),
    ],
)
def test_a_code_page_that_is_named_is_used_and_reported(name, encoding):
    responses, q_matrix = CLEAN.replace("Zoë", name), f"item,{name}\ni1,1\n"
    sample = read(responses.encode(encoding), q_matrix.encode(encoding), encoding=encoding)
    assert (sample.responses.persons[1], sample.q_matrix.attributes, sample.warnings) == (name, (name,), ())
    assert (sample.reading.encoding, read(responses, encoding=encoding).reading.encoding) == (encoding, "utf_8")


def test_a_file_that_is_not_unicode_is_windows_1252():
    data = CLEAN.replace("Zoë", "Muñoz").encode("cp1252")
    sample = read(data)
    assert sample.responses.persons[1] == "Muñoz"
    assert sample.reading.encoding == preview(upload(data)).encoding == "cp1252"


def test_a_dataset_that_was_decoded_otherwise_is_refused_whatever_the_job_says():
    dataset = read_table(upload(CLEAN.replace("Zoë", "Kučera").encode("cp1250")))
    with refusal("Windows-1252", "Upload it again"):
        read(dataset, encoding="windows-1250")


def test_an_item_that_is_absent_because_its_name_was_garbled_is_pointed_out():
    q_matrix, file = QMatrix(("a",), {"i1": (1,), "část": (1,)}), upload("id,i1,část\np1,0,1\n".encode("cp1250"))
    assert "read.encoding" in read_responses(file, q_matrix, {}, None).warnings[0]
    assert read_responses(file, q_matrix, {"encoding": "windows-1250"}, None).responses.answers.dense().tolist() == [
        [0, 1]
    ]


@pytest.mark.parametrize(
    "text",
    [
        '{"attributes": ["a"], "items": {"i1": [1], "i2": [1], "i1": [0]}}',
        '{"attributes": ["a: b"], "items": {"i1": [1], "\\u00691": [1]}}',
        '[{"id": "p1", "i1": 1}, {"id": "p2", "i1": 1, "i1": 0}]',
        '{"i1": 1, "i1": "\\u003a"}',
    ],
)
def test_a_key_that_is_given_twice_is_refused(text):
    with refusal("'i1' is given twice"):
        decode_json(text.encode())
    with refusal("'i1' is given twice"):
        read(CLEAN, text)


_JSON = st.recursive(
    st.none() | st.integers(-9, 9) | st.text(':"\\a'),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(":a"), inner),
)


@given(_JSON)
def test_json_with_no_key_twice_is_never_refused(value):
    assert decode_json(json.dumps(value).encode()) == value


@pytest.mark.parametrize(
    "save",
    [lambda rows: workbook(s=rows), lambda rows: pd.DataFrame(rows, dtype=object).to_csv(index=False, header=False)],
)
def test_a_spreadsheets_errors_are_never_passed_over(save):
    def saved(error, row=2, column=2):
        rows = [list(each) for each in ROWS]
        rows[row][column] = error
        return save(rows)

    for marking in ({}, {"key": dict.fromkeys(Q["items"], 1), "blank": "wrong"}):
        with refusal("'Zoë'", "'#DIV/0!'", "'i2'", "formula"):
            read(saved("#DIV/0!"), **marking)
    assert scores(saved("#DIV/0!"), missing=["#DIV/0!"]) == scores(saved("#N/A")) == SCORES
    assert "#N/A on 'i2'" in read(saved("#N/A")).warnings[0]
    assert not read(saved("#N/A"), missing=["#N/A"]).warnings
    with refusal("id '#REF!'"):
        read(saved("#REF!", column=0))
    with refusal("'i2'", "'#N/A'"):
        read(CLEAN, save([["item", "a", "b"], ["i1", 1, None], ["i2", 1, "#N/A"], ["i3", None, 1]]))


def test_accents_in_a_file_that_is_not_unicode_are_pointed_out_where_they_are_used():
    responses = "id,name,g,i1\np1,Zoë,Süd,1\np2,Bo,Ost,0\n".encode("cp1252")
    assert not read(responses, "item,a\ni1,1\n").warnings
    assert "Windows-1252" in read(responses, "item,a\ni1,1\n", group="g").warnings[0]
    assert "Windows-1252" in read(responses, "item,Brüche\ni1,1\n".encode("cp1252")).warnings[0]


def test_a_name_that_was_escaped_for_a_spreadsheet_is_restored():
    q_matrix = {"attributes": ["a"], "items": {"=1+1": [1]}}
    assert read("id,'=1+1\n'@ann,1\nbob,0\n", q_matrix).responses.persons == ["@ann", "bob"]


@pytest.mark.parametrize("row", ["p3,1,1", "p3,1,1,0,1"])
def test_a_ragged_row_is_refused(row):
    with refusal("Line 4", "'p3'", "header has 4"):
        read(CLEAN.replace("p3,1,1,0", row))


def test_a_quoted_delimiter_does_not_hide_a_short_row():
    with refusal("Line 4"):
        read(CLEAN.replace("p3,1,1,0", "p3,1,1").replace("p4", '"Lee, Ann"'))


@pytest.mark.parametrize("later", ["", '"again'])
def test_an_unclosed_quote_does_not_swallow_rows(later):
    with refusal("quote"):
        read(f'id,i1,i2,i3,note\np1,1,0,1,"oops\np2,0,1,0,\np3,1,1,1,{later}\n')


def test_long_cells_that_come_late_in_a_large_file_are_not_cut_short(monkeypatch):
    rows = [[f"p{n}", "1", "NA", "1.0", "Ann, Bo"] for n in range(2500)]
    rows[1500][1:4] = ["-99", "absent", "a very long remark"]
    rows[2400][1], rows[2450][0] = "é", "ë" * 30
    data = pd.DataFrame(rows, columns=list("abcde")).to_csv(index=False).encode()
    monkeypatch.setattr(size_limits, "LINE_BYTES", 1000)
    table = read_table(upload(data))
    assert [table.row(row) for row in range(len(table))] == rows


@settings(max_examples=300, deadline=None, derandomize=True)
@given(
    st.lists(st.lists(st.text('01 ,"\né\x85', max_size=3), min_size=3, max_size=3), min_size=1, max_size=5),
    st.sampled_from(["\n", "\r\n"]),
)
def test_the_cells_that_were_written_are_read(rows, end):
    rows = [[f"p{n}", *row] for n, row in enumerate(rows)]
    table = read_table(upload(pd.DataFrame(rows, columns=["id", *"abc"]).to_csv(index=False, lineterminator=end)))
    found = map(table.row, range(len(table)))
    assert [[cell.split() for cell in row] for row in found] == [[cell.split() for cell in row] for row in rows]


@pytest.mark.parametrize("title", ["", ",Quiz\n", "Quiz\n"])
@pytest.mark.parametrize("header", [("", "i1"), ("id", "i1"), ("id", "7101"), ("name", "id")])
@pytest.mark.parametrize("row", [("7301", "1"), ("ann", "NA"), ("ann", "B"), ("ann", "")])
def test_a_header_of_two_columns_is_found_though_its_first_name_is_empty(title, header, row):
    table = read_table(upload(f"{title}{','.join(header)}\n{','.join(row)}\nbo,0\n"))
    assert (table.names, table.columns[0].texts()) == (header, [row[0], "bo"])


def test_a_file_with_no_header_keeps_its_sparse_first_row():
    assert scores("1,,\n0,1,1\n,,\n1,0,0\n") == [[1, -1, -1], [0, 1, 1], [-1, -1, -1], [1, 0, 0]]


def test_a_last_person_is_not_taken_for_a_total_or_a_note():
    sample = read("set,id,i1,i2,i3\naverage,11,1,0,1\ntop,12,0,1,0\naverage,13,1,1,1\n")
    assert sample.responses.persons == ["11", "12", "13"]
    assert read(CLEAN + "Ann Lee,,,\n").responses.persons[-1] == "Ann Lee"
    assert len(scores("id,i1,i2,i3\nAnn Lee,1,0,1\nBo Roy,0,1,0\nMaria de la Cruz,,,\n")) == 3


def test_notes_at_the_foot_hide_no_short_row():
    with refusal("Line 6", "'p5'"):
        read(CLEAN + "p5,1\n\nSource: the school\n\nPrinted in March\n")


def test_the_largest_sheet_is_read_and_the_others_are_named():
    book = workbook(pilot=ROWS[:3], main=ROWS, Q=[["item", "a"], ["i1", 1], ["i2", 1], ["i3", 1]])
    sample = read(book, book)
    assert len(sample.responses.persons) == 4 and "'pilot'" in sample.warnings[0]
    assert len(read(book, sheet="Pilot").responses.persons) == 2
    with refusal("no sheet 'other'", "'main'"):
        read(book, sheet="other")


def test_a_server_opens_no_path(tmp_path):
    class Server:
        files = False

        def dataset(self, id):
            return read_table(upload(CLEAN))

    path = tmp_path / "responses.csv"
    path.write_text(CLEAN, "utf-8")
    assert scores(path) == SCORES
    assert read_sample({"dataset": "d1"}, Q, {}, Server()).responses.answers.dense().tolist() == SCORES
    for responses, q_matrix in ((str(path), Q), (FORM, str(path))):
        with refusal("opens no paths"):
            read_sample(responses, q_matrix, {}, Server())


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "empty"),
        (b"id,i1,i2,i3\n", "no persons"),
        (b"\x89PNG\r\n\x1a\n\0\0\0", "CSV UTF-8"),
        (gzip.compress(CLEAN.encode())[:-9], "damaged"),
        (workbook(scores=ROWS)[:-40], "Excel workbook"),
        (b'{"scores": [[1, 0,', "not valid JSON"),
        ({"scores": [[1, 0, [1]]]}, "list or an object"),
        ({"scores": [1, 0, 1]}, "Each row must be a list"),
        ({**FORM, "score": []}, "Unknown field 'score'"),
        ({**FORM, "persons": ["a"]}, "1 `persons` and 4 rows"),
        ({**FORM, "persons": ["a", "b", "c", "\0"]}, "not text"),
        ({**FORM, "scores": [[1, 0, 1], [1, 0], [1, 1, 1], [0, 0, 0]]}, "person 'Zoë' has 2 values"),
        (np.zeros(3), "two dimensions"),
    ],
)
def test_what_cannot_be_read_says_why(content, words):
    with refusal(words) as raised:
        read(content)
    assert raised.value.field == "responses"


@settings(max_examples=300, deadline=None, derandomize=True)
@given(st.sampled_from([CLEAN, LONG, json.dumps(FORM)]), st.data())
def test_a_damaged_file_is_read_or_refused(text, data):
    for _ in range(data.draw(st.integers(1, 4))):
        start = data.draw(st.integers(0, len(text)))
        patch = data.draw(st.text('01,;"\n\r\t -[]{}i:', max_size=3))
        text = text[:start] + patch + text[start + data.draw(st.integers(0, 12)) :]
    try:
        sample = read(text)
    except InputError as error:
        assert error.field
    else:
        assert sample.responses.answers.dense().shape == (len(set(sample.responses.persons)), 3)


def test_a_file_that_swells_is_refused_before_memory_is_taken():
    swollen = gzip.compress(b"PAR1\x15" + bytes(2**24), 1) * (size_limits.FILE_BYTES // 2**24 + 1)
    tracemalloc.start()
    with refusal("512 MiB", error=LimitError):
        read(swollen)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**25


def test_a_workbook_that_swells_is_refused(monkeypatch):
    file = io.BytesIO(workbook(scores=ROWS))
    with zipfile.ZipFile(file, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/padding.xml", bytes(2**21))
    monkeypatch.setattr(size_limits, "FILE_BYTES", 2**20)
    with refusal("1 MiB", error=LimitError):
        read(file.getvalue())


def test_a_stray_cell_in_the_far_corner_of_a_sheet_is_refused():
    book, file = openpyxl.load_workbook(io.BytesIO(workbook(scores=ROWS))), io.BytesIO()
    book.active["XFD1048576"] = 1
    book.save(file)
    with refusal("20,000,000", "stray cells", error=LimitError):
        read(file.getvalue())


def test_deep_json_is_refused_and_brackets_in_text_do_not_count():
    with refusal("32 levels", error=LimitError):
        read(b"[" * 1_000_000)
    with refusal("32 levels", error=LimitError):
        decode_json(b'["\\\\",' * 33 + b"1" + b"]" * 33)
    value = ['"[' * 100, "\\", "{" * 100]
    for _ in range(31):
        value = [value]
    assert decode_json(json.dumps(value).encode()) == value


@pytest.mark.parametrize("dtype", ["Int8", "Int64", "Float64", "boolean", "object", "string", "category"])
def test_a_frame_reads_alike_in_every_dtype(dtype):
    assert scores(FRAME.set_index("id").astype("Int64").astype(dtype)) == SCORES


def test_a_long_numeric_id_beside_an_empty_row_keeps_its_digits():
    frame = pd.DataFrame({"id": [2**53 + 1, None, 2], "i1": [1, None, 0], "i2": [0, None, 1]}, dtype="Int64")
    assert read(frame.assign(i3=frame.i1)).responses.persons == [str(2**53 + 1), "2"]


def test_uneven_rows_keep_their_places_across_blocks(monkeypatch):
    monkeypatch.setattr(size_limits, "LINE_BYTES", 64)
    rows = [[f"p{n}", *(["", "", ""] if n % 7 == 3 else ["1", "0", "10"[n % 2]])] for n in range(300)]
    text = "id,i1,i2,i3\n" + "".join(",".join(row).rstrip(",") + "\n" + "\n \n" * (len(row[0]) % 2) for row in rows)
    table = read_table(upload(text))
    assert [table.row(row) for row in range(len(table))] == rows


def test_two_stray_quotes_cannot_join_rows_late_in_a_file():
    with refusal("Line 102", "quote"):
        read("id,i1,i2,i3\n" + "".join(f"p{n},1,0,1\n" for n in range(100)) + '"a,1,0,1\n"b,1,0,1\n')
