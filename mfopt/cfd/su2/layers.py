"""Fit a grid to SU2: wall cells split into layers that reach the viscous sublayer, and finer edges.

SU2's wall function takes the absolute velocity for the one relative to the wall (CNSSolver::SetTau_Wall_WF), which
gives a rotor the wrong friction. So the walls are resolved.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from mfopt.cfd.conditions import Conditions
from mfopt.cfd.grid import Grid
from mfopt.cfd.spacing import growing

SPEED_OVER_FRICTION_VELOCITY = 24
LEAST_MACH = 0.5
EDGE_HALVINGS = (4, 2)  # of the cells at the leading and the trailing edge
EDGE_BLEND = (-4, 0)  # cells from an edge, between which the layers thin
SHEAR_REACH = 0.15  # of the meridional chord
BLADE_CELL_SHARE = 0.3  # about how thick the cell on the blade is, over the mean pitchwise cell


def viscous_length(grid: Grid, conditions: Conditions) -> float:
    """About the height of y+ = 1 [m]. The blade has no say, so that every design gets the same layers."""
    row = conditions.row
    pressure, temperature = max(conditions.total_pressure), min(conditions.total_temperature)
    sound = math.sqrt(row.gamma * row.gas_constant * temperature)
    speed = max(LEAST_MACH * sound, abs(row.omega) * grid.nodes[[0, -1], ..., 1].mean())
    return conditions.viscosity * row.gas_constant * temperature / pressure * SPEED_OVER_FRICTION_VELOCITY / speed


def _split(share: float, growth: float) -> np.ndarray:
    """Nodes from 0 to 1, the first at `share`."""
    count = math.ceil(math.log1p((growth - 1) / share) / math.log(growth))
    return growing(count, share) if count > 1 else np.array([0.0, 1.0])


def _spread(layers: np.ndarray, edges: tuple[int, int], index: np.ndarray) -> np.ndarray:
    """The layers at each streamwise station: thin on the blade, and even away from it."""
    thin = np.interp(np.minimum(index - edges[0], edges[1] - index), EDGE_BLEND, [0, 1])
    steps = np.diff(layers) ** thin[:, None]
    nodes = np.pad(steps.cumsum(axis=1), ((0, 0), (1, 0)))
    return nodes / nodes[:, -1:]


def _places(cells: int, first: np.ndarray, last: np.ndarray) -> np.ndarray:
    return np.concatenate([first, np.arange(2, cells - 1), cells - last[::-1]])


def interpolated(values: np.ndarray, places: np.ndarray, axis: int) -> np.ndarray:
    """`values` at fractional indices along `axis`."""
    places = places.clip(0, values.shape[axis] - 1)
    low = np.minimum(places.astype(int), values.shape[axis] - 2)
    weight = (places - low).reshape(-1, *(1,) * (values.ndim - 1 - axis))
    return (1 - weight) * values.take(low, axis) + weight * values.take(low + 1, axis)


def _unsheared(plain: Grid) -> Grid:
    """The grid with its lines turned meridional away from the blade.

    A long, sheared face on a still wall is not tangent to the frame's motion, and SU2 lets flow through it.
    """
    nodes, (leading, trailing) = plain.nodes.copy(), plain.edges
    steps = np.diff(nodes[:, :, 0], axis=0)
    distance = np.pad(np.linalg.norm(steps[..., :2], axis=-1).cumsum(axis=0), ((1, 0), (0, 0)))
    away = np.maximum(distance[leading] - distance, distance - distance[trailing]).clip(min=0)
    kept = np.exp(-away / (SHEAR_REACH * (distance[trailing] - distance[leading])))
    lost = np.pad((steps[..., 2] * (1 - np.sqrt(kept[1:] * kept[:-1]))).cumsum(axis=0), ((1, 0), (0, 0)))
    nodes[..., 2] -= (lost - lost[leading])[..., None]
    return Grid(nodes, plain.solid)


def _refined_edges(plain: Grid) -> tuple[Grid, np.ndarray]:
    """The grid with the cells at each edge halved again and again, and the plain index i of its nodes.

    SU2's energy error on moving walls is of first order in the cell size: several percent of the work on a plain grid.
    """
    halves = [0.5 ** np.arange(1, count + 1) for count in EDGE_HALVINGS]
    added = [edge + side * each for edge, each in zip(plain.edges, halves, strict=True) for side in (-1, 1)]
    places = np.sort(np.concatenate([np.arange(plain.shape[0] + 1), *added]))
    nodes, (leading, _) = interpolated(plain.nodes, places, 0), plain.edges
    # The nose is a parabola: its thickness grows as the root of the distance.
    theta = plain.nodes[..., 2]
    half = ((theta[leading, :, -1] - theta[leading, :, 0]) - (theta[leading + 1, :, -1] - theta[leading + 1, :, 0])) / 2
    across = (theta[leading] - theta[leading, :, :1]) / (theta[leading, :, -1:] - theta[leading, :, :1])
    inside = (places - leading).clip(0, 1)[:, None, None]
    nodes[..., 2] += (np.sqrt(inside) - inside) * half[:, None] * (1 - 2 * across)
    return Grid(nodes, plain.solid[places[:-1].astype(int)]), places


@dataclass(frozen=True)
class Layered:
    """A grid with layers, and where its nodes lie in the plain one."""

    grid: Grid
    places: tuple[np.ndarray, np.ndarray, np.ndarray]
    """The plain grid's fractional index i, j and k of the nodes."""

    @classmethod
    def of(cls, plain: Grid, height: float) -> Self:
        """With first layers of about `height` [m]. They grow more gently on a finer grid."""
        _, nj, nk = plain.shape
        growth = float(np.clip(1 + 10 / nk, 1.2, 2))
        ends = plain.nodes[[0, -1], :, 0]
        across = np.linalg.norm(np.diff(ends[..., :2], axis=1), axis=-1).mean(axis=0)
        pitch = ends[..., 1].mean() * (plain.nodes[0, 0, -1, 2] - plain.nodes[0, 0, 0, 2])
        on_blade = _split(height / (BLADE_CELL_SHARE * pitch / nk), growth)
        spanwise = _places(nj, *(_split(height / across[end], growth) for end in (0, -1)))
        edged, streamwise = _refined_edges(_unsheared(plain))
        sheets = interpolated(edged.nodes, spanwise, 1)
        spread = _spread(on_blade, plain.edges, streamwise)
        nodes = np.stack(
            [interpolated(sheet, _places(nk, at, at), 1) for sheet, at in zip(sheets, spread, strict=True)]
        )
        grid = Grid(nodes, edged.solid[:, spanwise[:-1].astype(int)])
        return cls(grid, (streamwise, spanwise, _places(nk, on_blade, on_blade)))

    def to_nodes(self, cells: np.ndarray) -> np.ndarray:
        """Values in the plain grid's cells, (ni, nj, nk, n), at the nodes."""
        for axis, places in enumerate(self.places):
            cells = interpolated(cells, places - 0.5, axis)
        return cells

    def summed(self, cells: np.ndarray) -> np.ndarray:
        """Values in the layered cells, added up in each plain one."""
        for axis, places in enumerate(self.places):
            cells = np.add.reduceat(cells, np.flatnonzero(places[:-1] % 1 == 0), axis)
        return cells
