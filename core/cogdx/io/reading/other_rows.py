"""Rows that are no person's: an answer key, full marks, a second row of labels, totals and notes."""

import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from cogdx.common.errors import InputError
from cogdx.io.reading import cells, names
from cogdx.io.reading.table import Column, Table

_LABEL = re.compile(
    r"(overall|group|class|grand|item|question|total)?(totals?|sum|mean|median|average|avg|sd|stdev|count|pvalue"
    r"|%correct|difficulty|weight(s|ing)?|text|labels?|number|topic|skills?|question|item)"
    r"|(answer|scoring|master)?key|(correct|right|model)(answers?|responses?|options?)?|answers|solutions?"
    r"|(max(im(um|al))?|full|possible|available|perfect)(possible)?(points?|marks?|scores?|pts)?|min(imum)?|outof"
    r"|(points?|marks|scores?)(possible|available|max)?"
    r"|summe|gesamt|mittelwert|durchschnitt|(muster)?lösung(en)?|schlüssel|max(imale?)?punkt(e|zahl)|moyenne|corrigé"
    r"|barème|promedio|média|media|clave|solución|(puntaje|puntuación)máxim[ao]|gabarito|soluzione|sleutel"
)
_HAS_DIGIT = re.compile(r"\d").search
_EDGE_ROWS = 300
_REMEDY = "If it is no person's, remove it. If it is, give it an id like the others."


def is_label(cell: str) -> bool:
    return not cell[-1:].isdigit() and bool(_LABEL.fullmatch(names.fold(cell).strip(":()[]*#")))


def without_foot(table: Table) -> tuple[Table, int]:
    """A file's table, less the empty rows, totals and notes at its foot; and how many were totals or notes."""
    if "header_row" not in table.origin or not len(table):
        return table, 0
    end, cut = len(table), 0
    if not any(table.row(-1)):
        end = max(len(np.trim_zeros(column.map(cells.text, bool), "b")) for column in table.columns)
    for row in range(end - 1, max(end - 20, 0), -1):
        label, *rest = texts = table.row(row)
        if any(texts) and not (_is_total(texts, table) or (not any(rest) and _is_note(label, table, row))):
            break
        end, cut = row, cut + any(texts)
    return table.take(slice(end)), cut


def _is_total(row: list[str], table: Table) -> bool:
    """`average` may also be a group, `sum` an item with steps, and `Max` a pupil."""
    position, label = next((position, cell) for position, cell in enumerate(row) if cell)
    if not is_label(label) or names.fold(label) in ("max", "min") or table.columns[position].texts().count(label) > 1:
        return False
    return any(cells.number(cell.rstrip("%")) not in (None, 0, 1) for cell in row)


def _is_note(label: str, table: Table, row: int) -> bool:
    """Whether a lone cell is a remark, and not the id of a person with no answers."""
    ids = table.columns[0].take(slice(min(row, 200))).texts()
    ids = ids[: max(1, len(ids) - 5)]
    if any(mark in label and not any(mark in id for id in ids) for mark in ":#*`"):
        return True
    # Where the ids are names, one may well be a few words longer than the rest.
    words = max(len(id.split()) for id in ids)
    return len(label.split()) > (2 if words <= 1 else words + 3)


def labelled(table: Table, ids: list[str] | None, items: Sequence[int]) -> list[int]:
    """The rows near the top or the foot whose id is a label, or that have no id and a label in another column."""
    found, others = [], [j for j in range(len(table.names)) if j not in items][:4]
    rows = [*range(min(len(table), _EDGE_ROWS)), *range(max(len(table) - _EDGE_ROWS, _EDGE_ROWS), len(table))]
    if ids is None or not all(ids[row].strip("0") for row in rows):
        for j in others:
            texts = table.columns[j].take(np.array(rows)).texts()
            lone = [row for row, text in zip(rows, texts, strict=True) if is_label(text) and texts.count(text) == 1]
            found += [(row, table.row(row)[j]) for row in lone if ids is None or not ids[row].strip("0")]
    found += [(row, ids[row]) for row in rows if is_label(ids[row])] if ids else []
    if ids and items and names.fold(ids[0]) in ("name", *names.ID_COLUMNS) and cells.is_word(table.row(0)[items[0]]):
        found.append((0, ids[0]))
    return [row for row, label in found if _means_it(table, row, label, ids, items)]


def _means_it(table: Table, row: int, label: str, ids: list[str] | None, items: Sequence[int]) -> bool:
    """Some labels are also names, initials or groups, so their rows must hold what the word says."""
    word, has_codes = names.fold(label), bool(ids and _HAS_DIGIT(ids[len(ids) // 2]))
    marks = (table.columns[j].map(cells.number, float) * (-1 if word == "min" else 1) for j in items)
    if word in ("sd", "sum", "mean", "average"):
        return has_codes or any(each[row] not in (0, 1) and (each == each[row]).sum() == 1 for each in marks)
    if word in ("max", "min") and not (items and all(each[row] == np.fmax.reduce(each) for each in marks)):
        return False
    if word in ("max", "min") and not has_codes:
        raise InputError(f"The row {label!r} may be a person's, or each item's {word}imum. {_REMEDY}")
    return True


def check_edges(ids: list[str], scores: NDArray[np.int8], choices: Sequence[Column]) -> None:
    """Refuse a first or last row that has a label of an unknown language for its id, and is perfect or all labels."""
    for row in (0, -1) if len(ids) > 5 else ():
        if not _HAS_DIGIT(ids[row]) and all(map(_HAS_DIGIT, ids[1 : min(len(ids) - 1, _EDGE_ROWS)])):
            alone = [column.texts().count(cells.text(column.cell(row))) == 1 for column in choices]
            if (len(alone) > 1 and all(alone)) or (scores[row] >= scores.max(axis=0).clip(1)).all():
                raise InputError(f"The row {cells.quote(ids[row])} looks like a key, full marks or labels. {_REMEDY}")
