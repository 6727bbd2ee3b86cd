"""What a job's command prints and writes. It is the same wherever the job ran."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Protocol

import click
import msgspec

from cogdx import reports
from cogdx.common.display import count, heading, plain
from cogdx.common.errors import InputError
from cogdx.common.types import Json, Tables
from cogdx.io.export import to_csv
from cogdx.jobs.kind import Kind
from cogdx.reports import excerpts, summary
from cogdx.scoring.deferred_profiles import FEW_ATTRIBUTES
from cogdx_service.cli.printing import print_paragraphs, print_table
from cogdx_service.cli.terminal import Failure, Refusal, as_json, print_json_with_list, print_warnings, say
from cogdx_service.common.encoding import encode

SHOWN_TABLES = 3
SHOWN_ROWS = 40

_LISTS = {"score": ("profiles", "persons"), "prediction": ("predictions", "targets")}
"""For the kinds whose main output is a list outside the result: its name, and the result's field of its length."""

Maker = Callable[[], bytes | Iterable[bytes]]
"""Makes a file's contents, whole or in pieces, which is done only if the file is wanted."""


class Finished(Protocol):
    """A job that has succeeded, here or on a server."""

    result: Any
    """The kind's record."""
    result_json: Json
    files: dict[str, Maker]
    """What else the job left, by file name."""
    note: str
    """Where else it can be found, if anywhere."""

    def listed(self, name: str, most: int) -> Iterator[list[Any]]:
        """The first of the job's `profiles` or `predictions`, a page at a time, as msgspec encodes them."""

    def person_page(self, person: str) -> bytes: ...


@dataclass(frozen=True)
class Outputs:
    """The options that say what to print and to write."""

    json: bool
    tables: tuple[str, ...]
    html: Path | None
    person: str | None
    save_profiles: Path | None
    save_predictions: Path | None
    save_model: Path | None
    save_data: Path | None
    out: Path | None
    quiet: bool

    @property
    def _saved(self) -> dict[str, Path | None]:
        return {
            "profiles.csv": self.save_profiles,
            "predictions.csv": self.save_predictions,
            "model.json": self.save_model,
            "responses.csv": self.save_data,
        }

    def check(self, inputs: Iterable[Path]) -> None:
        """Refuse before the job runs, so that no result is lost and no input overwritten."""
        if self.person is not None and not self.html:
            raise Refusal("--person says whose report --html writes. Add --html FILE.")
        if self.json and self.tables:
            raise Refusal("--json and --table both print the result. Give one of them.")
        if self.out and self.out.exists() and any(self.out.iterdir()):
            raise Refusal(f"--out {self.out} is not empty. Name a new directory, so that nothing is overwritten.")
        read, written = list(inputs), set()
        for path in filter(None, (self.html, *self._saved.values())):
            if not path.parent.is_dir() and path.parent != self.out:
                raise Refusal(f"{path} cannot be written, as there is no directory {path.parent}. Make it first.")
            if path.exists() and any(map(path.samefile, read)):
                raise Refusal(f"{path} is an input of this job, and would be overwritten. Name another file.")
            if path.resolve() in written:
                raise Refusal(f"{path} is named for two outputs. Give each its own file.")
            written.add(path.resolve())

    def deliver(self, kind: Kind, job: Finished) -> None:
        """Write and print all that was asked for. If one output fails the rest go on: the job may have taken hours."""
        failures: list[Failure | InputError] = []
        for path, make in self._files(kind, job):
            try:
                data = make()
                path.parent.mkdir(parents=True, exist_ok=True)
                with path.open("wb") as file:
                    file.writelines([data] if isinstance(data, bytes) else data)
            except OSError as error:
                failures.append(Failure(f"{path} could not be written: {error.strerror}."))
            except (Failure, InputError) as error:
                failures.append(error)
        try:
            self._print(kind, job)
        except Failure as error:
            failures.append(error)
        except BrokenPipeError:
            raise  # the reader has had enough, and click ends quietly
        except OSError as error:
            failures.append(Failure(f"The result could not be printed: {error.strerror}."))
        if not self.json:
            print_warnings(job.result_json)
        if job.note and not self.quiet:
            say(job.note)
        for failure in failures[:-1]:
            say(f"Error: {failure}")
        if failures:
            raise failures[-1]

    def _files(self, kind: Kind, job: Finished) -> Iterator[tuple[Path, Maker]]:
        made: dict[str, Maker] = {
            "result.json": partial(as_json, job.result_json),
            "report.html": lambda: reports.render(kind, job.result).encode(),
            **job.files,
        }
        if self.out:
            yield from ((self.out / name, make) for name, make in made.items())
            for name, rows in kind.tables(job.result).items():
                yield self.out / "tables" / f"{name}.csv", partial(to_csv, rows)
        if self.html:
            yield self.html, made["report.html"] if self.person is None else partial(job.person_page, self.person)
        for name, path in self._saved.items():
            if path:
                yield path, made.get(name, partial(_absent, path, name, list(made)))

    def _print(self, kind: Kind, job: Finished) -> None:
        listed, size = _LISTS.get(kind.name, ("", ""))
        if self.json and listed:
            print_json_with_list(job.result_json, listed, job.listed(listed, job.result_json[size]))
        elif self.json:
            click.echo(as_json(job.result_json), nl=False)
        elif self.tables or not self.quiet:
            tables = kind.tables(job.result)
            sizes = {name: len(rows) for name, rows in tables.items()}
            if listed:
                sizes[listed] = job.result_json[size]
                wanted = sizes[listed] if {"all", listed} & set(self.tables) else SHOWN_ROWS
                rows = [row for page in job.listed(listed, wanted) for row in msgspec.json.decode(encode(page))]
                tables = {listed: list(map(_person_row, rows)) if listed == "profiles" else rows, **tables}
            if self.tables:
                _print_chosen(tables, self.tables)
            else:
                print_paragraphs(summary.headlines(reports.page_of(kind, job.result)))
                _print_first(tables, sizes)


def _person_row(person: Json) -> Json:
    """With more attributes than fit across a terminal, it names those that the person met in place of a column each."""
    mastery = {f"P({name})": chance for name, chance in person["mastery"].items()}
    if len(mastery) > FEW_ATTRIBUTES:
        met = sorted((name for name, answers in person["answered"].items() if answers), key=person["mastery"].get)
        weakest = {name: person["mastery"][name] for name in met[:3]}
        others = {key: value for key, value in person.items() if key.startswith(("misfit", "next_item"))}
        return {"person": person["person"], "attributes_met": len(met), "weakest": weakest, **others}
    shown = ("profile", "undetermined", "misfit", "next_item")
    rest = {key: value for key, value in person.items() if key.startswith(shown)}
    return {"person": person["person"], **mastery, **rest}


def _print_chosen(tables: Tables, names: Sequence[str]) -> None:
    for name in tables if "all" in names else filter(tables.__contains__, names):
        print_table(heading(name), tables[name])
    if unknown := [name for name in names if name not in (*tables, "all")]:
        raise Refusal(f"There is no table {unknown[0]!r}. There are: {', '.join(tables)}.")


def _print_first(tables: Tables, sizes: dict[str, int]) -> None:
    names = [name for name, rows in tables.items() if rows]
    for name in names[:SHOWN_TABLES]:
        left = sizes[name] - SHOWN_ROWS
        note = f"{count(left, 'more row')}: add --table {name}" if left > 0 else ""
        print_table(heading(name), excerpts.for_a_glance(name, tables[name])[:SHOWN_ROWS], note)
    if others := names[SHOWN_TABLES:]:
        click.echo(plain(f"Also, with --table NAME: {', '.join(others)}"))


def _absent(path: Path, name: str, made: list[str]) -> bytes:
    raise Refusal(f"{path} was not written, as this job makes no {Path(name).stem}. It makes: {', '.join(made)}.")
