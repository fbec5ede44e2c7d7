"""The stretch of hub and casing that belongs to one row."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.interpolate import PchipInterpolator
from scipy.spatial import KDTree

from mfopt.geometry.importing.curves import Curves
from mfopt.geometry.importing.outline import distance_along, without_repeats
from mfopt.geometry.spanwise import Array
from mfopt.geometry.walls import find_cross_sections

# Room between the blade and an end of the channel, in meridional chords or in three spans, whichever is less.
LEAST_ROOM, MOST_ROOM, MOST_SKEW = 0.3, 2.5, 1.0
ADDED_ROOM, TRIMMED_ROOM = 0.75, {"inlet": 1.0, "outlet": 1.5}
LEAST_RADIUS = 0.4  # of the radius at the blade's edge
MAX_RADIAL_ROOM = 0.12  # of the radius at the blade's edge; in a longer duct, strong swirl separates from the walls
MAX_PLANE_TILT = np.radians(35)  # between an end plane's normal and the duct
MAX_TURNING = np.radians(10)  # over one span of a straight duct
SAMPLES, FEW_POINTS, MOST_POINTS, TOLERANCE = 4000, 20, 80, 1e-4  # the last of the span


@dataclass(frozen=True)
class Wall:
    """A wall as many points, run straight on at both ends. Positions are lengths along it."""

    line: Array
    """(n, 2) x and r."""
    along: Array
    """The position of each point."""
    given: tuple[float, float]
    """Where the file's curve starts and ends."""
    blade: tuple[float, float]
    """Where the nearest section starts and ends."""

    @classmethod
    def of(cls, points: Array, sections: list[Array]) -> Self:
        """The wall through (n, 2) `points`, with the curve that a `Channel` draws."""
        knots = distance_along(points)
        dense = PchipInterpolator(knots, points)(np.union1d(np.linspace(0, knots[-1], SAMPLES), knots))
        reach = np.linspace(0, 4 * np.ptp(np.vstack(sections)[:, :2], axis=0).max(), SAMPLES // 2)[1:, None]
        before, after = (
            end + reach * (end - inner) / np.linalg.norm(end - inner) for end, inner in (points[:2], points[:-3:-1])
        )
        line = np.vstack([before[::-1], dense, after])
        along, tree = distance_along(line), KDTree(line)
        _, nearest = min((tree.query(each[:, :2]) for each in sections), key=lambda found: found[0].mean())
        return cls(
            line, along, (along[len(reach)], along[-len(reach) - 1]), (along[nearest.min()], along[nearest.max()])
        )

    def at(self, position: float | Array) -> Array:
        """(..., 2) x and r."""
        return np.stack([np.interp(position, self.along, each) for each in self.line.T], -1)

    def backwards(self) -> "Wall":
        """The same wall from its other end; each position changes its sign."""
        return Wall(
            self.line[::-1], -self.along[::-1], (-self.given[1], -self.given[0]), (-self.blade[1], -self.blade[0])
        )


def _cut_by_plane(walls: list[Wall], heading: Array, level: float, reach: Array) -> list[float] | None:
    """Where each wall meets the plane at `level` along `heading`, within `reach` of the blade. None in a bend."""
    positions, tilts = [], []
    for wall, length in zip(walls, reach, strict=True):
        beyond = wall.blade[1] + np.linspace(0, length, 500)
        advance = np.maximum.accumulate(wall.at(beyond) @ heading)
        positions.append(float(np.interp(level, advance, beyond)))
        step = wall.at(positions[-1]) - wall.at(positions[-1] - length / 100)
        tilts.append(np.angle(complex(*step) / complex(*heading)))
        if advance[-1] < level and not np.allclose(advance[-1], level, rtol=0, atol=length / 10):
            return None
    return positions if abs(np.mean(tilts)) <= MAX_PLANE_TILT else None


def _cut_by_cross_section(walls: list[Wall], room: float, unit: float) -> list[float]:
    """Where each wall meets the cross-section of straight duct that is nearest to `room` [m] beyond the blade.

    The boundary conditions assume straight streamlines, so the section lies before or after a bend if possible.
    """
    distances = np.linspace(0, 2 * MOST_ROOM * unit, 1000)
    indices = find_cross_sections(*(wall.at(wall.blade[1] + distances) for wall in walls))
    indices = indices[:, (indices < len(distances) - 2).all(0)]
    offsets = indices * distances[1]
    hub, casing = (wall.at(wall.blade[1] + offset) for wall, offset in zip(walls, offsets, strict=True))
    along, width = distance_along((hub + casing) / 2), np.linalg.norm(casing - hub, axis=1)
    direction = np.unwrap(np.angle((casing - hub) @ [1, 1j]))
    turning = np.interp(along + width / 2, along, direction) - np.interp(along - width / 2, along, direction)
    usable = (offsets.min(0) >= min(room, LEAST_ROOM * unit)) & (along <= MOST_ROOM * unit)
    straight = usable & (np.abs(turning) <= MAX_TURNING)
    candidates = next((mask for mask in (straight, usable) if mask.any()), True)
    index = np.where(candidates, np.abs(along - room), np.inf).argmin()
    return [float(wall.blade[1] + offset[index]) for wall, offset in zip(walls, offsets, strict=True)]


def _last_positions(
    walls: list[Wall], blade: Array, trimmed_room: float, is_rotor: bool, short_ducts: bool
) -> tuple[list[float], str | None]:
    """Where each wall should end, and what was done to it, if anything."""
    edges = np.array([wall.at(wall.blade[1]) for wall in walls])
    chord = np.mean([wall.blade[1] - wall.blade[0] for wall in walls])
    unit = float(min(chord, 3 * np.linalg.norm(edges[1] - edges[0])))
    heading = np.sum([wall.at(wall.blade[1] + unit / 2) for wall in walls] - edges, axis=0)
    heading /= np.linalg.norm(heading)
    if np.abs(heading).max() > np.cos(MAX_PLANE_TILT):  # the plane is then one of constant x or r
        heading = np.sign(heading) * (np.abs(heading) == np.abs(heading).max())
    furthest = (blade @ heading).max()
    overhangs = (furthest - edges @ heading).clip(min=0)
    given = [wall.given[1] for wall in walls]
    rooms = (np.subtract(given, [wall.blade[1] for wall in walls]) - overhangs) / unit
    near_axis = np.mean([wall.at(wall.given[1])[1] for wall in walls]) < LEAST_RADIUS * edges[:, 1].mean()
    # The flow in a radial duct swirls, except on the inner side of a rotor.
    swirls = heading[1] > 0.5 or (heading[1] < -0.5 and not is_rotor)
    max_room = MAX_RADIAL_ROOM * edges[:, 1].mean() if swirls else np.inf
    is_usable = rooms.min() >= min(LEAST_ROOM, max_room / unit) and np.ptp(rooms) <= MOST_SKEW and not near_axis
    if is_usable and rooms.max() <= min(MOST_ROOM, max_room / unit if short_ducts else np.inf):
        return given, None

    room = min(max_room, unit * (ADDED_ROOM if rooms.min() < LEAST_ROOM else min(rooms.min(), trimmed_room)))
    if heading[1] < -0.5:
        room = min(room, (1 - LEAST_RADIUS) * edges[:, 1].min())
    positions = _cut_by_plane(walls, heading, furthest + room, 1.5 * (room + overhangs))
    positions = positions or _cut_by_cross_section(walls, room, unit)
    return positions, "extended" if max(np.subtract(positions, given)) > 0.01 * unit else "trimmed"


def _thinned(line: Array, tolerance: float) -> Array:
    """Few of a line's points, through which a `Channel` draws the same curve."""
    along, tangent = distance_along(line), np.gradient(line, axis=0)
    normal = tangent[:, ::-1] * [1, -1] / np.linalg.norm(tangent, axis=1, keepdims=True)
    kept = [0, len(line) - 1]
    while len(kept) < MOST_POINTS:
        knots = distance_along(line[kept])
        drawn = PchipInterpolator(knots, line[kept])(np.interp(along, along[kept], knots))
        miss = np.abs(((drawn - line) * normal).sum(1))
        if miss.max() <= tolerance:
            break
        kept = sorted([*kept, int(miss.argmax())])
    return line[kept]


def row_walls(
    curves: Curves, keep_ends: bool, is_rotor: bool = False, short_ducts: bool = False
) -> tuple[list[list[tuple[float, float]]], dict[str, str]]:
    """The hub and the casing for a case, and what was done at the inlet and at the outlet."""
    walls = [Wall.of(points, curves.sections) for points in (curves.hub, curves.casing)]
    starts, ends = np.array([wall.given for wall in walls]).T.tolist()
    changes = {}
    if not keep_ends:
        blade = np.vstack(curves.sections)[:, :2]
        ends, outlet = _last_positions(walls, blade, TRIMMED_ROOM["outlet"], is_rotor, short_ducts)
        starts, inlet = _last_positions(
            [wall.backwards() for wall in walls], blade, TRIMMED_ROOM["inlet"], is_rotor, short_ducts
        )
        starts = [-start for start in starts]
        changes = {end: change for end, change in (("inlet", inlet), ("outlet", outlet)) if change}

    span = min(np.linalg.norm(walls[1].at(walls[1].blade[end]) - walls[0].at(walls[0].blade[end])) for end in (0, 1))
    digits = 1 - int(np.floor(np.log10(TOLERANCE * span)))
    lines = [
        wall.at(np.linspace(start, end, SAMPLES // 2)) for wall, start, end in zip(walls, starts, ends, strict=True)
    ]
    # The floor must not close an axial duct ahead of a radial row.
    edge_radius = min(wall.at(np.array(wall.blade))[:, 1].min() for wall in walls)
    floor = LEAST_RADIUS * min(edge_radius, max(line[:, 1].min() for line in lines)) * (1 - 1e-3)
    result = []
    for line, given in zip(lines, (curves.hub, curves.casing), strict=True):
        if line[:, 1].min() < floor and not keep_ends:
            line[:, 1], changes["axis"] = line[:, 1].clip(min=floor), f"held at r = {floor:.4g} m"
        points = _thinned(without_repeats(line), TOLERANCE * span) if changes or len(given) > FEW_POINTS else given
        result.append([(x, r) for x, r in (without_repeats(points.round(digits)) + 0.0).tolist()])
    return result, changes
