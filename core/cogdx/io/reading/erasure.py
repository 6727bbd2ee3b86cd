"""Taking a person out of a stored table, whose id column may never have been declared."""

import re
import unicodedata
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cogdx.common.limits import TOP_SCORE
from cogdx.common.types import Bools
from cogdx.io.reading import cells, names
from cogdx.io.reading.fields import ENCODINGS
from cogdx.io.reading.table import Column, Table

_OWN_IDS = (
    *names.ID_COLUMNS,
    *("email", "emailaddress", "recipientemail", "username", "idnumber", "sisid", "externalreference", "responseid"),
)
"""Columns that name the row's own person, as `rater_id` or `parent_email` does not."""
_WHOLE_NUMBER = re.compile(r"(0|[1-9]\d{0,14})(?:\.0)?")
_RARE_DIGITS = 5


class Known(NamedTuple):
    """What is known of a table's columns, by their positions."""

    ids: Collection[int] = ()
    """The request says that the id means the person there."""
    others: Collection[int] = ()
    """It says that it does not."""
    read_by: Collection[int] = ()
    """The table has been read with these as its ids."""
    is_misleading: bool = False
    """Its column `id` may name items, or other persons."""


NOTHING = Known()


class Erased(NamedTuple):
    rest: Table | None
    """None if no row is known to be the person's."""
    doubtful: list[int]
    """The columns in which the id is left, and where it may or may not mean the person."""


def spellings(id: str) -> set[str]:
    """As an id may have been stored: with a CSV's apostrophe, with its accents composed or not, or as a float."""
    bare = cells.unescaped(id.strip())
    if whole := _WHOLE_NUMBER.fullmatch(bare):
        # R writes 100000 as 1e+05, since that is shorter.
        short = np.format_float_scientific(float(whole[1]), trim="-")
        return {whole[1], f"{whole[1]}.0", min(whole[1], short, key=len)}
    forms = {bare, unicodedata.normalize("NFC", bare), unicodedata.normalize("NFD", bare)}
    return forms | {f"'{form}" for form in forms if cells.unescaped(f"'{form}") == form}


def misreadings(id: str) -> set[str]:
    """As the id stands in a file of another code page that was taken for Windows-1252."""
    found = set()
    for form in spellings(id):
        for encoding in ENCODINGS:
            with suppress(UnicodeError):
                found.add(form.encode(encoding).decode("cp1252").strip())
    return found


def erase(table: Table, id: str, known: Known = NOTHING) -> Erased:
    """No row goes on a guess: a column's values can only make it doubtful."""
    is_guessed = table.origin.get("encoding") == "cp1252"
    wanted = (spellings(id) | misreadings(id) if is_guessed else spellings(id)) - {""}
    searched = [j for j in range(len(table.names)) if j not in known.others]
    # With no header, the first person's row may have been taken for one.
    for j in searched:
        if table.named and table.names[j] in wanted and (j == 0 or _is_rare(id)):
            if not table.is_bare_list() and j not in known.ids:
                return Erased(None, [j])
            titles = ("id" if k == j else name for k, name in enumerate(names.numbered("item", len(table.names))))
            return Erased(replace(table, names=tuple(titles)).take(~_holding(table.columns[j], wanted)), [])
    hits = {j: rows for j in searched if (rows := _holding(table.columns[j], wanted)).any()}
    read_by = [j for j in searched if j in known.read_by and not _is_index(table, j)]
    default = 0 if "id" in table.origin else names.find(table.names, names.ID_COLUMNS)
    if _is_rare(id) and cells.number(id) is None:
        unsure = list(hits)
        by_name = rivals = [j for j in hits if j == default or _holds_own_ids(table, j)]
    else:
        # Person 1 is not whoever is at site 1 or scored 1.
        first = next(iter([*known.ids, *read_by]), default)
        unsure = rivals = [j for j in hits if j in (default, *read_by) or _may_hold_ids(table, j, first, id)]
        by_name = [j for j in hits if j == default]
    # Two columns may give one id to different persons, though not one address.
    sure = [*known.ids] or (read_by if len(read_by) == 1 else [])
    if "@" in id:
        sure = [*sure, *read_by, *by_name]
    elif by_name and not (sure or read_by or known.is_misleading):
        sure = [] if any((hits[j] & ~hits[by_name[0]]).any() for j in rivals) else by_name
    rows = np.any([np.zeros(len(table), bool), *(hits[j] for j in sure if j in hits)], axis=0)
    return Erased(table.take(~rows) if rows.any() else None, [j for j in unsure if (hits[j] & ~rows).any()])


def _holding(column: Column, wanted: set[str]) -> Bools:
    return column.map(lambda cell: cells.text(cell) in wanted, bool)


def _is_rare(id: str) -> bool:
    """Whether a score, an age or a site is unlikely to equal it."""
    shortest = min(spellings(id), key=len)
    return not cells.is_blank(id) and len(shortest) >= (2 if cells.number(id) is None else _RARE_DIGITS)


def _is_index(table: Table, position: int) -> bool:
    """A first column with no name, in which R and pandas write ids, or else the rows' numbers."""
    return position == 0 and (not table.named or table.names[0] in names.NAMELESS)


def _holds_own_ids(table: Table, position: int) -> bool:
    return names.fold(table.names[position]) in _OWN_IDS or _is_index(table, position) or len(table.names) == 1


def _may_hold_ids(table: Table, position: int, first: int | None, id: str) -> bool:
    """Whether a column with the number is worth a question. `first` is the table's column of ids, if it has one."""
    levels = [cells.text(level) for level in table.columns[position].coded()[1] if not cells.is_blank(level)]
    starts_low = any(value is not None and value <= TOP_SCORE for value in map(cells.number, levels))
    if first is not None and _is_index(table, position) and starts_low:
        return False
    if _is_rare(id) or _holds_own_ids(table, position):
        return True
    item = names.find(table.names, names.ITEM_COLUMNS)
    if position == item or (len(levels) < 6 and all(len(level.removesuffix(".0")) < 2 for level in levels)):
        return False
    many = len(table) / 2 if first is None else 0.8 * len(table.columns[first].coded()[1])
    return item is not None or not starts_low or len(levels) > min(TOP_SCORE + 1, many)
