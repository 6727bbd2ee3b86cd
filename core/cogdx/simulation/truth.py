"""What data are generated from: the part of a request that generating and studies share."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from marshmallow import fields, validate

from cogdx.common.errors import InputError
from cogdx.common.types import Ints, Json
from cogdx.io import document, reading, schemas
from cogdx.io.schemas import FitReference, Strict, about
from cogdx.io.sources import Sources
from cogdx.model.calibration import Calibration
from cogdx.model.data import QMatrix, Sample
from cogdx.model.design import Design, build_design
from cogdx.model.specification import Model
from cogdx.simulation import population
from cogdx.simulation.parameters import ParametersSchema, draw_coefficients
from cogdx.simulation.sampling import draw_sample


class TrueParametersSchema(ParametersSchema):
    fit = FitReference("A fit whose items, model and estimates are the truth. It stands alone.")


class TruthSchema(Strict):
    q_matrix = reading.QMatrixField(
        "The test. A graded item lists its steps. It may be left out with `parameters.fit`."
    )
    parameters = fields.Nested(
        TrueParametersSchema, metadata=about("The true item parameters. What is not stated is drawn as by Gao et al.")
    )
    profiles = population.ProfilesField("those of `parameters.fit`, or else drawn under the model's `structure`")
    missing = fields.Float(
        validate=validate.Range(0, 1, max_inclusive=False),
        metadata=about("The chance that an answer is missing, completely at random. 0 by default."),
    )
    seed = schemas.seed()


def resolve(request: Json, model_field: str, sources: Sources) -> Json:
    """The request with all that it refers to put in place. `model_field` names the generating model or models."""
    spec, parameters = dict(request), request.get("parameters", {})
    q_matrix = reading.read_q_matrix(request["q_matrix"], sources) if "q_matrix" in request else None
    if "fit" in parameters:
        others = (f"parameters.{key}" for key in parameters if key != "fit")
        if extra := model_field if model_field in request else next(others, None):
            raise InputError(f"parameters.fit sets the model and all of its parameters. Remove {extra}.", extra)
        fit = sources.calibration(parameters["fit"])
        if q_matrix:
            _check_same_test(q_matrix, fit)
        q_matrix, spec["parameters"] = fit.design.q_matrix, {"fit": document.dump(fit)}
    if q_matrix is None:
        raise InputError("Give q_matrix, or a fit to generate from in parameters.fit.", "q_matrix")
    spec["q_matrix"] = q_matrix.to_dict()
    spec["profiles"] = population.resolve(request.get("profiles"), q_matrix.attributes, sources, "profiles")
    return spec


@contextmanager
def model_at(where: str) -> Iterator[None]:
    """Errors about a model speak of `model`. In a list of models, they must name the one at fault."""
    try:
        yield
    except InputError as error:
        field = error.field and re.sub("^model", where, error.field)
        detail = re.sub(r"\bmodel(?=\.[a-z])", where, error.detail)
        raise type(error)(f"In {where}: {detail}", field) from None


@dataclass(frozen=True)
class Truth:
    """A generating model, and how its parameters are found in each replication."""

    design: Design
    spec: Json
    fit: Calibration | None = None

    @classmethod
    def of(cls, spec: Json, model: Json) -> "Truth":
        """From what `resolve` returns."""
        if "fit" in spec.get("parameters", {}):
            fit = document.load(spec["parameters"]["fit"])
            return cls(fit.design, spec, fit)
        return cls(build_design(reading.read_q_matrix(spec["q_matrix"]), Model.from_dict(model)), spec)

    def calibration(self, replication: int) -> Calibration:
        """A replication has the same truth at every sample size, so that sizes differ by less noise."""
        profiles = self.spec["profiles"]
        if self.fit and profiles is None:
            return Calibration(self.design, self.fit.coefficients, self.fit.pooled_weights[None])
        rng = self._rng(replication, 0)
        weights = population.draw_weights(self.design, profiles, rng, "profiles")
        parameters = self.spec.get("parameters", {})
        drawn = self.fit.coefficients if self.fit else draw_coefficients(self.design, parameters, rng, "parameters")
        return Calibration(self.design, drawn, weights[None])

    def sample(self, calibration: Calibration, replication: int, persons: int) -> tuple[Sample, Ints]:
        return draw_sample(calibration, persons, self._rng(replication, persons), self.spec.get("missing", 0.0))

    def _rng(self, replication: int, stream: int) -> np.random.Generator:
        # Keyed by what is drawn, not by its place in a study, so that no condition changes another's figures.
        return np.random.default_rng(np.random.SeedSequence(self.spec.get("seed", 1), spawn_key=(replication, stream)))


def _check_same_test(q_matrix: QMatrix, fit: Calibration) -> None:
    def needs(of: QMatrix) -> dict[str, Any]:
        return {
            name: [{a for k, a in enumerate(of.attributes) if step >> k & 1} for step in steps]
            for name, steps in of.items.items()
            if name not in dict(fit.unused)
        }

    given, fitted = needs(q_matrix), needs(fit.design.q_matrix)
    for name in {**given, **fitted}:
        if given.get(name) != fitted.get(name):
            raise InputError(
                f"q_matrix and parameters.fit differ on item {name!r}. Leave q_matrix out, to use the fit's.",
                "q_matrix",
            )
