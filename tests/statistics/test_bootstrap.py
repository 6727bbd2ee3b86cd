import json

import numpy as np
import pytest

import cogdx
from cogdx.common.progress import no_progress
from cogdx.io import request_fields
from cogdx.jobs.in_process import LocalSources
from cogdx.jobs.kind import Part
from cogdx.jobs.kinds.fit import KIND
from cogdx.statistics.fit_result import FitResult
from cogdx.statistics.precision import figures
from cogdx.statistics.resampling import bootstrap
from tests.pages.samples import example
from tests.statistics.cases import READS, label, make_data, numbers


def all_errors(result):
    return np.concatenate(figures.Errors.of(FitResult.from_dict(result)).arrays)


@pytest.mark.parametrize("read", READS, ids=label)
def test_it_agrees_with_the_outer_product_in_a_large_sample(read):
    data, request = make_data(1, read, persons=3000, width=1), {"read": read, "estimation": {"method": "ml"}}
    request["thresholds"] = 0.7
    plain, resampled = cogdx.fit(*data, **request), cogdx.fit(*data, **request, bootstrap=100)
    result = resampled.to_dict()
    assert FitResult.from_dict(result) == resampled.outcome.result
    assert result["standard_errors"] == {"method": "bootstrap", "replications": 100, "failed": 0, "widened": []}
    assert 0.95 < np.median(all_errors(result) / all_errors(plain.to_dict())) < 1.05
    assert not np.allclose(all_errors(result), all_errors(plain.to_dict()), rtol=0.01)
    assert result["fit"] == plain.to_dict()["fit"]
    assert resampled.profiles.equals(plain.profiles)
    assert resampled.outcome.calibration.thresholds == 0.7


def test_the_split_changes_nothing_and_the_seed_does(monkeypatch):
    data = make_data(2)
    first = all_errors(cogdx.fit(*data, bootstrap=30).to_dict())
    monkeypatch.setattr(bootstrap, "MOST_PARTS", 1)
    assert all_errors(cogdx.fit(*data, bootstrap=30).to_dict()) == pytest.approx(first, rel=1e-9)
    assert all_errors(cogdx.fit(*data, bootstrap=30, estimation={"seed": 2}).to_dict()) != pytest.approx(
        first, rel=0.01
    )


def test_an_item_that_a_resample_makes_constant_or_infinite_spoils_no_other():
    frame, q_matrix = make_data(3, persons=1500, top=1, width=1, items=12)
    frame["i0"] = (frame.index > 0).astype(float)
    result = cogdx.fit(frame, q_matrix, estimation={"method": "ml"}, bootstrap=20, report=[]).to_dict()
    json.dumps(result, allow_nan=False)
    assert result["standard_errors"]["replications"] == 20
    assert None in [each["se"] for each in result["items"][0]["coefficients"]]
    assert np.isfinite(numbers([item["coefficients"] for item in result["items"][1:]])).all()


@pytest.mark.parametrize(
    ("lost", "method", "warning"), [(1, "bootstrap", "5 of 20"), (3, "outer_product", "Only 5 of 20")]
)
def test_parts_that_fail_are_counted(lost, method, warning):
    frame, q_matrix = make_data(4)
    request = {"responses": frame, "q_matrix": q_matrix, "bootstrap": 20}
    request = KIND.prepare(request_fields.load(KIND.request, request), LocalSources())
    fanout = KIND.run(request, no_progress)
    state = json.loads(json.dumps(fanout.state))
    parts = [Part("", KIND.run_part(request, state, part, no_progress).result) for part in fanout.parts[lost:]]
    result = KIND.merge(request, state, [Part("", None, "lost")] * lost + parts, no_progress).result.to_dict()
    assert result["standard_errors"]["method"] == method
    assert result["warnings"][-1].startswith(warning)


def test_the_allowance_for_an_unusual_item_outlasts_a_bootstrap():
    plain, resampled = (cogdx.fit(*example(), bootstrap=times).outcome.result for times in (None, 20))
    assert plain.standard_errors.widened == resampled.standard_errors.widened == ("Q14",)
    assert (figures.errors_of_item(resampled.items[13]) >= figures.errors_of_item(plain.items[13])).all()
