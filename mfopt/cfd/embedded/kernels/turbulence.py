"""Eddy viscosity from a mixing length, on the finest level; coarse levels take its mean."""

from math import sqrt

import numpy as np

from mfopt.cfd.embedded.kernels.fluxes import mean_area
from mfopt.cfd.embedded.kernels.indexing import index, plane_run, stride
from mfopt.cfd.embedded.kernels.jit import inlined, kernel, larger, unsigned
from mfopt.cfd.embedded.layout import (
    AXIAL,
    DENSITY,
    DIFFUSION,
    INVERSE_RADIUS,
    MIXING_LENGTH,
    MIXING_LIMIT,
    PITCHWISE,
    RADIAL,
    REACH,
    SPANWISE,
    STREAMWISE,
    SWIRL,
    VOLUME,
    Block,
    Flow,
    Mesh,
    Physics,
)

RELAXATION = 0.7


@inlined
def _curl_part(
    faces: np.ndarray, primitive: np.ndarray, per_radius: float, cell: int, axis: int, step: int
) -> tuple[float, ...]:
    """One direction's share of twice the volume times the curl of the absolute velocity."""
    x, r, theta = mean_area(faces, axis, cell, step)
    axial = primitive[AXIAL, cell + step] - primitive[AXIAL, cell - step]
    radial = primitive[RADIAL, cell + step] - primitive[RADIAL, cell - step]
    tangential = (primitive[SWIRL, cell + step] - primitive[SWIRL, cell - step]) * per_radius
    return r * tangential - theta * radial, theta * axial - x * tangential, x * radial - r * axial


@inlined
def _vorticity(mesh: Mesh, flow: Flow, block: Block, cell: int) -> float:
    per_radius = mesh.cells[INVERSE_RADIUS, cell]
    a = _curl_part(mesh.faces, flow.primitive, per_radius, cell, STREAMWISE, stride(block, STREAMWISE))
    b = _curl_part(mesh.faces, flow.primitive, per_radius, cell, SPANWISE, stride(block, SPANWISE))
    c = _curl_part(mesh.faces, flow.primitive, per_radius, cell, PITCHWISE, stride(block, PITCHWISE))
    squared = (a[0] + b[0] + c[0]) ** 2 + (a[1] + b[1] + c[1]) ** 2 + (a[2] + b[2] + c[2]) ** 2
    return 0.5 * sqrt(squared) / mesh.cells[VOLUME, cell]


@inlined
def _backflow(mesh: Mesh, flow: Flow, physics: Physics, block: Block, cell: int) -> float:
    """The relative speed against the streamwise grid line, or 0."""
    a = mean_area(mesh.faces, SPANWISE, cell, stride(block, SPANWISE))
    b = mean_area(mesh.faces, PITCHWISE, cell, stride(block, PITCHWISE))
    x, r, theta = a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]
    per_radius = mesh.cells[INVERSE_RADIUS, cell]
    tangential_rel = flow.primitive[SWIRL, cell] * per_radius - physics.omega / per_radius
    along = flow.primitive[AXIAL, cell] * x + flow.primitive[RADIAL, cell] * r + tangential_rel * theta
    return larger(-along, 0.0) / sqrt(x**2 + r**2 + theta**2 + 1e-36)


@kernel
def eddy_viscosity(mesh: Mesh, flow: Flow, physics: Physics, block: Block, j: int) -> None:
    """Density times the mixing length squared times the absolute vorticity, in one plane.

    Under a separation the eddies come from the shear layer above, not from the wall, so backflow adds its speed times
    the length far from walls. Without that, jets run upstream along a corner and no steady flow exists.
    """
    for cell in range(*plane_run(block, j)):
        wanted = (
            flow.primitive[DENSITY, cell] * mesh.cells[MIXING_LENGTH, cell] ** 2 * _vorticity(mesh, flow, block, cell)
        )
        wanted += (
            flow.primitive[DENSITY, cell] * mesh.cells[MIXING_LIMIT, cell] * _backflow(mesh, flow, physics, block, cell)
        )
        flow.eddy[cell] += RELAXATION * (wanted - flow.eddy[cell])


@kernel
def wrap(flow: Flow, block: Block, j: int) -> None:
    """Give the ghosts across the pitch the far side's eddy viscosity."""
    for i in range(block.ni):
        flow.eddy[index(block, i, j, -1)] = flow.eddy[index(block, i, j, block.nk - 1)]
        flow.eddy[index(block, i, j, block.nk)] = flow.eddy[index(block, i, j, 0)]


@kernel
def diffusion(mesh: Mesh, flow: Flow, physics: Physics, block: Block, j: int) -> None:
    """Viscosity times area over distance, on the lower faces of one plane."""
    start, end = plane_run(block, j)
    for axis in range(3):
        step = stride(block, axis)
        for face in range(start, end + unsigned(block.row)):
            viscosity = physics.viscosity + 0.5 * (flow.eddy[face] + flow.eddy[face - step])
            flow.coefficients[DIFFUSION + axis, face] = viscosity * mesh.faces[axis, REACH, face]
