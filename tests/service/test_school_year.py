"""Learning is not drift: the gates through a year in which pupils go from 16% to 85% mastery."""

import pytest

from tests.service.school_year import GAIN, Year


@pytest.mark.parametrize("same_forms", [False, True])
def test_a_year_of_learning_holds_no_calibration_and_ends_as_well_as_the_true_filter(server, same_forms):
    year = Year.draw(0, same_forms=same_forms)
    runs, mastery = year.send(server)
    assert sum(run["status"] == "held" for run in runs) <= 1
    assert year.accuracy(mastery) > year.accuracy(year.filtered()) - 0.015
    last = runs[-1]
    assert (last["persons"], last["drift"]["persons"]) == (3000, 500)
    assert [each["mastery"] for each in last["attributes"]] == pytest.approx(year.skills.mean((0, 1)), abs=0.05)
    assert [each["gain"][0] for each in last["growth"]] == pytest.approx([GAIN] * 3, abs=0.05)
    assert [each["after"] for each in last["drift"]["intake"]] == pytest.approx(year.skills[-1].mean(0), abs=0.05)


def test_a_key_that_is_reversed_in_that_year_is_held(server):
    year = Year.draw(1)
    year.reverse("i1", sitting=3)
    runs, _ = year.send(server)
    assert [[each["item"] for each in run["reasons"] if each["item"]] for run in runs[:4]] == [[], [], [], ["i1"]]
