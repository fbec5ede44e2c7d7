"""Turn a grid into the solver's flat arrays, on every multigrid level."""

from dataclasses import dataclass

import numpy as np

from mfopt.cfd.conditions import Conditions
from mfopt.cfd.embedded import layout
from mfopt.cfd.embedded.layout import GHOSTS, KARMAN, LANES, Block, Mesh, zeros
from mfopt.cfd.embedded.scales import Scales
from mfopt.cfd.grid import Grid, across, averaged

# The longest mixing length, over the pitch or the span if that is less. End-wall layers are thicker than a blade's.
BLADE_MIXING_LIMIT, END_WALL_MIXING_LIMIT = 0.015, 0.04
END_WALL_LAYER = 0.2  # of the span
DUCT_MIXING_LIMIT = 0.07
"""An impeller's passage is a long duct, whose wall layers have met: Nikuradse's 0.14 of half the width."""
OUTLET_STIRRING = 0.3
"""Added by an impeller's outlet. Its nearly tangential wakes would never be steady, and are mixed out in any case."""
MOST_LEVELS, FEWEST_CELLS = 4, (8, 2, 3)
MIN_RING_SPEED = 0.05  # of a liquid's mean inlet speed, where the total pressure deficit exceeds the dynamic pressure
BISECTION_STEPS = 50


@dataclass(frozen=True)
class Level:
    """The geometry of one level in scaled units, on (i, j, k) arrays."""

    grid: Grid
    areas: list[np.ndarray]
    volumes: np.ndarray
    impeller: bool

    def coarsened(self) -> "Level | None":
        """The next level, whose areas and volumes are sums of this one's; None where too few cells would remain."""
        starts = [
            np.arange(0, count - 1, 2) if count >= 2 * fewest else np.arange(count)
            for count, fewest in zip(self.grid.shape, FEWEST_CELLS, strict=True)
        ]
        if len(starts[0]) == self.grid.shape[0]:
            return None
        kept = [np.append(each, count) for each, count in zip(starts, self.grid.shape, strict=True)]
        solid = np.logical_or.reduceat(np.logical_or.reduceat(self.grid.solid, starts[0], 0), starts[1], 1)
        grid = Grid(self.grid.nodes[np.ix_(*kept)], solid)

        def summed(values: np.ndarray, axes: tuple[int, ...]) -> np.ndarray:
            for axis in axes:
                values = np.add.reduceat(values, starts[axis], axis)
            return values

        areas = []
        for axis in range(3):
            # Tangential areas add up as moments, which is what must cancel over a cell.
            fine = self.areas[axis].take(kept[axis], axis)
            fine[..., 2] *= self.grid.face_centres(axis).take(kept[axis], axis)[..., 1]
            areas.append(summed(fine, across(axis)))
            areas[-1][..., 2] /= grid.face_centres(axis)[..., 1]
        return Level(grid, areas, summed(self.volumes, (0, 1, 2)), self.impeller)

    def widths(self, axis: int) -> np.ndarray:
        """Each cell's extent normal to its faces along `axis`."""
        return self.volumes / np.linalg.norm(averaged(self.areas[axis], (axis,)), axis=-1)

    def mixing_lengths(self) -> np.ndarray:
        """Karman's constant times the distance to the nearest wall, easing into its limit; and that limit."""

        def to_ends(axis: int) -> tuple[np.ndarray, np.ndarray]:
            widths = self.widths(axis)
            from_low = widths.cumsum(axis) - widths / 2
            return np.minimum(from_low, widths.sum(axis, keepdims=True) - from_low), from_low

        (to_end_wall, up), (to_seam, _) = to_ends(1), to_ends(2)
        # Off the blade, the distance to the periodic seam is joined by that along the seam to the blade's outline.
        seam = self.grid.centres().mean(axis=2)
        steps = np.diff(seam, axis=0, prepend=seam[:1])
        along = np.sqrt(steps[..., 0] ** 2 + steps[..., 1] ** 2 + (seam[..., 1] * steps[..., 2]) ** 2).cumsum(0)
        off_blade = np.minimum(
            *(_to_solid(self.grid.solid, place, axis) for axis, place in ((0, along), (1, up.mean(axis=2))))
        )
        distance = np.minimum(to_end_wall, np.hypot(to_seam, off_blade[..., None]))
        nodes = self.grid.nodes
        pitch = self.grid.centres()[..., 1] * (nodes[0, 0, -1, 2] - nodes[0, 0, 0, 2])
        span = averaged(np.linalg.norm(nodes[:, -1:, :1, :2] - nodes[:, :1, :1, :2], axis=-1), (0,))
        near_end_wall = np.exp(-((to_end_wall / (END_WALL_LAYER * span)) ** 2))
        share = BLADE_MIXING_LIMIT + (END_WALL_MIXING_LIMIT - BLADE_MIXING_LIMIT) * near_end_wall
        width = np.minimum(pitch, span)
        limit = (DUCT_MIXING_LIMIT if self.impeller else share) * width
        lengths = limit * np.tanh(KARMAN * distance / limit)
        if self.impeller:
            behind = (along - along[self.grid.edges[1] - 1]).clip(min=0)
            lengths += OUTLET_STIRRING * width * (behind / (behind[-1] + 1e-30))[..., None]
        return np.stack([lengths, limit])


def _to_solid(solid: np.ndarray, place: np.ndarray, axis: int) -> np.ndarray:
    """The distance along `axis` to the nearest solid entry, given each entry's rising `place`."""
    behind = np.maximum.accumulate(np.where(solid, place, -np.inf), axis)
    ahead = np.flip(np.minimum.accumulate(np.flip(np.where(solid, place, np.inf), axis), axis), axis)
    return np.minimum(place - behind, ahead - place)


def view(array: np.ndarray, block: Block, faces_along: int | None = None, ghosts: int = 0) -> np.ndarray:
    """A block's cells or faces in a flat (..., index) array, as a (..., i, j, k) view."""
    start = block.first - GHOSTS * (1 + block.row + block.plane)
    padded = array[..., start : start + block.plane * (block.nj + 2 * GHOSTS)]
    padded = np.moveaxis(padded.reshape(*array.shape[:-1], block.nj + 2 * GHOSTS, -1, block.row), -1, -3)
    counts = [count + (axis == faces_along) for axis, count in enumerate((block.ni, block.nj, block.nk))]
    i, j, k = (slice(GHOSTS - ghosts, GHOSTS + count + ghosts) for count in counts)
    return padded[..., i, j, k]


def _on_faces(values: np.ndarray, axis: int) -> np.ndarray:
    """Cell values averaged to faces; periodic across the pitch."""
    widths = [(int(axis == each),) * 2 for each in range(3)]
    return averaged(np.pad(values, widths, "wrap" if axis == layout.PITCHWISE else "edge"), (axis,))


def _fill(level: Level, block: Block, faces: np.ndarray, cells: np.ndarray) -> None:
    grid = level.grid
    for axis in range(3):
        rows = view(faces[axis], block, axis)
        rows[:3] = np.moveaxis(level.areas[axis], -1, 0)
        rows[layout.FACE_RADIUS] = grid.face_centres(axis)[..., 1]
        rows[layout.OPEN] = rows[layout.INNER] = 1
        for row in (layout.OPEN, layout.INNER)[axis == layout.STREAMWISE :]:
            np.moveaxis(rows[row], axis, 0)[[0, -1]] = ~grid.solid if axis == layout.PITCHWISE else 0
        rows[layout.REACH] = rows[layout.INNER] * (level.areas[axis] ** 2).sum(-1) / _on_faces(level.volumes, axis)
        # From the rounded areas, so that uniform pressure pushes no cell outwards.
        view(cells[layout.HOOP], block)[...] += np.diff(rows[layout.AREA_R].astype(float), axis=axis)
    view(cells[layout.MIXING_LENGTH :], block)[...] = level.mixing_lengths()
    view(cells[layout.VOLUME], block)[...] = level.volumes
    view(cells[layout.INVERSE_RADIUS], block, ghosts=GHOSTS)[...] = 1 / np.pad(grid.centres()[..., 1], GHOSTS, "edge")


def _walls(level: Level, indices: np.ndarray, omega: float) -> np.ndarray:
    """(4, wall faces): the rows of `Mesh.walls`, then the index of the cell.

    Outside an impeller they have no friction, since the pump's loss model counts what happens there.
    """
    parts = []
    for end, turning in zip((0, -1), level.grid.turning_walls(), strict=True):
        rough = turning[:, None] | (not level.impeller)
        for axis, speed, chosen in ((1, omega * turning[:, None], rough), (2, omega, level.grid.solid)):
            area = np.linalg.norm(level.areas[axis].take(end, axis), axis=-1)
            columns = np.broadcast_arrays(area, level.widths(axis).take(end, axis) / 2, speed, indices.take(end, axis))
            parts.append(np.array(columns)[:, np.broadcast_to(chosen, area.shape)])
    return np.hstack(parts)


def _compute_liquid_speeds(
    radius: np.ndarray, total_pressure: np.ndarray, swirl_sine: np.ndarray, open_areas: np.ndarray, flow: float
) -> np.ndarray:
    """Return the scaled speed of each inlet ring that passes `flow` in simple radial equilibrium.

    With dp/dr = V_theta^2 / r, the kinetic energy K obeys dK = d(total_pressure) - 2 K swirl_sine^2 dr / r.
    """
    squared_sine = (swirl_sine[1:] ** 2 + swirl_sine[:-1] ** 2) / 2
    decay = np.exp(-2 * np.append(0, (squared_sine * np.diff(np.log(radius))).cumsum()))
    offset = np.append(0, (np.diff(total_pressure) / np.sqrt(decay[1:] * decay[:-1])).cumsum())
    mean_speed = flow / open_areas.sum()
    low, high = -offset.max(), mean_speed**2 / (2 * decay.min()) - offset.min()
    for _ in range(BISECTION_STEPS):
        level = (low + high) / 2
        speeds = np.sqrt(np.maximum(2 * decay * (level + offset), (MIN_RING_SPEED * mean_speed) ** 2))
        low, high = (level, high) if speeds @ open_areas < flow else (low, level)
    return speeds


def _rings(grid: Grid, conditions: Conditions, scales: Scales) -> np.ndarray:
    """The inlet's rows of `Mesh.rings`, and one more column that closes the level. Flow enters along the grid lines."""
    inlet, next_plane = grid.face_centres(0)[:2, :, 0, :2]
    hub, casing = grid.nodes[0, [0, -1], 0, :2]
    pressure, temperature, swirl = conditions.inlet(np.linalg.norm(inlet - hub, axis=-1) / np.linalg.norm(casing - hub))
    direction = (next_plane - inlet).T / np.linalg.norm(next_plane - inlet, axis=-1) * np.cos(np.radians(swirl))
    rows = [pressure / scales.pressure, temperature / scales.temperature, *direction, np.sin(np.radians(swirl))]
    open_areas = grid.face_areas(0)[0, ..., :2].sum(axis=1) * direction.T
    unit_flow = conditions.row.blades * scales.mass_flow
    if conditions.row.is_liquid_row:
        flow = conditions.target / unit_flow
        rows.append(_compute_liquid_speeds(inlet[:, 1], rows[0], rows[-1], open_areas.sum(axis=1), flow))
    else:
        rows.append(np.full(len(inlet), conditions.target / (unit_flow * open_areas.sum())))
    return np.pad(rows, ((0, 0), (0, 1)))


def build_rings(inlets: list[Grid], conditions: Conditions, scales: Scales) -> np.ndarray:
    """Return `Mesh.rings` for the `inlets` of `build_mesh`. For a liquid, `conditions.target` is the mass flow."""
    return np.ascontiguousarray(np.hstack([_rings(inlet, conditions, scales) for inlet in inlets]), np.float32)


def build_mesh(grid: Grid, conditions: Conditions, scales: Scales) -> tuple[Mesh, list[Grid]]:
    """All levels of `grid`, and the first layer of cells of each in scaled units."""
    scaled = Grid(grid.nodes / [scales.length, scales.length, 1], grid.solid)
    levels = [
        Level(scaled, [scaled.face_areas(axis) for axis in range(3)], scaled.volumes(), conditions.row.kind == "pump")
    ]
    while len(levels) < MOST_LEVELS and (coarser := levels[-1].coarsened()):
        levels.append(coarser)

    blocks, size, ring = [], LANES - GHOSTS, 0
    for level in levels:
        ni, nj, nk = level.grid.shape
        row = ni + 2 * GHOSTS + -(ni + 2 * GHOSTS) % LANES
        plane = row * (nk + 2 * GHOSTS)
        blocks.append(Block(size + GHOSTS * (1 + row + plane), ni, nj, nk, row, plane, ring))
        size, ring = size + plane * (nj + 2 * GHOSTS), ring + nj + 1
    # Rows a whole number of pages apart would compete for the same cache sets.
    size += -size % 1024 + 1024 + 48

    faces, cells = zeros(3, 7, size), zeros(5, size)
    faces[:, layout.FACE_RADIUS] = cells[layout.VOLUME] = cells[layout.INVERSE_RADIUS] = 1
    parts = []
    for level, block in zip(levels, blocks, strict=True):
        _fill(level, block, faces, cells)
        parts.append(_walls(level, view(np.arange(size), block), conditions.row.omega * scales.time))
    walls = np.hstack(parts)
    walls = walls[:, walls[-1].argsort(kind="stable")]
    plane_starts = np.concatenate([block.first + block.plane * np.arange(block.nj + 1) for block in blocks])
    inlets = [Grid(level.grid.nodes[:2].copy(), level.grid.solid[:1]) for level in levels]
    mesh = Mesh(
        blocks=np.array(blocks, np.int64),
        faces=faces,
        cells=cells,
        walls=np.ascontiguousarray(walls[:-1], np.float32),
        wall_cells=walls[-1].astype(np.uint64),
        first_walls=np.searchsorted(walls[-1], plane_starts).astype(np.uint64),
        rings=build_rings(inlets, conditions, scales),
    )
    return mesh, inlets
