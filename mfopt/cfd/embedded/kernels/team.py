"""Threads that run the same march, each on its own planes, and meet at barriers.

A barrier costs far less than a parallel loop's fork and join, and the result does not depend on the thread count.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

from mfopt.cfd.embedded.kernels.jit import inlined, kernel
from mfopt.cfd.embedded.layout import Member

SPINS_BEFORE_YIELD = 200

intrinsic: Any = extending.intrinsic


@intrinsic
def _fetch_add(typing_context: Any, counter: Any, amount: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        return builder.atomic_rmw("add", data, arguments[1], "seq_cst")

    return types.int64(counter, types.int64), generate


@intrinsic
def _yield_core(typing_context: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        function = cgutils.get_or_insert_function(builder.module, ir.FunctionType(ir.IntType(32), []), "sched_yield")
        return builder.call(function, [])

    return types.int32(), generate


@kernel
def _wait(arrivals: np.ndarray, size: int) -> None:
    everyone = (_fetch_add(arrivals, 1) // size + 1) * size
    spins = 0
    while _fetch_add(arrivals, 0) < everyone:
        spins += 1
        if spins > SPINS_BEFORE_YIELD:
            _yield_core()


@inlined
def meet(member: Member) -> None:
    """Wait for the whole team."""
    if member.size > 1:
        _wait(member.arrivals, member.size)


@inlined
def share(member: Member, count: int) -> tuple[int, int]:
    """This member's part of `range(count)`."""
    return member.rank * count // member.size, (member.rank + 1) * count // member.size
