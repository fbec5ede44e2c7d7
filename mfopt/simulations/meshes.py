"""Meshes and their arrays, from any file that PyVista reads or from a job's own files."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyvista as pv

from mfopt.cfd.mesh_files import read_mesh, reading
from mfopt.cfd.meshes import save_mesh
from mfopt.cfd.stored_planes import store_planes
from mfopt.errors import MfoptError
from mfopt.flow.field import FlowField
from mfopt.flow.invalid_values import find_invalid_rows
from mfopt.geometry.surface import triangulate
from mfopt.proxy.cloud.simulation import PRIMITIVES

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Table:
    """The valid rows of some arrays of a mesh."""

    points: np.ndarray
    values: np.ndarray
    arrays: dict[str, int]
    """The columns of each array, in their order."""
    in_cells: bool = False


def column_names(arrays: Mapping[str, int]) -> list[str]:
    """Such as rho, p, V_x, V_y, V_z."""
    parts = {1: [""], 3: ["_x", "_y", "_z"]}
    return [name + end for name, size in arrays.items() for end in parts.get(size, [f"_{n}" for n in range(size)])]


def by_array(values: np.ndarray, arrays: Mapping[str, int], suffix: str = "") -> dict[str, np.ndarray]:
    """(points, columns) values as the arrays of a mesh."""
    parts = np.split(values, np.cumsum(list(arrays.values()))[:-1], axis=1)
    return {name + suffix: part[:, 0] if part.shape[1] == 1 else part for name, part in zip(arrays, parts, strict=True)}


def structured(points: np.ndarray) -> pv.StructuredGrid:
    """Through (i, j, k, 3) points."""
    return pv.StructuredGrid(*np.moveaxis(points.astype(float), -1, 0))


def places(mesh: pv.DataSet, in_cells: bool) -> np.ndarray:
    """The cells' centres, or the points."""
    return np.asarray(mesh.cell_centers().points if in_cells else mesh.points, float)


def _usual_arrays(mesh: pv.DataSet) -> list[str]:
    """The primitive variables of mfopt's own files, else every array of real numbers on the points, else the cells."""
    if any(set(PRIMITIVES) <= set(data.keys()) for data in (mesh.point_data, mesh.cell_data)):
        return list(PRIMITIVES)
    on_points, on_cells = (
        [name for name, array in data.items() if array.dtype.kind == "f"] for data in (mesh.point_data, mesh.cell_data)
    )
    return on_points or on_cells


def read_table(path: Path, names: Sequence[str] = (), q_file: Path | None = None) -> Table:
    """The named arrays, which are all point data or all cell data."""
    mesh, is_explicit = read_mesh(path, q_file, names), bool(names)
    if not (names := list(dict.fromkeys(names)) or _usual_arrays(mesh)):
        raise MfoptError(f"{path}: it holds no arrays of real numbers; a PLOT3D grid needs its q file")
    data = next((data for data in (mesh.point_data, mesh.cell_data) if set(names) <= set(data.keys())), None)
    if data is None:
        raise MfoptError(
            f"{path}: {', '.join(names)} must all be point data or all cell data, and it has the point arrays "
            f"{mesh.point_data.keys()} and the cell arrays {mesh.cell_data.keys()}; name them with --arrays"
        )
    if words := [name for name in names if data[name].dtype.kind not in "fiub"]:
        raise MfoptError(f"{path}: the array {words[0]} holds no numbers")
    in_cells = data.association == pv.FieldAssociation.CELL
    points = places(mesh, in_cells)
    columns = {name: np.asarray(data[name], float).reshape(len(points), -1) for name in names}
    is_invalid = {name: find_invalid_rows(values) for name, values in columns.items()}
    if empty_names := [name for name in names if is_invalid[name].all()]:
        cause = f"every value of {', '.join(empty_names)} is not finite, or a sentinel such as 1e20"
        if is_explicit or empty_names == names or names == list(PRIMITIVES):
            raise MfoptError(f"{path}: {cause}")
        logger.warning("%s: %s, so that is left out", path, cause)
        names = [name for name in names if name not in empty_names]
    is_valid = ~np.logical_or.reduce([find_invalid_rows(points), *(is_invalid[name] for name in names)])
    if not is_valid.any():
        raise MfoptError(f"{path}: at no point are {', '.join(names)} all finite")
    if not is_valid.all():
        affected = ", ".join(name for name in names if is_invalid[name].any()) or "a coordinate"
        message = "%s: %d points are left out, as %s is not finite there, or a sentinel such as 1e20"
        logger.warning(message, path, (~is_valid).sum(), affected)
    values = np.hstack([columns[name][is_valid] for name in names])
    return Table(points[is_valid], values, {name: columns[name].shape[1] for name in names}, in_cells)


def read_surface(path: Path) -> pv.PolyData:
    """A blade's triangles, from a mesh or from a job's surface.npy."""
    if path.suffix == ".npy":
        with reading(path):
            surface = triangulate(np.load(path, allow_pickle=False))
    else:
        surface = read_mesh(path).extract_surface(algorithm=None).triangulate()
    if not surface.faces.size or find_invalid_rows(np.asarray(surface.points)).any():
        raise MfoptError(f"{path}: a blade's surface needs faces, and finite points")
    return surface


def check_output(path: Path, *inputs: Path | None) -> None:
    """Refuse a place for `write_mesh` before any work is done."""
    if path.suffix not in (".vtu", ".vts", ".vtk"):
        raise MfoptError(f"{path}: the name must end in .vtu, in .vtk or, for a structured grid, in .vts")
    if any(each and each.resolve() == path.resolve() for each in inputs):
        raise MfoptError(f"{path} is an input, and would be lost; write to another file")


def write_mesh(
    mesh: pv.DataSet, arrays: Mapping[str, np.ndarray], in_cells: bool, path: Path, flow: FlowField | None = None
) -> None:
    """The mesh with these arrays in place of its own, and with the planes of their `flow`, for ParaView."""
    if path.suffix == ".vts" and not isinstance(mesh, pv.StructuredGrid):
        raise MfoptError(f"{path}: the mesh is not one structured block; write a .vtu file")
    mesh = (mesh.cast_to_unstructured_grid() if path.suffix == ".vtu" else mesh).copy(deep=False)
    mesh.clear_data()
    (mesh.cell_data if in_cells else mesh.point_data).update({name: each.astype("f4") for name, each in arrays.items()})
    if flow:
        store_planes(mesh, (flow.inlet, flow.outlet), flow.points, flow.state)
    path.parent.mkdir(parents=True, exist_ok=True)
    save_mesh(mesh, path)
