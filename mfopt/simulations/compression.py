"""One file's field as a network, and back."""

from collections.abc import Sequence
from pathlib import Path

from mfopt.cfd.mesh_files import read_mesh
from mfopt.errors import MfoptError
from mfopt.proxy.nets.loop import Budget
from mfopt.proxy.solo.fit import TEST_SHARE, Fit, NeuralField, fit_field
from mfopt.simulations.meshes import by_array, check_output, places, read_table, write_mesh


def fit_file(
    path: Path,
    recipe: str = "default",
    seconds: float | None = None,
    arrays: Sequence[str] = (),
    q_file: Path | None = None,
    share: float = 1 - TEST_SHARE,
    seed: int = 0,
) -> Fit:
    """`seconds` start once the file is read."""
    table = read_table(path, arrays, q_file)
    budget = Budget.of(seconds)
    try:
        return fit_field(table.points, table.values, recipe, budget, share, seed, table.arrays, table.in_cells)
    except MfoptError as error:
        raise MfoptError(f"{path}: {error}") from None


def expand(folder: Path, mesh_file: Path, out: Path) -> None:
    """Write a compressed field on any mesh of its domain."""
    check_output(out, mesh_file)
    field, mesh = NeuralField.load(folder), read_mesh(mesh_file)
    write_mesh(mesh, by_array(field(places(mesh, field.in_cells)), field.arrays), field.in_cells, out)
