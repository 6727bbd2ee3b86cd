"""An answer key in a file."""

from cogdx.common.errors import InputError, blame
from cogdx.common.types import Json
from cogdx.io.reading import cells, names
from cogdx.io.reading.inputs import resolve
from cogdx.io.reading.table import Table
from cogdx.io.sources import Sources

_KEY_COLUMNS = ("key", "answerkey", "correctanswer", "correctoption", "rightanswer", "answer", "correct", "solution")


def with_key(request: Json, sources: Sources | None) -> Json:
    """The request, not yet checked, with a `read.key` that is a file or a frame replaced by the key that it holds."""
    read = request.get("read")
    if not isinstance(read, dict) or isinstance(read.get("key"), dict | None):
        return request
    with blame("read.key"):
        value = resolve(read["key"], sources, {"encoding": str(read.get("encoding") or "")}, for_q_matrix=True)
        return request | {"read": read | {"key": _of_table(value) if isinstance(value, Table) else value}}


def _of_table(table: Table) -> dict[str, str | list[str] | None]:
    item, choice = table.find(*names.ITEM_COLUMNS), table.find(*_KEY_COLUMNS)
    rows = [row for row in map(table.row, range(min(len(table), 100_000))) if any(row)]
    if len(rows) == 1 and table.named and choice is None:
        labels = (*names.ID_COLUMNS, *names.ITEM_COLUMNS, "name", "")
        pairs = [pair for pair in zip(table.names, rows[0], strict=True) if names.fold(pair[0]) not in labels]
    elif rows and (len(table.names) == 2 or (item is not None and choice is not None)):
        if item is None or choice is None:
            item, choice = (1, 0) if item == 1 or choice == 0 else (0, 1)
        # With no header, the first item may have been taken for one.
        first = [list(table.names)] if table.named and len(table.names[1]) == 1 else []
        pairs = [(row[item], row[choice]) for row in first + rows]
    else:
        raise InputError("A key's file has the items' names over one row of answers, or the columns `item` and `key`.")
    key: dict[str, list[str]] = {}
    for name, answer in pairs:
        key.setdefault(cells.name(name), []).extend([answer] if answer else [])
    return {name: answers[0] if len(answers) == 1 else answers or None for name, answers in key.items()}
