"""A request as a pool of candidates, an objective and limits."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from enum import IntEnum
from functools import cached_property
from math import inf

import numpy as np

from cogdx.blueprints.accuracy import Exact, Objective
from cogdx.blueprints.candidates import SOURCES, positions, read_candidates
from cogdx.blueprints.constraints import Constraints, Limit
from cogdx.blueprints.pool import Pool
from cogdx.blueprints.schemas import LENGTH
from cogdx.common.display import count
from cogdx.common.errors import InputError, LimitError
from cogdx.common.types import Floats, Ints, Json
from cogdx.io import document
from cogdx.io.sources import Sources

MEASURES = 3
TARGET_LENGTH = 100
COPIES = ("constraints.max_copies", "constraints.max_uses", "bank")
"""The fields whose limits hold at any length."""
_UNUSED = {"exchange": ("draws",), "paper": ("restarts", "target"), "evaluate": ("draws", "restarts")}


class Stream(IntEnum):
    """Each use of random numbers has its own, so that no figure is measured on the draws that chose its blueprint."""

    SEARCH = 1
    PAPER = 2
    REPORT = 3
    REFIT = 4


def resolve(request: Json, sources: Sources) -> Json:
    """The request with its candidates read and its defaults settled, as `Problem` takes it."""
    method = request.get("method", "exchange")
    for field in _UNUSED[method]:
        if field in request:
            raise InputError(f"{field} has no use under method {method!r}. Leave it out, or change the method.", field)
    if method == "paper" and "length" not in request:
        raise InputError("Method 'paper' draws blueprints of one length. Give length.", "length")
    if method == "exchange" and not request.keys() & {"length", "minutes", "target"}:
        raise InputError("Say how long the test may be. Give length, minutes or target.", "length")
    if "minutes" in request and "item_minutes" not in request:
        raise InputError("minutes needs the time that each item takes. Give item_minutes.", "item_minutes")
    calibration, structure, warnings = read_candidates(request, sources)
    spec = {key: value for key, value in request.items() if key not in (*SOURCES, "use", "items", "profiles")}
    constraints = dict(request.get("constraints", {}))
    constraints["mix"] = {str(size): number for size, number in constraints.get("mix", {}).items()}
    spec |= {"method": method, "constraints": constraints, "is_bank": "bank" in request, "structure": structure}
    spec |= {"calibration": document.dump(calibration), "warnings": warnings, "default_measures": 0}
    problem = Problem(spec)
    if method == "evaluate":
        if len(problem.pool) > LENGTH:
            raise LimitError(
                f"The test has {len(problem.pool)} items, past the limit of {LENGTH}. Name fewer in use.", "use"
            )
        problem.constraints()
        return spec
    # The paper's draws are unconstrained, and only its screening asks for three measures.
    for measures in (MEASURES, 1) if method == "exchange" else (0,):
        spec["default_measures"] = measures
        if (start := problem.constraints().shortest()) is not None:
            return {**spec, "start": start.tolist()}
    raise problem.constraints().refusal()


class Problem:
    def __init__(self, spec: Json) -> None:
        self.spec = spec
        self.seed: int = spec.get("seed", 1)
        self.pool = Pool(document.load(spec["calibration"]))
        self.exact = Exact(self.pool)
        self.objective = self._objective()
        self.longest: int = spec.get("length", TARGET_LENGTH if "target" in spec else LENGTH)

    @cached_property
    def start(self) -> Ints:
        """The shortest blueprint that meets the constraints."""
        return np.array(self.spec["start"])

    @cached_property
    def minutes(self) -> Floats | None:
        """(candidates,)"""
        given, pool = self.spec.get("item_minutes"), self.pool
        if isinstance(given, dict):
            if missing := [name for name in pool.names if name not in given]:
                raise InputError(
                    f"item_minutes has no time for {missing[0]!r}. Give every candidate one.", "item_minutes"
                )
            return np.array([given[name] for name in pool.names])
        if isinstance(given, list):
            sizes = pool.measures.sum(1)
            if len(given) < sizes.max():
                raise InputError(
                    f"item_minutes lists {count(len(given), 'time')}, but a candidate measures "
                    f"{count(sizes.max(), 'attribute')}. List a time for each number of attributes.",
                    "item_minutes",
                )
            return np.array(given)[sizes - 1]
        return None if given is None else np.full(len(pool), given)

    def constraints(self, longest: int | None = None, only: Sequence[str] | None = None) -> Constraints:
        """`longest` stands in for the request's length, as an upper limit. `only` keeps the limits of some fields."""
        everything, most = np.arange(len(self.pool)), longest or self.longest
        if "length" in self.spec and "target" not in self.spec and not longest:
            length = Limit("length", count(most, "item"), everything, most, most)
        else:
            length = Limit("length", f"1 to {most} items", everything, 1, most)
        others = [*self._time(), *self._copies(), *self._mix(), *self._measures(), *self._required()]
        return Constraints([length, *(each for each in others if only is None or each.field in only)], len(self.pool))

    def _objective(self) -> Objective:
        given, attributes = self.spec.get("attribute_weights"), self.pool.attributes
        name = self.spec.get("objective", "mean" if given is None else "weighted")
        if (name == "weighted") != (given is not None):
            raise InputError(
                "The objective 'weighted' and attribute_weights go together. Give both or neither.", "attribute_weights"
            )
        weights = np.array(self._by_attribute(given or {}, [1.0] * len(attributes), "attribute_weights"))
        if not weights.any():
            raise InputError("attribute_weights are all 0. Give an attribute more than that.", "attribute_weights")
        return Objective(name, weights / weights.sum())

    def _by_attribute(self, given: Mapping[str, float] | float, defaults: Sequence[float], field: str) -> list[float]:
        attributes = self.pool.attributes
        if not isinstance(given, Mapping):
            return [given] * len(attributes)
        positions(list(given), attributes, "an attribute", field)
        return [given.get(name, default) for name, default in zip(attributes, defaults, strict=True)]

    def _time(self) -> Iterator[Limit]:
        if self.minutes is not None and (most := self.spec.get("minutes")):
            yield Limit("minutes", f"at most {most:g} minutes", np.arange(len(self.pool)), 0, most, self.minutes)

    def _copies(self) -> Iterator[Limit]:
        given, each = self.spec["constraints"], np.arange(len(self.pool))[:, None]
        if self.spec["is_bank"]:
            if given.get("max_uses", 1) > 1:
                raise InputError("An item of a bank is used once at most. Leave constraints.max_uses out.", COPIES[1])
            yield from (Limit("bank", "each item used once at most", members, most=1) for members in each)
        elif most := given.get("max_uses"):
            words = f"at most {count(most, 'use')} of a candidate"
            yield from (Limit("constraints.max_uses", words, members, most=most) for members in each)
        if most := given.get("max_copies"):
            words = f"at most {count(most, 'item')} with the same q-vector"
            alike: dict[tuple[int, ...], list[int]] = {}
            for j, steps in enumerate(self.pool.design.q_matrix.items.values()):
                alike.setdefault(steps, []).append(j)
            yield from (Limit("constraints.max_copies", words, np.array(js), most=most) for js in alike.values())

    def _mix(self) -> Iterator[Limit]:
        for size, number in self.spec["constraints"]["mix"].items():
            bounds = number if isinstance(number, list) else [number, number]
            if len(bounds) != 2 or bounds[0] > bounds[1]:
                field = f"constraints.mix.{size}"
                raise InputError(f"{field} is {number}. Give a number of items, or [least, most].", field)
            items = count(bounds[0], "item") if bounds[0] == bounds[1] else f"{bounds[0]} to {bounds[1]} items"
            members = np.flatnonzero(self.pool.measures.sum(1) == int(size))
            yield Limit("constraints.mix", f"{items} of {count(int(size), 'attribute')}", members, *bounds)

    def _measures(self) -> Iterator[Limit]:
        given, pool = self.spec["constraints"], self.pool
        low, high = "constraints.min_measures", "constraints.max_measures"
        most = self._by_attribute(given.get("max_measures", inf), [inf] * len(pool.attributes), high)
        # The default asks for no more than the candidates can give, or the user allows.
        offered = np.full(len(pool), inf)
        for limit in self._copies():
            offered[limit.members] = np.minimum(offered[limit.members], limit.most / len(limit.members))
        room = np.where(pool.measures, offered[:, None], 0).sum(0).round()
        defaults = np.minimum(np.minimum(room, most), self.spec["default_measures"]).tolist()
        least = self._by_attribute(given.get("min_measures", {}), defaults, low)
        for name, column, fewest, greatest in zip(pool.attributes, pool.measures.T, least, most, strict=True):
            limit = Limit(low, "", np.flatnonzero(column))
            if fewest:
                yield replace(limit, words=f"{name!r} measured by at least {count(int(fewest), 'item')}", least=fewest)
            if greatest < inf:
                words = f"{name!r} measured by at most {count(int(greatest), 'item')}"
                yield replace(limit, field=high, words=words, most=greatest)

    def _required(self) -> Iterator[Limit]:
        field = "constraints.required"
        required = positions(self.spec["constraints"].get("required", ()), self.pool.names, "a candidate", field)
        for j, copies in Counter(required).items():
            words = f"{self.pool.names[j]!r} included" + (f" {copies} times" if copies > 1 else "")
            yield Limit(field, words, np.array([j]), copies)
