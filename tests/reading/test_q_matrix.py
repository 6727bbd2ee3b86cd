import json

import numpy as np
import pandas as pd
import pytest

from cogdx import LimitError
from cogdx.io.reading import Table, declare_top_scores, read_q_matrix, read_table
from cogdx.jobs.in_process import LocalSources
from cogdx.model.data import QMatrix
from tests.reading.helpers import CLEAN, Q, read, refusal, upload, workbook

ITEMS = QMatrix(("add", "carry"), {"i1": (1,), "i2": (2,), "i3": (3,)})
STEPS = QMatrix(("add", "carry"), {"i1": (1,), "sum": (1, 2)})
PLAIN = "item,add,carry\ni1,1,0\ni2,0,1\ni3,1,1\n"
FRAME = pd.DataFrame(Q["items"], index=Q["attributes"]).T


def q_matrix(source):
    return read_q_matrix(upload(source), LocalSources())


@pytest.mark.parametrize(
    "source",
    [
        Q,
        ITEMS,
        json.dumps(Q),
        PLAIN,
        FRAME,
        FRAME.reset_index(names="Item"),
        FRAME.astype(bool),
        FRAME.to_csv(),
        "Our Q-matrix\n\n" + PLAIN.replace(",", " ; ") + ";;\nTotal;2;2\n",
        PLAIN.replace(",0", ",").replace(",1", ",x"),
        "item,text,add,carry,total\ni1,One and one,1,0,1\ni2,Nine and two,0,1,1\ni3,Both,1,1,2\n",
        "item,attribute\ni1,add\ni2,carry\ni3,add\ni3,carry\n",
        "item,attributes\ni1,add\ni2,carry\ni3,add; carry\n",
        "item,text,skills\ni1,One,['add']\ni2,Two,['carry']\ni3,Three,\"['add', 'carry']\"\n",
        "item,skill 1,skill 2\ni1,add,\ni2,carry,\ni3,add,carry\n",
        "item,attribute,needed\ni1,add,1\ni1,carry,0\ni2,carry,1\ni3,add,1\ni3,carry,1\n",
        {"items": {"i1": ["add"], "i2": ["carry"], "i3": ["add", "carry"]}},
        [{"item": "i1", "kc": ["add"]}, {"item": "i2", "kc": ["carry"]}, {"item": "i3", "kc": ["add", "carry"]}],
        "skill,i1,i2,i3\nadd,1,0,1\ncarry,0,1,1\n",
        workbook(q=[["item", "add", "carry"], ["i1", 1, 0], ["i2", 0, 1], ["i3", True, "1"]]),
    ],
)
def test_item_level_forms(source):
    assert q_matrix(source) == ITEMS


@pytest.mark.parametrize(
    "source",
    [
        STEPS.to_dict(),
        "item,category,add,carry\ni1,1,1,0\nsum,1,1,0\nsum,2,0,1\n",
        "Item,Cat,add,carry\ni1,1,1,0\nsum,2,0,1\nsum,1,1,0\n",
        "item,step,add,carry\ni1,1,1,0\nsum,1,1,0\n,2,0,1\n",
    ],
)
def test_category_level_forms(source):
    assert q_matrix(source) == STEPS


@pytest.mark.parametrize("source", [np.array([[1, 0], [1, 1]]), [[1, 0], [1, 1]], "1,0\n1,1\n"])
def test_names_are_made_up(source):
    assert q_matrix(source) == QMatrix(("a1", "a2"), {"item1": (1,), "item2": (3,)})


def test_a_stored_json_q_matrix_declares_what_the_file_did():
    written = {"attributes": ["add", "carry"], "items": {"i1": [1, 0], "i2": [[1, 0], [0, 1]]}}
    table = Table.from_bytes(read_table(upload(json.dumps(written))).to_bytes())
    assert read("i1,i2\n0,0\n1,1\n2,0\n", table).q_matrix.items == {"i1": (1, 1), "i2": (1, 2)}


@pytest.mark.parametrize(
    ("source", "words"),
    [
        (PLAIN.replace("i2,0,1", "i2,0,0"), ["'i2'", "zeros"]),
        ("item,add,carry\ni1,1,0\n", ["No item measures", "'carry'"]),
        (PLAIN.replace("i2,0,1", "i2,0,9"), ["'i2'", "'9'", "'carry'"]),
        (PLAIN.replace("i2,0,1", "i2,,1"), ["'i2'", "nothing", "'add'"]),
        (PLAIN.replace("i2", "i1"), ["'i1'", "twice", "category"]),
        (PLAIN.replace("carry", "add"), ["'add'", "twice"]),
        ("item,category,a\ni1,1,1\ni1,3,1\n", ["'i1'", "1 to 2"]),
        ({"attributes": ["a", "b"], "items": {"i1": [1]}}, ["'i1'", "2 zeros and ones"]),
        ({"attributes": ["a"], "items": {"i1": [[1], [0]]}}, ["Step 2", "'i1'"]),
        ({"attributes": ["a"], "items": {}}, ["empty"]),
        ("item,topic\ni1,Adding\ni2,Carrying\n", ["no column of 0s and 1s", "'topic'"]),
        ("item,add\n", ["no rows"]),
        ({"attributes": ["add"], "items": {"i1": ["carry"]}}, ["'carry'", "not among"]),
        ({**Q, "extra": 1}, ["'extra'"]),
        (7, ["is written"]),
    ],
)
def test_faults_are_named(source, words):
    with refusal(*words) as raised:
        q_matrix(source)
    assert raised.value.field == "q_matrix"


@pytest.mark.parametrize(
    "source", [np.eye(1001), {"items": {"i1": [1] * 1001}}, pd.DataFrame({"item": "i1", "skill": range(2, 1003)})]
)
def test_too_many_attributes_are_refused_with_the_limit(source):
    with refusal("1,001 attributes", "limit is 1,000", error=LimitError):
        q_matrix(source)


def test_a_curriculum_is_written_by_names_and_read_back_whole():
    attributes = ["1", "x", "add, carry", "NA", *(f"s{k}" for k in range(96))]
    items = {f"i{k}": [name] for k, name in reversed(list(enumerate(attributes)))}
    items |= {"both": ["1", "x"], "hard": {"x": 1, "s95": 3}, "graded": [["NA"], {"1": 2}]}
    read = q_matrix({"attributes": attributes, "items": items})
    assert (read.items["i3"], read.items["hard"], read.items["graded"]) == ((8,), (2 + 2**99,), (8, 1))
    assert read.needed_levels == {"hard": ((1, 3),), "graded": ((1,), (2,))}
    assert read.to_short_dict() == {"attributes": attributes, "items": items}
    stored = Table.from_bytes(read_table(upload(json.dumps(read.to_dict()))).to_bytes())
    assert q_matrix(read.to_dict()) == q_matrix(stored) == read


def test_a_long_table_may_give_levels_and_a_skills_id_beside_its_name():
    rows = "i1,7,add,1\ni2,7,add,2\ni2,9,carry,2\ni3,9,carry,2\ni4,7,add,2\n"
    read = q_matrix("problem_id,skill_id,skill_name,needed_level\n" + rows)
    assert (read.attributes, read.items["i2"], read.needs("i2")) == (("add", "carry"), (3,), ((2, 2),))
    assert q_matrix("problem_id,skill_id,skill_name,grade\n" + rows.replace("carry", "add")).attributes == ("7", "9")
    with refusal("'i1'", "two levels"):
        q_matrix("item,attribute,needed_level\ni1,add,1\ni1,add,2\n")


def test_top_scores_are_declared_without_responses():
    declared = declare_top_scores(ITEMS, {"lowest_score": 1, "top_score": {"i2": 3}})
    assert declared.items == {"i1": (1,), "i2": (2, 2), "i3": (3,)}


def test_a_stored_model_may_have_an_attribute_that_no_item_measures():
    written = {"attributes": ["a", "b"], "items": {"i1": [1, 0]}}
    assert read_q_matrix(written, all_measured=False) == QMatrix(("a", "b"), {"i1": (1,)})


def test_a_frames_index_of_numbers_names_the_items_if_the_responses_use_them():
    frame = pd.DataFrame({"a": [1, 1, 0], "b": [1, 0, 1]}, index=[103, 101, 102])
    assert read("id,101,102,103\np,1,0,0\n", frame).q_matrix.items == {"103": (3,), "101": (1,), "102": (2,)}
    assert read("id,x,y,z\np,1,0,0\n", frame).q_matrix.items == {"x": (3,), "y": (1,), "z": (2,)}


def test_row_numbers_are_ignored_and_n_is_no():
    sample = read("id,i1,i2,i3\np,1,0,0\n", "No,Item,a,b\n1,i1,Y,N\n2,i2,N,Y\n3,i3,Y,Y\n")
    assert sample.q_matrix.items == {"i1": (1,), "i2": (2,), "i3": (3,)} and "'No'" in sample.warnings[0]


def test_attributes_that_the_same_items_need_are_named():
    (warning,) = read("id,i1,i2\np,1,0\n", "item,a,b,c\ni1,1,0,1\ni2,0,1,0\n").warnings
    assert "'a', 'c'" in warning


@pytest.mark.parametrize(
    "cells",
    [
        *(("add", "carry", both) for both in ("add + carry", "add/carry", "add and carry", "Add; Carry", "add\ncarry")),
        ("A1", "A2", "A1 A2"),
        ("10", "01", "11"),
        ("[1, 0]", "[0, 1]", "[1, 1]"),
    ],
)
def test_an_item_with_two_attributes_makes_no_third(cells):
    text = "item,attributes\n" + "".join(f'i{j},"{cell}"\n' for j, cell in enumerate(cells, 1))
    assert list(read(CLEAN, text).q_matrix.items.values()) == [(1,), (2,), (3,)]


def test_an_attributes_name_may_have_several_words():
    text = "item,attributes\ni1,fractions\ni2,adding fractions\ni3,ratio and rate\n"
    assert read(CLEAN, text).q_matrix.attributes == ("fractions", "adding fractions", "ratio and rate")


@pytest.mark.parametrize(("title", "labels"), [("categ", "123"), ("choice", "ABC")])
def test_a_column_that_was_meant_as_option_is_pointed_out(title, labels):
    hint = f"column {title!r} names an item's options, call it `option`"
    rows = "i1,{},0,0\ni1,{},1,0\ni1,{},1,1\n".format(*labels)
    with refusal(hint):
        read_q_matrix(upload(f"item,{title},add,carry\n{rows}"))
    listed = "item,{},attributes\ni1,{},add\ni1,{},carry\ni2,{},add\ni3,{},carry\n".format(title, *labels, labels[0])
    assert any(hint in warning for warning in read(CLEAN, listed).warnings)


def test_a_range_of_scores_is_refused_for_an_item_with_options():
    options = {"options": {"1": [0, 0], "2": [1, 0], "3": [1, 1]}}
    mixed = {"attributes": ["add", "carry"], "items": {"i1": options, "i2": [0, 1]}}
    responses = "id,i1,i2\np1,1,1\np2,2,2\np3,3,2\n"
    for settings in ({"lowest_score": {"i1": 1}}, {"top_score": {"i1": 3}}):
        with refusal(f"`read.{min(settings)}` cannot apply to item 'i1'"):
            read(responses, mixed, **settings)
    with refusal("`read.lowest_score` cannot apply to item 'i1'"):
        read(responses, mixed | {"items": {"i1": options}}, lowest_score=1)
    sample = read(responses, mixed, lowest_score=1, top_score={"i1": 2, "i2": 2})
    assert sample.responses.answers.dense().tolist() == [[0, 0], [1, 1], [2, 1]]
