"""From anything that a caller may pass to a table."""

import sys
from collections.abc import Iterable
from os import PathLike
from typing import Any

import numpy as np

from cogdx.common.errors import InputError
from cogdx.common.types import Json
from cogdx.io.reading import cells, limits, names
from cogdx.io.reading.files import Upload, parse, read_file
from cogdx.io.reading.json_form import table_of_json
from cogdx.io.reading.table import Column, Table
from cogdx.io.sources import Sources


def resolve(
    source: Any,
    sources: Sources | None,
    sheet: str | None = None,
    for_q_matrix: bool = False,
    encoding: str | None = None,
) -> Any:
    """A table, or a JSON value."""
    if isinstance(source, dict) and "dataset" in source:
        if sources is None or len(source) > 1 or not isinstance(source["dataset"], str):
            raise InputError('A dataset is given as {"dataset": id}, with its id as text and no other field.')
        source = sources.dataset(source["dataset"])
    if isinstance(source, str | PathLike):
        if sources is None or not sources.files:
            raise InputError('A server opens no paths. Send the file in a form, as JSON, or as {"dataset": id}.')
        return parse(read_file(source), sheet, for_q_matrix, encoding)
    if isinstance(source, Upload):
        return parse(source.data, sheet, for_q_matrix, encoding)
    if isinstance(source, np.ndarray):
        return _of_array(source)
    # Whoever holds a frame has imported pandas.
    if "pandas" in sys.modules and isinstance(source, sys.modules["pandas"].DataFrame):
        return _of_frame(source, for_q_matrix)
    return source


def as_table(source: Any, sources: Sources | None, read: Json) -> Table:
    sheet = read.get("sheet")
    resolved = resolve(source, sources, sheet, encoding=read.get("encoding"))
    table = resolved if isinstance(resolved, Table) else table_of_json(resolved)
    if sheet is not None and names.fold(sheet) != names.fold(table.origin.get("sheet", "")):
        raise InputError(
            f"These responses have no sheet {sheet!r}: a dataset keeps one sheet, and other formats have none. "
            "Remove `read.sheet`, or send the workbook itself.",
            "read.sheet",
        )
    return table


def _of_array(array: Any) -> Table:
    if array.ndim != 2:
        raise InputError(f"The array has shape {array.shape}. Give one with two dimensions: rows and columns.")
    limits.check_table(*array.shape)
    if hasattr(array, "mask"):
        array = array.astype(float).filled(np.nan)
    columns = tuple(Column(column) for column in np.asarray(array).T)
    return Table(tuple(names.numbered("item", len(columns))), columns, {"format": "array"}, named=False)


def _of_frame(frame: Any, for_q_matrix: bool) -> Table:
    limits.check_table(*frame.shape)
    labels = frame.columns.tolist()
    named = labels != list(range(len(labels)))
    titles = list(map(cells.text, labels)) if named else names.numbered("item", len(labels))
    columns = list(map(_column, _arrays(frame)))
    origin: Json = {"format": "frame"}
    index = frame.index
    if index.nlevels > 1:
        return _of_frame(frame.reset_index(allow_duplicates=True), for_q_matrix)
    if (index.name is not None or index.dtype.kind not in "iu") and index.name not in labels:
        origin["index"] = cells.text(index.name)
        titles.insert(0, origin["index"])
        columns.insert(0, _column(index.array))
    elif for_q_matrix:
        origin["labels"] = index
    return Table(tuple(titles), tuple(columns), origin, named)


def _arrays(frame: Any) -> Iterable[Any]:
    # Making a Series of each column takes longer than scoring a small frame. pandas's own way round that is private.
    if hasattr(frame, "_iter_column_arrays"):
        return frame._iter_column_arrays()
    return (series.array for _, series in frame.items())


def _column(array: Any) -> Column:
    kind = array.dtype.kind
    if kind in "biufm":
        values = np.asarray(array)
        if values.dtype.kind == "m":
            return Column(values / np.timedelta64(1, "s"))
        # Integers with gaps come as floats, which would round a long id.
        if values.dtype.kind == kind or (values.dtype.kind == "f" and not (np.abs(values) >= 2**53).any()):
            return Column(values)
    values = np.array(array.astype(object))
    values[sys.modules["pandas"].isna(array)] = None
    return Column(values)
