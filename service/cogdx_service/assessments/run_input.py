"""What a run calibrates on: the answers of the window, less the exclusions."""

import numpy as np

from cogdx.common import limits
from cogdx.common.progress import Progress
from cogdx.common.types import Bools
from cogdx.io.reading import size_limits
from cogdx.model.answers import Answers
from cogdx.model.data import Responses
from cogdx_service.assessments import answers
from cogdx_service.assessments.assessments import Assessment
from cogdx_service.assessments.excluded import Excluded
from cogdx_service.store import database


def read(assessment: Assessment, seen: int, progress: Progress) -> tuple[Responses, Bools]:
    """A row for each attempt that has an answer, and which answers came after the revision `seen`. No ids are kept."""
    items, since = tuple(assessment.definition["q_matrix"]["items"]), _window_start(assessment)
    total, excluded = answers.count(assessment, since), Excluded.of(assessment)
    size_limits.check(total, limits.PERSONS, "attempts", "Set a shorter window_days.")
    # The last entry stands for any item that has joined since the assessment was read.
    columns = np.append(answers.positions(assessment.top_scores, items), -1)
    parts, is_new, done = [Answers.from_dense(np.empty((0, len(items)), np.int8))], [np.empty(0, bool)], 0
    for batch in answers.batches(assessment, since):
        progress({"stage": "reading", "done": done, "total": total})
        done += len(batch.persons)
        stored, column = batch.answers, columns.take(batch.answers["item"], mode="clip")
        used = np.flatnonzero((stored["at"] >= since) & excluded.counted(stored) & (column >= 0))
        used = used[np.lexsort((column[used], batch.rows[used]))]
        attempts, rows = np.unique(batch.rows[used], return_inverse=True)
        parts.append(Answers.from_triples(rows, column[used], stored["score"][used], (len(attempts), len(items))))
        is_new.append(stored["revision"][used] > seen)
    return Responses(items, (), Answers.stack(parts)), np.concatenate(is_new)


def _window_start(assessment: Assessment) -> float:
    if not (days := assessment.definition["window_days"]):
        return -np.inf
    with database.read() as connection:
        return database.time_in(connection) - days * 86_400
