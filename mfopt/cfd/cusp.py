"""The blade's outline at the grid's stations, with a cusp in place of its round trailing edge.

Real flow leaves a round trailing edge and closes behind a pocket of still air. On a grid that cannot resolve that, it
would turn round the edge instead, with a suction peak and a false loss. The cusp stands for the pocket.
"""

import numpy as np
import torch

from mfopt.geometry.channel import Channel
from mfopt.geometry.lattice import resample

LENGTH = 5.0  # from the centre of the edge's circle to the tip, in radii
CLEAR_OF_EDGE = 2.3  # radii upstream of the blade's last point, where both sides are straight at any angle
LARGEST_RADIUS = 0.08  # of the meridional chord


def outline(
    channel: Channel, surface: torch.Tensor, spans: np.ndarray, fractions: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """u (spans, fractions), and theta (2, spans, fractions) of the side that faces +theta and of the other.

    `surface` is in passage coordinates, and `fractions` run from the leading edge to the cusp's tip.
    """
    heights = torch.from_numpy(spans)

    def sides(short_of_edge: np.ndarray) -> np.ndarray:
        lattice = resample(surface, heights, torch.from_numpy(1 - short_of_edge))
        return np.stack([lattice.upper.numpy(), lattice.lower.numpy()])

    edges = resample(surface, heights, torch.zeros(1))
    leading, trailing = edges.leading[:, None], edges.trailing[:, None]
    # Lengths below are in meridional chords, as measured at the trailing edge; so is `scale` times an angle.
    end, before = (channel.meridional(u, heights[:, None]) for u in (trailing, torch.lerp(trailing, leading, 0.05)))
    scale = (end[..., 1] * 0.05 / (end - before).norm(dim=-1)).numpy()

    radius = np.full((len(spans), 1), LARGEST_RADIUS / 2)
    for _ in range(6):
        near, far = np.split(sides(CLEAR_OF_EDGE * radius + [0, 0.03]), 2, axis=-1)
        slope = (near - far).mean(axis=0) / 0.03
        angle = np.arctan(slope * scale)
        radius = np.clip((near[0] - near[1]) * scale * np.cos(angle) / 2, 1e-3, LARGEST_RADIUS)
    # A fillet thickens the edge near a wall, but must not drag the tip downstream there.
    beyond = np.maximum(LENGTH * np.cos(angle) - 1, 0.5) * np.minimum(radius, np.median(radius))
    tip = sides(CLEAR_OF_EDGE * radius).mean(axis=0) + slope * (CLEAR_OF_EDGE * radius + beyond)

    along = fractions * (1 + beyond)
    theta = sides(np.maximum(1 - along, 0))
    for side, sign in enumerate((1, -1)):
        # Each side leaves the blade along its tangent, just ahead of the circle, on a parabola to the tip.
        departure = radius * (CLEAR_OF_EDGE - 1 + sign * np.sin(angle))
        start, earlier = np.split(sides(departure + radius * [0, 1])[side], 2, axis=-1)
        tangent, run, length = (start - earlier) / radius, along - (1 - departure), departure + beyond
        cusp = start + tangent * run + (tip - start - tangent * length) * (run / length) ** 2
        theta[side] = np.where(run > 0, cusp, theta[side])
    return leading.numpy() + along * (trailing - leading).numpy(), theta
