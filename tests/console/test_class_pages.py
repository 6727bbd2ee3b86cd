"""What the class pages say, against the API and the sheets."""

import io
import json
import re

import numpy as np
import openpyxl
import pandas as pd
import pytest

from cogdx.io.reading import Upload, read_q_matrix
from cogdx.jobs.kinds import KINDS
from cogdx.scoring.profiles import Profiles
from cogdx_service.console import wording
from cogdx_service.console.class_table import ClassTable, Standing
from cogdx_service.console.reading_form import SIDE_BY_SIDE
from tests.console.visitors import Q_MATRIX, RESPONSES, Visitor, class_of, text_of
from tests.live.worlds import draw, form, truth
from tests.service.platforms import Assessment

ODD = ["{=1+1}", "<r><t>x</t></r>", "http://school.example", "007", "@SUM(A1)", "a_x000D_b", "100%"]
NAMES = [*ODD, *(f"Pupil {n}" for n in range(1, 61))]


@pytest.fixture(scope="module")
def visitor(keyless):
    return Visitor(keyless)


@pytest.fixture(scope="module")
def fit(visitor):
    early = "Left early,1,0" + "," * 16
    return visitor.diagnose(f"{class_of(NAMES)}\n{early}", Q_MATRIX.replace("Solving", "=Solving"), name="=Quiz")


def test_the_table_and_the_sheets_agree_and_an_unmet_skill_is_not_called(visitor, fit):
    book = openpyxl.load_workbook(io.BytesIO(visitor.get(f"{fit}/results.xlsx").content))
    results = {name: list(own) for name, *own in book["Results"].iter_rows(min_row=2, values_only=True)}
    assert results["Left early"][2:] == ["Cannot tell"] * 2
    assert [cell.value for cell in book["Chance of mastery"][len(results) + 1]][3:] == [None, None]
    sheets = visitor.get(f"{fit}/sheets").text.split("<article")[1:]
    for own, sheet in zip(results.values(), sheets, strict=True):
        said = re.findall(r"<mark[^>]*>(.*?)</mark>", sheet)
        assert ["Unsure" if "unsure" in each else each for each in said] == own[: len(said)]
        assert len(said) >= 2
    assert "Left early" not in visitor.students(fit, skill=3, show="not_yet")
    assert (
        visitor.students(fit, sort=3, page=2)[-1] == visitor.students(fit, sort=3, down=1, page=2)[-1] == "Left early"
    )


def test_names_stay_text_in_the_workbook(visitor, fit):
    book = openpyxl.load_workbook(io.BytesIO(visitor.get(f"{fit}/results.xlsx").content))
    assert [cell.value for cell in book["Results"]["A"][1 : len(ODD) + 1]] == ODD
    cells = [cell for sheet in book for row in sheet.iter_rows() for cell in row]
    assert {"=Quiz", "=Solving"} <= {cell.value for cell in cells}
    assert not [cell for cell in cells if cell.data_type == "f" or cell.hyperlink]


def test_search_order_and_odd_addresses(visitor, fit):
    assert visitor.students(fit, q="%") == ["100%"]
    assert visitor.students(fit, q="PUPIL", sort="name")[:11] == [f"Pupil {n}" for n in range(1, 12)]
    assert visitor.students(fit, page=99) == [*NAMES[50:], "Left early"]
    assert visitor.students(fit, sort=9, skill=-1, show="x", page="\0", columns=-3, id="x", _method="x") == NAMES[:50]


def test_an_erased_student_is_gone_at_once(keyless, visitor):
    fit = visitor.diagnose(class_of([f"Leaver {n}" for n in range(12)]))
    assert "Leaver 3" in visitor.students(fit)
    assert keyless.delete("/v1/persons/Leaver 3").ok
    assert len(visitor.students(fit)) == 11
    assert visitor.get(f"{fit}/student", params={"who": "Leaver 3"}).status_code == 404
    assert "Read 11 students" in text_of(visitor.send(f"{fit}/again"))


def test_an_erased_student_is_gone_at_once_from_a_page_of_forms(keyless, visitor):
    job = keyless.run("forms", json=KINDS["forms"].example | {"students": ["Mover", "Stayer"]})
    table = f"/work/{job['id']}/tables/assignments.csv"
    assert "Mover" in visitor.get(table).text
    assert keyless.delete("/v1/persons/Mover").ok
    assert "Stayer" in visitor.get(table).text and "Mover" not in visitor.get(table).text


def test_the_grid_does_not_turn_options_into_scores(visitor):
    q_matrix = "item,option,add\n" + "".join(f"Q{j},{n},{int(n == 1)}\n" for j in (1, 2, 3) for n in (0, 1, 2))
    draft = visitor.upload("id,Q1,Q2,Q3\nann,0,1,2\nbo,1,2,0\ncy,2,0,1\n", q_matrix)
    reply = visitor.send(f"{draft}/skills", skill=["add"], tick=["0-0", "1-0", "2-0"])
    assert reply.status_code == 422 and "for each option" in text_of(reply)


def test_an_assessment_with_levels_keeps_them_on_its_sheets_after_a_run(keyless, visitor):
    test = Assessment(keyless, model={"levels": ["Beginning", "Developing", "Secure"]})
    for attempt in (1, 2):
        test.post("/responses", responses=form(draw(truth(), 100, test.rng), "p"), attempt=attempt)
    test.run()
    assert keyless.put(f"{test.path}/live", json={"calibration": 1}).ok
    for page in ("class", "sheets"):
        reply = visitor.get(f"/assessments/{test.name}/{page}")
        assert reply.ok and "Secure" in reply.text, page


def test_a_file_is_kept_until_the_last_work_that_uses_it_is_deleted(keyless, visitor):
    def datasets():
        return {each["id"] for each in keyless.get("/v1/datasets").json()["datasets"]}

    before = datasets()
    fit = visitor.diagnose(class_of(NAMES))
    draft = visitor.path_of(visitor.send(f"{fit}/again"))
    check = visitor.path_of(visitor.send(f"{fit}/further", analysis="validate"))
    visitor.send(f"{fit}/delete")
    assert visitor.get(check).status_code == 404
    assert f"Read {len(NAMES)} students" in text_of(visitor.get(draft))
    visitor.send(f"{draft}/discard")
    assert datasets() == before


def test_saving_the_grid_unchanged_keeps_a_questions_steps(keyless, visitor):
    draft = visitor.upload(RESPONSES)
    page = visitor.get(f"{draft}/skills").text
    ticks = re.findall(r'name="tick" value="([\d-]+)"[^>]* checked', page)
    visitor.send(f"{draft}/skills", skill=re.findall(r'name="skill" value="(\w+)"', page), tick=ticks)
    (saved,) = keyless.sql("SELECT request FROM drafts WHERE id = :id", id=draft[-32:])
    assert json.loads(saved.request)["q_matrix"] == read_q_matrix(Upload("q", Q_MATRIX.encode())).to_short_dict()


def test_a_bad_file_is_refused_in_words(visitor):
    reply = visitor.send("/", {"responses": ("photo.png", b"\x89PNG\r\n\x1a\n\0\0\0")})
    assert reply.status_code == 422 and "`" not in reply.text
    reply = visitor.send("/", {"responses": ("a.csv", RESPONSES), "q_matrix": ("q.csv", "item,a\nQ01,0\n")})
    assert "The skill map could not be read" in reply.text and "Read 1,000 rows" in reply.text


def test_a_level_is_shown_by_its_name_and_its_own_chance():
    chances = np.array([[[0.05, 0.9, 0.05]], [[0.0, 0.1, 0.9]], [[0.7, 0.3, 0.0]], [[0.3, 0.3, 0.4]]])
    answered = np.array([[1], [1], [1], [0]])
    profiles = Profiles(
        ("Reading",), list("abcd"), chances[..., 2], chances.argmax(axis=2).astype(np.int8), answered, answered < 0,
        level_names=(("Beginning", "Developing", "Secure"),), level_probabilities=chances,
    )  # fmt: skip
    table = ClassTable.of([profiles])
    assert table.cells(0, [0]) == [(Standing.NOT_YET, "Developing", pytest.approx(0.9))]
    assert table.cells(3, [0]) == [(Standing.CANNOT_TELL, "Cannot tell", None)]
    assert table.order(0).tolist() == [2, 0, 1, 3]


@pytest.mark.parametrize(
    ("message", "plain"),
    [
        ("An item needs an attribute. Check the Q-matrix.", "A question needs a skill. Check the skill map."),
        ("Person 'item. 1' has two rows. Set `read.repeats` to `first`.", "Student 'item. 1' has two rows."),
        ("Under 80% of calls are right on Missed calls.", "Under 80% of results are right on Missed calls."),
    ],
)
def test_plain_words_leave_the_users_own_alone(message, plain):
    assert wording.plain(message, ["Missed calls"]) == plain


def test_a_column_of_names_is_taken_for_the_students(visitor):
    fit = visitor.diagnose(class_of(NAMES).replace("id,", "Full name,", 1), id="Full name")
    assert visitor.students(fit) == NAMES[:50]
    assert (
        '<option selected value="Full name">'
        in visitor.get(visitor.upload(class_of(NAMES).replace("id,", "Full name,", 1))).text
    )


def test_sittings_are_asked_for_and_then_shown(visitor):
    table = pd.read_csv(io.StringIO(RESPONSES))[:79]
    table = table.assign(id=[f"s{n % 40}" for n in range(79)], term=["Winter"] * 40 + ["Autumn"] * 39)
    draft = visitor.upload(table.to_csv(index=False))
    assert 'name="occasion"' in visitor.get(draft).text.partition("<section")[0]
    assert 'name="occasions"' in visitor.send(draft, name="Year", occasion="term").text.partition("<section")[0]

    fit = visitor.diagnose(table.to_csv(index=False), occasion="term", occasions="Winter, Autumn")
    assert visitor.students(fit) == [f"s{n}" for n in range(40)]
    assert "s0" in visitor.students(fit, sitting=1)
    assert "Over time Skill Winter Autumn" in text_of(visitor.get(f"{fit}/student", params={"who": "s0"}))
    assert "latest sitting: Winter" in text_of(visitor.get(f"{fit}/student", params={"who": "s39"}))


def test_a_suggested_skill_map_leads_to_the_grid(visitor):
    draft = visitor.upload(class_of(map(str, range(300))), q_matrix=None)
    work = visitor.finished(visitor.send(draft, name="No map", step="discover"))
    assert "Name these skills" in visitor.get(work).text
    assert visitor.send(f"{work}/again").text.count(" checked") >= 18


def test_any_job_of_a_program_is_listed_with_its_report(keyless, visitor):
    for verb in ("score", "identify", "generate", "predict", "select"):
        job = keyless.run(KINDS[verb].route, json=KINDS[verb].example)
        assert job["id"] in visitor.get("/work").text
        assert visitor.get(f"/work/{job['id']}").ok and visitor.get(f"/work/{job['id']}/report").ok


def test_an_assessment_with_nobody_in_it_has_empty_pages(keyless, visitor, fit):
    q_matrix = keyless.get(f"/v1/fits/{fit[-32:]}/model").json()["q_matrix"]
    assert keyless.put("/v1/assessments/Empty", json={"q_matrix": q_matrix}).ok
    assert "Add some answers first" in visitor.get("/assessments/Empty").text
    assert keyless.put("/v1/assessments/Empty/live", json={"fit": fit[-32:]}).ok
    assert visitor.students("/assessments/Empty") == []
    for page in ("skills", "sheets", "results.xlsx", "results.csv", "calibrations/1"):
        assert visitor.get(f"/assessments/Empty/{page}").ok, page
    visitor.send("/assessments/Empty/delete")


def test_sittings_side_by_side_become_an_assessment_that_keeps_the_verdict(visitor):
    answers = pd.read_csv(io.StringIO(RESPONSES), index_col=0).head(300)
    wide = answers.add_suffix("_post").join(answers.sort_values("Q01").set_axis(answers.index).add_suffix("_pre"))
    draft = visitor.upload(wide.to_csv())
    assert "side by side, as in Q1_pre" in text_of(visitor.get(draft))
    fit = visitor.finished(visitor.send(draft, name="Twice", step="fit", occasion=SIDE_BY_SIDE))
    (lead,) = [lead for _, lead in wording.VERDICTS.values() if lead in text_of(visitor.get(f"{fit}/class"))]
    made = visitor.send(f"/assessments/{fit[-32:]}/new", name="Twice", attempt="One", held_on="2026-03-02")
    assert lead in text_of(made) and lead != wording.VERDICTS["not_assessed"][1]
    assert "600 attempts" in text_of(visitor.get("/assessments/Twice/calibrations"))
    sheet = text_of(visitor.get("/assessments/Twice/student", params={"who": answers.index[0]}))
    assert sheet.index("pre (2 Mar 2026)") < sheet.rindex("post (2 Mar 2026)")
    earlier = {"files": {"responses": ("post.csv", answers.to_csv())}, "attempt": "post", "held_on": "2026-03-01"}
    assert "Nothing has changed" in text_of(visitor.send("/assessments/Twice/answers", **earlier))
    visitor.send("/assessments/Twice/delete")


def test_another_sheet_and_a_key_can_be_given_afterwards(visitor):
    book, data = openpyxl.Workbook(), io.BytesIO()
    for title, students in [("8A", 9), ("8B", 6)]:
        sheet = book.create_sheet(title)
        for row in [("id", "One", "Two"), *((f"s{n}", "AB"[n % 2], "CD"[n > 2]) for n in range(students))]:
            sheet.append(row)
    book.save(data)
    draft = visitor.upload(data.getvalue(), "item,Adding\nOne,1\nTwo,1\n")
    assert "Choose the file again" in text_of(visitor.send(f"{draft}/files", sheet="8B"))
    files = {"responses": ("year.xlsx", data.getvalue()), "key": ("key.csv", "item,key\nOne,A\nTwo,D\n")}
    assert "Read 6 students and 2 questions" in text_of(visitor.send(f"{draft}/files", files, sheet="8B"))
    assert 'name="key-1" value="D"' in visitor.get(f"{draft}/marking").text
