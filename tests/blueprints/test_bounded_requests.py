"""`prepare` runs in the API, so its work must follow the size of the body. Calls are counted, and nothing is timed."""

import cProfile
import json

import numpy as np
import pytest

import cogdx
from cogdx import InputError, LimitError
from cogdx.common.progress import no_progress
from cogdx.io import document, request_fields
from cogdx.io.parameters import stated
from cogdx.jobs import kinds
from cogdx.jobs.in_process import LocalSources
from tests.service.server import Server

NAMES = list("abcdefghijklmnop")
GRADED = {"attributes": NAMES, "max_attributes": 4, "top_score": 20}
CHAIN = [NAMES[k : k + 2] for k in range(0, 11, 2)]
WIDE = {"attributes": NAMES[:10], "items": {f"i{j}": [1] * 10 for j in range(100)}}
STATED = {"guess": 0.2, "slip": 0.1}
IMPOSSIBLE = {"combinations": {"attributes": NAMES[:4]}, "length": 9, "constraints": {"min_measures": 8}}
COSTLY = {"build_design", "draw_coefficients", "draw_weights", "lstsq", "pinv", "milp"}
"""The functions whose work a short request can make very large."""


def prepare(command, request):
    kind = kinds.KINDS[command]
    return kind.prepare(request_fields.load(kind.request, request), LocalSources())


def calls_of(function):
    """How often each Python function is called, by name."""
    with cProfile.Profile() as profile:
        function()
    return [(entry.code.co_name, entry.callcount) for entry in profile.getstats() if not isinstance(entry.code, str)]


@pytest.mark.parametrize(
    ("command", "request_"),
    [
        ("blueprint", {"combinations": GRADED, "length": 40, "items": {"rule": "lcdm"}}),
        ("blueprint", {"combinations": GRADED, "length": 40, "constraints": {"max_copies": 1, "min_measures": 11}}),
        ("blueprint", {"combinations": GRADED, "length": 9, "items": {"hierarchy": CHAIN}, "profiles": "higher_order"}),
        ("blueprint", {"candidates": WIDE, "method": "evaluate", "items": STATED}),
        ("simulate", {"q_matrix": WIDE, "parameters": STATED, "generate": [{}] * 12, "fit": [{}] * 12}),
        ("generate", {"q_matrix": WIDE, "parameters": STATED}),
    ],
)
def test_a_short_request_for_a_long_job_is_accepted_without_doing_it(command, request_):
    request_ = request_ | ({"replications": 1} if command == "simulate" else {})
    calls = calls_of(lambda: prepare(command, request_))
    assert not COSTLY & {name for name, _ in calls}
    assert sum(count for _, count in calls) < 500_000
    assert len(json.dumps(prepare(command, request_).spec)) < 2 * len(json.dumps(request_))


def test_the_worker_makes_the_calls_that_are_watched_for():
    request = {"combinations": {"attributes": NAMES[:2]}, "length": 6, "restarts": 1, "profiles": "uniform"}
    calls = calls_of(lambda: kinds.KINDS["blueprint"].run(prepare("blueprint", request), no_progress))
    assert COSTLY - {"pinv", "milp"} <= {name for name, _ in calls}


@pytest.mark.parametrize(
    ("command", "request_", "field"),
    [
        ("blueprint", {"combinations": {**GRADED, "max_attributes": 9}, "length": 9}, "combinations.max_attributes"),
        ("blueprint", {"candidates": {"items": [[1] * 16] * 17}, "length": 9}, "candidates"),
        ("blueprint", {"combinations": GRADED, "method": "evaluate"}, "use"),
        ("blueprint", {"combinations": GRADED, "length": 9, "persons": 100_000}, "persons"),
        ("simulate", {"q_matrix": WIDE, "persons": [10_000_000], "replications": 1_000}, "replications"),
        ("generate", {"q_matrix": WIDE, "persons": 10_000_000}, "persons"),
    ],
)
def test_a_request_past_a_limit_is_refused_before_it_is_queued(command, request_, field):
    def refuse():
        with pytest.raises(LimitError) as refusal:
            prepare(command, request_)
        assert refusal.value.field == field

    assert not COSTLY & {name for name, _ in calls_of(refuse)}


def test_a_study_whose_models_make_it_too_long_fails_before_any_parameter_is_drawn():
    def refuse():
        with pytest.raises(LimitError, match="hours of one core"):
            cogdx.simulate(WIDE, parameters=STATED)

    assert "draw_coefficients" not in dict(calls_of(refuse))


def test_a_model_document_that_would_take_long_to_solve_is_refused_unsolved():
    def refuse():
        with pytest.raises(LimitError, match="simpler rule"):
            document.load({"version": 1, "q_matrix": WIDE, **STATED})

    assert "lstsq" not in dict(calls_of(refuse))
    simpler = document.load({"version": 1, "q_matrix": WIDE, "model": {"rule": "dina"}, **STATED})
    assert simpler.probabilities[-1][[0, -1], 1] == pytest.approx([0.2, 0.9])


def test_a_short_model_document_with_many_groups_is_stored_short():
    groups = {f"g{n}": {"share": 1} for n in range(50)}
    q_matrix = {"items": np.eye(16, dtype=int).tolist()}
    model = document.load({"version": 1, "q_matrix": q_matrix, "groups": groups, **STATED})
    stored = document.dump(model)
    assert len(json.dumps(stored)) < 10_000
    assert np.array_equal(document.load(stored).weights, model.weights)


def test_items_that_are_stated_alike_are_solved_once():
    q_matrix = {"items": {f"i{j}": [1, 1, 1] for j in range(50)}}
    calls = calls_of(lambda: document.load({"version": 1, "q_matrix": q_matrix, **STATED}))
    assert dict(calls)[stated.solve.__name__] == 1


def test_items_that_share_too_many_coefficients_are_refused_unsolved():
    q_matrix = {"items": {f"i{j}": [[1]] * 20 for j in range(2_000)}}
    with pytest.raises(LimitError, match="80,000 equations"):
        cogdx.generate(q_matrix, model={"rule": "rsdm"}, parameters=STATED, persons=1)


def test_a_table_of_too_many_raters_is_refused(tmp_path):
    (tmp_path / "ratings.csv").write_text(f"item,{','.join(f'r{n}' for n in range(101))}\ni1{',1' * 101}\n")
    with pytest.raises(LimitError, match="101 raters"):
        cogdx.forms(tmp_path / "ratings.csv")


def test_what_only_the_worker_can_find_is_a_failed_job_with_the_same_error(tmp_path):
    pair = {"items": [[1, 0], [0, 1]]}
    cases = [
        ("blueprint", IMPOSSIBLE),
        ("blueprint", {**IMPOSSIBLE, "constraints": {}, "items": {"guess": 0.8, "slip": 0.9}}),
        ("simulate", {"q_matrix": pair, "parameters": {"guess": 2, "slip": 0}}),
        ("generate", {"q_matrix": pair, "profiles": {"101": 1}}),
    ]
    with Server(tmp_path, workers=1, max_memory_mb=300) as server:
        for command, request in cases:
            with pytest.raises(InputError) as refusal:
                getattr(cogdx, command)(**request)
            job = server.wait(server.submit(kinds.KINDS[command].route, json=request))
            assert (job["status"], job["error"]["type"]) == ("failed", "urn:cogdx:invalid-input")
            assert (job["error"]["detail"], job["error"]["field"]) == (refusal.value.detail, refusal.value.field)
        job = server.wait(server.submit("blueprints", json={"candidates": WIDE, "length": 9}))
        assert job["error"]["type"] == "urn:cogdx:limit-exceeded" and "COGDX_MAX_MEMORY_MB" in job["error"]["detail"]
