"""The one reader of mesh and field files: PyVista's formats, PLOT3D, point tables and a job's field.npz."""

import logging
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

import pyvista as pv
from vtkmodules.vtkCommonExecutionModel import vtkAlgorithm, vtkStreamingDemandDrivenPipeline

from mfopt.cfd.meshes import build_state_mesh
from mfopt.cfd.point_tables import has_table_header, parse_point_table
from mfopt.errors import MfoptError
from mfopt.flow.field import FlowField
from mfopt.text import decode

logger = logging.getLogger(__name__)

PLOT3D_SUFFIXES = (".xyz", ".x", ".p3d")
PLOT3D_FUNCTIONS = {"Pressure": 110, "Temperature": 120, "Velocity": 200}
"""Arrays that VTK derives from a q file, by their PLOT3D numbers."""
TABLE_SUFFIXES = (".csv", ".tsv", ".txt")
ARRAY_UNITS, IS_IN_METRES = "mfopt_array_units", "mfopt_is_in_metres"
"""Keys of the `user_dict` of a point table's mesh."""
_PREVIEW_BYTES = 65536


class MeshFileError(MfoptError):
    """The file at `path` gives no mesh."""

    def __init__(self, path: Path, cause: str) -> None:
        super().__init__(f"{path}: {cause}")
        self.cause = cause


@contextmanager
def quiet() -> Iterator[None]:
    """A reader tells of each fault in three ways: through VTK's log, through Python's, and as a warning."""
    before = logging.root.manager.disable
    logging.disable(logging.ERROR)
    try:
        with pv.vtk_verbosity("off"), warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(before)


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Whatever a reader makes of a bad file becomes one message."""
    if path.is_dir():
        raise MeshFileError(path, "it is a directory; for an OpenFOAM case, name an empty file case.foam inside it")
    if not path.is_file():
        raise MeshFileError(path, "there is no such file")
    try:
        with quiet(), pv.VtkErrorCatcher(send_to_logging=False) as caught:
            yield
        if caught.error_events:
            raise ValueError(caught.error_events[0].alert)
    except MfoptError:
        raise
    except Exception as error:  # Each reader has errors of its own.
        detail = str(error).strip().partition("\n")[0][:150]
        raise MeshFileError(
            path, f"it is incomplete, or neither a mesh that PyVista reads nor a text table with x, y and z ({detail})"
        ) from None


def q_file_of(path: Path) -> Path | None:
    """The solution beside a PLOT3D grid: a.q for a.xyz, or aq.bin for axyz.bin."""
    names = [path.stem + ".q"] if path.suffix.lower() in (*PLOT3D_SUFFIXES, ".g") else []
    names.append(re.sub(r"xyz(?=\.\w+$)", "q", path.name))
    return next((path.with_name(name) for name in names if name != path.name and path.with_name(name).exists()), None)


def _preview_text(path: Path) -> str:
    """Return the start of the file, or "" if it is binary."""
    with path.open("rb") as file:
        return decode(file.read(_PREVIEW_BYTES)) or ""


def _read_plot3d(path: Path, q_file: Path | None, array_names: Sequence[str]) -> pv.MultiBlock:
    reader = pv.MultiBlockPlot3DReader(path)
    if first_line := _preview_text(path).strip().partition("\n")[0]:  # VTK detects the layout of binary files only.
        reader.auto_detect_format = False
        reader.reader.SetBinaryFile(False)
        reader.reader.SetDoublePrecision(True)
        reader.reader.SetMultiGrid(len(first_line.split()) == 1)
    if q_file:
        reader.add_q_files(str(q_file))
        for name in set(array_names) & set(PLOT3D_FUNCTIONS):
            reader.add_function(PLOT3D_FUNCTIONS[name])
    return reader.read()


def _is_point_table(path: Path) -> bool:
    """Fluent's export has no fixed suffix, and SU2 shares .dat with Tecplot, whose files have a ZONE record."""
    if path.suffix.lower() in TABLE_SUFFIXES:
        return True
    preview = _preview_text(path)
    return not re.search(r"(?im)^\s*(zone\s+\w+\s*=|zone\s*$|<|# vtk)", preview) and has_table_header(preview)


def _read_point_table(path: Path, array_names: Sequence[str]) -> pv.PolyData:
    if (text := decode(path.read_bytes())) is None:
        raise MeshFileError(path, "it is not a text file")
    try:
        table = parse_point_table(text, array_names)
    except ValueError as error:
        raise MeshFileError(path, str(error)) from None
    mesh = pv.PolyData(table.points)
    mesh.point_data.update(table.arrays)
    mesh.user_dict.update({ARRAY_UNITS: table.units, IS_IN_METRES: table.has_length_unit})
    return mesh


def _find_last_openfoam_time(directory: Path) -> float:
    """Return the largest name of a time directory, or -1 if there is none."""
    times = [-1.0]
    for child in directory.iterdir():
        with suppress(ValueError):
            times += [float(child.name)] if child.is_dir() else []
    return max(times)


def _is_decomposed(case_directory: Path) -> bool:
    """Return whether the processor directories of an OpenFOAM case hold a later time than the case's own."""
    processors = (child for child in case_directory.glob("processor*") if child.is_dir())
    return max(map(_find_last_openfoam_time, processors), default=-1) > _find_last_openfoam_time(case_directory)


def _update_to_last_time(algorithm: vtkAlgorithm) -> float | None:
    """Make `algorithm` read its last time step, and return that time, or None if the file has no times."""
    algorithm.UpdateInformation()
    if not (times := algorithm.GetOutputInformation(0).Get(vtkStreamingDemandDrivenPipeline.TIME_STEPS())):
        return None
    algorithm.UpdateTimeStep(max(times))
    return max(times)


def _read_xdmf(path: Path) -> tuple[pv.DataObject, float | None]:
    """PyVista's reader fails on a file without times, and does not know the suffix .xmf."""
    from vtkmodules.vtkIOXdmf2 import vtkXdmfReader  # Some builds of VTK lack it.

    reader = vtkXdmfReader()
    reader.SetFileName(str(path.absolute()))
    time = _update_to_last_time(reader)
    reader.Update()
    return pv.wrap(reader.GetOutputDataObject(0)), time


def _read_last_time_step(path: Path) -> tuple[pv.DataObject, float | None]:
    """Return the data and their time. `pyvista.read` would return the first time step."""
    if path.suffix.lower() in (".xdmf", ".xmf"):
        return _read_xdmf(path)
    is_decomposed = path.suffix == ".foam" and _is_decomposed(path.parent)
    try:
        # The constructor opens an OpenFOAM case as reconstructed, and reports an error if only the processors hold it.
        with pv.VtkErrorCatcher(send_to_logging=False) if is_decomposed else nullcontext():
            reader = pv.get_reader(path.absolute())
    except ValueError:  # The formats of meshio and of plugins have no reader object.
        return pv.read(path), None
    if is_decomposed:
        reader.case_type = "decomposed"
    time = None
    # PyVista's TimeReader leaves out CGNS and VTKHDF, and covers only one of EnSight's time sets.
    if isinstance(reader.reader, vtkAlgorithm):
        time = _update_to_last_time(reader.reader)
    elif isinstance(reader, pv.TimeReader):
        reader.set_active_time_value(time := max(reader.time_values))
    data = reader.read()
    if isinstance(reader, pv.TecplotReader):  # Its time steps are zones with the same points.
        zones = data.recursive_iterator(skip_none=True, skip_empty=True)
        data = pv.MultiBlock(list({hash(zone.points.tobytes()): zone for zone in zones}.values()))
    return data, time


def read_mesh(path: Path, q_file: Path | None = None, array_names: Sequence[str] = ()) -> pv.DataSet:
    """Return the last time step of `path`, with its blocks joined and without the patches on their boundaries.

    `array_names` are those that the caller needs: PLOT3D derives them, and a table keeps such columns apart.
    """
    if q_file and not q_file.is_file():
        raise MeshFileError(q_file, "there is no such file")
    with reading(path):
        if path.suffix == ".npz":
            return build_state_mesh(FlowField.load(path))
        if _is_point_table(path):
            return _read_point_table(path, array_names)
        data: pv.DataObject
        if (q_file := q_file or q_file_of(path)) or path.suffix.lower() in PLOT3D_SUFFIXES:
            data, time = _read_plot3d(path, q_file, array_names), None
        else:
            data, time = _read_last_time_step(path)
        if isinstance(data, pv.PartitionedDataSet):
            data = pv.MultiBlock(list(data))
    if time == 0 and path.suffix == ".foam":
        logger.warning("%s: the last time is 0, so this is the initial condition", path)
    blocks = [*pv.MultiBlock([data]).recursive_iterator(skip_none=True, skip_empty=True)]
    if not blocks:
        raise MeshFileError(path, "it holds no points")
    max_dimension = max(block.max_cell_dimensionality for block in blocks)
    blocks = [block for block in blocks if block.max_cell_dimensionality == max_dimension]
    return blocks[0] if len(blocks) == 1 else pv.MultiBlock(blocks).combine()
