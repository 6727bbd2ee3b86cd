"""Which occasions' mastery rates can be compared.

Occasions are on one scale only through items that they share. With none, a rise in mastery cannot be told from a fall
in the items' difficulty. With groups, the thing to be linked is a *cell*: one group at one occasion.
"""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from cogdx.common.display import listing
from cogdx.common.types import Bools, Ints
from cogdx.model.histories import Histories
from cogdx.model.transitions import MOST_OCCASIONS
from cogdx.statistics.answered import Answered
from cogdx.statistics.group_links import LEAST_PERSONS, LEAST_SHARE


class OccasionLinks(NamedTuple):
    has_rate: Bools
    """(groups, attributes, occasions) whether the cell met the attribute, on the same scale as the others that did."""
    has_step: Bools
    """(groups, attributes, steps) whether both ends have a rate, and somebody was seen to take such a step."""
    warnings: list[str]


def occasion_links(answered: Answered, histories: Histories, anchors: Collection[str]) -> OccasionLinks:
    """For each attribute, the largest set of linked cells has rates. Anchor items are all on one scale already."""
    calibration, names = answered.calibration, histories.names[:MOST_OCCASIONS]
    assert calibration.transitions
    shape = len(calibration.weights), len(answered.design.attributes), len(names)
    rows = answered.rows[histories.occasions[answered.rows] < len(names)]
    groups, occasions, answers = answered.groups[rows], histories.occasions[rows], answered.answers.take(rows)
    given = sparse.csr_array((np.ones(len(answers.items)), answers.items, answers.starts), answers.shape)
    in_cell = _membership(groups * len(names) + occasions, shape[0] * len(names))
    sizes, on_attribute = in_cell.sum(axis=1), (given @ answered.q_matrix > 0).astype(float)

    counts, needs = (in_cell @ given).tocsc(), answered.q_matrix.tocsc()
    is_anchor = np.array([name in anchors for name in answered.design.item_names])
    by_attribute = np.split(needs.indices, needs.indptr[1:-1])
    linked = np.array([_largest_linked(counts[:, items], is_anchor[items], sizes) for items in by_attribute])
    has_rate = linked.reshape(shape[1], shape[0], -1).swapaxes(0, 1)
    met = (in_cell @ on_attribute).toarray().reshape(shape[0], len(names), -1).mT > 0

    order = np.lexsort((occasions, histories.persons[rows]))
    is_step = (np.diff(histories.persons[rows][order]) == 0) & (np.diff(occasions[order]) == 1)
    before, after = order[:-1][is_step], order[1:][is_step]
    steps = in_cell[:, before] @ on_attribute[before].multiply(on_attribute[after])
    seen = steps.toarray().reshape(shape[0], len(names), -1).mT[..., :-1] > 0
    if calibration.transitions.is_open_ended:
        seen = seen.any(axis=2, keepdims=True)
    both = has_rate[..., :-1] & has_rate[..., 1:]
    return OccasionLinks(has_rate, both & seen, _warnings(answered, names, met, has_rate, both & ~seen))


def _membership(cells: Ints, count: int) -> sparse.csr_array:
    """(cells, rows) with a 1 at each row's cell."""
    return sparse.csr_array((np.ones(len(cells)), (cells, np.arange(len(cells)))), (count, len(cells)))


def _largest_linked(counts: sparse.csc_array, is_anchor: Bools, sizes: Ints) -> Bools:
    """(cells,) from their (cells, items) numbers of answers. Two cells are linked by enough answers to common items."""
    counts = sparse.hstack([counts, counts @ sparse.csc_array(is_anchor[:, None].astype(float))], "csr")
    common = counts @ (counts > 0).T
    enough = common.multiply(1 / np.minimum(LEAST_PERSONS, LEAST_SHARE * sizes).clip(1)[:, None]) >= 1 - 1e-9
    labels = connected_components(enough.multiply(enough.T), directed=False)[1]
    persons = np.bincount(labels, sizes) * (np.bincount(labels) > 1)
    return np.asarray((labels == persons.argmax()) & (persons.max() > 0))


def _warnings(answered: Answered, names: tuple[str, ...], met: Bools, has_rate: Bools, unseen: Bools) -> list[str]:
    attributes, groups = np.array(answered.design.attributes), answered.calibration.group_names

    def listed(cells: Bools) -> str:
        return listing(
            [
                f"{names[at]!r}{f' in group {groups[group]!r}' if groups else ''} "
                f"({listing(attributes[cells[group, :, at]].tolist())})"
                for group, at in np.argwhere(cells.any(axis=1))
            ]
        )

    warnings = []
    if unlinked := listed(met & ~has_rate):
        warnings.append(
            f"No common item links these occasions to the others on an attribute: {unlinked}. A change in mastery "
            "cannot then be told from a change in the items' difficulty, so no growth is given for them, and calls "
            "there do not compare with the other occasions'. Repeat some items for each attribute, or anchor the "
            "items to one fit."
        )
    if unmet := listed(~met):
        warnings.append(f"Nobody answered an item on an attribute at these occasions, which have no rate: {unmet}.")
    if steps := listed(unseen):
        warnings.append(
            f"Nobody was tested on an attribute both at these occasions and at the next, so no gain or loss is given: "
            f"{steps}."
        )
    return warnings
