"""End walls as smooth curves, and pairs of points across them. It needs no torch, so that a case may use it."""

import math

import numpy as np
from scipy.interpolate import PchipInterpolator
from scipy.ndimage import gaussian_filter1d

from mfopt.geometry.spanwise import Array

STATIONS = 513
PAIRING_BLUR = 8  # steps; it smooths the staircase of `find_cross_sections`
PROPORTIONAL_WEIGHT = 0.1  # It keeps both walls advancing where cross-sections fan out from a corner.


def by_arc_length(points: list[tuple[float, float]], fractions: Array | None = None) -> Array:
    """(STATIONS, 2) points, evenly spaced or at `fractions` of length, on a curve that does not overshoot `points`."""

    def distance(line: Array) -> Array:
        return np.append(0, np.linalg.norm(np.diff(line, axis=0), axis=1).cumsum())

    knots = distance(np.array(points))
    curve = PchipInterpolator(knots, points)
    dense = np.linspace(0, knots[-1], 8 * STATIONS)
    length = distance(curve(dense))
    targets = np.linspace(0, length[-1], STATIONS) if fractions is None else fractions * length[-1]
    return curve(np.interp(targets, length, dense))


def find_cross_sections(hub: Array, casing: Array) -> Array:
    """(2, sections) fractional indices into two (n, 2) lines of equal steps, of segments that meet both at one angle.

    An advancing front steps along whichever wall gives the shorter segment.
    """
    hub_points, casing_points = hub.tolist(), casing.tolist()
    front = [(0, 0)]
    while (last := front[-1]) != (len(hub) - 1, len(casing) - 1):
        steps = [
            (i, j) for i, j in ((last[0] + 1, last[1]), (last[0], last[1] + 1)) if i < len(hub) and j < len(casing)
        ]
        front.append(min(steps, key=lambda step: math.dist(hub_points[step[0]], casing_points[step[1]])))
    margin = 4 * PAIRING_BLUR
    padded = np.pad(np.array(front, float).T, ((0, 0), (margin, margin)), "reflect", reflect_type="odd")
    return gaussian_filter1d(padded, PAIRING_BLUR)[:, margin:-margin]


def is_unfolded(hub: Array, casing: Array) -> bool:
    """Whether each segment between paired (n, 2) points leaves the hub to the left, and meets the casing from there."""
    across = (casing - hub)[1:]
    steps = np.diff([hub, casing], axis=1)
    return bool((steps[..., 0] * across[:, 1] - steps[..., 1] * across[:, 0] > 0).all())


def pair_walls(hub: list[tuple[float, float]], casing: list[tuple[float, float]]) -> tuple[Array, Array]:
    """(STATIONS, 2) points on each wall, at equal fractions of their lengths.

    Where those pairs would fold, as in a long duct with a return bend, they follow the duct's cross-sections.
    """
    lines = by_arc_length(hub), by_arc_length(casing)
    if is_unfolded(*lines):
        return lines
    lengths = np.linalg.norm(np.diff(lines, axis=1), axis=-1).sum(1)
    counts = np.maximum(2, np.rint(2 * STATIONS * lengths / lengths.max()).astype(int))
    samples = (by_arc_length(wall, np.linspace(0, 1, count)) for wall, count in zip((hub, casing), counts, strict=True))
    sections = find_cross_sections(*samples) / (counts[:, None] - 1)
    even = np.linspace(0, 1, STATIONS)
    fractions = np.array([np.interp(even, np.linspace(0, 1, len(each)), each) for each in sections])
    fractions += PROPORTIONAL_WEIGHT * (even - fractions)
    return by_arc_length(hub, fractions[0]), by_arc_length(casing, fractions[1])
