"""What is not said: a call on an attribute that was never met, and a comparison of groups that nothing links."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import cogdx
from benchmarks.well_built import generate
from cogdx.io.export import to_csv

BY_GROUP = {"group": "g"}


def make(persons=400):
    """A frame, its Q-matrix, and the items that need each attribute."""
    test = generate(np.random.default_rng(1), persons, 3, alone=4)
    responses, q_matrix = test.inputs()
    frame = pd.DataFrame(test.scores, columns=responses["items"], dtype=float)
    return frame, q_matrix, [list(frame.columns[column]) for column in test.needs.T]


def rates(result):
    return {group.name: [rate is not None for rate in group.mastery.values()] for group in result.groups}


def test_an_attribute_that_a_person_never_met_is_not_called_or_counted():
    frame, q_matrix, needing = make()
    frame.loc[:149, needing[1]] = None
    fit = cogdx.fit(frame, q_matrix)
    table, result = fit.profiles, fit.result
    assert (
        (table["profile"].str[1] == "?").tolist() == table["master_a1"].isna().tolist() == [True] * 150 + [False] * 250
    )
    assert table["mastery_a1"].between(0, 1).all()
    assert [each["profile"] for each in fit.outcome.profiles.to_list()] == table["profile"].tolist()
    header, first, *_, last = (line.split(",") for line in to_csv(fit.outcome.profiles.columns()).decode().splitlines())
    assert (first[header.index("master_a1")], last[header.index("master_a1")] in ("0", "1")) == ("", True)
    assert "Cannot tell" in fit.to_html(table["person"][0])

    called = table[150:]
    assert result.population.counts == called["profile"].value_counts().to_dict()
    assert result.attributes[1].called == approx(called["master_a1"].mean())
    assert result.attributes[1].accuracy == approx(np.maximum(called["mastery_a1"], 1 - called["mastery_a1"]).mean())

    scored = cogdx.score(frame, fit)
    assert scored.profiles["profile"].equals(table["profile"])
    assert scored.result.counts == result.population.counts
    assert scored.result.attributes[1].called == approx(result.attributes[1].called)
    assert cogdx.score(frame[:150], fit).result.attributes[1].called is None


@pytest.mark.parametrize("structure", ["saturated", "independent"])
def test_an_attribute_that_nobody_met_has_no_findings(structure):
    frame, q_matrix, needing = make()
    frame[needing[2]] = None
    fit = cogdx.fit(frame, q_matrix, model={"structure": structure})
    unmet = fit.result.attributes[2]
    assert (unmet.accuracy, unmet.called, unmet.mastery_se, unmet.mastery_bounds) == (None, None, None, (0, 1))
    assert fit.result.reliability.consistency is None
    assert [each.tetrachoric is None for each in fit.result.population.correlations] == [False, True, True]
    assert fit.result.verdict.level != "trusted"
    assert "Mastery runs" not in fit.to_html()


@pytest.mark.parametrize("bootstrap", [None, 20])
def test_a_group_that_never_met_an_attribute_has_no_rate_and_no_part_in_the_populations(bootstrap):
    frame, q_matrix, needing = make()
    frame.loc[:199, needing[0]] = None
    result = cogdx.fit(frame.assign(g=np.repeat(["x", "y"], 200)), q_matrix, read=BY_GROUP, bootstrap=bootstrap).result
    assert rates(result) == {"x": [False, True, True], "y": [True] * 3}
    assert result.groups[0].mastery_se["a0"] is None
    assert result.attributes[0].mastery == approx(result.groups[1].mastery["a0"])
    assert result.attributes[0].mastery_se == approx(result.groups[1].mastery_se["a0"])
    assert any("no rate for it: 'x' (a0)" in warning for warning in result.warnings)


def two_forms():
    """The same persons twice, on halves of a test that each measure every attribute."""
    frame, q_matrix, _ = make()
    first = [*frame.columns[:6], *frame.columns[12:15]]
    forms = frame[first].assign(g="x"), frame.drop(columns=first).assign(g="y")
    return frame, pd.concat(forms, ignore_index=True), q_matrix


def test_groups_with_no_item_in_common_are_not_compared():
    _, both, q_matrix = two_forms()
    both.loc[400, "i0"] = 1
    for job in (cogdx.fit, cogdx.dif):
        found = job(both, q_matrix, read=BY_GROUP)
        assert rates(found.result) == {"x": [False] * 3, "y": [False] * 3}
        assert "no item in common" in found.to_html()


@pytest.mark.parametrize("bootstrap", [None, 20])
def test_a_structures_parameters_do_not_compare_groups_that_nothing_links(bootstrap):
    frame, both, q_matrix = two_forms()
    common, model = both.assign(i0=np.tile(frame["i0"], 2)), {"structure": "independent"}
    parameters = cogdx.fit(common, q_matrix, read=BY_GROUP, model=model, bootstrap=bootstrap).result.structure
    for known in ([each.estimate is not None for each in parameters], [each.se is not None for each in parameters]):
        assert known == [True, False, False] * 2


def test_a_common_item_a_third_group_or_anchors_link_groups():
    frame, both, q_matrix = two_forms()
    linked = {"x": [True] * 3, "y": [True] * 3}
    common = both.assign(i0=np.tile(frame["i0"], 2))
    assert rates(cogdx.fit(common, q_matrix, read=BY_GROUP).result) == {name: [True, False, False] for name in "xy"}
    bridged = pd.concat([both, frame.assign(g="z")], ignore_index=True)
    assert rates(cogdx.fit(bridged, q_matrix, read=BY_GROUP).result) == linked | {"z": [True] * 3}
    anchored = {"start": cogdx.fit(frame, q_matrix, report=[]), "anchors": list(frame)}
    assert rates(cogdx.fit(both, q_matrix, read=BY_GROUP, estimation=anchored).result) == linked


def test_the_same_answers_get_the_same_call_in_any_group_unless_asked():
    frame, q_matrix, _ = make()
    grouped = frame.assign(g=np.where(frame.sum(axis=1) > 9, "high", "low"))
    grouped.loc[:1, "g"], grouped.loc[1, list(frame)] = ["high", "low"], frame.loc[0]

    def differ(job):
        return job.profiles["mastery_a0"][0] != job.profiles["mastery_a0"][1]

    fit = cogdx.fit(grouped, q_matrix, read=BY_GROUP)
    by_group = cogdx.fit(grouped, q_matrix, read=BY_GROUP, calls_by_group=True)
    assert not differ(fit)
    assert not differ(cogdx.fit(grouped, q_matrix, read=BY_GROUP, bootstrap=20))
    assert not differ(cogdx.score(grouped, fit))
    assert differ(by_group)
    assert by_group.result.groups == fit.result.groups
    for asked in ({"group": grouped["g"].tolist()}, {"read": BY_GROUP}):
        assert cogdx.score(grouped, fit, **asked).profiles["profile"].equals(by_group.profiles["profile"])
        assert differ(cogdx.score(grouped, fit, **asked))


def test_a_lone_complete_profile_says_nothing_of_consistency():
    frame, q_matrix, needing = make(40)
    frame.loc[1:, needing[0][1:]] = frame.loc[1:20, needing[0][0]] = frame.loc[21:, needing[1]] = None
    fit = cogdx.fit(frame, q_matrix)
    assert fit.outcome.profiles.is_complete.sum() == 1
    assert fit.result.reliability.consistency is None


def test_whole_profiles_in_a_class_repeat_about_as_often_as_is_claimed():
    rng, gaps = np.random.default_rng(1), []

    def ten_sittings(profiles):
        profiles[:] = np.tile(profiles[:28], (10, 1))

    for _ in range(12):
        responses, q_matrix = generate(rng, 280, 6, alone=4, change=ten_sittings).inputs()
        fit = cogdx.fit({**responses, "scores": responses["scores"][:28]}, q_matrix, report=["reliability"])
        later = cogdx.score(responses, fit).outcome.profiles.profile.reshape(10, 28)[1:]
        gaps.append(fit.result.reliability.consistency - np.mean(later[1:] == later[:-1]))
    assert np.mean(gaps) == approx(0, abs=0.08)
