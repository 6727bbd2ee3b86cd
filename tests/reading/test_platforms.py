"""Qualtrics, Moodle and Canvas exports."""

import io
import json

import pandas as pd
import pytest

import cogdx
from cogdx.io.reading import Table, read_table
from tests.reading.helpers import read, refusal, scores, upload
from tests.shared import shared_path

Q = {"attributes": ["a"], "items": {"Q1": [1], "Q2": [1]}}
MOODLE = """Surname,First name,Email address,State,Started on,Time taken,Grade/2.00,Q. 1 /0.50,Q. 2 /1.50
Lee,Ann,ann@example.org,Finished,2 March 2026  9:00 AM,4 mins 5 secs,0.50,0.50,-
Roy,Bo,bo@example.org,In progress,2 March 2026  9:00 AM,-,-,0.50,-
Diaz,Cy,cy@example.org,Finished,2 March 2026  9:00 AM,9 mins,Not yet graded,-0.10,Requires grading
Wu,Di,di@example.org,Finished,2 March 2026  9:00 AM,1 hour 2 mins,1.50,0.00,1.50
Overall average,,,,,,1.00,0.25,0.75
"""
CANVAS = """name,id,submitted,attempt,11: Why?,1.0,12: How?,2.0,n correct,n incorrect,score
Ann,1,2026-03-02 09:14:05 UTC,1,Because,1.0,,0.0,1,1,1.0
Bo,2,2026-03-02 09:14:05 UTC,1,,,So,2.0,1,1,2.0
Cy,3,2026-03-02 09:14:05 UTC,1,,,So,2.0,1,0,2.0
"""
QUALTRICS = """Status,Finished,ResponseId,Q1,Q2
Response Type,Finished,Response ID,First?,Second?
"{""ImportId"":""status""}",{},{},{},{}
IP Address,True,R_1,Ten,Two
Survey Preview,True,R_2,Ten,Two
IP Address,False,R_3,Ten,
IP Address,True,R_4,None,
"""


@pytest.mark.parametrize("name", ["long", "moodle", "canvas", "qualtrics"])
@pytest.mark.parametrize("source", ["file", "dataset", "frame"])
def test_every_export_gives_the_fit_of_the_clean_file(name, source):
    folder = shared_path("exports")
    path = folder / f"{name}.csv"
    responses = {
        "file": lambda: path,
        "dataset": lambda: Table.from_bytes(read_table(upload(path.read_bytes())).to_bytes()),
        "frame": lambda: pd.read_csv(path),
    }[source]()
    spec = json.loads((folder / "qualtrics-spec.json").read_text()) if name == "qualtrics" else {}
    q_matrix = folder / ("canvas-q.csv" if name == "canvas" else "q.csv")
    fit = cogdx.fit(responses, q_matrix, model={"rule": "dina"}, report=[], **spec).to_dict()
    clean = cogdx.fit(folder / "clean.csv", folder / "q.csv", model={"rule": "dina"}, report=[]).to_dict()
    assert fit["persons"] == 397
    assert fit["fit"]["deviance"] == pytest.approx(clean["fit"]["deviance"], abs=1e-6)
    assert fit["profiles"] == pytest.approx(clean["profiles"], abs=1e-8)
    if name == "qualtrics":
        assert fit["reading"]["rows"] == 560
        assert fit["reading"]["dropped"] == {"too_short": 70, "too_long": 50, "repeated": 43}


def test_moodle():
    sample = read(MOODLE, Q)
    assert sample.responses.answers.dense().tolist() == [[1, 0], [0, -1], [0, 1]]
    assert sample.responses.persons == ["ann@example.org", "cy@example.org", "di@example.org"]
    assert sample.reading.dropped == {"unfinished": 1, "summary": 1}
    assert scores(MOODLE, Q, blank="missing", seconds=[0, 245]) == [[1, -1]]


@pytest.mark.parametrize("kept", [slice(None, None, -1), [2, 6, 7, 8]])
def test_moodle_with_columns_moved_or_deleted(kept):
    frame = pd.read_csv(io.StringIO(MOODLE.replace("Overall average,,", ",,Overall average")), dtype=str)
    assert scores(frame.iloc[:, kept].to_csv(index=False), Q) == scores(MOODLE, Q)


def test_moodle_in_another_language():
    text = (
        "Nachname;Vorname;E-Mail-Adresse;Status;Bewertung/2,00;F 1 /1,00;F 2 /1,00\n"
        "Lee;Ann;ann@example.org;Beendet;1,00;1,00;-\nRoy;Bo;bo@example.org;In Bearbeitung;-;-;-\n"
        "Gesamtdurchschnitt;;;;1,00;1,00;0,00\n"
    )
    responses = read(text, Q).responses
    assert (responses.persons, responses.answers.dense().tolist()) == (["ann@example.org"], [[1, 0]])


def test_a_partial_moodle_mark_needs_a_rule_or_a_step():
    text = MOODLE.replace("0.00,1.50", "0.33,1.50")
    with refusal("di@example.org", "'0.33'", "'Q1'", "read.partial_marks"):
        read(text, Q)
    assert scores(text, Q, partial_marks="down")[2] == [0, 1]
    assert [row[0] for row in scores(text, Q, top_score={"Q1": 3})] == [3, 0, 2]


def test_canvas_tells_a_skipped_question_from_one_that_was_not_drawn():
    assert scores(CANVAS, {"attributes": ["a"], "items": {"11": [1], "12": [1]}}) == [[1, 0], [0, 1], [-1, 1]]


def test_qualtrics_with_choice_text():
    sample = read(QUALTRICS, Q, key={"Q1": "ten", "Q2": "Two"}, blank="missing")
    assert (sample.responses.persons, sample.responses.answers.dense().tolist()) == (["R_1", "R_4"], [[1, 1], [0, -1]])
    assert sample.reading.dropped == {"preview": 1, "unfinished": 1}
    with refusal("read.key"):
        read(QUALTRICS, Q)


def test_a_moodle_average_with_feedback_in_another_language():
    text = (
        "Nom;Prénom;Courriel;État;Commencé;Durée;Note/2,00;Feedback;Q. 1 /1,00;Q. 2 /1,00\n"
        "Lee;Ann;ann@example.org;Terminée;hier;4 min;1,00;Bien;1,00;-\nMoyenne globale;;;;;;1,00;Bien;1,00;0,00\n"
    )
    assert scores(text, Q) == [[1, 0]]


def test_canvas_in_another_language_lists_the_latest_attempt_first_and_leaves_undrawn_questions_blank():
    text = (
        "Name,ID,Abgegeben,Versuch,11: Warum?,1.0,12: Wie?,1.0,Anz. richtig,Anz. falsch,Punkte\n"
        "Ann,1,2026-03-03 09:14:05 UTC,2,Darum,1.0,,,1,0,1.0\nAnn,1,2026-03-02 09:14:05 UTC,1,,,,0.0,0,1,0.0\n"
    )
    q_matrix = {"attributes": ["a"], "items": {"11": [1], "12": [1]}}
    assert scores(text, q_matrix, repeats="first") == [[-1, 0]]
    assert scores(text, q_matrix, repeats="last") == [[1, -1]]


def test_moodle_in_another_language_tells_an_attempt_that_awaits_grading_from_an_essay_that_does():
    text = (
        "Nachname;Vorname;E-Mail-Adresse;Status;Bewertung/2,00;Teil 1/1,00;F 1 /1,00;F 2 /1,00\n"
        "Lee;Ann;ann@example.org;Beendet;Bisher nicht bewertet;1,00;1,00;Bewertung notwendig\n"
        "Roy;Bo;bo@example.org;Abgegeben;Bewertung läuft;-;-;-\n"
    )
    sample = read(text, Q)
    assert (sample.responses.answers.dense().tolist(), sample.reading.dropped) == ([[1, -1]], {"unfinished": 1})


def test_canvas_finds_the_ungraded_essay_or_says_that_it_cannot():
    q_matrix = {"attributes": ["a"], "items": {"11": [1], "12": [1]}}
    text = "name,id,submitted,11: Which?,1.0,12: Why?,1.0,n correct,n incorrect,score\nAnn,1,today,x,0.0,So,0.0,1,1,0\n"
    with refusal("'1'", "ungraded", "not which"):
        read(text, q_matrix)
    # Bo's zero is counted as wrong, so 11 is no essay.
    sample = read(text + "Bo,2,today,y,0.0,As,1.0,1,1,1\n", q_matrix)
    assert sample.responses.answers.dense().tolist() == [[0, -1], [0, 1]] and "1 zeros" in sample.warnings[0]
    assert scores(pd.read_csv(io.StringIO(text)).drop(columns="n correct"), q_matrix) == [[0, 0]]


def test_new_quizzes_follow_each_items_id_and_leave_ungraded_answers_missing():
    block = "ItemID,ItemType,Text,EarnedPoints,Status"
    text = (
        f"Name,ID,Submitted,{block},{block}\nAnn,1,today,11,choice,x,2.0,Graded,12,essay,So,0.0,Not Graded\n"
        "Bo,2,today,12,essay,As,1.0,Graded,11,choice,,,Not Attempted\n"
    )
    for source in (text, pd.read_csv(io.StringIO(text))):
        assert scores(source, {"attributes": ["a"], "items": {"11": [1], "12": [1]}}) == [[1, -1], [0, 1]]


def test_blackboard_with_a_row_for_each_person_and_questions_in_any_order():
    titles = ("Question ID", "Question", "Answer", "Possible Points", "Auto Score", "Manual Score")
    text = "Username,Last Name," + ",".join(f"{title} {n}" for n in (1, 2) for title in titles) + "\n"
    text += "ann,Lee,Question ID 1,Q1,3,5,0,5,Question ID 2,Q2,So,10,,\n"
    text += "bo,Roy,Question ID 1,Q2,As,10,,10,Question ID 2,Q1,1,5,0,\n"
    sample = read(text, Q)
    assert (sample.responses.persons, sample.responses.answers.dense().tolist()) == (["ann", "bo"], [[1, -1], [0, 1]])


@pytest.mark.parametrize(("points", "feedback"), [("Points - ", "Feedback - "), ("Puntos: ", "Comentarios: ")])
def test_microsoft_forms(points, feedback):
    text = "ID,Start time,Completion time,Email,Name,Total points,"
    text += ",".join(before + item for item in ("Q1", "Q2", "Student ID") for before in ("", points, feedback))
    text += "\n1,t,t,a@example.org,A,2,0,2,,1,0,,s1,,\n2,t,t,b@example.org,B,0,1,0,,3,,,s2,,\n"
    sample = read(text, Q)
    assert (sample.responses.persons, sample.responses.answers.dense().tolist()) == (["s1", "s2"], [[1, 0], [0, -1]])
    assert scores(text, Q, key={"Q1": 1, "Q2": 1}) == [[0, 1], [1, 0]]
    text = text.replace("Student ID", "Class")
    assert read(text, Q).responses.persons == ["a@example.org", "b@example.org"]
    assert read(text.replace("a@example.org", "anonymous"), Q).responses.persons == ["1", "2"]


def test_google_forms_in_another_language_with_an_ungraded_answer():
    text = "Zeitstempel,Nutzername,Q1,Q1 [Punktzahl],Q1 [Feedback],Q2,Q2 [Punktzahl],Q2 [Feedback]\n"
    text += "t,a@example.org,0,2.00 / 2,,So,-- / 3,\nt,b@example.org,1,0.00 / 2,,As,3.00 / 3,\n"
    assert scores(text, Q) == scores(pd.read_csv(io.StringIO(text)).iloc[:, ::-1], Q) == [[1, -1], [0, 1]]


@pytest.mark.parametrize("status", [0, 1, 2, 4, 8, 9, 12, 16, 17, 32, 40, 48])
def test_qualtrics_keeps_only_real_responses(status):
    text = f"Status,Finished,ResponseId,Q1,Q2\n0,1,R_1,1,0\n{status},1,R_2,0,1\n"
    assert len(scores(text, Q)) == 1 + (status in (0, 4, 16, 32, 48))
