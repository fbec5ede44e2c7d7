"""The fixed faces of the inlet and outlet planes on which the proxy's field is integrated.

They are fixed in the blade's frame. The flow is periodic, so no integral depends on where in theta they start.
"""

from dataclasses import replace

import torch
from torch import Tensor

from mfopt.cfd.conditions import Conditions
from mfopt.flow.field import Plane, to_cylindrical
from mfopt.flow.integrals import integrate
from mfopt.geometry.channel import Channel
from mfopt.proxy.state import decode

RINGS, FACES = 16, 12


def _overlap(low: Tensor, high: Tensor, edges: Tensor) -> Tensor:
    """(..., len(edges) - 1) the length that each interval shares with each of those between `edges`."""
    return (high[..., None].minimum(edges[1:]) - low[..., None].maximum(edges[:-1])).clamp(min=0)


class Planes:
    """Arrays are (2, rings, faces, 3): inlet, then outlet. With `blades` 1, the faces stand for all passages'."""

    def __init__(self, channel: Channel, blades: int = 1, rings: int = RINGS, faces: int = FACES) -> None:
        self._blades, pitch = blades, 2 * torch.pi / blades
        even = torch.linspace(0, 1, rings + 1, dtype=torch.float64)
        spans = even - 0.7 * (2 * torch.pi * even).sin() / (2 * torch.pi)  # crowded to the end walls
        self._across = torch.linspace(0, 1, faces + 1, dtype=torch.float64)
        ends = torch.tensor([0.0, 1.0], dtype=torch.float64)
        middles = ((each[1:] + each[:-1]) / 2 for each in (spans, self._across))
        u, span, across = torch.meshgrid(ends, *middles, indexing="ij")
        self.points = channel.to_cartesian(torch.stack([u, span, pitch * across], -1))

        step_x, step_r = channel.meridional(ends[:, None], spans).diff(dim=1)[:, :, None].unbind(-1)
        _, y, z = self.points.unbind(-1)
        self.areas = torch.stack([step_r * y.hypot(z), -step_x * y, -step_x * z], -1) * (pitch / faces)
        sizes = self.areas.norm(dim=-1)
        self.shares = sizes / sizes.sum((1, 2), keepdim=True)
        """Each face's share of its plane's area, (2, rings, faces)."""

    def remap(self, end: int, across: Tensor, points: Tensor, areas: Tensor, state: Tensor, values: Tensor) -> Tensor:
        """A solver's (rings, faces, 5) `OUTPUTS` on these faces.

        Meridional velocities are area-averaged and the rest mass-averaged, so that the plane's integrals are kept.
        """
        area = torch.hypot(*to_cylindrical(areas, points)[:2])
        rings = torch.nn.functional.pad(area.sum(1).cumsum(0), (1, 0)) / area.sum()
        own_rings = torch.nn.functional.pad(self.shares[end].sum(1).cumsum(0), (1, 0))
        spanwise = _overlap(rings[:-1], rings[1:], own_rings) / rings.diff()[:, None]
        half = area / area.sum(1, keepdim=True) / 2
        pitchwise = sum(_overlap(across - half + turn, across + half + turn, self._across) for turn in (-1, 0, 1))
        share = torch.einsum("jr,jkf->rfjk", spanwise, pitchwise / (2 * half[..., None])) + 1e-12
        flow = (state[..., 0] * (state[..., 2:] * areas).sum(-1)).abs()
        weights = torch.stack([flow, flow, area, area, flow], -1)
        return torch.einsum("rfjk,jkc->rfc", share, weights * values) / torch.einsum("rfjk,jkc->rfc", share, weights)

    def integrate(self, state: Tensor, conditions: Conditions) -> dict[str, Tensor]:
        """The quantities of a (..., 2, rings, faces, 5) state."""
        inlet, outlet = map(Plane, self.points, self.areas, state.unbind(-4))
        return integrate(inlet, outlet, replace(conditions.row, blades=self._blades))

    def quantities(self, outputs: Tensor, conditions: Conditions) -> dict[str, Tensor]:
        """The same, from `OUTPUTS`."""
        return self.integrate(decode(outputs, self.points, conditions), conditions)
