"""Matching and checking the names of columns, items and persons."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from functools import cached_property, lru_cache
from itertools import count, islice
from typing import Any

from cogdx.common.errors import InputError, LimitError
from cogdx.io.reading import size_limits
from cogdx.io.reading.cells import is_error, quote

ID_COLUMNS = (
    *("id", "personid", "person", "studentid", "student", "respondentid", "respondent", "examineeid", "examinee"),
    *("participantid", "participant", "candidateid", "candidate", "userid", "subjectid", "idstud"),
    *("learnerid", "pupilid", "anonstudentid"),
)
LAST_RESORT_IDS = ("username", "user", "learner", "pupil", "email", "emailaddress", "studentname", "name")
ITEM_COLUMNS = (
    *("item", "items", "itemid", "itemname", "question", "questionid", "questionname", "problemid", "problem"),
    *("problemname", "taskid", "task", "exerciseid", "exercise", "exerid"),
)
NAMELESS = ("", "Unnamed: 0")  # a first column with no name, as it is written and as pandas reads it back
# Between two digits a separator counts: Q1.1 is not Q11.
_SEPARATORS = re.compile(r"(?<![\d\s._-])[\s._-]+|[\s._-](?![\s._-]*\d)|[\u200b\ufeff]")


def fold(name: str) -> str:
    """A name without its letter case, stray spaces and separators."""
    if name.isascii() and name.isalnum():
        return name.lower()
    return _fold(name[: size_limits.NAME_LENGTH + 1])


@lru_cache(maxsize=4096)
def _fold(name: str) -> str:
    return _SEPARATORS.sub("", unicodedata.normalize("NFKC", name).casefold())


class ItemNames:
    """A test's items, indexed once, so that finding a few of them does not take a pass over all."""

    def __init__(self, names: Iterable[str] = ()) -> None:
        self.names = tuple(names)
        self.exact = dict(zip(self.names, count()))

    @cached_property
    def folded(self) -> dict[str, int]:
        return dict(zip(map(fold, self.names), count()))

    def position(self, written: str) -> int:
        """-1 for a name that is no item's. An item may be spelled many ways, unless some differ only in spelling."""
        if (position := self.exact.get(written)) is not None:
            return position
        return self.folded.get(fold(written), -1) if len(self.folded) == len(self.names) else -1

    def among(self, written: Iterable[str]) -> list[int]:
        """In order, the positions of the items that these names may stand for."""
        if len(self.folded) < len(self.names):
            return list(range(len(self.names)))
        return sorted(set(map(self.position, written)) - {-1})


def find(names: Sequence[str], folded: Iterable[str]) -> int | None:
    """The position of the first of the folded names that is present."""
    present = [fold(name) for name in names]
    return next((present.index(name) for name in folded if name in present), None)


def is_long(header: Sequence[str]) -> bool:
    """Whether the table may have a row for each answer, as far as its header can say."""
    return find(header, ITEM_COLUMNS) is not None


def may_be_ids(header: Sequence[str]) -> list[int]:
    """The columns in which a long table may name its persons, if it has a usual column of ids."""
    found = [j for j, name in enumerate(header) if fold(name) in ID_COLUMNS + LAST_RESORT_IDS]
    return found if find(header, ID_COLUMNS) is not None else []


def match(wanted: Sequence[str], names: Sequence[str]) -> list[int | None]:
    """The position of each wanted name: as it is written, or else folded. No name is matched twice."""
    exact = {name: position for position, name in enumerate(names)}
    counts = Counter(names if len(exact) < len(names) else ())
    if counts and (name := next((name for name in wanted if counts[name] > 1), None)):
        raise InputError(f"The name {quote(name)} is used {counts[name]} times. Rename or remove all but one.")
    found = [exact.get(name) for name in wanted]
    if None not in found:
        return found
    taken = set(found)
    free: dict[str, list[int]] = {}
    for position, name in enumerate(names):
        if position not in taken:
            free.setdefault(fold(name), []).append(position)
    for index, name in enumerate(wanted):
        if found[index] is None and (positions := free.pop(fold(name), None)):
            if len(positions) > 1:
                alike = listed([names[position] for position in positions])
                raise InputError(f"{quote(name)} could be any of {alike}. Write it exactly as one of them.")
            found[index] = positions[0]
    return found


def refuse_near(written: Sequence[str], items: ItemNames, strange: Sequence[str]) -> None:
    """Refuse a name that is an item's only when folded, and any of the `strange` ones, suggesting the nearest item."""
    inexact, unknown = sorted(name for name in written if name not in items.exact), set(strange)
    for name in (name for name in inexact if fold(name) in items.folded or name in unknown):
        # Searching a whole curriculum for a likeness would take seconds.
        near = get_close_matches(fold(name), items.folded.keys() & {fold(name)} or islice(items.folded, 5_000), 1)
        meant = quote(items.names[items.folded[near[0]]]) if near else None
        remedy = f"Did you mean {meant}?" if meant else "Add it to the Q-matrix, or leave it out."
        raise InputError(f"The test has no item {quote(name)}, and names in JSON must match exactly. {remedy}")


def by_item(setting: Any, items: Sequence[str]) -> list[Any]:
    """A setting that is one value or a mapping, for each item. None where it says nothing."""
    if not isinstance(setting, dict):
        return [setting] * len(items)
    if all(map(setting.__contains__, items)):
        return [setting[item] for item in items]
    values = list(setting.values())
    return [None if position is None else values[position] for position in match(items, list(setting))]


def check(names: Sequence[str], what: str, allow_errors: bool = False) -> None:
    """Names go into databases, pages and files, so they must be text of a modest length."""
    if len(longest := max(names, key=len, default="")) > (most := size_limits.NAME_LENGTH):
        raise LimitError(f"The {what} {quote(longest)} is past the limit of {most} characters. Shorten it.")
    joined = "".join(names)
    if not allow_errors and ("#" in joined or "Err:" in joined) and (error := next(filter(is_error, names), None)):
        raise InputError(f"The {what} {quote(error)} is a spreadsheet's error. Correct its formula, or remove its row.")
    if "\0" in joined or (not joined.isascii() and re.search("[\ud800-\udfff]", joined)):
        name = next(name for name in names if re.search("[\0\ud800-\udfff]", name))
        raise InputError(f"The {what} {quote(name)} holds a character that is not text. Remove it.")


def repeated(names: Iterable[str]) -> str:
    """The first name that occurs twice."""
    return next(name for name, times in Counter(names).items() if times > 1)


def listed(names: Sequence[str], most: int = 8) -> str:
    shown = ", ".join(map(quote, names[:most]))
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def numbered(stem: str, size: int) -> list[str]:
    """Made-up names, from 1."""
    return [f"{stem}{number}" for number in range(1, size + 1)]
