"""Runs a job in this process."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from cogdx.api.result import Result
from cogdx.common.progress import Progress
from cogdx.common.threads import set_threads
from cogdx.common.types import Json
from cogdx.engine import jit
from cogdx.io import document
from cogdx.io.export import rows_of, sample_to_csv, to_csv
from cogdx.jobs import in_process
from cogdx.jobs.kind import Kind
from cogdx.scoring.deferred_profiles import pieces
from cogdx_service.cli.delivery import Maker
from cogdx_service.cli.terminal import as_json, say

_PAGE = 1024
"""Rows that are encoded at a time: few enough to stay in the processor's cache."""


class LocalJob:
    """Making one runs the job to its end."""

    note = ""

    def __init__(self, kind: Kind, request: Json, progress: Progress, threads: int | None, quiet: bool) -> None:
        if threads:
            set_threads(threads)
        is_told = quiet

        def tell() -> None:
            nonlocal is_told
            if not is_told:
                is_told = True
                say("Compiling for this machine. It can take a minute, and is done only once.")
            progress({"stage": "compiling"})

        with jit.on_compiling(tell):
            outcome = in_process.run(kind, request, progress).outcome
        self._finished = Result(kind, outcome)
        self.result, self.result_json = outcome.result, self._finished.to_dict()
        self.files: dict[str, Maker] = {name: data.__bytes__ for name, data in outcome.files.items()}
        if (profiles := outcome.profiles) is not None:
            self.files["profiles.csv"] = lambda: (
                to_csv(piece.columns(), header=not place) for place, (_, piece) in enumerate(pieces(profiles))
            )
        if (predictions := outcome.predictions) is not None:
            self.files["predictions.csv"] = lambda: to_csv(predictions)
        if (calibration := outcome.calibration) is not None:
            self.files["model.json"] = lambda: as_json(document.dump(calibration))
        if (sample := outcome.sample) is not None:
            self.files["responses.csv"] = lambda: sample_to_csv(sample)

    def listed(self, name: str, most: int) -> Iterator[list[Any]]:
        profiles, predictions = self._finished.outcome.profiles, self._finished.outcome.predictions or {}
        size = len(predictions["person"]) if profiles is None else len(profiles)
        for start in range(0, min(most, size), _PAGE):
            rows = np.arange(start, min(start + _PAGE, most, size))
            if profiles is None:
                yield rows_of({title: column[rows] for title, column in predictions.items()})
            else:
                yield profiles.take(rows).records()

    def person_page(self, person: str) -> bytes:
        return self._finished.to_html(person).encode()
