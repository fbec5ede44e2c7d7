"""From a file's arrays, units and frame to density, pressure and absolute velocity in the case's frame."""

import numpy as np
import pyvista as pv

from mfopt.cfd.external.quantities import Unreadable
from mfopt.cfd.external.settings import FieldFile
from mfopt.cfd.mesh_files import ARRAY_UNITS, IS_IN_METRES
from mfopt.flow.invalid_values import find_invalid_rows
from mfopt.flow.row import Row

_SU2_VARIABLES = ("Density", "Momentum", "Energy")
_DEFAULTS = FieldFile(file="field")


def apply_stated_length_unit(settings: FieldFile, mesh: pv.DataSet) -> FieldFile:
    """Return `settings` with a scale of 1 if `mesh` is from a table that states its unit of length."""
    return settings.model_copy(update={"scale": 1.0}) if mesh.user_dict.get(IS_IN_METRES) else settings


def _read_columns(mesh: pv.DataSet, names: list[str]) -> tuple[np.ndarray, bool] | None:
    """Return the arrays side by side, with NaN in each invalid row, and whether they are cell data."""
    data = next((data for data in (mesh.cell_data, mesh.point_data) if all(name in data for name in names)), None)
    if data is None:
        return None
    columns = np.column_stack([np.asarray(data[name], float) for name in names])
    columns[find_invalid_rows(columns)] = np.nan
    return columns, data.association == pv.FieldAssociation.CELL


def _read_su2_state(mesh: pv.DataSet, row: Row) -> tuple[np.ndarray, bool] | None:
    """Return the state from the conservative variables, which are all that SU2's compact restart files hold."""
    # With the SST model, the total energy includes the turbulent kinetic energy.
    names = [*_SU2_VARIABLES, *{"Turb_Kin_Energy"}.intersection(mesh.array_names)]
    if row.density or not (result := _read_columns(mesh, names)) or result[0].shape[1] != len(names) + 2:
        return None
    columns, in_cells = result
    if (columns[:, 0] <= 0).any():
        raise Unreadable("Density must be above 0")
    density, velocity = columns[:, 0], columns[:, 1:4] / columns[:, :1]
    kinetic_energy = (velocity**2).sum(axis=1) / 2 + columns[:, 5:].sum(axis=1)
    return np.column_stack([density, (row.gamma - 1) * (columns[:, 4] - density * kinetic_energy), velocity]), in_cells


def _read_primitive_state(mesh: pv.DataSet, settings: FieldFile, row: Row) -> tuple[np.ndarray, bool]:
    """Return density, absolute pressure and the file's velocity, (rows, 5), and whether they are cell data."""
    # A liquid's density is the case's, and its solver may write none.
    thermal_unit = {settings.temperature: "K"} if settings.temperature else {settings.density: "kg/m3"}
    expected_units = {settings.pressure: "Pa"} | ({} if row.density else thermal_unit)
    names = [*expected_units, *settings.velocity]
    if (result := _read_columns(mesh, names)) is None:
        has_default_names = (settings.pressure, settings.velocity) == (_DEFAULTS.pressure, _DEFAULTS.velocity)
        if has_default_names and (result := _read_su2_state(mesh, row)):
            return result
        raise Unreadable(
            f"{', '.join(names)} must all be point data or all cell data, and it has the point arrays "
            f"{mesh.point_data.keys()} and the cell arrays {mesh.cell_data.keys()}; name them under solver.field"
        )
    columns, in_cells = result
    if columns.shape[1] != len(expected_units) + 3:
        raise Unreadable(f"{', '.join(names)} should be scalars and a velocity of three components")
    stated_units = mesh.user_dict.get(ARRAY_UNITS, {})
    for name, unit in (expected_units | dict.fromkeys(settings.velocity, "m/s")).items():
        if stated_units.get(name, unit) != unit:
            raise Unreadable(f"{name} has the unit '{stated_units[name]}', which does not convert to {unit}")
    pressure = columns[:, 0] + settings.reference_pressure
    if row.density:
        density = np.full_like(pressure, row.density)
    elif (pressure <= 0).any() or (columns[:, 1] <= 0).any():
        raise Unreadable(f"{names[0]} and {names[1]} must be above 0; a gauge pressure needs reference_pressure")
    else:
        density = pressure / (row.gas_constant * columns[:, 1]) if settings.temperature else columns[:, 1]
    return np.column_stack([density, pressure, columns[:, -3:]]), in_cells


def read_state(source: pv.DataSet, settings: FieldFile, row: Row) -> tuple[pv.DataSet, np.ndarray, np.ndarray, bool]:
    """Return the bare mesh about x and in metres, its (n, 3) points, their (n, 5) state, and whether they are cells'.

    The state is as in `FlowField`, and NaN at each point that has a non-finite or sentinel value.
    """
    state, in_cells = _read_primitive_state(source, settings, row)
    shift, scale = -"xyz".index(settings.axis), apply_stated_length_unit(settings, source).scale
    mesh = source.cast_to_unstructured_grid().copy()
    mesh.clear_data()
    if find_invalid_rows(np.asarray(mesh.points)).any():
        raise Unreadable("it has coordinates that are not finite, or sentinels such as 1e20")
    mesh.points = np.roll(np.asarray(mesh.points, float), shift, axis=1) * scale
    points = np.asarray(mesh.cell_centers().points if in_cells else mesh.points)
    state[:, 2:] = np.roll(state[:, 2:], shift, axis=1)
    if settings.frame == "relative":
        state[:, 2:] += np.cross([row.omega, 0, 0], points)
    return mesh, points, state, in_cells
