"""Between multigrid levels. A coarse cell joins two fine ones in each direction that has four or more."""

import numpy as np

from mfopt.cfd.embedded.kernels.indexing import index, plane_run, row_run
from mfopt.cfd.embedded.kernels.jit import inlined, kernel, unsigned
from mfopt.cfd.embedded.layout import EQUATIONS, NOW, RESTRICTED, VOLUME, Block, Flow, Mesh


@inlined
def _parent(child: int, fine_count: int, coarse_count: int) -> int:
    """The last coarse cell takes an odd one over."""
    return child if fine_count == coarse_count else min(child >> 1, coarse_count - 1)


@inlined
def _children(parent: int, fine_count: int, coarse_count: int) -> tuple[int, int]:
    """Their start and end."""
    size = 1 if fine_count == coarse_count else 2
    return size * parent, fine_count if parent == coarse_count - 1 else size * (parent + 1)


@inlined
def _neighbours(child: int, fine_count: int, coarse_count: int) -> tuple[int, int]:
    """The parent and the next nearest coarse cell, which weigh 3 to 1; at an end, the parent twice."""
    parent = _parent(child, fine_count, coarse_count)
    side = 0 if fine_count == coarse_count else 2 * (child & 1) - 1
    return parent, min(max(parent + side, 0), coarse_count - 1)


@kernel
def _gather(
    fine: Block,
    coarse: Block,
    coarse_j: int,
    values: np.ndarray,
    volumes: np.ndarray,
    mean: bool,
    out: np.ndarray,
    scratch: np.ndarray,
) -> None:
    """Fill one coarse plane of `out` with the sum of its children's `values`, or with their mean by volume."""
    one = unsigned(1)
    for coarse_k in range(coarse.nk):
        for i in range(unsigned(fine.ni)):
            scratch[i] = 0.0
        for j in range(*_children(coarse_j, fine.nj, coarse.nj)):
            for k in range(*_children(coarse_k, fine.nk, coarse.nk)):
                start = index(fine, 0, j, k)
                for i in range(unsigned(fine.ni)):
                    scratch[i] += values[start + i] * (volumes[start + i] if mean else 1.0)
        if fine.ni % 2:
            scratch[fine.ni - 2] += scratch[fine.ni - 1]
        start = index(coarse, 0, coarse_j, coarse_k)
        for i in range(unsigned(coarse.ni)):
            out[start + i] = (scratch[i + i] + scratch[i + i + one]) / (volumes[start + i] if mean else 1.0)


@kernel
def restrict(mesh: Mesh, flow: Flow, fine: Block, coarse: Block, j: int, fluxes: np.ndarray) -> None:
    """Fill one coarse plane: NOW, RESTRICTED and `eddy` with means, and `forcing` with the summed residual."""
    volumes, scratch = mesh.cells[VOLUME], fluxes[0, 0]
    # The levels lie apart in each array, so one may be read as `values` and written as `out`.
    for equation in range(EQUATIONS):
        now = flow.conserved[NOW, equation]
        _gather(fine, coarse, j, now, volumes, np.True_, now, scratch)
        _gather(fine, coarse, j, flow.residual[equation], volumes, np.False_, flow.forcing[equation], scratch)
        for cell in range(*plane_run(coarse, j)):
            flow.conserved[RESTRICTED, equation, cell] = now[cell]
    _gather(fine, coarse, j, flow.eddy, volumes, np.True_, flow.eddy, scratch)


@inlined
def _undoing(flow: Flow, equation: int, cell: int) -> float:
    return flow.conserved[RESTRICTED, equation, cell] - flow.conserved[NOW, equation, cell]


@kernel
def prolong(flow: Flow, fine: Block, coarse: Block, j: int, scratch: np.ndarray) -> None:
    """Put the opposite of what the coarse level has changed into `residual`, in one fine plane, trilinearly."""
    near_j, far_j = _neighbours(j, fine.nj, coarse.nj)
    one, last = unsigned(1), unsigned(coarse.ni)
    for k in range(fine.nk):
        near_k, far_k = _neighbours(k, fine.nk, coarse.nk)
        nearest, farthest = index(coarse, 0, near_j, near_k), index(coarse, 0, far_j, far_k)
        beside, above = index(coarse, 0, near_j, far_k), index(coarse, 0, far_j, near_k)
        start, end = row_run(fine, j, k)
        for equation in range(EQUATIONS):
            for i in range(last):
                sides = _undoing(flow, equation, beside + i) + _undoing(flow, equation, above + i)
                corners = 9.0 * _undoing(flow, equation, nearest + i) + _undoing(flow, equation, farthest + i)
                scratch[0, 0, i + one] = (corners + 3.0 * sides) / 16.0
            scratch[0, 0, 0], scratch[0, 0, last + one] = scratch[0, 0, 1], scratch[0, 0, last]
            for i in range(last):
                middle = 0.75 * scratch[0, 0, i + one]
                flow.residual[equation, start + i + i] = middle + 0.25 * scratch[0, 0, i]
                flow.residual[equation, start + i + i + one] = middle + 0.25 * scratch[0, 0, i + one + one]
            flow.residual[equation, end - one] = flow.residual[equation, start + last + last - one]
