"""Approximate inference against exact inference, which it must equal wherever the graph has no loop."""

import json
from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest

import cogdx
from cogdx.common import radix, threads
from cogdx.common.errors import InputError, LimitError
from cogdx.estimation import factors, fitting
from cogdx.estimation.fit_plan import plan
from cogdx.estimation.fitting import estimate
from cogdx.io import document
from cogdx.model import trait
from cogdx.model.answers import Answers
from cogdx.model.data import QMatrix, Responses, Sample
from cogdx.model.rules import RULES
from cogdx.model.specification import LINKS, Estimation, Model
from cogdx.scoring.adaptive import next_items
from cogdx.scoring.classify import classify
from cogdx.scoring.counts import expected_counts
from cogdx.scoring.prediction import expected_scores
from tests.curriculum import logs

APPROXIMATE = Estimation(inference="approximate")
FOREST = [["a0", "a1"], ["a0", "a2"], ["a2", "a3"]]


def make_sample(seed, attributes=5, persons=600, copies=5, pairs=0, top=1, missing=0.3, groups=False):
    """Items of one attribute, and `pairs` more of two, answered by persons whose attributes follow one ability."""
    rng = np.random.default_rng(seed)
    needs = [(k,) for k in range(attributes)] * copies
    needs += list(map(tuple, rng.choice(list(combinations(range(attributes), 2)), pairs).tolist()))
    group = rng.integers(0, 2, persons) * groups
    mastered = rng.logistic(size=(persons, attributes)) < 1.5 * rng.normal(group, 1)[:, None] - 0.3
    chances = np.column_stack([0.15 + 0.7 * mastered[:, own].mean(axis=1) for own in needs])
    scores = np.where(rng.random(chances.shape) < missing, -1, rng.binomial(top, chances))
    items = {f"i{j}": (sum(1 << k for k in own),) * top for j, own in enumerate(needs)}
    responses = Responses(tuple(items), list(map(str, range(persons))), Answers.from_dense(scores))
    if groups:
        responses = replace(responses, groups=group, group_names=("x", "y"), weights=rng.uniform(0.5, 2, persons))
    return Sample(responses, QMatrix(tuple(f"a{k}" for k in range(attributes)), items))


def exact_twin(calibration):
    """The same parameters, with the weight of every profile written out."""
    design, digits = calibration.design, radix.digits(calibration.design.levels)
    weights = np.zeros((len(calibration.structure_parameters), len(digits)))
    for row, parameters in zip(weights, calibration.structure_parameters, strict=True):
        for ability, density in zip(trait.ABILITIES, trait.DENSITY, strict=True):
            joint, intercepts = np.full(len(digits), density), iter(parameters)
            for k, (count, parent) in enumerate(zip(design.levels, trait.parents(design), strict=True)):
                logits = (
                    np.array([next(intercepts) for _ in range(count - 1)])
                    + parameters[k - len(design.levels)] * ability
                )
                passed = 1 / (1 + np.exp(-logits))
                chances = np.cumprod([1, *passed]) * np.append(1 - passed, 1)
                joint *= np.where((parent < 0) | (digits[:, parent] > 0), chances[digits[:, k]], digits[:, k] == 0)
            row += joint
    return replace(calibration, weights=weights)


def test_the_draws_share_out_a_persons_possible_groups():
    sample = make_sample(1, persons=150, groups=True)
    calibration = estimate(sample, Model(), APPROXIMATE).calibration
    pooled = replace(sample.responses, groups=None, group_names=())
    for responses, tolerance in (sample.responses, 1e-12), (pooled, 0.01):
        in_every_group = np.mean([classify(each, responses).mastery for each in calibration.drawn], axis=0)
        assert np.abs(classify(calibration, responses).mastery - in_every_group).mean() < tolerance
    # With draws that are all the estimate, only the rounding of a group's share to whole draws is left.
    shifts, tilts = calibration.draws.shifts, calibration.draws.tilts
    still = replace(calibration, draws=calibration.draws._replace(shifts=0 * shifts, tilts=0 * tilts))
    gaps = classify(still, pooled).mastery - classify(replace(calibration, draws=None), pooled).mastery
    assert np.abs(gaps).max() < 0.5 / len(shifts)


@pytest.mark.parametrize(
    ("model", "options"),
    [
        ({}, {}),
        ({"hierarchy": FOREST}, {"missing": 0.8}),
        ({"levels": {"a0": 3, "a2": 4}, "hierarchy": FOREST}, {}),
        ({"link": "adjacent"}, {"top": 3}),
        ({}, {"top": 2, "groups": True}),
    ],
    ids=str,
)
def test_with_items_of_one_attribute_it_is_exact(model, options):
    sample = make_sample(1, persons=150, **options)
    fitted = estimate(sample, Model.from_dict(model), APPROXIMATE, with_draws=False)
    approximate, exact = fitted.calibration, exact_twin(fitted.calibration)
    assert not approximate.is_exact
    assert fitted.deviance == pytest.approx(expected_counts(exact, sample.responses).deviance, abs=1e-6)
    for responses in sample.responses, replace(sample.responses, groups=None, group_names=()):
        ours, theirs = classify(approximate, responses), classify(exact, responses)
        np.testing.assert_allclose(ours.mastery, theirs.mastery, atol=1e-9)
        assert ours.labels() == theirs.labels()
        assert (ours.answered == theirs.answered).all()
        ours, theirs = expected_counts(approximate, responses), expected_counts(exact, responses)
        assert ours.deviance == pytest.approx(theirs.deviance, abs=1e-6)
        np.testing.assert_allclose(np.concatenate(ours.items), np.concatenate(theirs.items), atol=1e-7)
        targets = np.array([7, 0, 149, 7]), np.array([3, 11, 0, 4])
        ours, theirs = (expected_scores(each, responses, *targets) for each in (approximate, exact))
        np.testing.assert_allclose(ours, theirs, atol=1e-9)
        ours, theirs = (next_items(each, responses, 2) for each in (approximate, exact))
        np.testing.assert_allclose(ours.information, theirs.information, atol=1e-9)
    rates = trait.level_rates(approximate.design, approximate.structure_parameters)
    np.testing.assert_allclose(rates[..., 0], exact.weights @ (radix.digits(exact.design.levels) == 0))


@pytest.mark.parametrize("model", [{}, {"rule": "dina"}, {"levels": 3}, {"hierarchy": FOREST}], ids=str)
def test_with_loops_it_is_near_the_exact_posterior(model):
    sample = make_sample(2, attributes=6, copies=3, pairs=14)
    fitted = estimate(sample, Model.from_dict(model), APPROXIMATE, with_draws=False)
    exact = exact_twin(fitted.calibration)
    ours, theirs = classify(fitted.calibration, sample.responses), classify(exact, sample.responses)
    assert np.abs(ours.mastery - theirs.mastery).mean() < 0.01
    assert (ours.calls == theirs.calls).mean() > 0.98
    assert fitted.deviance == pytest.approx(expected_counts(exact, sample.responses).deviance, rel=0.005)


def test_the_fit_reaches_the_maximum_likelihood_of_the_exact_fit():
    sample, model = make_sample(3, persons=1500), Model.from_dict({"structure": "higher_order"})
    approximate = estimate(sample, model, Estimation("ml", inference="approximate", tolerance=1e-6))
    exact = estimate(sample, model, Estimation("ml"))
    assert approximate.converged
    assert approximate.parameters == exact.parameters
    assert approximate.deviance == pytest.approx(exact.deviance, abs=0.01)


@pytest.mark.parametrize("link", LINKS)
@pytest.mark.parametrize("rule", sorted(set(RULES) - {"nida"}))
def test_every_rule_and_link_makes_the_calls_of_exact_inference(rule, link):
    sample = make_sample(4, copies=3, pairs=6, top=2)
    model = Model.from_dict({"rule": rule, "structure": "higher_order"} | ({} if rule == "rsdm" else {"link": link}))
    fits = (estimate(sample, model, each, with_draws=False) for each in (APPROXIMATE, Estimation(starts=1)))
    ours, theirs = (classify(each.calibration, sample.responses).calls for each in fits)
    assert (ours == theirs).mean() > 0.98


def test_anchors_keep_their_values_and_either_kind_of_fit_can_start_the_other():
    sample, anchors = make_sample(5, pairs=5), ("i0", "i1", "i26")
    first = estimate(sample, Model(), APPROXIMATE).calibration
    for inference in "exact", "approximate", "exact":
        settings = Estimation(inference=inference, anchors=anchors)
        second = estimate(make_sample(5, pairs=5, missing=0.5), Model(), settings, first).calibration
        assert second.is_exact == (inference == "exact")
        kept = [np.allclose(a, b) for a, b in zip(first.probabilities, second.probabilities, strict=True)]
        assert all(kept[j] for j in (0, 1, 26))
        assert inference == "exact" or sum(kept) == 3
        first = second


def test_the_fit_depends_neither_on_the_order_of_the_items_nor_on_the_threads(monkeypatch):
    monkeypatch.setattr(factors, "PART_ANSWERS", 700)
    sample = make_sample(6, pairs=8)
    names = list(reversed(sample.responses.items))
    reordered = Sample(sample.responses.select(names), sample.q_matrix.take(names))
    found = []
    for own, count in (sample, 1), (reordered, 2):
        monkeypatch.setattr(threads, "_threads", count)
        found.append(estimate(own, Model(), APPROXIMATE))
    assert found[0].deviance == pytest.approx(found[1].deviance, abs=1e-8)


def test_thousands_of_contradicting_answers_do_not_underflow():
    sample = make_sample(7, attributes=4, copies=900, pairs=900, persons=30, missing=0)
    fitted = estimate(sample, Model.from_dict({"hierarchy": FOREST}), APPROXIMATE)
    mastery = classify(fitted.calibration, sample.responses).mastery
    assert np.isfinite(fitted.deviance)
    assert ((mastery >= 0) & (mastery <= 1)).all()


def test_past_the_limit_of_profiles_inference_is_approximate_unasked():
    assert plan(make_sample(8, attributes=16), Model(), Estimation()).is_exact
    assert not plan(make_sample(8, attributes=17), Model(), Estimation()).is_exact
    assert not plan(make_sample(8, attributes=6), Model.from_dict({"levels": 7}), Estimation()).is_exact


@pytest.mark.parametrize(
    ("model", "estimation", "error", "message"),
    [
        ({}, Estimation(inference="exact"), LimitError, "Leave estimation.inference out"),
        ({"structure": "saturated"}, Estimation(), InputError, "Leave model.structure out"),
        ({"hierarchy": [["a0", "a2"], ["a1", "a2"]]}, Estimation(), InputError, "'a2' has two direct prerequisites"),
    ],
)
def test_what_approximate_inference_cannot_do_is_refused(model, estimation, error, message):
    with pytest.raises(error, match=message):
        plan(make_sample(9, attributes=20), Model.from_dict(model), estimation)


def test_a_small_class_is_told_no_more_than_is_known():
    """Taken at its estimates, such a fit claims about .04 more than it gets right."""
    right, claimed = [], []
    for seed in range(4):
        log = logs.generate(25, 20, items_each=3, met=20, answers_each=3, seed=seed)
        fit = cogdx.fit(log.responses, log.q_matrix, report=[])
        calls = logs.true_calls(log, fit.profiles)
        right.append(calls[0].mean()), claimed.append(calls[1].mean())
    assert np.mean(claimed) == pytest.approx(np.mean(right), abs=0.02)
    scored = cogdx.score(log.responses, json.loads(json.dumps(document.dump(fit.outcome.calibration)))).profiles
    np.testing.assert_allclose(scored.filter(like="mastery_"), fit.profiles.filter(like="mastery_"), atol=1e-9)


def test_an_item_with_few_answers_borrows_from_those_that_need_the_same_attribute():
    rng, items = np.random.default_rng(10), 400
    easy = np.arange(items) % 2 == 0
    chances = np.where(easy, 0.75, 0.1) + 0.15 * (rng.random((500, 2)) < 0.5)[:, (~easy).astype(int)]
    scores = np.where(rng.random(chances.shape) < 0.02, rng.random(chances.shape) < chances, -1)
    scores[:, :2] = -1
    scores[0, :2] = 0, 1  # one answer each, and that the unusual one
    q_matrix = QMatrix(("easy", "hard"), {f"i{j}": (1 << j % 2,) for j in range(items)})
    responses = Responses(tuple(q_matrix.items), list(map(str, range(500))), Answers.from_dense(scores))
    tables = estimate(Sample(responses, q_matrix), Model(), APPROXIMATE, with_draws=False).calibration.probabilities
    assert tables[0][:, 1].mean() > 0.65
    assert tables[1][:, 1].mean() < 0.35


def test_the_approximate_search_leads_exact_inference_to_the_optimum_of_its_own_search(monkeypatch):
    sample = make_sample(11, attributes=6, pairs=10)
    alone = estimate(sample, Model(), Estimation(), with_draws=False)
    monkeypatch.setattr(fitting, "MANY_PROFILES", 64)
    led = estimate(sample, Model(), Estimation(), with_draws=False)
    assert led.calibration.is_exact
    assert led.deviance == pytest.approx(alone.deviance, abs=1)


def test_a_bank_keeps_an_item_whose_few_answers_are_all_right_but_not_one_that_everybody_passes():
    sample = make_sample(12, attributes=2, copies=100, persons=40, missing=0)
    scores = sample.responses.answers.dense()
    scores[:, :2], scores[5:, 1] = 1, -1
    bank = replace(sample, responses=replace(sample.responses, answers=Answers.from_dense(scores)))
    assert list(plan(bank, Model(), Estimation()).left_out) == ["i0"]
    assert list(plan(bank, Model(), Estimation("ml")).left_out) == ["i0", "i1"]
