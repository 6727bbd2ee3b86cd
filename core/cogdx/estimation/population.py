"""The population as a component of a fit: how attributes are distributed, and the inference that suits that."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cogdx.common.types import Floats, Ints
from cogdx.engine.inference import Inference, TreeInference
from cogdx.engine.packing import Blocks
from cogdx.engine.tree import UnitCells
from cogdx.estimation import units
from cogdx.estimation.layout import ConditionalTables, Layout
from cogdx.estimation.patterns import Patterns
from cogdx.model.calibration import Calibration
from cogdx.model.design import Design
from cogdx.model.structures import Structure


class TablePrior(NamedTuple):
    """Independent normal priors on the coefficients of conditional tables. Every fit starts at the means."""

    means: Floats
    sds: Floats
    kinds: Ints
    """Coefficients of one kind, from 0 up, share a mean that `map` learns from them. With -1 the prior is fixed."""


class PopulationModel(ABC):
    """Profile weights that follow a structure, and any conditional tables besides."""

    structure: Structure
    tables: Sequence[ConditionalTables] = ()
    table_prior = TablePrior(np.zeros(0), np.zeros(0), np.zeros(0, int))

    def __init__(self, design: Design) -> None:
        self.design = design

    @abstractmethod
    def inference(self, layout: Layout, patterns: Patterns) -> Inference:
        """The E-step for this sample. It gives the counts of the conditional tables as it does the items'."""

    def with_tables(self, calibration: Calibration, coefficients: Floats) -> Calibration:
        """Complete a calibration that has the estimated items and profile weights with the tables' coefficients."""
        return calibration

    def table_start(self, start: Calibration) -> Floats:
        """The tables' coefficients that are nearest to a calibration."""
        return self.table_prior.means


class ProfileWeights(PopulationModel):
    """A weight for every profile, with exact inference."""

    def __init__(self, design: Design) -> None:
        super().__init__(design)
        self.structure = design.structure

    def inference(self, layout: Layout, patterns: Patterns) -> Inference:
        design, blocks = self.design, pack(layout, patterns)
        return TreeInference(
            unit_cells(design, layout), design.prerequisites, design.levels, blocks, patterns.group_count
        )


def unit_cells(design: Design, layout: Layout) -> list[UnitCells]:
    """The items' units as the tree knows them, in the order of the probability table."""
    return [units.cells_of(design.items[position], unit) for position, unit in layout.item_units]


def columns_and_spans(layout: Layout) -> tuple[Ints, Ints]:
    """For each of the items' units, its column of the answers and the scores that it spans, as packing takes them."""
    columns = np.array([position for position, _ in layout.item_units])
    return columns, np.array([unit.span for _, unit in layout.item_units])


def pack(layout: Layout, patterns: Patterns) -> Blocks:
    """The patterns' answers to the items' units."""
    columns, spans = columns_and_spans(layout)
    return patterns.answers.pack(patterns.rows, patterns.weights, patterns.groups, columns, spans)
