"""Arrays, data frames, and the files that the libraries of the extra `formats` read as frames."""

import io
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from cogdx.common.errors import InputError
from cogdx.io.reading import cells, names, size_limits
from cogdx.io.reading.formats import workbook
from cogdx.io.reading.table import Column, Origin, Table


def table_of_array(array: Any) -> Table:
    if array.ndim != 2:
        raise InputError(f"The array has shape {array.shape}. Give one with two dimensions: rows and columns.")
    size_limits.check_table(*array.shape)
    columns = tuple(map(Column, np.asarray(array.astype(float).filled(np.nan) if hasattr(array, "mask") else array).T))
    return Table(tuple(names.numbered("item", len(columns))), columns, {"format": "array"}, named=False)


def table_of_frame(frame: Any, for_q_matrix: bool) -> Table:
    size_limits.check_table(*frame.shape)
    labels, index = frame.columns.tolist(), frame.index
    if index.nlevels > 1:
        return table_of_frame(frame.reset_index(allow_duplicates=True), for_q_matrix)
    named = labels != list(range(len(labels)))
    titles = cells.texts(labels) if named else names.numbered("item", len(labels))
    origin: Origin = {"format": "frame"}
    if for_q_matrix:
        # Its cells are all read as Python's objects, which one call gives far sooner than a call for each column.
        columns = list(map(Column, frame.to_numpy(object, na_value=None).T))
    else:
        arrays = [series.array for _, series in frame.items()]
        columns = list(map(_column, arrays))
        for title, array in zip(titles, arrays, strict=True):
            if getattr(array, "ordered", False):
                origin.setdefault("ordered", {})[title] = cells.texts(array.categories.tolist())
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
    try:
        codes, levels = array.factorize()
    except (TypeError, NotImplementedError):
        # Cells such as lists, which are refused only if the column is read.
        return Column(np.array(array.astype(object)))
    cells_met = np.asarray(levels.astype(object)).tolist()
    if codes.min(initial=0) < 0:
        codes, cells_met = np.where(codes < 0, len(levels), codes), [*cells_met, None]
    return Column(codes.astype(np.min_scalar_type(len(levels))), cells_met)


def _check_shape(rows: int, titles: list[str], most: int) -> None:
    size_limits.check_table(rows, len(titles), size_limits.ROWS_PER_PERSON if names.is_long(titles) else 1, most)


def _parquet(data: bytes) -> dict[str, Any]:
    import pyarrow.parquet

    about = pyarrow.parquet.read_metadata(io.BytesIO(data))
    flat = [field.name for field in about.schema.to_arrow_schema() if not pyarrow.types.is_nested(field.type)]
    _check_shape(about.num_rows, flat, size_limits.CELLS)
    size_limits.check_bytes(sum(about.row_group(group).total_byte_size for group in range(about.num_row_groups)))
    # Text is left in its dictionaries, and whole numbers with gaps stay whole, so that a long id keeps its digits.
    file = pyarrow.parquet.ParquetFile(io.BytesIO(data), read_dictionary=flat)
    if about.num_rows > size_limits.most_persons() and (ids := [flat[j] for j in names.may_be_ids(flat)]):
        seen: list[set[Any]] = [set() for _ in ids]
        for batch in file.iter_batches(columns=ids, use_threads=False):
            size_limits.check_ids(seen, (column.unique().to_pylist() for column in batch.columns))
    table = file.read(flat, use_threads=False)
    return {"": table.to_pandas(integer_object_nulls=True, use_threads=False)}


def _readstat(function: str, data: bytes) -> dict[str, Any]:
    """Codes are read, and not their labels. What the file declares to be missing is blank."""
    import pyreadstat

    read = getattr(pyreadstat, function)
    about = read(io.BytesIO(data), metadataonly=True)[1]
    _check_shape(about.number_rows or 0, about.column_names, size_limits.OBJECT_CELLS)
    # Some files do not state their number of rows.
    frame = read(io.BytesIO(data), row_limit=size_limits.OBJECT_CELLS // len(about.column_names) + 1)[0]
    _check_shape(len(frame), about.column_names, size_limits.OBJECT_CELLS)
    return {"": frame}


def _r(data: bytes) -> dict[str, Any]:
    import pandas as pd
    import rdata

    is_workspace = data.startswith(b"RD")
    found = (rdata.read_rda if is_workspace else rdata.read_rds)(io.BytesIO(data), default_encoding="utf-8")
    objects = found if is_workspace or isinstance(found, dict) else {"": found}
    tables = {name: each.to_pandas() if hasattr(each, "dims") else each for name, each in objects.items()}  # matrices
    return {str(name): pd.DataFrame(t).rename_axis(None) for name, t in tables.items() if getattr(t, "ndim", 0) == 2}


_STATA = (b"<stata_dta>", *(bytes([version, order, 1, 0]) for version in range(104, 116) for order in (1, 2)))
# By each format's name: how its files start, and what reads the frames that one holds.
FORMATS: dict[str, tuple[tuple[bytes, ...], Callable[[bytes], dict[str, Any]]]] = {
    "parquet": ((b"PAR1\x15",), _parquet),
    "spss": ((b"$FL2", b"$FL3"), partial(_readstat, "read_sav")),
    "stata": (_STATA, partial(_readstat, "read_dta")),
    "sas": ((bytes(12) + b"\xc2\xea\x81\x60",), partial(_readstat, "read_sas7bdat")),
    "xport": ((b"HEADER RECORD*******LIB",), partial(_readstat, "read_xport")),
    "r": ((b"RDX2\n", b"RDX3\n", b"X\n\0\0"), _r),
}


def read_data_file(name: str, data: bytes, sheet: str | None, for_q_matrix: bool) -> Table:
    try:
        frames = FORMATS[name][1](data)
    except ImportError:
        raise InputError(f"The format `{name}` needs `pip install 'cogdx[formats]'`. Or save it as CSV.") from None
    except InputError:
        raise
    except Exception as error:  # For a damaged file, these libraries raise errors of every class.
        raise InputError(f"This cannot be read in the format `{name}` ({str(error)[:200]}). Save it again.") from None
    chosen = workbook.choose({label: frame.size for label, frame in frames.items()}, sheet, for_q_matrix)
    table = table_of_frame(frames[chosen["sheet"]], for_q_matrix=False)
    table.origin.update({**(chosen if chosen["sheet"] else {}), "format": name})
    return table
