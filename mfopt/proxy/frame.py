"""A lattice of cells that moves with the blade, so that edges, walls and wakes stay in the same cells.

It is the solver's H-grid. A field is its values at the cells' centres, (along, span, across, variables).
"""

import numpy as np
import torch
from scipy.spatial import KDTree
from torch import Tensor
from torch.nn.functional import grid_sample, interpolate

from mfopt.cfd.grid import cartesian
from mfopt.cfd.gridding import build_grid
from mfopt.geometry.channel import Channel
from mfopt.geometry.interpolate import linear
from mfopt.geometry.settings import Machine

Cells = tuple[int, int, int]
NEIGHBOURS = 16
POINTS_AT_ONCE = 16384


def _read(table: Tensor, places: Tensor) -> Tensor:
    """(n, variables) of a (..., variables) table at (n, axes) fractional indices; straight in between, flat beyond."""
    scaled = (2 * places / (places.new_tensor(table.shape[:-1]) - 1) - 1).flip(-1)
    where = scaled.reshape(1, *[1] * (places.shape[1] - 1), *places.shape)
    found = grid_sample(table.movedim(-1, 0)[None], where, padding_mode="border", align_corners=True)
    return found.reshape(table.shape[-1], -1).T


def _index(at: Tensor, rows: Tensor) -> Tensor:
    """The fractional index of each of (n,) values in its own rising row."""
    return linear(at[:, None], rows, torch.arange(rows.shape[1], dtype=rows.dtype))[:, 0]


class Frame:
    """The lattice round one blade, whose `surface` is in passage coordinates."""

    def __init__(self, machine: Machine, channel: Channel, surface: Tensor, cells: Cells) -> None:
        grid = build_grid(machine, channel, channel.to_cartesian(surface).numpy(), cells)
        centres = grid.centres()
        self.cells, self.pitch = cells, machine.pitch
        self.points = torch.from_numpy(cartesian(centres))
        """x, y, z of the centres, (along, span, across, 3)."""
        self._meridional = channel.to_passage(self.points[:, :, 0])[..., :2]
        theta = torch.from_numpy(centres[..., 2])
        self._theta = torch.cat([theta[..., -1:] - self.pitch, theta, theta[..., :1] + self.pitch], -1)
        self._solid = torch.from_numpy(grid.solid)[..., None, None]

    def locate(self, passage: Tensor) -> Tensor:
        """(n, 3) fractional indices of points in passage coordinates, in any passage."""
        return torch.cat([self._locate(chunk) for chunk in passage.split(POINTS_AT_ONCE)])

    def _locate(self, passage: Tensor) -> Tensor:
        column, row, turned = self._column(passage)
        return torch.cat([column, _index(turned, row)[:, None] - 1], -1)

    def _column(self, passage: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Indices along and in span; then theta of the centres there and of the points, from the passage's side."""
        (u, span, theta), (stations, spans) = passage.unbind(-1), self._meridional.unbind(-1)
        i = u * self.cells[0]
        for _ in range(2):  # A cell's span hardly depends on how far along it is.
            j = _index(span, self._rows(spans, i))
            i = _index(u, self._rows(stations.T, j))
        column = torch.stack([i, j], -1)
        row = _read(self._theta, column)
        side = row[:, :2].mean(1)
        return column, row - side[:, None], (theta - side) % self.pitch

    @staticmethod
    def _rows(table: Tensor, index: Tensor) -> Tensor:
        below = index.nan_to_num().floor().clamp(0, len(table) - 2).long()
        return torch.lerp(table[below], table[below + 1], (index - below).clamp(0, 1)[:, None])

    def read(self, field: Tensor, passage: Tensor) -> Tensor:
        """(n, variables) of a field on this lattice, at points in passage coordinates."""
        first, last = field[:, :, :1], field[:, :, -1:]
        wrapped = torch.cat([first.where(self._solid, last), field, last.where(self._solid, first)], 2)
        return _read(wrapped.double(), self.locate(passage) + torch.tensor([0, 0, 1]))

    def gather(self, passage: Tensor, values: Tensor) -> Tensor:
        """The field of (n, variables) at scattered points, from a plane through each centre's nearest."""
        places, (along, span, across) = self.locate(passage), self.cells
        column = places[:, :2].round().long().clamp(min=0).minimum(torch.tensor([along - 1, span - 1]))
        periodic = ~self._solid[column[:, 0], column[:, 1], 0, 0] & ((places[:, 2] - across / 2).abs() > across / 4)
        turn = torch.tensor([0, 0, across]) * (across / 2 - places[periodic, 2:]).sign()
        places, values = torch.cat([places, places[periodic] + turn]), torch.cat([values, values[periodic]])
        # Points that crowd into a thin layer would otherwise be all of a centre's nearest.
        _, box, counts = (2 * places).round().long().unique(dim=0, return_inverse=True, return_counts=True)
        places, values = (
            each.new_zeros(len(counts), each.shape[1]).index_add_(0, box, each) / counts[:, None]
            for each in (places, values)
        )
        tree, parts = KDTree(places.numpy()), []
        for centres in torch.from_numpy(np.indices(self.cells).reshape(3, -1).T).split(POINTS_AT_ONCE):
            distances, nearest = map(torch.from_numpy, tree.query(centres, min(NEIGHBOURS, len(places))))
            terms = torch.nn.functional.pad(places[nearest] - centres[:, None], (1, 0), value=1.0)
            weighted = terms * (distances.square() + 1e-3).pow(-2)[..., None]
            # Slopes that the nearest points do not settle are taken as flat.
            damping = torch.diag(torch.tensor([0, 1e-3, 1e-3, 1e-3])) * (weighted * terms)[..., 1:].sum((1, 2), True)
            parts.append(torch.linalg.solve(weighted.mT @ terms + damping, weighted.mT @ values[nearest])[:, 0])
        return torch.cat(parts).reshape(*self.cells, -1)

    def across(self, passage: Tensor) -> Tensor:
        """The share of the pitch from the passage's side to (..., 3) points in passage coordinates."""
        return self._column(passage.reshape(-1, 3))[2].reshape(passage.shape[:-1]) / self.pitch

    def holds(self, points: np.ndarray) -> bool:
        """Whether these x, y, z are the centres themselves."""
        round_off = 1e-6 * float(self.points.abs().max())
        return points.shape == self.points.shape and np.allclose(points, self.points.numpy(), rtol=0, atol=round_off)


def resized(field: Tensor, cells: Cells) -> Tensor:
    """A field on a lattice of another size, by index."""
    return interpolate(field.movedim(-1, 0)[None], cells, mode="trilinear")[0].movedim(0, -1)


def in_channel(passage: Tensor) -> Tensor:
    """Whether points, in passage coordinates, lie between the planes and the walls, to within a grid's faceting."""
    return ((passage[..., :2] - 0.5).abs() <= 0.51).all(-1)
