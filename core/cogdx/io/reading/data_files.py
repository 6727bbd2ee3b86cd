"""Parquet, and the data files of statistics programs. Their libraries are in the extra `formats`."""

import io
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from cogdx.common.errors import InputError
from cogdx.io.reading import limits, names
from cogdx.io.reading.frames import table_of_frame
from cogdx.io.reading.table import Table
from cogdx.io.reading.workbook import choose


def _check_shape(rows: int, titles: list[str], cells: int) -> None:
    limits.check_table(rows, len(titles), limits.ROWS_PER_PERSON if names.is_long(titles) else 1, cells)


def _parquet(data: bytes) -> dict[str, Any]:
    import pyarrow.parquet

    about = pyarrow.parquet.read_metadata(io.BytesIO(data))
    _check_shape(about.num_rows, about.schema.names, limits.CELLS)
    limits.check_bytes(sum(about.row_group(group).total_byte_size for group in range(about.num_row_groups)))
    # Text is left in its dictionaries, and whole numbers with gaps stay whole, so that a long id keeps its digits.
    table = pyarrow.parquet.ParquetFile(io.BytesIO(data), read_dictionary=about.schema.names).read(use_threads=False)
    return {"": table.to_pandas(integer_object_nulls=True, use_threads=False)}


def _readstat(function: str, data: bytes) -> dict[str, Any]:
    """Codes are read, and not their labels. What the file declares to be missing is blank."""
    import pyreadstat

    read = getattr(pyreadstat, function)
    about = read(io.BytesIO(data), metadataonly=True)[1]
    _check_shape(about.number_rows or 0, about.column_names, limits.OBJECT_CELLS)
    # Some files do not state their number of rows.
    frame = read(io.BytesIO(data), row_limit=limits.OBJECT_CELLS // len(about.column_names) + 1)[0]
    _check_shape(len(frame), about.column_names, limits.OBJECT_CELLS)
    return {"": frame}


def _r(data: bytes) -> dict[str, Any]:
    import pandas as pd
    import rdata

    is_workspace = data.startswith(b"RD")
    found = (rdata.read_rda if is_workspace else rdata.read_rds)(io.BytesIO(data), default_encoding="utf-8")
    objects = found if is_workspace or isinstance(found, dict) else {"": found}
    tables = {str(name): each for name, each in objects.items() if getattr(each, "ndim", 0) == 2}
    return {name: pd.DataFrame(each.to_pandas() if hasattr(each, "dims") else each) for name, each in tables.items()}


class Format(NamedTuple):
    title: str
    starts: tuple[bytes, ...]
    frames: Callable[[bytes], dict[str, Any]]


_STATA = (b"<stata_dta>", *(bytes([version, order, 1, 0]) for version in range(104, 116) for order in (1, 2)))
FORMATS = {
    "parquet": Format("Parquet", (b"PAR1\x15",), _parquet),
    "spss": Format("SPSS data", (b"$FL2", b"$FL3"), partial(_readstat, "read_sav")),
    "stata": Format("Stata data", _STATA, partial(_readstat, "read_dta")),
    "sas": Format("SAS data", (bytes(12) + b"\xc2\xea\x81\x60",), partial(_readstat, "read_sas7bdat")),
    "xport": Format("SAS transport data", (b"HEADER RECORD*******LIB",), partial(_readstat, "read_xport")),
    "r": Format("R data", (b"RDX2\n", b"RDX3\n", b"X\n\0\0"), _r),
}


def read_data_file(name: str, data: bytes, sheet: str | None, for_q_matrix: bool) -> Table:
    title = FORMATS[name].title
    try:
        frames = FORMATS[name].frames(data)
    except ImportError:
        raise InputError(f"Reading {title} needs `pip install 'cogdx[formats]'`. Or save the file as CSV.") from None
    except InputError:
        raise
    except Exception as error:  # For a damaged file, these libraries raise errors of every class.
        raise InputError(f"The file cannot be read as {title} ({str(error)[:200]}). Save it again.") from None
    chosen = choose({label: frame.size for label, frame in frames.items()}, sheet, for_q_matrix)
    table = table_of_frame(frames[chosen["sheet"]], for_q_matrix=False)
    table.origin.update({**(chosen if chosen["sheet"] else {}), "format": name})
    return table
