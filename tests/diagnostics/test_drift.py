from dataclasses import replace

import numpy as np
import pytest

import cogdx
from benchmarks.continuous_abilities import Study
from benchmarks.drift import drifted_items
from cogdx.diagnostics.drift import basis_of, find_drift
from cogdx.io import request_fields
from cogdx.io.reading import read_sample
from cogdx.jobs.in_process import LocalSources
from cogdx.jobs.recalibration import GatesSchema, Live, recalibrate
from cogdx.model.data import QMatrix, Sample
from tests.live.worlds import EXAMPLES, draw, truth, with_scores
from tests.shared import shared_path


def run(samples, live=None, new=1, gates=(), **spec):
    """Calibrate on all the samples, of which the last `new` are new."""
    scores = [sample.responses.scores for sample in samples]
    is_new = np.vstack([np.full(each.shape, n >= len(scores) - new) for n, each in enumerate(scores)])
    spec["gates"] = request_fields.load(GatesSchema, dict(gates))
    return recalibrate(
        with_scores(samples[-1], np.vstack(scores)), is_new, spec, live and Live(live.calibration, live.basis)
    )


def gates_failed(outcome):
    return [(reason.gate, reason.item) for reason in outcome.reasons]


@pytest.fixture(scope="module")
def first():
    sample = draw(truth(), 3000, np.random.default_rng(0))
    return sample, run([sample])


def test_a_stronger_intake_is_not_drift(first):
    sample, live = first
    outcome = run([sample, draw(truth(mastery=0.85), 2000, np.random.default_rng(1))], live)
    drift = outcome.report.drift
    assert not any(item.significant for item in drift.items)
    assert all(each.after > each.before + 0.3 for each in drift.intake)
    assert drift.persons == 2000


@pytest.mark.parametrize("item", ["i1", "i14", "i20"])
def test_a_reversed_key_is_blamed_alone(first, item):
    sample, live = first
    outcome = run([sample, draw(truth(), 3000, np.random.default_rng(2), reverse=item)], live)
    assert [each.name for each in outcome.report.drift.items if each.significant] == [item]
    assert ("drift", item) in gates_failed(outcome)


@pytest.mark.parametrize(("shift", "held"), [(0.06, False), (0.14, True)])
def test_a_change_must_be_large_as_well_as_significant(shift, held):
    rng = np.random.default_rng(3)
    sample = draw(truth(i1=0.2), 30_000, rng)
    outcome = run([sample, draw(truth(i1=0.2 + shift), 30_000, rng)], run([sample]))
    worst = outcome.report.drift.items[0]
    assert (worst.name, worst.profile, worst.significant, worst.drifted) == ("i1", "0", True, held)
    assert worst.change == pytest.approx(shift, abs=0.015)
    assert gates_failed(outcome) == [("drift", "i1")] * held


def test_an_item_that_everybody_now_fails_is_named(first):
    _, live = first
    new = draw(truth(), 200, np.random.default_rng(4))
    new.responses.scores[:, 2] = 0
    outcome = run([new], live)
    assert outcome.report.drift.drifted == ("i3",)
    assert np.array_equal(outcome.calibration.probabilities[2], live.calibration.probabilities[2])


def test_new_answers_are_tested_in_the_light_of_a_persons_earlier_ones(first):
    _, live = first
    responses = draw(truth(), 500, np.random.default_rng(5), reverse="i1").responses
    is_new = np.zeros(responses.scores.shape, bool)
    is_new[:, 0] = True
    [item] = find_drift(live.calibration, live.basis, responses, is_new, 0.01).items
    assert item.p_adjusted < 1e-20 and item.change > 0.6


def test_false_alarms_are_rare_though_the_live_calibration_is_rough():
    rng, alarms = np.random.default_rng(6), 0
    for _ in range(40):
        live, new = run([draw(truth(), 150, rng)]), draw(truth(mastery=0.6), 1500, rng).responses
        alarms += find_drift(live.calibration, live.basis, new, new.scores >= 0, 0.05).items[0].p_adjusted < 0.05
    assert alarms <= 4


@pytest.mark.parametrize("rule", ["lcdm", "dina", "nida"])
def test_what_the_model_never_fitted_is_not_drift(rule):
    folder = shared_path("data/ecpe")
    whole = read_sample(folder / "responses.csv", folder / "q.csv", {}, LocalSources())
    scores = np.random.default_rng(7).permutation(whole.responses.scores)
    old, new = with_scores(whole, scores[:1500]), with_scores(whole, scores[1500:])
    outcome = run([old, new], run([old], model={"rule": rule}), model={"rule": rule})
    assert not any(item.significant for item in outcome.report.drift.items)


def test_a_graded_item_drifts():
    calibration = cogdx.fit(EXAMPLES / "responses.csv", EXAMPLES / "q.csv", report=[]).outcome.calibration
    new = draw(calibration, 500, np.random.default_rng(8), reverse="Q17").responses
    # With no basis, the parameters are taken as exact.
    items = find_drift(calibration, {}, new, new.scores >= 0, 0.01).items
    assert [item.name for item in items if item.p_adjusted < 0.01] == ["Q17"]


def test_anchors_and_thinly_answered_items_keep_their_parameters(first):
    _, live = first
    window = draw(truth(), 800, np.random.default_rng(9))
    window.responses.scores[:, 3] = -1
    window.responses.scores[10:, 4] = -1
    outcome = run([window], live, estimation={"anchors": ["i1"]})
    pairs = zip(outcome.calibration.probabilities, live.calibration.probabilities, strict=True)
    assert [j for j, (new, old) in enumerate(pairs) if np.array_equal(new, old)] == [0, 3, 4]
    assert all(outcome.basis[name] is live.basis[name] for name in ("i1", "i4", "i5"))
    assert np.array_equal(outcome.basis["i2"], basis_of(outcome.calibration, window.responses)["i2"])


def test_new_items_join(first):
    sample, _ = first
    items = dict(list(sample.q_matrix.items.items())[:6])
    short = replace(sample.responses, items=tuple(items), answers=sample.responses.scores[:, :6].copy())
    live = run([Sample(short, QMatrix(sample.q_matrix.attributes, items))])
    outcome = run([draw(truth(), 3000, np.random.default_rng(10))], live)
    assert outcome.report.drift.new_items == tuple(sample.q_matrix.items)[6:]
    assert len(outcome.report.drift.items) == 6 and not outcome.report.drift.drifted


def test_reclassified_counts_the_calls_that_change(first):
    _, live = first
    new = draw(truth(mastery=0.9), 500, np.random.default_rng(11), missing=0.7)
    outcome = run([new], live)
    request = {
        "items": list(new.responses.items),
        "scores": np.where(new.responses.scores < 0, None, new.responses.scores).tolist(),
    }
    before, after = (cogdx.score(request, each.calibration).profiles for each in (live, outcome))
    called = before.filter(like="answered_").to_numpy() > 0
    changed = called & (before.filter(like="master_").fillna(0) != after.filter(like="master_").fillna(0)).to_numpy(
        bool
    )
    found = outcome.report.drift.reclassified
    assert (found.persons, found.calls) == (changed.any(axis=1).sum(), pytest.approx(changed[called].mean()))
    assert gates_failed(outcome) == [("reclassified", None)]


def test_the_other_gates(first):
    outcome = run([first[0]], gates={"min_persons": 5000, "automatic": False}, estimation={"max_iterations": 1})
    assert [gate for gate, _ in gates_failed(outcome)] == ["converged", "min_persons", "automatic"]


def test_one_new_answer_is_enough_to_run(first):
    sample, live = first
    scores = np.full((1, 20), -1, np.int8)
    scores[0, 7] = 1
    assert gates_failed(run([sample, with_scores(sample, scores)], live)) == []


@pytest.mark.parametrize(
    "study", [Study(4000), Study(4000, gaps=(0, -1)), Study(4000, steps=3), Study(4000, correlation=1)]
)
def test_a_cohort_of_another_continuous_ability_is_not_drift(study):
    assert len(drifted_items(study, 0)) <= 1


@pytest.mark.parametrize("shift", [1.2, -1.2])
def test_drift_is_found_in_a_stronger_cohort(shift):
    study = Study(4000, shift=shift)
    assert drifted_items(study, 0) == set(study.shifted_items)


def test_items_that_all_drift_alike_are_named_if_mastery_has_not_moved(first):
    sample, live = first
    new = draw(truth(), 3000, np.random.default_rng(12)).responses
    rng = np.random.default_rng(13)
    careless = np.where(rng.random(new.scores.shape) < 0.4, rng.integers(2, size=new.scores.shape), new.scores)
    drift = run([sample, with_scores(sample, careless.astype(np.int8))], live).report.drift
    assert len(drift.drifted) > 10
