"""Blade rows that several tests share."""

import numpy as np

from mfopt.geometry.settings import Machine


def rotor(**blade):
    """A subsonic axial compressor rotor."""
    return Machine(
        kind="compressor",
        blades=30,
        rpm=10000,
        hub=[(-0.06, 0.15), (0.08, 0.16)],
        casing=[(-0.06, 0.25), (0.08, 0.245)],
        blade={
            "inlet_angle": [-46, -54, -60],
            "exit_angle": [-18, -38, -50],
            "chord": 0.06,
            "thickness": [0.005, 0.003],
            "leading_edge_radius": 0.0004,
            "trailing_edge_radius": 0.0003,
            "position": 0.43,
            "tip_gap": 0.0006,
        }
        | blade,
    )


def impeller(**blade):
    """A radial impeller with an axial inlet and about 160 degrees of wrap."""
    bend = np.linspace(0, np.pi / 2, 12)

    def wall(x_end, r_start, radius):
        arc = np.column_stack([x_end - radius + radius * np.sin(bend), r_start + radius * (1 - np.cos(bend))])
        return [(-0.06, r_start), *map(tuple, arc), (x_end, 0.18)]

    return Machine(
        kind="compressor",
        blades=6,
        rpm=20000,
        hub=wall(0.04, 0.035, 0.04),
        casing=wall(0.024, 0.065, 0.02),
        blade={
            "inlet_angle": [-58, -70],
            "exit_angle": -64,
            "chord": [0.245, 0.21],
            "thickness": 0.004,
            "leading_edge_radius": 0.001,
            "trailing_edge_radius": 0.0015,
            "position": 0.82,
            "stacking": 1.0,
        }
        | blade,
    )
