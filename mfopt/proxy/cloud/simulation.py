"""One blade and its flow, as clouds of points."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import torch
from torch import Tensor

from mfopt.errors import MfoptError
from mfopt.flow.invalid_values import drop_invalid_rows

FEWEST_BLADES, HELD_OUT_SHARE = 6, 0.15
PRIMITIVES = {"rho": 1, "p": 1, "V": 3}


@dataclass(frozen=True)
class Blade:
    """What a prediction starts from."""

    vertices: np.ndarray
    """(vertices, 3)"""
    triangles: np.ndarray | None = None
    """(triangles, 3) indices. Without them the surface is known only at its vertices."""
    conditions: Mapping[str, float] = field(default_factory=dict)
    """Whatever else differs between simulations, such as a speed or a fidelity."""


@dataclass(frozen=True)
class Simulation:
    """The arrays may be memory-mapped: training reads only the rows that it draws."""

    name: str
    blade: Blade
    points: np.ndarray
    """(points, 3)"""
    values: np.ndarray
    """(points, columns)"""

    def drop_invalid_rows(self) -> Self:
        """Return the simulation without non-finite and sentinel values. If it has none, nothing is copied."""
        points, values = drop_invalid_rows(self.points, self.values, self.name)
        return replace(self, points=points, values=values)

    def rows(self, chosen: np.ndarray | slice) -> tuple[Tensor, Tensor]:
        """Points and values, in double precision."""
        return torch.tensor(self.points[chosen]).double(), torch.tensor(self.values[chosen]).double()

    def draw(self, count: int) -> tuple[Tensor, Tensor]:
        """`count` random rows. They repeat only if there are too few."""
        return self.rows(np.resize(torch.randperm(len(self.points))[:count].numpy(), count))


def hold_out(simulations: Sequence[Simulation], seed: int) -> tuple[list[Simulation], list[Simulation]]:
    """Those to train on, and those to validate on. All simulations of one blade go the same way."""
    digests = [hashlib.sha256(each.blade.vertices.tobytes()).digest() for each in simulations]
    blades = list(dict.fromkeys(digests))
    if len(blades) < FEWEST_BLADES:
        raise MfoptError(f"training needs at least {FEWEST_BLADES} different blades, and there are {len(blades)}")
    order = np.random.default_rng(seed).permutation(len(blades))
    held = {blades[index] for index in order[: max(2, round(HELD_OUT_SHARE * len(blades)))]}
    pairs = list(zip(simulations, digests, strict=True))
    return [each for each, digest in pairs if digest not in held], [each for each, digest in pairs if digest in held]
