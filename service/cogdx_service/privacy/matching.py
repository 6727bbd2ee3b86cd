"""Which stored text is a person's id, and a stored table without that person."""

import re
import unicodedata
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from cogdx.common.types import Bools
from cogdx.io.reading import Table, cells, names
from cogdx_service.assessments import answer_export
from cogdx_service.store.id_columns import HEADER

_WHOLE_NUMBER = re.compile(r"0|[1-9][0-9]{0,14}")


def spellings(id: str) -> set[str]:
    """The id with its accents composed and decomposed, which Unicode holds to be the same text."""
    return {id.strip(), *(unicodedata.normalize(form, id.strip()) for form in ("NFC", "NFD"))}


def _as_pandas(value: float) -> str:
    """pandas writes 7 as 7.0 in a column that has a blank."""
    return repr(value)


def _as_r(value: float) -> str:
    """R writes 100000 as 1e+05, since that is shorter."""
    return min(cells.text(value), np.format_float_scientific(value, trim="-"), key=len)


def as_floats(id: str) -> set[str]:
    """The other ways in which a file's numeric column may spell the id, if it is a whole number."""
    return {_as_pandas(float(id)), _as_r(float(id))} - {id} if _WHOLE_NUMBER.fullmatch(id) else set()


def numeric_spelling(id: str, column: Collection[str]) -> set[str]:
    """The id as this column of a file spells it, if one program wrote all of it as floats.

    A column that has both 7 and 7.0 is text, and those are two persons. It may have a few labels, such as `Total`.
    """
    if not any(spelling in column for spelling in as_floats(id)):
        return set()
    values = {text: cells.number(text) for text in column if not cells.is_blank(text)}
    numbers = {text: value for text, value in values.items() if value is not None}
    styles = (_as_pandas, _as_r) if 2 * len(numbers) > len(values) else ()
    return {write(float(id)) for write in styles if all(write(value) == text for text, value in numbers.items())}


def _matches(table: Table, place: int, texts: Sequence[str], id: str) -> Bools:
    """Which of the texts of a column, or of the header, are the id."""
    wanted = spellings(id)
    if table.origin["format"] != "json" and place not in table.origin.get("text_columns", ()):
        wanted |= numeric_spelling(id, texts)
    return np.array([text in wanted for text in texts], bool)


def _rows(table: Table, position: int, id: str) -> Bools:
    codes, levels = table.columns[position].coded()
    texts = cells.texts(levels)
    if answer_export.is_export(table):
        texts = answer_export.unescaped(table, texts)
    elif table.origin.get("escaped"):
        texts = list(map(cells.unescaped, texts))
    return _matches(table, position, texts, id)[codes]


def _titles(table: Table, id: str) -> list[int]:
    """The columns whose name is the id. That of a column of items never is."""
    found = _matches(table, HEADER, table.names, id) | _matches(table, HEADER, table.names, cells.name(id))
    return [j for j in np.flatnonzero(found).tolist() if table.named and not names.is_long([table.names[j]])]


def holds(table: Table, place: int, id: str) -> bool:
    """Whether the id is in the header, or in a column. A column's name counts, since it may be a person's cell."""
    if place == HEADER:
        return bool(_titles(table, id))
    return place in _titles(table, id) or bool(_rows(table, place, id).any())


def without(table: Table, places: Sequence[int], id: str, check_header: bool) -> Table | None:
    """The table without the person whose id is in one of these places, or None if they are not there.

    With `check_header`, the header is the person's row if it has the id in one of the columns.
    """
    titles, columns = _titles(table, id), [place for place in places if place != HEADER]
    rows = np.any([np.zeros(len(table), bool), *(_rows(table, j, id) for j in columns)], axis=0)
    rest = table.take(~rows) if rows.any() else table
    if HEADER in places and titles:
        rest = rest.without(titles)
    elif check_header and set(titles) & set(columns):
        made_up = names.numbered("item", len(table.names))
        rest = replace(rest, names=tuple("id" if j in titles else name for j, name in enumerate(made_up)))
    if rest is table:
        return None
    # With the person's 7 gone, the ids could pass for numeric, and a repeat would take another's 7.0.
    left = {j: rest.names if j == HEADER else table.columns[j].take(~rows).texts() for j in places}
    text = [j for j in places if as_floats(id).intersection(left[j])]
    return replace(rest, origin=table.origin | {"text_columns": [*table.origin.get("text_columns", ()), *text]})
