"""Reference values of an operating point, from the channel and the inlet state alone."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from mfopt.cfd.conditions import Conditions
from mfopt.geometry.settings import Machine

if TYPE_CHECKING:
    from mfopt.study.case import Case


@dataclass(frozen=True)
class ReferenceValues:
    """Orders of magnitude. They are NumPy scalars, so extreme input overflows to infinity and raises nothing."""

    total_pressure: np.float64
    """At the inlet [Pa]."""
    density: np.float64
    """At the inlet's total state [kg/m3]."""
    sound_speed: np.float64
    """At the inlet's total state [m/s]; infinite for a liquid."""
    min_blade_speed: np.float64
    """At the casing's smallest radius, which no blade's tip is below [m/s]."""
    max_blade_speed: np.float64
    """At the channel's largest radius [m/s]."""
    area: np.float64
    """Of the inlet plane [m2]."""
    choking_flow: np.float64
    """Of the larger of the inlet and outlet planes, at the inlet's total state [kg/s]."""


def compute_plane_heights(machine: Machine) -> np.ndarray:
    """Return the distance from hub to casing [m] at the inlet and at the outlet."""
    return np.array([np.hypot(*np.subtract(machine.casing[index], machine.hub[index])) for index in (0, -1)])


def compute_reference_values(machine: Machine, conditions: Conditions) -> ReferenceValues:
    """Return the reference values of `machine` at `conditions`."""
    row = conditions.row
    pressure, temperature = np.mean(conditions.total_pressure), np.mean(conditions.total_temperature)
    radius_sums = np.array([machine.hub[index][1] + machine.casing[index][1] for index in (0, -1)])
    areas = np.pi * radius_sums * compute_plane_heights(machine)
    density, sound_speed, flux_ratio = np.float64(row.density or 0), np.float64(np.inf), 1.0
    if not row.density:
        density = pressure / (row.gas_constant * temperature)
        sound_speed = np.sqrt(row.gamma * row.gas_constant * temperature)
        flux_ratio = (2 / (row.gamma + 1)) ** ((row.gamma + 1) / (2 * row.gamma - 2))
    min_radius = np.min([radius for _, radius in machine.casing])
    max_radius = np.max([radius for _, radius in machine.hub + machine.casing])
    choking_flow = flux_ratio * density * sound_speed * areas.max()
    blade_speeds = abs(row.omega) * min_radius, abs(row.omega) * max_radius
    return ReferenceValues(np.float64(pressure), density, sound_speed, *blade_speeds, areas[0], choking_flow)


def solves_flow(case: "Case") -> bool:
    """Return whether a fidelity of `case` solves its channel. A user's Python function need not use the channel."""
    return bool(case.pump) or not all(fidelity.in_process for fidelity in case.fidelities.values())
