"""A blade as theta on its two sides over (span, meridional chord): the form that the grid and the proxy read."""

from dataclasses import dataclass

import torch
from torch import Tensor

from mfopt.geometry.channel import Channel
from mfopt.geometry.interpolate import cubic, linear


@dataclass(frozen=True)
class Lattice:
    """Leading axes are the batch."""

    leading: Tensor
    """u of the leading edge, (..., spans)."""
    trailing: Tensor
    """u of the trailing edge, (..., spans)."""
    upper: Tensor
    """theta of the side that faces +theta [rad], (..., spans, fractions)."""
    lower: Tensor
    """theta of the other side [rad], (..., spans, fractions)."""


def surface_in_passage(channel: Channel, points: Tensor) -> Tensor:
    """u, span and theta of (..., sections, loop_points, 3) Cartesian points, with no jump in theta."""
    u, span, theta = channel.to_passage(points).unbind(-1)

    def unwrap(angle: Tensor, dim: int) -> Tensor:
        jumps = angle.diff(dim=dim, prepend=angle.narrow(dim, 0, 1))
        return angle - 2 * torch.pi * (jumps / (2 * torch.pi)).round().cumsum(dim)

    theta = unwrap(unwrap(theta, -1), -2)
    turns = (theta.mean((-1, -2), keepdim=True) / (2 * torch.pi)).round()
    return torch.stack([u, span, theta - 2 * torch.pi * turns], -1)


def _lowest(u: Tensor) -> tuple[Tensor, Tensor]:
    """The least u round each loop and its fractional index, from a parabola so that both move smoothly."""
    index = u.argmin(-1, keepdim=True)
    before, middle, after = (u.gather(-1, (index + step) % u.shape[-1]) for step in (-1, 0, 1))
    shift = (before - after) / (2 * (before - 2 * middle + after))
    return middle - (before - after) * shift / 4, index + shift


def _phase(fraction: Tensor) -> Tensor:
    """0 at the leading and pi at the trailing edge. Round edges are smooth in it, as they are not in u."""
    return 2 * torch.atan2(fraction.clamp(min=1e-30).sqrt(), (1 - fraction).clamp(min=1e-30).sqrt())


def resample(surface: Tensor, spans: Tensor, fractions: Tensor) -> Lattice:
    """The lattice of (..., sections, loop_points, 3) passage coordinates. The blade is extended across its gaps."""
    u, span, theta = surface.unbind(-1)
    u, theta = linear(spans, span.mT, torch.stack([u, theta]).mT).mT
    count = u.shape[-1]
    (leading, start), (trailing, turn) = _lowest(u), _lowest(-u)
    trailing = -trailing

    # Walk once round each loop from its leading edge, and two points further at both ends.
    walk = start.detach().floor().long() + torch.arange(-1, count + 3)
    walked = (walk - start).detach()
    phase = _phase((u.gather(-1, walk % count) - leading) / (trailing - leading))
    phase = torch.where(walked <= 0, -phase, phase)
    phase = torch.where(walked > count, 2 * torch.pi + phase, phase)
    phase = torch.where((walked > (turn - start) % count) & (walked <= count), 2 * torch.pi - phase, phase)

    wanted = _phase(fractions)
    upper, lower = cubic(torch.cat([wanted, 2 * torch.pi - wanted], -1), phase, theta.gather(-1, walk % count)).chunk(
        2, -1
    )
    return Lattice(leading[..., 0], trailing[..., 0], upper, lower)
