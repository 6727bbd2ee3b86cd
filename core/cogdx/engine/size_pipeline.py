"""A numba pipeline that has LLVM optimize a function for size, as a C compiler's `-Os` does.

By default LLVM unrolls and vectorizes every loop, in several versions, and numba optimizes a function again within each
of its callers. Most loops here take a few turns, or are written on `lanes` already, so that code is no faster, and it
doubles the time to compile. numba has no option for this, but its manual's "Customizing the Compiler" has the means.
"""

from typing import Any

from numba import types
from numba.core import ir
from numba.core.compiler import CompilerBase, DefaultPassBuilder
from numba.core.compiler_machinery import FunctionPass, register_pass
from numba.core.untyped_passes import TranslateByteCode
from numba.extending import intrinsic


@intrinsic
def _optimize_for_size(_: Any) -> Any:
    """Mark the function that calls it."""

    def code(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.function.attributes.add("optsize")

    return types.void(), code


@register_pass(mutates_CFG=False, analysis_only=False)
class _InsertMark(FunctionPass):
    """Adds a call of `_optimize_for_size` to the function."""

    _name = "cogdx_optimize_for_size"

    def __init__(self) -> None:
        FunctionPass.__init__(self)

    def run_pass(self, state: Any) -> bool:
        entry = state.func_ir.blocks[min(state.func_ir.blocks)]
        callee, result, place = entry.scope.make_temp(entry.loc), entry.scope.make_temp(entry.loc), entry.loc
        entry.insert_before_terminator(ir.Assign(ir.Global("mark", _optimize_for_size, place), callee, place))
        entry.insert_before_terminator(ir.Assign(ir.Expr.call(callee, (), (), place), result, place))
        return True


class SizePipeline(CompilerBase):
    def define_pipelines(self) -> list[Any]:
        passes = DefaultPassBuilder.define_nopython_pipeline(self.state)
        passes.add_pass_after(_InsertMark, TranslateByteCode)
        passes.finalize()
        return [passes]
