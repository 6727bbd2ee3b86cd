"""From a numpy array or a pandas frame to a table."""

from typing import Any

import numpy as np

from cogdx.common.errors import InputError
from cogdx.io.reading import cells, limits, names
from cogdx.io.reading.table import Column, Origin, Table


def table_of_array(array: Any) -> Table:
    if array.ndim != 2:
        raise InputError(f"The array has shape {array.shape}. Give one with two dimensions: rows and columns.")
    limits.check_table(*array.shape)
    columns = tuple(map(Column, np.asarray(array.astype(float).filled(np.nan) if hasattr(array, "mask") else array).T))
    return Table(tuple(names.numbered("item", len(columns))), columns, {"format": "array"}, named=False)


def table_of_frame(frame: Any, for_q_matrix: bool) -> Table:
    limits.check_table(*frame.shape)
    labels, index = frame.columns.tolist(), frame.index
    named = labels != list(range(len(labels)))
    titles = list(map(cells.text, labels)) if named else names.numbered("item", len(labels))
    columns = [_column(series.array) for _, series in frame.items()]
    origin: Origin = {"format": "frame"}
    if index.nlevels > 1:
        return table_of_frame(frame.reset_index(allow_duplicates=True), for_q_matrix)
    if (index.name is not None or index.dtype.kind not in "iu") and index.name not in labels:
        origin["index"] = cells.text(index.name)
        titles.insert(0, origin["index"])
        columns.insert(0, _column(index.array))
    elif for_q_matrix:
        origin["labels"] = index.tolist()
    return Table(tuple(titles), tuple(columns), origin, named)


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
    values[np.asarray(array.isna())] = None
    return Column(values)
