"""The meridional channel, and passage coordinates in it.

A point is (u, span, theta). u runs from 0 at the inlet plane to 1 at the outlet plane, in proportion to length on the
hub and on the casing (see `pair_walls`). span runs along the straight line between those two points. A stream surface
has constant span.
"""

import torch
from torch import Tensor

from mfopt.errors import MfoptError
from mfopt.geometry.walls import STATIONS, is_unfolded, pair_walls

NEWTON_STEPS = 6


def _cross(a: Tensor, b: Tensor) -> Tensor:
    return a[..., 0] * b[..., 1] - a[..., 1] * b[..., 0]


class Channel:
    """The annulus between a hub and a casing curve, each a list of (x, r) [m] from inlet to outlet."""

    def __init__(self, hub: list[tuple[float, float]], casing: list[tuple[float, float]]) -> None:
        self.u = torch.linspace(0, 1, STATIONS, dtype=torch.float64)
        walls = pair_walls(hub, casing)
        self.hub, self.casing = map(torch.from_numpy, walls)
        if not is_unfolded(*walls):
            raise MfoptError(
                "hub and casing must not cross, and both run from inlet to outlet, with x rising where the flow is"
                " axial and the casing outside the hub"
            )

    def _walls(self, u: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Hub and casing points at `u`, and their derivatives, each (..., 2)."""
        place = u * (STATIONS - 1)
        index = place.detach().nan_to_num().floor().clamp(0, STATIONS - 2).long()
        fraction = (place - index)[..., None]
        hub_step, casing_step = self.hub.diff(dim=0)[index], self.casing.diff(dim=0)[index]
        hub, casing = self.hub[index] + fraction * hub_step, self.casing[index] + fraction * casing_step
        return hub, casing, hub_step * (STATIONS - 1), casing_step * (STATIONS - 1)

    def meridional(self, u: Tensor, span: Tensor) -> Tensor:
        """(..., 2) x and r [m]."""
        hub, casing, _, _ = self._walls(u)
        return hub + span[..., None] * (casing - hub)

    def height(self, u: Tensor) -> Tensor:
        """Distance from hub to casing [m]."""
        hub, casing, _, _ = self._walls(u)
        return (casing - hub).norm(dim=-1)

    def radius_and_depth(self, u: Tensor, span: Tensor) -> tuple[Tensor, Tensor]:
        """r [m], and the distance between stream surfaces, at right angles to them, for each unit of span [m]."""
        hub, casing, hub_slope, casing_slope = self._walls(u)
        across, along = casing - hub, torch.lerp(hub_slope, casing_slope, span[..., None])
        return hub[..., 1] + span * across[..., 1], _cross(along, across) / along.norm(dim=-1)

    def distances(self, spans: Tensor) -> tuple[Tensor, Tensor]:
        """Meridional distance m [m] and conformal distance (the integral of dm / r), each (spans, STATIONS)."""
        line = self.meridional(self.u, spans[:, None])
        step = line.diff(dim=1).norm(dim=-1)
        radius = (line[:, 1:, 1] + line[:, :-1, 1]) / 2
        length, conformal = (torch.nn.functional.pad(each.cumsum(1), (1, 0)) for each in (step, step / radius))
        return length, conformal

    def to_cartesian(self, passage: Tensor) -> Tensor:
        """(..., 3) x, y, z from (..., 3) u, span, theta."""
        u, span, theta = passage.unbind(-1)
        x, r = self.meridional(u, span).unbind(-1)
        return torch.stack([x, r * theta.cos(), r * theta.sin()], -1)

    def to_passage(self, points: Tensor) -> Tensor:
        """(..., 3) u, span and theta in (-pi, pi] from (..., 3) x, y, z."""
        x, y, z = points.unbind(-1)
        target = torch.stack([x, torch.hypot(y, z)], -1)
        u, span = self._nearest_station(target.detach()), torch.full_like(x, 0.5)
        for _ in range(NEWTON_STEPS):
            hub, casing, hub_slope, casing_slope = self._walls(u)
            across, along = casing - hub, torch.lerp(hub_slope, casing_slope, span[..., None])
            miss = target - hub - span[..., None] * across
            area = _cross(along, across)
            u, span = u + _cross(miss, across) / area, span + _cross(along, miss) / area
        return torch.stack([u, span, torch.atan2(z, y)], -1)

    def _nearest_station(self, target: Tensor) -> Tensor:
        """u of the nearest of a few points spread over the channel: a start for Newton's method."""
        u = self.u[::32].repeat(3)
        seeds = self.meridional(u, torch.tensor([0.1, 0.5, 0.9]).repeat_interleave(len(u) // 3))
        nearest = [torch.cdist(chunk, seeds).argmin(1) for chunk in target.reshape(-1, 2).split(65536)]
        return u[torch.cat(nearest)].reshape(target.shape[:-1])
