"""The `solver` block of a fidelity that SU2 solves."""

import re
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, ValidationInfo, field_validator

from mfopt.cfd.external.settings import Argument, case_folder
from mfopt.settings import Settings

REVISION = 2
"""Incremented when the same inputs give different results. Since 2, a rotor's work is the Euler work."""

# What mfopt must control, to steer SU2 and to read its solution.
_RESERVED = r"SOLVER|KIND_TURB_MODEL|ITER|CFL_NUMBER|MARKER_.*|MESH_.*|RESTART_.*|.*_FILENAME|REF_DIMENSIONALIZATION"


class Su2(Settings):
    """How SU2 is started, and how far it is driven."""

    kind: Literal["su2"]
    """Names the solver."""
    executable: Argument = "SU2_CFD"
    """A name on PATH, or a path."""
    mpi: tuple[Argument, ...] = ("mpirun", "-n", "<<ranks>>")
    """What comes before the executable when `resources.ranks` is above 1."""
    y_plus: float = Field(2.0, gt=0, le=5)
    """The height of the first layer on each wall, in wall units, as far as it can be foreseen."""
    cfl: float = Field(200.0, gt=0)
    """The largest Courant number; it is halved when SU2 diverges."""
    iterations: int = Field(10_000, ge=1)
    """After so many, a flow that has not converged is a failure."""
    tolerance: float = Field(2e-4, gt=0, le=0.01)
    """How far efficiency or loss, and as fractions the mass flow and the operating point, may still move."""
    options: dict[str, str] = {}  # noqa: RUF012
    """More lines of SU2's configuration, which replace mfopt's."""

    @field_validator("executable")
    @classmethod
    def _locate(cls, executable: str, info: ValidationInfo) -> str:
        return str(case_folder(info) / Path(executable).expanduser()) if "/" in executable else executable

    @field_validator("options", mode="before")
    @classmethod
    def _check_options(cls, options: Any) -> Any:
        if not isinstance(options, dict):
            return options
        for name, value in options.items():
            if not re.fullmatch(r"[A-Z0-9_]+", str(name)):
                raise ValueError(f"'{name}' is not an option of SU2, whose names are in capitals")
            if re.fullmatch(_RESERVED, str(name)):
                raise ValueError(f"mfopt must set {name} itself")
            if isinstance(value, bool) or not isinstance(value, str | int | float) or "\n" in str(value):
                raise ValueError(f'give {name} as one line of SU2\'s own text, such as "YES" or "(0.5, 0.02)"')
        return {name: str(value) for name, value in options.items()}

    def physics(self) -> dict[str, Any]:
        """The keys that change a result."""
        return self.model_dump(mode="json", exclude={"executable", "mpi", "cfl", "iterations"}, exclude_defaults=True)
