"""What a run calibrates on: the answers of the window, less the exclusions."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from cogdx.common import limits
from cogdx.common.progress import Progress
from cogdx.common.types import Bools
from cogdx.io.reading import size_limits
from cogdx.model.answers import Answers
from cogdx.model.data import Responses
from cogdx_service.assessments import answers
from cogdx_service.assessments.assessments import Assessment
from cogdx_service.assessments.definition import Definition
from cogdx_service.assessments.excluded import Excluded
from cogdx_service.store import database


def read(assessment: Assessment, seen: int, progress: Progress) -> tuple[Responses, Bools]:
    """A row for each attempt that has an answer, and which answers came after the revision `seen`.

    A person's attempts are their occasions, unless `link_attempts` is off. Persons are numbered, and no ids are kept.
    """
    definition = Definition.of(assessment)
    items, since = tuple(definition.q_matrix["items"]), _window_start(definition.window_days)
    total, excluded = answers.count(assessment, since), Excluded.of(assessment)
    size_limits.check(total, limits.PERSONS, "attempts", "Set a shorter window_days.")
    # The last entry stands for any item that has joined since the assessment was read.
    columns = np.append(answers.positions(assessment.top_scores, items), -1)
    parts, is_new, done = [Answers.from_dense(np.empty((0, len(items)), np.int8))], [np.empty(0, bool)], 0
    persons: list[str] = []
    for batch in answers.batches(assessment, since):
        progress({"stage": "reading", "done": done, "total": total})
        done += len(batch.persons)
        stored, column = batch.answers, columns.take(batch.answers["item"], mode="clip")
        used = np.flatnonzero((stored["at"] >= since) & excluded.counted(stored) & (column >= 0))
        used = used[np.lexsort((column[used], batch.rows[used]))]
        attempts, rows = np.unique(batch.rows[used], return_inverse=True)
        parts.append(Answers.from_triples(rows, column[used], stored["score"][used], (len(attempts), len(items))))
        is_new.append(stored["revision"][used] > seen)
        persons += [batch.persons[row] for row in attempts.tolist()]
    responses = Responses(items, (), Answers.stack(parts))
    if definition.link_attempts:
        responses = _linked(responses, np.array(persons, object))
    return responses, np.concatenate(is_new)


def _linked(responses: Responses, persons: NDArray[np.object_]) -> Responses:
    """With each person's rows, which lie together and in order, as their occasions."""
    is_first = np.r_[True, persons[1:] != persons[:-1]][: len(persons)]
    if is_first.all():
        return responses
    numbers = is_first.cumsum() - 1
    occasions = np.arange(len(persons)) - np.flatnonzero(is_first)[numbers]
    return replace(responses, persons=numbers.astype(str).tolist(), occasions=occasions)


def _window_start(days: float | None) -> float:
    if not days:
        return -np.inf
    with database.read() as connection:
        return database.time_in(connection) - days * 86_400
