"""Rows of responses put together as persons, each with a row at some of the occasions."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cogdx.common.display import listing
from cogdx.common.errors import InputError
from cogdx.common.types import Floats, Ints
from cogdx.engine.path_kernels import Paths
from cogdx.engine.path_layout import arrange
from cogdx.model.answers import Answers
from cogdx.model.data import Responses
from cogdx.model.transitions import Transitions


@dataclass(frozen=True, eq=False)
class Histories:
    """Who each row is, and when."""

    persons: Ints
    """(rows,) numbered from 0 in the order of their ids, so that the order of the rows changes nothing."""
    occasions: Ints
    """(rows,) indices into `names`."""
    names: tuple[str, ...]

    @cached_property
    def count(self) -> int:
        """The number of persons."""
        return int(self.persons.max(initial=-1)) + 1

    @cached_property
    def lengths(self) -> Ints:
        """(persons,) the number of occasions up to each one's last."""
        return self.largest(self.occasions.astype(np.int64) + 1)

    @cached_property
    def order(self) -> Ints:
        """(rows,) person by person, and each person's from first to last."""
        return np.lexsort((self.occasions, self.persons))

    @cached_property
    def latest(self) -> Ints:
        """(persons,) each one's last row."""
        return self.order[np.bincount(self.persons).cumsum() - 1]

    def largest(self, values: np.ndarray) -> np.ndarray:
        """(persons,) the largest of each one's (rows,) values, which must not be negative."""
        found = np.zeros(self.count, values.dtype)
        np.maximum.at(found, self.persons, values)
        return found

    def so_far(self, counts: Ints) -> Ints:
        """(rows, ...) the sum of (rows, ...) counts over each row and the same person's earlier ones."""
        sums = np.zeros((len(counts) + 1, *counts.shape[1:]), np.int64)
        np.cumsum(counts[self.order], axis=0, out=sums[1:])
        firsts = np.append(0, np.bincount(self.persons).cumsum())[self.persons]
        return (sums[self.order.argsort() + 1] - sums[firsts]).astype(np.int32)

    def pack(
        self, answers: Answers, weights: Floats, groups: Ints, columns: Ints, spans: Ints, transitions: Transitions
    ) -> Paths:
        """Pack the persons whose (persons,) weight is above 0. `Answers.pack` describes `columns` and `spans`."""
        lengths = self.lengths if transitions.chain.steps else np.full(self.count, len(transitions.occasions))
        rows, cell_weights, block_groups, starts = arrange(self.persons, self.occasions, lengths, weights, groups)
        with_blank = replace(answers, starts=np.append(answers.starts, answers.starts[-1]))
        one_group = np.zeros(len(with_blank), np.int32)
        blocks = with_blank.pack(rows.ravel() % len(with_blank), cell_weights.ravel(), one_group, columns, spans)
        return Paths(blocks._replace(groups=block_groups, rows=rows), starts)


def histories_of(responses: Responses, transitions: Transitions | None = None) -> Histories:
    """With `transitions`, the occasions are matched to theirs by name. Raises InputError if they cannot be."""
    assert responses.occasions is not None
    number = {person: index for index, person in enumerate(sorted(set(responses.persons)))}
    persons = np.fromiter(map(number.__getitem__, responses.persons), np.int64, len(responses.persons))
    names = occasion_names(responses)
    if transitions is None or (transitions.is_open_ended and not responses.occasion_names):
        return Histories(persons, responses.occasions, names)
    timeline = timeline_of(names, transitions)
    position = {name: index for index, name in enumerate(timeline)}
    return Histories(persons, np.array([position[name] for name in names], np.int64)[responses.occasions], timeline)


def last_rows(persons: Sequence[str], rows: Ints) -> Ints:
    """For each distinct id in `persons`, in their order, the last of these rows that has it."""
    last = dict.fromkeys(persons, 0) | {persons[row]: row for row in rows.tolist()}
    return np.array(list(last.values()), int)


def occasion_names(responses: Responses) -> tuple[str, ...]:
    """From first to last. Occasions that have no names are numbered from 1."""
    assert responses.occasions is not None
    return responses.occasion_names or numbered(int(responses.occasions.max(initial=-1)) + 1)


def numbered(occasions: int) -> tuple[str, ...]:
    return tuple(map(str, range(1, occasions + 1)))


def timeline_of(names: tuple[str, ...], transitions: Transitions) -> tuple[str, ...]:
    """The model's occasions, followed by any later ones among the names. Raises InputError for any others."""
    known = set(transitions.occasions)
    new = tuple(name for name in names if name not in known)
    if transitions.is_open_ended and new == names:
        return names
    if not new or (transitions.is_open_ended and names[-len(new) :] == new):
        return transitions.occasions + new
    remedy = (
        "Further occasions must come after those"
        if transitions.is_open_ended
        else 'Use those names, or fit with model.transitions: "pooled", whose rates serve any occasion'
    )
    raise InputError(
        f"The model has no occasion {listing(list(map(repr, new)))}. It was fitted to "
        f"{listing(list(map(repr, transitions.occasions)), 8)}. {remedy}.",
        "read.occasion",
    )
