"""Each item's efficient score in each group, and its information given the persons' other answers.

"Score" here is the gradient of the log-likelihood, as in a score test.
"""

from typing import NamedTuple

import numpy as np

from cogdx.common.progress import Progress
from cogdx.common.types import Bools, Floats
from cogdx.engine.dif_kernels import StudiedItem, score_vectors
from cogdx.engine.person_lanes import to_lanes
from cogdx.statistics.algebra import ratio
from cogdx.statistics.coordinates import Coordinates

MAX_CLASSES, MIN_PERSONS = 256, 10
"""Only a group's heaviest classes have their weights allowed for. A lighter one would fit its few persons' noise."""


class Matching(NamedTuple):
    """The model that tells each person's profile. In it, a purified item is one item for each group."""

    coordinates: Coordinates
    names: list[list[str]]
    """For each group, the name that each of the test's items has in this model."""


class ScoreSums(NamedTuple):
    """Sums over persons, in an item's coordinates. Leading axes may be items and groups."""

    score: Floats
    information: Floats
    squared_weights: Floats
    """The information with the persons' weights squared, which is the variance of the score."""
    events: Floats
    """For each coordinate, roughly how many of the rarer answers its score rests on."""
    lost: Floats
    """The part of the information that goes to estimating the group's profile weights."""


def group_sums(shared: Coordinates, matching: Matching, group: int, progress: Progress) -> list[ScoreSums]:
    """One group's sums for each item, at the parameters that all groups share."""
    observed, items = matching.coordinates.observed, _studied_items(shared, matching, group)
    weights, nuisance = observed.scorer.weights[group], matching.coordinates.weights[group]
    classes = nuisance.classes[np.argsort(-weights[nuisance.classes], kind="stable")[:MAX_CLASSES]]
    classes = classes[weights[classes] * observed.calibration.group_shares[group] * observed.persons >= MIN_PERSONS]
    sizes = [item.slopes.shape[2] for item in items]
    width = len(classes) if nuisance.slopes is None else nuisance.slopes.shape[1]
    moments, score, persons = [np.zeros((3, size, size)) for size in sizes], np.zeros(sum(sizes)), 0
    cross, weight_information = np.zeros((sum(sizes), width)), np.zeros((width, width))
    for block in observed.blocks():
        if block.group != group:
            continue
        progress({"stage": "testing", "done": group, "total": len(matching.names)})
        answers = shared.observed.responses.scores.take(block.rows, axis=0).take(shared.observed.columns, axis=1)
        for rows, posterior in observed.posteriors(block):
            person_weights = block.weights[rows]
            vectors = score_vectors(to_lanes(posterior, answers[rows], person_weights), items, moments)
            vectors = vectors[:, : len(posterior)]
            if nuisance.slopes is None:
                weight_scores = posterior.take(classes, axis=1) - weights[classes]
            else:
                weight_scores = posterior @ nuisance.slopes
            weighted = weight_scores * person_weights[:, None]
            score += vectors @ person_weights
            cross += vectors @ weighted
            weight_information += weight_scores.T @ weighted
        persons += len(block.rows)
    # The items' scores are regressed on the weights' scores. Any regression explains this share by chance alone.
    root = inverse_root(weight_information, weight_information.diagonal() > 0)
    by_chance, edges = root.any(axis=0).sum() / max(persons, 1), np.cumsum(sizes)[:-1]
    return [
        ScoreSums(
            own, information, squared, ratio(squared.diagonal() ** 2, fourth[0]), fit @ fit.T - by_chance * squared
        )
        for own, (information, squared, fourth), fit in zip(
            np.split(score, edges), moments, np.split(cross @ root, edges), strict=True
        )
    ]


def inverse_root(information: Floats, kept: Bools) -> Floats:
    """(..., n, n) roots of generalized inverses on the (..., n) kept coordinates. Columns past the rank are 0."""
    scales = ratio(kept.astype(float), np.sqrt(np.einsum("...ii->...i", information).clip(0)))[..., None]
    values, axes = np.linalg.eigh(information * scales * scales.mT)
    return scales * axes * ((values > 1e-6) / np.sqrt(values.clip(1e-6)))[..., None, :]


def _studied_items(shared: Coordinates, matching: Matching, group: int) -> list[StudiedItem]:
    tested, matched = shared.observed, matching.coordinates.observed
    in_posterior = dict(zip(matched.design.q_matrix.items, matched.tables, strict=True))
    classes = tested.scorer.class_of[matched.scorer.examples]
    # If all of a group scored alike on a purified item, the matching model leaves it out, and it is in no posterior.
    return [
        StudiedItem(cells[classes], in_posterior.get(name, np.ones_like(table)), table, slopes)
        for name, cells, table, slopes in zip(
            matching.names[group], tested.cells, tested.tables, shared.slopes, strict=True
        )
    ]
