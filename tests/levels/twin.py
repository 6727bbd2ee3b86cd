"""Models with levels by their definitions, profile by profile, from nothing but a result's published figures."""

from itertools import product
from math import prod

import numpy as np
from scipy.special import expit

NAMES = ["beginning", "developing", "secure"]
ATTRIBUTES = ["add", "carry", "borrow"]


def q_matrix(vectors, copies=1):
    items = {f"i{j}": vector for j, vector in enumerate(vectors * copies, 1)}
    return {"attributes": ATTRIBUTES, "items": items}


PLAIN = q_matrix([[1, 0, 0], [0, 1, 0], [0, 0, 1], [1, 0, 0], [0, 1, 0], [0, 0, 1], [1, 1, 0], [0, 1, 1], [1, 0, 1]], 3)
NEEDED = q_matrix([[1, 0, 0], [0, 1, 0], [0, 0, 1], [2, 0, 0], [0, 2, 0], [2, 1, 0], [0, 2, 1], [1, 0, 1]], 3)
"""It implies 3, 3 and 2 levels."""


def entries(q, item, levels, profile):
    """Each attribute's x in a right/wrong item."""
    names_levels = max(map(max, q["items"].values())) > 1
    return {
        name: float(level >= need) if names_levels else level / (count - 1)
        for name, need, count, level in zip(q["attributes"], q["items"][item], levels, profile, strict=True)
        if need
    }


def chance(item, x):
    """Of a right answer to one of a result's items, whose rule adds on the logit or the log scale."""

    def factor(term):
        if item["model"]["rule"] == "dino" and term:
            return 1 - prod(1 - x[name] for name in term)
        return prod(x[name] for name in term)

    total = sum(each["estimate"] * factor(each["term"]) for each in item["coefficients"])
    return {"rrum": np.exp, "acdm": float}.get(item["model"]["rule"], expit)(total)


def joint(result, q, levels, scores):
    """Every profile, and the (persons, profiles) probability of it and of the answers, of which NaN are missing."""
    profiles = np.array(list(product(*map(range, levels))))
    weights = [result["profiles"].get("".join(map(str, each)), 0) for each in profiles]
    right = np.array(
        [[chance(it, entries(q, it["name"], levels, each)) for each in profiles] for it in result["items"]]
    )
    terms = np.where(scores[..., None] == 1, right, np.where(scores[..., None] == 0, 1 - right, 1))
    return profiles, terms.prod(axis=1) * weights
