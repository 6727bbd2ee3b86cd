"""Transitions: how a person's profile changes from one occasion to the next.

The first occasion has the ordinary population. What follows it is a table of conditional probabilities, which the
M-step fits as the splits of `engine.splits`. A form of that table is one entry of `TRANSITIONS`.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from math import prod
from typing import ClassVar, Self

import numpy as np

from cogdx.common import bits, limits, radix
from cogdx.common.errors import InputError, LimitError
from cogdx.common.types import Bools, Floats, Ints
from cogdx.engine import splits
from cogdx.engine.forward_backward import Chain
from cogdx.model.structures import allowed_profiles, has_prerequisites

ODDS_OF_MOVING = 1 / 5
"""Before any evidence, each further level that an attribute moves in one step makes the move this much less likely."""
MOST_OCCASIONS = 100
"""The most occasions that can each have rates of their own."""


@dataclass(frozen=True, eq=False)
class Transitions(ABC):
    """Each group's probabilities of the later occasions' profiles."""

    levels: tuple[int, ...]
    prerequisites: tuple[int, ...]
    occasions: tuple[str, ...]
    """Those that it was fitted to, from first to last."""
    tables: Floats
    """(groups, ..., outcomes), in which the outcomes' probabilities sum to 1."""

    is_open_ended: ClassVar[bool] = False
    """Whether it also applies to occasions after its last."""

    @property
    @abstractmethod
    def chain(self) -> Chain:
        """How the engine reads a row of `flat`."""

    @property
    @abstractmethod
    def splits(self) -> Ints:
        """(splits, 3) into a row of `flat`. Each is one free parameter."""

    @classmethod
    @abstractmethod
    def from_chain(cls, chain: "Markov", occasions: tuple[str, ...]) -> Self:
        """This form of a Markov chain, over these occasions. Raises LimitError if it would be too large."""

    @abstractmethod
    def as_chain(self) -> "Markov":
        """The Markov chain that is nearest, as far as that can be told without the first occasion's weights."""

    @abstractmethod
    def origins(self, weights: Floats, level_rates: Floats) -> Floats:
        """(groups, ..., 1) about how much of its group each row of `tables` applies to, from the first occasion."""

    @abstractmethod
    def draw(self, first: Ints, occasions: int, group: int, rng: np.random.Generator) -> Ints:
        """(occasions, persons, attributes) random paths, from the (persons, attributes) levels that they begin at."""

    @property
    def flat(self) -> Floats:
        """(groups, entries)."""
        return self.tables.reshape(len(self.tables), -1)

    @property
    def chances(self) -> Floats:
        """(groups, splits, 2) the probabilities of each split's two sides."""
        sides = splits.gather(self.splits, self.flat) + 1e-300
        return sides / sides.sum(axis=-1, keepdims=True)

    @property
    def logits(self) -> Floats:
        """(groups, splits) the log odds of each split's second side."""
        return np.diff(np.log(self.chances))[..., 0]

    def tables_at(self, logits: Floats) -> Floats:
        """Rows in the shape of `tables`, from their (rows, splits) logits."""
        chances = 1 / (1 + np.exp(logits.clip(-60, 60)[..., None] * [1, -1]))
        return splits.multiply(self.splits, chances, self.flat.shape[1]).reshape(-1, *self.tables.shape[1:])

    def _engine_form(self, steps: int) -> Chain:
        # The hierarchy is closed, so an attribute has more prerequisites than any of them has.
        order = np.argsort([needs.bit_count() for needs in self.prerequisites], kind="stable")
        attributes = np.column_stack([np.arange(len(order)), self.levels, radix.strides(self.levels)])[order]
        is_ready = np.ascontiguousarray(has_prerequisites(radix.digits(self.levels), self.prerequisites).T)
        return Chain(steps, attributes, max(self.levels), is_ready, np.flatnonzero(self._allowed))

    @cached_property
    def _allowed(self) -> Bools:
        return allowed_profiles(self.prerequisites, self.levels)


class Markov(Transitions):
    """Each attribute moves by its own rates, which may differ from step to step.

    `tables` is (groups, steps, attributes, from level, to level), padded with 0 to the most levels. Under a hierarchy
    they are the rates of those who have the attribute's prerequisites after the step. The others lose it.
    """

    @cached_property
    def chain(self) -> Chain:
        return self._engine_form(self.tables.shape[1])

    @cached_property
    def splits(self) -> Ints:
        _, steps, _, most, _ = self.tables.shape
        counts = np.tile(np.repeat(self.levels, most), steps)
        rows = np.flatnonzero(np.arange(len(counts)) % most < counts)
        return splits.bisect(rows * most, rows * most + counts[rows])

    @classmethod
    def from_chain(cls, chain: "Markov", occasions: tuple[str, ...]) -> Self:
        if len(occasions) > MOST_OCCASIONS:
            raise LimitError(
                f"There are {len(occasions):,} occasions, and at most {MOST_OCCASIONS} can each have rates of their "
                'own. Give all steps the same rates with model.transitions: "pooled".',
                "model.transitions",
            )
        steps = chain.table_steps(len(occasions))
        return cls(chain.levels, chain.prerequisites, occasions, chain.tables[:, steps])

    def as_chain(self) -> "Markov":
        return self

    def tables_at(self, logits: Floats) -> Floats:
        # The chance of staying is what the moves leave, as it is when a model document is read.
        stays, is_move = np.eye(max(self.levels)), possible_moves(self.levels)
        moves = super().tables_at(logits) * (1 - stays) * is_move
        return moves + (1 - moves.sum(axis=-1, keepdims=True)).clip(0) * stays * is_move

    def table_steps(self, occasions: int) -> Ints:
        """(occasions - 1,) which step of `tables` leads on from each occasion. The last serves all later ones."""
        return np.arange(occasions - 1).clip(max=self.tables.shape[1] - 1)

    def level_rates(self, first: Floats, occasions: int) -> Floats:
        """(groups, occasions, attributes, levels) from the first occasion's rates, as if there were no hierarchy."""
        rates = [first]
        for step in self.table_steps(occasions):
            rates.append(np.einsum("gkl,gklm->gkm", rates[-1], self.tables[:, step]))
        return np.stack(rates, axis=1)

    def origins(self, weights: Floats, level_rates: Floats) -> Floats:
        return self.level_rates(level_rates, self.tables.shape[1])[..., None]

    def draw(self, first: Ints, occasions: int, group: int, rng: np.random.Generator) -> Ints:
        path, attributes = [first], np.arange(first.shape[1])
        for step in self.table_steps(occasions):
            bounds = self.tables[group, step].cumsum(axis=-1)[attributes, path[-1]]
            moved = (rng.random((*first.shape, 1)) * bounds[..., -1:] >= bounds).sum(axis=-1, dtype=first.dtype)
            # The hierarchy is closed, so it does not matter which attribute is judged first.
            for k, needs in enumerate(self.prerequisites):
                moved[:, k] *= moved[:, list(bits.members(needs))].all(axis=1)
            path.append(moved)
        return np.array(path)


class Pooled(Markov):
    """A Markov chain with the same rates at every step, of which there may be any number. `tables` holds one step."""

    is_open_ended = True

    @classmethod
    def from_chain(cls, chain: Markov, occasions: tuple[str, ...]) -> Self:
        return cls(chain.levels, chain.prerequisites, occasions, chain.tables.mean(axis=1, keepdims=True))

    def origins(self, weights: Floats, level_rates: Floats) -> Floats:
        rates = self.level_rates(level_rates, min(max(len(self.occasions) - 1, 1), MOST_OCCASIONS))
        return rates.mean(axis=1, keepdims=True)[..., None]


class SaturatedPaths(Transitions):
    """Every path of profiles has a probability of its own, as in the transition diagnostic classification model.

    `tables` is (groups, first profiles, continuations), over the allowed profiles, with earlier occasions slower.
    """

    @cached_property
    def chain(self) -> Chain:
        return self._engine_form(0)

    @cached_property
    def splits(self) -> Ints:
        edges = np.arange(self.tables.shape[1] + 1) * self.tables.shape[2]
        return splits.bisect(edges[:-1], edges[1:])

    @classmethod
    def from_chain(cls, chain: Markov, occasions: tuple[str, ...]) -> Self:
        count = prod(chain.levels)
        count = int(chain._allowed.sum()) if count <= limits.PROFILES else count
        if len(occasions) > MOST_OCCASIONS or count ** len(occasions) > limits.PROFILES:
            raise LimitError(
                f"Over {len(occasions):,} occasions the profiles make more than the limit of {limits.PROFILES:,} paths "
                'for saturated transitions. Use model.transitions: "markov", which has no such limit.',
                "model.transitions",
            )
        digits = radix.digits(chain.levels)[chain._allowed]
        old, new, groups = digits[:, None], digits[None], len(chain.tables)
        is_ready = chain.chain.is_ready[:, chain._allowed].T
        paths = np.ones((groups, 1, count))
        for step in chain.table_steps(len(occasions)):
            moves = np.where(is_ready, chain.tables[:, step, np.arange(digits.shape[1]), old, new], 1).prod(axis=-1)
            paths = (paths[..., None] * moves[:, None]).reshape(groups, -1, count)
        return cls(chain.levels, chain.prerequisites, occasions, paths.reshape(groups, count, -1))

    def as_chain(self) -> Markov:
        return assumed_chain(self.levels, self.prerequisites, len(self.tables))

    def origins(self, weights: Floats, level_rates: Floats) -> Floats:
        return weights[:, self._allowed, None]

    def draw(self, first: Ints, occasions: int, group: int, rng: np.random.Generator) -> Ints:
        allowed, table = self.chain.allowed, self.tables[group]
        rows = allowed.searchsorted(radix.number(first, self.levels))
        # Each row of the table sums to 1, so row r's continuations divide the stretch from r to r + 1.
        paths = table.cumsum().searchsorted(rows + rng.random(len(rows)), side="right")
        paths = paths.clip(rows * table.shape[1], (rows + 1) * table.shape[1] - 1)
        profiles = np.array(np.unravel_index(paths, [len(allowed)] * len(self.occasions)))
        return radix.digits(self.levels)[allowed[profiles[:occasions]]]


TRANSITIONS: dict[str, type[Transitions]] = {"pooled": Pooled, "markov": Markov, "saturated": SaturatedPaths}
"""Each is a special case of the next."""


def assumed_chain(levels: tuple[int, ...], prerequisites: tuple[int, ...], groups: int = 1) -> Pooled:
    """The chain that is assumed before any evidence. It expects no growth: a loss is as likely as a gain."""
    each = np.arange(max(levels))
    odds = ODDS_OF_MOVING ** np.abs(each[:, None] - each) * possible_moves(levels)
    rates = odds / odds.sum(axis=-1, keepdims=True).clip(1)
    return Pooled(levels, prerequisites, (), np.tile(rates, (groups, 1, 1, 1, 1)))


def check_approximable(form: type[Transitions], prerequisites: tuple[int, ...]) -> None:
    """Raises InputError unless message passing can follow persons by such transitions."""
    limit = f"exact inference, which takes up to {limits.PROFILES:,} profiles"
    if not issubclass(form, Markov):
        raise InputError(f'Saturated transitions need {limit}. Use model.transitions: "markov".', "model.transitions")
    if any(prerequisites):
        raise InputError(
            f"To follow persons over occasions under a hierarchy needs {limit}. Leave model.hierarchy out: the trait "
            "still makes the attributes go together.",
            "model.hierarchy",
        )


def possible_moves(levels: tuple[int, ...]) -> Bools:
    """(attributes, most levels, most levels) whether the attribute has both levels."""
    exists = np.arange(max(levels)) < np.array(levels)[:, None]
    return exists[:, :, None] & exists[:, None]
