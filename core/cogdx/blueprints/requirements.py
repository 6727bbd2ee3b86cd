"""What a request asks of the test: its objective, its time and its constraints. They need only the Q-matrix."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from math import inf

import msgspec
import numpy as np

from cogdx.blueprints.accuracy import AccuracyObjective
from cogdx.blueprints.blueprint_request import BlueprintSpec
from cogdx.blueprints.candidates import positions
from cogdx.blueprints.feasibility import Limit, LinearConstraints
from cogdx.blueprints.pool import item_masks
from cogdx.common import bits
from cogdx.common.display import count
from cogdx.common.errors import InputError
from cogdx.common.progress import Progress
from cogdx.common.types import Floats, Ints
from cogdx.model.data import QMatrix

MEASURES = 3
"""How many items should measure each attribute."""
COPY_FIELDS = ("constraints.max_copies", "constraints.max_uses", "bank")
"""The fields whose limits hold at any length."""


def find_start(spec: BlueprintSpec, q_matrix: QMatrix, progress: Progress) -> tuple[int, Ints]:
    """The spec's `default_measures` and `start`. Raises InputError if no blueprint meets the constraints.

    It solves integer programs, which a short request can make slow.
    """
    # The paper's draws are unconstrained: only its screening asks for three measures.
    for measures in (MEASURES, 1) if spec.method == "exchange" else (0,):
        progress({"stage": "checking"})
        constraints = Requirements(msgspec.structs.replace(spec, default_measures=measures), q_matrix).constraints()
        if (start := constraints.shortest()) is not None:
            return measures, start
    raise constraints.refusal(progress)


class Requirements:
    """Making one checks the names and values in the request, and solves nothing."""

    def __init__(self, spec: BlueprintSpec, q_matrix: QMatrix) -> None:
        self.spec, self.q_matrix, self.size = spec, q_matrix, len(q_matrix.items)
        self.measures = bits.digits(item_masks(q_matrix), len(q_matrix.attributes))
        """(candidates, attributes) with a 1 where the candidate measures the attribute."""
        self.objective = self._objective()
        self.minutes = self._minutes()
        """(candidates,) the time that each takes, if the request says."""
        self.limits = [*self._time(), *self._copies(), *self._mix(), *self._measures(), *self._required()]
        """All but the limit on the length."""

    def constraints(self, longest: int | None = None, only: Sequence[str] | None = None) -> LinearConstraints:
        """`longest` stands in for the request's length, as an upper limit. `only` keeps the limits of some fields."""
        everything, most = np.arange(self.size), longest or self.spec.longest
        if self.spec.length and not self.spec.target and not longest:
            length = Limit("length", count(most, "item"), everything, most, most)
        else:
            length = Limit("length", f"1 to {most} items", everything, 1, most)
        return LinearConstraints(
            [length, *(each for each in self.limits if only is None or each.field in only)], self.size
        )

    def _minutes(self) -> Floats | None:
        given = self.spec.item_minutes
        if isinstance(given, dict):
            if missing := [name for name in self.q_matrix.items if name not in given]:
                raise InputError(
                    f"item_minutes has no time for {missing[0]!r}. Give every candidate one.", "item_minutes"
                )
            return np.array([given[name] for name in self.q_matrix.items])
        if isinstance(given, list):
            sizes = self.measures.sum(1)
            if len(given) < sizes.max():
                raise InputError(
                    f"item_minutes lists {count(len(given), 'time')}, but a candidate measures "
                    f"{count(sizes.max(), 'attribute')}. List a time for each number of attributes.",
                    "item_minutes",
                )
            return np.array(given)[sizes - 1]
        return None if given is None else np.full(self.size, given)

    def _objective(self) -> AccuracyObjective:
        given, attributes = self.spec.attribute_weights, self.q_matrix.attributes
        name = self.spec.objective or ("mean" if given is None else "weighted")
        if (name == "weighted") != (given is not None):
            raise InputError(
                "The objective 'weighted' and attribute_weights go together. Give both or neither.", "attribute_weights"
            )
        weights = np.array(self._by_attribute(given or {}, [1.0] * len(attributes), "attribute_weights"))
        if not weights.any():
            raise InputError("attribute_weights are all 0. Give an attribute more than that.", "attribute_weights")
        return AccuracyObjective(name, weights / weights.sum())

    def _by_attribute(self, given: Mapping[str, float] | float, defaults: Sequence[float], field: str) -> list[float]:
        attributes = self.q_matrix.attributes
        if not isinstance(given, Mapping):
            return [given] * len(attributes)
        positions(list(given), attributes, "an attribute", field)
        return [given.get(name, default) for name, default in zip(attributes, defaults, strict=True)]

    def _time(self) -> Iterator[Limit]:
        if self.minutes is not None and (most := self.spec.minutes):
            yield Limit("minutes", f"at most {most:g} minutes", np.arange(self.size), 0, most, self.minutes)

    def _copies(self) -> Iterator[Limit]:
        given, each = self.spec.constraints, np.arange(self.size)[:, None]
        if self.spec.is_bank:
            if (given.max_uses or 1) > 1:
                raise InputError(
                    "An item of a bank is used once at most. Leave constraints.max_uses out.", "constraints.max_uses"
                )
            yield from (Limit("bank", "each item used once at most", members, most=1) for members in each)
        elif most := given.max_uses:
            words = f"at most {count(most, 'use')} of a candidate"
            yield from (Limit("constraints.max_uses", words, members, most=most) for members in each)
        if most := given.max_copies:
            words = f"at most {count(most, 'item')} with the same q-vector"
            alike: dict[tuple[int, ...], list[int]] = {}
            for j, steps in enumerate(self.q_matrix.items.values()):
                alike.setdefault(steps, []).append(j)
            yield from (Limit("constraints.max_copies", words, np.array(js), most=most) for js in alike.values())

    def _mix(self) -> Iterator[Limit]:
        for size, number in self.spec.constraints.mix.items():
            bounds = number if isinstance(number, list) else [number, number]
            if len(bounds) != 2 or bounds[0] > bounds[1]:
                field = f"constraints.mix.{size}"
                raise InputError(f"{field} is {number}. Give a number of items, or [least, most].", field)
            items = count(bounds[0], "item") if bounds[0] == bounds[1] else f"{bounds[0]} to {bounds[1]} items"
            members = np.flatnonzero(self.measures.sum(1) == size)
            yield Limit("constraints.mix", f"{items} of {count(size, 'attribute')}", members, *bounds)

    def _measures(self) -> Iterator[Limit]:
        given, attributes = self.spec.constraints, self.q_matrix.attributes
        low, high = "constraints.min_measures", "constraints.max_measures"
        most = self._by_attribute(given.max_measures, [inf] * len(attributes), high)
        # The default asks for no more than the candidates can give, or the user allows.
        offered = np.full(self.size, inf)
        for limit in self._copies():
            offered[limit.members] = np.minimum(offered[limit.members], limit.most / len(limit.members))
        available = np.where(self.measures, offered[:, None], 0).sum(0).round()
        defaults = np.minimum(np.minimum(available, most), self.spec.default_measures).tolist()
        least = self._by_attribute(given.min_measures, defaults, low)
        for name, column, fewest, greatest in zip(attributes, self.measures.T, least, most, strict=True):
            limit = Limit(low, "", np.flatnonzero(column))
            if fewest:
                yield replace(limit, words=f"{name!r} measured by at least {count(int(fewest), 'item')}", least=fewest)
            if greatest < inf:
                words = f"{name!r} measured by at most {count(int(greatest), 'item')}"
                yield replace(limit, field=high, words=words, most=greatest)

    def _required(self) -> Iterator[Limit]:
        field, names = "constraints.required", list(self.q_matrix.items)
        required = positions(self.spec.constraints.required, names, "a candidate", field)
        for j, copies in Counter(required).items():
            words = f"{names[j]!r} included" + (f" {copies} times" if copies > 1 else "")
            yield Limit(field, words, np.array([j]), copies)
