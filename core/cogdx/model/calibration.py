"""A model with values for all of its parameters."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from cogdx.common import radix
from cogdx.common.types import Floats, Json
from cogdx.model import links, trait
from cogdx.model.covariates import CovariateEffects
from cogdx.model.design import Design, Item
from cogdx.model.rules import NativeParameters
from cogdx.model.transitions import Transitions


class Draws(NamedTuple):
    """A sample from the posterior distribution of a calibration's parameters."""

    shifts: Floats
    """(draws, design.size) what each draw adds to the estimated coefficients."""
    tilts: Floats
    """(draws, groups, parameters) those of each draw's `Tilt` of the estimated weights.

    Under approximate inference, it is what each draw adds to the structure's parameters.
    """
    tables: Floats | None = None
    """(draws, coefficients) what each draw adds to the logits of the transitions, if there are any."""


@dataclass(frozen=True, eq=False)
class Calibration:
    """Everything that scoring needs: a design, its item coefficients and the profile weights."""

    design: Design
    coefficients: Floats
    """(design.size,) on each rule's own scale, even if the rule reports probabilities."""
    weights: Floats
    """(groups, profiles) each row sums to 1; a profile that the hierarchy rules out has 0.

    Under approximate inference it has no columns, and `structure_parameters` alone describe the population.
    """
    group_names: tuple[str, ...] = ()
    group_shares: tuple[float, ...] = (1.0,)
    structure_parameters: Floats | None = None
    """(groups, parameters) the structure's parameters, which give `weights`; None if the weights are free."""
    unused: tuple[tuple[str, int], ...] = ()
    """The name and top score of each item that the fit left out. Answers to them are accepted and ignored."""
    thresholds: float | dict[str, float] = 0.5
    """The probability from which a person is called a master: one number, or one for each attribute."""
    read: Json = field(default_factory=dict)
    """The fit's key, missing codes and the like, with which later responses are scored."""
    draws: Draws | None = None
    """Where the estimates are uncertain enough to matter, persons' posteriors are averaged over these."""
    transitions: Transitions | None = None
    """How profiles change from one occasion to the next. With them, the population above is the first occasion's."""
    covariates: CovariateEffects | None = None
    """With them, a person's covariates inform their calls. No statistic of the fit uses them."""

    @property
    def is_exact(self) -> bool:
        """Whether it has a weight for every profile, so that persons are scored by exact inference."""
        return self.weights.shape[1] > 0

    @cached_property
    def drawn(self) -> list["Calibration"]:
        """The draws of an approximate calibration, each as a calibration of its own."""
        if self.draws is None or self.structure_parameters is None:
            return []
        found = []
        for draw, (shifts, tilts) in enumerate(zip(self.draws.shifts, self.draws.tilts, strict=True)):
            transitions = self.transitions
            if transitions and self.draws.tables is not None:
                logits = transitions.logits + self.draws.tables[draw].reshape(transitions.logits.shape)
                transitions = replace(transitions, tables=transitions.tables_at(logits))
            moved = replace(self, coefficients=self.coefficients + shifts, transitions=transitions, draws=None)
            found.append(replace(moved, structure_parameters=self.structure_parameters + tilts))
        return found

    @cached_property
    def pooled_weights(self) -> Floats:
        """(profiles,) the weights of all groups together."""
        return np.array(self.group_shares) @ self.weights

    @cached_property
    def level_rates(self) -> Floats:
        """(groups, attributes, most levels) each group's share at each level, at the first occasion of any."""
        if not self.is_exact:
            assert self.structure_parameters is not None
            return trait.level_rates(self.design, self.structure_parameters)
        levels = self.design.levels
        return np.tensordot(self.weights, radix.digits(levels)[..., None] == np.arange(max(levels)), 1).clip(max=1)

    @cached_property
    def batch_probabilities(self) -> list[Floats]:
        """For each of the design's batches, (items, reduced profiles, scores) the probability of each score."""
        return [links.score_probabilities(shape, self.coefficients[own]) for shape, _, own in self.design.batches]

    @cached_property
    def probabilities(self) -> list[Floats]:
        """For each item, (reduced profiles, scores) the probability of each score."""
        return self.design.by_item(self.batch_probabilities)

    def native_parameters(self, item: Item) -> NativeParameters:
        """The item's parameters in its rule's own form, such as R-RUM's pi and r. Most rules have none."""
        shape = item.shape
        if not shape.rule.native_parameters:
            return {}
        own = self.coefficients[list(item.columns)]
        values = zip(shape.reported + shape.terms, (shape.expansion @ own).tolist() + own.tolist(), strict=True)
        return shape.rule.native_parameters([self.design.attributes[k] for k in item.attributes], dict(values))
