"""The truth from which data are generated. A generation and a study ask for it with the same fields."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Self

import msgspec
import numpy as np
from marshmallow import fields, validate

from cogdx.common import bits, limits, radix
from cogdx.common.errors import InputError
from cogdx.common.types import Ints, Json
from cogdx.estimation.fit_plan import is_exact, with_trait
from cogdx.io import document, reading
from cogdx.io.model_schemas import FitReference
from cogdx.io.request_fields import MsgspecField, Strict, about, seed, whole
from cogdx.io.sources import Sources
from cogdx.io.stated_transitions import RATES_SHOWN, Rates
from cogdx.model.calibration import Calibration
from cogdx.model.data import QMatrix, Sample
from cogdx.model.design import build_design, close_hierarchy
from cogdx.model.specification import Estimation, Model
from cogdx.model.transitions import MOST_OCCASIONS
from cogdx.scoring.classify import THRESHOLD
from cogdx.simulation.generation import draw_sample
from cogdx.simulation.growth_study import GAIN, GroupRates, draw_paths, with_fitted_growth, with_stated_growth
from cogdx.simulation.item_parameters import ParametersSchema, draw_coefficients
from cogdx.simulation.practice_logs import Coverage, draw_log
from cogdx.simulation.profile_weights import ProfileChoice, ProfilesField, draw_trait, draw_weights, resolve_profiles


class TrueParametersSchema(ParametersSchema):
    fit = FitReference("A fit whose items, model and estimates are the truth. No other parameter may be given.")


class GroupRatesSchema(Strict):
    gain = MsgspecField(Rates, "The group's own `gain`.", RATES_SHOWN)
    loss = MsgspecField(Rates, "The group's own `loss`.", RATES_SHOWN)


class TruthSchema(Strict):
    q_matrix = reading.QMatrixField(
        "The test. A graded item lists its steps. It may be left out with `parameters.fit`."
    )
    parameters = fields.Nested(
        TrueParametersSchema, metadata=about("The true item parameters. What is not stated is drawn as by Gao et al.")
    )
    profiles = ProfilesField("those of `parameters.fit`, or else drawn under the model's `structure`")
    missing = fields.Float(
        validate=validate.Range(0, 1, max_inclusive=False),
        metadata=about("The chance that an answer is missing, completely at random. It is 0 by default."),
    )
    attributes_met = whole(1, limits.ATTRIBUTES, "Each person meets this many attributes, at random. By default, all.")
    answers_per_attribute = whole(
        1, limits.ITEMS, "A person answers this many of the items of each attribute that they meet. By default, all."
    )
    occasions = whole(2, MOST_OCCASIONS, "Follow each person over this many occasions. With `gain` alone there are 2.")
    gain = MsgspecField(
        Rates,
        "The chance that a non-master is a master at the next occasion, or of rising one level: one number or one for "
        f"each step, for all attributes or for each by name. It is that of `parameters.fit`, or else {GAIN}.",
        RATES_SHOWN,
    )
    loss = MsgspecField(Rates, "The chance of the reverse, written as `gain` is. It is 0 by default.", RATES_SHOWN)
    groups = fields.Dict(
        fields.String(validate=validate.Length(1, 100)),
        fields.Nested(GroupRatesSchema),
        validate=validate.Length(2, limits.GROUPS),
        metadata=about("Groups of equal size that start alike, by name, each with its own `gain` or `loss`."),
    )
    absent = fields.Float(
        validate=validate.Range(0, 1, max_inclusive=False),
        metadata=about("The chance that a person misses an occasion, completely at random. It is 0 by default."),
    )
    seed = seed()


class TruthSpec(msgspec.Struct, frozen=True, kw_only=True):
    """The fields of `TruthSchema` as `resolve_truth` leaves them. A fit in `parameters` is its model document."""

    q_matrix: Json
    parameters: Json = {}
    profiles: ProfileChoice = None
    missing: float = 0.0
    attributes_met: int | None = None
    answers_per_attribute: int | None = None
    occasions: int = 1
    gain: Rates | None = None
    loss: Rates | None = None
    groups: dict[str, GroupRates] = {}
    absent: float = 0.0
    seed: int = 1

    @classmethod
    def from_dict(cls, spec: Json) -> Self:
        return msgspec.convert(spec, cls)

    @property
    def coverage(self) -> Coverage:
        return Coverage(self.attributes_met, self.answers_per_attribute)

    def sample_bytes(self, q_matrix: QMatrix, persons: int) -> int:
        """The memory that a sample takes, with its ids and true profiles."""
        return (
            persons * self.occasions * (12 * self.coverage.answers_each(q_matrix) + 250 + 8 * len(q_matrix.attributes))
        )

    def model_choices(self, requested: Json) -> Json:
        """The choices that make the generating model: the fit's if there is one, and otherwise those requested."""
        return self.parameters["fit"]["model"] if "fit" in self.parameters else requested

    def read_model(self, choices: Json) -> Model:
        """A model for this test, checked as far as that can be done without building its design."""
        model = Model.from_dict(choices)
        close_hierarchy(self.q_matrix["attributes"], model.hierarchy)
        return model


def resolve_truth(request: Json, model_field: str, sources: Sources) -> tuple[Json, QMatrix]:
    """The request with all that it refers to put in place, and its Q-matrix. It draws and solves nothing.

    `model_field` is the request's field for the generating model or models.
    """
    spec, parameters = dict(request), request.get("parameters", {})
    q_matrix = reading.read_q_matrix(request["q_matrix"], sources) if "q_matrix" in request else None
    if "fit" in parameters:
        others = (f"parameters.{key}" for key in parameters if key != "fit")
        if extra := model_field if model_field in request else next(others, None):
            raise InputError(f"parameters.fit sets the model and all of its parameters. Remove {extra}.", extra)
        fit = sources.calibration(parameters["fit"])
        if q_matrix:
            _check_same_test(q_matrix, fit)
        q_matrix, spec["parameters"] = fit.design.q_matrix, {"fit": document.dump(_true_fit(fit))}
        if fit.transitions:
            spec.setdefault("occasions", min(max(len(fit.transitions.occasions), 2), MOST_OCCASIONS))
    if request.keys() & {"gain", "loss", "groups", "absent"}:
        spec.setdefault("occasions", 2)
    models = [request.get("model", {}), *request.get("generate", ()), *request.get("fit", ())]
    if "occasions" not in spec and any("transitions" in model for model in models):
        raise InputError("A model's transitions are about change between occasions. Give occasions.", "occasions")
    if q_matrix is None:
        raise InputError("Give q_matrix, or a fit to generate from in parameters.fit.", "q_matrix")
    spec["q_matrix"] = q_matrix.to_dict()
    spec["profiles"] = resolve_profiles(request.get("profiles"), q_matrix.attributes, sources)
    return spec, q_matrix


def known_parameters(fit: Calibration) -> Calibration:
    """A fit taken as the truth: its estimates with no uncertainty about them, and its groups pooled.

    A mixture of traits is no single trait, so an approximate fit keeps its groups, and persons are drawn from them all.
    """
    if not fit.is_exact:
        return Calibration(
            fit.design, fit.coefficients, fit.weights, fit.group_names, fit.group_shares, fit.structure_parameters
        )
    return Calibration(fit.design, fit.coefficients, fit.pooled_weights[None])


def _true_fit(fit: Calibration) -> Calibration:
    """As `known_parameters`, but a fit over occasions keeps its transitions, and the groups whose they are."""
    if not fit.transitions:
        return known_parameters(fit)
    return replace(fit, unused=(), thresholds=THRESHOLD, read={}, draws=None)


@contextmanager
def model_at(where: str) -> Iterator[None]:
    """Make the errors about a model, which call it `model`, name its place in a list of models."""
    try:
        yield
    except InputError as error:
        field = error.field and re.sub("^model", where, error.field)
        detail = re.sub(r"\bmodel(?=\.[a-z])", where, error.detail)
        raise type(error)(f"In {where}: {detail}", field) from None


class Truth:
    """A generating model, and the draws of its parameters and samples."""

    def __init__(self, spec: TruthSpec, model: Model) -> None:
        self.spec = spec
        self.fit = document.load(spec.parameters["fit"]) if "fit" in spec.parameters else None
        if self.fit:
            self.design, self.is_exact = self.fit.design, self.fit.is_exact
        else:
            q_matrix = reading.read_q_matrix(spec.q_matrix)
            self.is_exact = is_exact(q_matrix, model, Estimation())
            self.design = build_design(q_matrix, model if self.is_exact else with_trait(model))

    def calibration(self, replication: int) -> Calibration:
        """A replication's true parameters. They are the same at every sample size, so sizes differ by less noise."""
        truth, spec, fit = self._at_first(replication), self.spec, self.fit
        if spec.occasions == 1:
            return truth
        if fit and fit.transitions and (spec.gain, spec.loss, spec.groups) == (None, None, {}):
            return with_fitted_growth(truth, fit, spec.occasions)
        return with_stated_growth(truth, spec.occasions, GroupRates(spec.gain, spec.loss), spec.groups)

    def _at_first(self, replication: int) -> Calibration:
        """The items, and the population at the first occasion."""
        design, spec, fit = self.design, self.spec, self.fit
        if fit and spec.profiles is None:
            return _true_fit(fit)
        rng = self._rng(replication, 0)
        if self.is_exact:
            weights, parameters = draw_weights(design, spec.profiles, rng, "profiles")[None], None
        else:
            weights, parameters = np.zeros((1, 0)), draw_trait(design, spec.profiles, rng, "profiles")[None]
        drawn = fit.coefficients if fit else draw_coefficients(design, spec.parameters, rng, "parameters")
        return Calibration(design, drawn, weights, structure_parameters=parameters)

    def sample(self, calibration: Calibration, replication: int, persons: int) -> tuple[Sample, Ints]:
        """A replication's sample of this size, and its (rows, attributes) true levels."""
        rng, spec = self._rng(replication, persons), self.spec
        if calibration.transitions:
            return draw_paths(calibration, persons, rng, spec.coverage, spec.missing, spec.absent)
        if not self.is_exact or spec.coverage != Coverage():
            return draw_log(calibration, persons, rng, spec.coverage, spec.missing)
        sample, profiles = draw_sample(calibration, persons, rng, spec.missing)
        return sample, radix.digits(self.design.levels)[profiles]

    def _rng(self, replication: int, stream: int) -> np.random.Generator:
        # Keyed by what is drawn, not by its place in a study, so that no condition changes another's figures.
        return np.random.default_rng(np.random.SeedSequence(self.spec.seed, spawn_key=(replication, stream)))


def _check_same_test(q_matrix: QMatrix, fit: Calibration) -> None:
    unused = dict(fit.unused)

    def needs(of: QMatrix) -> dict[str, list[set[tuple[str, int]]]]:
        return {
            name: [
                {(of.attributes[k], level) for k, level in zip(bits.members(step), levels, strict=True)}
                for step, levels in zip(steps, of.needs(name), strict=True)
            ]
            for name, steps in of.items.items()
            if name not in unused
        }

    given, fitted = needs(q_matrix), needs(fit.design.q_matrix)
    for name in {**given, **fitted}:
        if given.get(name) != fitted.get(name):
            raise InputError(
                f"q_matrix and parameters.fit differ on item {name!r}. Leave q_matrix out, to use the fit's.",
                "q_matrix",
            )
