"""Messages and errors. Names come from users' files, so none of their characters may steer the terminal."""

import re
from collections.abc import Iterable
from typing import IO, Any

import click
import msgspec

from cogdx.common.display import plain
from cogdx_service.common.encoding import encode

# The characters that `plain` escapes and JSON does not.
_UNSAFE_IN_JSON = re.compile("[\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def say(message: str) -> None:
    """Print to stderr, which leaves stdout to the result."""
    click.echo(plain(message), err=True)


def print_warnings(result: dict[str, Any]) -> None:
    for warning in result.get("warnings") or ():
        say(f"Warning: {warning}")


def as_json(value: Any) -> bytes:
    return _escaped(msgspec.json.format(encode(value), indent=2)) + b"\n"


def print_json_with_list(value: dict[str, Any], name: str, pages: Iterable[list[Any]]) -> None:
    """Print a JSON object with a long list added as `name`. The list is printed as it comes, an entry on each line."""
    click.echo(as_json(value | {name: []}).removesuffix(b"]\n}\n"), nl=False)
    separator = b""
    for page in filter(None, pages):
        click.echo(separator + b"\n    " + _escaped(b",\n    ".join(map(encode, page))), nl=False)
        separator = b","
    click.echo(b"\n  ]\n}")


def _escaped(json: bytes) -> bytes:
    """The same JSON, with those control characters escaped that the format allows unescaped."""
    if json.isascii() and b"\x7f" not in json:
        return json
    return _UNSAFE_IN_JSON.sub(lambda match: f"\\u{ord(match[0]):04x}", json.decode()).encode()


class Failure(click.ClickException):
    """The job could not be done, through no fault of the request."""

    def show(self, file: IO[Any] | None = None) -> None:
        say(f"Error: {self.message}")


class Refusal(Failure):
    """The request is wrong."""

    exit_code = 2


class Interrupted(Failure):
    exit_code = 130

    def show(self, file: IO[Any] | None = None) -> None:
        say(self.message)
