"""How a user's simulations are found and read, and where each was run."""

from pydantic import ConfigDict

from mfopt.cfd.external.settings import FieldFile
from mfopt.settings import Settings


class Label(Settings):
    """Where one simulation was run."""

    point: str | None = None
    """The name of one of the case's operating points; by default the first."""
    fidelity: str | None = None
    """The name of one of the case's fidelities; by default the last."""
    conditions: dict[str, float] = {}  # noqa: RUF012
    """Without a case: any numbers that differ between simulations."""


class Labels(Settings):
    """The file simulations.yaml."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    simulations: dict[str, Label]
    """By name."""


class Reading(Settings):
    """How to find and read the files of a folder."""

    fields: str | None = None
    """A pattern whose first * names the simulation, such as */flow.cgns."""
    surfaces: str | None = None
    """The same for the blades, such as blade_*.stl."""
    arrays: tuple[str, ...] = ()
    """The arrays to learn. With a case: density, pressure, and the velocity or its three components."""
    file: FieldFile = FieldFile(file="field")
    """With a case: the arrays, units, axis and frame of the files."""
