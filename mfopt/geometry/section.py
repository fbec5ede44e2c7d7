"""A blade section in its chord's frame: x from 0 at the leading edge to 1, y towards +theta, lengths over chord."""

import torch
from torch import Tensor


def loop_stations(count: int) -> tuple[Tensor, Tensor]:
    """Chord fraction and side (+1 or -1) of `count` points round a section, dense at both edges.

    The loop leaves the leading edge along the +theta side and reaches the trailing edge at `count // 2`.
    """
    angle = torch.arange(count, dtype=torch.float64) * (2 * torch.pi / count)
    once = (1 - angle.cos()) / 2
    twice = (1 - torch.cos(torch.pi * once)) / 2
    return 0.25 * once + 0.75 * twice, torch.where(angle <= torch.pi, 1.0, -1.0)


def camber(x: Tensor, inlet_slope: Tensor, exit_slope: Tensor, shape: Tensor) -> tuple[Tensor, Tensor]:
    """Height and slope of the cubic with the given end slopes, plus a bump that leaves those slopes alone."""
    arch = x * (1 - x)
    tilt = inlet_slope * (1 - x) - exit_slope * x
    height = arch * tilt + 16 * shape * arch**2
    return height, (1 - 2 * x) * (tilt + 32 * shape * arch) - arch * (inlet_slope + exit_slope)


def half_thickness(x: Tensor, thickness: Tensor, position: Tensor, leading: Tensor, trailing: Tensor) -> Tensor:
    """Half of the thickness, which is greatest at `position`."""
    warped = x * (1 - position) / (x * (1 - position) + position * (1 - x))
    edges = leading + (trailing - leading) * warped
    return thickness / 2 - (2 * warped - 1) ** 2 * (thickness / 2 - edges)


def rounding(distance: Tensor, radius: Tensor) -> Tensor:
    """The factor that closes an edge, `distance` along the camber line from it.

    It has the circle's radius at the edge and stays within 2% of that circle, but joins the sides with no kink.
    """
    return torch.tanh(2 * distance / radius).clamp(min=1e-30).sqrt()


def outward_normals(x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    """Unit normals of a loop ordered as `loop_stations`."""
    dx, dy = (each.roll(-1, -1) - each.roll(1, -1) for each in (x, y))
    length = torch.hypot(dx, dy)
    return -dy / length, dx / length


def outline(
    count: int,
    slopes: tuple[Tensor, Tensor],
    shape: Tensor,
    thickness: Tensor,
    position: Tensor,
    radii: tuple[Tensor, Tensor],
) -> tuple[Tensor, Tensor]:
    """x and y (..., count) round the section, from parameters (..., 1). Pairs are (leading edge, trailing edge)."""
    x, side = loop_stations(count)
    height, slope = camber(x, *slopes, shape)
    half = half_thickness(x, thickness, position, *radii)
    for distance, edge_slope, radius in zip((x, 1 - x), slopes, radii, strict=True):
        half = half * rounding(distance * (1 + edge_slope**2).sqrt(), radius)
    offset = side * half / (1 + slope**2).sqrt()
    return x - offset * slope, height + offset
