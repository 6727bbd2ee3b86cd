"""Slow, obvious twins of the accuracy and the search, and random small problems to try them on."""

from itertools import combinations_with_replacement

import numpy as np

from cogdx.blueprints.blueprint_problem import BlueprintProblem
from cogdx.blueprints.blueprint_request import BlueprintSpec
from cogdx.common import bits
from cogdx.io import request_fields
from cogdx.jobs.in_process import LocalSources
from cogdx.jobs.kinds.blueprint import KIND


def spec_of(**request):
    return BlueprintSpec.from_dict(KIND.prepare(request_fields.load(KIND.request, request), LocalSources()).spec)


def problem_of(**request):
    return BlueprintProblem(spec_of(**request))


def accuracy(calibration, counts):
    """Each attribute's and the whole profile's, from a table of every answer pattern by every profile."""
    profiles = np.arange(len(calibration.pooled_weights))
    joint = calibration.pooled_weights[None]
    for item, table, copies in zip(calibration.design.items, calibration.probabilities, counts, strict=True):
        chances = table[bits.reduce(profiles, item.attributes)].T
        for _ in range(copies):
            joint = (joint[:, None] * chances).reshape(-1, len(profiles))
    digits = bits.digits(profiles, len(calibration.design.attributes))
    calls = joint @ digits >= (0.5 - 1e-9) * joint.sum(1, keepdims=True)
    right = calls[:, None, :] == digits
    return np.append(np.einsum("pc,pck->k", joint, right), (joint * right.all(-1)).sum())


def value(request, accuracies):
    each, whole = accuracies[:-1], accuracies[-1]
    if "attribute_weights" in request:
        return np.average(each, weights=list(request["attribute_weights"].values()))
    return {"mean": each.mean(), "worst": each.min(), "profile": whole}[request["objective"]]


def is_allowed(request, counts):
    q, limits = np.array(list(request["candidates"]["items"].values())), request["constraints"]
    names = list(request["candidates"]["items"])
    minutes = counts @ list(request["item_minutes"].values())
    return (
        counts.sum() == request.get("length", counts.sum())
        and minutes <= request.get("minutes", minutes) + 1e-9
        and (counts @ q).min() >= limits["min_measures"]
        and (counts @ q).max() <= limits.get("max_measures", 99)
        and counts.max() <= limits.get("max_copies", 99)
        and all(counts[q.sum(1) == size].sum() == number for size, number in limits.get("mix", {}).items())
        and all(counts[names.index(name)] for name in limits.get("required", ()))
    )


def allowed_blueprints(request):
    size = len(request["candidates"]["items"])
    lengths = [request["length"]] if "length" in request else range(1, int(request["minutes"]) + 1)
    every = (
        np.bincount(each, minlength=size) for n in lengths for each in combinations_with_replacement(range(size), n)
    )
    return [counts for counts in every if is_allowed(request, counts)]


def counts_of(request, result):
    chosen = [item["candidate"] for item in result["items"]]
    return np.array([chosen.count(name) for name in request["candidates"]["items"]])


def small_request(seed):
    """Up to 4 attributes and 8 candidates, with any objective and some of the constraints."""
    rng = np.random.default_rng(seed)
    width = int(rng.integers(2, 5))
    masks = np.unique([*rng.integers(1, 1 << width, 8 - width), *(1 << np.arange(width))])
    names, attributes = [f"c{mask}" for mask in masks], list("abcd"[:width])

    def by_item(low, high):
        return dict(zip(names, rng.uniform(low, high, len(names)).round(2).tolist(), strict=True))

    rule = str(rng.choice(["rrum", "dina", "dino", "llm", "acdm", "lcdm"]))
    limits = {
        "max_measures": int(rng.integers(3, 6)),
        "max_copies": int(rng.integers(1, 4)),
        "mix": {1: int(rng.integers(2, 6))},
        "required": [str(rng.choice(names))],
    }
    request = {
        "candidates": {
            "attributes": attributes,
            "items": dict(zip(names, bits.digits(masks, width).tolist(), strict=True)),
        },
        "items": {"rule": rule, "guess": by_item(0.05, 0.35), "slip": by_item(0.05, 0.3)},
        "item_minutes": by_item(1, 2.5),
        "constraints": {
            "min_measures": int(rng.integers(0, 4)),
            **{name: limit for name, limit in limits.items() if rng.random() < 0.3},
        },
        "seed": seed,
    }
    request |= {"minutes": int(rng.integers(6, 10))} if rng.random() < 0.35 else {"length": int(rng.integers(4, 9))}
    if rng.random() < 0.5:
        request["profiles"] = dict(zip(bits.labels(width), rng.gamma(1, size=1 << width).tolist(), strict=True))
    if rng.random() < 0.25:
        return request | {"attribute_weights": dict(zip(attributes, rng.uniform(0, 3, width).tolist(), strict=True))}
    return request | {"objective": str(rng.choice(["mean", "worst", "profile"]))}
