"""SU2's binary restart files. A state is density, pressure, cylindrical velocity and the Spalart-Allmaras variable."""

from pathlib import Path

import numpy as np

from mfopt.cfd.grid import cartesian
from mfopt.files import atomically
from mfopt.flow.field import to_cartesian, to_cylindrical

MAGIC, NAME = 535532, "S33"
FIELDS = ("x", "y", "z", "Density", "Momentum_x", "Momentum_y", "Momentum_z", "Energy", "Nu_Tilde")
GRID_VELOCITY = ("Grid_Velocity_x", "Grid_Velocity_y", "Grid_Velocity_z")


def write_restart(path: Path, nodes: np.ndarray, state: np.ndarray, gamma: float) -> None:
    """`nodes` are x, r, theta. SU2 sets the grid's velocity itself, but reads the columns."""
    density, pressure, *velocity, viscosity = state.T
    momentum = density[:, None] * to_cartesian(*velocity, nodes[:, 2])  # type: ignore[call-arg]
    energy = pressure / (gamma - 1) + (momentum**2).sum(axis=1) / (2 * density)
    table = np.column_stack([cartesian(nodes), density, momentum, energy, viscosity, np.zeros_like(nodes)])
    with atomically(path) as scratch, scratch.open("wb") as file:
        np.array([MAGIC, table.shape[1], len(table), 0, 0], np.int32).tofile(file)
        np.array(FIELDS + GRID_VELOCITY, NAME).tofile(file)
        table.tofile(file)


def read_restart(path: Path, gamma: float) -> np.ndarray:
    """The state, (points, 6). A file that is cut short raises ValueError."""
    with path.open("rb") as file:
        _, columns, points, _, _ = np.fromfile(file, np.int32, 5)
        names = np.fromfile(file, NAME, columns).tolist()
        table = np.fromfile(file, float, columns * int(points)).reshape(points, columns)
    # C strings: what follows the first zero byte is arbitrary.
    names = [name.partition(b"\0")[0].decode() for name in names]
    table = table[:, [names.index(name) for name in FIELDS]]
    density, momentum = table[:, 3], table[:, 4:7]
    pressure = (gamma - 1) * (table[:, 7] - (momentum**2).sum(axis=1) / (2 * density))
    velocity = to_cylindrical(momentum / density[:, None], table[:, :3])
    return np.column_stack([density, pressure, *velocity, table[:, 8]])
