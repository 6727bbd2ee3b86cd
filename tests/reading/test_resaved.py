"""A response file and a Q-matrix, saved with every pair of people's habits, as CSV in each dialect and as xlsx."""

import csv
import io
from itertools import combinations

import pytest

from tests.reading.helpers import read, workbook

RESPONSES = [
    ["id", "i1", "i2", "i3"],
    ["007", 1, 0, 1],
    ["Zoë", 0, None, 1],
    ["p3", 1, 2, 0],
    ["p4", 0, 1, 0],
    ["p5", None, None, None],
]
Q_MATRIX = [["item", "category", "add", "carry"], ["i1", 1, 1, 0], ["i2", 1, 0, 1], ["i2", 2, 1, 1], ["i3", 1, 1, 1]]


def cells(change):
    return lambda rows: [rows[0], *([row[0], *map(change, row[1:])] for row in rows[1:])]


def header(change):
    return lambda rows: [[change(name) if name not in ("add", "carry") else name for name in rows[0]], *rows[1:]]


def filled_out(rows):
    return [[*row, *[None] * (max(map(len, rows)) - len(row))] for row in rows]


# In this order, each habit finds the header in the first row if it needs to.
HABITS = {
    "capitals": header(str.upper),
    "spaces round names": header(lambda name: f" {name} "),
    "truths": cells(lambda cell: {0: False, 1: True}.get(cell, cell)),
    "decimal points": cells(lambda cell: f"{cell}.0" if type(cell) is int else cell),
    "decimal commas": cells(lambda cell: f"{cell},0" if type(cell) is int else cell),
    "spaces round cells": cells(lambda cell: cell if cell is None else f" {cell} "),
    "NA": cells(lambda cell: "NA" if cell is None else cell),
    "dashes": cells(lambda cell: "-" if cell is None else cell),
    "a column of remarks": lambda rows: [[*row, "seen, twice" if n else "comment"] for n, row in enumerate(rows)],
    "an empty column": lambda rows: [[*row[:2], None, *row[2:]] for row in rows],
    "empty rows": lambda rows: [rows[0], [], *rows[1:3], [None] * len(rows[0]), *rows[3:], [], []],
    "a note": lambda rows: [*rows, [], ["Source: the school"]],
    "a title": lambda rows: [["Class 9; autumn, 2026"], [], *rows],
    "a sheet's margin": lambda rows: filled_out([[], *([None, *row] for row in rows)]),
}
CHOSEN = [chosen for count in range(3) for chosen in combinations(HABITS, count)]


def as_csv(rows, delimiter=",", encoding="utf-8", end="\n", padded=False, quoting=csv.QUOTE_MINIMAL):
    file = io.StringIO()
    writer = csv.writer(file, delimiter=delimiter, lineterminator=end, quoting=quoting)
    writer.writerows(filled_out(rows) if padded else rows)
    return file.getvalue().encode(encoding)


SAVERS = {
    "plain": as_csv,
    "quoted": lambda rows: as_csv(rows, quoting=csv.QUOTE_ALL),
    "Excel's UTF-8": lambda rows: as_csv(rows, ",", "utf-8-sig", "\r\n", padded=True),
    "Excel in Europe": lambda rows: as_csv(rows, ";", "cp1252", "\r\n", padded=True),
    "Excel's Unicode text": lambda rows: as_csv(rows, "\t", "utf-16", "\r\n", padded=True),
    "xlsx": lambda rows: workbook(sheet=rows),
}


def outcome(responses, q_matrix):
    try:
        sample = read(responses, q_matrix)
    except Exception as error:
        return repr(error)
    return list(sample.responses.persons), sample.responses.answers.dense().tolist(), sample.q_matrix


@pytest.mark.parametrize("saver", SAVERS)
@pytest.mark.parametrize("resaved", ["responses", "q_matrix"])
def test_every_form_reads_as_the_clean_file(resaved, saver):
    clean = {"responses": as_csv(RESPONSES), "q_matrix": as_csv(Q_MATRIX)}
    expected, faults = outcome(**clean), {}
    assert expected[0] == [row[0] for row in RESPONSES[1:]]
    for chosen in CHOSEN:
        rows = RESPONSES if resaved == "responses" else Q_MATRIX
        for habit in chosen:
            rows = HABITS[habit](rows)
        if (found := outcome(**clean | {resaved: SAVERS[saver](rows)})) != expected:
            faults[chosen] = found
    assert not faults, faults
