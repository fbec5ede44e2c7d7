"""Grids and conditions with known solutions."""

import numpy as np

from mfopt.cfd.conditions import Conditions
from mfopt.cfd.grid import Grid
from mfopt.flow.row import Row

CP, GAMMA, GAS, P0, T0 = 1005.0, 1.4, 1005.0 * (1 - 1 / 1.4), 101325.0, 288.15
BLADES = 60


def duct(hub, casing, shape, length=1.0, shear=0.0):
    """An empty annulus between two functions of the fraction of its length."""
    along, up, around = np.meshgrid(*(np.linspace(0, 1, count + 1) for count in shape), indexing="ij")
    radius = hub(along) + up * (casing(along) - hub(along))
    nodes = np.stack([along * length, radius, around * 2 * np.pi / BLADES + shear * along], -1)
    return Grid(nodes, np.zeros(shape[:2], bool))


def conditions(control, target, omega=0.0, viscosity=0.0, swirl=(0.0, 0.0)):
    row, spans = Row("compressor", BLADES, omega, CP, GAMMA), list(np.linspace(0, 1, len(swirl)))
    return Conditions(row, viscosity, spans, [P0] * len(spans), [T0] * len(spans), list(swirl), control, target)


def static_ratio(mach):
    """Static over total pressure."""
    return (1 + 0.2 * mach**2) ** -3.5


def area_ratio(mach):
    """Area over the sonic area."""
    return ((1 + 0.2 * mach**2) / 1.2) ** 3 / mach
