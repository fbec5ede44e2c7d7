"""The variables that the proxy blends, and the operating point as it sees it, all over the inlet's total state.

Efficiency is a small difference of large pressures and temperatures. So the planes that it is taken on hold entropy
and total temperature, and an error in velocity leaves it alone. For a liquid they hold the lost head and the work.
"""

import math

import numpy as np
import torch
from torch import Tensor

from mfopt.cfd.conditions import Conditions
from mfopt.flow.field import to_cylindrical
from mfopt.flow.quantities import GAS, IMPELLER, get_names
from mfopt.flow.row import Row
from mfopt.flow.settings import CONTROLS

OUTPUTS = ("entropy", "total temperature", "axial velocity", "radial velocity", "tangential velocity")
COLDEST = 0.05  # static over total temperature, so that a wild prediction is still a gas


def integrated(row: Row) -> list[str]:
    """The quantities that the planes may give, in the order in which a proxy stores them."""
    if row.is_liquid_row:
        return get_names(row)
    return [*IMPELLER, "mass_flow", "mass_imbalance"] if row.density else list(GAS)


def _reference(conditions: Conditions) -> tuple[float, float, float]:
    """Pressure [Pa], temperature [K] and velocity [m/s]."""
    pressure, temperature, _ = conditions.inlet(np.linspace(0, 1, 21)).mean(axis=1)
    if conditions.row.density:
        return float(pressure), float(temperature), math.sqrt(pressure / conditions.row.density)
    return float(pressure), float(temperature), math.sqrt(conditions.row.cp * temperature)


def units(conditions: Conditions) -> Tensor:
    """(5,) the density, pressure and velocities that a reduced state is counted in."""
    pressure, temperature, speed = _reference(conditions)
    density = conditions.row.density or pressure / (conditions.row.gas_constant * temperature)
    return torch.tensor([density, pressure, speed, speed, speed], dtype=torch.float64)


def reduce(state: Tensor, points: Tensor, conditions: Conditions) -> Tensor:
    """(..., 5) density, pressure and axial, radial and tangential velocity in `units`, from a state at x, y, z."""
    velocity = torch.stack(to_cylindrical(state[..., 2:], points), -1)
    return torch.cat([state[..., :2], velocity], -1) / units(conditions)


def restore(reduced: Tensor, points: Tensor, conditions: Conditions) -> Tensor:
    """The inverse of `reduce`."""
    density, pressure, axial, radial, tangential = (reduced * units(conditions)).unbind(-1)
    cos, sin = torch.nn.functional.normalize(points[..., 1:], dim=-1).unbind(-1)
    return torch.stack([density, pressure, axial, radial * cos - tangential * sin, radial * sin + tangential * cos], -1)


def restore_sizes(reduced: Tensor, points: Tensor, conditions: Conditions) -> Tensor:
    """As `restore`, for the sizes of independent errors."""
    radial, tangential = (restore(reduced * (torch.arange(5) == each), points, conditions) for each in (3, 4))
    return torch.cat([(reduced * units(conditions))[..., :3], radial.hypot(tangential)[..., 3:]], -1)


def _frame_speed(points: Tensor, conditions: Conditions) -> Tensor:
    return conditions.row.omega * points[..., 1:].norm(dim=-1, keepdim=True) / _reference(conditions)[2]


def encode(state: Tensor, points: Tensor, conditions: Conditions) -> Tensor:
    """(..., 5) `OUTPUTS` from a state at x, y, z."""
    density, pressure, velocity = reduce(state, points, conditions).split([1, 1, 3], -1)
    if conditions.row.density:
        work = _frame_speed(points, conditions) * velocity[..., 2:]
        return torch.cat([work - pressure - velocity.square().sum(-1, keepdim=True) / 2, work, velocity], -1)
    static = pressure / density
    entropy = static.log() - (1 - 1 / conditions.row.gamma) * pressure.log()
    return torch.cat([entropy, static + velocity.square().sum(-1, keepdim=True) / 2 - 1, velocity], -1)


def decode(outputs: Tensor, points: Tensor, conditions: Conditions) -> Tensor:
    """The inverse of `encode`."""
    entropy, rise, velocity = outputs.split([1, 1, 3], -1)
    if conditions.row.density:
        if conditions.row.omega:
            velocity = torch.cat([velocity[..., :2], rise / _frame_speed(points, conditions)], -1)
        pressure = rise - entropy - velocity.square().sum(-1, keepdim=True) / 2
        return restore(torch.cat([torch.ones_like(pressure), pressure, velocity], -1), points, conditions)
    static = (1 + rise - velocity.square().sum(-1, keepdim=True) / 2).clamp(min=COLDEST)
    pressure = ((static.log() - entropy) / (1 - 1 / conditions.row.gamma)).exp()
    return restore(torch.cat([pressure / static, pressure, velocity], -1), points, conditions)


def describe_point(conditions: Conditions) -> Tensor:
    """Speed, the gas, the outlet's setting and the inlet's profiles, over the inlet's total state."""
    pressure, temperature, speed = _reference(conditions)
    flux = pressure / speed
    target = conditions.target / (pressure if conditions.control == "back_pressure" else flux)
    profiles = conditions.inlet(np.linspace(0, 1, 5)) / np.array([[pressure], [temperature], [90]])
    controls = [target * (conditions.control == name) for name in CONTROLS]
    values = [
        conditions.row.omega / speed,
        conditions.viscosity / flux,
        conditions.row.gamma,
        *controls,
        *profiles.ravel(),
    ]
    return torch.tensor(values, dtype=torch.float64)
