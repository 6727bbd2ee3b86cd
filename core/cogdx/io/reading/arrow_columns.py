"""The rows of a delimited file as coded columns, parsed by Arrow a block at a time."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from cogdx.common.errors import InputError
from cogdx.common.types import Ints
from cogdx.io.reading import names, size_limits
from cogdx.io.reading.table import Codes, Column, look_up


def parse(text: memoryview, delimiter: str, header: Sequence[str], mend: Callable[[str], list[str]]) -> list[Column]:
    """`mend` is given each row that has another number of cells. It returns its cells, or none, or raises."""
    import pyarrow as pa
    from pyarrow import csv

    uneven: list[tuple[int, list[str]]] = []  # the number of even rows above each, and its mended cells
    faults: list[Exception] = []

    def set_aside(row: Any) -> str:
        try:
            uneven.append((row.number - 1 - len(uneven), mend(row.text)))
        except Exception as error:  # Arrow would print it and go on to raise its own.
            faults.append(error)
        return "error" if faults else "skip"

    # A long file's blocks are smaller, so that too many persons are found with less memory.
    is_long = names.is_long(header)
    block_bytes = size_limits.LINE_BYTES // (4 if is_long else 1)
    fields = names.numbered("column", len(header))
    options = (
        csv.ReadOptions(use_threads=False, block_size=block_bytes, column_names=fields),
        csv.ParseOptions(delimiter=delimiter, newlines_in_values=True, invalid_row_handler=set_aside),
        csv.ConvertOptions(check_utf8=False, column_types=dict.fromkeys(fields, pa.string())),
    )
    blocks: list[list[tuple[Ints, Any]]] = [[] for _ in header]
    ids = [each for each, name in zip(blocks, header, strict=True) if names.fold(name) in names.ID_COLUMNS]
    try:
        # Arrow's own allocator would keep what it frees.
        batches = csv.open_csv(pa.BufferReader(text), *options, memory_pool=pa.system_memory_pool()) if text else ()
        for number, batch in enumerate(batches, 1):
            for coded, strings in zip(blocks, batch.columns, strict=True):
                coded.append(_coded(strings))
            # Counting after 1, 2, 4... blocks keeps the work in proportion to the file.
            if is_long and number.bit_count() == 1:
                size_limits.check_ids(len(_encoded(_levels(each))[1]) for each in ids)
    except pa.ArrowInvalid as error:
        faults.append(InputError(f"The file cannot be read as CSV ({str(error)[:200]}). Save it again."))
    if faults:
        raise faults[0] if isinstance(faults[0], InputError) else faults[-1]
    columns = [_joined(blocks.pop(0)) for _ in header]
    if not (mended := [(place, row) for place, row in uneven if row]):
        return columns
    places, rows = zip(*mended, strict=True)
    return [_inserted(column, places, [row[j] for row in rows]) for j, column in enumerate(columns)]


def _inserted(column: Column, places: Sequence[int], values: Sequence[str]) -> Column:
    coder = Codes({level: code for code, level in enumerate(column.levels or ())})
    codes = coder.encode(values)
    return Column(np.insert(column.values.astype(codes.dtype), places, codes), list(coder))


def _coded(strings: Any) -> tuple[Ints, Any]:
    """Each cell's code, and an Arrow array of the values that the codes stand for."""
    import pyarrow as pa

    _, offsets, characters = strings.buffers()
    ends = np.frombuffer(offsets, np.int32, len(strings) + 1)
    lengths = np.diff(ends)
    if lengths.max(initial=0) > 1:
        return _encoded(strings)
    # A score or a choice is nearly always one character, which is its own code. Hashing them takes five times as long.
    codes = np.zeros(len(strings), np.uint8)
    codes[lengths > 0] = np.frombuffer(characters, np.uint8, ends[-1])
    top = int(codes.max(initial=0))
    starts, ascii_codes = np.r_[0, : top + 1].astype(np.int32), bytes(range(1, top + 1))
    return codes, pa.StringArray.from_buffers(top + 1, pa.py_buffer(starts), pa.py_buffer(ascii_codes))


def _encoded(strings: Any) -> tuple[Ints, Any]:
    import pyarrow as pa
    from pyarrow import compute

    encoded = compute.dictionary_encode(strings, memory_pool=pa.system_memory_pool())
    codes = np.frombuffer(encoded.indices.buffers()[1], np.int32, len(strings))
    return codes.astype(np.min_scalar_type(len(encoded.dictionary))), encoded.dictionary


def _levels(blocks: list[tuple[Ints, Any]]) -> Any:
    import pyarrow as pa

    return pa.concat_arrays([levels for _, levels in blocks], pa.system_memory_pool())


def _joined(blocks: list[tuple[Ints, Any]]) -> Column:
    """One column from its blocks, each of which has codes of its own."""
    if not blocks:
        return Column(np.empty(0, np.uint8), [])
    recoded, merged = _encoded(_levels(blocks))
    tables = np.split(recoded, np.cumsum([len(levels) for _, levels in blocks[:-1]], dtype=int))
    codes = [look_up(table, codes) for table, (codes, _) in zip(tables, blocks, strict=True)]
    return Column(np.concatenate(codes), merged.to_pylist())
