"""From anything that a caller may pass to a table."""

import sys
from os import PathLike
from typing import Any

import numpy as np

from cogdx.common.errors import InputError
from cogdx.common.types import Json
from cogdx.io.reading import names
from cogdx.io.reading.formats import files, frames, json_input
from cogdx.io.reading.table import Table
from cogdx.io.sources import Sources


def resolve(source: Any, sources: Sources | None, read: Json | None = None, for_q_matrix: bool = False) -> Any:
    """A table, or a JSON value."""
    if isinstance(source, dict) and "dataset" in source:
        if sources is None or len(source) > 1 or not isinstance(source["dataset"], str):
            raise InputError('A dataset is given as {"dataset": id}, with its id as text and no other field.')
        source = sources.dataset(source["dataset"])
    if isinstance(source, str | PathLike):
        if sources is None or not sources.files:
            raise InputError('A server opens no paths. Send the file in a form, as JSON, or as {"dataset": id}.')
        return files.parse(files.read_file(source), read, for_q_matrix)
    if isinstance(source, files.Upload):
        return files.parse(source.data, read, for_q_matrix)
    if isinstance(source, np.ndarray):
        return frames.table_of_array(source)
    # Whoever holds a frame has imported pandas.
    if isinstance(source, getattr(sys.modules.get("pandas"), "DataFrame", ())):
        return frames.table_of_frame(source, for_q_matrix)
    wanted = (read or {}).get("encoding") or "windows-1252"
    if isinstance(source, Table) and source.origin.get("encoding") == "cp1252" and wanted != "windows-1252":
        raise InputError("The dataset was decoded as Windows-1252. Upload it again, with this `read.encoding`.")
    return source


def as_table(source: Any, sources: Sources | None, read: Json) -> Table:
    resolved, sheet = resolve(source, sources, read), read.get("sheet")
    table = resolved if isinstance(resolved, Table) else json_input.table_of_json(resolved)
    if sheet is not None and names.fold(sheet) != names.fold(table.origin.get("sheet", "")):
        remedy = "Remove `read.sheet`, or send the workbook itself: a dataset keeps only one sheet."
        raise InputError(f"These responses have no sheet {sheet!r}. {remedy}", "read.sheet")
    return table
