"""Build the sheared H-grid around a blade surface. Its nodes move smoothly with the blade; its topology does not."""

from collections.abc import Callable

import numpy as np
import torch

from mfopt.cfd.cusp import outline
from mfopt.cfd.grid import Grid, find_fold
from mfopt.cfd.spacing import clustered, growing
from mfopt.geometry.channel import Channel
from mfopt.geometry.lattice import surface_in_passage
from mfopt.geometry.settings import Gap, Machine

UPSTREAM_SHARE, DOWNSTREAM_SHARE = 0.2, 0.25  # of the streamwise cells
# Spacing at an edge or a wall over the mean spacing, so that a finer grid refines everywhere alike.
LEADING_SPACING, TRAILING_SPACING, END_WALL_SPACING, BLADE_WALL_SPACING = 0.25, 0.35, 0.25, 0.2
CELLS_PER_GAP_CELL = 14  # spanwise
EDGE_SLOPE_RANGE = (0.05, 0.25)  # distances from an edge, over chord, between which the blade's direction is taken
PART_GAP_TAPER = 0.08  # of chord


def _streamwise_counts(cells: int) -> tuple[int, int, int]:
    """Cells ahead of, along and behind the blade. The edges fall on nodes that multigrid keeps."""
    multiple = 4 if cells >= 64 else 2
    ahead, behind = (multiple * round(share * cells / multiple) for share in (UPSTREAM_SHARE, DOWNSTREAM_SHARE))
    return ahead, cells - ahead - behind, behind


def _spans(cells: int, gaps: np.ndarray) -> tuple[np.ndarray, list[int]]:
    """Node spans with a node at the blade's end in each gap (hub, tip; fractions of span), and the cells in each."""
    counts = [
        min(max(round(cells / CELLS_PER_GAP_CELL), round(gap * cells / END_WALL_SPACING), 1), cells // 4) if gap else 0
        for gap in gaps
    ]
    inner = cells - sum(counts)
    first, last = (
        np.clip(gap / count * inner, END_WALL_SPACING / 2, 0.9) if count else END_WALL_SPACING
        for gap, count in zip(gaps, counts, strict=True)
    )
    hub, tip = (np.linspace(0, gap, count + 1)[:-1] for gap, count in zip(gaps, counts, strict=True))
    return np.concatenate([hub, gaps[0] + (1 - gaps.sum()) * clustered(inner, first, last), 1 - tip[::-1]]), counts


def _pinch(gap: Gap, distance: np.ndarray, taper: float, fractions: np.ndarray) -> np.ndarray:
    """The share of its thickness that the blade keeps, (fractions, spans), `distance` [m] short of its end."""
    start = fractions[np.abs(fractions - gap.start).argmin()]
    opened = np.clip((fractions - start) / PART_GAP_TAPER + 1, 0, 1)
    return 1 - opened[:, None] * np.clip(1 - distance / taper, 0, 1) ** 2


def _extend(u: np.ndarray, theta: np.ndarray, conformal: np.ndarray, fractions: np.ndarray, cells: int) -> np.ndarray:
    """u and theta, (2, cells), of the periodic line that leaves a mean line's last point for the end of the channel."""
    end = float(u[-1] > u[0])
    beyond = u[-1] + (end - u[-1]) * growing(cells, (u[-1] - u[-2]) / (end - u[-1]))[1:]
    stations = np.linspace(0, 1, len(conformal))
    along, distance = (np.interp(each, stations, conformal) for each in (u, beyond))
    near_edge = 1 - np.array(EDGE_SLOPE_RANGE)
    slope = np.diff(np.interp(near_edge, fractions, theta)) / np.diff(np.interp(near_edge, fractions, along))
    return np.stack([beyond, theta[-1] + slope * (distance - along[-1])])


def _prepare_grid(
    machine: Machine, channel: Channel, surface: np.ndarray, shape: tuple[int, int, int]
) -> tuple[Callable[[slice], np.ndarray], np.ndarray]:
    """Return a function that builds a streamwise slice of `Grid.nodes` from meridional arrays, and `Grid.solid`."""
    ahead, along, behind = _streamwise_counts(shape[0])
    fractions = clustered(along, LEADING_SPACING, TRAILING_SPACING)
    gaps = machine.blade.hub_gap, machine.blade.tip_gap
    height = float(channel.height(torch.tensor(machine.blade.position)))
    nominal_gaps = np.array([gap.height / height if gap else 0.0 for gap in gaps])
    spans, gap_cells = _spans(shape[1], nominal_gaps)

    points = surface_in_passage(channel, torch.tensor(surface))
    stations, sides = outline(channel, points, spans, fractions)
    u_blade, (upper, lower) = stations.T, sides.mT
    leading, trailing = u_blade[[0, -1]]
    middle, half = (upper + lower) / 2, (upper - lower) / 2

    solid = np.ones((along, shape[1]), dtype=bool)
    for gap, count, end in zip(gaps, gap_cells, (0, -1), strict=True):
        if gap:
            order = slice(None, None, -1 if end else 1)
            from_wall = np.abs(spans - spans[end]) * height
            radius = float(channel.meridional(torch.tensor(u_blade[along // 2, end]), torch.tensor(spans[end]))[1])
            kept = _pinch(gap, from_wall - from_wall[order][count], 2 * radius * half[:, end].max(), fractions)
            half = half * kept
            solid[:, order][:, :count] = kept[:-1, end, None] > 1e-9

    conformal = channel.distances(torch.from_numpy(spans))[1].numpy()
    lines = []
    for u_line, theta_line, table in zip(u_blade.T, middle.T, conformal, strict=True):
        before = _extend(u_line[::-1], theta_line[::-1], table, 1 - fractions[::-1], ahead)[:, ::-1]
        lines.append(np.hstack([before, [u_line, theta_line], _extend(u_line, theta_line, table, fractions, behind)]))
    u, middle = np.stack(lines, -1)
    half, solid = (np.pad(each, ((ahead, behind), (0, 0))) for each in (half, solid))

    # The gaps keep their height in metres where the channel narrows.
    local_gaps = nominal_gaps * height / channel.height(torch.from_numpy(u[:, [0, -1]])).numpy()
    hub_shift, tip_shift = (local_gaps - nominal_gaps).T
    weights = (
        np.interp(spans, [0, gap + 1e-12, 1], [0, 1, 0]) for gap in (nominal_gaps[0], 1 - nominal_gaps[1] - 2e-12)
    )
    span = spans + hub_shift[:, None] * next(weights) - tip_shift[:, None] * next(weights)

    # Cells crowd to the blade, and spread out again within a chord of it.
    chords_away = np.maximum(leading - u, u - trailing).clip(min=0) / (trailing - leading)
    crowding = np.exp(-((1.5 * chords_away) ** 2))[..., None]
    even = np.linspace(0, 1, shape[2] + 1)
    clustering = clustered(shape[2], BLADE_WALL_SPACING, BLADE_WALL_SPACING) - even
    meridional = channel.meridional(torch.from_numpy(u), torch.from_numpy(span)).numpy()

    def build_nodes(layers: slice) -> np.ndarray:
        pitchwise = even + crowding[layers] * clustering
        theta = (middle[layers] + half[layers])[..., None] + pitchwise * (machine.pitch - 2 * half[layers])[..., None]
        return np.concatenate([np.broadcast_to(meridional[layers, :, None], (*theta.shape, 2)), theta[..., None]], -1)

    return build_nodes, solid


def build_grid(machine: Machine, channel: Channel, surface: np.ndarray, shape: tuple[int, int, int]) -> Grid:
    """The grid of `shape` cells around `surface`, the (sections, loop_points, 3) points of a blade of `machine`."""
    build_nodes, solid = _prepare_grid(machine, channel, surface, shape)
    return Grid(build_nodes(slice(None)), solid)


def find_grid_fault(machine: Machine, channel: Channel, surface: np.ndarray, shape: tuple[int, int, int]) -> str | None:
    """Return `build_grid(...).fault()`, without holding the whole grid in memory."""
    return find_fold(_prepare_grid(machine, channel, surface, shape)[0], shape)
