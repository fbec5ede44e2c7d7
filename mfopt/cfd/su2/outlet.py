"""The pressure on each ring of the outlet: in radial equilibrium, about a level that holds the operating point."""

from collections.abc import Mapping

import numpy as np
from scipy.integrate import cumulative_trapezoid

from mfopt.cfd.conditions import Conditions
from mfopt.flow.field import Plane
from mfopt.flow.integrals import Stream

GAIN = 1.0
LARGEST_CHANGE = 0.03  # of the pressure, in one step


def ring_pressures(outlet: Plane, conditions: Conditions, level: float) -> np.ndarray:
    """[Pa], with the area average `level`."""
    stream = Stream.through(outlet, conditions.row)
    areas, radii = stream.area.sum(-1), stream.radius.mean(-1)
    slopes = (outlet.state[..., 0] * stream.tangential**2 * stream.area).sum(-1) / (areas * radii)
    profile = cumulative_trapezoid(slopes, radii, initial=0)
    return level + profile - np.average(profile, weights=areas)


def next_level(outlet: Plane, conditions: Conditions, quantities: Mapping[str, float], level: float) -> float:
    """A step towards the operating point: up when too much flows."""
    excess = quantities[conditions.control] / conditions.target - 1
    if conditions.control == "back_pressure":
        return level - float(np.clip(excess, -LARGEST_CHANGE, LARGEST_CHANGE)) * level
    # The passage is a nozzle for the relative flow, so dp = -rho W^2 dm/m. A throttle also feels the pressure itself.
    stream = Stream.through(outlet, conditions.row)
    stiffness = float(stream.mean(2 * outlet.state[..., 0] * stream.dynamic_enthalpy_rel)) / level
    if conditions.control == "throttle":
        stiffness /= 1 + stiffness
    return level * (1 + float(np.clip(GAIN * stiffness * excess, -LARGEST_CHANGE, LARGEST_CHANGE)))
