"""The verdict, the evidence for the Q-matrix behind it, and the items' severities."""

from itertools import permutations

import numpy as np
import pytest
from pytest import approx
from scipy import stats

import cogdx
from benchmarks import verdicts
from benchmarks.verdicts import PASSING, level
from benchmarks.well_built import POPULATIONS, generate
from cogdx.statistics.fit_result import FitResult
from cogdx.statistics.goodness import q_support
from cogdx.statistics.verdict import verdict_of
from tests import shared


@pytest.mark.parametrize("items", [5, 6, 7])
def test_the_shuffled_p_has_the_moments_of_every_shuffle(items):
    root, needs = np.random.default_rng(items).exponential(size=(2, items, 2))
    first, second = (q_support._centred(each @ each.T) for each in (root + needs, needs))
    sums = np.array([(first * second[np.ix_(order, order)]).sum() for order in permutations(range(items))])
    expected = stats.pearson3.sf(sums[0], stats.skew(sums), sums.mean(), sums.std())
    assert stats.skew(sums) > 0.01
    assert q_support.shuffled_p(first, second) == approx(expected)


@pytest.mark.parametrize("population", POPULATIONS)
@pytest.mark.parametrize(("persons", "attributes", "top"), [(40, 4, 2), (150, 5, 1), (1000, 3, 1)])
def test_a_well_built_test_passes_and_its_shuffles_do_not(persons, attributes, top, population):
    rng = np.random.default_rng(1)
    test = generate(rng, persons, attributes, population, top)
    assert level(*test.inputs()) in PASSING
    assert not {level(*test.inputs(rng.permutation(test.needs))) for _ in range(4)} & set(PASSING)


def test_a_true_q_matrix_is_not_blamed_for_the_pull_of_the_prior_on_many_profiles():
    rng = np.random.default_rng(5)
    assert {level(*generate(rng, 500, 10, "chained").inputs()) for _ in range(2)} <= set(PASSING)


def test_a_test_too_short_to_beat_its_shuffles_passes_on_clear_evidence_only():
    test = generate(np.random.default_rng(1), 2000, 2, top=2, paired=0)
    result = cogdx.fit(*test.inputs()).result
    assert result.q_matrix_support.shuffled_p > 0.01
    assert result.verdict.level in PASSING
    assert level(*test.inputs(test.needs[[1, 0, 2, 3, 4, 5]])) not in PASSING


def test_a_single_trait_is_not_taken_for_attributes():
    rng = np.random.default_rng(2)
    test = generate(rng, 3000, 3)
    logits = 2 * rng.normal(size=(3000, 1)) + rng.normal(0, 0.5, len(test.needs))
    test.scores = (rng.logistic(size=logits.shape) < logits).astype(int)
    result = cogdx.fit(*test.inputs()).result
    assert result.q_matrix_support.single_trait_srmsr < 1.25 * result.fit.chance_srmsr
    assert result.verdict.level not in PASSING
    assert any("single trait" in reason for reason in result.verdict.reasons)


def test_twelve_persons_are_too_few_to_tell():
    rng = np.random.default_rng(3)
    assert sum(level(*generate(rng, 12, 3).inputs()) in PASSING for _ in range(10)) <= 1


@pytest.mark.parametrize(
    ("change", "words"),
    [(verdicts.nobody_has_the_last, "items of a3 do not"), (verdicts.the_last_two_are_one, "a2 with a3")],
)
def test_an_attribute_that_is_not_one_blocks_trust(change, words):
    verdict = cogdx.fit(*generate(np.random.default_rng(4), 600, 4, change=change).inputs()).result.verdict
    assert verdict.level not in PASSING
    assert any(words in reason for reason in verdict.reasons)


def test_two_attributes_that_are_one_are_named_even_where_the_prior_keeps_them_apart():
    rng = np.random.default_rng(4)
    one, two = (
        cogdx.fit(*generate(rng, 150, 4, change=each).inputs()).result for each in (verdicts.the_last_two_are_one, None)
    )
    assert one.q_matrix_support.not_distinct == (("a2", "a3"),)
    assert any("a2 from a3" in reason for reason in one.verdict.reasons)
    assert two.q_matrix_support.not_distinct == ()


def test_one_attribute_needs_only_that_its_items_go_together():
    rng = np.random.default_rng(5)
    test = generate(rng, 300, 1, alone=8, paired=0)
    assert level(*test.inputs()) == "trusted"
    test.scores = rng.integers(2, size=test.scores.shape)
    assert level(*test.inputs()) == "unreliable"


def test_a_result_with_no_verdict_is_not_given_a_favourable_one():
    stored = cogdx.fit(*generate(np.random.default_rng(6), 1000, 3).inputs()).to_dict()
    assert stored.pop("verdict")["level"] in PASSING
    del stored["q_matrix_support"]
    assert verdict_of(FitResult.from_dict(stored)).level == "not_assessed"


def test_a_coin_toss_is_flagged_in_a_class_and_most_good_items_are_not():
    (toss, _), (good, serious) = verdicts.coin_toss_flags(np.random.default_rng(7), 28, 100)
    assert toss >= 0.85
    assert good < 0.25
    assert serious < 0.1


def test_a_mastery_rates_error_is_its_true_one_with_few_persons_for_each_parameter():
    claimed, true, covered = verdicts.rate_errors(np.random.default_rng(8), 150, 5, 50)
    assert claimed == approx(true, rel=0.15)
    assert covered > 0.9


def test_a_mastery_rates_error_in_a_class_is_a_little_over_the_binomials():
    # The prior pulls a class's rates towards a half, near which the true ones lie, so their true error is smaller.
    claimed, _, covered = verdicts.rate_errors(np.random.default_rng(8), 28, 4, 50)
    assert 1 < claimed / (0.5 / 28**0.5) < 1.25
    assert covered > 0.9


def test_ecpe_beats_its_shuffles_and_few_of_its_items_are_serious():
    fit = cogdx.fit(*shared.data_set("ecpe"))
    items = sorted(fit.result.items, key=lambda item: item.rank)
    serious = [item for item in items if item.severity == "serious"]
    assert fit.result.verdict.level == "guide"
    assert [item.rank for item in items] == list(range(1, 29))
    assert 1 <= len(serious) <= 5
    assert items[: len(serious)] == serious
    assert all((item.severity is None) == (not item.flags) for item in items)
    assert f"{len(serious)} of 28 items" in fit.to_html()
    assert "closely" not in repr(fit)


def test_a_few_anchors_do_not_make_up_for_too_few_persons():
    responses, q_matrix = generate(np.random.default_rng(1), 500, 3).inputs()
    start, few = cogdx.fit(responses, q_matrix, report=[]), {**responses, "scores": responses["scores"][:6]}
    for anchors, is_too_few in ((responses["items"][:1], True), (responses["items"], False)):
        verdict = cogdx.fit(few, q_matrix, estimation={"start": start, "anchors": anchors}).result.verdict
        assert any("too few persons to learn" in reason for reason in verdict.reasons) == is_too_few


def test_a_validation_does_not_support_two_attributes_that_are_one():
    def merge(profiles):
        profiles[:, 0] = profiles[:, 1]

    apart, merged = (generate(np.random.default_rng(1), 3000, 5, alone=4, change=change) for change in (None, merge))
    assert cogdx.validate(*apart.inputs()).result.verdict.level == "supported"
    verdict = cogdx.validate(*merged.inputs()).result.verdict
    assert verdict.level == "cannot_tell"
    assert "a0 with a1" in verdict.reasons[0]
