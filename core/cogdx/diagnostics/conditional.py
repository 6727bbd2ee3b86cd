"""Each item's scores in each group, with their information given the persons' other answers."""

from typing import NamedTuple

import numpy as np

from cogdx.common.progress import Progress
from cogdx.common.types import Bools, Floats
from cogdx.engine.dif_kernels import StudiedItem, score_vectors
from cogdx.engine.person_lanes import to_lanes
from cogdx.statistics.algebra import ratio
from cogdx.statistics.coordinates import Coordinates

MOST_CLASSES, LEAST_PERSONS = 256, 10
"""Of a group's profile weights, only the heaviest are allowed for. A lighter one would fit its few persons' noise."""


class Sums(NamedTuple):
    """By item and group, in each item's coordinates."""

    score: Floats
    information: Floats
    squares: Floats
    """The information with the persons' weights squared."""
    events: Floats
    """For each coordinate, about how many answers its score rests on."""
    lost: Floats
    """The part of the information that goes to estimating the group's profile weights."""


def conditional_sums(
    shared: Coordinates, matching: Coordinates, names: list[list[str]], batches: list[list[int]], progress: Progress
) -> list[Sums]:
    """For each batch of items with equally many coordinates, at the `shared` parameters. The posteriors come from
    `matching`, in which each group's items have these `names`."""
    edges = np.cumsum([0, *(slopes.shape[2] for slopes in shared.slopes)])
    spans = [edges[batch, None] + np.arange(shared.slopes[batch[0]].shape[2]) for batch in batches]
    by_group: list[list[Sums]] = []
    for group, own in enumerate(names):
        score, totals, shares, chance = _group_sums(shared, matching, group, own, edges.tolist(), progress)
        by_group.append([])
        for batch, span in zip(batches, spans, strict=True):
            (information, squares, fourth), taken = np.array([totals[j] for j in batch]).swapaxes(0, 1), shares[span]
            events = ratio(np.einsum("jii->ji", squares) ** 2, fourth[:, 0])
            by_group[-1].append(Sums(score[span], information, squares, events, taken @ taken.mT - chance * squares))
    return [Sums(*(np.stack(part, axis=1) for part in zip(*own, strict=True))) for own in zip(*by_group, strict=True)]


def inverse_root(information: Floats, kept: Bools) -> Floats:
    """(..., n, n) roots of generalized inverses on the (..., n) kept coordinates. Columns past the rank are 0."""
    scales = ratio(kept.astype(float), np.sqrt(np.einsum("...ii->...i", information).clip(0)))[..., None]
    values, axes = np.linalg.eigh(information * scales * scales.mT)
    return scales * axes * ((values > 1e-6) / np.sqrt(values.clip(1e-6)))[..., None, :]


def _items(shared: Coordinates, matching: Coordinates, names: list[str]) -> list[StudiedItem]:
    observed = shared.observed
    held = dict(zip(matching.observed.design.q_matrix.items, matching.observed.tables, strict=True))
    classes = observed.scorer.class_of[matching.observed.scorer.examples]
    # An item that is left out of the matching model, as all of a group scored alike, is in no posterior.
    return [
        StudiedItem(cells[classes], held[name] if name in held else np.ones_like(table), table, slopes)
        for name, cells, table, slopes in zip(names, observed.cells, observed.tables, shared.slopes, strict=True)
    ]


def _group_sums(
    shared: Coordinates, matching: Coordinates, group: int, names: list[str], edges: list[int], progress: Progress
) -> tuple[Floats, list[Floats], Floats, float]:
    """The (coordinates,) score, each item's `totals` of `_add_scores`, a (coordinates, n) root of what the profile
    weights explain of the scores' squares, and the share of those that any regression takes by chance alone."""
    observed, items = matching.observed, _items(shared, matching, names)
    totals = [np.zeros((3, item.slopes.shape[2], item.slopes.shape[2])) for item in items]
    weights, nuisance = observed.scorer.weights[group], matching.weights[group]
    classes = nuisance.classes[np.argsort(-weights[nuisance.classes], kind="stable")[:MOST_CLASSES]]
    classes = classes[weights[classes] * observed.calibration.group_shares[group] * observed.persons >= LEAST_PERSONS]
    width = len(classes) if nuisance.slopes is None else nuisance.slopes.shape[1]
    score, cross, among, count = np.zeros(edges[-1]), np.zeros((edges[-1], width)), np.zeros((width, width)), 0
    for block in observed.blocks():
        if block.group != group:
            continue
        progress({"stage": "testing", "done": group, "total": len(matching.weights)})
        answers = shared.observed.responses.scores.take(block.rows, axis=0).take(shared.observed.columns, axis=1)
        for run, posterior in observed.posteriors(block):
            each = block.weights[run]
            vectors = score_vectors(to_lanes(posterior, answers[run], each), items, totals)[:, : len(posterior)]
            if nuisance.slopes is None:
                slopes = posterior.take(classes, axis=1) - weights[classes]
            else:
                slopes = posterior @ nuisance.slopes
            weighted = slopes * each[:, None]
            score += vectors @ each
            cross += vectors @ weighted
            among += slopes.T @ weighted
        count += len(block.rows)
    root = inverse_root(among, among.diagonal() > 0)
    return score, totals, cross @ root, root.any(axis=0).sum() / max(count, 1)
