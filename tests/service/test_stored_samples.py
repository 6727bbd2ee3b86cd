"""A job's sample, as it is stored in chunks and read back."""

import numpy as np
import pandas as pd

from cogdx.io.export import sample_to_csv
from cogdx.jobs.kinds.fit import check_model
from cogdx_service.store import formats
from tests.reading.helpers import read

PERSONS = formats.CHUNK_PERSONS


def stored(sample):
    rows = [chunk.to_columns() for chunk in formats.of_sample(sample).split()]
    return [formats.from_columns(row["persons"], row["data"]) for row in rows], [len(row["data"]) for row in rows]


def log(items, attributes):
    """Each person answers six items, three at each of two occasions."""
    rng, person = np.random.default_rng(1), np.repeat(np.arange(PERSONS), 6)
    columns = {"id": person, "item": np.arange(len(person)) % items, "score": rng.integers(2, size=len(person))}
    columns |= {"when": np.arange(len(person)) % 2, "sex": np.where(person % 2, "f", "m"), "zone": person // 600}
    q_matrix = {"item": range(items), "attribute": [f"s{j % attributes}" for j in range(items)]}
    return pd.DataFrame(columns).assign(half=person % 2), pd.DataFrame(q_matrix)


def test_a_sample_comes_back_whole_with_its_test_stored_once():
    settings = {"occasion": "when", "covariates": ["sex"], "jackknife_zone": "zone", "jackknife_half": "half"}
    responses, q_matrix = log(20_000, 700)
    sample = read(responses, q_matrix.assign(needed_level=2), **settings)
    chunks, sizes = stored(sample)
    again = formats.to_sample(formats.join(chunks))
    assert (again.q_matrix, again.reading) == (sample.q_matrix, sample.reading)
    assert sample_to_csv(again) == b"".join(formats.sample_to_csv(chunks)) == sample_to_csv(sample)
    (covariate,), replicates = again.responses.covariates, again.responses.replicates
    assert (covariate.name, covariate.categories, replicates.factor) == ("sex", ("f", "m"), 0.5)
    assert np.array_equal(covariate.values, sample.responses.covariates[0].values)
    assert np.array_equal(replicates.weights, sample.responses.replicates.weights)
    assert sizes[1] < sizes[0] - 20 * 20_000


def test_an_exact_fits_memory_is_reckoned_by_the_answers_given():
    sample = read(*log(8_000, 3))
    assert check_model({"report": []}, sample, None) < 2 * PERSONS * 8_000
