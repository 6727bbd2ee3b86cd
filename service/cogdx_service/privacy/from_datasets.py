"""Erasing a person from a stored dataset, by the columns that are settled as its ids."""

from collections.abc import Sequence

from cogdx.io.reading import Table, cells, names
from cogdx_service.privacy import matching
from cogdx_service.store import datasets, id_columns
from cogdx_service.store.id_columns import HEADER, IdColumns


def erase(
    tenant: str, id: str, person: str, id_answers: Sequence[str], other_answers: Sequence[str]
) -> tuple[bool, list[str]]:
    """Returns whether the person was in the dataset, and the open columns in which the id is left.

    The answers are the request's `id_column` and `other_column`: each a column's name, `DATASET:NUMBER` or `DATASET:*`.
    The table is rewritten outside the transaction, and stored only if no other change came between.
    """
    written = matching.spellings(person) | matching.as_floats(person) | {cells.name(person)}
    while row := datasets.find(tenant, id):
        if not (id_answers or other_answers or any(text.encode() in row.data for text in written)):
            break
        table, known = Table.from_bytes(row.data), datasets.id_columns_of(row)
        before = known.settle(table)
        # A name answers for every dataset, so it must not put persons in a Q-matrix, or unsettle a dataset for good.
        named_ids = _by_name(table, id_answers) if any(before) else set()
        spared = _by_name(table, other_answers)
        ids = _by_number(table, id, id_answers) | named_ids
        others = _by_number(table, id, other_answers) | spared - set(before.ids)
        if f"{id}:*" in other_answers:
            others |= set(id_columns.places(table)) - ids
        learnt = known.answered(ids, others)
        places = [j for j in learnt.settle(table).ids if j not in spared]
        rest = matching.without(table, places, person, bool(learnt.ids))
        if rest is not None and len(rest.names) < len(table.names):
            # The person was a column, so the positions of the others have changed.
            learnt = IdColumns(ids=(HEADER,))
        # A file of one person alone is often named after them.
        data, name = (None, row.name) if rest is None else (rest.to_bytes(), row.name if len(rest) else "erased")
        if (rest is None and learnt == known) or datasets.rewrite(row, learnt, data, name):
            table = table if rest is None else rest
            left = [j for j in learnt.settle(table).open if matching.holds(table, j, person)]
            labels = ("the header" if j == HEADER else cells.quote(table.names[j]) for j in left)
            return rest is not None, [f"{id}:{j + 1} ({label})" for j, label in zip(left, labels, strict=True)]
    return False, []


def _by_number(table: Table, id: str, columns: Sequence[str]) -> set[int]:
    return {j for j in range(HEADER, len(table.names)) if f"{id}:{j + 1}" in columns}


def _by_name(table: Table, columns: Sequence[str]) -> set[int]:
    folded = set(map(names.fold, columns))
    return {j for j, name in enumerate(table.names) if names.fold(name) in folded}
