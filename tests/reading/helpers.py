import io

import numpy as np
import openpyxl
import pytest

from cogdx import InputError
from cogdx.io import request_fields
from cogdx.io.reading import ReadSchema, Upload, read_sample, with_key
from cogdx.jobs.in_process import LocalSources

Q = {"attributes": ["add", "carry"], "items": {"i1": [1, 0], "i2": [0, 1], "i3": [1, 1]}}
CLEAN = "id,i1,i2,i3\n007,1,0,1\nZoë,0,,1\np3,1,1,0\np4,0,0,0\n"
PERSONS = ["007", "Zoë", "p3", "p4"]
SCORES = [[1, 0, 1], [0, -1, 1], [1, 1, 0], [0, 0, 0]]


def upload(content):
    """Text and bytes stand for a file; any other source is left as it is."""
    if isinstance(content, str):
        content = content.encode()
    return Upload("file", content) if isinstance(content, bytes) else content


def read(responses, q_matrix=Q, **settings):
    settings = with_key({"read": settings}, LocalSources())["read"]
    return read_sample(upload(responses), upload(q_matrix), request_fields.load(ReadSchema, settings), LocalSources())


def scores(responses, q_matrix=Q, **settings):
    return read(responses, q_matrix, **settings).responses.answers.dense().tolist()


def refusal(*words, error=InputError):
    """Expects an error whose message holds all of the words."""
    return pytest.raises(error, check=lambda raised: all(word in raised.detail for word in words))


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    file = io.BytesIO()
    book.save(file)
    return file.getvalue()


def form(rows):
    rows = np.asarray(rows).tolist()
    return {"items": ["i1", "i2", "i3"], "persons": [f"p{n}" for n in range(len(rows))], "scores": rows}
