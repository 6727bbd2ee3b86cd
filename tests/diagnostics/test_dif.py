import re
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest

import cogdx
from benchmarks import diagnostic_cases as cases
from benchmarks import diagnostic_truths as truths
from benchmarks.continuous_abilities import Study
from benchmarks.diagnostic_verdicts import GAPS
from cogdx.diagnostics.dif.abilities import AbilityModel
from cogdx.diagnostics.dif.dif_results import DifResult
from cogdx.io.reading import read_sample
from cogdx.jobs.in_process import LocalSources
from cogdx.model.specification import LINKS
from cogdx.reports import dif as dif_page
from cogdx.reports import drawing
from cogdx.statistics.observed import Observed
from tests.diagnostics.common import checked, q_matrix, rates, roughened
from tests.shared import shared_path

READ = {"group": "group"}


@pytest.mark.parametrize("test", truths.TESTS)
def test_level_and_power(test):
    found = rates(cases.shifted, cases.dif, cases.flags, test, 15)
    assert 0.025 < found["fair flagged"] / found["fair"] < 0.075
    assert found["shifted flagged"] >= 0.9 * found["shifted"]


@pytest.mark.parametrize("link", LINKS)
def test_with_weights_and_missing_answers(link):
    def make(test, seed):
        case = cases.shifted(test, seed, persons=4000)
        return replace(case, responses=roughened(case))

    found = rates(make, partial(cases.dif, read={**READ, "weight": "w"}), cases.flags, link, 8)
    assert found["fair flagged"] < 0.09 * found["fair"] and found["shifted flagged"] >= 0.9 * found["shifted"]


def two_skills(changes, persons=10_000, rates=(0.6, 0.4), seed=1):
    """Twelve items with a guess of 0.2 and a slip of 0.15. `changes` has the last group's (guess, success) by item."""
    rng, group = np.random.default_rng(seed), np.arange(persons) % len(rates)
    held = (rng.random((persons, 2)) < np.array(rates)[group, None])[:, np.arange(12) % 2]
    chances = np.where(held, 0.85, 0.2)
    for j, (guess, success) in changes.items():
        chances[group == len(rates) - 1, j] = np.where(held[group == len(rates) - 1, j], success, guess)
    frame = pd.DataFrame(1 * (rng.random(chances.shape) < chances), columns=[f"i{j}" for j in range(1, 13)])
    return frame.assign(group=group), q_matrix(list("ab") * 6)


def test_effect_sizes_and_the_two_kinds():
    result = cogdx.dif(*two_skills({0: (0.1, 0.75), 1: (0.3, 0.75), 2: (0.16, 0.81)}, 40_000), read=READ)
    found = checked(result)
    harder, crossing, slight = found["items"][:3]
    assert found["reference"] == "0" and found["freed"] == ["i1", "i2", "i3"]
    assert [item["flagged"] for item in found["items"]] == [True] * 3 + [False] * 9
    assert [item["differences"][0]["signed"] for item in (harder, crossing)] == pytest.approx([-0.1, 0], abs=0.012)
    assert [item["effect"] for item in (harder, crossing, slight)] == pytest.approx([0.1, 0.1, 0.04], abs=0.012)
    assert (harder["size"], slight["size"]) == ("large", "negligible")
    assert crossing["nonuniform"]["p"] < 1e-9 < crossing["uniform"]["p"]
    assert [group["purified_mastery"]["a"] for group in found["groups"]] == pytest.approx([0.6, 0.4], abs=0.01)
    assert "2 items may be unfair" in result.to_html()


def test_the_standard_error_is_the_spread_of_the_difference():
    results = [cogdx.dif(*two_skills({}, 1000, seed=seed), read=READ).to_dict() for seed in range(30)]
    scores = [
        each["signed"] / each["signed_se"] for r in results for item in r["items"] for each in item["differences"]
    ]
    assert np.std(scores) == pytest.approx(1, abs=0.1)


def test_purifying_clears_the_fair_items():
    data = two_skills({0: (0.02, 0.4), 2: (0.02, 0.4)})

    def flagged(purify):
        return [
            item["name"] for item in cogdx.dif(*data, read=READ, purify=purify).to_dict()["items"] if item["flagged"]
        ]

    assert flagged(True) == ["i1", "i3"] and len(flagged(False)) > 2


def test_most_of_an_attributes_items_stay_shared():
    found = cogdx.dif(
        *two_skills({0: (0.02, 0.5), 2: (0.02, 0.5), 4: (0.5, 0.98), 6: (0.5, 0.98)}), read=READ
    ).to_dict()
    assert len(found["freed"]) == 2 and "items that measure 'a' are flagged" in found["warnings"][0]


@pytest.mark.parametrize(
    "model",
    [{"rule": rule} for rule in ("acdm", "rrum", "nida", "rsdm")] + [{"structure": "independent"}, {"rule": "gdina"}],
)
def test_three_groups_under_other_models(model):
    found = checked(
        cogdx.dif(*two_skills({4: (0.05, 0.6)}, 6000, (0.6, 0.5, 0.3)), read=READ, model=model, reference="1")
    )
    (item,) = [item for item in found["items"] if item["flagged"]]
    assert (item["name"], item["uniform"]["df"], item["nonuniform"]["df"]) == ("i5", 2, 2)
    assert {each["group"]: each["signed"] for each in item["differences"]} == pytest.approx(
        {"0": 0, "2": -0.2}, abs=0.04
    )


def test_items_that_a_group_never_saw_or_all_failed():
    frame, matrix = two_skills({0: (0, 0)}, 2000)
    frame["i2"] = frame.i2.where(frame.group == 0)
    found = checked(cogdx.dif(frame, matrix, read=READ))
    failed, unseen = found["items"][:2]
    assert failed["flagged"] and failed["effect"] > 0.4
    assert (unseen["p"], unseen["effect"], unseen["answered"]) == (None, None, {"0": 1000, "1": 0})
    assert "null for 'i2'" in found["warnings"][0]


@pytest.mark.parametrize(("more", "words"), [({}, "read.group"), ({"read": READ, "reference": "x"}, "'0' and '1'")])
def test_bad_requests(more, words):
    with pytest.raises(cogdx.InputError, match=words):
        cogdx.dif(*two_skills({}, 50), **more)


@pytest.mark.parametrize(("data", "read"), [("students", {}), ("timss11", {"weight": "weight"})])
def test_real_data(data, read):
    folder = shared_path(f"data/{data}")
    found = checked(cogdx.dif(folder / "responses.csv", folder / "q.csv", read={"group": "female", **read}))
    assert all(item["p"] is not None for item in found["items"]) and any(item["flagged"] for item in found["items"])


def one_skill(sizes, gaps, seed=1):
    """Eight items on one attribute, of which the first is harder for each group by its gap."""
    rng, group = np.random.default_rng(seed), np.repeat(range(len(sizes)), sizes)
    chances = np.tile(rng.choice([0.45, 0.9], (len(group), 1)), 8)
    chances[:, 0] -= np.array(gaps)[group]
    matrix = q_matrix(["a"] * 8)
    frame = pd.DataFrame(rng.binomial(1, chances), columns=list(matrix["items"]))
    return frame.assign(group=group), matrix


def test_chance_in_a_small_group_does_not_make_a_slight_difference_large():
    for seed in range(1, 6):
        item = checked(cogdx.dif(*one_skill([10_000, 10_000, 15], [0, 0.035, 0], seed), read=READ))["items"][0]
        assert item["flagged"] and item["effect"] == pytest.approx(0.035, abs=0.02)


def test_a_clear_difference_in_a_small_group_is_the_effect():
    item = checked(cogdx.dif(*one_skill([10_000, 10_000, 150], [0, 0.035, 0.35]), read=READ))["items"][0]
    assert item["flagged"] and item["effect"] == pytest.approx(0.35, abs=0.1)


def test_a_group_that_is_too_small_to_test_is_named():
    found = checked(cogdx.dif(*one_skill([300, 300, 1], [0, 0, 0]), read=READ, reference="2"))
    assert any(not item["differences"] for item in found["items"])
    assert any("leave out '2'" in warning for warning in found["warnings"])


def test_a_tiny_groups_interval_does_not_stretch_the_plot():
    found = checked(cogdx.dif(*one_skill([300, 300], [0, 0.2]), read=READ))
    found["items"][3]["differences"][0]["signed_se"] = 500.0
    plot = dif_page.page(DifResult.from_dict(found)).blocks[-2].blocks[0]
    ticks = re.findall(r">\W?([\d.]+)</text>", drawing.svg(plot))
    assert max(map(float, ticks)) == 1


def test_a_number_as_the_reference_is_told_the_remedy():
    with pytest.raises(cogdx.InputError, match='as text, such as "0"'):
        cogdx.dif(*one_skill([30, 30], [0, 0]), read=READ, reference=0)


@pytest.mark.parametrize("name", GAPS)
def test_a_gap_in_continuous_ability_is_not_unfairness(name):
    study = GAPS[name]
    found = checked(cogdx.dif(**study.request(0)))
    flagged = {item["name"] for item in found["items"] if item["flagged"]}
    assert flagged >= set(study.shifted_items) and len(flagged) <= len(study.shifted_items) + 1
    fair = [item["differences"][-1]["signed"] for item in found["items"] if item["name"] not in study.shifted_items]
    assert np.mean(fair) == pytest.approx(0, abs=0.01)


def test_an_ability_is_the_regression_on_the_other_answers():
    request = Study(300, booklets=4, steps=2).request(0)
    responses = read_sample(request["responses"], request["q_matrix"], request["read"], LocalSources()).responses
    model = AbilityModel(Observed(cogdx.fit(**request, report=[]).outcome.calibration, responses))
    common = model.spreads[1] * model.standardized @ model.standardized.T
    for scores, found in zip(
        responses.answers.dense()[:3], model.within_group(responses.answers.dense()[:3], 1), strict=True
    ):
        for j in range(len(scores)):
            others = (scores >= 0) & (np.arange(len(scores)) != j)
            covariance = (common + np.diag(model.errors))[np.ix_(others, others)]
            weights = np.linalg.solve(covariance, common[others, j])
            assert found[j] == pytest.approx(weights @ (scores - model.means[1])[others])


@pytest.mark.parametrize("size", [10, 25])
def test_a_tiny_group_gives_no_finding_and_no_all_clear(size):
    levels = []
    for seed in range(20):
        case = cases.shifted("0/1", seed, share=0, persons=1000)
        result = cogdx.dif(**case.request(responses=case.responses[: 500 + size], read=READ))
        levels.append(result.result.verdict.level)
    assert levels.count("cannot_tell") >= 18 and "no_differences" not in levels


@pytest.mark.parametrize(
    ("changes", "persons", "level", "words"),
    [
        ({}, 4000, "no_differences", "No item was found to be unfair"),
        ({}, 60, "cannot_tell", "cannot tell whether the items are fair"),
        ({0: (0.05, 0.6)}, 4000, "differences", "1 item may be unfair"),
    ],
)
def test_the_page_gives_the_verdict(changes, persons, level, words):
    result = cogdx.dif(*two_skills(changes, persons), read=READ)
    assert result.result.verdict.level == level and words in result.to_html()


@pytest.mark.parametrize("common", [0, 2])
def test_groups_with_few_items_in_common_are_not_cleared(common):
    frame, matrix = two_skills({}, 4000)
    for j in range(common, 12):
        frame[f"i{j + 1}"] = frame[f"i{j + 1}"].where(frame.group == j // 2 % 2)
    found = checked(cogdx.dif(frame, matrix, read=READ))
    assert found["verdict"]["level"] == "cannot_tell" and not any(item["flagged"] for item in found["items"])


def test_the_detectable_difference_is_flagged_about_as_often_as_promised():
    size = cogdx.dif(*one_skill([500, 500], [0, 0]), read=READ).result.items[0].detectable
    samples = (one_skill([500, 500], [0, size], seed) for seed in range(60))
    assert 0.7 < np.mean([cogdx.dif(*each, read=READ).result.items[0].flagged for each in samples]) < 0.95
