"""Logs, generated without the code of the product: each person meets a few attributes, and a few items of each."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit


class Log(NamedTuple):
    responses: pd.DataFrame
    q_matrix: pd.DataFrame
    truth: np.ndarray
    """(persons, attributes) who has mastered what. Person i is `p{i}`, and attribute k is `s{k}`."""


def generate(persons, attributes, items_each=20, met=8, answers_each=5, paired=0.2, seed=1):
    """Attributes follow one ability. A share `paired` of each one's items needs the next attribute too, additively."""
    rng = np.random.default_rng(seed)
    intercepts, slopes, abilities = (
        rng.normal(0, 0.7, attributes),
        rng.uniform(1, 2, attributes),
        rng.normal(size=persons),
    )
    truth = np.array(
        [rng.random(persons) < expit(a + b * abilities) for a, b in zip(intercepts, slopes, strict=True)]
    ).T
    first = np.repeat(np.arange(attributes), items_each)
    second = np.where(rng.random(len(first)) < paired, (first + 1) % attributes, first)
    guess, success = rng.uniform(0.1, 0.3, len(first)), rng.uniform(0.7, 0.9, len(first))

    chosen = _windows(rng, attributes, met, (persons,))
    item = (chosen[..., None] * items_each + _windows(rng, items_each, answers_each, chosen.shape)).ravel()
    person = np.repeat(np.arange(persons), met * answers_each)
    held = (truth[person, first[item]] * 0.5) + (truth[person, second[item]] * 0.5)
    score = rng.random(len(item)) < guess[item] + held * (success - guess)[item]
    responses = pd.DataFrame({"id": _named("p", person), "item": _named("i", item), "score": score.astype(np.int8)})
    links = pd.DataFrame({"item": np.tile(np.arange(len(first)), 2), "attribute": np.r_[first, second]})
    links = links[links["item"].isin(item)].drop_duplicates()
    q_matrix = pd.DataFrame(
        {"item": [f"i{j}" for j in links["item"]], "attribute": [f"s{k}" for k in links["attribute"]]}
    )
    return Log(responses, q_matrix, truth)


def shuffled(q_matrix, seed=1):
    """The Q-matrix with its items' names exchanged at random."""
    items = q_matrix["item"].unique()
    return q_matrix.assign(
        item=q_matrix["item"].map(dict(zip(items, np.random.default_rng(seed).permutation(items), strict=True)))
    )


def true_calls(log, frame):
    """For the calls in a frame of profiles: whether each is right, and the probability that it claims to be."""
    rows, right, claimed = frame["person"].str[1:].astype(int).to_numpy(), [], []
    for k in range(log.truth.shape[1]):
        met, chance = frame[f"answered_s{k}"].to_numpy() > 0, frame[f"mastery_s{k}"].to_numpy()
        right.append(((chance >= 0.5) == log.truth[rows, k])[met])
        claimed.append(np.maximum(chance, 1 - chance)[met])
    return np.concatenate(right), np.concatenate(claimed)


def _windows(rng, size, length, shape):
    """Runs of `length` consecutive numbers, round a circle of `size`, as a course goes from one unit to the next."""
    return (rng.integers(size, size=shape)[..., None] + np.arange(length)) % size


def _named(letter, numbers):
    return pd.Categorical.from_codes(numbers, [f"{letter}{number}" for number in range(numbers.max() + 1)])
