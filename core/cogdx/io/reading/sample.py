"""Responses and a Q-matrix to a checked sample."""

from typing import Any

from cogdx.common.errors import InputError, LimitError, blame
from cogdx.common.types import Json
from cogdx.io.reading import marking, names, sample_checks, top_scores
from cogdx.io.reading.names import ItemNames
from cogdx.io.reading.q_matrix import read_stated
from cogdx.io.reading.reader import Reader
from cogdx.io.sources import Sources
from cogdx.model.data import QMatrix, Sample


def read_sample(responses: Any, q_matrix: Any, read: Json | None, sources: Sources | None) -> Sample:
    """For a calibration: a wide table must have every item, and top scores that are not declared come from the data."""
    read = read or {}
    try:
        given = read_stated(q_matrix, sources, read.get("encoding"))
        with blame("responses"):
            reader = Reader(responses, read := marking.with_options(read, given.q_matrix), sources)
            items = reader.match_all(given)
    except InputError as error:
        is_too_large = isinstance(error, LimitError) and error.field != "q_matrix"
        if not is_too_large and _are_swapped(responses, q_matrix, sources):
            raise InputError("The responses and the Q-matrix seem to be swapped. Exchange them.", "q_matrix") from None
        raise
    with blame("responses"):
        q, by_category = given.q_matrix, given.by_category
        if items != list(q.items):
            originals = dict(zip(items, q.items, strict=True))
            q, by_category = q.renamed(originals), frozenset(new for new in items if originals[new] in by_category)
        sample_checks.check_setting_names(read, items, reader.others)
        rules = marking.rules_for(items, top_scores.declared_steps(q, by_category, read), read, reader.table.holds)
        scored = reader.score(rules)
        sample_checks.check_somebody_counts(scored)
        has_ids = reader.layout.id_name not in (None, *names.NAMELESS)
        if not (has_ids or read.get("sampling_weights") or "frequency" in read):
            sample_checks.check_weights_are_not_counts(scored)
        warnings = reader.warnings + sample_checks.check_key(scored.answers, rules)
        warnings += sample_checks.unchosen_options(scored.answers, rules)
        tops, of_top_scores = top_scores.find(scored, rules, read)
        warnings += [*given.warnings, *sample_checks.inseparable_attributes(q), *of_top_scores]
        return Sample(scored, top_scores.with_steps(q, tops), reader.summary(scored), tuple(dict.fromkeys(warnings)))


def read_responses(
    responses: Any,
    q_matrix: QMatrix,
    read: Json | None,
    sources: Sources | None,
    known: ItemNames | None = None,
) -> Sample:
    """For scoring: any of the items, in any order.

    A caller that keeps the Q-matrix's names as `known` pays only for the items that the responses mention.
    """
    with blame("responses"):
        reader = Reader(responses, marking.with_options(read or {}, q_matrix), sources)
        return reader.for_scoring(q_matrix, known or ItemNames(q_matrix.items))


def _are_swapped(responses: Any, q_matrix: Any, sources: Sources | None) -> bool:
    try:
        given, reader = read_stated(responses, sources), Reader(q_matrix, {}, sources)
        return bool(reader.match_all(given)) and reader.by_name and reader.layout.name != "items_in_rows"
    except InputError:
        return False
