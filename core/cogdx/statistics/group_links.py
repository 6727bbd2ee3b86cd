"""Which groups' mastery rates can be compared.

Groups are on one scale only through items that they share. With none, a difference in mastery cannot be told from a
difference in how hard their items are, and the prior alone would decide it.
"""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from cogdx.common.display import listing
from cogdx.common.types import Bools
from cogdx.statistics.answered import Answered

LEAST_PERSONS, LEAST_SHARE = 5, 0.2
"""An item links a group if this many of its persons answered it, or this share of them."""


class GroupLinks(NamedTuple):
    has_rate: Bools
    """(groups, attributes) whether the group met the attribute, on the same scale as the others that have a rate."""
    warnings: list[str]


def group_links(observed: Answered, anchors: Collection[str] = ()) -> GroupLinks:
    """For each attribute, the largest set of linked groups has rates. Anchor items are all on one scale already."""
    design, names, met = observed.design, observed.calibration.group_names, observed.met
    if len(names) < 2:
        return GroupLinks(met, [])
    sizes = np.bincount(observed.groups[observed.rows], minlength=len(names))
    taken = observed.answer_counts >= np.minimum(LEAST_PERSONS, LEAST_SHARE * sizes).clip(1)[:, None]
    is_anchor = np.array([name in anchors for name in design.item_names])
    has_rate, needs = met.copy(), observed.q_matrix.tocsc()
    for k in np.flatnonzero(met.sum(axis=0) > 1):
        items = needs.indices[needs.indptr[k] : needs.indptr[k + 1]]
        links = np.column_stack([taken[:, items], (taken[:, items] & is_anchor[items]).any(axis=1)])
        reached = np.linalg.matrix_power(links @ links.T, len(names))
        reached &= reached.sum(axis=1, keepdims=True) > 1
        has_rate[:, k] = reached[(reached @ sizes).argmax()]

    def listed(cells: Bools) -> str:
        by_group = {name: np.array(design.attributes)[row] for name, row in zip(names, cells, strict=True) if row.any()}
        return listing([f"{name!r} ({listing(attributes.tolist())})" for name, attributes in by_group.items()])

    warnings = []
    if unmet := listed(~met):
        warnings.append(f"These groups answered no item on an attribute, so they have no rate for it: {unmet}.")
    if unlinked := listed(met & ~has_rate):
        warnings.append(
            f"These groups have no item in common with the others to link them on an attribute: {unlinked}. A gap in "
            "mastery cannot then be told from a gap in the items' difficulty, so their rates are not given or "
            "compared. Give the groups some common items for each attribute, or anchor their items to one fit."
        )
    return GroupLinks(has_rate, warnings)
