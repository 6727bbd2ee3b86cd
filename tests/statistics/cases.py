"""Small seeded tests, and models that between them have every rule, link and kind of population."""

import numpy as np
import pandas as pd

import cogdx
from cogdx.io import reading
from cogdx.jobs.in_process import LocalSources
from cogdx.model.specification import LINKS, NAMED_MODELS, RULES
from tests.core.twin import make_test

MODELS = [
    *({"rule": rule, "link": link} for rule in RULES for link in LINKS if rule not in NAMED_MODELS),
    {"rule": "rsdm"},
    {"rule": "plcdm"},
    {"link": "adjacent", "q_level": "item", "effects": "equal"},
    {"items": {"i1": {"rule": "rrum"}, "i4": {"rule": "dina", "link": "adjacent"}}},
    {"hierarchy": [["a0", "a1"]]},
    {"structure": "higher_order"},
    {"structure": "independent"},
    {"structure": "loglinear", "hierarchy": [["a2", "a0"]]},
]
MODELS.remove({"rule": "nida", "link": "cumulative"})
READS = [{}, {"weight": "w"}, {"group": "g"}, {"weight": "w", "group": "g"}]


def label(value):
    return "-".join(str(each) for each in value.values() if isinstance(each, str)) or "plain"


def make_data(seed=1, read=None, **sizes):
    """A frame, with the columns that `read` names, and a Q-matrix."""
    responses, q_matrix = make_test(seed, **sizes)
    frame = pd.DataFrame(responses["scores"], columns=responses["items"], dtype=float)
    rng, total = np.random.default_rng(seed), frame.sum(axis=1)
    if "weight" in (read or {}):
        frame["w"] = rng.lognormal(0, 0.4, len(frame)) * (1 + (total > total.median())) * (frame.index > 2)
    if "group" in (read or {}):
        frame["g"] = np.where(total + rng.normal(0, 8, len(frame)) > total.median(), "high", "low")
    return frame, q_matrix


def fit_and_read(frame, q_matrix, read=None, **request):
    """The fit, and the responses as it read them."""
    sample = reading.read_sample(frame, q_matrix, read or {}, LocalSources())
    return cogdx.fit(frame, q_matrix, read=read, **request), sample.responses


def numbers(value):
    """Every number and null in a result, in order."""
    if isinstance(value, dict | list):
        return [number for each in (value.values() if isinstance(value, dict) else value) for number in numbers(each)]
    return [] if isinstance(value, str) else [np.nan if value is None else float(value)]
