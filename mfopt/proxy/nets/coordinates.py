"""Coordinates that follow a mesh's walls and its refinement, found from its points alone."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from itertools import permutations, takewhile
from typing import Self, TypeVar

import numpy as np
import torch
from torch import Tensor

from mfopt.proxy.nets.warps import between, envelopes, hats, quantile_knots, rank

INTERVALS, TRIAL_CIRCLES = 32, 1000
TRIAL_POINTS, FITTING_POINTS, POINTS_AT_ONCE = 3000, 100_000, 32768
COUNT = 8
STRAIGHT_HANDICAP = 0.03  # A narrow sector fills a straight box nearly as well, but its walls are round.
Choice = TypeVar("Choice")


def _about(points: Tensor, cylinder: Tensor) -> Tensor:
    """x, y, z, radius and angle. A cylinder is its axis (0, 1 or 2), its centre, and the zero of its angle."""
    axis = int(cylinder[0])
    offsets = torch.view_as_complex(points[:, [(axis + 1) % 3, (axis + 2) % 3]] - cylinder[1:3])
    return torch.column_stack([points, offsets.abs(), (offsets * (-1j * cylinder[3]).exp()).angle()])


def _cylinder(points: Tensor, axis: int, centre: Tensor) -> Tensor:
    """The angle's jump is put in the widest arc that holds no point."""
    unturned = torch.tensor([axis, *centre, 0], dtype=points.dtype)
    angles = _about(points, unturned)[:, 4].sort().values
    gap, after = angles.diff(prepend=angles[-1:] - 2 * torch.pi).max(0)
    return torch.cat([unturned[:3], (angles[after] - gap / 2 + torch.pi)[None]])


def _log_spacing(values: np.ndarray) -> np.ndarray:
    """How far apart the values near each of (sets, points) values lie."""
    order, side = values.argsort(), max(values.shape[1] // 64, 1)
    ordered = np.pad(np.take_along_axis(values, order, 1), ((0, 0), (side, side)), "reflect", reflect_type="odd")
    spacing = np.empty_like(values)
    np.put_along_axis(spacing, order, np.log(ordered[:, 2 * side :] - ordered[:, : -2 * side] + 1e-5), 1)
    return spacing


def _circumcentres(a: np.ndarray, b: np.ndarray, c: np.ndarray) -> np.ndarray:
    """Of the triangles that are not flat, as complex numbers; and the origin."""
    b, c = b - a, c - a
    areas = (b.conj() * c).imag
    kept = np.abs(areas) > 1e-3 * np.abs(b * c)
    return np.append(a[kept] + (np.abs(b) ** 2 * c - np.abs(c) ** 2 * b)[kept] / (2j * areas[kept]), 0)


def _while(has_time: Callable[[], bool], choices: Sequence[Choice]) -> Iterator[Choice]:
    """The first choice, and the others while there is time."""
    yield choices[0]
    yield from takewhile(lambda _: has_time(), choices[1:])


def _crowded_cylinder(points: Tensor, has_time: Callable[[], bool]) -> Tensor:
    """The cylinder, such as a round nose, to which the points crowd more than they do to any plane of x, y or z."""
    generator, found = np.random.default_rng(0), []
    for axis in _while(has_time, [2, 1, 0]):
        plane = points[:1024, [(axis + 1) % 3, (axis + 2) % 3]].numpy().T
        flat, places = _log_spacing(plane).min(0), plane[0] + 1j * plane[1]
        centres = _circumcentres(*generator.choice(places, (3, TRIAL_CIRCLES)))
        for reach in 0.1 * 0.6 ** np.arange(10):
            gains = np.maximum(flat - _log_spacing(np.abs(places - centres[:, None])), 0).mean(1)
            best = centres[np.argsort(-gains)[:6]]
            moves = generator.normal(size=(6, len(best), 2)) @ [1, 1j] * np.abs(places - best[:, None]).min(1)
            centres = np.append(best, best + reach * moves)
        found.append((gains.max(), axis, torch.tensor([best[0].real, best[0].imag])))
    return _cylinder(points, *max(found, key=lambda each: each[0])[1:])


@dataclass(frozen=True)
class Box:
    """Straightens a passage into a cube: `span` between two walls, `along` it, and `across` between two more."""

    cylinder: Tensor
    order: Tensor
    """Which of x, y, z, radius and angle run along, in span and across."""
    extent: Tensor
    span_walls: Tensor
    along_knots: Tensor
    across_walls: Tensor

    @classmethod
    def fit(cls, points: Tensor, cylinder: Tensor, order: Tensor) -> Self:
        along, span, across = _about(points, cylinder)[:, order].T
        detail = len(points) ** (1 / 3)  # about the points on an edge of the mesh
        rows, stations = 2 + int(detail / 6), 2 + int(1.4 * detail)
        extent = quantile_knots(along, 1)
        places = [rank(along, extent)]
        span_walls = envelopes(span, places, [2 + int(detail / 2)])
        span = between(span, places, span_walls)
        along_knots = quantile_knots(along, stations - 1, torch.from_numpy(hats([span], [rows]).toarray()).T)
        along = cls._along(along, span, along_knots)
        across_walls = envelopes(across, [along, span], [stations, 2 + int(detail / 10)])
        return cls(cylinder, order, extent, span_walls, along_knots, across_walls)

    @staticmethod
    def _along(along: Tensor, span: Tensor, knots: Tensor) -> Tensor:
        return rank(along, torch.from_numpy(hats([span], [len(knots)]) @ knots.numpy()))

    def __call__(self, points: Tensor) -> Tensor:
        along, span, across = _about(points, self.cylinder)[:, self.order].T
        span = between(span, [rank(along, self.extent)], self.span_walls)
        along = self._along(along, span, self.along_knots)
        return torch.stack([along, span, between(across, [along, span], self.across_walls)], -1)


def _unevenness(cube: Tensor, cells: int = 6) -> float:
    """The relative entropy of the points' ranks against an even filling of the cube."""
    ranks = (cube.argsort(dim=0, stable=True).argsort(dim=0) * cells) // len(cube)
    shares = (ranks * torch.tensor([1, cells, cells**2])).sum(1).bincount() / len(cube)
    return float(torch.xlogy(shares, shares * cells**3).sum())


def _best_box(points: Tensor, origin: Tensor, has_time: Callable[[], bool]) -> Box:
    """Of the passages round each axis through the origin, and the straight ones, that which the points fill best."""
    cylinders = [_cylinder(points, axis, origin[[(axis + 1) % 3, (axis + 2) % 3]]) for axis in range(3)]
    choices = [(cylinder, torch.tensor([axis, 3, 4])) for axis, cylinder in enumerate(cylinders)]
    choices += [(cylinders[0], torch.tensor(order)) for order in permutations(range(3))]
    few = points[:TRIAL_POINTS]

    def fault(choice: tuple[Tensor, Tensor]) -> float:
        return _unevenness(Box.fit(few, *choice)(few)) + STRAIGHT_HANDICAP * bool(choice[1].max() < 3)

    return Box.fit(points, *min(_while(has_time, choices), key=fault))


@dataclass(frozen=True)
class Coordinates:
    """Eight for each point: three in the `Box`, then x, y, z, and the radius and the angle about a cylinder."""

    placement: Tensor
    """The middle of the points, and their half size."""
    box: Box
    cylinder: Tensor
    knots: Tensor

    @classmethod
    def fit(cls, points: Tensor, has_time: Callable[[], bool] = lambda: True) -> Self:
        """From (points, 3) in double precision and in random order. Once time is short, fewer choices are tried."""
        low, high = points.aminmax(dim=0)
        placement = torch.cat([low + high, (high - low).max()[None].clamp(min=1e-300)]) / 2
        points = (points[:FITTING_POINTS] - placement[:3]) / placement[3]
        cylinder = _crowded_cylinder(points, has_time)
        box = _best_box(points, -placement[:3] / placement[3], has_time)
        plain = torch.cat([box(points), _about(points, cylinder)], 1)
        return cls(placement, box, cylinder, torch.stack([quantile_knots(each, INTERVALS) for each in plain.T]))

    def __call__(self, points: Tensor) -> Tensor:
        """(points, 2, COUNT): each coordinate's rank among the training points, and the coordinate itself."""
        parts = []
        for chunk in ((points - self.placement[:3]) / self.placement[3]).split(POINTS_AT_ONCE):
            plain = torch.cat([self.box(chunk), _about(chunk, self.cylinder)], 1)
            ranks = torch.stack([rank(*pair) for pair in zip(plain.T, self.knots, strict=True)], 1)
            parts.append(torch.stack([ranks, plain], 1).float())
        return torch.cat(parts)

    def tensors(self) -> dict[str, Tensor]:
        """All that `from_tensors` needs."""
        own = {"placement": self.placement, "cylinder": self.cylinder, "knots": self.knots}
        return own | {f"box.{name}": tensor for name, tensor in vars(self.box).items()}

    @classmethod
    def from_tensors(cls, tensors: Mapping[str, Tensor]) -> Self:
        box = Box(*(tensors[f"box.{field.name}"] for field in fields(Box)))
        return cls(tensors["placement"], box, tensors["cylinder"], tensors["knots"])
