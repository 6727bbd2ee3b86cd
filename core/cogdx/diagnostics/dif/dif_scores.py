"""Each item's efficient score in each group, and its information given the persons' other answers.

"Score" here is the gradient of the log-likelihood, as in a score test.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from cogdx.common.progress import Progress
from cogdx.common.types import Bools, Floats
from cogdx.diagnostics.dif.abilities import AbilityModel
from cogdx.engine.dif_kernels import StudiedItem, score_vectors
from cogdx.engine.person_lanes import to_lanes
from cogdx.model.shape import Shape
from cogdx.statistics.matrices import ratio
from cogdx.statistics.precision.coordinates import Coordinates

MAX_CLASSES, MIN_PERSONS = 256, 10
"""Only a group's heaviest classes have their weights allowed for. A lighter one would fit its few persons' noise."""
OBSERVED_SHARE = 0.2
"""Of the observed outer product in a score's variance. With none, a few rare answers in a small group look like strong
evidence. A third would match the likelihood-ratio test to second order, and a fifth keeps the level with more power."""
ABILITY_POWERS = (1, 2)
"""Each step's logit may rise with these powers of the person's ability, alike in all groups."""


class Matching(NamedTuple):
    """The model that tells each person's profile. In it, a purified item is one item for each group."""

    coordinates: Coordinates
    names: list[list[str]]
    """For each group, the name that each of the test's items has in this model."""
    abilities: AbilityModel
    offsets: Floats
    """The groups' mean abilities, as `AbilityModel.group_offsets` gives them."""


class ScoreSums(NamedTuple):
    """Sums over persons, by an item's coordinates and then its ability slopes. Items and groups may lead the axes."""

    score: Floats
    information: Floats
    variance: Floats
    """The score's covariance: a mix of the expected and the observed outer product, with the weights squared."""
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
    outer_products, edges = [np.zeros((size, size)) for size in sizes], np.cumsum(sizes)[:-1]
    cross, weight_information = np.zeros((sum(sizes), width)), np.zeros((width, width))
    for block in observed.blocks():
        if block.group != group:
            continue
        progress({"stage": "testing", "done": group, "total": len(matching.names)})
        answers = shared.observed.answers.take(block.rows).dense()
        abilities = matching.offsets[group] + matching.abilities.within_group(answers, group)
        for rows, posterior in observed.posteriors(block):
            person_weights = block.weights[rows]
            vectors = score_vectors(to_lanes(posterior, answers[rows], person_weights), abilities[rows], items, moments)
            vectors = vectors[:, : len(posterior)]
            if nuisance.slopes is None:
                weight_scores = posterior.take(classes, axis=1) - weights[classes]
            else:
                weight_scores = posterior @ nuisance.slopes
            weighted = weight_scores * person_weights[:, None]
            score += vectors @ person_weights
            for total, own in zip(outer_products, np.split(vectors * person_weights, edges), strict=True):
                total += own @ own.T
            cross += vectors @ weighted
            weight_information += weight_scores.T @ weighted
        persons += len(block.rows)
    # The items' scores are regressed on the weights' scores. Any regression explains this share by chance alone.
    root = inverse_root(weight_information, weight_information.diagonal() > 0)
    by_chance = root.any(axis=0).sum() / max(persons, 1)
    return [
        ScoreSums(
            score=own,
            information=information,
            variance=expected + OBSERVED_SHARE * (outer_product - expected),
            events=ratio(expected.diagonal() ** 2, fourth[0]),
            lost=explained @ explained.T - by_chance * expected,
        )
        for own, (information, expected, fourth), outer_product, explained in zip(
            np.split(score, edges), moments, outer_products, np.split(cross @ root, edges), strict=True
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
    items = []
    for j, (name, table, slopes) in enumerate(zip(matching.names[group], tested.tables, shared.slopes, strict=True)):
        by_step = slopes @ step_shifts(tested.design.items[j].shape, shared.bases[j])
        powers = np.repeat([0, *ABILITY_POWERS], [slopes.shape[2], *[by_step.shape[2]] * len(ABILITY_POWERS)])
        extended = np.concatenate([slopes, *[by_step] * len(ABILITY_POWERS)], axis=2)
        # If all of a group scored alike on a purified item, the matching model leaves it out of the posteriors.
        entered = in_posterior.get(name, np.ones_like(table))
        items.append(StudiedItem(tested.cells[j][classes], entered, table, extended, powers))
    return items


def step_shifts(shape: Shape, bases: Floats) -> Floats:
    """(..., coordinates, steps) the direction in which one step gets easier for every profile alike."""
    return bases.mT @ _intercepts(shape)


@lru_cache(maxsize=512)
def _intercepts(shape: Shape) -> Floats:
    by_step = shape.readout.reshape(len(shape.readout), -1, len(shape.steps)).sum(axis=1)
    return np.linalg.lstsq(shape.expansion, by_step)[0].astype(float)
