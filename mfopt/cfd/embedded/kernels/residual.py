"""The net outflow of mass, momentum and energy from the cells of one plane."""

import numpy as np

from mfopt.cfd.embedded.kernels.fluxes import convective, dissipative
from mfopt.cfd.embedded.kernels.indexing import plane_run, stride
from mfopt.cfd.embedded.kernels.jit import kernel, unsigned
from mfopt.cfd.embedded.kernels.walls import add_friction
from mfopt.cfd.embedded.layout import (
    DENSITY,
    EQUATIONS,
    HOOP,
    INVERSE_RADIUS,
    PITCHWISE,
    PRESSURE,
    RADIAL,
    SPANWISE,
    STREAMWISE,
    SWIRL,
    Block,
    Flow,
    Mesh,
    Physics,
)


@kernel
def _net(fluxes: np.ndarray, block: Block, j: int, slots: int, keep: float, weight: float, out: np.ndarray) -> None:
    """out = keep out + weight (net outflow)"""
    start, end = plane_run(block, j)
    below, above, row = slots + j % 2, slots + (j + 1) % 2, unsigned(block.row)
    for equation in range(EQUATIONS):
        for n in range(end - start):
            net = fluxes[0, equation, n + unsigned(1)] - fluxes[0, equation, n]
            net += fluxes[1, equation, n + row] - fluxes[1, equation, n]
            net += fluxes[above, equation, n] - fluxes[below, equation, n]
            out[equation, start + n] = keep * out[equation, start + n] + weight * net


@kernel
def plane_residual(
    mesh: Mesh,
    flow: Flow,
    physics: Physics,
    block: Block,
    fluxes: np.ndarray,
    j: int,
    lowest: bool,
    renewal: float,
    coarse: bool,
) -> None:
    """Fill `flow.residual` at j, all but the forcing, and renew that share of `flow.damping`.

    Planes are taken upwards from the `lowest`, since each takes its lower faces from the one before. The slots of
    `fluxes` hold i faces, k faces, and then two planes of j faces for each kind of flux.
    """
    for kind in range(2 if renewal > 0.0 else 1):
        slots = 2 + 2 * kind
        for part in range(4 if lowest else 3):
            axis = (STREAMWISE, PITCHWISE, SPANWISE, SPANWISE)[part]
            plane = j + 1 if part == 2 else j
            start, end = plane_run(block, plane)
            run = unsigned(axis), stride(block, axis), start, end + unsigned(block.row if axis == PITCHWISE else 0)
            slot = part if part < 2 else slots + plane % 2
            if kind == 0:
                convective(mesh.faces, flow.primitive, physics, run, fluxes, slot)
            else:
                dissipative(
                    mesh.faces, mesh.cells, flow.primitive, flow.coefficients, physics, coarse, run, fluxes, slot
                )
        if kind == 0:
            _net(fluxes, block, j, slots, 0.0, 1.0, flow.residual)
        else:
            _net(fluxes, block, j, slots, 1.0 - renewal, renewal, flow.damping)
            add_friction(mesh, flow, physics, block, j, renewal)

    start, end = plane_run(block, j)
    for cell in range(start, end):
        tangential = flow.primitive[SWIRL, cell] * mesh.cells[INVERSE_RADIUS, cell]
        outwards = flow.primitive[PRESSURE, cell] + flow.primitive[DENSITY, cell] * tangential**2
        flow.residual[RADIAL, cell] -= outwards * mesh.cells[HOOP, cell]
    for equation in range(EQUATIONS):
        for cell in range(start, end):
            flow.residual[equation, cell] += flow.damping[equation, cell]
