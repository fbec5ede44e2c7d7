"""The state that a solve starts from: (ni, nj, nk, 5) density, pressure and axial, radial and tangential velocity."""

from typing import NamedTuple

import numpy as np

from mfopt.cfd.conditions import Conditions
from mfopt.cfd.grid import Grid, averaged
from mfopt.flow.field import FlowField, to_cylindrical

SLIP = 0.8  # a first guess at the share of its blades' swirl that an impeller gives
MIN_FLOW_COEFFICIENT = 0.05  # inlet over blade speed, for a first guess at a back pressure that no flow reaches


def from_field(field: FlowField, grid: Grid) -> np.ndarray:
    """Another solve of the same row, carried over by index, so that wakes and boundary layers stay on their walls."""
    state = np.stack(
        [field.state[..., 0], field.state[..., 1], *to_cylindrical(field.state[..., 2:], field.points)], -1
    )
    for axis, count in enumerate(grid.shape):
        have = state.shape[axis]
        place = ((np.arange(count) + 0.5) * have / count - 0.5).clip(0, have - 1)
        low = place.astype(int)
        weight = (place - low).reshape(-1, *(1,) * (3 - axis))
        state = (1 - weight) * state.take(low, axis) + weight * state.take(np.minimum(low + 1, have - 1), axis)
    return state


class Strips(NamedTuple):
    """A grid averaged across the pitch. Arrays are (ni, nj), or broadcast to that."""

    step: np.ndarray
    """The change of x, r and theta through a cell, (ni, nj, 3)."""
    radius: np.ndarray
    length: np.ndarray
    """Meridional length of a cell [m]."""
    blade_slope: np.ndarray
    """Tangent of the grid line's angle."""
    area: np.ndarray
    """Of the passage's cross-section [m2]."""
    guided: np.ndarray
    """From 0 upstream of the blade to 1 where the flow follows it."""
    source: np.ndarray
    """The index i whose swirl each station has, (ni,). Behind the blade, that is the trailing edge."""


def compute_strips(grid: Grid) -> Strips:
    """Return the geometry that a first guess needs."""
    faces = grid.face_centres(0).mean(axis=2)
    step, radius = np.diff(faces, axis=0), averaged(faces, (0,))[..., 1]
    length = np.hypot(step[..., 0], step[..., 1])
    area = np.linalg.norm(averaged(grid.face_areas(0), (0,)).sum(axis=2)[..., :2], axis=-1).sum(axis=1, keepdims=True)
    leading, trailing = grid.edges
    stations = np.arange(grid.shape[0])
    guided = np.clip(3 * (stations - leading + 0.5) / max(trailing - leading, 1), 0, 1)[:, None] * (trailing > 0)
    source = np.minimum(stations, max(trailing - 1, 0) if trailing else stations)
    return Strips(step, radius, length, radius * step[..., 2] / length, area, guided, source)


def compute_liquid_state(strips: Strips, conditions: Conditions, mass_flow: float) -> np.ndarray:
    """Return the lossless (ni, nj, 5) state of a row in a liquid at `mass_flow` [kg/s], from Euler and Bernoulli."""
    row, (step, radius, length, blade_slope, area, guided, source) = conditions.row, strips
    assert row.density is not None
    inlet_pressure, _, inlet_swirl = conditions.inlet(np.linspace(0, 1, 21)).mean(axis=1)
    speed = mass_flow / (row.blades * row.density * area)
    inlet_momentum = speed[0] * np.tan(np.radians(inlet_swirl)) * radius[0]
    momentum = ((1 - guided) * inlet_momentum + guided * radius * (row.omega * radius + speed * blade_slope))[source]
    kinetic_energy = (speed**2 + (momentum / radius) ** 2) / 2
    pressure = inlet_pressure + row.density * (row.omega * (momentum - inlet_momentum) - kinetic_energy)
    velocity = speed * step[..., 0] / length, speed * step[..., 1] / length, momentum / radius
    return np.stack([np.full_like(pressure, row.density), pressure, *velocity], -1)


def estimate_liquid_flow(strips: Strips, conditions: Conditions) -> tuple[float, float]:
    """Return a liquid row's lossless mass flow [kg/s], and the derivative of its back pressure by it [Pa s/kg]."""
    row = conditions.row
    assert row.density is not None
    # The back pressure is a quadratic in the flow, so three flows determine it.
    unit_flow = row.blades * row.density * float(strips.area[0, 0])
    flows = unit_flow * np.array([0.0, 1.0, 2.0])
    pressures = [compute_liquid_state(strips, conditions, flow)[-1, :, 1].mean() for flow in flows]
    curve = np.polynomial.Polynomial.fit(flows, pressures, 2)
    flow = conditions.target
    if conditions.control == "back_pressure":
        # The larger root is the stable branch. Above the curve's peak the roots are complex, and this is the peak.
        min_flow = MIN_FLOW_COEFFICIENT * unit_flow * abs(row.omega) * strips.radius[0].mean()
        flow = max(float((curve - conditions.target).roots().real.max()), min_flow)
    return flow, float(curve.deriv()(flow))


def first_guess(grid: Grid, conditions: Conditions) -> np.ndarray:
    """Flow without loss along each spanwise strip, turned by the blade, at about the wanted operating point."""
    row, strips = conditions.row, compute_strips(grid)
    step, radius, length, blade_slope, area, guided, source = strips
    inlet_pressure, inlet_temperature, inlet_swirl = (each.mean() for each in conditions.inlet(np.linspace(0, 1, 21)))

    if row.is_liquid_row:
        state = compute_liquid_state(strips, conditions, estimate_liquid_flow(strips, conditions)[0])
        return np.repeat(state[:, :, None], grid.shape[2], axis=2)
    if row.density:
        speed = conditions.target / (row.blades * row.density * area)
        swirl = (guided * SLIP * radius * (row.omega * radius + speed * blade_slope))[source]
        static = inlet_pressure + row.density * (row.omega * swirl - (speed**2 + (swirl / radius) ** 2) / 2)
        velocity = speed * step[..., 0] / length, speed * step[..., 1] / length, swirl / radius
        state = np.stack([np.full_like(static, row.density), static, *velocity], -1)
        return np.repeat(state[:, :, None], grid.shape[2], axis=2)

    exponent = row.cp / row.gas_constant
    # A compressor that starts at full load may stall, and not recover.
    loading = 0.3 if row.omega and row.kind == "compressor" else 1.0

    def flow_at(meridional: np.ndarray) -> tuple[np.ndarray, ...]:
        """Density, pressure, swirl velocity and total temperature, for meridional speeds (..., ni, 1)."""
        arriving = meridional[..., :1, :] * np.tan(np.radians(inlet_swirl)) * radius[0]
        swirl = ((1 - guided) * arriving + guided * loading * radius * (row.omega * radius + meridional * blade_slope))[
            ..., source, :
        ]
        total = inlet_temperature + row.omega * (swirl - arriving) / row.cp
        temperature = np.maximum(
            total - (meridional**2 + (swirl / radius) ** 2) / (2 * row.cp), 0.5 * inlet_temperature
        )
        pressure = inlet_pressure * (temperature / inlet_temperature) ** exponent
        return pressure / (row.gas_constant * temperature), pressure, swirl / radius, total

    # Try a range of mass flows, up to that which chokes the inlet, and take the first that reaches the target.
    sound = (row.gamma * row.gas_constant * inlet_temperature) ** 0.5
    stagnant = inlet_pressure / (row.gas_constant * inlet_temperature)
    flows = np.linspace(0.02, 0.56, 55)[:, None, None] * stagnant * sound * area[0]
    fastest = sound * np.minimum(
        0.75, 1.1 / np.sqrt(1 + (guided * blade_slope)[source].mean(axis=1, keepdims=True) ** 2)
    )
    meridional = np.minimum(flows / (stagnant * area), fastest)
    for _ in range(12):
        meridional = np.minimum(
            (meridional + flows / (flow_at(meridional)[0].mean(-1, keepdims=True) * area)) / 2, fastest
        )
    density, pressure, tangential, total = flow_at(meridional)
    mass_flow, ratio = row.blades * flows[:, 0, 0], total[:, -1].mean(-1) / inlet_temperature
    reached = {
        "mass_flow": mass_flow >= conditions.target,
        "throttle": mass_flow * ratio ** (0.5 - 0.9 * exponent) >= conditions.target,
        "back_pressure": np.maximum.accumulate(pressure[::-1, -1].mean(-1))[::-1] <= conditions.target,
    }[conditions.control] | (meridional[:, :, 0] >= fastest[:, 0]).all(axis=1)
    chosen = int(reached.argmax()) if reached.any() else -1
    speed = meridional[chosen] / length
    state = np.stack(
        [density[chosen], pressure[chosen], speed * step[..., 0], speed * step[..., 1], tangential[chosen]], -1
    )
    return np.repeat(state[:, :, None], grid.shape[2], axis=2)
