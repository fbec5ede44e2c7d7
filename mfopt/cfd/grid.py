"""A structured H-grid of one passage, and the areas and volumes of its cells.

Indices are i (streamwise), j (hub to casing) and k (towards +theta). Edges are straight in x, r and theta.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise, product
from pathlib import Path
from typing import Self

import numpy as np

from mfopt.files import atomically
from mfopt.flow.field import to_cartesian

FAULT_BATCH_CELLS = 200_000


def shifted(array: np.ndarray, offsets: dict[int, int]) -> np.ndarray:
    """The lower (0) or upper (1) neighbour of each interval along the given axes."""
    return array[
        tuple((slice(None, -1), slice(1, None))[offsets[a]] if a in offsets else slice(None) for a in range(3))
    ]


def averaged(array: np.ndarray, axes: tuple[int, ...]) -> np.ndarray:
    """The mean of the neighbours along `axes`: from nodes to faces or cells."""
    corners = [shifted(array, dict(zip(axes, corner, strict=True))) for corner in product((0, 1), repeat=len(axes))]
    return np.asarray(sum(corners)) / len(corners)


def across(axis: int) -> tuple[int, int]:
    """The two axes that lie in a face normal to `axis`, in right-handed order."""
    return (axis + 1) % 3, (axis + 2) % 3


def cartesian(xrt: np.ndarray) -> np.ndarray:
    """(..., 3) x, y, z from x, r, theta."""
    return to_cartesian(xrt[..., 0], xrt[..., 1], 0.0, xrt[..., 2])


def find_fold(get_nodes: Callable[[slice], np.ndarray], shape: tuple[int, ...]) -> str | None:
    """Describe a corner of a cell that encloses no volume, or return None.

    `get_nodes` returns a streamwise slice of the nodes of a grid with `shape` cells. The slices have about
    `FAULT_BATCH_CELLS` cells, or one layer if that is more, so memory does not grow with the grid.
    """
    layer_count = max(FAULT_BATCH_CELLS // (shape[1] * shape[2]), 1)
    for start in range(0, shape[0], layer_count):
        nodes = get_nodes(slice(start, start + layer_count + 1))
        steps = [np.diff(nodes, axis=axis) for axis in range(3)]
        for corner in product((0, 1), repeat=3):
            a, b, c = (shifted(steps[axis], {other: corner[other] for other in across(axis)}) for axis in range(3))
            folded = np.argwhere(~((a * np.cross(b, c)).sum(-1) > 0))
            if len(folded):
                x, r, _ = nodes[tuple(folded[0])]
                return f"bad cell: the grid folds near x = {x:.4g} m, r = {r:.4g} m"
    return None


@dataclass(frozen=True)
class Grid:
    """The passage from the +theta side of one blade (k = 0) to the -theta side of the next."""

    nodes: np.ndarray
    """x [m], r [m] and theta [rad], (ni + 1, nj + 1, nk + 1, 3)."""
    solid: np.ndarray
    """True where the first and last k faces are blade, False where they are periodic, (ni, nj)."""

    @property
    def shape(self) -> tuple[int, ...]:
        """Cells along i, j and k."""
        return tuple(count - 1 for count in self.nodes.shape[:3])

    @property
    def cells(self) -> int:
        """The number of cells."""
        return int(np.prod(self.shape))

    @property
    def edges(self) -> tuple[int, int]:
        """Node indices i of the leading and the trailing edge."""
        bladed = np.flatnonzero(self.solid.any(axis=1))
        return (int(bladed[0]), int(bladed[-1]) + 1) if len(bladed) else (0, 0)

    def turning_walls(self) -> tuple[np.ndarray, np.ndarray]:
        """Where the hub and the casing turn with the blade, each (ni,): wherever the blade is attached to them."""
        return self.solid[:, 0], self.solid[:, -1]

    def centres(self) -> np.ndarray:
        """x, r, theta of the cells, (ni, nj, nk, 3)."""
        return averaged(self.nodes, (0, 1, 2))

    def face_centres(self, axis: int) -> np.ndarray:
        """x, r, theta of the faces normal to `axis`."""
        return averaged(self.nodes, across(axis))

    def face_areas(self, axis: int) -> np.ndarray:
        """Axial, radial and tangential area [m2] of the faces normal to `axis`, (..., 3).

        They are integrals round each face's edges, so the axial areas and the moments of the tangential ones cancel
        exactly over a cell. That keeps a uniform stream uniform, in a rotating frame too.
        """
        first, second = across(axis)
        corners = [shifted(self.nodes, {first: a, second: b}) for a, b in ((0, 0), (1, 0), (1, 1), (0, 1), (0, 0))]
        centre = self.face_centres(axis)
        areas = np.zeros_like(centre)
        for start, end in pairwise(corners):
            step = end - start
            half_square = (start[..., 1] ** 2 + start[..., 1] * end[..., 1] + end[..., 1] ** 2) / 6
            areas[..., 0] += half_square * step[..., 2]
            areas[..., 1] += ((start[..., 2] + end[..., 2]) / 2 - centre[..., 2]) * step[..., 0] * centre[..., 1]
            areas[..., 2] -= half_square * step[..., 0] / centre[..., 1]
        return areas

    def volumes(self) -> np.ndarray:
        """[m3], (ni, nj, nk)."""
        edges = [np.diff(self.face_centres(axis), axis=axis) for axis in range(3)]
        return (edges[0] * np.cross(edges[1], edges[2])).sum(-1) * self.centres()[..., 1]

    def fault(self) -> str | None:
        """Why the grid cannot be solved, or None. Every corner of every cell must enclose a volume."""
        return find_fold(lambda layers: self.nodes[layers], self.shape)

    def save(self, path: Path) -> None:
        """Write a NumPy .npz file."""
        with atomically(path) as scratch:
            np.savez(scratch, nodes=self.nodes, solid=self.solid)

    @classmethod
    def load(cls, path: Path) -> Self:
        """Read what `save` wrote."""
        with np.load(path) as file:
            return cls(file["nodes"], file["solid"])
