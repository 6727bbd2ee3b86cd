"""Which stored text is a person's id, and a stored table without that person."""

import re
import unicodedata
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from cogdx.common.types import Bools
from cogdx.io.reading import Table, cells, names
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

    A column that has both 7 and 7.0 is text, and those are two persons.
    """
    if not any(spelling in column for spelling in as_floats(id)):
        return set()
    values = {text: cells.number(text) for text in column if not cells.is_blank(text)}
    styles = (_as_pandas, _as_r)
    return {write(float(id)) for write in styles if all(v is not None and write(v) == t for t, v in values.items())}


def _rows(table: Table, position: int, id: str) -> Bools:
    codes, levels = table.columns[position].coded()
    texts, wanted = cells.texts(levels), spellings(id)
    if table.origin.get("escaped"):
        texts = list(map(cells.unescaped, texts))
    if table.origin["format"] != "json" and position not in table.origin.get("text_columns", ()):
        wanted |= numeric_spelling(id, texts)
    return np.array([text in wanted for text in texts], bool)[codes]


def _titles(table: Table, id: str) -> list[int]:
    """The columns whose name is the id."""
    wanted = spellings(id) | spellings(cells.name(id))
    return [j for j, name in enumerate(table.names) if table.named and name in wanted]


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
    rest = table
    if rows.any():
        # With the person's 7 gone, the column could pass for numeric, and a repeat would take another's 7.0.
        text = [j for j in columns if as_floats(id).intersection(table.columns[j].take(~rows).texts())]
        origin = table.origin | {"text_columns": [*table.origin.get("text_columns", ()), *text]}
        rest = replace(table, origin=origin).take(~rows)
    if HEADER in places and (dropped := set(titles) - {0}):
        kept = [j for j in range(len(table.names)) if j not in dropped]
        rest = replace(rest, names=tuple(rest.names[j] for j in kept), columns=tuple(rest.columns[j] for j in kept))
    elif check_header and set(titles) & set(columns):
        made_up = names.numbered("item", len(table.names))
        rest = replace(rest, names=tuple("id" if j in titles else name for j, name in enumerate(made_up)))
    return None if rest is table else rest
