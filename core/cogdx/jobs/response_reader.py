"""Reading new responses to a test that is already calibrated."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cogdx.common.caching import once_per_object
from cogdx.common.errors import blame
from cogdx.common.types import Json
from cogdx.io import reading
from cogdx.io.reading import Table, marking, names, top_scores
from cogdx.io.reading.inputs import as_table
from cogdx.io.score_settings import COLUMNS, COVARIATE_SETTINGS
from cogdx.io.sources import Sources
from cogdx.model.calibration import Calibration
from cogdx.model.covariates import CovariateEffects, term_matrix
from cogdx.model.data import QMatrix, Responses, Sample
from cogdx.model.histories import timeline_of
from cogdx.model.transitions import Transitions


@dataclass(frozen=True)
class ResponseReader:
    """Reads new responses to one test, by the settings that the test keeps."""

    q_matrix: QMatrix
    read: Json
    transitions: Transitions | None = None
    """Those of the calibration that will score the responses, against which their occasions are checked."""
    covariates: CovariateEffects | None = None
    """Those of the same calibration, against which the responses' covariates are checked."""

    @cached_property
    def _cell_settings(self) -> Json:
        return marking.with_options(reading.scoring_settings(self.read, self.q_matrix), self.q_matrix)

    @cached_property
    def item_names(self) -> names.ItemNames:
        return names.ItemNames(self.q_matrix.items)

    def sample(self, request: Json, sources: Sources | None) -> Sample:
        """The responses of a request that `ScoringSchema` has loaded."""
        return self.read_table(self.table(request, sources), request)

    def table(self, request: Json, sources: Sources | None) -> Table:
        """The request's responses as cells, not yet interpreted."""
        with blame("responses"):
            return as_table(
                request["responses"], sources, {"encoding": self.read.get("encoding")} | request.get("read", {})
            )

    def cell_settings(self, items: Sequence[str]) -> Json:
        """The test's settings for marking these items."""
        key = self._cell_settings.get("key")
        return self._cell_settings | ({"key": {item: key[item] for item in items}} if key else {})

    def settings(self, table: Table, request: Json) -> Json:
        """The request's `read`, laid over the test's."""
        source, read = request["responses"], self._cell_settings
        # The test's settings for files do not apply to the JSON form, unless it has a group, occasion or covariate.
        has_column = any(self.read.get(name) in table.names for name in ("group", "occasion"))
        has_column |= any(name in table.names for name in self.read.get("covariates", ()))
        if has_column or not (type(source) is dict and "items" in source):
            titles = set(table.folded)
            absent = [name for name in COLUMNS if name in self.read and names.fold(self.read[name]) not in titles]
            absent += ["occasions"] if "occasion" in absent and "occasion" not in request.get("read", {}) else []
            if not titles.issuperset(map(names.fold, self.read.get("covariates", ()))):
                absent += COVARIATE_SETTINGS
            read = {name: value for name, value in self.read.items() if name not in absent} | read
        return read | request.get("read", {})

    def read_table(self, table: Table, request: Json) -> Sample:
        """Score the request's table."""
        top_scores.check_not_for_options(self.q_matrix, request.get("read", {}))
        read = self.settings(table, request)
        sample = reading.read_responses(table, self.q_matrix, read, None, known=self.item_names)
        if any(found := (self._check_occasions(sample.responses), self._check_characteristics(sample.responses))):
            sample = replace(sample, warnings=(*sample.warnings, *filter(None, found)))
        if "group" in read and "group" not in request.get("read", {}):
            # The fit's column of groups is still read, but it changes calls only if this request names it.
            return replace(sample, responses=replace(sample.responses, groups=None, group_names=()))
        return sample

    def _check_characteristics(self, responses: Responses) -> str | None:
        """A warning if covariates are wanted and lacking, or if something is given that changes no score."""
        if self.covariates:
            terms, rows = self.covariates.terms, len(responses.answers)
            if lacking := int(np.isnan(term_matrix(terms, responses.covariates, rows)).any(axis=1).sum()):
                return (
                    f"The model's calls use {names.listed(list(dict.fromkeys(term.covariate for term in terms)))}. "
                    f"{lacking:,} of {rows:,} lack a value that it knows, and are scored by their answers alone."
                )
        elif responses.covariates:
            return "The covariates are not used. For them to inform calls, fit with calls_by_covariates."
        if responses.clusters is not None or responses.replicates:
            return "The clusters or replicate weights are not used, since a score has no standard errors."
        return None

    def _check_occasions(self, responses: Responses) -> str | None:
        """Raises InputError for an occasion that the model cannot place.

        Returns a warning if the model has occasions and the responses have none, or the reverse.
        """
        if self.transitions and responses.occasions is not None:
            timeline_of(responses.occasion_names, self.transitions)
        elif self.transitions:
            return (
                "The model was fitted over occasions, and these responses have none, so each person is scored as at "
                "the first. For a later one, give a column of occasions and name it in read.occasion."
            )
        elif len(responses.occasion_names) > 1:
            return (
                "The model was fitted without occasions, so each of a person's occasions is scored alone. For one to "
                "inform the others, fit with read.occasion."
            )
        return None


@once_per_object
def reader_of(calibration: Calibration) -> ResponseReader:
    design = calibration.design
    items = design.q_matrix.items | {name: (0,) * top for name, top in calibration.unused}
    keyed = [name for name, _ in calibration.unused if calibration.read.get("key", {}).get(name)]
    read = calibration.read | {"retired": frozenset(keyed)} if keyed else calibration.read
    q_matrix = QMatrix(design.attributes, items, options=design.q_matrix.options)
    return ResponseReader(q_matrix, read, calibration.transitions, calibration.covariates)
