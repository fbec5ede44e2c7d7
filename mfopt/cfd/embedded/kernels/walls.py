"""Friction from the law of the wall."""

from math import log, sqrt

from mfopt.cfd.embedded.kernels.jit import inlined, kernel
from mfopt.cfd.embedded.layout import (
    AXIAL,
    DENSITY,
    ENERGY,
    INVERSE_RADIUS,
    KARMAN,
    RADIAL,
    SWIRL,
    WALL_AREA,
    WALL_DISTANCE,
    WALL_SPEED,
    Block,
    Flow,
    Mesh,
    Physics,
)

LOG_LAW_E = 8.4  # u+ = ln(E y+) / kappa, which is the intercept 5.2
SUBLAYER_REYNOLDS = 122.0  # u+ y+ where the log law meets u+ = y+


@inlined
def plane_walls(mesh: Mesh, block: Block, j: int) -> tuple[int, int]:
    """Start and end of one plane's wall faces."""
    return mesh.first_walls[block.ring + j], mesh.first_walls[block.ring + j + 1]


@inlined
def _slip(mesh: Mesh, flow: Flow, wall: int) -> tuple[float, float, float]:
    """The velocity of a wall's cell relative to that wall."""
    cell = mesh.wall_cells[wall]
    per_radius = mesh.cells[INVERSE_RADIUS, cell]
    tangential = flow.primitive[SWIRL, cell] * per_radius - mesh.walls[WALL_SPEED, wall] / per_radius
    return flow.primitive[AXIAL, cell], flow.primitive[RADIAL, cell], tangential


@inlined
def velocity_in_wall_units(reynolds: float) -> float:
    """u+ where u+ y+ is `reynolds`."""
    if reynolds < SUBLAYER_REYNOLDS:
        return sqrt(reynolds)
    level = log(LOG_LAW_E * reynolds)
    velocity = 2.2 * level - 4.3  # within 3% up to y+ = 100,000, so one step of Newton's method is enough
    return velocity * (1.0 + level - log(velocity)) / (1.0 + KARMAN * velocity)


@kernel
def wall_drag(mesh: Mesh, flow: Flow, physics: Physics, block: Block, j: int) -> None:
    """Friction force over slip velocity on one plane's walls."""
    for wall in range(*plane_walls(mesh, block, j)):
        axial, radial, tangential = _slip(mesh, flow, wall)
        flux = flow.primitive[DENSITY, mesh.wall_cells[wall]] * sqrt(axial**2 + radial**2 + tangential**2 + 1e-12)
        velocity = velocity_in_wall_units(flux * mesh.walls[WALL_DISTANCE, wall] / physics.viscosity)
        flow.drag[wall] = flux * mesh.walls[WALL_AREA, wall] / velocity**2


@kernel
def add_friction(mesh: Mesh, flow: Flow, physics: Physics, block: Block, j: int, weight: float) -> None:
    """Add one plane's wall friction to `damping`. A wall at rest does work in the rotating frame."""
    for wall in range(*plane_walls(mesh, block, j)):
        cell, drag = mesh.wall_cells[wall], weight * flow.drag[wall]
        axial, radial, tangential = _slip(mesh, flow, wall)
        torque = drag * tangential / mesh.cells[INVERSE_RADIUS, cell]
        flow.damping[AXIAL, cell] += drag * axial
        flow.damping[RADIAL, cell] += drag * radial
        flow.damping[SWIRL, cell] += torque
        flow.damping[ENERGY, cell] += torque * (mesh.walls[WALL_SPEED, wall] - physics.omega)
