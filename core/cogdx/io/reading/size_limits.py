"""What the reader refuses before it takes the memory."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from cogdx.common import limits
from cogdx.common.errors import LimitError

FILE_BYTES = 512 * 2**20  # once expanded
R_FILE_BYTES = 200 * 2**20  # An R file does not state its shape. This holds 50 million whole numbers.
LINE_BYTES = 4 * 2**20
JSON_DEPTH = 32
COLUMNS = 16_384
ROWS = 50_000_000
CELLS = 400_000_000
OBJECT_CELLS = 50_000_000  # in JSON and in statistics programs' files, where a cell takes eight bytes or more
SHEET_CELLS = 20_000_000  # in a workbook, counted from A1, or in a list of JSON records
Q_CELLS = 20_000_000
FREQUENCY_PERSONS = 1_000_000  # lower than for rows, because a few bytes can ask for them
NAME_LENGTH = 256
OCCASIONS = 1_000
COVARIATES = 100
REPLICATES = 1_000
ROWS_PER_PERSON = 50  # on average, in a long file
OTHER_ROWS = 5_000  # room for titles, totals and rows that will be dropped

_persons = ContextVar("persons", default=(limits.PERSONS, "Use a sample of the persons, or split the file."))


@contextmanager
def persons_at_most(most: int, remedy: str) -> Iterator[None]:
    """Hold whatever is parsed or read within this block to a caller's own limit."""
    token = _persons.set((most, remedy))
    try:
        yield
    finally:
        _persons.reset(token)


def most_persons() -> int:
    return _persons.get()[0]


def check(count: int, limit: int, what: str, remedy: str) -> None:
    if count > limit:
        raise LimitError(f"There are {count:,} {what}, and the limit is {limit:,}. {remedy}")


def check_table(rows: int, columns: int, rows_per_person: int = ROWS_PER_PERSON, cells: int = CELLS) -> None:
    most, remedy = _persons.get()
    check(columns, COLUMNS, "or more columns", "Remove those that are not needed, or give a row to each answer.")
    if rows > most * rows_per_person + OTHER_ROWS or rows > ROWS:
        check(rows, min(most * rows_per_person, ROWS), "or more rows", remedy)
    check(rows * columns, cells, "or more cells", "Split the file.")


def check_persons(persons: int) -> None:
    most, remedy = _persons.get()
    check(persons, most, "or more persons", remedy)


def check_sample(persons: int, items: int) -> None:
    """For responses that are held as persons by items."""
    check_persons(persons)
    check(persons * items, CELLS, "cells of persons by items", "Send a long table, with a row for each answer.")


def check_ids(seen: Sequence[set[Any]], more: Iterable[Iterable[Any]]) -> None:
    """Add `more` values to those `seen` in each column that may hold ids. The column with the fewest counts."""
    for ids, values in zip(seen, more, strict=True):
        if len(ids) <= most_persons() + OTHER_ROWS:  # A column of row numbers would take much memory.
            ids.update(values)
    check_persons(min(map(len, seen), default=0) - OTHER_ROWS)


def check_bytes(size: int, data_format: str | None = None) -> None:
    most = R_FILE_BYTES if data_format == "r" else FILE_BYTES
    if size > most:
        raise LimitError(f"The file holds more than the limit of {most // 2**20} MiB once expanded. Split it.")
