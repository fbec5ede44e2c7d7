"""Grids and flow fields as PyVista meshes, and as files for other programs."""

from pathlib import Path

import numpy as np
import pyvista as pv

from mfopt.cfd.grid import Grid, cartesian
from mfopt.cfd.stored_planes import store_planes
from mfopt.files import atomically
from mfopt.flow.field import FlowField, to_cylindrical
from mfopt.flow.row import Row


def _flat(values: np.ndarray) -> np.ndarray:
    """(i, j, k, ...) values in VTK's order, with i fastest."""
    return values.swapaxes(0, 2).reshape(-1, *values.shape[3:])


def _structured(points: np.ndarray) -> pv.StructuredGrid:
    return pv.StructuredGrid(*np.moveaxis(points.astype(float), -1, 0))


def grid_mesh(grid: Grid) -> pv.StructuredGrid:
    """With the cell arrays `blade`, 1 where the first or last k face is blade, and `turning_wall`, for j likewise."""
    mesh, (blade, turning) = _structured(cartesian(grid.nodes)), np.zeros((2, *grid.shape), np.uint8)
    blade[..., [0, -1]] = grid.solid[..., None]
    turning[:, [0, -1]] = np.stack(grid.turning_walls(), 1)[..., None]
    mesh.cell_data.update({"blade": _flat(blade), "turning_wall": _flat(turning)})
    return mesh


def build_state_mesh(field: FlowField) -> pv.DataSet:
    """Return a structured grid through the field's points, or a cloud of them, with rho, p, V and its planes."""
    if field.points.ndim == 4:
        state, mesh = _flat(field.state), _structured(field.points)
    else:
        state, mesh = field.state, pv.PolyData(field.points).cast_to_unstructured_grid()
    mesh.point_data.update({"rho": state[:, 0], "p": state[:, 1], "V": state[:, 2:]})
    if field.inlet and field.outlet and field.inlet.state is not None:
        store_planes(mesh, (field.inlet, field.outlet), field.points, field.state)
    return mesh


def field_mesh(field: FlowField, row: Row) -> pv.DataSet:
    """Return `build_state_mesh`, with the arrays that follow from the state."""
    mesh = build_state_mesh(field)
    points, density, pressure, velocity = map(np.asarray, (mesh.points, mesh["rho"], mesh["p"], mesh["V"]))
    relative, kinetic = velocity - np.cross([row.omega, 0, 0], points), (velocity**2).sum(axis=1) / 2
    arrays = {"V_rel": relative, "V_theta": to_cylindrical(velocity, points)[2]}
    if row.density:
        arrays["p0"] = pressure + density * kinetic
    else:
        temperature = pressure / (density * row.gas_constant)
        total = temperature + kinetic / row.cp
        arrays |= {
            "T": temperature,
            "T0": total,
            "p0": pressure * (total / temperature) ** (row.cp / row.gas_constant),
            "Mach_rel": np.linalg.norm(relative, axis=1) / np.sqrt(row.gamma * row.gas_constant * temperature),
        }
    mesh.point_data.update(arrays)
    return mesh


def save_mesh(mesh: pv.DataSet, path: Path) -> Path:
    """Write it in the format of the path's suffix."""
    with atomically(path) as scratch:
        mesh.save(scratch)
    return path


def save_field(field: FlowField, row: Row, folder: Path, name: str) -> Path:
    """Write NAME.vts for ParaView, or NAME.vtu if the field is not structured."""
    return save_mesh(field_mesh(field, row), folder / f"{name}{'.vts' if field.points.ndim == 4 else '.vtu'}")


def save_plot3d(grid: Grid, path: Path) -> None:
    """Write formatted, multi-block PLOT3D with one block and no blanking."""
    header = "1\n" + " ".join(map(str, grid.nodes.shape[:3]))
    with atomically(path) as scratch:
        np.savetxt(scratch, cartesian(grid.nodes).ravel(order="F"), fmt="%.15e", header=header, comments="")
