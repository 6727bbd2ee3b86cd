from collections import Counter

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cogdx

RATINGS = {
    "i1": ["easy", "easy", "easy"],
    "i2": ["easy", "easy", "medium"],
    "i3": ["easy", "hard", None],
    "i4": ["medium", "medium", "medium"],
    "i5": ["hard", "hard", "easy"],
    "i6": ["hard", "hard", "hard"],
}
BLOCKS = {"easy": ["i1", "i2"], "medium": ["i3", "i4"], "hard": ["i5", "i6"]}


def test_forms_are_distinct_and_keep_the_blocks_in_order():
    result = cogdx.forms(RATINGS, forms=8).to_dict()
    assert result["blocks"] == BLOCKS
    orders = {tuple(form["items"]) for form in result["forms"]}
    assert len(orders) == 8
    assert all([sorted(order[n : n + 2]) for n in (0, 2, 4)] == list(BLOCKS.values()) for order in orders)
    assert cogdx.forms(dict(reversed(RATINGS.items())), forms=3).to_dict()["forms"] == result["forms"][:3]
    assert cogdx.forms(RATINGS, forms=8, seed=2).to_dict()["forms"] != result["forms"]
    with pytest.raises(cogdx.InputError, match="only 8 orders"):
        cogdx.forms(RATINGS, forms=9)


def test_disagreements_are_listed_widest_first():
    found = cogdx.forms(RATINGS).to_dict()["disagreements"]
    assert [(each["item"], each["spread"]) for each in found] == [("i3", 2), ("i5", 2), ("i2", 1)]
    assert found[0]["ratings"] == {"rater 1": "easy", "rater 2": "hard"}


@given(st.sets(st.text("0123456789ab", min_size=1, max_size=5), max_size=60), st.integers(1, 8), st.randoms())
def test_students_are_spread_evenly_whatever_their_order(ids, forms, random):
    students = sorted(ids)
    assigned = cogdx.forms(RATINGS, students, forms=forms).to_dict()["assignments"]
    sizes = [Counter(assigned.values())[form + 1] for form in range(forms)]
    assert assigned.keys() == ids
    assert max(sizes) - min(sizes) <= 1
    random.shuffle(students)
    assert cogdx.forms(RATINGS, students, forms=forms).to_dict()["assignments"] == assigned


def test_late_students_join_the_smallest_forms_and_move_nobody():
    first = cogdx.forms(RATINGS, list(range(10))).to_dict()["assignments"]
    later = cogdx.forms(RATINGS, list(range(12)), assigned=first).to_dict()
    assert first.items() < later["assignments"].items()
    assert [form["students"] for form in later["forms"]] == [3, 3, 3, 3]


@pytest.mark.parametrize(
    "text",
    [
        "item,Ann,Bo\ni1,easy,easy\ni2,easy,hard\ni3,hard,\n",
        "\ufeffItem;Ann;Bo\r\ni1; Easy ;1\r\n\r\ni2;1;3,0\r\ni3;HARD;NA\r\n",
        "item,rater,rating\ni1,Ann,1\ni1,Bo,1\ni2,Ann,1\ni2,Bo,3\ni3,Ann,3\n",
    ],
)
def test_files_give_what_json_gives(tmp_path, text):
    (tmp_path / "ratings.csv").write_text(text, "utf-8", newline="")
    (tmp_path / "students.csv").write_text("Name,Student ID\nAda,007\nBen,012\n")
    ratings = {"i1": {"Ann": 1, "Bo": 1}, "i2": {"Ann": 1, "Bo": 3}, "i3": {"Ann": 3}}
    from_files = cogdx.forms(tmp_path / "ratings.csv", tmp_path / "students.csv", forms=1)
    assert from_files.to_dict() == cogdx.forms(ratings, ["007", "012"], forms=1).to_dict()


@pytest.mark.parametrize("text", ["id\n007\n012\n1\n", "007\n012\n1\n", "id\r\n007\r\n\r\n012\r\n1"])
def test_one_column_of_ids_loses_nobody_and_keeps_its_zeros(tmp_path, text):
    (tmp_path / "students.csv").write_text(text, newline="")
    assert list(cogdx.forms(RATINGS, tmp_path / "students.csv").to_dict()["assignments"]) == ["007", "012", "1"]


def test_ids_that_are_not_unicode_are_read_as_windows_1252(tmp_path):
    (tmp_path / "students.csv").write_text("id\nMuñoz\nNovák\n", "cp1252")
    assert list(cogdx.forms(RATINGS, tmp_path / "students.csv").result.assignments) == ["Muñoz", "Novák"]


def test_frames_and_series_are_read():
    ratings = pd.DataFrame.from_dict(RATINGS, orient="index", columns=["rater 1", "rater 2", "rater 3"])
    assert cogdx.forms(ratings, pd.Series([1, 2])).to_dict() == cogdx.forms(RATINGS, ["1", "2"]).to_dict()


@pytest.mark.parametrize(
    ("request_", "words"),
    [
        ({"ratings": {}}, "no item"),
        ({"ratings": ["easy"]}, "by item"),
        ({"ratings": {"i1": [4]}}, "'i1' has '4'"),
        ({"ratings": {"i1": [["easy"]]}}, "'i1' has"),
        ({"ratings": {"i1": [None]}}, "'i1' has no rating"),
        ({"students": ["a", " a"]}, "'a' is listed twice"),
        ({"students": ["a", None]}, "Student 2"),
        ({"assigned": {"a": 5}}, "form 5 of 4"),
    ],
)
def test_a_bad_request_is_refused(request_, words):
    with pytest.raises(cogdx.InputError, match=words):
        cogdx.forms(**{"ratings": RATINGS, **request_})


def test_the_page_keeps_names_as_text():
    page = cogdx.forms({"<b>": [1, 3], "i2": [2]}, ["<i>"], forms=2).to_html()
    assert "&lt;b&gt;" in page
    assert "&lt;i&gt;" in page
