"""Formats beyond CSV, xlsx and JSON, and keys in files."""

import bz2
import gzip
import io
import json
import lzma
import sys
import zipfile

import pandas as pd
import pyreadstat
import pytest
import rdata

from cogdx import LimitError
from cogdx.io.reading import read_table, size_limits
from tests.reading.helpers import CLEAN, PERSONS, SCORES, read, refusal, scores, upload, workbook

FRAME = pd.read_csv(io.StringIO(CLEAN), dtype={"id": object})
Q_CSV = "item,a\ni1,1\ni2,1\ni3,1\n"


def zipped(files):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return file.getvalue()


def ods(text, more=""):
    """With the empty padding that LibreOffice writes."""
    cell = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'.format
    pad = '<table:table-cell table:number-columns-repeated="1000"/>'
    rows = "".join(
        f"<table:table-row>{''.join(map(cell, line.split(',')))}{pad}</table:table-row>" for line in text.split()
    )
    rows += f'<table:table-row table:number-rows-repeated="1000000">{pad}</table:table-row>{more}'
    spaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"' for name in ("office", "table", "text")
    )
    table = f'<table:table table:name="s">{rows}</table:table>'
    body = f"<office:body><office:spreadsheet>{table}</office:spreadsheet></office:body>"
    files = {"mimetype": "application/vnd.oasis.opendocument.spreadsheet", "META-INF/manifest.xml": "<manifest/>"}
    return zipped(files | {"content.xml": f"<office:document-content {spaces}>{body}</office:document-content>"})


WRITERS = {
    "parquet": FRAME.to_parquet,
    "spss": lambda path: pyreadstat.write_sav(
        FRAME.fillna(9), path, missing_ranges={"i2": [9]}, variable_value_labels={"i1": {0: "bad", 1: "good"}}
    ),
    "stata": lambda path: pyreadstat.write_dta(FRAME, path),
    "xport": lambda path: pyreadstat.write_xport(FRAME, path),
    "r": lambda path: rdata.write_rds(path, FRAME),
    "r workspace": lambda path: rdata.write_rda(path, {"n": 4, "answers": FRAME}, compression="xz"),
    "ods": lambda path: path.write_bytes(ods(CLEAN)),
    "csv zip": lambda path: path.write_bytes(
        zipped({"a/": "", "a/export.csv": CLEAN, "__MACOSX/._export.csv": "x" * 999})
    ),
    "xlsx zip": lambda path: path.write_bytes(
        zipped({"b.xlsx": workbook(s=[row.split(",") for row in CLEAN.split()])})
    ),
    "csv bzip2": lambda path: path.write_bytes(bz2.compress(CLEAN.encode())),
    "csv xz": lambda path: path.write_bytes(lzma.compress(CLEAN.encode())),
    "json lines": lambda path: FRAME.to_json(path, orient="records", lines=True),
    "json CRLF": lambda path: path.write_bytes(
        FRAME.to_json(orient="records", lines=True).replace("\n", "\r\n\r\n").encode()
    ),
    "csv of R's write.table": lambda path: FRAME.set_index("id").to_csv(
        path, sep=" ", index_label=False, na_rep="NA", quoting=2
    ),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_reads_as_the_csv(name, tmp_path):
    WRITERS[name](tmp_path / "file")
    sample = read(tmp_path / "file")
    assert (sample.responses.persons, sample.responses.answers.dense().tolist()) == (PERSONS, SCORES)
    assert sample.reading.format == name.split()[0]


@pytest.mark.parametrize("name", ["parquet", "spss", "stata", "r workspace", "ods", "csv zip"])
def test_a_file_that_is_cut_short_is_refused(name, tmp_path):
    WRITERS[name](tmp_path / "file")
    with refusal("again"):
        read((tmp_path / "file").read_bytes()[:-60])


def test_a_missing_library_is_named_with_its_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "pyreadstat", None)
    with refusal("spss", "cogdx[formats]"):
        read(b"$FL2" + bytes(200))


def test_an_archive_of_several_files_is_read_as_a_workbook_of_sheets():
    archive = zipped({"pilot.csv": CLEAN[:-9], "main.csv": CLEAN, "q.csv": Q_CSV})
    sample = read(archive, archive)
    assert sample.responses.answers.dense().tolist() == SCORES and "'pilot.csv'" in sample.warnings[0]
    assert scores(archive, sheet="pilot.csv") == SCORES[:3]


def test_an_ods_sheet_is_not_repeated_past_the_limit():
    cell = '<table:table-cell table:number-columns-repeated="1000" office:value-type="float" office:value="1"/>'
    with refusal("20,000,000", error=LimitError):
        read(ods(CLEAN, f"<table:table-row>{cell}</table:table-row>"))


@pytest.mark.parametrize(
    "text",
    [
        "  1  0  1\n  0  .  1\n  1  1  0\n  0  0  0\n",
        "i1 i2 i3 \r\n1 0 1 \r\n0 NA 1 \r\n1 1 0 \r\n0 0 0",
        "  1.000  0.000  1.000\n  0.000  .  1.000\n  1.000  1.000  0.000\n  0.000  0.000  0.000\n",
        "101\n0.1\n110\n000\n",
        "ann 101\nbo 0.1\ncy 110\ndi 000\n",
        "id,answers\n1,101\n2,0-1\n3,110\n4,000\n",
    ],
)
def test_spaces_and_strings_of_answers(text):
    assert scores(text) == SCORES


@pytest.mark.parametrize("text", ["id\nPupil 101\nPupil 102\n", "full name\nAnn L\nBo R\nPupil 12\n"])
def test_a_list_of_names_is_not_split_at_its_spaces(text):
    assert read_table(upload(text)).columns[0].texts() == text.splitlines()[1:]


def test_a_string_of_another_length_is_refused():
    with refusal("'11'", "2 characters", "3 items"):
        read("101\n11\n110\n")


def test_a_first_column_that_never_repeats_holds_the_ids_of_a_file_with_no_header():
    assert read("".join(f"{n} 1 0 {n % 2}\n" for n in range(101, 107))).responses.persons[0] == "101"


@pytest.mark.parametrize(
    "key",
    [
        "i1,i2,i3\nB,2,C\n",
        "id;i1;i2;i3\nKEY;B;2;C\n",
        "Question,Topic,Correct answer\ni1,x,B\ni2,y,2\ni3,z,A\ni3,z,C\n",
        "i1,B\ni2,2\ni3,C\n",
        json.dumps({"i1": "B", "i2": 2, "i3": "C"}),
        workbook(key=[["item", "key"], ["i1", "B"], ["i2", 2], ["i3", "C"]]),
    ],
)
def test_a_key_in_a_file(key, tmp_path):
    (tmp_path / "key").write_bytes(gzip.compress(key if isinstance(key, bytes) else key.encode()))
    assert scores("id,i1,i2,i3\na,B,2,C\nb,A,2,B\n", key=str(tmp_path / "key")) == [[1, 1, 1], [0, 1, 0]]


def test_a_file_that_is_no_key_says_what_one_is(tmp_path):
    (tmp_path / "key").write_text(CLEAN, "utf-8")
    with refusal("`item` and `key`"):
        read(CLEAN, key=tmp_path / "key")


def test_an_archives_documents_are_not_taken_for_its_table():
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("README.txt", "This is the export.\n" * 100)
        archive.writestr("guide.pdf", b"%PDF\0" * 1000)
        archive.writestr("responses.csv", CLEAN)
    assert scores(file.getvalue()) == SCORES


def test_a_parquet_files_lists_are_passed_over():
    assert scores(pd.read_csv(io.StringIO(CLEAN)).assign(tags=[["a"]] * 4).to_parquet()) == SCORES


def test_strings_of_answers_may_come_before_their_counts():
    assert scores("pattern,n\n001,2\n110,1\n", frequency="n") == [[0, 0, 1], [0, 0, 1], [1, 1, 0]]


@pytest.mark.parametrize(
    ("rows", "words"), [(1, "1,000,006 or more rows"), (100_000, "limit is 1,048,576")], ids=["persons", "sheet"]
)
def test_an_ods_sheet_is_held_to_the_limits_on_rows(rows, words):
    cell = '<table:table-cell office:value-type="float" office:value="1"/>'
    far = f'<table:table-row table:number-rows-repeated="{rows}">{cell}</table:table-row>'
    with size_limits.persons_at_most(100_000, "Send fewer."), refusal(words, error=LimitError):
        read(ods(CLEAN, far))


def test_an_xlsx_sheet_has_no_more_rows_than_excel_allows():
    with zipfile.ZipFile(io.BytesIO(workbook(s=[["id", "i1"], ["a", 1]]))) as book:
        parts = {name: book.read(name).replace(b'<row r="2"', b'<row r="1048577"') for name in book.namelist()}
    with refusal("1,048,577 or more rows in a sheet", error=LimitError):
        read(zipped(parts))


@pytest.mark.parametrize("dtype", [float, "Int64", "category", "string", object, "int64[pyarrow]"])
def test_a_q_matrix_in_a_frame_may_have_gaps_of_any_type(dtype):
    marks = pd.DataFrame({"add": [1, None, 1], "carry": [None, 1, 1]}, ["i1", "i2", "i3"], dtype="Int64").astype(dtype)
    before = marks.copy()
    for frame in (marks, marks.rename_axis("item").reset_index()):
        assert read(CLEAN, frame).q_matrix == read(CLEAN).q_matrix
    pd.testing.assert_frame_equal(marks, before)
