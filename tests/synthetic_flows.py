"""Synthetic passage flows in closed form. They are not CFD, but their values and integrals are known everywhere.

As a script, it trains a proxy on them, on a GPU if there is one, and checks it on blades that it has not seen.
"""

from dataclasses import dataclass

import numpy as np
import torch
from machines import rotor

from mfopt.cfd.conditions import Conditions
from mfopt.cfd.grid import Grid, cartesian
from mfopt.cfd.gridding import build_grid
from mfopt.flow.field import FlowField, Plane, to_cartesian
from mfopt.flow.integrals import integrate
from mfopt.flow.settings import Fluid, OperatingPoint
from mfopt.geometry.blade import Blade
from mfopt.proxy.proxy import Proxy

MACHINE = rotor()
BLADE = Blade(MACHINE)
CELLS = [(24, 8, 6), (32, 12, 10)]


def conditions(speed=1.0, machine=MACHINE):
    return Conditions.of(machine, Fluid(), OperatingPoint(throttle=15.0, speed=speed))


def new_proxy(seed=0):
    return Proxy(MACHINE, seed)


@dataclass
class SyntheticRun:
    """`design` is the offsets of the inlet and the exit angle [deg]. Level 1 has a finer grid and more loss."""

    design: tuple[float, float]
    level: int = 0
    speed: float = 1.0
    blades: int = MACHINE.blades

    def __post_init__(self):
        inlet_angle, exit_angle = torch.tensor(self.design, dtype=torch.float64)[:, None]
        self.surface = BLADE.points({"inlet_angle": inlet_angle, "exit_angle": exit_angle}).numpy()
        machine = MACHINE.model_copy(update={"blades": self.blades})
        self.conditions = conditions(self.speed, machine)
        grid = build_grid(machine, BLADE.channel, self.surface, CELLS[self.level])
        planes = []
        for end in (0, -1):
            plane = Grid(grid.nodes[[end]], grid.solid)
            centres, areas = plane.face_centres(0)[0], plane.face_areas(0)[0]
            areas = to_cartesian(*np.moveaxis(areas, -1, 0), centres[..., 2])
            planes.append(Plane(cartesian(centres), areas, self._state(centres)))
        self.field = FlowField(cartesian(grid.centres()), self._state(grid.centres()), *planes)
        self.quantities = integrate(*planes, self.conditions.row)

    def _state(self, centres):
        x, r, theta = np.moveaxis(centres, -1, 0)
        (inlet_angle, exit_angle), row = self.design, self.conditions.row
        through = (1 + np.tanh(x / 0.015)) / 2
        across = (np.arange(theta.shape[-1]) + 0.5) / theta.shape[-1]
        wake = 1 + 0.3 * through * np.cos(2 * np.pi * across)
        swirl = through * (70 + 2 * exit_angle) * 0.2 / r
        axial = (140 + 1.5 * inlet_angle + exit_angle) * (1.1 - 0.1 * wake)
        entropy = through * wake * (4 + 0.08 * (inlet_angle - 1) ** 2 + 0.1 * exit_angle + self.level)
        entropy = entropy * self.blades / MACHINE.blades
        temperature = 288.15 + (row.omega * r * swirl - (axial**2 + swirl**2) / 2) / row.cp
        pressure = 101325 * (temperature / 288.15) ** 3.5 * np.exp(-entropy / row.gas_constant)
        thermal = np.stack([pressure / (row.gas_constant * temperature), pressure], -1)
        return np.concatenate([thermal, to_cartesian(axial, 0.0, swirl, theta)], -1)

    def sample(self, proxy):
        return proxy.sample(repr(self), self.surface, self.conditions, self.level, self.field)


def random_runs(count, seed, **settings):
    return [
        SyntheticRun(tuple(design), **settings) for design in np.random.default_rng(seed).uniform(-4, 4, (count, 2))
    ]


def relative_error(proxy, runs, name):
    """The root-mean-square error of a quantity, over its spread."""
    truth = np.array([run.quantities[name] for run in runs])
    found = np.array([proxy.quantities(run.surface, run.conditions, run.level)[name] for run in runs])
    return np.sqrt(np.mean((found - truth) ** 2)) / truth.std()


if __name__ == "__main__":
    proxy = new_proxy()
    samples = [run.sample(proxy) for run in random_runs(24, seed=0)]
    proxy.train(samples[:16])
    proxy.train(samples)
    used_gpu = torch.cuda.is_available() and torch.cuda.max_memory_allocated() > 0
    print("trained on", torch.cuda.get_device_name() if used_gpu else "the CPU")
    for name in ("efficiency", "mass_flow", "pressure_ratio"):
        error = relative_error(proxy, random_runs(8, seed=1), name)
        print(f"{name}: error {error:.2%} of the spread")
        assert error < 0.05
