"""Slow, obvious versions of the mathematics, written from its definitions and from a fit's public result."""

from dataclasses import replace
from itertools import product

import numpy as np
from scipy.special import expit, logsumexp, softmax

import cogdx


def all_profiles(attributes):
    return ["".join(digits) for digits in product("01", repeat=attributes)]


def score_probabilities(steps, link):
    """From each step's probability."""
    steps = np.array(steps)
    if link == "adjacent":
        logs = np.append(0, np.cumsum(np.log(steps) - np.log1p(-steps)))
        return np.exp(logs - logsumexp(logs))
    reach = steps if link == "cumulative" else np.cumprod(steps)
    return -np.diff([1, *reach, 0])


def step_probabilities(item, profile):
    """From an item's reported coefficients, for one of its reduced profiles."""
    held = {name for name, digit in zip(item["attributes"], profile, strict=True) if digit == "1"}
    rule = item["model"]["rule"]
    sums = np.zeros(item["top_score"])
    for each in item["coefficients"]:
        term = set(each["term"])
        if term & held if rule == "dino" and term else term <= held:
            sums[each["category"] - 1] += each["estimate"]
    return np.exp(sums) if rule in ("rrum", "nida") else sums if rule in ("acdm", "gdina") else expit(sums)


def log_likelihoods(result, responses):
    """(persons, profiles), for the profiles of the result."""
    names = [each["name"] for each in result["attributes"]]
    scores = np.array(responses["scores"], float)
    logs = np.zeros((len(scores), len(result["profiles"])))
    for item in result["items"]:
        column = scores[:, responses["items"].index(item["name"])]
        seen = ~np.isnan(column)
        for c, profile in enumerate(result["profiles"]):
            reduced = "".join(profile[names.index(name)] for name in item["attributes"])
            logs[seen, c] += np.log(item["probabilities"][reduced])[column[seen].astype(int)]
    return logs


def log_joint(result, responses):
    return log_likelihoods(result, responses) + np.log(np.array(list(result["profiles"].values())) + 1e-300)


def deviance(result, responses):
    return -2 * logsumexp(log_joint(result, responses), axis=1).sum()


def posterior(result, responses):
    joint = log_joint(result, responses)
    return np.exp(joint - logsumexp(joint, axis=1, keepdims=True))


def averaged_posterior(result, document, responses):
    """Over the estimates and the document's draws. Profiles that answer alike share their sum as the estimates do."""
    held, weights = digits(result), np.array(list(result["profiles"].values()))
    features = np.column_stack([held, (held.sum(axis=1) - held.shape[1] / 2) ** 2 / held.shape[1]])
    estimated, scores = cogdx.document.load(document), np.array(responses["scores"], float)
    posteriors = [posterior(result, responses)]
    for draw, (tilt,) in enumerate(document["draws"]["population"]):
        coefficients = estimated.coefficients.copy()
        for item in estimated.design.items:
            columns = list(item.columns)
            coefficients[columns] = estimated.coefficients[columns] + document["draws"]["items"][item.name][draw]
        logs = np.zeros((len(scores), len(held)))
        tables = replace(estimated, coefficients=coefficients).probabilities
        for item, table in zip(estimated.design.items, tables, strict=True):
            column = scores[:, responses["items"].index(item.name)]
            reduced = held[:, item.attributes] @ 2 ** np.arange(len(item.attributes))
            logs[~np.isnan(column)] += np.log(table[reduced].T[column[~np.isnan(column)].astype(int)])
        posteriors.append(softmax(logs + np.log(weights) + features @ tilt, axis=1))
    alike = np.isclose(logs[:, :, None], logs[:, None, :], rtol=0, atol=1e-12).all(axis=0)
    return np.mean(posteriors, axis=0) @ alike * weights / (alike @ weights)


def digits(result):
    return np.array([list(map(int, profile)) for profile in result["profiles"]])


def is_monotone(item, slack=1e-7):
    """One more attribute lowers no step."""
    steps = {profile: step_probabilities(item, profile) for profile in item["probabilities"]}
    return all(
        (steps[higher] >= steps[lower] - slack).all()
        for lower in steps
        for k in range(len(lower))
        if (higher := lower[:k] + "1" + lower[k + 1 :]) in steps
    )


def make_test(seed, attributes=3, items=9, persons=300, top=3, missing=0.1, width=2):
    """A request's `responses` and `q_matrix`, drawn under an additive continuation model."""
    rng = np.random.default_rng(seed)
    ability = rng.normal(size=(persons, 1))
    profiles = (ability + rng.normal(size=(persons, attributes)) > 0).astype(int)
    q, columns = {}, []
    for j in range(items):
        steps = np.zeros((rng.integers(1, top + 1), attributes), int)
        for t, step in enumerate(steps):
            step[(j + t) % attributes] = 1
            if j >= attributes:
                step[rng.choice(attributes, rng.integers(min(width, attributes)), replace=False)] = 1
        chances = expit(rng.normal(-1.3, 0.3, len(steps)) + 3 * (profiles @ steps.T) / steps.sum(axis=1))
        columns.append((rng.random(chances.shape) < chances).cumprod(axis=1).sum(axis=1))
        q[f"i{j}"] = steps.tolist()
    scores = np.array(columns, object).T
    scores[rng.random(scores.shape) < missing] = None
    responses = {"items": list(q), "persons": [f"p{i}" for i in range(persons)], "scores": scores.tolist()}
    return responses, {"attributes": [f"a{k}" for k in range(attributes)], "items": q}
