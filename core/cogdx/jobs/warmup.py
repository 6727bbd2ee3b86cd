"""Compiles every kernel, or loads it from the cache, by running small jobs of every sort."""

from itertools import product

import numpy as np

from cogdx.common.types import Json
from cogdx.engine.information_kernels import sparse_products
from cogdx.engine.jit import compiled_mark
from cogdx.estimation.units import MOST_CONSTRAINED
from cogdx.jobs import in_process, kinds


def compile_kernels() -> None:
    """Call it before forking, so that workers compile nothing and start warm."""
    for kind in kinds.KINDS.values():
        in_process.run(kind, kind.example)
    fit = kinds.fit.KIND.example
    in_process.run(kinds.fit.KIND, {**fit, "model": {"structure": "higher_order"}})
    _fit_and_apply({"responses": fit["responses"]}, model={"levels": 3})
    for inference, data in product(("exact", "approximate"), ({"responses": fit["responses"]}, _two_occasions())):
        _fit_and_apply(data, estimation={"inference": inference})
    in_process.run(kinds.fit.KIND, _wide_item())
    sparse_products(np.zeros((2, 3))[:, :2])  # only booklets reach it
    compiled_mark().touch()


def _fit_and_apply(data: Json, **settings: Json) -> None:
    fit = in_process.run(kinds.fit.KIND, {**kinds.fit.KIND.example, **data, **settings})
    in_process.run(kinds.score.KIND, {**data, "model": fit, "next_items": 1})
    targets = [{"id": "p2", "item": "i1", **dict.fromkeys(data.get("read", {}).values(), 2)}]
    in_process.run(kinds.predict.KIND, {**data, "fit": fit, "targets": targets})


def _wide_item() -> Json:
    """A fit with an item that isotonic regression keeps monotone."""
    attributes = MOST_CONSTRAINED.bit_length()
    q_matrix = {"items": {"i1": [1] * attributes, "i3": [1] + [0] * (attributes - 1)}}
    return {**kinds.fit.KIND.example, "q_matrix": q_matrix, "estimation": {"method": "ml", "monotone": True}}


def _two_occasions() -> Json:
    """The fit's example, in which everybody answers twice."""
    example = kinds.fit.KIND.example["responses"]
    rows = [
        {"id": person, "occasion": occasion, **dict(zip(example["items"], scores, strict=True))}
        for occasion in (1, 2)
        for person, scores in zip(example["persons"], example["scores"], strict=True)
    ]
    return {"responses": rows, "read": {"occasion": "occasion"}}
