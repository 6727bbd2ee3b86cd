"""Occasions: a row for each person at each, in an order that is given or plain."""

import numpy as np
import pandas as pd
import pytest

from tests.reading.helpers import read, refusal

WIDE = "id,when,class,i1,i2,i3\nb,post,x,1,1,\na,pre,y,0,0,1\nb,pre,x,0,1,0\nc,post,y,1,0,1\n"
FRAME = pd.DataFrame([line.split(",") for line in WIDE.split()[1:]], columns=WIDE.split()[0].split(","))
LONG = FRAME.melt(["id", "when", "class"], var_name="item", value_name="score")
FORM = {"items": list(FRAME)[1:], "persons": FRAME["id"].tolist(), "scores": FRAME.to_numpy()[:, 1:].tolist()}


@pytest.mark.parametrize("source", [WIDE, FRAME, LONG, LONG.to_csv(index=False), LONG.to_dict("records"), FORM])
def test_a_row_is_a_person_at_an_occasion(source):
    sample = read(source, occasion="when", group="class")
    responses = sample.responses
    assert (list(responses.persons), responses.occasion_names) == (["b", "a", "b", "c"], ("pre", "post"))
    assert (responses.occasions.tolist(), responses.groups.tolist()) == ([1, 0, 0, 1], [0, 1, 0, 1])
    assert responses.answers.dense().tolist() == [[1, 1, -1], [0, 0, 1], [0, 1, 0], [1, 0, 1]]
    assert (sample.reading.persons, sample.reading.ignored_columns, sample.warnings) == (3, (), ())


@pytest.mark.parametrize("titles", ["i1_post,i2_post,i1_pre,i2_pre,i3_pre", "T2.i1,t2.i2,T1 i1,t1-I2,t1_i3"])
def test_occasions_may_stand_side_by_side(titles):
    wide = f"id,class,{titles}\nann,x,1,1,0,1,0\nbo,y,,,0,0,1\n"
    responses = read(wide, occasion="when", group="class").responses
    assert list(responses.persons) == ["ann", "bo"] * 2
    assert (responses.occasions.tolist(), responses.groups.tolist()) == ([1, 1, 0, 0], [0, 1, 0, 1])
    assert responses.answers.dense().tolist() == [[1, 1, -1], [-1, -1, -1], [0, 1, 0], [0, 0, 1]]
    with refusal("side by side", "read.occasion"):
        read(wide)


@pytest.mark.parametrize("is_long", [False, True])
def test_an_absence_and_another_form_are_not_wrong_answers(is_long):
    pre, post = [[1, None, 0]] + [[1, 0, 1]] * 11, [[None] * 3, [None, 1, None]] + [[1, 1, None]] * 10
    frame = pd.DataFrame(pre + post, columns=["i1", "i2", "i3"])
    frame = frame.assign(id=[f"p{n}" for n in range(12)] * 2, when=np.repeat(["pre", "post"], 12))
    source = frame.melt(["id", "when"], var_name="item", value_name="score") if is_long else frame
    sample = read(source, occasion="when", blank="wrong")
    found = sample.responses.answers.dense()[[0, 12, 13, 14]]
    assert found.tolist() == [[1, 0, 0], [-1, -1, -1], [0, 1, -1], [1, 1, -1]]
    assert "14 blanks" in sample.warnings[0]


def sittings(labels):
    return pd.DataFrame({"id": "a1", "when": labels, "i1": 1, "i2": 0, "i3": 1})


@pytest.mark.parametrize(
    "order",
    [
        ["-1", "2", "10"],
        ["t1", "T2", "t10"],
        ["Week 9 2026", "Week 10 2026"],
        ["Pre-test", "Post-test", "follow-up"],
        ["baseline", "midway", "end_of_unit"],
        ["first", "second", "third", "fourth"],
        ["2025-12-01", "2026-01-15"],
        ["2025-09", "2026-01"],
        ["15/12/2025", "03/01/2026", "02/02/2026"],
        ["9 April 2026", "1 May 2026"],
        ["only"],
    ],
)
def test_a_plain_order_is_found(order):
    for labels in (order[::-1], sorted(order)):
        responses = read(sittings(labels), occasion="when").responses
        assert list(responses.occasion_names) == order
        assert [order[occasion] for occasion in responses.occasions] == labels


@pytest.mark.parametrize(
    "labels",
    [
        ["a", "b"],
        ["autumn", "spring"],
        ["T3 2025", "T1 2026"],
        ["01/02/2026", "02/01/2026"],
        ["1.1", "1.10"],
        ["pre", "baseline"],
        ["pre", "retest"],
        ["form A1", "form B2"],
        ["week -2", "week -1"],
    ],
)
def test_any_other_order_is_asked_for(labels):
    with refusal("not plain", "`read.occasions`"):
        read(sittings(labels), occasion="when")
    given = read(sittings(labels), occasion="when", occasions=["unused", *labels[::-1]])
    factor = read(sittings(pd.Categorical(labels, labels[::-1], ordered=True)), occasion="when")
    assert given.responses.occasion_names == factor.responses.occasion_names == tuple(labels[::-1])


@pytest.mark.parametrize(
    ("source", "settings", "words"),
    [
        (WIDE, {"occasions": ["pre"]}, "lacks 'post'"),
        (WIDE, {"occasions": ["pre", "post", "Pre"]}, "twice"),
        (WIDE.replace("a,pre", "a,"), {}, "not an occasion"),
        (WIDE.replace("b,post", "b,pre"), {}, "more than one row at one occasion"),
        (WIDE.replace("b,post,x", "b,post,y"), {"group": "class"}, "more than one group"),
        (WIDE.replace("\nb,", "\nanonymous,"), {}, "names nobody"),
        (WIDE.replace("id,", "code,"), {}, "needs a column of ids"),
        (WIDE, {"frequency": "class"}, "cannot be used with"),
        (sittings(np.arange(1001)), {}, "limit is 1,000"),
    ],
)
def test_faulty_occasions_are_refused(source, settings, words):
    with refusal(words):
        read(source, occasion="when", **settings)


def test_repeats_are_chosen_within_an_occasion():
    responses = read(WIDE + "b,pre,x,1,1,1\n", occasion="when", repeats="last").responses
    assert (list(responses.persons), responses.occasions.tolist()) == (["b", "a", "c", "b"], [1, 0, 1, 0])
    assert responses.answers.dense()[-1].tolist() == [1, 1, 1]


def test_a_column_of_times_is_not_ignored_in_silence():
    with refusal("`read.occasion`"):
        read(WIDE)
    for title, cells in [("occasion", (1, 2)), ("seen", ("2026-01-05 09:00", "2026-03-02 10:00"))]:
        log = f"id,{title},item,score\na,{cells[0]},i1,1\na,{cells[1]},i2,0\nb,{cells[0]},i3,1\n"
        (warning,) = read(log).warnings
        assert repr(title) in warning
        assert not read(log.replace(f",{cells[1]},", f",{cells[0]},")).warnings
