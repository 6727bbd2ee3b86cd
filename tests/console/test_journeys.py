"""What people come to the console for, in a real browser."""

import io
import re

import openpyxl
import pandas as pd

from tests.console.visitors import Q_MATRIX, Teacher, class_of

NAMES = ["Zoë <b>Bold</b>", "=1+1", "../a/b?c#d", *(f"Pupil {n}" for n in range(4, 29))]


def test_a_class_from_its_file_to_its_sheets_and_its_deletion(teacher):
    teacher.look()
    teacher.drop("Students' answers", "quiz.csv", class_of(NAMES))
    teacher.drop("Skill map", "q.csv", Q_MATRIX)
    teacher.press("Continue")
    assert "Read 28 students and 18 questions, on 4 skills." in teacher.text
    teacher.page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    teacher.look()
    teacher.fill("Name of the test", "Álgebra <i>8B</i>")
    teacher.fill("Date of the test", "2026-03-02")
    teacher.press("Diagnose")
    teacher.arrive_at("class")
    id = teacher.page.url.split("/")[-2]
    verdict = teacher.page.inner_text(".verdict strong")
    assert teacher.students == NAMES
    teacher.look()

    profiles = teacher.api.get(f"/v1/fits/{id}/profiles").json()["profiles"]
    solving = {each["person"]: each["mastery"]["Solving"] for each in profiles}
    teacher.follow("Solving")
    assert teacher.students == sorted(NAMES, key=solving.get)
    teacher.fill("Find a student", "zoe")
    teacher.page.keyboard.press("Enter")
    teacher.arrive_at("class?*q=zoe*")
    assert teacher.students == NAMES[:1]
    teacher.follow("Show everybody")
    teacher.follow(NAMES[2])
    assert teacher.page.inner_text(".sheet h2") == NAMES[2]
    teacher.look()

    teacher.follow("Who needs help")
    card = teacher.page.locator(".skill", has=teacher.page.get_by_role("heading", name="Solving"))
    needing = card.locator(".names", has_text="Teach again").get_by_role("link").all_inner_texts()
    assert needing == [name for name in NAMES if solving[name] <= 0.2]
    teacher.look()

    teacher.follow("Students")
    book = openpyxl.load_workbook(io.BytesIO(teacher.download("Download a workbook")))
    assert [(cell.value, cell.data_type) for cell in book["Results"]["A"][1:]] == [(name, "s") for name in NAMES]
    assert [cell.value for cell in book["Chance of mastery"]["E"][1:]] == [round(solving[name], 4) for name in NAMES]
    assert verdict in [cell.value for cell in book["About"]["B"]]

    teacher.follow("Print all sheets")
    sheets = teacher.page.locator(".sheet").all_inner_texts()
    assert len(sheets) == len(re.findall(rb"/Type\s*/Page\b", teacher.page.pdf(format="A4"))) == 28
    assert all("Álgebra <i>8B</i> · 2 March 2026" in sheet and verdict in sheet for sheet in sheets)

    teacher.follow("Earlier work")
    teacher.fill("Find by name", "8b algebra")
    teacher.press("Find")
    teacher.look()
    teacher.follow("Álgebra <i>8B</i>")
    teacher.follow("Delete")
    teacher.press("Delete for good")
    assert "is deleted" in teacher.text
    assert teacher.api.get(f"/v1/jobs/{id}").status_code == 404
    assert "quiz.csv" not in teacher.api.get("/v1/datasets").text


def test_choices_and_second_attempts_are_settled_with_controls(teacher):
    rows = [f"s{n},{'AB'[n % 2]},{'AC'[n % 3 > 0]},{'DA'[n % 2]}" for n in range(12)]
    teacher.drop("Students' answers", "choices.csv", "\n".join(["id,One,Two,Three", *rows, "s0,B,,A"]))
    teacher.press("Continue")
    teacher.press("Tick the skills")
    teacher.fill("Skill 1", "Adding")
    for tick in ("One needs skill 1", "Two needs skill 1", "Three needs skill 2"):
        teacher.tick(tick)
    teacher.press("Save the skills")
    assert "has no name" in teacher.text
    teacher.look()
    teacher.fill("Skill 2", "Carrying")
    teacher.press("Save the skills")

    assert "Student 's0' has more than one row." in teacher.text
    teacher.look()
    teacher.tick("The last")
    teacher.press("Read again")
    teacher.press("Enter the answer key")
    for question, answer in {"One": "B", "Two": "C", "Three": "A"}.items():
        teacher.fill(f"Right answer to {question}", answer)
    teacher.look()
    teacher.press("Save the marking")
    assert "One thing needs your answer" in teacher.text
    teacher.tick("A wrong answer")
    teacher.press("Read again")
    assert "Read 12 students and 3 questions, on 2 skills." in teacher.text
    assert re.search(r"One\s+Adding\s+1\s+58%", teacher.text)
    teacher.press("Diagnose")
    teacher.arrive_at("class")
    assert len(teacher.students) == 12
    assert "can be trusted" not in teacher.text


def test_the_example_and_what_follows_from_it(teacher):
    teacher.press("Try the example")
    teacher.arrive_at("class")
    teacher.follow("Next students")
    assert teacher.students[0] == "Student 51"
    teacher.follow("Full report")
    teacher.look()
    report = teacher.download("Download the report").decode()
    assert "<style>" in report and not re.search(r'(src|href)="(?!#|data:)', report)

    teacher.follow("Go further")
    teacher.look()
    further = teacher.page.url
    for button, kind in [
        ("Check the skill map", "validation"),
        ("Test fairness", "dif"),
        ("Compare models", "comparison"),
    ]:
        teacher.page.goto(further)
        teacher.press(button)
        teacher.arrive_at("report")
        assert "In short" in teacher.text
        assert teacher.api.job(teacher.page.url.split("/")[-2])["kind"] == kind
    teacher.page.locator("section", has_text="The class by each model").get_by_role("link").first.click()
    teacher.arrive_at("class")
    assert len(teacher.students) == 50


def test_a_blueprint_and_a_sample_for_it(teacher):
    teacher.follow("Plan a test")
    teacher.fill("Which skills", "Adding\nCarrying\nBorrowing")
    teacher.fill("How many questions", "9")
    teacher.look()
    teacher.press("Search for a blueprint")
    teacher.arrive_at("report")
    assert "The test has these 9 questions." in teacher.text

    teacher.follow("Plan a sample for this test")
    teacher.look()
    teacher.fill("Which numbers of students", "50, 400")
    teacher.fill("How many trial runs", "5")
    teacher.press("Plan the sample")
    teacher.arrive_at("report")
    study = teacher.api.job(teacher.page.url.split("/")[-2])["result"]
    assert [each["persons"] for each in study["conditions"]] == [50, 400]


def test_a_long_job_shows_its_progress_and_can_be_cancelled(teacher):
    teacher.page.goto("/plan/sample")
    teacher.fill("How many trial runs", "1000")
    teacher.press("Plan the sample")
    teacher.page.locator("progress[value]").wait_for()
    teacher.press("Cancel")
    assert "This was cancelled" in teacher.text
    assert teacher.api.job(teacher.page.url.split("/")[-1])["status"] == "cancelled"
    teacher.look()
    teacher.page.goto("/work/nothing")
    assert "There is nothing here" in teacher.text


def test_a_link_of_the_api_opens_after_signing_in_by_keyboard(browser, with_keys):
    key = with_keys.new_key("keyboard")
    files = {"responses": class_of(NAMES), "q_matrix": Q_MATRIX}
    job = with_keys.client(key).run("fits", files=files)
    with Teacher(browser, with_keys, 1280) as teacher:
        teacher.page.goto(job["downloads"]["report.html"])
        teacher.look()
        teacher.page.keyboard.type(key)
        teacher.page.keyboard.press("Enter")
        teacher.arrive_at(f"work/{job['id']}/report")
        teacher.press("Sign out")
        teacher.page.goto(f"/work/{job['id']}/class")
        assert "Sign in" in teacher.text


def test_an_assessment_through_a_year(teacher):
    teacher.press("Try the example")
    teacher.arrive_at("class")
    teacher.follow("Go further")
    teacher.follow("Keep as an assessment")
    teacher.fill("Name of the assessment", "Algebra 100% <8>")
    teacher.fill("Date of the sitting", "2025-10-01")
    teacher.press("Make the assessment")
    assert "The answers of 400 students are stored." in teacher.text

    # At the second sitting, the first question is marked the wrong way round.
    answers = pd.read_csv(io.StringIO(teacher.api.get("/static/example/responses.csv").text))
    teacher.follow("Add answers")
    teacher.drop("Students' answers", "spring.csv", answers.assign(Q01=1 - answers["Q01"]).to_csv(index=False))
    teacher.fill("Name of the sitting", "Spring")
    teacher.press("Store the answers")

    teacher.follow("Classes")
    teacher.fill("Name of the class", "8/B")
    teacher.fill("Its students", "Student 1\nStudent 2\nNewcomer")
    teacher.press("Save the class")
    teacher.follow("8/B")
    assert teacher.students == ["Newcomer", "Student 1", "Student 2"]
    assert teacher.page.locator("tr", has_text="Newcomer").locator(".cannot_tell").count() == 4
    teacher.look()
    teacher.follow("Student 2")
    path = teacher.page.locator("section", has_text="Over time").locator("th").all_inner_texts()
    assert path[1] == "First sitting (1 Oct 2025)" and path[2].startswith("Spring")

    teacher.follow("Calibrations")
    teacher.press("Calibrate now")
    teacher.arrive_at("calibrations")
    assert re.search(r"Held back.*Question 'Q01' changed", teacher.text, re.DOTALL)
    teacher.follow("Calibration 2")
    teacher.look()
    for button, live in [("Use calibration 2 anyway", 2), ("Go back to calibration 1", 1)]:
        teacher.press(button)
        assert teacher.api.get("/v1/assessments").json()["assessments"][0]["live"] == live
    teacher.follow("Delete")
    teacher.press("Delete for good")
    assert "None yet" in teacher.text
