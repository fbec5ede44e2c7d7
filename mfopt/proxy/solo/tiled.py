"""The default model of one field: a small network on each of many overlapping tiles, all trained at once by SOAP.

A point passes through one small network rather than a large one, so a step costs a fraction for as many weights.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor, nn

from mfopt.proxy.nets.coordinates import COUNT, Coordinates
from mfopt.proxy.nets.layers import MlpStack, fourier_features
from mfopt.proxy.nets.loop import Budget, train
from mfopt.proxy.nets.storage import part
from mfopt.proxy.solo.tiles import find_cuts, share_out

STEPS, RATE, DEPTH = 10_000, 0.04, 3
FEATURES = 4 * COUNT
# Preparing must leave a short budget most of its time.
POINTS_PER_SECOND, SEARCH_SHARE = 30_000, 0.15


def _sizes(points: int, seconds: float) -> tuple[int, int, int]:
    """Tiles, their networks' width, and their points in a batch. More time pays for larger networks."""
    tiles = max(1, min(round(math.sqrt(points) / 7), round(16 * math.sqrt(seconds)), points // 500, 256))
    return (tiles, 20, 96) if seconds < tiles / 4 else (tiles, 24, 128) if seconds < tiles else (tiles, 32, 160)


def _features(coordinates: Tensor, bounds: Tensor) -> Tensor:
    """(points, FEATURES) from `Coordinates`, and their least and greatest values on a tile."""
    low, high = bounds
    ranks, plain = ((2 * coordinates - low - high) / (high - low + 1e-5)).clamp(-1.5, 1.5).unbind(1)
    return torch.cat([fourier_features(ranks, octaves=1), plain], 1)


@dataclass(frozen=True)
class TiledField:
    """A continuous function of x, y and z: where tiles overlap, their networks are blended."""

    coordinates: Coordinates
    cuts: Tensor
    bounds: Tensor
    """Of the coordinates on each tile, (tiles, 2, 2, COUNT)."""
    levels: Tensor
    """The mean of each output on each tile, and their common spread, (tiles, outputs + 1)."""
    nets: MlpStack

    @classmethod
    def fit(cls, points: Tensor, values: Tensor, budget: Budget, device: torch.device) -> tuple[Self, int]:
        """The model, and its number of steps: STEPS, unless the budget has a limit. Points are in random order."""
        start = budget.clock()
        seconds = max(budget.deadline - start, 0)
        tiles, width, batch = _sizes(len(points), min(seconds, 1e4))
        known = points[: int(min(len(points), POINTS_PER_SECOND * (seconds + 0.1)))]
        coordinates = Coordinates.fit(known, lambda: budget.clock() - start < SEARCH_SHARE * seconds)
        values = values[: len(known)]
        warped = coordinates(known)
        cuts, rows, bounds, levels = find_cuts(warped[:, 0], values, tiles), [], [], []
        for inside, _ in share_out(warped[:, 0], cuts):
            here, wanted = warped.index_select(0, inside), values.index_select(0, inside)
            bounds.append(torch.stack([here.amin(0), here.amax(0)]))
            mean, spread = wanted.mean(0), wanted.std(0, correction=0).mean().clamp(min=1e-7)
            levels.append(torch.cat([mean, spread[None]]))
            rows.append(torch.cat([_features(here, bounds[-1]), (wanted - mean) / spread], 1))
        table, counts = torch.cat(rows).to(device), torch.tensor([[len(each)] for each in rows], device=device)
        starts, tiles = counts.cumsum(0) - counts, len(rows)
        nets = MlpStack(tiles, [FEATURES, *[width] * DEPTH, values.shape[1]]).to(device)

        def loss() -> Tensor:
            chosen = starts + torch.randint(2**31, (tiles, batch), device=device) % counts
            drawn = table.index_select(0, chosen.ravel()).view(tiles, batch, -1)
            return nn.functional.l1_loss(nets(drawn[..., :FEATURES]), drawn[..., FEATURES:]) * tiles

        steps = train(nets, loss, budget.or_steps(STEPS), "soap", RATE)
        return cls(coordinates, cuts, torch.stack(bounds), torch.stack(levels), nets.cpu()), steps

    def __call__(self, points: Tensor) -> Tensor:
        warped, values = self.coordinates(points), torch.zeros(len(points), self.levels.shape[1] - 1)
        for tile, (inside, weights) in enumerate(share_out(warped[:, 0], self.cuts)):
            found = self.nets(_features(warped[inside], self.bounds[tile])[None], slice(tile, tile + 1))[0]
            values.index_add_(0, inside, weights[:, None] * (self.levels[tile, :-1] + self.levels[tile, -1] * found))
        return values

    def tensors(self) -> dict[str, Tensor]:
        """All that `from_tensors` needs."""
        own = {"cuts": self.cuts, "bounds": self.bounds, "levels": self.levels}
        return own | self.coordinates.tensors() | self.nets.state_dict(prefix="nets.")

    @classmethod
    def from_tensors(cls, tensors: Mapping[str, Tensor], outputs: int) -> Self:
        tiles, _, width = tensors["nets.layers.0"].shape
        nets = MlpStack(tiles, [FEATURES, *[width] * DEPTH, outputs])
        nets.load_state_dict(part(tensors, "nets."))
        return cls(Coordinates.from_tensors(tensors), tensors["cuts"], tensors["bounds"], tensors["levels"], nets)
