"""The public functions agree with their requests' schemas, and their docstrings are complete and true."""

import doctest
import inspect
import pickle
import re
from collections.abc import Mapping, Sequence
from typing import Literal, get_args, get_origin, get_type_hints, is_typeddict

import pytest
from marshmallow import fields

import cogdx
from cogdx.jobs.kinds import KINDS

each_command = pytest.mark.parametrize("command", KINDS)


def within(hint):
    """The type and every type that it is made of, down to the typed dictionaries."""
    yield hint
    if get_origin(hint) is not Literal:
        for inner in get_args(hint):
            yield from within(inner)


def check_fields(hints, required, schema, where):
    assert hints.keys() == schema.fields.keys(), where
    assert required == {name for name, field in schema.fields.items() if field.required}, where
    for name, field in schema.fields.items():
        check_field(list(within(hints[name])), field, f"{where}.{name}")


def check_field(types, field, where):
    origins = set(map(get_origin, types))
    if isinstance(field, fields.List):
        assert Sequence in origins, where
        check_field(types, field.inner, where)
    elif isinstance(field, fields.Dict):
        assert Mapping in origins, where
        check_field(types, field.value_field, where)
    elif isinstance(field, fields.Nested):
        (typed,) = filter(is_typeddict, types)
        check_fields(get_type_hints(typed), typed.__required_keys__, field.schema, where)
    elif isinstance(field, fields.String) and Literal in origins:
        offered = {word for each in types if get_origin(each) is Literal for word in get_args(each)}
        assert offered == set(field.validators[0].choices), where
    else:
        plain = {fields.String: str, fields.Integer: int, fields.Float: float, fields.Boolean: bool}
        assert type(field) not in plain or plain[type(field)] in types, where


@each_command
def test_a_signature_is_its_requests_schema(command):
    function, kind = getattr(cogdx, command), KINDS[command]
    hints, parameters = get_type_hints(function), inspect.signature(function).parameters
    assert hints.pop("return") == cogdx.Result[kind.result]
    assert getattr(cogdx, kind.result.__name__) is kind.result
    del hints["progress"]
    required = {name for name, each in parameters.items() if each.default is each.empty}
    check_fields(hints, required, kind.request(), command)
    assert tuple(name for name, each in parameters.items() if each.kind is not each.KEYWORD_ONLY) == kind.inputs


@each_command
def test_a_docstring_explains_each_argument(command):
    function = getattr(cogdx, command)
    arguments = inspect.getdoc(function).partition("Args:")[2].partition("Returns:")[0]
    assert re.findall(r"^    (\w+): \S", arguments, re.MULTILINE) == list(inspect.signature(function).parameters)


@pytest.mark.parametrize("name", [*KINDS, "Result"])
def test_a_docstrings_example_runs(name, checkout):
    example = doctest.DocTestParser().get_doctest(getattr(cogdx, name).__doc__, {"cogdx": cogdx}, name, None, 0)
    failed, attempted = doctest.DocTestRunner().run(example)
    assert attempted
    assert not failed


@each_command
def test_a_function_pickles(command):
    assert pickle.loads(pickle.dumps(getattr(cogdx, command))) is getattr(cogdx, command)


def test_the_package_exports_its_names_and_version():
    assert all(hasattr(cogdx, name) for name in cogdx.__all__)
    assert set(KINDS) < set(cogdx.__all__)
    assert re.match(r"\d+\.\d+", cogdx.__version__)


def test_none_is_the_default_and_progress_is_reported():
    stages, example = [], KINDS["fit"].example
    fit = cogdx.fit(**example, model=None, progress=lambda progress: stages.append(progress["stage"]))
    assert fit.result == cogdx.fit(**example).result
    assert "classifying" in stages


def test_the_parts_of_a_result_serve_as_arguments(checkout):
    data = "examples/responses.csv", "examples/q.csv"
    model = {"rule": "dina", "items": {"Q01": {"rule": "llm"}}, "hierarchy": [["Expanding", "Solving"]]}
    first = cogdx.fit(*data, model=model, report=[])
    assert cogdx.fit(*data, model=first.result.model, report=[]).result == first.result
    nested = model | {"items": {"Q01": first.result.items[0].model}}
    assert cogdx.fit(*data, model=nested, report=[]).result == first.result
    compared = cogdx.compare(*data, models=[first.result.model, {"rule": "dina"}], report=[])
    assert compared.result.models[0].model == first.result.model
    suggested = cogdx.validate(*data, rounds=1).result.q_matrix
    assert cogdx.identify(suggested).result.complete
    made = cogdx.generate(data[1], model=first.result.model, profiles=first.result.profiles, persons=50)
    assert len(made.responses) == 50
