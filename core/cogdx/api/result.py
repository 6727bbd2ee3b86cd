"""What the library's functions return."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, cast

import msgspec
import numpy as np

from cogdx import reports
from cogdx.common.display import plain
from cogdx.common.errors import InputError
from cogdx.common.progress import no_progress
from cogdx.common.records import FrozenDict, Record
from cogdx.common.types import Json
from cogdx.io.export import sample_columns
from cogdx.jobs import in_process, kinds
from cogdx.jobs.kind import Kind, Outcome, R
from cogdx.jobs.kinds.score import ScoreResult
from cogdx.reports import drawing, summary
from cogdx.reports.blocks import Plot
from cogdx.statistics.fit_result import FitResult

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


class Result(in_process.FinishedJob[R]):
    """A finished job. Printed, or left at the end of a notebook's cell, it shows a short summary.

    `result` holds every figure, typed and frozen. Each use of `to_dict()`, `tables`, `profiles`, `responses` or `plots`
    makes a new copy, which is yours to change. `outcome` holds the calibration and the files that the job left.

    A result that has a calibration, such as a fit, can be passed wherever a function asks for a fit.

    Example:
        >>> fit = cogdx.fit("examples/responses.csv", "examples/q.csv")
        >>> fit.result.items[0].name
        'Q01'
        >>> fit.to_dict()["items"][0]["guess"] == fit.result.items[0].guess
        True
        >>> fit.tables["attributes"]["name"].tolist()
        ['Negatives', 'Fractions', 'Expanding', 'Solving']
        >>> fit.plots["mastery"].savefig("mastery.png")
    """

    @property
    def result(self) -> R:
        """The result as a frozen record, with the same fields as its JSON: `fit.result.items[0].guess`."""
        return self.outcome.result

    def to_dict(self) -> Json:
        """The result as plain JSON values, as the service gives it."""
        return in_process.result_json(self.result)

    @property
    def tables(self) -> "dict[str, pd.DataFrame]":
        """The result as data frames, by name, the most useful first."""
        import pandas as pd

        tables = {name: pd.DataFrame(rows) for name, rows in self.kind.tables(self.result).items()}
        if (predictions := self.outcome.predictions) is None:
            return tables
        frame = pd.DataFrame(predictions)
        return {"predictions": frame.astype({"score": "Int64"} if "score" in frame else {}), **tables}

    @property
    def profiles(self) -> "pd.DataFrame":
        """Every person's probabilities of mastery and calls, with a row for each person."""
        if self.outcome.profiles is None:
            raise AttributeError(f"A {self.kind.name} classifies no persons, so it has no profiles.")
        return self.outcome.profiles.to_frame()

    @property
    def responses(self) -> "pd.DataFrame":
        """The responses that `cogdx.generate` made, as `cogdx.fit` takes them."""
        import pandas as pd

        if self.outcome.sample is None:
            raise AttributeError(f"A {self.kind.name} generates no data, so it has no responses.")
        labels, scores = sample_columns(self.outcome.sample)
        frame = pd.DataFrame(
            {name: own if own.dtype.hasobject else pd.arrays.IntegerArray(own.copy(), own < 0) for name, own in scores}
        )
        for position, (name, column) in enumerate(labels.items()):
            frame.insert(position, name if position else "id", column, allow_duplicates=True)
        return frame

    @property
    def fits(self) -> "dict[str, Result[FitResult]]":
        """A comparison's candidates as whole fits, by their `id` in the result. Other jobs have none."""
        return {id: Result(kinds.fit.KIND, outcome) for id, outcome in self.part_fits.items()}

    @property
    def plots(self) -> "Mapping[str, Figure]":
        """The report's plots as matplotlib figures, by name. Each is drawn when it is looked up."""
        return _Figures(reports.plots_of(reports.page_of(self.kind, self.result)))

    def to_html(self, person: str | None = None) -> str:
        """The report, as one self-contained page. Given a person's id, it is that person's skill report."""
        if person is None:
            return reports.render(self.kind, self.result)
        profiles = self.outcome.profiles
        if profiles is None or person not in profiles.persons:
            raise InputError(f"This {self.kind.name} has no person {person!r}. Give an id from its profiles.", "person")
        own = profiles.take(np.flatnonzero([each == person for each in profiles.persons]))
        (history,) = reports.person.histories(own).values()
        return reports.render_person(cast(FitResult | ScoreResult, self.result), *history)

    def __reduce__(self) -> tuple[Any, ...]:
        # A kind is made of functions, so only its name is kept.
        return _unpickled, (self.kind.name, self.outcome, self.part_fits)

    def __repr__(self) -> str:
        return summary.as_text(self.kind, self.result)

    def _repr_html_(self) -> str:
        return summary.as_html(self.kind, self.result)


def _unpickled(kind: str, outcome: Outcome[Any], part_fits: Mapping[str, Outcome[Any]]) -> Result[Any]:
    return Result(kinds.by_name()[kind], outcome, part_fits)


class _Figures(Mapping[str, "Figure"]):
    def __init__(self, plots: dict[str, Plot]) -> None:
        self._plots = plots

    def __getitem__(self, name: str) -> "Figure":
        if name not in self._plots:
            raise KeyError(f"There is no plot {name!r}. This result has: {', '.join(self) or 'none'}.")
        return drawing.figure(self._plots[name])

    def __contains__(self, name: object) -> bool:
        return name in self._plots

    def __iter__(self) -> Iterator[str]:
        return iter(self._plots)

    def __len__(self) -> int:
        return len(self._plots)

    def __repr__(self) -> str:
        return "\n".join(f"{name}: {plain(plot.caption)}" for name, plot in self._plots.items()) or "No plots."


def run(kind: Kind[R], arguments: Mapping[str, Any]) -> Result[R]:
    """Run a job on a public function's arguments: `progress`, and the request's fields, of which None is left out."""
    request = {name: _thawed(value) for name, value in arguments.items() if value is not None}
    progress = request.pop("progress", no_progress)
    job = in_process.run(kind, request, progress)
    return Result(job.kind, job.outcome, job.part_fits)


def _thawed(value: Any) -> Any:
    """A part of one result, such as its model or its Q-matrix, may be all or part of the next job's argument."""
    if isinstance(value, Record | FrozenDict):
        return msgspec.json.decode(msgspec.json.encode(value))
    if type(value) is dict:
        return {key: _thawed(each) for key, each in value.items()}
    if isinstance(value, list | tuple) and any(isinstance(each, Record) for each in value):
        return list(map(_thawed, value))
    return value
