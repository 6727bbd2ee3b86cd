"""Persons who are followed over occasions: the kernels against a sum over every path, and the fit's laws."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest

from cogdx.common import radix
from cogdx.common.errors import InputError, LimitError
from cogdx.estimation.fitting import estimate
from cogdx.io import document
from cogdx.model import trait
from cogdx.model.answers import Answers
from cogdx.model.calibrated_transitions import with_assumed_transitions
from cogdx.model.calibration import Calibration
from cogdx.model.data import QMatrix, Responses, Sample
from cogdx.model.design import build_design
from cogdx.model.specification import Estimation, Model
from cogdx.model.transitions import TRANSITIONS, Markov, assumed_chain
from cogdx.scoring.adaptive import next_items
from cogdx.scoring.classify import classify
from cogdx.scoring.counts import expected_counts
from cogdx.scoring.prediction import expected_scores
from cogdx.simulation.generation import draw_scores

MIXED = [(1,), (2,), (4,), (3,), (6,), (1, 4)]
SINGLE = [(1,), (2,), (4,), (1, 1), (2,), (4,)]
OCCASIONS = ("autumn", "spring", "summer")


def world(form="markov", q=MIXED, groups=(), seed=0, **choices):
    """A random calibration of three attributes at three occasions."""
    rng = np.random.default_rng(seed)
    q_matrix = QMatrix(("a", "b", "c"), {f"i{j}": steps for j, steps in enumerate(q)})
    design = build_design(q_matrix, Model.from_dict({"rule": "llm", "transitions": form, **choices}))
    coefficients = np.zeros(design.size)
    for item in design.items:
        coefficients[list(item.columns)] = [rng.normal(3 if term.subset else -1.5, 0.3) for term in item.shape.terms]
    count = max(len(groups), 1)
    weights = rng.uniform(0.5, 2, (count, len(design.allowed))) * design.allowed
    blank = TRANSITIONS[form].from_chain(assumed_chain(design.levels, design.prerequisites, count), OCCASIONS)
    transitions = replace(blank, tables=blank.tables_at(blank.logits + rng.normal(0, 0.7, blank.logits.shape)))
    weights /= weights.sum(axis=1, keepdims=True)
    return Calibration(design, coefficients, weights, groups, (1 / count,) * count, transitions=transitions)


def under_a_trait(truth):
    """The same items and transitions with a trait: as an exact calibration, and as an approximate one."""
    design = build_design(truth.design.q_matrix, replace(truth.design.model, structure="higher_order"))
    parameters = design.structure.initial_parameters() + np.linspace(-0.5, 0.8, len(design.structure.terms))
    parameters = parameters + 0.3 * np.arange(len(truth.weights))[:, None]
    weights = np.array([design.structure.weights_and_jacobian(own)[0] for own in parameters])
    exact = replace(truth, design=design, weights=weights, structure_parameters=parameters)
    assert np.allclose(
        trait.level_rates(design, parameters)[..., 0], weights @ (radix.digits(design.levels) == 0), atol=1e-4
    )
    return exact, replace(exact, weights=weights[:, :0])


def sat(truth, persons, seed=1, absent=0.25, missing=0.2):
    """Shuffled rows, of which some are missed, and their true levels."""
    rng, design, count = np.random.default_rng(seed), truth.design, len(truth.weights)
    groups = np.arange(persons) % count
    levels = np.zeros((len(OCCASIONS), persons, 3), np.int8)
    for group, weights in enumerate(truth.weights):
        first = radix.digits(design.levels)[rng.choice(len(weights), (groups == group).sum(), p=weights)]
        levels[:, groups == group] = truth.transitions.draw(first, len(OCCASIONS), group, rng)
    occasion, person = np.divmod(rng.permutation(levels[..., 0].size)[: round(3 * persons * (1 - absent))], persons)
    scores = draw_scores(truth, radix.number(levels[occasion, person], design.levels), rng, missing)
    responses = Responses(
        design.item_names,
        [f"p{each}" for each in person],
        scores if isinstance(scores, Answers) else Answers.from_dense(scores),
        groups=groups[person] if truth.group_names else None,
        group_names=truth.group_names,
        occasions=occasion,
        occasion_names=OCCASIONS,
    )
    return responses, levels[occasion, person]


def path_weights(truth, group):
    """(profiles, profiles, profiles) the probability of every path, from the definition of each form."""
    design, table = truth.design, truth.transitions.tables[group]
    digits, allowed = radix.digits(design.levels), np.flatnonzero(design.allowed)
    paths = np.zeros((len(digits),) * 3)
    if not isinstance(truth.transitions, Markov):
        paths[np.ix_(allowed, allowed, allowed)] = table.reshape((len(allowed),) * 3)
        return truth.weights[group, :, None, None] * paths
    moves = np.ones((2, len(digits), len(digits)))
    for step, old, new, k in product(range(2), range(len(digits)), range(len(digits)), range(3)):
        is_ready = all(digits[new, other] for other in range(3) if design.prerequisites[k] >> other & 1)
        own = table[min(step, len(table) - 1), k, digits[old, k], digits[new, k]]
        moves[step, old, new] *= own if is_ready else digits[new, k] == 0
    return np.einsum("a,ab,bc->abc", truth.weights[group], *moves)


def by_every_path(truth, responses, filtered=False):
    """Each row's (profiles,) posterior, and the deviance."""
    design, scores = truth.design, responses.answers.dense()
    likelihoods, profiles = np.ones((len(scores), len(design.allowed))), np.arange(len(design.allowed))
    for j, (item, table) in enumerate(zip(design.items, truth.probabilities, strict=True)):
        own = table[radix.reduce(profiles, item.attributes, design.levels)].T[scores[:, j]]
        likelihoods *= np.where(scores[:, j, None] < 0, 1, own)
    priors, posteriors, deviance = [path_weights(truth, g) for g in range(len(truth.weights))], [], 0.0
    for row, person in enumerate(responses.persons):
        rows, now = np.flatnonzero(np.array(responses.persons) == person), responses.occasions[row]
        seen = np.ones((3, len(profiles)))
        seen[responses.occasions[rows]] = likelihoods[rows]
        seen[now + 1 if filtered else 3 :] = 1
        joint = np.einsum("abc,a,b,c->abc", priors[0 if responses.groups is None else responses.groups[row]], *seen)
        posteriors.append(joint.sum(axis=tuple({0, 1, 2} - {now})) / joint.sum())
        deviance -= 2 * np.log(joint.sum()) / len(rows)
    return np.array(posteriors), deviance


CHOICES = [{}, {"hierarchy": [["c", "a"], ["a", "b"]]}, {"levels": {"b": 3}, "hierarchy": [["b", "a"]]}]


@pytest.mark.parametrize("form", TRANSITIONS)
@pytest.mark.parametrize("choices", CHOICES)
def test_posteriors_and_counts_are_the_sum_over_every_path(form, choices):
    truth = world(form, groups=("x", "y"), **choices)
    responses, _ = sat(truth, 75)
    design, (posteriors, deviance) = truth.design, by_every_path(truth, responses)
    found, counts = classify(truth, responses), expected_counts(truth, responses)
    np.testing.assert_allclose(found.mastery, posteriors @ radix.at_top(design.levels), atol=1e-12)
    np.testing.assert_allclose(found.map_probability, posteriors.max(axis=1), atol=1e-12)
    assert counts.deviance == pytest.approx(deviance, rel=1e-12)
    gave = responses.answers.dense()[:, 0, None] == [0, 1]
    np.testing.assert_allclose(counts.items[0][1], posteriors @ radix.digits(design.levels)[:, 0] @ gave)
    rows = np.arange(len(posteriors))[::-3]
    passing = truth.probabilities[3][radix.reduce(np.arange(len(design.allowed)), (0, 1), design.levels), 1]
    predicted = expected_scores(truth, responses, rows, np.full(len(rows), 3))
    np.testing.assert_allclose(predicted[:, 1], posteriors[rows] @ passing)


@pytest.mark.parametrize("choices", CHOICES)
def test_a_filtered_row_knows_only_the_past(choices):
    truth = world("markov", **choices)
    responses, _ = sat(truth, 40)
    found, (posteriors, _) = classify(truth, responses, filtered=True), by_every_path(truth, responses, True)
    np.testing.assert_allclose(found.mastery, posteriors @ radix.at_top(truth.design.levels), atol=1e-12)
    persons, own = np.array(responses.persons), classify(truth, responses).answered
    is_past = (persons[:, None] == persons) & (responses.occasions[:, None] >= responses.occasions)
    assert (found.answered == is_past @ own).all()


@pytest.mark.parametrize("form", ["markov", "pooled"])
@pytest.mark.parametrize(("q", "tolerance"), [(SINGLE, 1e-4), (MIXED, 0.04)])
def test_message_passing_agrees_with_exact_inference(form, q, tolerance):
    """It is exact where each item needs one attribute. With loops, a probability is off by under 0.01 on average."""
    exact, approximate = under_a_trait(world(form, q, ("x", "y"), levels={"b": 3}))
    responses, _ = sat(exact, 60)
    for filtered in (False, True):
        right, found = (classify(each, responses, filtered=filtered) for each in (exact, approximate))
        assert np.abs(found.level_probabilities - right.level_probabilities).mean() < tolerance / 4
        assert (found.answered == right.answered).all()
    right, found = (expected_counts(each, responses) for each in (exact, approximate))
    assert found.deviance == pytest.approx(right.deviance, rel=tolerance / 4)
    np.testing.assert_allclose(found.items[1], right.items[1], atol=40 * tolerance)
    rows = np.arange(len(responses.persons))[::-2]
    right, found = (expected_scores(each, responses, rows, rows % 6) for each in (exact, approximate))
    assert np.abs(found - right).mean() < tolerance / 4
    right, found = (next_items(each, responses, 1, rows=rows).information for each in (exact, approximate))
    assert np.nanmean(np.abs(found - right)) < tolerance / 2


@pytest.mark.parametrize(
    ("form", "inference", "choices"),
    [
        ("markov", "exact", {}),
        ("pooled", "exact", CHOICES[1]),
        ("saturated", "exact", CHOICES[1]),
        ("markov", "approximate", {}),
        ("pooled", "approximate", {"levels": {"b": 3}}),
    ],
)
def test_a_fit_recovers_the_transitions_of_each_group(form, inference, choices):
    truth = world(form, SINGLE * 4 + MIXED, ("x", "y"), **choices)
    truth = truth if inference == "exact" else under_a_trait(truth)[0]
    responses, _ = sat(truth, 4000)
    fitted = estimate(Sample(responses, truth.design.q_matrix), truth.design.model, Estimation(inference=inference))
    assert fitted.converged
    assert fitted.persons == len(set(responses.persons))
    assert np.abs(fitted.calibration.transitions.tables - truth.transitions.tables).mean() < 0.02
    assert fitted.deviance < expected_counts(truth, responses).deviance


@pytest.mark.parametrize("form", TRANSITIONS)
def test_a_fit_ignores_the_order_of_rows_and_survives_its_document(form):
    truth = world(form, MIXED * 2, ("x", "y"), levels={"b": 3})
    responses, _ = sat(truth, 60)
    order = np.arange(len(responses.persons))[::-1]
    one, other = (
        estimate(Sample(each, truth.design.q_matrix), truth.design.model, Estimation()).calibration
        for each in (responses, responses.take(order))
    )
    assert one.draws.tables.any()
    assert (one.transitions.tables == other.transitions.tables).all()
    for rows in (responses, replace(responses, groups=None, group_names=())):
        assert (classify(document.load(document.dump(one)), rows).mastery == classify(one, rows).mastery).all()


def test_the_forms_are_nested_and_a_weight_is_a_repeated_person():
    truth = world("markov", MIXED * 3)
    responses, _ = sat(truth, 300)

    def fit(rows, form):
        model = replace(truth.design.model, transitions=form)
        return estimate(Sample(rows, truth.design.q_matrix), model, Estimation("ml"))

    pooled, markov, saturated = (fit(responses, form) for form in ("pooled", "markov", "saturated"))
    assert pooled.deviance > markov.deviance > saturated.deviance
    assert (markov.parameters - pooled.parameters, saturated.parameters - pooled.parameters) == (6, 504 - 6)
    twice = np.flatnonzero([name.endswith("7") for name in responses.persons])
    repeated = responses.take(np.append(np.arange(len(responses.persons)), twice))
    repeated = replace(repeated, persons=[*responses.persons, *(f"{responses.persons[row]}b" for row in twice)])
    weighted = replace(responses, weights=1.0 + np.isin(np.arange(len(responses.persons)), twice))
    one, other = (fit(each, "markov").calibration.transitions.tables for each in (repeated, weighted))
    np.testing.assert_allclose(one, other, atol=2e-3)


def test_pooled_rates_serve_any_number_of_attempts():
    truth = with_assumed_transitions(replace(world(), transitions=None))
    scores = np.repeat([[0] * 6, [1] * 6], 1500, axis=0)
    responses = Responses(truth.design.item_names, ["p"] * 3000, Answers.from_dense(scores), occasions=np.arange(3000))
    mastery = classify(truth, responses, filtered=True).mastery[:, 1]
    assert mastery[1499] < 0.05
    assert mastery[-1] > 0.95


def test_occasions_are_matched_by_name():
    truth = world()
    responses, _ = sat(truth, 20)
    late = responses.take(np.flatnonzero(responses.occasions > 0))
    renumbered = replace(late, occasions=late.occasions - 1, occasion_names=OCCASIONS[1:])
    assert (classify(truth, renumbered).mastery == classify(truth, late).mastery).all()
    with pytest.raises(InputError, match=r"no occasion 'winter'.*pooled"):
        classify(truth, replace(renumbered, occasion_names=("spring", "winter")))
    assert len(classify(world("pooled"), replace(renumbered, occasion_names=("spring", "winter")))) == len(late.persons)


def test_what_cannot_be_followed_is_refused():
    truth = world()
    responses, _ = sat(truth, 30)

    def fit(rows=responses, inference=None, **model):
        return estimate(Sample(rows, truth.design.q_matrix), Model.from_dict(model), Estimation(inference=inference))

    with pytest.raises(InputError, match="Nobody has answers at two occasions"):
        fit(replace(responses, persons=list(map(str, range(len(responses.persons))))))
    with pytest.raises(LimitError, match="65,536 paths"):
        fit(transitions="saturated", levels=4)
    with pytest.raises(InputError, match="Saturated transitions need exact inference"):
        fit(inference="approximate", transitions="saturated")
    with pytest.raises(InputError, match="under a hierarchy needs exact inference"):
        fit(inference="approximate", hierarchy=[["a", "b"]])
    assert fit(responses.take(np.flatnonzero(responses.occasions == 1))).calibration.transitions is None
