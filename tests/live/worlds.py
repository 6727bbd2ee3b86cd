"""Known calibrations, and persons drawn from them."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from cogdx.common import bits
from cogdx.io import document
from cogdx.model.answers import Answers
from cogdx.simulation.generation import draw_sample

EXAMPLES = Path(__file__).parents[2] / "examples"
VECTORS = [[1, 0, 0], [0, 1, 0], [0, 0, 1]] * 4 + [[1, 1, 0], [1, 0, 1], [0, 1, 1]] * 2 + [[1, 1, 1]] * 2
Q_MATRIX = {"attributes": ["add", "carry", "borrow"], "items": {f"i{j}": q for j, q in enumerate(VECTORS, 1)}}


def truth(mastery=0.5, rule="lcdm", **guesses):
    """Twenty right/wrong items on three skills that go together. Keywords change an item's guess."""
    rng = np.random.default_rng(0)
    guess = {name: rng.uniform(0.1, 0.25) for name in Q_MATRIX["items"]} | guesses
    slip = {name: rng.uniform(0.05, 0.2) for name in Q_MATRIX["items"]}
    held = np.array([label.count("1") for label in bits.labels(3)])
    weights = mastery**held * (1 - mastery) ** (3 - held) * np.where(held % 3, 1, 2)
    profiles = dict(zip(bits.labels(3), weights.tolist(), strict=True))
    return document.load(
        {
            "version": 1,
            "q_matrix": Q_MATRIX,
            "model": {"rule": rule},
            "guess": guess,
            "slip": slip,
            "profiles": profiles,
        }
    )


def draw(calibration, persons, rng, reverse=None, missing=0.0):
    sample = draw_sample(calibration, persons, rng, missing)[0]
    if reverse:
        answers = sample.responses.answers
        own = answers.items == sample.responses.items.index(reverse)
        answers.scores[own] = answers.scores[own].max() - answers.scores[own]
    return sample


def with_scores(sample, scores):
    return replace(
        sample, responses=replace(sample.responses, persons=[""] * len(scores), answers=Answers.from_dense(scores))
    )


def form(sample, prefix=""):
    """As a request writes responses."""
    responses = sample.responses
    rows = [[None if score < 0 else score for score in row] for row in responses.answers.dense().tolist()]
    return {"items": list(responses.items), "persons": [prefix + id for id in responses.persons], "scores": rows}
