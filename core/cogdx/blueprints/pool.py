"""The candidate items. A blueprint is an array of counts: how many copies of each candidate it holds."""

from dataclasses import replace
from functools import cached_property, lru_cache, reduce
from operator import or_

import numpy as np

from cogdx.common import bits
from cogdx.common.types import Floats, Ints
from cogdx.engine.blueprint_kernels import Terms
from cogdx.model.calibration import Calibration
from cogdx.model.data import QMatrix
from cogdx.model.design import build_design
from cogdx.model.specification import DEFAULT_STRUCTURE, Model


def item_masks(q_matrix: QMatrix) -> Ints:
    """(items,) the attributes that any step of each item needs."""
    return np.array([reduce(or_, steps) for steps in q_matrix.items.values()])


class Pool:
    """The candidates with their known parameters, in the forms that the accuracy and the search read."""

    def __init__(self, calibration: Calibration) -> None:
        self.calibration = calibration
        self.design = calibration.design
        self.attributes = self.design.attributes
        self.names = tuple(self.design.q_matrix.items)
        self.weights = calibration.pooled_weights
        self.masks = item_masks(self.design.q_matrix)
        # A reduced profile that the hierarchy rules out has no weight, and its probabilities need not be valid.
        self.tables = [
            np.where(item.shape.allowed[:, None], table, 1 / table.shape[1]).clip(0, 1)
            for item, table in zip(self.design.items, calibration.probabilities, strict=True)
        ]
        """Each candidate's (reduced profiles, scores) probabilities."""

    def __len__(self) -> int:
        return len(self.names)

    @cached_property
    def twins(self) -> Ints:
        """For each candidate, the first one with the same attributes and probabilities."""
        first: dict[tuple[int, bytes], int] = {}
        keys = zip(self.masks.tolist(), (table.round(12).tobytes() for table in self.tables), strict=True)
        return np.array([first.setdefault(key, j) for j, key in enumerate(keys)])

    @cached_property
    def terms(self) -> Terms:
        """Each score's probability as a sum of effects, one for each subset of attributes that a person has in full.

        One more candidate, at position `len(self)`, has a single certain score and so stands for adding nothing.
        """
        subsets, effects, scores = [], [], []
        for mask, table in zip([*self.masks.tolist(), 0], [*self.tables, np.ones((1, 1))], strict=True):
            scores.append(table.shape[1])
            for column in _moebius_transform(table).T:
                kept = np.abs(column) > 1e-14
                subsets.append(_subsets(mask)[kept])
                effects.append(column[kept])
        starts = np.cumsum([0, *map(len, subsets)])
        return np.cumsum([0, *scores]), starts, np.concatenate(subsets), np.concatenate(effects)

    def reduced(self, candidate: int) -> Ints:
        """(profiles,) each profile's row in the candidate's table."""
        return _reduced(self.design.items[candidate].attributes, len(self.weights))

    def items_of(self, counts: Ints) -> dict[str, int]:
        """The blueprint's items, each with its candidate. Copies are numbered: "c1", then "c1 (2)"."""
        items: dict[str, int] = {}
        taken = set(self.names)
        for j in np.flatnonzero(counts).tolist():
            numbered = (f"{self.names[j]} ({n})" for n in range(2, len(self) + counts[j] + 1))
            free = (name for name in numbered if name not in taken)
            items.update(dict.fromkeys([self.names[j], *(next(free) for _ in range(counts[j] - 1))], j))
        return items

    def q_matrix_of(self, counts: Ints) -> QMatrix:
        steps = self.design.q_matrix.items
        return QMatrix(self.attributes, {name: steps[self.names[j]] for name, j in self.items_of(counts).items()})

    def model_of(self, counts: Ints) -> Model:
        items, model = self.items_of(counts), self.design.model
        overrides = {name: model.items[self.names[j]] for name, j in items.items() if self.names[j] in model.items}
        return replace(model, items=overrides)

    def calibration_of(self, counts: Ints) -> Calibration:
        """The blueprint as a test whose parameters are known, in one group."""
        items, model = self.items_of(counts), replace(self.model_of(counts), structure=DEFAULT_STRUCTURE)
        design = build_design(self.q_matrix_of(counts), model)
        coefficients = np.zeros(design.size)
        for item, j in zip(design.items, items.values(), strict=True):
            coefficients[list(item.columns)] = self.calibration.coefficients[list(self.design.items[j].columns)]
        return Calibration(design, coefficients, self.weights[None])

    def classes(self, counts: Ints) -> tuple[Ints, Ints]:
        """The possible profiles, and a label for each that it shares with those that answer every item alike."""
        profiles = np.flatnonzero(self.design.allowed)
        labels = np.zeros(len(profiles), int)
        for j in np.flatnonzero(counts).tolist():
            _, alike = np.unique(self.tables[j].round(9), axis=0, return_inverse=True)
            own = alike[self.reduced(j)[profiles]]
            _, labels = np.unique(labels * len(alike) + own, return_inverse=True)
        return profiles, labels


def _moebius_transform(table: Floats) -> Floats:
    """The effects whose sums over subsets are the table's rows."""
    effects = table.copy()
    for k in range(len(table).bit_length() - 1):
        pairs = effects.reshape(-1, 2, 1 << k, table.shape[1])
        pairs[:, 1] -= pairs[:, 0]
    return effects


@lru_cache(256)
def _reduced(attributes: tuple[int, ...], profiles: int) -> Ints:
    return bits.reduce(np.arange(profiles, dtype=np.uint16), attributes)


@lru_cache(1024)
def _subsets(mask: int) -> Ints:
    """Every subset of the mask, in the order of reduced profiles."""
    own = np.array(bits.members(mask), int)
    return bits.digits(np.arange(1 << len(own)), len(own)) @ (1 << own)
