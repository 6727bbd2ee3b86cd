"""How a file is read, shown before any fit."""

from typing import Annotated, Any

import numpy as np
from msgspec.structs import asdict, replace

from cogdx.common.errors import blame
from cogdx.common.records import Record, doc
from cogdx.common.types import Json
from cogdx.io.reading import cells
from cogdx.io.reading.inputs import as_table
from cogdx.io.reading.layouts import recognise
from cogdx.io.reading.names import ItemNames
from cogdx.io.reading.sample import read_sample
from cogdx.io.reading.table import Column
from cogdx.io.sources import Sources
from cogdx.model.reading_summary import ReadingSummary


class ColumnPreview(Record, frozen=True):
    name: Annotated[str, doc("The column's name.")]
    blank: Annotated[int, doc("The number of blank cells.")]
    distinct: Annotated[int, doc("The number of different values.")]
    values: Annotated[tuple[str, ...] | None, doc("The values, if they are a few small numbers or letters.")]


class ItemPreview(Record, frozen=True):
    name: Annotated[str, doc("The item's name.")]
    top_score: Annotated[int, doc("Its highest possible score, counted from 0.")]
    counts: Annotated[tuple[int, ...], doc("The number of persons with each score, from 0 up.")]
    missing: Annotated[int, doc("The number of persons with no score.")]


class Preview(ReadingSummary, frozen=True):
    """How a file is read. What a fit would use, such as `persons`, `dropped` and `items`, needs a Q-matrix."""

    delimiter: Annotated[str | None, doc("The character between a text file's cells.")] = None
    sheet: Annotated[str | None, doc("The sheet, the archive's file or the R object that was read.")] = None
    header_row: Annotated[int | None, doc("The header's row, from 1. Null if there is none.")] = None
    columns: Annotated[tuple[ColumnPreview, ...], doc("What each column holds.")] = ()
    attributes: Annotated[tuple[str, ...], doc("The Q-matrix's attributes.")] = ()
    items: Annotated[tuple[ItemPreview, ...], doc("Each item's scores.")] = ()
    groups: Annotated[tuple[str, ...], doc("The groups' names.")] = ()
    occasions: Annotated[tuple[str, ...], doc("The occasions' names, from first to last.")] = ()
    warnings: Annotated[tuple[str, ...], doc("What a fit would warn of in reading.")] = ()


def preview(table: Any, q_matrix: Any = None, read: Json | None = None, sources: Sources | None = None) -> Preview:
    """What was found in a table, or in any other source. With a Q-matrix, it raises what a fit would raise."""
    read = read or {}
    with blame("responses"):
        table = as_table(table, sources, read)
        layout, origin = recognise(table, read, ItemNames()), table.origin
    shown = layout.table.take(layout.usable())
    facts: Json = {fact: origin.get(fact) for fact in ("format", "encoding", "delimiter", "sheet", "header_row")}
    columns = tuple(_describe(shown.names[j], each, j in layout.id_columns) for j, each in enumerate(shown.columns))
    rows = len(layout.table) + layout.foot
    found = Preview(**facts, layout=layout.name, rows=rows, id=layout.id_name, columns=columns)
    if q_matrix is None:
        return found
    sample, items = read_sample(table, q_matrix, read, sources), []
    answers = sample.responses.answers
    for (name, steps), seen in zip(sample.q_matrix.items.items(), answers.tally().tolist(), strict=True):
        counts = (seen + [0] * len(steps))[: len(steps) + 1]
        if options := sample.q_matrix.options.get(name):
            # The options' places are no scores, so the item is shown as right or wrong, as a fit reports it.
            counts = [sum(counts[: options.wrong]), sum(counts[options.wrong :])]
        items.append(ItemPreview(name, len(counts) - 1, tuple(counts), len(answers) - sum(counts)))
    found = replace(found, **asdict(sample.reading), items=tuple(items), warnings=sample.warnings)
    groups, occasions = sample.responses.group_names, sample.responses.occasion_names
    return replace(found, attributes=sample.q_matrix.attributes, groups=groups, occasions=occasions)


def _describe(name: str, column: Column, is_id: bool) -> ColumnPreview:
    codes, levels = column.coded()
    blank = np.array(list(map(cells.is_blank, levels)), bool)
    read_as = cells.code if len(levels) < 1000 else cells.text
    values = {read_as(level) for level, empty in zip(levels, blank, strict=True) if not empty}
    # Only a few small numbers or letters are shown, as anything else may be a name or an id.
    like_scores = all(abs(value) < 1000 if isinstance(value, float) else len(value) == 1 for value in values)
    safe = like_scores and not is_id and len(values) <= 12 and 2 * len(values) <= max(len(codes), 4)
    shown = tuple(map(cells.text, sorted(values, key=lambda value: (isinstance(value, str), value)))) if safe else None
    return ColumnPreview(name, int(np.count_nonzero(blank[codes])), len(values), shown)
