"""What cells mean, and which rows are kept."""

import numpy as np
import pandas as pd
import pytest

from cogdx import InputError, LimitError
from cogdx.io.reading import read_q_matrix, read_responses, scoring_settings
from cogdx.io.reading.names import ItemNames
from cogdx.io.reading.reader import Reader
from tests.reading.helpers import CLEAN, Q, form, read, refusal, scores, upload

KEY = {"i1": "B", "i2": 2, "i3": ["a", "c"]}
GRADED = read_q_matrix({"attributes": ["a"], "items": {"i1": [1], "i2": [[1], [1]], "i3": [1]}})


def with_twos(twos, persons):
    rows = np.tile([[0, 1, 0], [1, 0, 1]], (persons // 2, 1))
    rows[:twos, 1] = 2
    return form(rows)


def test_the_key_marks_choices_however_they_are_written():
    text = "id,i1,i2,i3\np1,b,2.0,C\np2,A,1,9\np3,-99,,a\n"
    assert scores(text, key=KEY, blank="wrong", missing=[9]) == [[1, 1, 1], [0, 0, -1], [0, 0, 1]]
    assert scores(text, key=KEY, blank="missing")[2] == [-1, -1, 1]


def test_choices_are_never_taken_for_scores():
    answers = {"items": ["i1", "i2", "i3"], "answers": [[1, 1, 1]]}
    with refusal("`answers` need", "read.key"):
        read(answers)
    with refusal("no answer for 'i3'"):
        read(answers, key={"i1": 1, "i2": 2})
    with refusal("Send them as `answers`"):
        read(form([[1, 1, 1]]), key=KEY)
    assert scores(answers, key={"i1": 1, "i2": 2, "i3": None}) == [[1, 0, 1]]


def test_a_key_that_fits_no_cell_is_refused():
    with refusal("Nobody gave the keyed answer", "'i1'"):
        read("i1,i2,i3\n" + "1,0,1\n0,1,1\n" * 5, key=KEY)


@pytest.mark.parametrize("setting", ["key", "top_score", "lowest_score", "full_marks"])
def test_a_setting_for_an_unknown_item_is_refused(setting):
    with refusal(f"read.{setting}", "'i9'"):
        read(CLEAN, **{setting: {"i9": 1}})


def test_marks_become_categories():
    text = "i1,i2,i3\n0,0,2\n1,0.33,0\n0.5,0.67,2\n1,1,0\n"
    marks = {"i1": 1, "i2": 1, "i3": 2}
    with refusal("'0.5'", "read.full_marks"):
        read(text)
    assert scores(text, full_marks=marks) == [[0, 0, 1], [2, 1, 0], [1, 2, 1], [2, 3, 0]]
    with refusal("'0.5'", "'i1'", "read.partial_marks"):
        read(text, full_marks=marks, top_score=1)
    for rule, second in (("down", [0, 0, 0, 1]), ("nearest", [0, 0, 1, 1]), ("up", [0, 1, 1, 1])):
        assert [row[1] for row in scores(text, full_marks=marks, partial_marks=rule)] == second


def test_a_top_score_that_one_in_a_hundred_reached_stands():
    with refusal("'p0'", "'i2'", "only 9 of 1,000", "read.missing", "read.top_score"):
        read(with_twos(9, 1000))
    accepted = read(with_twos(10, 1000))
    assert accepted.q_matrix.items["i2"] == (2, 2) and "'i2'" in accepted.warnings[0]
    assert read(with_twos(9, 1000), top_score={"i2": 2}).warnings == ()


def test_a_lone_two_in_a_small_class_is_no_category():
    with refusal("only 1 of 30"):
        read(with_twos(1, 30))


def test_a_score_above_the_declared_top_is_refused():
    with refusal("'p0'", "'i2'", "from 0 to 1"):
        read(with_twos(20, 100), "item,category,a\ni1,1,1\ni2,1,1\ni3,1,1\n")
    with refusal("2 steps", "agree"):
        read(with_twos(20, 100), GRADED, top_score={"i2": 3})
    with refusal("limit is 20", error=LimitError):
        read(CLEAN, top_score=21)


def test_an_item_with_one_score_or_none_passes():
    assert read("i1,i2,i3\n3,,0\n3,,1\n3,,2\n").q_matrix.items == {"i1": (1, 1, 1), "i2": (2,), "i3": (3, 3)}
    assert scores("i1,i2,i3\n3,,1\n3,,1\n") == [[3, -1, 1]] * 2


def test_weights_and_groups_are_used_only_when_named():
    text = "id;weight;female;i1;i2;i3\np1;1.200,5;yes;1;0;1\np2;0,5;no;0;1;0\np3;2;Yes;1;1;1\n"
    plain = read(text)
    assert plain.responses.weights is None and plain.reading.ignored_columns == ("weight", "female")
    responses = read(text, weight="Weight", group="female").responses
    assert responses.weights.tolist() == [1200.5, 0.5, 2]
    assert (responses.groups.tolist(), responses.group_names) == ([1, 0, 1], ("no", "yes"))


@pytest.mark.parametrize(
    ("cell", "setting", "words"),
    [
        ("-1", "weight", ["'p2'", "weight"]),
        ("", "weight", ["'p2'", "weight"]),
        ("inf", "weight", ["'p2'", "weight"]),
        ("0", "weight", ["Every weight is 0"]),
        ('"1,234"', "weight", ["'1,234'", "thousands"]),
        ("NA", "group", ["'p2'", "group"]),
    ],
)
def test_bad_weights_and_groups(cell, setting, words):
    with refusal(*words):
        read(f"id,x,i1,i2,i3\np1,0,1,0,1\np2,{cell},0,1,0\n", **{setting: "x"})


def test_too_many_groups():
    frame = pd.DataFrame({"g": range(51), "i1": 0, "i2": 1, "i3": 0})
    with refusal("51 groups", error=LimitError):
        read(frame, group="g")


def test_a_window_on_time_comes_before_repeats():
    text = "id,duration,i1,i2,i3\na,20,0,0,0\na,0:05:00,1,0,0\na,6 mins 2 secs,1,1,0\nb,1 hour,1,1,1\nc,,0,1,0\n"
    kept = read(text, seconds=[300, 1800], repeats="first")
    assert kept.responses.answers.dense().tolist() == [[1, 0, 0]]
    assert kept.reading.dropped == {"no_time": 1, "too_short": 1, "too_long": 1, "repeated": 1}
    with refusal("No persons are left", "4 too short"):
        read(text, seconds=[9999, None])


@pytest.mark.parametrize(("rule", "kept"), [("first", [1, 0, 0]), ("last", [0, 0, 1]), ("best", [1, 1, 0])])
@pytest.mark.parametrize(
    "dates", [("3", "1", "2"), ("10 March 2026 1:00 PM", "9 March 2026 9:00 AM", "10 March 2026 9:00 AM")]
)
def test_repeats_follow_the_attempts_order_and_not_the_rows(rule, kept, dates):
    text = "id,attempt,i1,i2,i3\na,{},0,0,1\nb,,0,1,1\na,{},1,0,0\na,{},1,1,0\n".format(*dates)
    responses = read(text, repeats=rule).responses
    assert dict(zip(responses.persons, responses.answers.dense().tolist(), strict=True)) == {"a": kept, "b": [0, 1, 1]}


def test_dates_that_order_two_ways_are_refused():
    with refusal("day or the month"):
        read("id,date,i1,i2,i3\na,01/02/2026,0,0,1\na,02/01/2026,1,0,0\n", repeats="first")


def test_complete_cases():
    kept = read(CLEAN, complete=True)
    assert kept.responses.persons == ["007", "p3", "p4"] and kept.reading.dropped == {"incomplete": 1}


def test_a_long_file():
    text = "who,w,task,got\na,2,i1,B\na,2,I2,1\na,2,i3,\nb,3,i1,A\nc,1,survey,5\n"
    columns = {"id": "who", "item": "task", "score": "got", "weight": "w", "key": KEY, "blank": "wrong"}
    kept = read(text, **columns)
    # A question that was never given is missing, even where a skipped one is wrong.
    assert kept.responses.answers.dense().tolist() == [[1, 0, 0], [0, -1, -1], [-1, -1, -1]]
    assert kept.responses.weights.tolist() == [2, 3, 1] and kept.reading.ignored_items == ("survey",)
    assert read(text, **columns, complete=True).responses.persons == ["a"]
    with refusal("'a'", "more than one weight"):
        read(text.replace("a,2,i3", "a,4,i3"), **columns)


def test_later_responses_may_hold_any_items_in_any_order():
    for source in ({"items": ["i3", "i2"], "scores": [[1, 2]]}, upload("name,I3,i2\nAnn,1,2\n")):
        assert read_responses(source, GRADED, {}, None).responses.answers.dense().tolist() == [[-1, 2, 1]]
    with refusal("'i3'", "from 0 to 1"):
        read_responses({"items": ["i3"], "scores": [[2]]}, GRADED, {}, None)
    with refusal("'i33'"):
        read_responses({"items": ["i1", "i33"], "scores": [[1, 1]]}, GRADED, {}, None)


def test_later_responses_reuse_what_cells_mean_and_nothing_about_the_file():
    fitted = {"id": "ref", "seconds": [1, 2], "key": {"i1": 1, "i3": 2}, "missing": [0], "blank": "wrong"}
    kept = scoring_settings(fitted, GRADED)
    assert kept == {"key": {"i1": 1, "i2": None, "i3": 2}, "missing": [0], "blank": "wrong"}
    for holds, expected in (("answers", [-1, 2, 0]), ("scores", [0, 2, 1])):
        sent = {"items": ["i1", "i2", "i3"], holds: [[0, 2, 1]]}
        assert read_responses(sent, GRADED, kept, None).responses.answers.dense().tolist() == [expected]


@pytest.mark.parametrize("others", [0, 20])
@pytest.mark.parametrize("id", ["#N/A", "#REF!", "Err:502"])
def test_a_spreadsheets_error_is_no_id_among_few_persons_or_many(id, others):
    persons = [id, *(f"p{n}" for n in range(others))]
    form = {"items": list(GRADED.items)[:1], "persons": persons, "scores": [[1]] * len(persons)}
    with refusal(id, "spreadsheet's error"):
        read_responses(form, GRADED, {}, None)


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int64", "float32", "object", "str"])
def test_arrays_of_any_type(dtype):
    rows = [[0, 1, 2], [1, 0, 0], [1, 1, 1]]
    assert scores(np.array(rows).astype(dtype), Q) == rows


@pytest.mark.parametrize("stray", [256, -1, 0.5, np.inf])
def test_a_number_in_an_array_is_never_wrapped_or_rounded(stray):
    with refusal("'row2'", "'i3'"):
        read(np.array([[0, 1, 1], [1, 0, stray]]))


def test_a_later_batch_may_be_all_wrong_but_a_file_of_scores_is_not_taken_for_choices():
    wrong = read_responses({"items": ["i1"], "answers": [["A"]] * 30}, GRADED, {"key": KEY}, None)
    assert wrong.responses.answers.dense().tolist() == [[0, -1, -1]] * 30
    with refusal("Nobody gave the keyed answer"):
        read_responses(upload("i1,i3\n" + "1,0\n" * 30), GRADED, {"key": KEY}, None)


def test_among_choices_a_thousand_is_not_one():
    text = 'id,i1\na,"1,000"\nb,1\nc,1.0\n'
    assert scores(text, [[1]], key={"i1": "1,000"}) == [[1], [0], [0]]
    assert scores(text, [[1]], key={"i1": 1}) == [[0], [1], [1]]


def test_a_top_score_for_the_whole_test_leaves_keyed_items_right_or_wrong():
    q_matrix = read("id,i1,i2,i3\na,A,2,0\nb,B,0,1\n", key={"i1": "A"}, top_score=2).q_matrix
    assert [len(steps) for steps in q_matrix.items.values()] == [1, 2, 2]


def test_a_rule_for_repeats_needs_ids():
    with refusal("read.id"):
        read("pupil,i1,i2,i3\nAnn,1,0,1\nAnn,0,1,0\n", repeats="last")


def test_a_group_in_which_nobody_counts_is_refused():
    with refusal("'absent'", "an answer"):
        read("id,g,i1,i2,i3\na,here,1,0,1\nb,absent,,,\n", group="g")
    with refusal("'y'", "weight"):
        read("id,g,w,i1,i2,i3\na,x,1,1,0,1\nb,y,0,0,1,0\n", group="g", weight="w")


def test_weights_too_small_to_be_scaled_are_refused():
    with refusal("1e-305", "1e-100"):
        read("id,w,i1,i2,i3\na,1e-305,1,0,1\n", weight="w")


def test_a_frames_time_taken_may_be_a_timedelta():
    frame = pd.DataFrame({"i1": [1, 0, 0], "time": pd.to_timedelta([845, 100, None], unit="s")})
    assert scores(frame, {"items": {"i1": [1]}}, seconds=[300, None]) == [[1]]


@pytest.mark.parametrize(
    "responses",
    [
        {"items": ["Ab3X"], "persons": ["p"], "scores": [[1]]},
        {"items": ["aB3x", "ab3y"], "persons": ["p"], "scores": [[1, 0]]},
        [{"id": "p", "Ab3X": 1}],
        [{"id": "p", "item": "Ab3X", "score": 1}],
    ],
)
def test_exact_names_in_json_suggest_the_near_one(responses):
    q_matrix = read_q_matrix({"items": {"aB3x": [1]}})
    assert read_responses(responses, q_matrix, None, None).responses.answers.dense().tolist() == [[1]]
    with pytest.raises(InputError, match=r"no item '(Ab3X|ab3y)'.*Did you mean 'aB3x'"):
        Reader(responses, {}, None).for_scoring(q_matrix, ItemNames(q_matrix.items), exact_json=True)
