"""How the kernels are compiled: single precision throughout and vectorizable."""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba.core import compiler, compiler_machinery, ir, untyped_passes

Kernel = Callable[..., Any]
unsigned: Callable[[Any], Any] = numba.uint64
"""Indices are unsigned: the test for a negative index would stop a loop from vectorizing."""


@compiler_machinery.register_pass(mutates_CFG=False, analysis_only=False)
class SinglePrecisionConstants(compiler_machinery.FunctionPass):
    """Make `0.5` a float32. As a float64 it would promote each expression that it touches."""

    _name = "mfopt_single_precision_constants"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        for block in state.func_ir.blocks.values():
            for assignment in block.find_insts(ir.Assign):
                source = assignment.value
                if isinstance(source, ir.Const | ir.Global) and type(source.value) is float:
                    assignment.value = ir.Global("constant", np.float32(source.value), source.loc)
        return True


class Compiler(compiler.CompilerBase):
    """Numba's pipeline, with single-precision constants and a promise that no two array arguments overlap."""

    def define_pipelines(self) -> list[Any]:
        self.state.flags.noalias = True
        passes = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        passes.add_pass_after(SinglePrecisionConstants, untyped_passes.IRProcessing)
        passes.finalize()
        return [passes]


# Kernels allocate nothing, so they need no reference counts. NaN must survive, to show divergence.
_OPTIONS: dict[str, Any] = {
    "pipeline_class": Compiler,
    "fastmath": {"nsz", "arcp", "contract", "afn", "reassoc"},
    "error_model": "numpy",
    "_nrt": False,
    "no_cpython_wrapper": True,
    "no_cfunc_wrapper": True,
}
kernel: Callable[[Kernel], Any] = numba.njit(forceinline=False, **_OPTIONS)
inlined: Callable[[Kernel], Kernel] = numba.njit(forceinline=True, **_OPTIONS)


@inlined
def larger(a: float, b: float) -> float:
    """One vector instruction, where `max` needs several to order NaN."""
    return a if a > b else b


@inlined
def smaller(a: float, b: float) -> float:
    """As `larger`."""
    return a if a < b else b
