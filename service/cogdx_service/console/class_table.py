"""Students by skills, held so that any page of them is quick to sort, search and filter."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cogdx.common.types import Bools, Ints
from cogdx.reports.person import SURE
from cogdx.scoring.profiles import Profiles
from cogdx_service.common.searching import fold

_NUMBER = re.compile(r"(\d+)")


class Standing(IntEnum):
    """Where a student stands on a skill."""

    NOT_YET = 0
    UNSURE = 1
    MASTERED = 2
    CANNOT_TELL = 3

    @property
    def key(self) -> str:
        return self.name.lower()

    @property
    def label(self) -> str:
        return self.key.replace("_", " ").capitalize()


class Cell(NamedTuple):
    standing: Standing
    text: str
    """The level's name, or where there are no levels the standing's."""
    chance: float | None
    """The chance of mastery, or of being at that level. There is none where the answers cannot tell."""


@dataclass(frozen=True)
class ClassTable:
    """The arrays are (skills, students)."""

    skills: tuple[str, ...]
    level_names: tuple[tuple[str, ...], ...]
    """For each skill. It is empty if skills are only mastered or not."""
    sittings: tuple[str, ...]
    """The occasions of a fit that has them. The table is of one row for each student."""
    students: Sequence[str]
    standings: NDArray[np.uint8]
    levels: NDArray[np.int8]
    chances: NDArray[np.float32]
    """As in `Cell`, with NaN for none."""
    _orders: dict[tuple[int | str, bool], Ints] = field(default_factory=dict)

    @classmethod
    def of(cls, parts: Iterable[Profiles], doubtful: Collection[str] = ()) -> "ClassTable":
        """There is at least one part. `doubtful` names the skills that the answers do not show the test to measure."""
        students, standings, levels, chances = list[str](), [], [], []
        for part in parts:
            students += part.persons
            standings.append(own := _standings(part, doubtful))
            levels.append(part.calls)
            shown = part.call_probabilities if part.level_names else part.mastery
            chances.append(np.where(own == Standing.CANNOT_TELL, np.nan, shown).astype(np.float32))
        names = tuple(tuple(f"Level {name}" if name.isdigit() else name for name in own) for own in part.level_names)
        return cls(
            part.attributes,
            names,
            part.occasion_names,
            students,
            _by_skill(standings),
            _by_skill(levels),
            _by_skill(chances),
        )

    @property
    def bytes(self) -> int:
        """About the most that it takes, once it has been sorted in every way."""
        return 16 * self.standings.size + 200 * len(self.students)

    @cached_property
    def counts(self) -> Ints:
        """(skills, standings) how many students stand so."""
        return np.stack([(self.standings == each.value).sum(axis=1) for each in Standing], axis=1)

    def cells(self, row: int, skills: Iterable[int]) -> list[Cell]:
        return [self._cell(k, row) for k in skills]

    def _cell(self, k: int, row: int) -> Cell:
        if (standing := Standing(self.standings.item(k, row))) == Standing.CANNOT_TELL:
            return Cell(standing, standing.label, None)
        text = self.level_names[k][self.levels[k, row]] if self.level_names else standing.label
        return Cell(standing, text, self.chances.item(k, row))

    def tally(self, standing: Standing, rows: Ints | slice = slice(None)) -> Ints:
        """On how many skills each of these students stands so."""
        return (self.standings[:, rows] == standing.value).sum(axis=0)

    def order(self, by: int | str = "", descending: bool = False) -> Ints:
        """The students' rows, by a skill's number, "name" or "needs", or else as they came.

        Those of whom a skill's answers cannot tell come last in either direction.
        """
        if (by, descending) not in self._orders:
            values = self._sort_values(by)
            self._orders[by, descending] = np.argsort(-values if descending else values, kind="stable").astype(np.int32)
        return self._orders[by, descending]

    def _sort_values(self, by: int | str) -> NDArray[np.number]:
        if isinstance(by, int):
            levels, chances = self.levels[by], self.chances[by]
            # The surer that somebody is at the lowest level, the lower they stand.
            return 2 * levels + np.where(levels, chances, -chances) if self.level_names else chances
        if by == "name":
            # With numbers of one width, pupil 2 comes before pupil 10.
            pieces = _NUMBER.split(self._folded_text)
            pieces[1::2] = [digits.zfill(20) for digits in pieces[1::2]]
            padded = "".join(pieces).split("\0")[:-1]
            return np.argsort(sorted(range(len(padded)), key=padded.__getitem__))
        return self.tally(Standing.NOT_YET) if by == "needs" else np.arange(len(self.students))

    def named(self, words: str) -> Bools:
        """(students,) whether the name holds every one of the words."""
        found = np.ones(len(self.students), bool)
        for word in fold(words).split():
            found &= np.strings.find(self._folded_names, word.encode()) >= 0
        return found

    @property
    def _folded_text(self) -> str:
        """All the names, each ended by a NUL, which no id holds. One long text is quicker than many short ones."""
        return fold("\0".join([*self.students, ""]))

    @cached_property
    def _folded_names(self) -> NDArray[np.bytes_]:
        return np.array(self._folded_text.encode().split(b"\0")[:-1], np.bytes_)


def _by_skill(parts: Sequence[np.ndarray]) -> np.ndarray:
    """(skills, students) from parts that are (students, skills)."""
    return np.ascontiguousarray(np.concatenate(parts).T)


def _standings(profiles: Profiles, doubtful: Collection[str]) -> NDArray[np.uint8]:
    """(students, skills). With levels, to have mastered a skill is to be at its top level."""
    is_master = profiles.is_master
    is_sure = np.where(is_master, profiles.mastery, 1 - profiles.mastery) >= SURE
    standings = np.where(is_master, np.uint8(Standing.MASTERED), np.uint8(Standing.NOT_YET))
    standings[~is_sure | [name in doubtful for name in profiles.attributes]] = Standing.UNSURE
    standings[(profiles.answered == 0) | profiles.undetermined] = Standing.CANNOT_TELL
    return standings
