"""A file's points as closed sections and whole walls, each (n, 3) or (n, 2) of x [m], r [m] and theta."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from mfopt.errors import MfoptError
from mfopt.geometry.formats.contents import Contents, Points
from mfopt.geometry.importing.outline import distance_along, without_repeats
from mfopt.geometry.spanwise import Array

FEWEST_POINTS, MOST_SECTIONS = 8, 500
CASCADE_BLADES, CASCADE_SPAN = 2000, 4.0  # so many that the annulus is as good as straight; chords


@dataclass(frozen=True)
class Curves:
    """One row."""

    sections: list[Array]
    hub: Array
    casing: Array


def _scaled(curve: Points, units: float | None, axis: str | None) -> Array:
    """In metres, with the axial coordinate first. The axes are turned, never mirrored."""
    if not (units := curve.units or units):
        raise MfoptError("the file does not state its units: give --units m, cm, mm or in")
    if curve.cylindrical:
        return curve.values * [units, units, 1]
    if not axis:
        raise MfoptError("the file does not state its axis of rotation: give --axis x, y or z")
    return np.roll(curve.values, -"xyz".index(axis[-1]), axis=1) * units


def _cylindrical(points: Array) -> Array:
    x, y, z = points.T
    return np.column_stack([x, np.hypot(y, z), np.arctan2(z, y)])


def cartesian(points: Array) -> Array:
    """x, y, z of x, r, theta."""
    x, r, theta = points.T
    return np.column_stack([x, r * np.cos(theta), r * np.sin(theta)])


def _is_open(points: Array) -> bool:
    gap = np.linalg.norm(points[-1] - points[0])
    steps = np.diff(distance_along(points))
    return bool(gap > 0.2 * np.linalg.norm(np.ptp(points, axis=0)) and gap > 2 * steps.max(initial=0))


def _as_loop(points: Array) -> Array:
    """If the two sides both run from the same edge, turn the second round."""
    steps = np.linalg.norm(np.diff(points, axis=0), axis=1)
    jump = steps.argmax() + 1
    turned = np.vstack([points[:jump], points[: jump - 1 : -1]])
    lengths = [distance_along(np.vstack([each, each[:1]]))[-1] for each in (points, turned)]
    return turned if lengths[1] < lengths[0] - steps.max() else points


def _find_loop_end(points: Array) -> int | None:
    """Return the number of points in the first loop of `points`, if another loop over the same chord follows it."""
    distance, steps = np.linalg.norm(points - points[0], axis=1), np.diff(distance_along(points))
    chord, longest_step = np.maximum.accumulate(distance)[1:-1], np.maximum.accumulate(steps)[:-1]
    is_minimum = (distance[1:-1] < distance[:-2]) & (distance[1:-1] <= distance[2:])
    is_return = is_minimum & (distance[1:-1] < np.minimum(2 * longest_step, 0.3 * chord)) & (longest_step < chord / 2)
    for index in (np.flatnonzero(is_return) + 1)[:MOST_SECTIONS].tolist():
        if min(index + 1, len(points) - index) < FEWEST_POINTS:
            continue
        axes = np.linalg.svd(points[:index] - points[:index].mean(0), full_matrices=False)[2]
        first, second = (each @ axes[0] for each in (points[:index], points[index : 3 * index]))
        # A thin section that starts at mid-chord also passes near its first point, between its front and rear halves.
        if min(first.max(), second.max()) - max(first.min(), second.min()) > 0.6 * np.ptp(first):
            # The step to the next section is the one that leaves the loop's plane.
            arriving, leaving = np.abs(np.diff(points[index - 1 : index + 2], axis=0) @ axes[-1])
            return index if arriving > leaving else index + 1
    return None


def _split_at_jumps(points: Array) -> list[Array] | None:
    """Return the sections in `points`, if it holds several whose two sides all run from the same edge."""
    steps = np.diff(distance_along(points))
    jumps = np.flatnonzero(steps > 4 * np.quantile(steps, 0.8))
    if len(jumps) < 3 or len(jumps) % 2 == 0 or len(jumps) > 2 * MOST_SECTIONS:
        return None
    sides = np.split(points, jumps + 1)
    if any(2 * len(side) < FEWEST_POINTS or not _is_open(side) for side in sides):
        return None
    if min(np.linalg.norm(side[-1] - side[0]) for side in sides) < steps[jumps[::2]].max() / 4:
        return None
    return [np.vstack(pair) for pair in zip(sides[::2], sides[1::2], strict=True)]


def _split_sections(points: Array) -> list[Array]:
    """Return the sections of a block of points that nothing in the file divides."""
    sections: list[Array] = []
    while len(points) >= 2 * FEWEST_POINTS and len(sections) <= MOST_SECTIONS and (end := _find_loop_end(points)):
        sections.append(points[:end])
        points = points[end:]
    return sections + ((len(points) >= 2 * FEWEST_POINTS and _split_at_jumps(points)) or [points])


def _continues(before: Array, after: Array) -> bool:
    """Whether an empty line or a comment has cut one section into these two."""
    longest = max(np.diff(distance_along(each)).max(initial=0) for each in (before, after))
    if np.linalg.norm(after[0] - before[-1]) > 2 * longest:
        return False
    most = max(len(before), len(after))
    unfinished, partial = (len(each) < FEWEST_POINTS <= most or _is_open(each) for each in (before, after))
    closes = np.linalg.norm(after[-1] - before[0]) < np.linalg.norm(before[-1] - before[0])
    return unfinished or (partial and bool(closes))


def _mended(pieces: list[Array], sources: list[str]) -> tuple[list[Array], list[str]]:
    sections, firsts = pieces[:1], sources[:1]
    for piece, source in zip(pieces[1:], sources[1:], strict=True):
        if _continues(sections[-1], piece):
            sections[-1] = np.vstack([sections[-1], piece])
        else:
            sections.append(piece)
            firsts.append(source)
    return sections, firsts


def _loops(sections: list[Array], sources: list[str]) -> list[Array]:
    """Closed Cartesian sections, from loops or from pairs of sides."""
    if len(sections) <= MOST_SECTIONS:
        parts = [_split_sections(points) for points in sections]
        sources = [source for source, part in zip(sources, parts, strict=True) for _ in part]
        sections = [points for part in parts for points in part]
    if len(sections) > MOST_SECTIONS:
        raise MfoptError(f"there are {len(sections)} sections, and the limit is {MOST_SECTIONS}")
    sections, sources = _mended(sections, sources)
    loops = [_as_loop(points) if len(points) > 2 else points for points in sections]
    if len(loops) % 2 == 0 and all(map(_is_open, loops)):
        loops, sources = [_as_loop(np.vstack(pair)) for pair in zip(loops[::2], loops[1::2], strict=True)], sources[::2]
    for loop, source in zip(loops, sources, strict=True):
        line = source.rpartition(":")[2]
        if len(without_repeats(loop)) < FEWEST_POINTS:
            raise MfoptError(f"the section at line {line} has fewer than {FEWEST_POINTS} points")
        if _is_open(loop):
            raise MfoptError(f"the section at line {line} does not go all the way round the blade")
    return [without_repeats(loop) for loop in loops]


def _joined(pieces: list[Array]) -> Array:
    """One line from pieces in any order and direction; it runs as the first piece does."""
    line, *rest = pieces
    while rest:
        choices = list(product(range(len(rest)), (1, -1), (1, -1)))
        gaps = [np.linalg.norm(line[::end][-1] - rest[index][::step][0]) for index, step, end in choices]
        index, step, end = choices[int(np.argmin(gaps))]
        line = np.vstack([line[::end], rest.pop(index)[::step]])[::end]
    return without_repeats(line)


def _unwrapped(sections: list[Array]) -> list[Array]:
    """With no jump in theta, round a section or from one to the next."""
    result: list[Array] = []
    for x, r, theta in (each.T for each in sections):
        theta = np.unwrap(theta)
        turns = np.round((theta.mean() - (result[-1][:, 2].mean() if result else 0)) / (2 * np.pi))
        result.append(np.column_stack([x, r, theta - 2 * np.pi * turns]))
    return result


def _extruded(loop: Array, walls: list[Array] | None, pitch: float | None, blades: int | None) -> Curves:
    """One plane section, the same at every radius: between the walls, or as a linear cascade."""
    extent = np.ptp(loop, axis=0)
    if extent[1:].min() > 0.01 * extent.max() or extent[0] < 0.01 * extent.max():
        raise MfoptError("there is only one section, and it does not lie in a plane along the axis")
    x, across = loop[:, 0], loop[:, 1 + extent[1:].argmax()]
    if pitch:
        radius = (blades or CASCADE_BLADES) * pitch / (2 * np.pi)
        half = min(CASCADE_SPAN * np.linalg.norm(extent), radius / 2) / 2
        walls = [np.array([[x.min() - extent[0], r], [x.max() + extent[0], r]]) for r in (radius - half, radius + half)]
    if not walls:
        raise MfoptError("there is only one section: give --pitch for a linear cascade, or else --hub and --casing")
    radii = np.concatenate([np.interp(x, *wall[wall[:, 0].argsort()].T) for wall in walls])
    across = across - across.mean()
    return Curves(
        [np.column_stack([x, 0 * x + r, across / r]) for r in np.linspace(radii.min(), radii.max(), 7)], *walls
    )


def curves_of(contents: Contents) -> Curves:
    """The contents in metres about the x axis."""
    facts = contents.facts
    units = facts.units or contents.sections[0].units or contents.default_units

    def in_space(curve: Points) -> Array:
        points = _scaled(curve, units, facts.axis)
        return cartesian(points) if curve.cylindrical else points

    loops = _loops([in_space(each) for each in contents.sections], [each.source for each in contents.sections])
    pieces = contents.hub, contents.casing
    if max(map(len, pieces)) > MOST_SECTIONS:
        raise MfoptError(f"the hub or the casing has more than {MOST_SECTIONS} pieces")
    walls = [_joined([_cylindrical(in_space(piece))[:, :2] for piece in wall]) for wall in pieces if wall]
    if any(len(wall) < 2 for wall in walls):
        raise MfoptError("the hub and the casing each need two points or more")
    if len(loops) == 1:
        return _extruded(loops[0], walls if len(walls) == 2 else None, facts.pitch, facts.blades)
    if facts.pitch:
        raise MfoptError(f"--pitch is for a single section, and there are {len(loops)}")
    if missing := [flag for flag, wall in zip(("--hub", "--casing"), pieces, strict=True) if not wall]:
        raise MfoptError(f"the channel is missing: give {' and '.join(f'{flag} FILE' for flag in missing)}")
    return Curves(_unwrapped([_cylindrical(loop) for loop in loops]), *walls)
