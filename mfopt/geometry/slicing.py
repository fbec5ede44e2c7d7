"""Any triangle mesh of one blade as sections, the structured form that the lattice is taken from."""

import numpy as np
import torch

from mfopt.errors import MfoptError
from mfopt.geometry.channel import Channel
from mfopt.geometry.rounding import rounded
from mfopt.geometry.spanwise import Array

SECTIONS, LOOP_POINTS = 25, 128
FEWEST_TRIANGLES = 20_000
END_ZONE = 0.15  # of the span, beyond the largest gap
CAP_COSINE = 0.97  # between a cap's normal and the spanwise direction; a fillet's is at most cos(30 degrees)


def _in_passage(channel: Channel, vertices: Array) -> Array:
    """u, span and theta. Theta's jump is put in the widest arc that holds no vertex."""
    passage = channel.to_passage(torch.tensor(vertices, dtype=torch.float64)).numpy()
    if not (np.abs(passage[:, :2] - 0.5) < [0.5, 1]).all():  # A blade may stand out through the walls.
        raise MfoptError("the mesh does not lie in the channel; lengths are in metres, and x is the machine axis")
    ordered = np.sort(passage[:, 2])
    first = ordered[np.diff(ordered, prepend=ordered[-1] - 2 * np.pi).argmax()]
    passage[:, 2] += 2 * np.pi * (passage[:, 2] < first)
    return passage


def _metres(channel: Channel, passage: Array) -> Array:
    """(n, 3) the length of a unit of u, span and theta at each point."""
    u, span, _ = torch.from_numpy(passage).T
    length = channel.distances(span.mean()[None])[0][0, -1].expand_as(u)
    return torch.stack([length, channel.height(u), channel.meridional(u, span)[:, 1]], -1).numpy()


def _whole_spans(channel: Channel, passage: Array, triangles: Array) -> tuple[float, float]:
    """The spans between which each cut goes right round the blade: inside its caps or open ends, and the walls."""
    corners = passage[triangles] * _metres(channel, passage[triangles].mean(axis=1))[:, None]
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    near_wall = (np.abs(passage[triangles, 1] - 0.5) > 0.5 - END_ZONE).all(axis=1)
    cap = near_wall & (np.abs(normals[:, 1]) > CAP_COSINE * np.linalg.norm(normals, axis=1))
    edges = np.sort(triangles[~cap][:, [[0, 1], [1, 2], [2, 0]]].reshape(-1, 2))
    edges, uses = np.unique(edges, axis=0, return_counts=True)
    rim = passage[edges[uses == 1].ravel(), 1]
    lowest = rim[rim < END_ZONE].max(initial=max(passage[:, 1].min(), 0))
    highest = rim[rim > 1 - END_ZONE].min(initial=min(passage[:, 1].max(), 1))
    if lowest > END_ZONE or highest < 1 - END_ZONE:
        raise MfoptError(f"the mesh reaches from {lowest:.0%} to {highest:.0%} of the span, not from hub to casing")
    return lowest + 1e-6, highest - 1e-6


def _crossings(starts: Array, ends: Array, axis: int, level: Array | float) -> tuple[Array, Array]:
    """Where each segment's line meets a level of one coordinate, and whether the segment itself does."""
    crosses = (starts[..., axis] < level) != (ends[..., axis] < level)
    share = (level - starts[..., axis]) / np.where(crosses, (ends - starts)[..., axis], 1)
    return starts + share[..., None] * (ends - starts), crosses


def _section(corners: Array, span: float) -> Array:
    """The loop at one span, (LOOP_POINTS, 3), in the order of `mfopt.geometry.section.loop_stations`."""
    below = corners[..., 1] < span
    corners = corners[below.any(axis=1) & ~below.all(axis=1)]
    points, crosses = _crossings(corners, np.roll(corners, -1, axis=1), 1, span)
    segments = points[crosses].reshape(-1, 2, 3)
    if not len(segments):
        raise MfoptError(f"the mesh has no triangles at {span:.0%} span")
    leading, trailing = segments[..., 0].min(), segments[..., 0].max()
    angle = np.arange(LOOP_POINTS) * (2 * np.pi / LOOP_POINTS)
    u = leading + (trailing - leading) * ((1 - np.cos(angle)) / 2).clip(1e-9, 1 - 1e-9)
    points, crosses = _crossings(segments[:, 0], segments[:, 1], 0, u[:, None])
    if (crosses.sum(axis=1) < 2).any():
        raise MfoptError(f"the mesh has a hole at {span:.0%} span")
    side = np.where(angle <= np.pi, 1, -1)
    theta = side * np.where(crosses, side[:, None] * points[..., 2], -np.inf).max(axis=1)
    return np.column_stack([u, np.full(LOOP_POINTS, span), theta])


def slice_mesh(channel: Channel, vertices: Array, triangles: Array) -> Array:
    """(sections, loop_points, 3) x, y, z on a mesh of (n, 3) vertices [m] and (m, 3) indices into them.

    The order, orientation and size of the triangles do not matter, nor whether the ends are capped.
    """
    if not np.isfinite(vertices).all() or not len(triangles):
        raise MfoptError("a blade's mesh needs triangles, and finite vertices")
    vertices, merged = np.unique(np.asarray(vertices)[triangles].reshape(-1, 3), axis=0, return_inverse=True)
    passage, triangles = _in_passage(channel, vertices), merged.reshape(-1, 3)
    lowest, highest = _whole_spans(channel, passage, triangles)
    spans = np.unique(((1 - np.cos(np.linspace(0, np.pi, SECTIONS))) / 2).clip(lowest, highest))
    metres = _metres(channel, passage).mean(axis=0)
    while len(triangles) < FEWEST_TRIANGLES:
        passage, triangles = rounded(passage * metres, triangles, (lowest < passage[:, 1]) & (passage[:, 1] < highest))
        passage /= metres
    corners = passage[triangles]
    return channel.to_cartesian(torch.from_numpy(np.stack([_section(corners, span) for span in spans]))).numpy()
