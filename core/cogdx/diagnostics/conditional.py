"""Each item's scores in each group, with their information given the persons' other answers."""

from typing import NamedTuple

import numpy as np

from cogdx.common.progress import Progress
from cogdx.common.types import Bools, Floats, Ints
from cogdx.diagnostics.persons import Persons, in_lanes
from cogdx.engine import lanes
from cogdx.engine.jit import kernel
from cogdx.engine.lanes import WIDTH, load, splat, store, total, where_code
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


class _Item(NamedTuple):
    cells: Ints
    """(classes,) of the matching model."""
    held: Floats
    """The (cells, scores) probabilities with which it entered the posteriors."""
    table: Floats
    """Those at which it is scored."""
    slopes: Floats
    """(cells, scores, coordinates) the derivatives of their logs."""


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


def _items(shared: Coordinates, matching: Coordinates, names: list[str]) -> list[_Item]:
    observed = shared.observed
    held = dict(zip(matching.observed.design.q_matrix.items, matching.observed.tables, strict=True))
    classes = observed.scorer.class_of[matching.observed.scorer.examples]
    # An item that is left out of the matching model, as all of a group scored alike, is in no posterior.
    return [
        _Item(cells[classes], held[name] if name in held else np.ones_like(table), table, slopes)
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
    room = lanes.empty(max(len(item.table) + item.slopes.shape[2] for item in items))
    for block in observed.blocks():
        if block.group != group:
            continue
        progress({"stage": "testing", "done": group, "total": len(matching.weights)})
        answers = shared.observed.responses.scores.take(block.rows, axis=0).take(shared.observed.columns, axis=1)
        for run, posterior in observed.posteriors(block):
            each = block.weights[run]
            persons = in_lanes(posterior, answers[run], each)
            padded = np.empty((edges[-1], len(persons.weights)))
            for j, item in enumerate(items):
                _add_scores(persons, j, *item, room, padded[edges[j] : edges[j + 1]], totals[j])
            vectors = padded[:, : len(posterior)]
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


@kernel
def _add_scores(
    persons: Persons,
    item: int,
    cells: Ints,
    held: Floats,
    table: Floats,
    slopes: Floats,
    room: Floats,
    out: Floats,
    totals: Floats,
) -> None:
    """Fill the (coordinates, persons) `out` with one item's score vectors. Add to `totals` their expected outer product
    by the weight, the same by the squared weight, and in its first row their fourth powers.

    `room` has a slot for each cell and each coordinate.
    """
    (count, categories, size), scores, zero = slopes.shape, persons.scores[item], splat(0.0)
    for slot in range(len(persons.weights) // WIDTH):
        for u in range(count):
            store(room, u, zero)
        for c in range(persons.classes):
            store(room, cells[c], load(room, cells[c]) + load(persons.posterior, slot * persons.classes + c))
        whole, weights = splat(1e-300), load(persons.weights, slot)
        for u in range(count):
            factor = zero
            for x in range(categories):
                factor = where_code(scores, slot, np.uint8(x), splat(1 / (held[u, x] + 1e-300)), factor)
            store(room, u, load(room, u) * factor)
            whole = whole + load(room, u)
        for t in range(size):
            store(out[t], slot, zero)
        shares = weights / whole
        for x in range(categories):
            likelihood = splat(1e-300)
            for u in range(count):
                likelihood = likelihood + load(room, u) * table[u, x]
            once, inverse = shares * likelihood, 1.0 / likelihood
            for t in range(size):
                vector = zero
                for u in range(count):
                    vector = vector + load(room, u) * (table[u, x] * slopes[u, x, t])
                vector = vector * inverse
                store(room, count + t, vector)
                store(out[t], slot, where_code(scores, slot, np.uint8(x), vector, load(out[t], slot)))
                first, weighted = once * vector, weights * vector
                second = first * weights
                totals[2, 0, t] += total(second * vector * weighted * weighted)
                for s in range(t + 1):
                    totals[0, t, s] += total(first * load(room, count + s))
                    totals[1, t, s] += total(second * load(room, count + s))
    for t in range(size):
        for s in range(t):
            totals[0, s, t], totals[1, s, t] = totals[0, t, s], totals[1, t, s]
