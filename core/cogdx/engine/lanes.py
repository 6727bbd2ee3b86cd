"""Lanes: a numba type that holds one float for each of WIDTH persons, so that one operation serves them all.

The E-step does the same arithmetic for every person, and only the answers differ. So persons are taken in blocks of
WIDTH, one to each lane of a vector, and `a * b` on lanes means a[i] * b[i] for every person i of the block. LLVM turns
that into the widest SIMD instructions that the processor has. Lanes cannot branch, so a choice that depends on an
answer is made by selection: the probability of the answer x[i] to an item with probabilities p is

    where_code(x, 1, p[1], where_code(x, 0, p[0], 1))

which gives 1, a factor that changes nothing, in the lane of a person who did not answer.

Lanes are stored in flat float arrays, where slot s is the WIDTH values from s * WIDTH on. Nothing here checks an index.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.extending import models, overload, register_model

from cogdx.common.types import Floats
from cogdx.engine.jit import inner

WIDTH = 32
TALLY = 8
"""Running sums are folded to this many lanes, which keeps them in the first cache."""
ABSENT = 255
"""The code of a unit that a person did not answer, or did not reach."""

_VECTOR = ir.VectorType(ir.DoubleType(), WIDTH)


class _LanesType(types.Type):
    pass


_lanes = _LanesType("cogdx.Lanes")
Lanes = Any
# An intrinsic is called without its first parameter, the typing context, which mypy cannot know.
intrinsic: Callable[[Any], Callable[..., Any]] = extending.intrinsic


@register_model(_LanesType)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _VECTOR)


def empty(slots: int) -> Floats:
    """An array of this many slots, aligned to a cache line: a vector that straddles two loads at half the speed."""
    array = np.empty(slots * WIDTH + 8)
    skip = -array.__array_interface__["data"][0] // 8 % 8
    return array[skip : skip + slots * WIDTH]


def _pointer(context: Any, builder: Any, kind: Any, array: Any, slot: Any, width: int = WIDTH) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    vector = ir.VectorType(context.get_data_type(kind.dtype), width)
    return builder.gep(builder.bitcast(data, vector.as_pointer()), [slot])


def _repeat(builder: Any, value: Any) -> Any:
    vector = ir.Constant(ir.VectorType(value.type, WIDTH), ir.Undefined)
    first = builder.insert_element(vector, value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, vector, ir.Constant(ir.VectorType(ir.IntType(32), WIDTH), None))


def _fold(builder: Any, vector: Any, width: int) -> Any:
    while (half := vector.type.count // 2) >= width:
        indices = ir.VectorType(ir.IntType(32), half)
        halves = [builder.shuffle_vector(vector, vector, indices(list(range(i, i + half)))) for i in (0, half)]
        vector = builder.fadd(*halves, flags=["contract", "nsz"])
    return vector


@intrinsic
def load(_: Any, array: Any, slot: Any) -> Any:
    """The lanes in a slot of an array."""

    def code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_pointer(context, builder, array, *values), align=8)

    return _lanes(array, types.intp), code


@intrinsic
def store(_: Any, array: Any, slot: Any, value: Any) -> Any:
    """Write lanes to a slot of an array."""

    def code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.store(values[2], _pointer(context, builder, array, *values[:2]), align=8)

    return types.void(array, types.intp, _lanes), code


@intrinsic
def tally(_: Any, array: Any, slot: Any, value: Any) -> Any:
    """Add the lanes to a slot of TALLY running sums."""

    def code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointer = _pointer(context, builder, array, values[0], values[1], TALLY)
        builder.store(builder.fadd(builder.load(pointer, align=8), _fold(builder, values[2], TALLY)), pointer, align=8)

    return types.void(array, types.intp, _lanes), code


@intrinsic
def total(_: Any, value: Any) -> Any:
    """The sum over the lanes."""

    def code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.extract_element(_fold(builder, values[0], 1), ir.IntType(32)(0))

    return types.float64(_lanes), code


@intrinsic
def splat(_: Any, value: Any) -> Any:
    """One number in every lane."""
    return _lanes(types.float64), lambda context, builder, signature, values: _repeat(builder, values[0])


@intrinsic
def where_code(_: Any, codes: Any, slot: Any, wanted: Any, chosen: Any, other: Any) -> Any:
    """`chosen` in the lanes whose byte in `codes` is `wanted`, and `other` in the rest."""

    def code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        found = builder.load(_pointer(context, builder, codes, *values[:2]), align=1)
        return builder.select(builder.icmp_unsigned("==", found, _repeat(builder, values[2])), *values[3:])

    return _lanes(codes, types.intp, types.uint8, _lanes, _lanes), code


@intrinsic
def recode(_: Any, scores: Any, slot: Any, lowest: Any, top: Any, codes: Any, target: Any) -> Any:
    """Store each score less `lowest` as a code, at most `top`, and ABSENT below 0. Returns whether any is present."""

    def code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        found = builder.load(_pointer(context, builder, scores, *values[:2]), align=1)
        least, most = (_repeat(builder, value) for value in values[2:4])
        present, rest = builder.icmp_signed(">=", found, least), builder.sub(found, least)
        rest = builder.select(builder.icmp_signed("<", rest, most), rest, most)
        chosen = builder.select(present, rest, _repeat(builder, ir.IntType(8)(ABSENT)))
        builder.store(chosen, _pointer(context, builder, codes, *values[4:]), align=1)
        return builder.icmp_unsigned("!=", builder.bitcast(present, ir.IntType(WIDTH)), ir.IntType(WIDTH)(0))

    return types.boolean(scores, types.intp, types.int8, types.int8, codes, types.intp), code


@intrinsic
def where_greater(_: Any, left: Any, right: Any, chosen: Any, other: Any) -> Any:
    """`chosen` in the lanes where `left` is greater than `right`, and `other` in the rest."""

    def code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", *values[:2]), *values[2:])

    return _lanes(_lanes, _lanes, _lanes, _lanes), code


@intrinsic
def _split(_: Any, value: Any) -> Any:
    """Positive normal numbers as mantissas between the root of 1/2 and the root of 2, and exponents of 2."""

    def code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        integers = ir.VectorType(ir.IntType(64), WIDTH)
        raw = builder.bitcast(values[0], integers)
        root_half = integers([int(np.sqrt(0.5).view(np.int64))] * WIDTH)
        exponent = builder.ashr(builder.sub(raw, root_half), integers([52] * WIDTH))
        mantissa = builder.bitcast(builder.sub(raw, builder.shl(exponent, integers([52] * WIDTH))), _VECTOR)
        short = builder.trunc(exponent, ir.VectorType(ir.IntType(32), WIDTH))
        return context.make_tuple(builder, signature.return_type, [mantissa, builder.sitofp(short, _VECTOR)])

    return types.UniTuple(_lanes, 2)(_lanes), code


def _define(operation: Callable[..., Any], instruction: str) -> None:
    @intrinsic
    def apply(_: Any, left: Any, right: Any) -> Any:
        def code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            both = [value if value.type == _VECTOR else _repeat(builder, value) for value in values]
            return getattr(builder, instruction)(*both, flags=["contract", "nsz"])

        return _lanes(*[side if side == _lanes else types.float64 for side in (left, right)]), code

    options: Any = {"forceinline": True, "_nrt": False, "no_cfunc_wrapper": True}  # as `jit.inner` has them

    @overload(operation, jit_options=options)
    def _(left, right):  # type: ignore[no-untyped-def]  # numba compares annotations with the implementation's
        return (lambda left, right: apply(left, right)) if _lanes in (left, right) else None


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")


@inner
def maximum(left: Lanes, right: Lanes) -> Lanes:
    return where_greater(left, right, left, right)


@inner
def log(value: Lanes) -> Lanes:
    """The natural logarithm, to the last bit or two, by the series of atanh. The C library's is not vectorized."""
    mantissa, exponent = _split(value)
    ratio = (mantissa - 1.0) / (mantissa + 1.0)
    square = ratio * ratio
    series = splat(2 / 21)
    for power in range(19, 0, -2):
        series = series * square + 2 / power
    return exponent * 0.6931471805599453 + series * ratio
