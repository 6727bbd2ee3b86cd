"""Aliases shared by the whole core."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Json = dict[str, Any]
Floats = NDArray[np.float64]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]

Tables = dict[str, list[Json]]
"""Rows of plain values, by the table's name."""
