"""What the reader refuses before it takes the memory."""

from cogdx.common import limits
from cogdx.common.errors import LimitError

FILE_BYTES = 512 * 2**20
"""A file's size, once expanded."""
JSON_DEPTH = 32
COLUMNS = 16_384
ROWS = 50_000_000
"""More than there may be persons, because a long file has a row for each answer."""
CELLS = 400_000_000
SHEET_CELLS = 20_000_000
"""The rectangles from A1 to each sheet's last row and column, all of which the workbook library holds."""
NAME_LENGTH = 256
"""Of a person's id, an item, an attribute or a group."""


def check(count: int, limit: int, what: str, remedy: str) -> None:
    if count > limit:
        raise LimitError(f"There are {count:,} {what}, and the limit is {limit:,}. {remedy}")


def check_table(rows: int, columns: int) -> None:
    check(columns, COLUMNS, "columns", "Remove the columns that are not needed.")
    check(rows, ROWS, "or more rows", "Split the file.")
    check(rows * columns, CELLS, "or more cells", "Split the file.")


def check_sample(persons: int, items: int) -> None:
    check(persons, limits.PERSONS, "persons", "Use a sample of them, or split the file.")
    check(persons * items, CELLS, "cells of persons by items", "Use a sample of the persons, or split the file.")


def too_large() -> LimitError:
    return LimitError(f"The file holds more than the limit of {FILE_BYTES // 2**20} MiB once expanded. Split it.")
