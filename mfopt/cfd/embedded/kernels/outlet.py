"""The outlet's pressure: its level, which holds the operating point, and its radial equilibrium."""

from math import sqrt

from mfopt.cfd.embedded.kernels.boundaries import PATTERN_KEPT, meridional_normal
from mfopt.cfd.embedded.kernels.fluxes import face_state
from mfopt.cfd.embedded.kernels.indexing import index
from mfopt.cfd.embedded.kernels.jit import kernel, larger, smaller
from mfopt.cfd.embedded.layout import (
    BACK_PRESSURE,
    DENSITY,
    FACE_RADIUS,
    LEVEL,
    PRESSURE,
    STREAMWISE,
    SWIRL,
    THROTTLE,
    Block,
    Flow,
    Mesh,
    Physics,
)

LARGEST_RISE, LARGEST_FALL = 0.01, 0.03  # of the pressure in one cycle; a quick rise would stall a compressor


@kernel
def spread_pressure(mesh: Mesh, flow: Flow, block: Block) -> None:
    """Fill `flow.outlet` so that the rings are in radial equilibrium about the valve's area average."""
    profile = last_radius = last_slope = total = total_area = 0.0
    for j in range(block.nj):
        area = pressure = spin = 0.0
        for k in range(block.nk):
            cell = index(block, block.ni - 1, j, k)
            part = meridional_normal(mesh, index(block, block.ni, j, k))[2]
            area += part
            pressure += part * flow.primitive[PRESSURE, cell]
            spin += part * flow.primitive[DENSITY, cell] * flow.primitive[SWIRL, cell] ** 2
        radius = mesh.faces[STREAMWISE, FACE_RADIUS, index(block, block.ni, j, 0)]
        slope = spin / (area * radius**3)
        if j > 0:
            profile += 0.5 * (slope + last_slope) * (radius - last_radius)
        last_radius, last_slope = radius, slope
        total += area * profile
        total_area += area
        flow.outlet[block.ring + j] = profile - PATTERN_KEPT * pressure / area
    for j in range(block.nj):
        flow.outlet[block.ring + j] += flow.valve[LEVEL] - total / total_area


@kernel
def steer(mesh: Mesh, flow: Flow, physics: Physics, block: Block, gain: float) -> None:
    """Move the pressure a step towards the operating point: up when too much flows."""
    valve = flow.valve
    heat = physics.gamma / (physics.gamma - 1.0)
    mass = total_pressure = total_temperature = force = total_area = 0.0
    for j in range(block.nj):
        for k in range(block.nk):
            face = index(block, block.ni, j, k)
            density, axial, radial, swirl, rothalpy, pressure = face_state(
                flow.primitive, index(block, block.ni - 1, j, k), face
            )
            normal_x, normal_r, area = meridional_normal(mesh, face)
            part = density * area * (axial * normal_x + radial * normal_r)
            total = (rothalpy + physics.omega * swirl) / heat
            mass += part
            force += area * pressure
            total_area += area
            total_temperature += part * total
            total_pressure += part * pressure * (total * density / pressure) ** heat
    if valve[THROTTLE] > 0.0:
        change = gain * (mass * sqrt(mass * total_temperature) / total_pressure / valve[THROTTLE] - 1.0)
    else:
        change = valve[BACK_PRESSURE] / valve[LEVEL] - 1.0
    valve[LEVEL] *= 1.0 + larger(smaller(change, LARGEST_RISE), -LARGEST_FALL)
    # A choked outlet ignores the level, which must not run away meanwhile.
    valve[LEVEL] = larger(valve[LEVEL], 0.9 * force / total_area)
