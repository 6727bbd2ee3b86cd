"""A quick, seeded form of `python -m benchmarks.coverage`."""

import pytest

import cogdx
from benchmarks import coverage, unusual_items
from cogdx.model.specification import LINKS
from tests.statistics.cases import make_data


@pytest.mark.parametrize("method", ["map", "ml"])
@pytest.mark.parametrize(
    ("link", "design"),
    [
        *((link, design) for link in LINKS for design in ("complete", "booklets")),
        (LINKS[0], "weights"),
        (LINKS[1], "groups"),
    ],
)
def test_intervals_cover_and_tests_keep_their_level(link, design, method):
    data = make_data(1, items=20, top=2, persons=4000, missing=0)
    truth = cogdx.fit(*data, model={"link": link}, report=[]).outcome.calibration
    found = coverage.study(truth, design, method, replications=40)
    assert found["replications"] == 40
    assert found["m2"] >= 0, "M2 was null"
    assert coverage.misses(found) == [], found


@pytest.mark.parametrize(("main", "least"), [(5, 0.85), (3.5, 0.6)])
def test_the_interval_of_one_sharp_item_among_dull_ones_allows_for_the_priors_pull(main, least):
    # The posterior's own interval covers about 5% and 35% of the time.
    assert unusual_items.study(main, 1, persons=500, replications=60)[1] > least
