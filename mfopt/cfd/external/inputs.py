"""What another solver finds in a job's folder."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from mfopt.cfd.external.placeholders import Unfilled, fill
from mfopt.cfd.external.settings import External, InputFile
from mfopt.cfd.task import Task
from mfopt.errors import BadCase


def filled_template(template: InputFile, values: Mapping[str, object]) -> bytes:
    """Every byte but the placeholders stays as it is, in any 8-bit encoding."""
    try:
        return fill(template.content.decode(errors="surrogateescape"), values).encode(errors="surrogateescape")
    except Unfilled as error:
        raise BadCase(("templates",), f"{template.path}:{error.line}: {error}") from None


def write_inputs(folder: Path, task: Task, settings: External, values: Mapping[str, object]) -> None:
    """The surface, the curves, the grid, the inlet profiles and the user's files."""
    # PyVista is slow to import, and most studies never come here.
    from mfopt.cfd.meshes import grid_mesh, save_mesh, save_plot3d
    from mfopt.geometry.formats.export import write_curves
    from mfopt.geometry.surface import triangulate

    surface = triangulate(task.surface)
    for name, mesh in (("blade.stl", surface), ("blade.vtp", surface), ("grid.vts", grid_mesh(task.grid))):
        save_mesh(mesh, folder / name)
    save_plot3d(task.grid, folder / "grid.xyz")
    write_curves(task.machine, folder / "curves", task.surface)
    spans = np.array(task.conditions.spans)
    table, header = np.vstack([spans, task.conditions.inlet(spans)]).T, "span,total_pressure,total_temperature,swirl"
    np.savetxt(folder / "inlet.csv", table, fmt="%.12g", delimiter=",", header=header, comments="")
    for file in settings.files:
        file.write(folder / file.path.name)
    for template in settings.templates:
        template.write(folder / template.path.name, filled_template(template, values))
