"""What a job prints and writes."""

import json
import re
from pathlib import Path

import pandas as pd
import pytest

import cogdx
from cogdx.io import document
from cogdx_service.cli.printing import print_table


def rename(old, new):
    for path in (Path("responses.csv"), Path("q.csv")):
        path.write_text(path.read_text("utf-8").replace(old, new), "utf-8")


def test_tables_are_printed_and_named(fit):
    printed = fit().stdout
    assert re.search(r"Negatives +0\.6\d\d", printed)
    assert "--table" in printed
    assert "Deviance" not in fit("--table", "attributes").stdout
    assert re.search(r"Q18 +3 ", fit("--table", "coefficients").stdout)
    assert "attributes" in fit("--table", "atributes", code=2).stderr
    assert not fit("--quiet").stdout


def test_a_long_table_is_laid_out_as_a_short_one_is(capsys):
    rows = [
        {"person": name, "chance": chance, "note": None} for name, chance in (("李雷", 0.5), ("[b]Ann\x1b", -12.25))
    ]
    print_table("Persons", rows)
    title, heading, rule, *lines = capsys.readouterr().out.splitlines()
    print_table("Persons", rows * 2_000)
    assert capsys.readouterr().out.splitlines() == [title, heading, rule, *lines[:2] * 2_000, ""]


def test_names_are_neither_markup_nor_terminal_control(fit, run):
    rename("Negatives", "[red]a[/]:smile:\x1b[2J\x9b0m\u202e")
    shown = r"[red]a[/]:smile:\x1b[2J\x9b0m\u202e"
    refused = fit("--thresholds", '{"x": 0.5}', code=2, color=True).stderr
    for text in (fit(color=True).stdout, run("check", "responses.csv", "q.csv", color=True).stdout, refused):
        assert shown in text
        assert not set(text) & set("\x1b\x9b\u202e")
    as_json = fit("--json").stdout
    assert not set(as_json) & set("\x1b\x9b\u202e")
    assert json.loads(as_json)["attributes"][0]["name"].endswith("\x1b[2J\x9b0m\u202e")


def test_saved_files_hold_the_fit(fit):
    rename("S0001", "=1+1")
    fit("--save-profiles", "p.csv", "--save-model", "m.json", "--html", "r.html")
    expected = cogdx.fit("responses.csv", "q.csv")
    profiles = pd.read_csv("p.csv", dtype={"profile": str})
    assert profiles["person"].tolist()[:2] == ["'=1+1", "S0002"]
    assert profiles["profile"].tolist() == expected.profiles["profile"].tolist()
    assert document.read(Path("m.json")).coefficients == pytest.approx(expected.outcome.calibration.coefficients)
    assert Path("r.html").read_text("utf-8") == expected.to_html()
    fit("--start", "m.json", "--anchors", "Q01")


def test_out_holds_everything(fit):
    printed = fit("--out", "new/out", "--json").stdout
    assert Path("new/out/result.json").read_text("utf-8") == printed
    assert {"report.html", "profiles.csv", "model.json"} < {path.name for path in Path("new/out").iterdir()}
    assert {path.stem for path in Path("new/out/tables").iterdir()} == set(cogdx.fit("responses.csv", "q.csv").tables)


def test_generated_data_can_be_fitted(run):
    run("generate", "q.csv", "--persons", 300, "--save-data", "made.csv")
    assert json.loads(run("fit", "made.csv", "q.csv", "--json").stdout)["persons"] == 300


def test_scoring_lists_the_persons(fit, run):
    fit("--save-model", "m.json")
    printed = run("score", "responses.csv", "m.json").stdout
    assert "S0040" in printed
    assert "960 more rows" in printed
    assert "Next item 1" in run("score", "responses.csv", "m.json", "--next-items", 1).stdout
    assert "S1000" in run("score", "responses.csv", "m.json", "--table", "profiles").stdout
    scored = json.loads(run("score", "responses.csv", "m.json", "--json").stdout)["profiles"]
    assert [each["profile"] for each in scored] == cogdx.fit("responses.csv", "q.csv").profiles["profile"].tolist()


@pytest.mark.parametrize("attribute", ["add", 'a "b" \\c'])
def test_scores_are_json_whatever_their_names_and_number(run, attribute):
    model = {"version": 1, "q_matrix": {"attributes": [attribute], "items": {"i1": [1]}}, "guess": 0.2, "slip": 0.2}
    persons = [*(f"p{n}" for n in range(2500)), "zoë\u202e"]
    responses = {"items": ["i1"], "persons": persons, "scores": [[1]] * 2500 + [[None]]}
    printed = run("score", json.dumps(responses), json.dumps(model), "--json").stdout
    scored = json.loads(printed)["profiles"]
    assert "\u202e" not in printed
    assert [each["person"] for each in scored] == persons
    assert (scored[0]["mastery"], scored[0]["answered"]) == ({attribute: pytest.approx(0.8)}, {attribute: 1})
    assert (scored[-1]["undetermined"], scored[-1]["person_fit"]) == ([attribute], None)


def test_one_persons_page(fit):
    fit("--html", "one.html", "--person", "S0002")
    assert "S0002" in Path("one.html").read_text("utf-8")
    assert "no person 's0002'" in fit("--html", "two.html", "--person", "s0002", code=2).stderr
    assert not Path("two.html").exists()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--save-profiles", "./responses.csv"], "is an input"),
        (["--start", "m.json", "--save-model", "m.json"], "is an input"),
        (["--spec", "m.json", "--save-model", "m.json"], "is an input"),
        (["--out", "."], "not empty"),
        (["--html", "a", "--save-model", "a"], "two outputs"),
        (["--html", "absent/r.html"], "no directory"),
        (["--person", "S0001"], "--html"),
    ],
)
def test_outputs_that_would_lose_something_are_refused_first(fit, folder, arguments, words):
    Path("m.json").write_text("{}")
    before = {path: path.read_bytes() for path in folder.iterdir()}
    done = fit(*arguments, code=2)
    assert words in done.stderr
    assert not done.stdout
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_an_output_that_fails_costs_no_other(fit):
    done = fit("--save-data", "d.csv", "--save-model", "m.json", "--json", code=2)
    assert "makes no responses" in done.stderr
    assert json.loads(done.stdout)["persons"] == 1000
    assert Path("m.json").exists()


def test_the_verdict_comes_first_and_serious_items_are_marked(fit):
    responses = pd.read_csv("responses.csv")
    responses.assign(Q01=1 - responses["Q01"]).to_csv("responses.csv", index=False)
    printed, result = fit().stdout, cogdx.fit("responses.csv", "q.csv")
    assert result.result.verdict.level == "unreliable"
    assert printed.startswith("Do not rely")
    assert re.search(r"Q01 .*mis_keyed.* serious", printed)
    assert all("Do not rely" in summary and "mis-keyed" in summary for summary in (repr(result), result._repr_html_()))
    assert "Do not rely" not in fit("--table", "items").stdout


def test_an_attribute_with_no_answer_is_printed_with_no_call(fit, run):
    fit("--save-model", "m.json")
    printed = run("score", '{"items": ["Q01"], "persons": ["ann"], "scores": [[1]]}', "m.json").stdout
    assert re.search(r"Profile +1\?\?\? ", printed)
