"""A command whose arguments and options are the fields of a request."""

import os
import re
import sys
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click
from marshmallow import Schema

from cogdx.common.display import listing
from cogdx.common.errors import InputError
from cogdx.common.types import Json
from cogdx.io.model_schemas import FitReference
from cogdx.io.reading.formats.files import parse, read_file
from cogdx_service.cli.options import description_of, flag_of, from_json, leaves, option_of, value_of
from cogdx_service.cli.terminal import Refusal

_SPEC = click.Option(
    ["--spec"], metavar="FILE", help="The request as a JSON file, or - for stdin. Arguments and options override it."
)


class RequestCommand(click.Command, ABC):
    """Each input is an argument. Each other field is an option, and so is each field within an object."""

    def __init__(
        self, name: str, help: str, schema: type[Schema], inputs: Sequence[str], options: Sequence[click.Option]
    ) -> None:
        self.schema, self.inputs, self.own_options = schema(), inputs, [_SPEC, *options]
        self.fields = {path: field for path, field in leaves(self.schema) if path[0] not in inputs}
        reserved = {flag for option in self.own_options for flag in option.opts}
        taken = Counter([*reserved, *(flag_of(path[-1:]) for path in self.fields)])
        self.options = {
            path: option_of(field, path[-1:] if taken[flag_of(path[-1:])] == 1 else path, path)
            for path, field in self.fields.items()
            if flag_of(path) not in reserved
        }
        arguments = [click.Argument([name], required=False) for name in inputs]
        super().__init__(name, help=help, params=[*arguments, *self.own_options, *self.options.values()])

    @abstractmethod
    def run(self, request: Json, options: Json) -> None:
        """Takes the request, not yet checked, and the values of the command's own options."""

    def invoke(self, context: click.Context) -> None:
        values = context.params
        try:
            request = self._request(values)
            self.run(request, {str(option.name): values[str(option.name)] for option in self.own_options[1:]})
        except InputError as error:
            raise Refusal(self._with_options(error.detail)) from None
        except Refusal as error:
            raise Refusal(self._with_options(error.message)) from None

    def collect_usage_pieces(self, context: click.Context) -> list[str]:
        names = (name.upper() if self.schema.fields[name].required else f"[{name.upper()}]" for name in self.inputs)
        return [*names, "[OPTIONS]"]

    def format_options(self, context: click.Context, formatter: click.HelpFormatter) -> None:
        groups: dict[str, list[click.Option]] = {"Options": self.own_options}
        for path, option in self.options.items():
            groups.setdefault(f"Request's {path[0]}" if len(path) > 1 else "Request", []).append(option)
        if self.inputs:
            with formatter.section("Arguments"):
                formatter.write_dl([(name.upper(), description_of(self.schema.fields[name])) for name in self.inputs])
        for title, options in groups.items():
            with formatter.section(title):
                formatter.write_dl(list(filter(None, (option.get_help_record(context) for option in options))))

    def files_read(self, request: Json) -> list[Path]:
        """Every file that the request may refer to."""
        named = [click.get_current_context().params["spec"]]
        named += [request.get(name) for name in self.inputs]
        named += [request["read"].get("key")] if isinstance(request.get("read"), dict) else []
        named += [holder[key] for holder, key in self.model_files(request)]
        paths = (os.path.expanduser(name) for name in named if isinstance(name, str))
        return [Path(path) for path in paths if os.path.isfile(path)]

    def model_files(self, request: Json) -> list[tuple[Json, str]]:
        """Where the request gives a fit as a file: the object that holds each path, and its key."""
        places = []
        for path, field in self.fields.items():
            holder: Any = request
            for key in path[:-1]:
                holder = holder.get(key) if isinstance(holder, dict) else None
            if isinstance(field, FitReference) and isinstance(holder, dict):
                places.append((holder, path[-1]))
        return [
            (holder, key) for holder, key in places if isinstance(holder.get(key), str) and os.path.isfile(holder[key])
        ]

    def _request(self, values: Json) -> Json:
        """The request in --spec, with the arguments and options overriding it field by field."""
        request = _read_spec(values["spec"]) if values["spec"] else {}
        for name in self.inputs:
            if values[name] is not None:
                request[name] = _input(values[name], name)
            elif self.schema.fields[name].required and name not in request:
                raise click.UsageError(
                    f"Missing argument {name.upper()}. Give its file, or `{name}` in --spec.",
                    click.get_current_context(),
                )
        for path, option in self.options.items():
            given = values[str(option.name)]
            if given is None or given == ():
                continue
            holder = request
            for key in path[:-1]:
                if not isinstance(holder := holder.setdefault(key, {}), dict):
                    raise InputError(f"In the spec, {key} must be an object for {option.opts[0]} to go in it.")
            holder[path[-1]] = value_of(self.fields[path], given, option.opts[0])
        return request

    def _with_options(self, message: str) -> str:
        """An error names fields by their path in the request. This adds the option for each."""
        named = [tuple(name.split(".")) for name in re.findall(r"\w+(?:\.\w+)+", message)]
        pairs = [
            f"{'.'.join(path)} is {option.opts[0]}"
            for path, option in self.options.items()
            if len(path) > 1 and any(name[: len(path)] == path for name in named)
        ]
        return f"{message} (On the command line, {listing(pairs)}.)" if pairs else message


def _input(text: str, name: str) -> Any:
    return from_json(text, name.upper()) if re.match(r'\s*\{\s*"', text) else text


def _read_spec(path: str) -> Json:
    data = sys.stdin.buffer.read() if path == "-" else read_file(path)
    try:
        spec = parse(data)
    except InputError as error:
        raise InputError(f"The spec {path!r} cannot be read. {error.detail}") from None
    if not isinstance(spec, dict):
        raise InputError(f'The spec {path!r} must hold one JSON object, such as {{"model": {{"rule": "dina"}}}}.')
    return spec
