"""Compiles every kernel, or loads it from the cache, by running each kind's example."""

import numpy as np

from cogdx.engine.information_kernels import sparse_products
from cogdx.engine.jit import compiled_mark
from cogdx.jobs import in_process, kinds


def compile_kernels() -> None:
    """Call it before forking, so that workers compile nothing and start warm."""
    for kind in kinds.KINDS.values():
        in_process.run(kind, kind.example)
    fit = kinds.fit.KIND
    in_process.run(fit, {**fit.example, "model": {"structure": "higher_order"}})
    sparse_products(np.zeros((2, 3))[:, :2])  # only booklets reach it
    compiled_mark().touch()
