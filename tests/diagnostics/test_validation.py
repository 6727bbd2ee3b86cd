from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from markupsafe import escape

import cogdx
from benchmarks import diagnostic_cases as cases
from benchmarks import diagnostic_truths as truths
from benchmarks.diagnostic_verdicts import level, shuffled
from cogdx.common import bits
from cogdx.common.progress import no_progress
from cogdx.diagnostics import ml_fits
from cogdx.diagnostics.steps import step_outcomes
from cogdx.diagnostics.validation import q_validation
from cogdx.diagnostics.validation.q_evidence import Posteriors, add_products, gather
from cogdx.estimation.fitting import estimate
from cogdx.io import reading
from cogdx.model.answers import Answers
from cogdx.model.data import QMatrix, Responses
from cogdx.model.specification import LINKS
from cogdx.scoring.posterior import posterior_blocks
from cogdx.simulation.generation import draw_sample
from cogdx.statistics import observed
from cogdx.statistics.observed import Observed
from tests.diagnostics.common import checked, q_matrix, rates, roughened
from tests.shared import shared_path


@pytest.mark.parametrize("test", truths.TESTS)
def test_corrupted_q_vectors_are_repaired_and_the_rest_stay(test):
    found = rates(cases.corrupted, cases.validate, cases.repairs, test, 12)
    assert found["repaired"] >= 0.9 * found["corrupted"] and found["changed"] <= 0.02 * found["sound"]


@pytest.mark.parametrize("link", LINKS)
def test_with_weights_missing_answers_and_groups(link):
    def make(test, seed):
        case = cases.corrupted(test, seed, 4000)
        return replace(case, responses=roughened(case).assign(g=np.arange(4000) % 2))

    found = rates(make, lambda case: cases.validate(case, read={"weight": "w", "group": "g"}), cases.repairs, link, 8)
    assert found["repaired"] >= 0.85 * found["corrupted"] and found["changed"] <= 0.02 * found["sound"]


def evidence_at_the_truth(link, seed, weighted, steepness=1):
    """With a `steepness`, the first item's coefficients are that many times as large once the sample is drawn."""
    rng = np.random.default_rng(seed)
    truth = truths.true_model(link, rng)
    responses = draw_sample(truth, 2000, rng, 0.1)[0].responses
    responses = replace(responses, weights=rng.lognormal(0, 0.7, 2000) if weighted else None)
    scales = np.where(np.isin(range(len(truth.coefficients)), truth.design.items[0].columns), steepness, 1)
    truth = replace(truth, coefficients=truth.coefficients * scales)
    stated = [truths.needs(steps, link) for steps in truth.design.q_matrix.items.values()]
    posteriors = Posteriors(truth, responses, no_progress)
    found = gather(posteriors, stated)
    add_products(posteriors, found)
    return truth, responses, found


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("link", LINKS)
def test_the_wald_test_keeps_its_level(link, weighted):
    rejected = []
    for seed in range(8):
        for each in evidence_at_the_truth(link, seed, weighted)[-1]:
            rejected += [each.tests(each.stated)[k].rejects(0.05) for k in bits.members(31 & ~each.stated)]
    assert 0.02 < np.mean(rejected) < 0.07


@pytest.mark.parametrize("link", LINKS)
def test_pvaf_against_its_definition(link):
    truth, responses, found = evidence_at_the_truth(link, 1, False)
    scorer = Observed(truth, responses).scorer
    posterior = np.vstack([block for _, block, _ in posterior_blocks(truth, responses)])[:, scorer.class_of]
    for each in found[::5]:
        top = truth.design.items[each.position].top_score
        outcome = step_outcomes(link, top)[each.steps[0], responses.answers.dense()[:, each.position] + 1]
        counts = pd.DataFrame({"met": (outcome >= 0) @ posterior, "passed": (outcome > 0) @ posterior})

        def variance(mask, counts=counts):
            cells = counts.groupby(np.arange(32) & mask).sum()
            return np.cov(cells.passed / cells.met, aweights=cells.met, ddof=0)

        assert [each.pvafs[mask] for mask in (1, 6, 21)] == pytest.approx(
            [variance(m) / variance(31) for m in (1, 6, 21)]
        )


@pytest.mark.parametrize(
    ("link", "step", "steepness"),
    [*((link, 1, 1) for link in LINKS), pytest.param("continuation", 0, 50, id="boundary")],
)
def test_the_wald_test_against_a_plain_regression(link, step, steepness):
    truth, responses, found = evidence_at_the_truth(link, 1, False, steepness)
    each, profiles = found[step], np.arange(32)
    item, scores = truth.design.items[each.position], responses.answers.dense()[:, each.position]
    outcome, table = each.outcomes[0], truth.probabilities[each.position][bits.reduce(profiles, item.attributes)]
    others = responses.answers.dense().copy()
    others[:, each.position] = -1
    posterior = np.vstack(
        [block for _, block, _ in posterior_blocks(truth, replace(responses, answers=Answers.from_dense(others)))]
    )
    met, y = table @ (outcome[1:] >= 0), outcome[scores + 1]
    chances = posterior[y >= 0][:, Observed(truth, responses).scorer.class_of] * met
    chances /= chances.sum(axis=1, keepdims=True)
    expected = chances @ (table @ (outcome[1:] > 0) / met)
    roots = (expected * (1 - expected)).clip(0.005) ** -0.5

    def unexplained(mask):
        cells = (profiles & mask)[:, None] == np.unique(profiles & mask)
        return np.linalg.lstsq(chances @ cells * roots[:, None], y[y >= 0] * roots)[1][0]

    for k, test in each.tests(2).items():
        assert test.statistic == pytest.approx(unexplained(2 & ~(1 << k)) - unexplained(2 | 1 << k))


def test_the_result_holds_the_evidence_and_changes_nothing():
    case = cases.corrupted("continuation", 1)
    result = cogdx.validate(**case.request())
    found = checked(result)
    assert found["q_matrix"] == case.q_matrix.to_dict() and result.outcome.calibration is None
    assert found["suggested_q_matrix"] == QMatrix(truths.ATTRIBUTES, case.truth).to_dict()
    assert (
        found["changes"] == 4 and found["settled"] and found["fit"]["suggested"]["bic"] < found["fit"]["stated"]["bic"]
    )
    for each in found["q_vectors"]:
        assert [point["attributes"] for point in each["mesa"] if point["suggested"]] == [each["suggested"]]
        assert each["mesa"][-1]["pvaf"] == pytest.approx(1) and each["supported"]
    written = reading.Upload("q.csv", result.outcome.files["suggested_q.csv"])
    assert reading.read_q_matrix(written).items == case.truth
    assert result.to_html().count("<svg") == 2


def test_a_refit_that_has_not_converged_is_warned_of(monkeypatch):
    monkeypatch.setattr(ml_fits, "estimate", lambda *given, **more: replace(estimate(*given, **more), converged=False))
    (warning,) = cogdx.validate(**cases.corrupted("0/1", 1).request()).to_dict()["warnings"]
    assert "suggested Q-matrix had not converged" in warning


def test_runs_of_any_length_give_the_same_tests(monkeypatch):
    whole = evidence_at_the_truth("adjacent", 1, True)[-1]
    monkeypatch.setattr(observed, "BLOCK_CELLS", 0)
    monkeypatch.setattr(observed, "BLOCK", 171)
    for first, second in zip(whole, evidence_at_the_truth("adjacent", 1, True)[-1], strict=True):
        assert first.pvafs == pytest.approx(second.pvafs) and first.products == pytest.approx(second.products)


def test_one_round_does_not_settle():
    found = cogdx.validate(**cases.corrupted("0/1", 1).request(rounds=1)).to_dict()
    assert (found["rounds"], found["settled"]) == (1, False) and "had not settled" in found["warnings"][0]


def generated(rows, seed=1, **request):
    made = cogdx.generate(q_matrix(rows), persons=3000, profiles="uniform", seed=seed, **request).outcome.sample
    return pd.DataFrame(made.responses.answers.dense(), columns=made.responses.items)


def changes(frame, rows, **request):
    found = checked(cogdx.validate(frame, q_matrix(rows), **request))
    return [(each["item"], each["step"], "".join(each["suggested"])) for each in found["q_vectors"] if each["changed"]]


@pytest.mark.parametrize("link", LINKS)
def test_an_item_level_q_matrix_is_judged_by_item(link):
    rows, model = ["a a", "b b", "c c"] * 3, {"link": link, "q_level": "item"}
    frame = generated([*rows, "ab ab"], model=model)
    assert changes(frame, [*rows, "ac ac"], model=model) == [("i10", None, "ab")]


@pytest.mark.parametrize(
    "model", [{"rule": "dina"}, {"structure": "higher_order"}, {"rule": "rrum"}, {"hierarchy": [["a", "b"]]}]
)
def test_with_more_attributes_than_the_shortlist(model):
    rows = list("abcdefgh") * 3
    frame = generated([*rows, "bh", "ce"], model=model)
    assert changes(frame, [*rows, "b", "cde"], model=model) == [("i25", 1, "bh"), ("i26", 1, "ce")]


def test_rounding_does_not_choose_among_candidates_that_explain_everything():
    rng, stated = np.random.default_rng(1), q_matrix(list("abcdefgh") * 3)
    mastery = np.tile(rng.random((600, 8)) < 0.5, 3)
    frame = pd.DataFrame(mastery ^ (rng.random(mastery.shape) < 0.1), columns=list(stated["items"])).astype(int)
    # Copies of one item reveal their attribute, so that no other can add to their PVAF.
    frame = frame.assign(i9=frame.i1, i17=frame.i1)
    forward, backward = (cogdx.validate(rows, stated).to_dict()["q_vectors"][0] for rows in (frame, frame[::-1]))
    assert forward["mesa"] == backward["mesa"]
    assert [len(point["attributes"]) for point in forward["mesa"]] == [1, 2, 3, 4, 5, 6]


def test_noise_and_a_constant_item_keep_their_q_vectors():
    rows = list("ab") * 4
    frame = generated(rows).assign(i9=np.random.default_rng(1).integers(2, size=3000), i10=1)
    found = checked(cogdx.validate(frame, q_matrix([*rows, "ab", "a"])))
    assert found["changes"] == 0 and found["suggested_q_matrix"] == found["q_matrix"]
    assert "'i10' was left out" in found["warnings"][0] and "In 'i9'" in found["warnings"][-1]


def test_the_suggestion_measures_every_attribute(monkeypatch):
    monkeypatch.setattr(q_validation, "choose", lambda evidence, settings: evidence.stated & 3)
    rows = list("ab") * 4
    found = cogdx.validate(generated(rows), q_matrix([*rows[:-1], "bc"])).to_dict()
    assert found["changes"] == 0 and "No step was found to need 'c'" in found["warnings"][-1]


def test_anchors_are_refused():
    with pytest.raises(cogdx.InputError, match="Anchors"):
        cogdx.validate(**cases.corrupted("0/1", 1, 50).request(estimation={"anchors": ["i01"]}))


def test_ecpe():
    folder = shared_path("data/ecpe")
    found = checked(cogdx.validate(folder / "responses.csv", folder / "q.csv"))
    assert found["changes"] <= 4 and found["fit"]["suggested"]["bic"] < found["fit"]["stated"]["bic"] - 50


def test_the_stated_deviance_is_the_fits_among_many_optima():
    data = [shared_path("data/fraction") / name for name in ("responses.csv", "q.csv")]
    stated = cogdx.validate(*data, rounds=1).to_dict()["fit"]["stated"]
    assert stated["ml_deviance"] == cogdx.fit(*data, report=["criteria"]).to_dict()["fit"]["ml_deviance"]


def test_a_wholesale_rewrite_is_warned_of():
    folder = shared_path("data/students")
    found = checked(cogdx.validate(folder / "responses.csv", folder / "q.csv"))
    assert found["changes"] > len(found["q_vectors"]) / 3
    assert any("Over a third" in warning for warning in found["warnings"])


def test_a_suggestion_that_loses_identifiability_is_warned_of():
    rng, stated = np.random.default_rng(1), q_matrix(list("aaaaaabbb"))
    mastery = rng.random((3000, 2)) < 0.5
    scores = rng.binomial(1, np.where(mastery[:, [0] * 7 + [1] * 2], 0.9, 0.1))
    found = checked(cogdx.validate(pd.DataFrame(scores, columns=list(stated["items"])), stated))
    assert found["changes"] == 1
    assert any("suggested Q-matrix: The model may not be identified" in warning for warning in found["warnings"])


@pytest.mark.parametrize("test", truths.TESTS)
def test_the_verdict_on_a_large_sample(test):
    case = cases.corrupted(test, 1)
    right = case.model.design.q_matrix
    assert [level(case, each) for each in (right, case.q_matrix, shuffled(right, 1))] == ["supported", *["changes"] * 2]


@pytest.mark.parametrize("persons", [30, 100])
def test_a_small_sample_neither_supports_nor_faults_a_right_q_matrix(persons):
    for seed in range(3):
        case = cases.corrupted("0/1", seed, persons)
        assert level(case, case.model.design.q_matrix) == "cannot_tell"


@pytest.mark.parametrize("persons", [100, 500, 2922])
def test_a_real_test_never_supports_a_shuffled_q_matrix(persons):
    folder = shared_path("data/ecpe")
    responses = pd.read_csv(folder / "responses.csv")[:persons]
    stated = reading.read_q_matrix(reading.Upload("q.csv", (folder / "q.csv").read_bytes()))
    for seed in range(4):
        assert cogdx.validate(responses, shuffled(stated, seed).to_dict()).result.verdict.level != "supported"


def answers(needs, persons, alike=0.0):
    """Items that each need one of four attributes. A person has them all alike with the chance `alike`."""
    rng = np.random.default_rng(1)
    mastery = np.where(rng.random((persons, 1)) < alike, rng.random((persons, 1)), rng.random((persons, 4))) < 0.5
    scores = rng.binomial(1, np.where(mastery[:, needs], 0.85, 0.15))
    return pd.DataFrame(scores, columns=[f"i{j + 1}" for j in range(len(needs))])


@pytest.mark.parametrize(
    ("frame", "rows", "words"),
    [
        pytest.param(answers([0] * 12, 20_000), "abc" * 4, "hardly tell the attributes apart", id="one trait"),
        pytest.param(answers([0, 1, 2] * 6, 4000, 0.6), "abb" * 6, "may really be two", id="two attributes as one"),
        pytest.param(answers([0, 1] * 4, 2000), "a" * 8, "one attribute", id="one attribute"),
    ],
)
def test_what_the_search_cannot_see_is_not_supported(frame, rows, words):
    verdict = cogdx.validate(frame, q_matrix(list(rows))).result.verdict
    assert verdict.level == "cannot_tell" and words in verdict.reasons[0]


@pytest.mark.parametrize(
    ("persons", "rows", "words"),
    [(2000, "abc", "data support the"), (2000, "abcabcabcabb", "suggest changing"), (30, "abc", "cannot tell whether")],
)
def test_the_page_gives_the_verdict(persons, rows, words):
    result = cogdx.validate(answers([0, 1, 2] * 4, persons), q_matrix(list(rows * 4)[:12]))
    page = result.to_html()
    assert words in page and all(escape(reason) in page for reason in result.result.verdict.reasons)


def test_the_power_is_the_rate_at_which_a_moderate_effect_is_detected():
    claimed, detected = [], []
    for seed in range(60):
        rng = np.random.default_rng(seed)
        mastery = rng.random((250, 2)) < 0.5
        chances = np.where(np.tile(mastery, 6), 0.85, 0.15)
        chances[:, 0] = 0.2 + 0.4 * mastery[:, 0] + 0.2 * mastery[:, 1]
        frame = pd.DataFrame(rng.binomial(1, chances), columns=[f"i{j}" for j in range(1, 13)])
        calibration = cogdx.fit(frame, q_matrix(list("ab") * 6), report=[]).outcome.calibration
        responses = Responses(tuple(frame), (), Answers.from_dense(frame.to_numpy(np.int8)))
        posteriors = Posteriors(calibration, responses, no_progress)
        first = gather(posteriors, [(1,), (2,)] * 6)[0]
        add_products(posteriors, [first])
        claimed.append(first.powers(1, 0.01)[1])
        detected.append(first.tests(1)[1].rejects(0.01))
    assert np.mean(claimed) == pytest.approx(np.mean(detected), abs=0.12) and 0.3 < np.mean(detected) < 0.9
