from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import kstest

import cogdx
from benchmarks.continuous_abilities import Study
from benchmarks.drift import drifted_items
from cogdx.diagnostics.drift import Baseline, basis_of, find_drift
from cogdx.diagnostics.wrong_keys import KeyTests, check_keys
from cogdx.io import request_fields
from cogdx.io.reading import read_sample
from cogdx.jobs.in_process import LocalSources
from cogdx.jobs.recalibration.gates import GatesSchema
from cogdx.jobs.recalibration.run import recalibrate
from cogdx.model.answers import Answers
from cogdx.model.data import QMatrix, Sample
from cogdx.statistics.assembly.estimates import mastery_rates
from tests.live.worlds import EXAMPLES, Q_MATRIX, draw, truth, with_scores
from tests.shared import shared_path


def run(samples, live=None, new=1, gates=(), **spec):
    """Calibrate on all the samples, of which the last `new` are new."""
    parts = [sample.responses.answers for sample in samples]
    is_new = np.concatenate([np.full(len(each.scores), n >= len(parts) - new) for n, each in enumerate(parts)])
    spec["gates"] = request_fields.load(GatesSchema, dict(gates))
    return recalibrate(with_scores(samples[-1], Answers.stack(parts).dense()), is_new, spec, live and live.as_live())


def everything(responses):
    return np.ones(len(responses.answers.scores), bool)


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
    new.responses.answers.scores[new.responses.answers.items == 2] = 0
    outcome = run([new], live)
    assert outcome.report.drift.drifted == ("i3",)
    assert np.array_equal(outcome.calibration.probabilities[2], live.calibration.probabilities[2])


def test_new_answers_are_tested_in_the_light_of_a_persons_earlier_ones(first):
    _, live = first
    responses = draw(truth(), 500, np.random.default_rng(5), reverse="i1").responses
    [item] = find_drift(live.as_live(), responses, responses.answers.items == 0, 0.01).items
    assert item.p_adjusted < 1e-20 and item.change > 0.6


def test_false_alarms_are_rare_though_the_live_calibration_is_rough():
    rng, alarms = np.random.default_rng(6), 0
    for _ in range(40):
        live, new = run([draw(truth(), 150, rng)]), draw(truth(mastery=0.6), 1500, rng).responses
        alarms += find_drift(live.as_live(), new, everything(new), 0.05).items[0].p_adjusted < 0.05
    assert alarms <= 4


@pytest.mark.parametrize("rule", ["lcdm", "dina", "nida"])
def test_what_the_model_never_fitted_is_not_drift(rule):
    folder = shared_path("data/ecpe")
    whole = read_sample(folder / "responses.csv", folder / "q.csv", {}, LocalSources())
    scores = np.random.default_rng(7).permutation(whole.responses.answers.dense())
    old, new = with_scores(whole, scores[:1500]), with_scores(whole, scores[1500:])
    outcome = run([old, new], run([old], model={"rule": rule}), model={"rule": rule})
    assert not any(item.significant for item in outcome.report.drift.items)


def test_a_graded_item_drifts():
    calibration = cogdx.fit(EXAMPLES / "responses.csv", EXAMPLES / "q.csv", report=[]).outcome.calibration
    new = draw(calibration, 500, np.random.default_rng(8), reverse="Q17").responses
    # With no basis, the parameters are taken as exact.
    items = find_drift(Baseline(calibration, {}, mastery_rates(calibration)[0]), new, everything(new), 0.01).items
    assert [item.name for item in items if item.p_adjusted < 0.01] == ["Q17"]


def test_anchors_and_thinly_answered_items_keep_their_parameters(first):
    _, live = first
    window = draw(truth(), 800, np.random.default_rng(9))
    scores = window.responses.answers.dense()
    scores[:, 3] = scores[10:, 4] = -1
    window = with_scores(window, scores)
    outcome = run([window], live, estimation={"anchors": ["i1"]})
    pairs = zip(outcome.calibration.probabilities, live.calibration.probabilities, strict=True)
    assert [j for j, (new, old) in enumerate(pairs) if np.array_equal(new, old)] == [0, 3, 4]
    assert all(outcome.basis[name] is live.basis[name] for name in ("i1", "i4", "i5"))
    assert np.array_equal(outcome.basis["i2"], basis_of(outcome.calibration, window.responses)["i2"])


def test_new_items_join(first):
    sample, _ = first
    items = dict(list(sample.q_matrix.items.items())[:6])
    short = sample.responses.select(items)
    live = run([Sample(short, QMatrix(sample.q_matrix.attributes, items))])
    outcome = run([draw(truth(), 3000, np.random.default_rng(10))], live)
    assert outcome.report.drift.new_items == tuple(sample.q_matrix.items)[6:]
    assert len(outcome.report.drift.items) == 6 and not outcome.report.drift.drifted


def test_pupils_who_have_learned_change_no_call_by_that_alone(first):
    _, live = first
    outcome = run([draw(truth(mastery=0.9), 2000, np.random.default_rng(11), missing=0.7)], live)
    assert gates_failed(outcome) == [] and outcome.report.drift.reclassified.calls < 0.02


def test_reclassified_counts_the_calls_that_the_items_change(first):
    _, live = first
    easier = truth(**dict.fromkeys(("i1", "i2", "i3", "i4", "i5", "i6"), 0.7))
    new = draw(easier, 1000, np.random.default_rng(11), missing=0.7)
    outcome = run([new], live, gates={"max_change": 1})
    scores = new.responses.answers.dense()
    request = {"items": list(new.responses.items), "scores": np.where(scores < 0, None, scores).tolist()}
    fitted = replace(outcome.calibration, draws=None)
    old_items = replace(fitted, coefficients=live.calibration.coefficients)
    before, after = (cogdx.score(request, each).profiles for each in (old_items, fitted))
    called = before.filter(like="answered_").to_numpy() > 0
    changed = called & (before.filter(like="master_").fillna(0) != after.filter(like="master_").fillna(0)).to_numpy(
        bool
    )
    found = outcome.report.drift.reclassified
    assert (found.persons, found.calls) == (changed.any(axis=1).sum(), pytest.approx(changed[called].mean()))
    assert gates_failed(outcome) == [("reclassified", None)]


@pytest.fixture(scope="module")
def without_i1(first):
    return run([with_answers_to_i1(first[0], 0)])


def with_answers_to_i1(sample, count):
    scores = sample.responses.answers.dense()
    scores[count:, 0] = -1
    return with_scores(sample, scores)


def test_a_new_item_waits_for_its_answers(first, without_i1):
    outcome = run([with_answers_to_i1(first[0], 2)], without_i1)
    assert (gates_failed(outcome), outcome.report.waiting, outcome.report.drift.new_items) == ([], ("i1",), ())
    assert "i1" not in outcome.calibration.design.item_names and "'i1'" in outcome.report.warnings[0]
    assert run([with_answers_to_i1(first[0], 30)], without_i1).report.drift.new_items == ("i1",)
    assert run([with_answers_to_i1(first[0], 30)], without_i1, gates={"min_answers": 31}).report.waiting == ("i1",)


def test_a_calibration_has_the_verdict_that_a_fit_would(first):
    sample = draw(truth(), 1000, np.random.default_rng(3))
    noise = with_scores(sample, np.random.default_rng(3).integers(2, size=(1000, 20), dtype=np.int8))
    assert (first[1].report.verdict.level, run([noise]).report.verdict.level) == ("trusted", "unreliable")


def test_a_first_calibration_names_an_item_with_few_answers(first):
    assert "'i1'" in run([with_answers_to_i1(first[0], 5)]).report.warnings[0]


def test_a_mis_keyed_item_holds_calibrations_until_one_is_promoted(without_i1):
    sample = with_answers_to_i1(draw(truth(), 500, np.random.default_rng(14), reverse="i1"), 100)
    held = run([sample], without_i1)
    assert gates_failed(held) == gates_failed(run([sample])) == [("mis_keyed", "i1")]
    later = run([sample], held, new=0)
    assert (gates_failed(later), later.report.mis_keyed) == ([], ("i1",))


def test_a_mis_keyed_item_with_too_few_answers_to_be_sure_does_not_go_live_either(without_i1):
    rng, outcomes = np.random.default_rng(15), []
    for _ in range(10):
        outcomes.append(run([with_answers_to_i1(draw(truth(), 200, rng, "i1", missing=0.5), 80)], without_i1))
    assert all(("mis_keyed", "i1") in gates_failed(each) or each.report.waiting == ("i1",) for each in outcomes)
    assert any(each.report.waiting for each in outcomes)


def test_a_first_calibration_names_a_doubtful_key_that_it_cannot_hold():
    outcome = run([draw(truth(), 60, np.random.default_rng(3), reverse="i1")], gates={"significance": 1e-12})
    assert any("keys" in warning and "'i1'" in warning for warning in outcome.report.warnings)


def test_the_p_value_of_a_key_means_what_it_says(first):
    """An item that is unrelated to mastery is the nearest that a sound key comes to a wrong one."""
    rng, p = np.random.default_rng(16), []
    for _ in range(200):
        sample = draw(truth(), 40, rng, missing=0.3)
        scores = sample.responses.answers.dense()
        scores[:, 0] = rng.integers(2, size=40)
        responses = with_scores(sample, scores).responses
        p.append(check_keys(first[1].calibration, responses, everything(responses)).p_falling[0])
    assert kstest(p, "uniform").pvalue > 0.01


def test_a_corrected_key_is_no_drift(first):
    sample, wrong = first[0], run([draw(truth(), 3000, np.random.default_rng(0), reverse="i1")])
    spec = {"gates": request_fields.load(GatesSchema, {})}
    is_new = sample.responses.answers.items == 0
    assert ("drift", "i1") in gates_failed(recalibrate(sample, is_new, spec, wrong.as_live()))
    assert gates_failed(recalibrate(sample, is_new, spec, replace(wrong.as_live(), corrected=["i1"]))) == []


def test_a_run_over_attempts_reports_the_levels_of_all_attempts():
    made = cogdx.generate(Q_MATRIX, model={"levels": 3}, occasions=2, gain=0.8, persons=300)
    spec = {"gates": request_fields.load(GatesSchema, {}), "model": {"levels": 3}}
    sample = made.outcome.sample
    report = recalibrate(sample, everything(sample.responses), spec, None).report
    for attribute, growth in zip(report.attributes, report.growth, strict=True):
        shares = [level.share for level in attribute.levels]
        assert (len(shares), sum(shares), shares[-1]) == pytest.approx((3, 1, attribute.mastery))
        assert attribute.mastery == pytest.approx(np.mean(growth.mastery), abs=0.02)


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
    new = draw(truth(), 3000, np.random.default_rng(12)).responses.answers.dense()
    rng = np.random.default_rng(13)
    careless = np.where(rng.random(new.shape) < 0.4, rng.integers(2, size=new.shape), new)
    drift = run([sample, with_scores(sample, careless.astype(np.int8))], live).report.drift
    assert len(drift.drifted) > 10


def test_items_with_few_answers_do_not_hide_a_wrong_key_on_one_with_many():
    p, answered = np.full(10_000, 0.5), np.full(10_000, 20)
    p[:2], answered[0] = 1e-4, 200
    assert np.flatnonzero(KeyTests(p, 1 - p, answered).significant(0.01)).tolist() == [0]
    assert not KeyTests(p, 1 - p, np.full(10_000, 20)).significant(0.01).any()
