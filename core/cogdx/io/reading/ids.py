"""Where a table holds the persons' ids."""

from typing import NamedTuple

from cogdx.common.types import Json
from cogdx.io.reading import names
from cogdx.io.reading.layouts import recognise
from cogdx.io.reading.table import Table


class Ids(NamedTuple):
    columns: tuple[int, ...] = ()
    """Positions in the table: one where the ids are plain, none where there are no ids, several where it is unclear."""
    in_header: bool = False
    """Whether the rows are items, so that the names of the other columns may be the persons' ids."""


def find_ids(table: Table, read: Json | None = None) -> Ids:
    """The column that the reader takes for the persons' ids. Raises InputError if `read` names one that is absent."""
    if not len(table):
        return Ids()
    layout = recognise(table, read or {})[0]
    found = layout.id_column(read or {}, set(layout.long or ()))
    if found is None:
        return Ids(in_header=not layout.long and names.find(table.names[:1], names.ITEM_COLUMNS) == 0)
    return Ids((found,))
