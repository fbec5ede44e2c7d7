"""A proxy's prediction for one blade, with its field as a file for ParaView."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyvista as pv

from mfopt.cfd.external.settings import FieldFile
from mfopt.cfd.external.state_arrays import apply_stated_length_unit
from mfopt.cfd.grid import cartesian
from mfopt.cfd.mesh_files import read_mesh
from mfopt.cfd.meshes import field_mesh
from mfopt.errors import MfoptError
from mfopt.flow.field import FlowField, Plane
from mfopt.geometry.channel import Channel
from mfopt.geometry.slicing import slice_mesh
from mfopt.geometry.surface import triangulate
from mfopt.simulations import meshes
from mfopt.simulations.loading import Surface, load_surface, to_case_frame
from mfopt.simulations.model import Estimate, Model
from mfopt.simulations.settings import Label, Reading
from mfopt.simulations.setup import Setup, look_up
from mfopt.threads import limit_threads


@dataclass(frozen=True)
class Prediction:
    quantities: dict[str, Estimate]
    novelty: float
    """Above 1, the blade or its operating point is far from the training set, and the intervals do not hold."""
    points: int
    outside: int
    """The points that lie outside the channel, whose values are NaN."""


def _own_mesh(setup: Setup, surface: Surface, level: int) -> pv.StructuredGrid:
    """Through the cell centres of the grid that the fidelity's solver would get."""
    sections = surface.sections
    if sections is None:
        channel = Channel(setup.machine.hub, setup.machine.casing)
        sections = slice_mesh(channel, np.asarray(surface.mesh.points), surface.mesh.regular_faces)
    return meshes.structured(cartesian(setup.grid(sections, level).centres()))


@limit_threads()
def predict(
    model: Model,
    surface_file: Path | None,
    out: Path,
    mesh_file: Path | None = None,
    label: Label | None = None,
    reading: Reading | None = None,
    in_cells: bool = False,
) -> Prediction:
    """With a case, the blade is by default its baseline, and the mesh a grid round the blade."""
    meshes.check_output(out, surface_file, mesh_file)
    setup, file = model.setup, (reading or Reading()).file
    if not setup and not (surface_file and mesh_file and file == Reading().file):
        raise MfoptError("this proxy was trained without a case, so it needs a surface and --mesh, and takes no --read")
    operation = look_up(label or Label(), setup)
    if surface_file:
        surface = load_surface(surface_file, file)
    else:
        assert setup
        surface = Surface(triangulate(setup.baseline()), setup.baseline())
    mesh = read_mesh(mesh_file) if mesh_file else None
    if not mesh_file or mesh_file.suffix == ".npz":
        file = FieldFile(file="field")
    try:
        novelty, quantities = model.novelty(surface, operation), model.quantities(surface, operation)
        if mesh is None:
            assert setup
            mesh = _own_mesh(setup, surface, operation.level)
    except MfoptError as error:
        raise MfoptError(f"{surface_file or 'the baseline'}: {error}") from None

    points = to_case_frame(meshes.places(mesh, in_cells), apply_stated_length_unit(file, mesh))
    values, errors = model.field(surface, operation, points)
    if (outside := int(np.isnan(values).any(axis=1).sum())) == len(points):
        raise MfoptError(f"{mesh_file}: no point lies in the channel; give its axis and its scale with --read")
    arrays = meshes.by_array(values, model.arrays) | meshes.by_array(errors, model.arrays, "_error")
    if operation.conditions:
        no_plane = Plane(None, None, None)
        arrays |= dict(field_mesh(FlowField(points, values, no_plane, no_plane), operation.conditions.row).point_data)
        shift = "xyz".index(file.axis)
        arrays = {name: np.roll(each, shift, axis=1) if each.ndim == 2 else each for name, each in arrays.items()}
    planes = model.predict_planes(surface, operation)
    meshes.write_mesh(mesh, arrays, in_cells, out, planes and FlowField(points, values, *planes))
    return Prediction(quantities, novelty, len(points), outside)
