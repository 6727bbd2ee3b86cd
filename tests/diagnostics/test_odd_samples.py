"""Every diagnostic gives a valid result or a clear refusal, however little the sample says."""

import numpy as np
import pandas as pd
import pytest

import cogdx
from benchmarks import diagnostic_cases as cases
from cogdx.model.rules import RULES
from cogdx.model.specification import EFFECTS, LINKS, Q_LEVELS
from cogdx.model.structures import STRUCTURES
from tests.diagnostics.common import checked, q_matrix


def odd_request(rng):
    steps = ["a", "b", "c", "ab", "bc", "abc"]
    rows = ["abc", *(" ".join(rng.choice(steps, rng.integers(1, 4))) for _ in range(rng.integers(1, 8)))]
    persons, tops = rng.choice([6, 30, 200]), np.array([len(row.split()) for row in rows])
    chances = np.clip(rng.random((persons, 1)) + rng.normal(0, 0.4, len(rows)), 0, 1)
    frame = pd.DataFrame(rng.binomial(tops, chances), columns=list(q_matrix(rows)["items"]))
    frame = frame.mask(rng.random(frame.shape) < rng.choice([0, 0.4]))
    model = {
        "link": str(rng.choice(LINKS)),
        "q_level": str(rng.choice(Q_LEVELS)),
        "effects": str(rng.choice(EFFECTS)),
        "structure": str(rng.choice(list(STRUCTURES))),
        "hierarchy": [["a", "b"]] * int(rng.integers(2)),
    }
    return {
        "responses": frame.assign(g=np.arange(persons) % rng.integers(2, 4), w=rng.lognormal(size=persons)),
        "q_matrix": q_matrix(rows),
        "read": {"group": "g", **({"weight": "w"} if rng.random() < 0.5 else {})},
        "model": model,
        "estimation": {"method": str(rng.choice(["map", "ml"])), "starts": 1, "max_iterations": 200},
    }


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", ["validate", "select", "dif"])
def test_odd_samples(kind, count=40):
    answered = 0
    for seed in range(count):
        rng = np.random.default_rng(seed)
        request, rule = odd_request(rng), str(rng.choice([rule for rule in RULES if rule != "rsdm"]))
        if kind == "select":
            request |= {"report": [], "rules": ["dina", "llm", "rrum"][: rng.integers(4)]}
            request["model"]["items"] = {"i1": {"rule": rule}} if seed % 2 else {}
        else:
            request["model"]["rule"] = rule
        try:
            result = getattr(cogdx, kind)(**request)
        except cogdx.InputError:
            continue
        checked(result)
        answered += 1
        if seed < 4:
            assert "</html>" in result.to_html()
    assert answered > 0.7 * count


@pytest.mark.parametrize("kind", ["validate", "dif"])
def test_the_fit_that_the_tests_rest_on_is_the_one_that_must_converge(kind):
    request = cases.shifted("cumulative", 1, persons=400).request(read={"group": "group"})
    assert cogdx.fit(**request, estimation={"max_iterations": 40}, report=[]).to_dict()["estimation"]["converged"]
    warnings = getattr(cogdx, kind)(**request, estimation={"max_iterations": 40}).to_dict()["warnings"]
    assert any("had not converged" in warning for warning in warnings)
