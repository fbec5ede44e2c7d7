"""Closed outlines: a smooth curve through given points, and a coordinate that pairs the points of two outlines.

A planar outline is an array of complex numbers, conformal distance + i theta, whose last point joins its first.
"""

from itertools import pairwise

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.ndimage import gaussian_filter1d

from mfopt.geometry.spanwise import Array

CORNER, LONE_CORNER = np.radians(50), np.radians(12)  # a turn anywhere, and one between far straighter neighbours
ABRUPT_SPACING = 8  # ratio of neighbouring steps, at which a spline would ring
SAMPLES = 4096
# Fractions of chord: the length that a radian of turning counts for, its blur, and the depth of an edge.
TURN_LENGTH, TURN_BLUR, EDGE_DEPTH = 0.004, 0.0015, 0.005


def distance_along(line: Array) -> Array:
    """Length from the first of (n, dimensions) points to each."""
    return np.append(0, np.linalg.norm(np.diff(line, axis=0), axis=1).cumsum())


def without_repeats(line: Array) -> Array:
    """The (n, dimensions) points that differ from the one before."""
    steps = np.diff(distance_along(line))
    return line[np.append(True, steps > 1e-6 * steps.sum())]


def _breaks(loop: Array) -> Array:
    """Indices of the points that a spline must not run through."""
    steps = np.roll(loop, -1, axis=0) - loop
    length = np.linalg.norm(steps, axis=1)
    before = np.roll(length, 1)
    turn = np.arccos(((steps * np.roll(steps, 1, axis=0)).sum(1) / (length * before)).clip(-1, 1))
    gentle = np.where(turn > CORNER, 0, turn)
    lone = (turn > LONE_CORNER) & (turn > 4 * np.maximum(np.roll(gentle, 1), np.roll(gentle, -1)))
    return np.flatnonzero((turn > CORNER) | lone | (np.abs(np.log(length / before)) > np.log(ABRUPT_SPACING)))


def refined(loop: Array) -> Array:
    """Many points on a spline through a loop's (n, 3) points, which keeps its corners."""
    loop = without_repeats(np.vstack([loop, loop[:1]]))[:-1]
    breaks = _breaks(loop)
    start = breaks[0] if len(breaks) else 0
    closed = loop[(start + np.arange(len(loop) + 1)) % len(loop)]
    along, parts = distance_along(closed), -(-SAMPLES // len(loop))
    pieces = []
    for first, last in pairwise([*(breaks - start if len(breaks) else [0]), len(loop)]):
        piece = slice(first, last + 1)
        curve = CubicSpline(along[piece], closed[piece], bc_type="natural" if len(breaks) else "periodic")
        pieces.append(curve(np.linspace(along[first:last], along[first + 1 : last + 1], parts, False).T.ravel()))
    return np.vstack(pieces)


def area(outline: Array) -> Array:
    """The area inside (..., n) outlines; positive if they leave the leading edge along the +theta side."""
    centred = outline - outline.mean(-1, keepdims=True)
    return (centred * np.roll(centred, -1, -1).conj()).imag.sum(-1) / 2


def _chord(outline: Array) -> complex:
    """The longest line in an outline, pointing downstream."""
    one = outline[np.abs(outline - outline.mean()).argmax()]
    other = outline[np.abs(outline - one).argmax()]
    chord = complex(other - outline[np.abs(outline - other).argmax()])
    return chord if chord.real > 0 else -chord


def phases(outline: Array) -> Array:
    """For each point of an outline of positive area: 0 at the leading edge, 1/2 at the trailing edge, and on to 1.

    Phase grows with length and with turning, so edges pair with edges. An edge is the centre of the last stretch
    along the chord, which moves smoothly from section to section even where the edge is flat.
    """
    chord = _chord(outline)
    closed = (np.append(outline, outline[0]) - outline[0]) / chord
    along = np.append(0, np.abs(np.diff(closed)).cumsum())
    even, step = np.linspace(0, along[-1], SAMPLES + 1, retstep=True)
    points = np.interp(even, along, closed)
    steps = np.diff(points)
    turn = np.abs(np.angle(np.roll(steps, -1) * steps.conj()))
    weight = step + TURN_LENGTH * gaussian_filter1d((turn + np.roll(turn, 1)) / 2, TURN_BLUR / step, mode="wrap")
    girth = np.append(0, weight.cumsum()) / weight.sum()
    turns = weight * np.exp(1j * np.pi * (girth[1:] + girth[:-1]))
    depth = (points[1:] + points[:-1]).real / (2 * EDGE_DEPTH)
    leading, trailing = (np.angle(turns @ np.exp(each - each.max())) / (2 * np.pi) for each in (-depth, depth))
    onward = (np.interp(along[:-1], even, girth) - leading) % 1
    return np.interp(onward, [0, (trailing - leading) % 1, 1], [0, 0.5, 1])


def at_phases(wanted: Array, known: Array, values: Array) -> Array:
    """`values` round an outline, whose points have the `known` phases, read at the `wanted` ones."""
    return np.interp(wanted, known, values, period=1)


def sides(outline: Array, fractions: Array) -> tuple[Array, Array]:
    """The points on each side at `fractions` of the meridional chord; first the side that the outline starts along."""
    walk = np.roll(outline, -outline.real.argmin())
    turn = walk.real.argmax()
    at = walk[0].real + fractions * np.ptp(walk.real)
    first, second = walk[: turn + 1], np.append(walk[turn:], walk[0])[::-1]
    one, other = (at + 1j * np.interp(at, np.maximum.accumulate(side.real), side.imag) for side in (first, second))
    return one, other


def mean_line(outline: Array, fractions: Array) -> Array:
    """The points half way between the sides, at `fractions` of the meridional chord."""
    return np.mean(sides(outline, fractions), axis=0)
