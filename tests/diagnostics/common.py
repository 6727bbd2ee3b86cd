import json
from collections import Counter

import numpy as np


def checked(result):
    """A result as the service would store it, which loads back as the same record."""
    found = json.loads(json.dumps(result.to_dict(), allow_nan=False))
    loaded = result.kind.load_result(found)
    assert loaded == result.outcome.result and all(result.kind.tables(loaded).values())
    return found


def q_matrix(rows):
    """From items such as "ab c", whose steps need a and b, and then c."""
    names = sorted(set("".join(rows)) - {" "})
    vectors = [[[int(name in step) for name in names] for step in row.split()] for row in rows]
    return {"attributes": names, "items": {f"i{j}": steps for j, steps in enumerate(vectors, 1)}}


def roughened(case, seed=1):
    """The responses with a fifth of the answers missing, and weights in a column `w`."""
    rng, items = np.random.default_rng(seed), list(case.q_matrix.items)
    frame = case.responses.copy()
    frame[items] = frame[items].mask(rng.random((len(frame), len(items))) < 0.2)
    return frame.assign(w=rng.lognormal(0, 0.7, len(frame)))


def rates(make, answer, judge, test, replications):
    total = Counter()
    for seed in range(1, replications + 1):
        case = make(test, seed)
        total.update(judge(case, answer(case)))
    return total
