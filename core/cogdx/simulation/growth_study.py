"""A study over occasions: its true transitions, its samples, and how well a fit finds the growth."""

from dataclasses import replace

import msgspec
import numpy as np

from cogdx.common.errors import InputError
from cogdx.common.progress import Progress
from cogdx.common.types import Ints, Json
from cogdx.estimation.fitting import Estimate
from cogdx.io.stated_transitions import Rates, stepwise_rates
from cogdx.model.calibration import Calibration
from cogdx.model.data import Responses, Sample
from cogdx.model.histories import numbered
from cogdx.model.transitions import Markov, check_approximable
from cogdx.scoring.profiles import Profiles
from cogdx.simulation.practice_logs import Coverage, draw_levels, draw_logged_answers
from cogdx.statistics.assembly.fit_statistics import ReportSettings
from cogdx.statistics.assembly.path_statistics import ExactPathStatistics, Panel
from cogdx.statistics.growth.rates import growth_of

GAIN = 0.3
LEVEL = 0.05
"""Of the tests whose power is counted."""


class GroupRates(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """What a group does not state, it takes from the request."""

    gain: Rates | None = None
    loss: Rates | None = None


def with_stated_growth(
    truth: Calibration, occasions: int, rates: GroupRates, groups: dict[str, GroupRates]
) -> Calibration:
    """The truth with a Markov chain. Groups are of equal size, and alike at the first occasion."""
    design, tables = truth.design, []
    if not truth.is_exact:
        check_approximable(Markov, design.prerequisites)
    if groups:
        shares, count = np.array(truth.group_shares), len(groups)
        weights, parameters = np.tile(shares @ truth.weights, (count, 1)), truth.structure_parameters
        if parameters is not None:
            parameters = np.tile(shares @ parameters, (count, 1))
        truth = Calibration(
            design, truth.coefficients, weights, tuple(sorted(groups)), (1 / count,) * count, parameters
        )
    for name in truth.group_names or ("",):
        own = groups.get(name, rates)
        gain = next(each for each in (own.gain, rates.gain, GAIN) if each is not None)
        loss = next(each for each in (own.loss, rates.loss, 0.0) if each is not None)
        tables.append(stepwise_rates(design, occasions - 1, gain, loss, f"groups.{name}" if groups else ""))
    chain = Markov(design.levels, design.prerequisites, numbered(occasions), np.array(tables))
    return replace(truth, transitions=chain)


def with_fitted_growth(truth: Calibration, fit: Calibration, occasions: int) -> Calibration:
    """The truth with a fit's groups and transitions."""
    own = fit.transitions
    assert own
    if occasions != len(own.occasions):
        if not own.is_open_ended:
            raise InputError(
                f"parameters.fit has rates for {len(own.occasions)} occasions. Leave occasions out, or give gain.",
                "occasions",
            )
        own = replace(own, occasions=numbered(occasions))
    groups, parameters = len(own.tables), truth.structure_parameters
    weights = np.broadcast_to(truth.weights, (groups, truth.weights.shape[1])).copy()
    if parameters is not None:
        parameters = np.broadcast_to(parameters, (groups, parameters.shape[1])).copy()
    return Calibration(
        truth.design, truth.coefficients, weights, fit.group_names, fit.group_shares, parameters, transitions=own
    )


def draw_paths(
    truth: Calibration, persons: int, rng: np.random.Generator, coverage: Coverage, missing: float, absent: float
) -> tuple[Sample, Ints]:
    """The sample, person by person, and its (rows, attributes) true levels. `absent` of the rows are left out."""
    own, design = truth.transitions, truth.design
    assert own
    groups = np.cumsum(truth.group_shares)[:-1].searchsorted((np.arange(persons) + 0.5) / persons)
    paths = np.empty((persons, len(own.occasions), len(design.levels)), np.int8)
    for group in np.unique(groups).tolist():
        alone = replace(truth, group_shares=tuple(np.eye(len(truth.group_shares))[group]))
        first = draw_levels(alone, int((groups == group).sum()), rng).astype(np.int8)
        paths[groups == group] = own.draw(first, len(own.occasions), group, rng).swapaxes(0, 1)
    person, occasion = np.nonzero(rng.random(paths.shape[:2]) >= absent)
    if not len(person):
        raise InputError("Everybody missed every occasion. Ask for more persons, or lower absent.", "absent")
    present, members = np.unique(groups[person], return_inverse=True)
    responses = Responses(
        design.item_names,
        [f"p{number + 1}" for number in person.tolist()],
        draw_logged_answers(truth, paths[person, occasion], rng, coverage, missing),
        groups=members if truth.group_names else None,
        group_names=tuple(truth.group_names[group] for group in present) if truth.group_names else (),
        occasions=occasion,
        occasion_names=own.occasions,
    )
    return Sample(responses, design.q_matrix), paths[person, occasion]


def growth_recovery(
    truth: Calibration, fitted: Estimate, sample: Sample, profiles: Profiles, progress: Progress
) -> Json:
    """The fields of a `ReplicationFit` that are about growth. Under approximate inference there are no tests."""
    growth, figures = growth_of(fitted.calibration), {}
    for name in ("gain", "loss"):
        true, found = (np.array([getattr(each, name) for each in own], float) for own in (growth_of(truth), growth))
        squares = (true[:, : found.shape[1]] - found) ** 2
        figures[f"mse_{name}"] = float(np.nanmean(squares)) if np.isfinite(squares).any() else None
    if fitted.calibration.is_exact:
        settings = ReportSettings(["standard_errors"], np.zeros(0), {}, sample.responses)
        statistics = ExactPathStatistics(Panel(fitted, sample.responses, profiles), settings, progress)
        statistics.run("standard_errors", statistics.standard_errors)
        growth, test = statistics.growth()
        has_changed = [each.change_p is not None and each.change_p < LEVEL for each in growth]
        figures["change_power"] = float(np.mean(has_changed))
        figures["group_power"] = float(bool(test and test.p < LEVEL)) if truth.group_names[1:] else None
    return figures
