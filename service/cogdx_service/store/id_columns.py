"""Which of a dataset's columns hold persons' ids. Erasure goes by this, and never guesses from the cells."""

from collections.abc import Collection
from contextlib import suppress
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from cogdx.common.errors import InputError
from cogdx.io.reading import Preview, Table, names, read_q_matrix

HEADER = -1
"""Stands for the header among positions of columns. It holds the ids where items are in rows and persons in columns."""


class Settlement(NamedTuple):
    """Positions of a dataset's columns, by what is known of them."""

    ids: list[int]
    """The columns that hold ids."""
    open: list[int]
    """The columns that may or may not. The dataset is settled if there are none."""


class IdColumns(Struct, frozen=True, omit_defaults=True):
    """All that is known of where a dataset's ids are. It is stored with the dataset, as JSON."""

    found: tuple[int, ...] | None = None
    """Where the reader found them when the file was stored. It is empty if there are none, and None if unclear."""
    read_by: tuple[str | int | None, ...] = ()
    """How the dataset has been read, first to last: by the column of this name, by HEADER, or as holding no persons."""
    ids: tuple[int, ...] = ()
    """The columns that an erasure's `id_column` has named."""
    others: tuple[int, ...] = ()
    """The columns that an erasure's `other_column` has named."""

    def answered(self, ids: Collection[int], others: Collection[int]) -> "IdColumns":
        """With an erasure's answers, which replace any earlier ones for the same columns."""
        kept = {*self.ids, *ids} - {*others}
        return replace(self, ids=tuple(sorted(kept)), others=tuple(sorted({*self.others, *others} - kept)))

    def settle(self, table: Table) -> Settlement:
        """An answer counts for most, then the first reading, and then what was found when the file was stored.

        A column that only a weaker claim names stays open, since two columns may give one id to different persons.
        """
        claims = [self.ids] if self.ids else []
        for by in self.read_by:
            if by is None or isinstance(by, int):
                claims.append(() if by is None else (by,))
            elif by in table.names:
                claims.append((table.names.index(by),))
        if self.found is not None and None not in self.read_by:
            claims.append(self.found)
        claims = [claim for claim in claims if not claim or set(claim) - set(self.others)]
        ids = set(claims[0] if claims else ()) - set(self.others)
        named = {j for claim in claims for j in claim} if claims else places(table)
        return Settlement(sorted(ids), sorted(set(named) - ids - set(self.others)))


def places(table: Table) -> range:
    """Everywhere that the table could hold ids."""
    has_items_in_rows = names.find(table.names[:1], names.ITEM_COLUMNS) == 0
    return range(HEADER if has_items_in_rows else 0, len(table.names))


def of_upload(table: Table, shown: Preview, is_stated: bool) -> IdColumns:
    """What can be said of a file as it is stored, from its preview. `is_stated` if `read.id` named the column."""
    if shown.layout == "items_in_rows":
        return IdColumns((HEADER,))
    # A platform's layout may rename columns, but keeps their positions.
    titles = [column.name for column in shown.columns][: len(table.names)]
    # With no Q-matrix to say otherwise, a first column of items makes it a table of items.
    is_of_items = HEADER in places(table) and shown.layout == "wide" and not shown.items
    if shown.id in titles and is_stated:
        return IdColumns(read_by=(table.names[titles.index(shown.id)],))
    if shown.id in titles and is_named(shown.id) and not is_of_items:
        return IdColumns((titles.index(shown.id),))
    if table.holds and "id" not in table.origin:
        return IdColumns(())
    if is_of_items:
        with suppress(InputError):
            # Its cells are a Q-matrix's or else scores, so that only its header can name persons.
            if len(read_q_matrix(table).attributes) == len(table.names) - 1 - ("category" in table.names):
                return IdColumns(others=tuple(range(len(table.names))))
    return IdColumns()


def is_named(column: str | None) -> bool:
    """A first column with no name settles nothing, since R and pandas write either ids or row numbers there."""
    return column not in names.NAMELESS
