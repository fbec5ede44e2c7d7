"""The units that the solver works in, chosen so that single precision holds numbers near 1."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from mfopt.cfd.conditions import Conditions
from mfopt.cfd.grid import Grid
from mfopt.cfd.start import compute_liquid_state, compute_strips, estimate_liquid_flow

LIQUID_SOUND = 0.7  # of the frame's speed at the largest radius; a little above the fastest relative flow
ROW_SOUND = 1.2  # of the larger of the lossless relative speeds at the inlet and the outlet of a row in a liquid


def _compute_row_speed(grid: Grid, conditions: Conditions) -> float:
    """Return the speed [m/s] that `ROW_SOUND` multiplies. It does not depend on the state that a solve starts from."""
    strips = compute_strips(grid)
    velocity = compute_liquid_state(strips, conditions, estimate_liquid_flow(strips, conditions)[0])[..., 2:]
    velocity[..., 2] -= conditions.row.omega * strips.radius
    return float(np.linalg.norm(velocity[[0, -1]], axis=-1).mean(axis=1).max())


@dataclass(frozen=True)
class Scales:
    """The SI value of one unit of each kind."""

    pressure: float
    temperature: float
    density: float
    length: float

    @classmethod
    def of(cls, grid: Grid, conditions: Conditions) -> Self:
        """From the inlet's pitch, and its mean totals or a liquid's artificial sound speed."""
        pressure, temperature, _ = conditions.inlet(np.linspace(0, 1, 21)).mean(axis=1)
        pitch = 2 * np.pi * grid.nodes[0, ..., 1].mean() / conditions.row.blades
        if density := conditions.row.density:
            sound = LIQUID_SOUND * abs(conditions.row.omega) * grid.nodes[..., 1].max()
            if conditions.row.is_liquid_row:
                sound = max(sound, ROW_SOUND * _compute_row_speed(grid, conditions))
            return cls(density * sound**2, temperature, density, pitch)
        return cls(pressure, temperature, pressure / (conditions.row.gas_constant * temperature), pitch)

    @property
    def velocity(self) -> float:
        """[m/s]"""
        return (self.pressure / self.density) ** 0.5

    @property
    def time(self) -> float:
        """[s]"""
        return self.length / self.velocity

    @property
    def mass_flow(self) -> float:
        """[kg/s]"""
        return self.density * self.velocity * self.length**2

    @property
    def state(self) -> np.ndarray:
        """Of density, pressure and three velocities."""
        return np.array([self.density, self.pressure, *3 * [self.velocity]])
