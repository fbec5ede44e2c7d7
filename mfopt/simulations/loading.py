"""Read simulations, one at a time."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile

import numpy as np
import pyvista as pv

from mfopt.cfd.external.cutting import read_field
from mfopt.cfd.external.quantities import Unreadable
from mfopt.cfd.external.settings import FieldFile
from mfopt.cfd.grid import Grid
from mfopt.errors import MfoptError
from mfopt.flow.field import FlowField
from mfopt.flow.row import Row
from mfopt.proxy.cloud.simulation import PRIMITIVES, Blade, Simulation
from mfopt.simulations import meshes
from mfopt.simulations.listing import Entry
from mfopt.simulations.settings import Reading
from mfopt.simulations.setup import Operation, Setup

MOST_ROWS = 1_000_000


@dataclass(frozen=True)
class Surface:
    """A blade, in the form that each proxy takes."""

    mesh: pv.PolyData
    sections: np.ndarray | None = None
    """Its (sections, loop_points, 3) points, if it is one of mfopt's own."""

    @property
    def exact(self) -> pv.PolyData | np.ndarray:
        return self.mesh if self.sections is None else self.sections

    def at(self, operation: Operation) -> Blade:
        return Blade(np.array(self.mesh.points, float), self.mesh.regular_faces.astype(np.int32), operation.numbers)


@dataclass(frozen=True)
class Loaded:
    """One simulation in memory."""

    entry: Entry
    surface: Surface
    table: meshes.Table
    flow: FlowField | None
    """With its inlet and outlet planes, if there is a case."""

    @property
    def digest(self) -> str:
        """Of its values, by which it is known under any name and in any folder."""
        return hashlib.sha256(self.table.values.astype("f4").tobytes()).hexdigest()[:16]

    @property
    def identity(self) -> str:
        """What a proxy lists as trained on."""
        return self.entry.name if self.entry.is_run else f"{self.entry.name}#{self.digest}"

    def is_among(self, identities: Iterable[str]) -> bool:
        ending = f"#{self.digest}"
        return any(each == self.entry.name or each.endswith(ending) for each in identities)


def to_case_frame(points: np.ndarray, file: FieldFile) -> np.ndarray:
    """A file's points in metres, with x as the machine axis."""
    return np.roll(np.asarray(points, float), -"xyz".index(file.axis), axis=1) * file.scale


def load_surface(path: Path, file: FieldFile) -> Surface:
    """In the case's frame. A job's surface is there already."""
    mesh = meshes.read_surface(path)
    if path.suffix == ".npy":
        return Surface(mesh, np.load(path))
    mesh.points = to_case_frame(mesh.points, file)
    return Surface(mesh)


def _with_arrays(file: FieldFile, arrays: Sequence[str]) -> FieldFile:
    if len(arrays) not in (0, 3, 5):
        raise MfoptError("with a case, --arrays names density, pressure, and the velocity or its three components")
    named = {"density": arrays[0], "pressure": arrays[1], "velocity": tuple(arrays[2:])} if arrays else {}
    return file.model_copy(update=named)


def _load_flow(path: Path, file: FieldFile, grid: Grid, row: Row) -> FlowField:
    if path.suffix == ".npz":  # A job's field is in the case's frame and units.
        file = FieldFile(file="field")
    try:
        return read_field(path, file, grid, row, drop_invalid=True)
    except Unreadable as error:
        raise MfoptError(f"{path}: {str(error).replace('under solver.field', 'with --arrays')}") from None


def load_each(entries: Sequence[Entry], setup: Setup | None, reading: Reading) -> Iterator[Loaded]:
    """With a case, fields become rho, p and V in its frame. Without one, all must have the arrays of the first."""
    if setup is None and reading.file != Reading().file:
        raise MfoptError("--read needs a case; without one, files are taken as they are")
    grid, first = setup and setup.grid(setup.baseline(), 0), None
    for entry in entries:
        surface, flow = load_surface(entry.surface, reading.file), None
        if grid and entry.operation.conditions:
            file = _with_arrays(reading.file, reading.arrays)
            flow = _load_flow(entry.field, file, grid, entry.operation.conditions.row)
            table = meshes.Table(flow.points.reshape(-1, 3), flow.state.reshape(-1, 5), PRIMITIVES)
        else:
            table = meshes.read_table(entry.field, list(first or reading.arrays))
        if table.arrays != (first := first or table.arrays):
            raise MfoptError(f"{entry.field}: its arrays have the columns {table.arrays}, and the others' have {first}")
        yield Loaded(entry, surface, table, flow)


@contextmanager
def on_disk(loaded: Iterable[Loaded], folder: Path) -> Iterator[tuple[list[Simulation], dict[str, int]]]:
    """The simulations, mapped from one nameless file in `folder`, and the columns of their arrays."""
    with TemporaryFile(dir=folder) as file:
        listed, ends, arrays = [], [], {}
        for each in loaded:
            chosen = np.sort(np.random.default_rng(0).permutation(len(each.table.points))[:MOST_ROWS])
            file.write(np.hstack([each.table.points[chosen], each.table.values[chosen]], dtype="f4").tobytes())
            listed.append((each.identity, each.surface.at(each.entry.operation)))
            ends.append(len(chosen))
            arrays = each.table.arrays
        file.flush()
        rows = np.split(np.memmap(file, "f4", "r").reshape(sum(ends), -1), np.cumsum(ends)[:-1])
        yield [Simulation(*known, own[:, :3], own[:, 3:]) for known, own in zip(listed, rows, strict=True)], arrays
