"""Whether a row is axial, or radial or mixed-flow. It needs no torch, so that a case may use it."""

import numpy as np

from mfopt.geometry.settings import Machine
from mfopt.geometry.spanwise import spline

# Stored studies depend on this limit: it decides what their offsets mean.
MAX_AXIAL_CONE_ANGLE = 15.0  # deg


def is_axial(machine: Machine) -> bool:
    """Whether the mid-span cone angle is at most `MAX_AXIAL_CONE_ANGLE` along each third of the blade."""
    from mfopt.geometry.walls import STATIONS, pair_walls  # SciPy is slow to import.

    blade, mid_span = machine.blade, np.array([0.5])
    line = np.mean(pair_walls(machine.hub, machine.casing), axis=0)
    length = np.append(0, np.linalg.norm(np.diff(line, axis=0), axis=1).cumsum())
    angles = [blade.inlet_angle, blade.exit_angle] if blade.stagger is None else [blade.stagger]
    stagger = np.radians(np.mean([spline(angle, mid_span) for angle in angles]))
    extent = spline(blade.chord, mid_span) * np.cos(stagger)
    stack = np.interp(blade.position, np.linspace(0, 1, STATIONS), length) + spline(blade.sweep, mid_span)
    stations = stack + (np.linspace(0, 1, 4) - blade.stacking) * extent
    x_step, r_step = (np.abs(np.diff(np.interp(stations, length, coordinate))) for coordinate in line.T)
    return bool(np.degrees(np.arctan2(r_step, x_step)).max() <= MAX_AXIAL_CONE_ANGLE)


def holds_radii(machine: Machine) -> bool:
    """Whether design variables leave the radii of the row's edges unchanged."""
    return machine.blade.hold_radii and not is_axial(machine)
