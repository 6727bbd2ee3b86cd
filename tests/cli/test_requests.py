"""From arguments, options and a spec to a request."""

import json
from pathlib import Path

import click
import pytest
from click.testing import CliRunner
from marshmallow import Schema, fields

import cogdx
from cogdx.jobs import kinds
from cogdx_service.cli.job import JobCommand
from cogdx_service.cli.request import RequestCommand


class Echo(RequestCommand):
    def run(self, request, options):
        click.echo(json.dumps(request))


def request_of(*arguments, schema=None):
    kind = kinds.KINDS["fit"]
    command = Echo("echo", "", schema, (), ()) if schema else Echo("echo", "", kind.request, kind.inputs, ())
    done = CliRunner().invoke(command, [*(() if schema else ("r", "q")), *arguments], catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return {key: value for key, value in json.loads(done.stdout).items() if key not in kind.inputs}


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ([], {}),
        (["--rule", "dina", "--q-level", "item"], {"model": {"rule": "dina", "q_level": "item"}}),
        (["--tolerance", "1e-8", "--no-monotone"], {"estimation": {"tolerance": 1e-8, "monotone": False}}),
        (["--thresholds", ".6"], {"thresholds": 0.6}),
        (["--thresholds", '{"a": 0.7}'], {"thresholds": {"a": 0.7}}),
        (["--missing", "-99, 9", "--missing", "skip"], {"read": {"missing": [-99, 9, "skip"]}}),
        (["--seconds", "300,null"], {"read": {"seconds": [300, None]}}),
        (["--id", "123", "--anchors", "1,007"], {"read": {"id": "123"}, "estimation": {"anchors": ["1", "007"]}}),
        (["--anchors", '["a,b"]'], {"estimation": {"anchors": ["a,b"]}}),
        (["--hierarchy", "a,b", "--hierarchy", "b,c"], {"model": {"hierarchy": [["a", "b"], ["b", "c"]]}}),
        (["--hierarchy", '[["a", "b"]]'], {"model": {"hierarchy": [["a", "b"]]}}),
        (["--report", ""], {"report": []}),
    ],
)
def test_options_become_fields(arguments, expected):
    assert request_of(*arguments) == expected


@pytest.mark.parametrize(("command", "name"), [("compare", "models"), ("simulate", "fit")])
def test_models_may_be_written_as_their_choices(command, name):
    schema = Schema.from_dict({name: kinds.KINDS[command].request().fields[name]})
    given = request_of(f"--{name}", "dina,equal:lcdm:adjacent", f"--{name}", '{"rule": "llm"}', schema=schema)
    assert given[name] == [{"rule": "dina"}, {"rule": "lcdm", "link": "adjacent", "effects": "equal"}, {"rule": "llm"}]


def test_a_comparison_takes_all_and_refuses_what_is_no_model(run):
    assert request_of("--models", "all", schema=kinds.KINDS["compare"].request) == {"models": "all"}
    assert "'dena'" in run("compare", "responses.csv", "q.csv", "--models", "dena", code=2).stderr
    assert "more than one rule" in run("compare", "responses.csv", "q.csv", "--models", "dina:llm", code=2).stderr


def test_a_name_that_two_fields_share_is_the_outer_ones():
    inner = Schema.from_dict({"seed": fields.Integer(), "spec": fields.String()})
    schema = Schema.from_dict({"seed": fields.Integer(), "inner": fields.Nested(inner)})
    given = request_of("--seed", "1", "--inner-seed", "2", "--inner-spec", "x", schema=schema)
    assert given == {"seed": 1, "inner": {"seed": 2, "spec": "x"}}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_options_override_a_spec_field_by_field(encoding):
    Path("spec.json").write_text(json.dumps({"model": {"rule": "dino", "link": "adjacent"}}), encoding)
    assert request_of("--spec", "spec.json", "--rule", "dina") == {"model": {"rule": "dina", "link": "adjacent"}}


@pytest.mark.parametrize("name", kinds.KINDS)
def test_every_field_of_a_kind_has_an_option_of_its_own(name):
    command = JobCommand(name, kinds.KINDS[name])
    flags = [flag for parameter in command.params for flag in parameter.opts]
    assert command.options.keys() == command.fields.keys()
    assert len(set(flags)) == len(flags)


@pytest.mark.parametrize("name", kinds.KINDS)
def test_every_kind_runs_its_example_and_prints_it(run, name):
    assert name in run("--help").stdout
    assert "--spec" in run(name, "--help").stdout
    example = json.dumps(kinds.KINDS[name].example)
    assert run(name, "--spec", "-", "--table", "all", "--out", "out", input=example).stdout.strip()
    assert "<h1>" in Path("out/report.html").read_text("utf-8")


def test_the_result_is_the_librarys(fit):
    expected = cogdx.fit("responses.csv", "q.csv", model={"rule": "dina"}, estimation={"method": "ml"}).to_dict()
    assert json.loads(fit("--rule", "dina", "--method", "ml", "--json").stdout) == expected


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["responses.csv"], "Missing argument Q_MATRIX"),
        (["absent.csv", "q.csv"], "'absent.csv' cannot be opened"),
        (["responses.csv", "q.csv", "--rule", "dena"], "'dina'"),
        (["responses.csv", "q.csv", "--starts", "many"], "estimation.starts is --starts"),
        (["responses.csv", "q.csv", "--key", "{Q01: A}"], "--key: This is not valid JSON"),
        (["responses.csv", "q.csv", "--key", '{"Q01": "A", "Q01": "B"}'], "'Q01'"),
        (["responses.csv", "q.csv", "--key", "[" * 100_000], "nest"),
        (["responses.csv", "q.csv", "--spec", "q.csv"], "must hold one JSON object"),
        (["responses.csv", "q.csv", "--spec", "absent.json"], "'absent.json' cannot be opened"),
    ],
)
def test_a_wrong_request_is_named_and_exits_with_2(run, arguments, words):
    done = run("fit", *arguments, code=2)
    assert words in done.stderr
    assert not done.stdout


def test_an_error_says_which_option_mends_it(fit):
    path = Path("responses.csv")
    path.write_text(path.read_text().replace("S0001,1", "S0001,-99"))
    assert "read.missing is --missing" in fit(code=2).stderr
    fit("--missing", "-99")


def test_a_mistyped_command_gets_a_suggestion(run):
    assert "'fit'" in run("fits", code=2).stderr


def test_check_shows_how_a_file_is_read(run):
    assert "Q18" in run("check", "responses.csv").stdout
    assert "Negatives" in run("check", "responses.csv", "q.csv").stdout
    spec = json.dumps({"read": {"complete": True}, "model": {"rule": "dina"}})
    found = json.loads(run("check", "responses.csv", "q.csv", "--spec", "-", "--json", input=spec).stdout)
    complete = [row for row in Path("responses.csv").read_text().splitlines()[1:] if all(row.split(","))]
    assert (found["rows"], found["persons"]) == (1000, len(complete))


def test_an_answer_key_may_be_a_file(run, fit, choices):
    expected = json.loads(fit("--json").stdout)["items"]
    assert json.loads(run(*choices, "--json").stdout)["items"] == expected
    read = {"key": Path("key.csv"), "blank": "missing"}
    assert cogdx.fit("choices.csv", "q.csv", read=read).to_dict()["items"] == expected
    assert "is an input" in run(*choices, "--save-profiles", "key.csv", code=2).stderr
