"""Rows that are no person's, and columns that could be taken for one another."""

import io

import pandas as pd
import pytest

from cogdx import LimitError
from cogdx.io.reading import preview, read_table
from tests.reading.helpers import Q, read, refusal, scores, upload, workbook

SCORES = [[1, 0, 1], [0, 1, 1], [1, 1, 0], [0, 0, 0], [1, 0, 0], [0, 1, 0]]
IDS = [f"s{n}" for n in range(6)]
KEY = dict.fromkeys(Q["items"], "B")


def wide(cell=str, ids=IDS, top="", foot=""):
    rows = "".join(f"{id},{','.join(map(cell, row))}\n" for id, row in zip(ids, SCORES, strict=True))
    return f"id,i1,i2,i3\n{top}{rows}{foot}"


def long(**columns):
    """Each column is a function of the row's number, the person, the item and the score."""
    answers = [
        (person, f"i{j + 1}", score) for person, row in zip(IDS, SCORES, strict=True) for j, score in enumerate(row)
    ]
    columns = {"student_id": PERSON, "item": ITEM} | columns
    made = {name: [each(n, *answer) for n, answer in enumerate(answers)] for name, each in columns.items() if each}
    return pd.DataFrame(made).to_csv(index=False)


ROW, PERSON, ITEM, SCORE = (lambda *cells, k=k: cells[k] for k in range(4))


def CHOICE(n, person, item, score):
    return 2 if score else n % 2


@pytest.mark.parametrize("place", ["top", "foot"])
@pytest.mark.parametrize(
    "label",
    [
        "KEY",
        "Answer key",
        "Correct answer:",
        "Lösung",
        "Clave",
        "Corrigé",
        "Gabarito",
        "KEY1",
        "Key (form A)",
        "Teacher key",
        "Respuesta correcta",
        "正解",
    ],
)
def test_a_key_is_no_person(label, place):
    sample = read(wide("CB".__getitem__, **{place: f"{label},B,B,B\n"}), key=KEY)
    assert (sample.responses.answers.dense().tolist(), sample.reading.dropped) == (SCORES, {"summary": 1})


@pytest.mark.parametrize("source", [str, lambda text: pd.read_csv(io.StringIO(text))])
@pytest.mark.parametrize("place", ["top", "foot"])
@pytest.mark.parametrize("row", ["Points Possible,1,1,1", "Max,1,1,1", "Out of,2,2,2", "Question,1,2,3", "Total,3,3,2"])
def test_full_marks_and_labels_are_no_person(row, place, source):
    sample = read(source(wide(**{place: row + "\n"})))
    assert (sample.responses.persons, sample.reading.dropped) == (IDS, {"summary": 1})


@pytest.mark.parametrize("id", ["", "0000"])
def test_a_key_may_be_labelled_in_a_column_of_names(id):
    text = f"id,name,i1,i2,i3\n{id},ANSWER KEY,B,B,B\n1,Key,B,C,B\n2,Lee,C,C,B\n"
    assert scores(text, key=KEY) == [[1, 0, 1], [0, 0, 1]]


def test_a_key_in_a_long_file_is_no_person():
    assert scores(long(score=SCORE) + "KEY,i1,1\nKEY,i2,1\nKEY,i3,1\n") == SCORES


def test_a_second_row_of_labels_is_no_person():
    assert scores(wide("CB".__getitem__, top="Student ID,Sum?,Carry?,Both?\n"), key=KEY) == SCORES


@pytest.mark.parametrize("row", ["Oikeat,B,B,B\n", "Oppilas,Summa?,Muisti?,Kumpikin?\n"])
@pytest.mark.parametrize("place", ["top", "foot"])
def test_such_a_row_in_an_unknown_language_is_named(row, place):
    with refusal(row.split(",")[0], "looks like a key"):
        read(wide("CB".__getitem__, **{place: row}), key=KEY)


def test_max_and_nan_may_be_pupils():
    ids = ["Max", "Nan", "Mark", "Sum", "SD", "Min"]
    assert read(wide(ids=ids)).responses.persons == ids
    with refusal("'Max'", "may be a person"):
        read(wide(ids=["Al", *ids[1:]], top="Max,1,1,1\n"))


@pytest.mark.parametrize("blank", ["NA", "N/A", "NaN", "null", ".", "-"])
def test_a_blank_id_is_refused_in_a_file_and_kept_in_json(blank):
    with refusal("no id", repr(blank)):
        read(wide(ids=[blank, blank, *IDS[2:]]), repeats="first")
    assert read({"persons": [blank], "scores": [[1, 0, 1]]}).responses.persons == [blank]


@pytest.mark.parametrize(
    "columns",
    [
        {"answer": CHOICE, "Points earned": SCORE},
        {"response": CHOICE, "correct": lambda *_: 2, "grade": SCORE},
        {"points": lambda *_: 1, "score": SCORE},
        {"score": lambda n, *_: sum(SCORES[n // 3]), "resp": SCORE},
        {"score": SCORE, "is_correct": lambda *cells: bool(cells[3])},
        {"id": ROW, "score": SCORE},
        {"id": lambda n, *_: 900 + n // 3, "score": SCORE},
        {"id": ROW, "student_id": None, "username": PERSON, "score": SCORE},
        {"item": None, "problem_id": ITEM, "correct": SCORE},
        {"item": None, "task": ITEM, "is_correct": SCORE},
        {"item": None, "Aufgabe": ITEM, "score": SCORE},
        {"item": lambda n, *_: n % 3, "question": ITEM, "score": SCORE},
    ],
)
def test_a_long_files_columns_are_taken_where_the_data_make_them_plain(columns):
    responses = read(long(**columns)).responses
    assert (responses.persons, responses.answers.dense().tolist()) == (IDS, SCORES)


@pytest.mark.parametrize(
    ("columns", "setting"),
    [
        ({"resp": CHOICE, "score": SCORE}, "score"),
        ({"response": CHOICE, "oikein": SCORE}, "score"),
        ({"id": lambda n, *_: n % 4, "student_id": PERSON}, "id"),
    ],
)
def test_two_columns_that_could_be_meant_are_both_named(columns, setting):
    text = long(**({"score": SCORE} if setting == "id" else {}), **columns)
    with refusal(*map(repr, columns), f"read.{setting}"):
        read(text)
    assert scores(text, **{setting: list(columns)[1]}) == SCORES
    assert preview(upload(text)).layout == "long"


def test_a_long_file_with_no_known_column_of_scores_says_so():
    with refusal("read.score", "'erreicht'"):
        read(long(erreicht=SCORE))


def test_ids_in_a_wide_file():
    text = "id,student_id,i1,i2,i3\n1,a,1,0,1\n2,b,0,1,0\n"
    assert read(text).responses.persons == ["a", "b"]
    assert preview(upload(text)).id == "student_id"
    repeated = read_table(upload(text + "3,a,1,1,1\n"))
    with refusal("'student_id' or 'id'", "read.id"):
        read(repeated, repeats="first")
    assert (preview(repeated).id, preview(repeated, read={"id": "id"}).id) == (None, "id")
    assert preview(upload("i1,i2\n1,0\n")).id is None


@pytest.mark.parametrize("pattern", ["{}_score", "Points - {}", "{} (correct)"])
def test_a_mark_beside_its_answer_in_a_wide_file(pattern):
    marks = pd.DataFrame(SCORES, IDS, list(KEY))
    text = (2 - marks).join(marks.rename(columns=pattern.format)).to_csv()
    assert scores(text) == scores(text, key=dict.fromkeys(KEY, 1)) == SCORES


def test_items_in_rows():
    frame = pd.DataFrame(SCORES, IDS, list(KEY)).T
    rows = [
        ["Aufgabe", "Max", *IDS],
        *([item, 1, *row] for item, row in zip(KEY, frame.to_numpy().tolist(), strict=True)),
    ]
    for source in (frame, frame.to_csv(), workbook(sheet=rows)):
        sample = read(source)
        assert (sample.responses.persons, sample.responses.answers.dense().tolist()) == (IDS, SCORES)


def test_row_numbers_are_not_taken_for_items_that_are_named_by_numbers():
    with refusal("responses lack"):
        read("nr,a,b,c\n1,1,0,1\n2,0,1,1\n3,0,0,1\n", "item,x\n1,1\n2,1\n3,1\n")


@pytest.mark.parametrize("items", [3, 18])
def test_swapped_files_are_called_so(items):
    responses = pd.DataFrame([[1] * items, [0] * items], ["a", "b"]).add_prefix("i").rename_axis("id").to_csv()
    q_matrix = "item,add\n" + "".join(f"i{j},1\n" for j in range(items))
    with refusal("swapped"):
        read(q_matrix, responses)
    with refusal("as a Q-matrix has"):
        read(q_matrix, q_matrix)


@pytest.mark.parametrize(
    "dates",
    [
        ("1 de abril de 2026 09:00", "9 de marzo de 2026 09:00"),
        ("Montag, 6. April 2026, 09:00", "Montag, 9. März 2026, 09:00"),
        ("1 avril 2026 09:00", "9 février 2026 09:00"),
        ("2026/03/04 1:10:00 PM GMT+1", "2026/03/04 9:10:00 AM GMT+1"),
    ],
)
def test_attempts_are_ordered_by_a_date_of_any_name(dates):
    text = 'id;born;wann;i1;i2;i3\na;2010-01-02;"{}";1;1;1\na;2010-01-02;"{}";0;0;1\n'.format(*dates)
    assert scores(text, repeats="first") == [[0, 0, 1]]


@pytest.mark.parametrize("date", ["{} Mart 2026 09:00", "2026年03月0{}日 09:00"])
def test_dates_that_cannot_be_read_do_not_leave_it_to_the_order_of_rows(date):
    with refusal("'wann'", "read.order"):
        read(f"id,wann,i1,i2,i3\na,{date.format(9)},1,1,1\na,{date.format(2)},0,0,1\n", repeats="first")


def test_a_duration_is_read_by_its_whole_unit_or_refused():
    text = "id,time,i1,i2,i3\na,{},1,0,1\n"
    for written in ("12 dakika", "11 minutos 60 segundos", "0,2 Stunden", "12m 0s"):
        assert scores(text.format(f'"{written}"'), seconds=[720, 720]) == [[1, 0, 1]]
    with refusal("'12 sati'", "not a time"):
        read(text.format("12 sati"), seconds=[0, None])


def test_frequencies():
    text = "n,g,i1,i2,i3\n2,x,1,0,1\n0,x,0,0,0\n1,y,0,1,1\n"
    responses = read(text, frequency="n", group="g").responses
    assert responses.persons == ["row1#1", "row1#2", "row3#1"] and responses.weights is None
    assert (responses.answers.dense().tolist(), responses.groups.tolist()) == (
        [[1, 0, 1], [1, 0, 1], [0, 1, 1]],
        [0, 0, 1],
    )
    assert read(text.replace("g", "id").replace("0,x", "0,z"), frequency="n").responses.persons == responses.persons
    with refusal("'row1'", "whole number"):
        read(text.replace("2,x", "2.5,x"), frequency="n")
    with refusal("1,000,000", error=LimitError):
        read(text.replace("2,x", "1e12,x"), frequency="n")


@pytest.mark.parametrize(
    "text",
    ["id,w,i1,i2,i3\na,2,1,0,1\nb,1,0,1,1\n", "w,i1,i2,i3\n2,1,0,1\n1,1,0,1\n", "w,i1,i2,i3\n2,1,0,1\n1.5,0,1,1\n"],
)
def test_weights_that_are_not_plainly_counts_pass(text):
    assert read(text, weight="w").responses.weights[0] == 2


NAMES = ["Ann", "Bob", "Cat", "Dan", "Eve", "Fay"]


@pytest.mark.parametrize("name", ["Key", "Max", "Marks", "Count", "Media", "Minmin", "Max (7b)"])
def test_a_pupil_named_like_a_label_stays(name):
    for ids in ([name, *NAMES[1:]], [*NAMES[:5], name]):
        assert read(wide(ids=ids)).responses.persons == ids
        assert scores(wide("CB".__getitem__, ids), key=KEY) == SCORES
        assert scores(wide(ids=ids).replace("id,", "surname,")) == SCORES
    perfect = wide(ids=[*NAMES[:3], name, *NAMES[4:]]).replace("0,0,0", "1,1,1")
    assert read(perfect).responses.persons[3] == name


def test_a_perfect_first_pupil_stays_among_usernames_with_digits():
    assert len(scores(wide(ids=["al2", "bob", "cathy1", "dan99", "eve3", "fay"], top="jsmith,1,1,1\n"))) == 7


@pytest.mark.parametrize("label", ["Highest possible", "Total marks available", "Marks out of", "Cevap Anahtar\u0131"])
def test_a_label_of_several_words_is_no_person_among_names(label):
    assert scores(wide(ids=NAMES, top=f"{label},1,1,1\n")) == SCORES


@pytest.mark.parametrize(
    ("ids", "top"),
    [
        (NAMES, "Key,B,B,B"),
        (IDS, "0000,B,B,B"),
        (IDS, "Oikeat,B,B,B\nMaksimi,B,B,B"),
        (NAMES, "Aihe,Summa,Muisti,Kaikki"),
    ],
)
def test_a_first_row_that_may_be_a_key_or_labels_is_named(ids, top):
    with refusal(top.split(",")[0], "looks like a key"):
        read(wide("CB".__getitem__, ids, top + "\n"), key=KEY)


@pytest.mark.parametrize("nobody", ["na", "n.a.", "?", "anonymous", "Unknown", "-99"])
def test_strangers_under_one_placeholder_are_not_repeats(nobody):
    with refusal(repr(nobody), "names nobody"):
        read(wide(ids=[nobody, nobody, *IDS[2:]]), repeats="first")
    assert len(scores(wide(ids=["Na", "Na", *NAMES[2:]]), repeats="first")) == 5


def test_a_row_number_does_not_win_over_persons_under_any_name():
    text = long(id=ROW, student_id=None, account=PERSON, score=SCORE)
    with refusal("'id' or 'account'"):
        read(text)
    assert scores(text, id="account") == SCORES
    attempts = "id,Student No,i1,i2,i3\n" + "".join(f"{n},s{n % 5},1,0,1\n" for n in range(6))
    with refusal("'id' or 'Student No'"):
        read(attempts, repeats="first")
    assert read(attempts.replace("5,s0", "5,s5")).reading.id == "id"
    assert read(attempts.replace("Student No", "Student name")).reading.id == "id"  # Namesakes are no repeats.


def test_true_or_false_answers_are_not_taken_for_their_marks():
    def answer(n, person, item, score):
        return score ^ (item == "i2")

    assert scores(long(response=answer, right=SCORE)) == SCORES
    with refusal("'response' or 'oikein'"):
        read(long(response=answer, oikein=SCORE))
    with refusal("'correct' or 'response'"):
        read(long(response=answer, correct=lambda n, person, item, score: int(item != "i2")))


@pytest.mark.parametrize("save", [{"orient": "records"}, {"orient": "records", "lines": True}])
def test_a_key_among_json_records_is_no_person(save):
    def saved(**rows):
        return pd.read_csv(io.StringIO(wide("CB".__getitem__, **rows))).to_json(**save)

    sample = read(saved(top="KEY,B,B,B\n"), key=KEY)
    assert (sample.responses.answers.dense().tolist(), sample.reading.dropped) == (SCORES, {"summary": 1})
    with refusal("'Oikeat'", "looks like a key"):
        read(saved(foot="Oikeat,B,B,B\n"), key=KEY)
    with refusal("no id"):
        read(saved(top=",B,B,B\n"), key=KEY)
    assert len(scores(saved(top="s9,B,B,B\n"), key=KEY)) == 7


def test_every_row_of_the_json_form_is_a_persons():
    assert read({"persons": ["KEY", *IDS], "scores": [[1, 1, 1], *SCORES]}).responses.persons[0] == "KEY"


@pytest.mark.parametrize(("place", "row"), [("top", "'row1'"), ("foot", "'row7'")])
@pytest.mark.parametrize(("ids", "label"), [(NAMES, ""), (IDS, ""), (IDS, "Oikeat")])
def test_a_key_with_no_label_is_named_where_the_persons_have_names(ids, label, place, row):
    text = wide("CB".__getitem__, ids, **{place: f"{label},B,B,B\n"})
    with refusal(row, "looks like a key"):
        read(text.replace("id,", "nimi,"), key=KEY)
    with refusal("looks like a key" if label else "no id"):
        read(text, key=KEY)


@pytest.mark.parametrize(
    ("header", "ids", "top"),
    [
        ("nimi", NAMES, "Gus,1,1,1"),
        ("nimi", NAMES, ",1,0,1"),
        ("sex", "fmfmfm", ",1,1,1"),
        ("note", [""] * 6, ",1,1,1"),
    ],
)
def test_a_first_pupil_who_is_perfect_or_unnamed_stays(header, ids, top):
    assert len(scores(wide(ids=ids, top=top + "\n").replace("id,", header + ","))) == 7


def test_a_perfect_key_among_the_names_of_a_long_file_is_named():
    text = long(student_id=lambda n, *_: NAMES[n // 3], score=SCORE)
    with refusal("'Key'", "looks like a key"):
        read(text + "Key,i1,1\nKey,i2,1\nKey,i3,1\n")
    for rows in ("Key,i1,1\nKey,i2,0\nKey,i3,1\n", "Gus,i1,1\nGus,i2,1\nGus,i3,1\n"):
        assert len(scores(text + rows)) == 7


@pytest.mark.parametrize("pattern", ["{}_r", "oikein {}"])
def test_a_mark_of_an_unknown_name_beside_its_answer_is_named(pattern):
    answers = pd.DataFrame([[n % 3, (n + 1) % 3, n // 2 % 3] for n in range(6)], IDS, list(KEY))
    text = answers.join((answers == 1).astype(int).rename(columns=pattern.format)).to_csv()
    with refusal(f"'i1' or '{pattern.format('i1')}'", "read.top_score"):
        read(text)
    assert scores(text, top_score=2) == answers.to_numpy().tolist()
    assert scores(text, key=dict.fromkeys(KEY, 1)) == (answers == 1).to_numpy().tolist()
    for unrelated in (pd.DataFrame([[n % 2] * 3 for n in range(6)], IDS, list(KEY)), answers.clip(upper=1)):
        assert scores(answers.join(unrelated.rename(columns=pattern.format)).to_csv()) == answers.to_numpy().tolist()


def test_a_second_column_of_an_item_that_pandas_renamed_is_pointed_out():
    frame = pd.read_csv(io.StringIO("id,i1,i2,i3,i1\np1,1,0,1,0\np2,0,1,1,1\n"))
    (warning,) = read(frame).warnings
    assert "'i1.1' was not used" in warning


@pytest.mark.parametrize("header", ["key,item,note", "key,item", "key,name", "right,item"])
def test_a_key_may_come_before_its_item(header):
    end = ",checked" * (header.count(",") - 1)
    key = upload(f"{header}\nA,i1{end}\nB,i2{end}\nC,i3{end}\n")
    assert scores("id,i1,i2,i3\np1,A,B,A\np2,B,B,C\n", key=key) == [[1, 1, 0], [0, 1, 1]]
