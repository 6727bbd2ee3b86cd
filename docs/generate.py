"""Brings the manual up to date with the code: `python docs/generate.py [PAGE...]`.

It rewrites two things, and tests/test_docs.py fails while either is stale:

- What stands between `<!-- generated: NAME ARGUMENT... -->` and `<!-- end -->`, by the function of that name below.
- A `text` block that directly follows an example, by what the example prints.

The `python` and `sh` blocks of a page are its examples, and run in order in an empty folder with a copy of examples/.
Commands that cannot run there, such as `docker compose up`, stand in `bash` blocks.
"""

import inspect
import io
import os
import re
import shutil
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import chdir, contextmanager, nullcontext, redirect_stdout
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import click
import msgspec
import yaml

import cogdx
from cogdx.jobs.kinds import KINDS
from cogdx_service.cli.commands import cogdx as cogdx_command
from cogdx_service.common.settings import Settings

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
ADDRESS = "http://127.0.0.1:8000"
REGION = re.compile(r"(<!-- generated: (.*?) -->\n).*?(<!-- end -->)", re.DOTALL)
EXAMPLE = re.compile(r"(```(python|sh)\n(.*?)```\n)(\n```text\n.*?```\n)?", re.DOTALL)


def table(header: list[str], rows: Iterable[Iterable[str]]) -> str:
    lines = [" | ".join(" ".join(cell.split()) for cell in row) for row in (header, *rows)]
    return "\n".join([f"| {lines[0]} |", "|---" * len(header) + "|", *(f"| {line} |" for line in lines[1:])])


def quoted(names: Iterable[Any]) -> str:
    return ", ".join(f"`{name}`" for name in names)


@cache
def openapi() -> dict[str, Any]:
    return yaml.load((ROOT / "openapi.yaml").read_bytes(), yaml.CSafeLoader)


def fields(component: str, *only: str) -> str:
    """The fields of one of openapi.yaml's components."""
    properties, rows = openapi()["components"]["schemas"][component]["properties"], []
    for name in only or properties:
        field = properties[name]
        meaning = field["description"]
        if choices := [choice for choice in field.get("enum", ()) if f"`{choice}`" not in meaning]:
            meaning += f" {'One of' if choices == field['enum'] else 'It may also be'}: {quoted(choices)}."
        if "default" in field and "default" not in meaning:
            meaning += f" The default is `{msgspec.json.encode(field['default']).decode()}`."
        rows.append([f"`{name}`", meaning])
    return table(["Field", "Meaning"], rows)


def routes() -> str:
    rows: dict[str, list[list[str]]] = {tag["name"]: [] for tag in openapi()["tags"]}
    for path, methods in openapi()["paths"].items():
        for method, route in methods.items():
            if method != "parameters":
                does = route["summary"].rstrip(".") + "."
                if query := [each["name"] for each in route.get("parameters", ()) if each.get("in") == "query"]:
                    does += f" Takes {quoted(query)}."
                rows[route["tags"][0]].append([f"`{method.upper()} {path}`", does])
    return table(["Route", "Does"], [row for own in rows.values() for row in own])


def settings() -> str:
    rows = []
    for field in msgspec.structs.fields(Settings):
        about = field.type.__metadata__[-1]
        rows.append([f"`{field.encode_name}`", about.extra["default"] or f"`{field.default}`", about.description])
    return table(["Variable", "Default", "Meaning"], rows)


def functions() -> str:
    """The library's functions. An argument that another function describes is only named."""
    sections, first_in = [], {}
    for name in KINDS:
        function = getattr(cogdx, name)
        summary, *rest = re.split(r"\n\n(Args|Returns|Raises|Example):\n", inspect.getdoc(function) or "")
        parts = dict(zip(rest[::2], map(inspect.cleandoc, ("\n" + text for text in rest[1::2])), strict=True))
        arguments = [tuple(entry.split(": ", 1)) for entry in re.split(r"\n(?=\w)", parts["Args"])]
        inputs = [
            each.name for each in inspect.signature(function).parameters.values() if each.kind != each.KEYWORD_ONLY
        ]
        rows, repeated = [], defaultdict(list)
        for argument, text in arguments:
            if re.fullmatch(r"[^.]*, as (for `fit`|`fit` takes \w+)\.", " ".join(text.split())):
                repeated["fit"].append(argument)
            elif (first := first_in.setdefault((argument, text), name)) == name:
                rows.append([f"`{argument}`", text])
            else:
                repeated[first].append(argument)
        rows += [[quoted(own), f"As for `{first}`."] for first, own in repeated.items()]
        sections += [
            f"### cogdx.{name}",
            f"`cogdx.{name}({', '.join([*inputs, '...'])}) -> {function.__annotations__['return']}`",
            summary,
            table(["Argument", "Meaning"], rows),
        ]
    return "\n\n".join(sections)


def members() -> str:
    public = {name: member for name, member in vars(cogdx.Result).items() if not name.startswith("_")}
    rows = [[f"`{name}{'()' * callable(member)}`", member.__doc__] for name, member in public.items()]
    return table(["Member", "Gives"], rows)


def options(given: Iterable[click.Parameter]) -> str:
    rows = [[quoted(each.opts), each.help or ""] for each in given if isinstance(each, click.Option)]
    return table(["Option", "Meaning"], rows)


def job_options() -> str:
    return options(cogdx_command.commands["fit"].own_options)


def job_commands() -> str:
    """Each request's own options. Those of `read`, `model` and the like are named by their object."""
    rows = []
    for name in ("check", *KINDS):
        command = cogdx_command.commands[name]
        usage = " ".join(["cogdx", name, *command.collect_usage_pieces(click.Context(command))[:-1]])
        takes = quoted(option.opts[0] for path, option in command.options.items() if len(path) == 1)
        if objects := quoted(dict.fromkeys(path[0] for path in command.options if len(path) > 1)):
            takes += f"{'; ' * bool(takes)}the fields of {objects}"
        rows.append([f"`{usage}`", takes])
    return table(["Command", "Its own options"], rows)


def service_commands() -> str:
    commands = {name: each for name, each in cogdx_command.commands.items() if name not in ("check", *KINDS)}
    commands |= {f"keys {name}": each for name, each in commands.pop("keys").commands.items()}
    sections = []
    for name, command in commands.items():
        usage = " ".join(["cogdx", name, *command.collect_usage_pieces(click.Context(command))[1:]])
        sections += [f"**`{usage}`**: {inspect.cleandoc(command.help)}"]
        if own := [each for each in command.params if isinstance(each, click.Option) and each.name != "home"]:
            sections += [options(own)]
    return "\n\n".join(sections)


WRITERS = {
    writer.__name__: writer
    for writer in (fields, routes, settings, functions, members, job_options, job_commands, service_commands)
}


def with_generated_parts(text: str) -> str:
    def fill(region: re.Match[str]) -> str:
        name, *arguments = region[2].split()
        return f"{region[1]}\n{WRITERS[name](*arguments)}\n\n{region[3]}"

    return REGION.sub(fill, text)


@contextmanager
def service(environment: dict[str, str]) -> Iterator[str]:
    """The address of a new service whose home is in the working directory."""
    serve = [sys.executable, "-m", "cogdx_service.cli", "serve", "--home", "home", "--port", "0", "--workers", "1"]
    quiet = environment | {"COGDX_LOG_LEVEL": "error", "COGDX_API_PROCESSES": "1"}
    with subprocess.Popen(serve, stdout=subprocess.PIPE, text=True, env=quiet) as process:
        try:
            yield next(found[0] for line in process.stdout if (found := re.search(r"http://[\d.:]+", line)))
        finally:
            process.terminate()


def with_outputs(text: str) -> str:
    """Runs the examples, and raises an error if one fails."""
    namespace: dict[str, Any] = {}
    environment = {name: value for name, value in os.environ.items() if not name.startswith("COGDX_")}
    # Each block is a shell of its own, so the variables `id` and `quiz` are handed on in a file.
    prologue = f"""set -eo pipefail; cogdx() {{ '{sys.executable}' -m cogdx_service.cli "$@"; }}
        curl() {{ command curl --silent --show-error --fail --noproxy '*' "$@"; }}
        touch variables; . ./variables; trap 'declare -p id quiz > variables 2> /dev/null || :' EXIT
    """

    def run(example: re.Match[str]) -> str:
        block, language, code, shown = example.groups()
        if language == "python":
            with redirect_stdout(io.StringIO()) as stream:
                exec(code, namespace)
            printed = stream.getvalue()
        else:
            script = prologue + code.replace(ADDRESS, address)
            printed = subprocess.check_output(["bash", "-c", script], text=True, env=environment)
        output = "\n".join(line.rstrip() for line in printed.rstrip().splitlines())
        return f"{block}\n```text\n{output}\n```\n" if shown else block

    with TemporaryDirectory() as folder, chdir(folder):
        shutil.copytree(ROOT / "examples", "examples")
        with service(environment) if needs_service(text) else nullcontext(ADDRESS) as address:
            return EXAMPLE.sub(run, text)


def needs_service(text: str) -> bool:
    return any(ADDRESS in example[3] for example in EXAMPLE.finditer(text))


if __name__ == "__main__":
    for page in [Path(name).resolve() for name in sys.argv[1:]] or PAGES:
        page.write_text(with_outputs(with_generated_parts(page.read_text("utf-8"))), "utf-8")
