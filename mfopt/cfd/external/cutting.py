"""A volume mesh or a point cloud as a flow field: `python -m mfopt.cfd.external.cutting SETTINGS`, in a job folder.

It is a process of its own, since a damaged file can crash VTK's readers.
"""

import logging
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pyvista as pv

from mfopt.cfd.conditions import Conditions
from mfopt.cfd.external.point_clouds import FACE_COUNT, compute_ring_edges, interpolate_plane
from mfopt.cfd.external.quantities import Unreadable
from mfopt.cfd.external.settings import FieldFile
from mfopt.cfd.external.state_arrays import read_state
from mfopt.cfd.grid import Grid, cartesian
from mfopt.cfd.mesh_files import MeshFileError, read_mesh
from mfopt.cfd.result import CONDITIONS, FIELD, GRID
from mfopt.cfd.stored_planes import load_planes
from mfopt.flow.field import FlowField, Plane, to_cartesian, to_cylindrical
from mfopt.flow.invalid_values import find_invalid_rows
from mfopt.flow.row import Row

logger = logging.getLogger(__name__)

INSET = 2e-4  # of the span: a mesh that ends on a plane is cut just inside it
AREA_TOLERANCE = 0.03
MOST_RINGS, MOST_POINTS = 40, 200_000
MAX_SHORTFALL = 0.05
"""How far from a plane points without cells may end, as a fraction of the passage's length, or else one cell."""


@dataclass(frozen=True)
class _Station:
    """An inlet or outlet: the surface that the line from `hub` to `casing`, each x and r, sweeps round the axis."""

    name: str
    hub: np.ndarray
    casing: np.ndarray
    blades: int
    max_distance: float
    """Of the nearest points of a field that has no cells there [m]."""

    @classmethod
    def from_grid(cls, grid: Grid, name: str, blades: int) -> Self:
        end = 0 if name == "inlet" else -1
        cell_lengths = np.linalg.norm(np.diff(grid.nodes[:, :, 0, :2], axis=0), axis=-1).mean(axis=1)
        max_distance = max(cell_lengths[end], MAX_SHORTFALL * cell_lengths.sum())
        return cls(name, grid.nodes[end, 0, 0, :2], grid.nodes[end, -1, 0, :2], blades, max_distance)

    def __str__(self) -> str:
        return f"the {self.name} plane (x = {self.hub[0]:.4g} m, r = {self.hub[1]:.4g} m at the hub)"

    @property
    def height(self) -> float:
        return float(np.linalg.norm(self.casing - self.hub))

    @property
    def axes(self) -> np.ndarray:
        """The unit vectors downstream and from hub to casing, as rows of x and r."""
        along = (self.casing - self.hub) / self.height
        return np.array([[along[1], -along[0]], along])

    def locate_points(self, points: np.ndarray) -> np.ndarray:
        """Return the (..., 2) distances of `points` from the plane and from the hub, as fractions of the span."""
        meridional = np.stack([points[..., 0], np.hypot(points[..., 1], points[..., 2])], -1)
        return (meridional - self.hub) @ self.axes.T / self.height

    def project_areas(self, areas: np.ndarray, points: np.ndarray) -> np.ndarray:
        """Return the downstream component of area vectors at `points`."""
        return np.stack(to_cylindrical(areas, points)[:2], -1) @ self.axes[0]

    def count_passages(self, normal_areas: np.ndarray) -> float:
        """Return how many passages faces of these areas cover."""
        return float(np.abs(normal_areas).sum() * self.blades / (np.pi * (self.hub[1] + self.casing[1]) * self.height))


def _cartesian(state: np.ndarray, points: np.ndarray) -> np.ndarray:
    theta = np.arctan2(points[:, 2], points[:, 1])
    return np.column_stack([state[:, :2], to_cartesian(state[:, 2], state[:, 3], state[:, 4], theta)])


def _as_rings(spans: np.ndarray, points: np.ndarray, areas: np.ndarray, state: np.ndarray) -> Plane:
    """Bands of span with about as many faces each. A shorter ring repeats its faces, which share their area."""
    spans = spans.round(4)
    count = min(MOST_RINGS, int(np.sqrt(len(spans) / 2)))
    band = np.searchsorted(np.quantile(spans, np.arange(1, count) / count), spans)
    rings = [np.flatnonzero(band == each) for each in np.unique(band)]
    faces = np.array([np.resize(ring, max(map(len, rings))) for ring in rings])
    return Plane(points[faces], areas[faces] / np.bincount(faces.ravel())[faces, None], state[faces])


def _cut(mesh: pv.DataSet, station: _Station) -> Plane | None:
    """Return one passage's share of `station`, or None if no cell of `mesh` reaches it."""
    mesh.point_data["distance"] = station.locate_points(np.asarray(mesh.points))[:, 0]
    cut = mesh.contour([INSET if station.name == "inlet" else -INSET], scalars="distance")
    if not cut.n_cells:
        return None
    faces = cut.triangulate().regular_faces
    corners = np.asarray(cut.points, float)[faces]
    state = np.asarray(cut["state"] if "state" in cut.cell_data else cut["state"][faces].mean(axis=1))
    points, areas = corners.mean(axis=1), np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]) / 2
    through, spans = station.project_areas(areas, points), station.locate_points(corners)[..., 1].mean(axis=1)
    kept = (np.abs(through) > 1e-14 * station.height**2) & (np.abs(spans - 0.5) < 0.55)
    if not kept.any():
        return None
    passages = station.count_passages(through[kept])
    whole = max(1, round(passages))
    if abs(passages / whole - 1) > AREA_TOLERANCE:
        raise Unreadable(f"it covers {passages:.2f} passages on {station}, not a whole number")
    areas *= np.sign(through)[:, None] / whole
    return _as_rings(spans[kept], points[kept], areas[kept], _cartesian(state, points)[kept])


def _interpolate(points: np.ndarray, state: np.ndarray, station: _Station) -> Plane:
    """Return `station` from the `state` at scattered `points`, whose velocity is in cylindrical components."""
    pitch = 2 * np.pi / station.blades
    coordinates = np.column_stack([station.locate_points(points), np.arctan2(points[:, 2], points[:, 1]) / pitch])
    pitch_length = pitch * (station.hub[1] + station.casing[1]) / 2 / station.height
    values = interpolate_plane(coordinates, state, pitch_length, station.max_distance / station.height, str(station))
    nodes = np.empty((1, len(edges := compute_ring_edges()), FACE_COUNT + 1, 3))
    nodes[..., :2] = station.hub + edges[:, None, None] * (station.casing - station.hub)
    nodes[..., 2] = np.linspace(0, pitch, FACE_COUNT + 1)
    sheet = Grid(nodes, np.zeros((0, 0), bool))
    centres, areas = sheet.face_centres(0)[0], sheet.face_areas(0)[0]
    areas, centres = to_cartesian(areas[..., 0], areas[..., 1], 0.0, centres[..., 2]), cartesian(centres)
    return Plane(centres, areas, _cartesian(values.reshape(-1, 5), centres.reshape(-1, 3)).reshape(values.shape))


def _check_stored_plane(plane: Plane, station: _Station, area_tolerance: float) -> bool:
    """Return whether a plane that mfopt saved lies on `station`. Raise if it is of another blade count or annulus."""
    if not np.abs(station.locate_points(plane.points)[..., 0]).max() < 0.01:
        return False
    passages = station.count_passages(station.project_areas(plane.areas, plane.points))
    if abs(passages - 1) > area_tolerance:
        raise Unreadable(
            f"it covers {passages:.2f} passages on {station}; its blade count or annulus is not the case's"
        )
    return True


def _find_planes(mesh: pv.DataSet, points: np.ndarray, state: np.ndarray, stations: list[_Station]) -> list[Plane]:
    """Cut the cells of `mesh`, which holds the array `state`. Interpolate where it has none on a plane."""
    has_cells = mesh.max_cell_dimensionality == 3
    is_valid = np.isfinite(state).all(axis=1)
    return [
        (has_cells and _cut(mesh, station)) or _interpolate(points[is_valid], state[is_valid], station)
        for station in stations
    ]


def read_field(path: Path, settings: FieldFile, grid: Grid, row: Row, drop_invalid: bool = False) -> FlowField:
    """The flow in a file, on the inlet and outlet planes of `grid`. It may span any whole number of passages.

    Non-finite and sentinel values raise Unreadable. `drop_invalid` leaves their points out, except on a plane.
    """
    try:
        source = read_mesh(
            path, array_names=[settings.pressure, settings.temperature or settings.density, *settings.velocity]
        )
    except MeshFileError as error:
        raise Unreadable(error.cause) from None
    if source.max_cell_dimensionality in (1, 2):
        raise Unreadable("it holds no volume cells")
    mesh, points, state, in_cells = read_state(source, settings, row)
    if (is_invalid := np.isnan(state).any(axis=1)).any():
        cause = (
            f"{is_invalid.sum()} of its {len(points)} points have values that are not finite, or sentinels such as 1e20"
        )
        if not drop_invalid or is_invalid.all():
            raise Unreadable(cause)
        logger.warning("%s: %s; they are left out", path, cause)

    stations = [_Station.from_grid(grid, name, row.blades) for name in ("inlet", "outlet")]
    stored = load_planes(source, points, state)
    # The planes of a structured field are exact, so one blade more or less shows.
    area_tolerance = 0.5 / row.blades if isinstance(source, pv.StructuredGrid) else AREA_TOLERANCE
    if stored and all(_check_stored_plane(*pair, area_tolerance) for pair in zip(stored, stations, strict=True)):
        inlet, outlet = stored
    else:
        with np.errstate(invalid="ignore"):  # On the axis.
            cylindrical = np.column_stack([state[:, :2], *np.nan_to_num(to_cylindrical(state[:, 2:], points))])
        (mesh.cell_data if in_cells else mesh.point_data)["state"] = cylindrical
        stored, (inlet, outlet) = None, _find_planes(mesh, points, cylindrical, stations)
    for station, plane in zip(stations, (inlet, outlet), strict=True):
        if find_invalid_rows(plane.state.reshape(-1, 5)).any():
            raise Unreadable(f"it has values that are not finite, or sentinels such as 1e20, on {station}")

    if stored and isinstance(source, pv.StructuredGrid) and not is_invalid.any():  # The proxy keeps mfopt's own cells.
        points, state = (each.reshape(*source.dimensions, -1, order="F") for each in (points, state))
        return FlowField(points, state, inlet, outlet)
    max_count = len(points) if stored else MOST_POINTS
    chosen = np.sort(np.random.default_rng(0).permutation(np.flatnonzero(~is_invalid))[:max_count])
    return FlowField(points[chosen], state[chosen], inlet, outlet)


def main(settings_json: str) -> None:
    """Write `FIELD`, or print why not."""
    settings, row = FieldFile.model_validate_json(settings_json), Conditions.load(Path(CONDITIONS)).row
    try:
        read_field(Path(settings.file), settings, Grid.load(Path(GRID)), row).save(Path(FIELD))
    except Unreadable as error:
        print(" ".join(str(error).split()))
        sys.exit(1)


if __name__ == "__main__":
    main(*sys.argv[1:])
