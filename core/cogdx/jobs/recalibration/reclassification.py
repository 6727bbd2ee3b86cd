"""How many calls would change because the items' parameters have."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from cogdx.jobs.recalibration.results import Reclassified
from cogdx.model.calibration import Calibration
from cogdx.model.data import Responses
from cogdx.model.design import build_design
from cogdx.scoring.classify import classify
from cogdx.scoring.row_blocks import row_blocks


def reclassified(old: Calibration, new: Calibration, responses: Responses, ignored: Collection[str]) -> Reclassified:
    """Compare the calls by the old items and by the new, both in the new population.

    So nothing that the persons have learned counts. Nor does what a new item adds: only items of both are used.
    """
    attributes, earlier = new.design.attributes, _with_items_of(old, new)
    common = (old.design.q_matrix.items.keys() & new.design.q_matrix.items.keys()) - set(ignored) if earlier else ()
    both = responses.select(name for name in responses.items if name in common)
    rows, changes, calls = np.zeros(2, int), np.zeros(len(attributes)), np.zeros(len(attributes))
    if earlier:
        versions = earlier, replace(new, draws=None)
        for block in map(both.take, row_blocks(both, len(attributes))):
            before, after = (classify(each, block, new.thresholds) for each in versions)
            called = (before.answered > 0) & (after.answered > 0)
            changed = called & (before.calls != after.calls)
            rows += changed.any(axis=1).sum(), called.any(axis=1).sum()
            changes, calls = changes + changed.sum(axis=0), calls + called.sum(axis=0)
    shares = dict(zip(attributes, (changes / calls.clip(1)).tolist(), strict=True))
    return Reclassified(persons=rows[0], of=rows[1], calls=changes.sum() / max(calls.sum(), 1), attributes=shares)


def _with_items_of(old: Calibration, new: Calibration) -> Calibration | None:
    """The new population with the old items, unless a change of levels or hierarchy has given those another form."""
    count = len(old.design.attributes)
    if (old.design.levels, old.design.prerequisites) != (new.design.levels[:count], new.design.prerequisites[:count]):
        return None
    q_matrix = replace(old.design.q_matrix, attributes=new.design.attributes)
    model = replace(new.design.model, default=old.design.model.default, items=old.design.model.items)
    return replace(new, design=build_design(q_matrix, model), coefficients=old.coefficients, unused=(), draws=None)
