"""A draft's files: storing them, and seeing how they are read."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from cogdx.common.errors import InputError
from cogdx.common.types import Json
from cogdx.io import request_fields
from cogdx.io.reading import Preview, ReadSchema, Table, Upload, cells, names, preview, read_q_matrix, read_table
from cogdx.io.reading.inputs import resolve
from cogdx.io.reading.layouts import Layout, recognise
from cogdx.model.data import QMatrix
from cogdx_service.common import slots
from cogdx_service.http import access
from cogdx_service.store import database, datasets, id_columns
from cogdx_service.store.id_columns import IdColumns
from cogdx_service.store.stored_sources import StoredSources

MOST_CHOICES = 12
"""A column with more different values than this is unlikely to be a question."""


def store_responses(upload: Upload, sheet: str | None = None, encoding: str | None = None) -> Json:
    """Store the file as a dataset, and return what a request calls it."""
    with slots.heavy_work(access.tenant()):
        table = read_table(upload, sheet, encoding)
        return _store(upload.name, table, id_columns.of_upload(table, preview(table), is_stated=False))


def store_q_matrix(upload: Upload, encoding: str | None = None) -> Json:
    """The same for a Q-matrix, which is refused if it is none. One that is written in JSON stays in the request."""
    with slots.heavy_work(access.tenant()):
        parsed = resolve(upload, None, {"encoding": encoding}, for_q_matrix=True)
        q_matrix = read_q_matrix(parsed)
        return (
            _store(upload.name, parsed, IdColumns(found=())) if isinstance(parsed, Table) else q_matrix.to_short_dict()
        )


def _store(name: str, table: Table, ids: IdColumns) -> Json:
    data = table.to_bytes()
    with database.write() as connection:
        return {"dataset": datasets.create(connection, database.new_id(), access.tenant(), name, data, ids).id}


@dataclass
class Files:
    """The files of a fit's request. Each view of them is worked out when it is first wanted."""

    request: Json

    @cached_property
    def sources(self) -> StoredSources:
        return StoredSources(access.tenant())

    @property
    def read(self) -> Json:
        return self.request.get("read", {})

    @cached_property
    def table(self) -> Table:
        if found := datasets.use(access.tenant(), self.request["responses"]["dataset"]):
            return found[1]
        raise InputError("The file of answers is no longer stored. Upload it again.")

    @cached_property
    def q_matrix(self) -> QMatrix | None:
        with suppress(InputError):
            return read_q_matrix(self.request["q_matrix"], self.sources) if "q_matrix" in self.request else None
        return None

    @cached_property
    def layout(self) -> Layout:
        """As far as it can be recognised, so that a file which is misread can still be shown."""
        with suppress(InputError):
            return recognise(self.table, self.read, names.ItemNames(self.q_matrix.items if self.q_matrix else ()))
        return Layout("wide", self.table)

    @property
    def columns(self) -> list[str]:
        return list(filter(None, self.layout.table.names))

    def first_rows(self, count: int, width: int) -> list[list[str]]:
        """The header, and then the first rows."""
        table = self.layout.table
        columns = [column.take(slice(count)).texts() for column in table.columns[:width]]
        return [list(table.names[:width]), *map(list, zip(*columns, strict=True))]

    def questions(self) -> list[str]:
        """Whatever in the file could be a question, the likely ones first."""
        layout, table = self.layout, self.layout.table
        if layout.item_column is not None:
            return list(filter(None, dict.fromkeys(map(cells.name, table.columns[layout.item_column].coded()[1]))))
        taken = [layout.id_name, *self.read.values()]
        free = [name for name in list(layout.full_marks) or self.columns if name not in taken and name in table.names]
        return sorted(free, key=lambda name: len(self.values(name)) > MOST_CHOICES)

    def values(self, column: str) -> list[str]:
        """The different things that a column holds, or nothing if there is no such column."""
        table = self.layout.table
        levels = table.columns[table.names.index(column)].coded()[1] if column in table.names else ()
        return sorted(set(cells.texts(levels)) - {""})

    def column_of_names(self) -> str | None:
        """Where the reader finds no ids, the first column, if it gives every student a different word."""
        layout, first = self.layout, self.layout.table.columns[0]
        is_distinct = len(first.coded()[1]) == len(layout.table)
        is_text = first.map(cells.is_word, bool).mean() > 0.5
        return (
            layout.table.names[0]
            if is_distinct and is_text and layout.name == "wide" and not layout.id_columns
            else None
        )

    def skills_of(self, position: int) -> list[str]:
        """The skills that the Q-matrix's question at this position needs, in any of its steps."""
        assert self.q_matrix
        steps = next(islice(self.q_matrix.items.values(), position, None))
        return [name for k, name in enumerate(self.q_matrix.attributes) if any(step >> k & 1 for step in steps)]

    def setting_for(self, setting: str, question: str) -> object:
        """What a setting by question, such as the key, says of this one."""
        return {names.fold(name): value for name, value in self.read.get(setting, {}).items()}.get(names.fold(question))

    def preview(self) -> Preview:
        """Raises what a fit would raise."""
        return preview(
            self.table, self.request.get("q_matrix"), request_fields.load(ReadSchema, self.read), self.sources
        )
