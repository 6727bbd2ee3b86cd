"""Rows that are no person's: an answer key, full marks, a second row of labels, totals and notes."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from cogdx.common.errors import InputError
from cogdx.io.reading import cells, names
from cogdx.io.reading.table import Column, Table
from cogdx.model.answers import Answers

_NOUNS = (
    r"totals?|sum|mean|median|average|avg|sd|std?dev|count|pvalue|difficulty|facility|weight(s|ing)?|text|labels?"
    r"|number|topic|skills?|question|item|key|n?correct|answers?|solutions?|max(im(um|al))?|min(imum)?|points?|marks"
    r"|scores?|pts|possible|outof|summe|gesamt|mittelwert|durchschnitt|(muster)?lösung(en)?|schlüssel|punkt(e|zahl)"
    r"|moyenne|corrigé|barème|promedio|m[eé]dia|clave|solución|puntaje|puntuación|respuestas?|gabarito|soluzione"
    r"|sleutel|facit|klucz|razem|cevapanahtar\u0131|ключ|итого|正解|配点|合計|平均|答案|满分|合计|정답"
)
_QUALIFIERS = (
    r"overall|group|class|grand|scoring|master|teacher|right|model|responses?|options?|full|available|perfect|highest"
    r"|percent|%|maximale|máxim[ao]|correctas?"
)
_LABEL = re.compile(rf"({_QUALIFIERS}){{0,2}}({_NOUNS})({_NOUNS}|{_QUALIFIERS}|mark){{0,3}}|key(form|version)?[ab\d]")
_NAME = re.compile("(max|min|key|marks|clave)+")  # labels that are also people's names
_STATISTICS = {"sum", "mean", "sd", "count", "media", "average"}  # labels that are also initials, groups or names
_EDGE_ROWS = 300
_DIGITS = re.compile(r"\d+")
_NUMBER_ENDINGS = frozenset(f"{number:02}" for number in range(1, 100))


def _words(cell: str) -> str:
    return names.fold(cell.partition(" (")[0]).strip(":()[]*#")


def is_label(cell: str) -> bool:
    return not cell[-2:].isdigit() and bool(_LABEL.fullmatch(_words(cell)))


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
    if not is_label(label) or _NAME.fullmatch(_words(label)):
        return False
    has_amount = any(cells.number(cell.rstrip("%")) not in (None, 0, 1) for cell in row)
    return has_amount and table.columns[position].texts().count(label) == 1


def _is_note(label: str, table: Table, row: int) -> bool:
    """Whether a lone cell is a remark, and not the id of a person with no answers."""
    ids = table.columns[0].take(slice(min(row, 200))).texts()
    ids = ids[: max(1, len(ids) - 5)]
    if any(mark in label and not any(mark in id for id in ids) for mark in ":#*`"):
        return True
    # Where the ids are names, one may well be a few words longer than the rest.
    words = max(len(id.split()) for id in ids)
    return len(label.split()) > (2 if words <= 1 else words + 3)


def labelled(table: Table, persons: Column | None, items: Sequence[int]) -> list[int]:
    """The rows near the top or the foot whose id is a label, or that have no id and a label in another column."""
    rows = [*range(min(len(table), _EDGE_ROWS)), *range(max(len(table) - _EDGE_ROWS, _EDGE_ROWS), len(table))]
    edges = np.array(rows)
    ids = persons.take(edges).cells() if persons else [""] * len(rows)
    # Most ids end in digits that are not all 0, and so are neither labels nor fillers.
    doubtful = [(row, id) for row, id in zip(rows, ids, strict=True) if id[-2:] not in _NUMBER_ENDINGS]
    labels = [(row, id) for row, id in doubtful if id and is_label(id)]
    if nameless := [row for row, id in doubtful if not id.strip("0")]:
        for column in [each for j, each in enumerate(table.columns) if j not in items][:4]:
            texts = dict(zip(rows, column.take(edges).texts(), strict=True))
            counts = Counter(texts.values())
            labels += [(row, texts[row]) for row in nameless if counts[texts[row]] == 1 and is_label(texts[row])]
    if items and names.fold(ids[0]) in ("name", *names.ID_COLUMNS) and cells.is_word(table.row(0)[items[0]]):
        labels.append((0, ids[0]))  # a second header
    has_codes = bool(labels) and 2 * sum(bool(_DIGITS.search(id)) for id in ids) > len(ids)
    columns = [table.columns[j] for j in items]
    return [row for row, label in labels if not _may_be_person(label, row, columns, has_codes)]


def _may_be_person(label: str, row: int, items: Sequence[Column], has_codes: bool) -> bool:
    """`Max` and `Key` are also names. Among names they are persons, unless their cells are unlike anybody's."""
    word = _words(label)
    if not (_NAME.fullmatch(word) or word in _STATISTICS) or label == "KEY":
        return False
    if has_codes and word not in ("max", "min"):
        return False
    if has_codes:
        marks = (column.map(cells.number, float) * (-1 if word == "min" else 1) for column in items)
        return not (items and all(each[row] == np.fmax.reduce(each) for each in marks))
    unique = [column for column in items if _is_unique(column, row) and cells.number(column.cell(row)) not in (0, 1)]
    return 2 * len(unique) <= len(items) or len(items[0].values) <= 5


def _is_unique(column: Column, row: int) -> bool:
    codes = column.coded()[0]
    return bool(np.count_nonzero(codes == codes[row]) == 1)


def check_edges(ids: Sequence[str], others: Sequence[Column], answers: Answers, choices: Sequence[Column]) -> None:
    """Refuse a row at the top or the foot that may be a key, full marks or labels, though its id does not prove it.

    Where there is no column of ids, the `others`, which are no items, may hold names.
    """
    for inwards in (slice(_EDGE_ROWS), slice(-1, -_EDGE_ROWS, -1)) if len(ids) > 2 else ():
        columns = [column.take(inwards).texts() for column in others] or [list(ids[inwards])]
        naming = [texts for texts in columns if 2 * len(set(texts)) > len(texts)]
        for depth, row in enumerate(range(len(ids))[inwards][:2]):
            name = next((texts[depth] for texts in columns if _NAME.fullmatch(_words(texts[depth]))), "")
            is_odd = bool(naming) and all(_is_odd(texts, depth) for texts in naming)
            is_extreme = (name or is_odd) and _is_extreme(answers, row, lowest=_words(name) == "min")
            if is_extreme or (len(ids) > 5 and _holds_labels(choices, row, is_odd)):
                fault = f"The row {cells.quote(name or ids[row])} may be a person's, but looks like a key or labels."
                raise InputError(f"{fault} If it is no person's, remove it. If it is, rename it or move it inwards.")
            if not (name or is_odd):
                break


def _is_odd(ids: Sequence[str], row: int) -> bool:
    """Whether an id is blank where the others are not, or is a word or a filler where they are uniform codes."""
    usual = ids[2:-2] or ids[row + 1 :]
    if not ids[row]:
        return all(usual)
    is_filler = bool(re.fullmatch("0{4,}|9{4,}", ids[row])) and ids[row + 1].lstrip("0") != "1"
    if len(ids) <= 5 or (_DIGITS.search(ids[row]) and not is_filler):
        return False
    is_uniform = len(set(map(len, usual))) == 1 or len({_DIGITS.sub("", id) for id in usual}) == 1
    return is_uniform and all(map(_DIGITS.search, usual))


def _is_extreme(answers: Answers, row: int, lowest: bool) -> bool:
    (scores,) = answers.take(slice(row, row + 1)).dense()
    return not scores.any() if lowest else bool((scores >= answers.highest().clip(1)).all())


def _holds_labels(choices: Sequence[Column], row: int, has_odd_id: bool) -> bool:
    """Whether a row's answers are all unlike anybody's, and it has an odd id or they are longer than any choice."""

    def is_longest(column: Column) -> bool:
        lengths = column.map(lambda cell: len(cells.text(cell)), int)
        return bool(lengths[row] > np.delete(lengths, row).max() + 1 and 2 * len(column.coded()[1]) <= len(lengths) + 3)

    return len(choices) > 1 and all(_is_unique(each, row) and (has_odd_id or is_longest(each)) for each in choices)
