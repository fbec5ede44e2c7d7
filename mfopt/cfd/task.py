"""What a solver is asked to do, and what it must offer."""

import math
import shutil
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np

from mfopt.cfd.conditions import Conditions
from mfopt.cfd.external.placeholders import Unfilled, fill
from mfopt.cfd.grid import Grid
from mfopt.cfd.result import Result
from mfopt.cfd.settings import Fidelity
from mfopt.cfd.source_files import SolverCode
from mfopt.errors import BadCase
from mfopt.geometry.settings import Machine


@dataclass(frozen=True)
class Task:
    """One blade at one operating point and one fidelity."""

    machine: Machine
    surface: np.ndarray
    """x, y, z of the blade [m], (sections, loop_points, 3)."""
    grid: Grid
    conditions: Conditions
    start: Path | None
    """The nearest stored field, relative to the job folder."""


class Solver(Protocol):
    """A way to get a result from a job folder, which already holds the task's surface, grid and conditions."""

    def check(self, conditions: Conditions) -> None:
        """Raise BadCase, with a key inside the `solver` block, for whatever would stop a job from starting."""

    def read_code(self) -> SolverCode:
        """Return the code that a job would run now."""

    def prepare(self, folder: Path, task: Task) -> list[str]:
        """Write any other inputs, and return the command to run there; none if the user runs the job."""

    def collect(self, folder: Path, needed: Sequence[str]) -> Result | None:
        """The outcome of a command that exited with 0, or None while the user's is awaited.

        The caller validates it. `needed` are the quantities that it must have. A flow field is left as `FIELD`.
        """


def placeholder_values(conditions: Conditions, fidelity: Fidelity, job: str = "") -> dict[str, object]:
    """By name; docs/own-solver.md lists them. Of the three controls, only the one that is held has a value."""
    row, inlet = conditions.row, conditions.inlet(np.array([0.5]))[:, 0]
    numbers = {
        "rpm": row.omega * 30 / math.pi,
        "omega": row.omega,
        "pitch": 360 / row.blades,
        **{name: getattr(row, name) for name in (["density"] if row.density else ["cp", "gamma", "gas_constant"])},
        "viscosity": conditions.viscosity,
        **dict(zip(("total_pressure", "total_temperature", "swirl"), inlet, strict=True)),
        "target": conditions.target,
        conditions.control: conditions.target,
    }
    return {name: float(f"{value:.12g}") for name, value in numbers.items()} | {
        "control": conditions.control,
        "kind": row.kind,
        "blades": row.blades,
        "ranks": fidelity.resources.ranks,
        "cores": fidelity.resources.cores,
        "job": job,
        "python": sys.executable,
    }


def filled_words(words: Iterable[str], values: Mapping[str, object], key: str) -> list[str]:
    """The arguments at `key` of a `solver` block, with their placeholders filled."""
    try:
        return [fill(word, values) for word in words]
    except Unfilled as error:
        raise BadCase((key,), str(error)) from None


def find_program(name: str, key: str, advice: str) -> str:
    """The absolute path of the program at `key` of a `solver` block."""
    if found := shutil.which(name):
        return str(Path(found).absolute())
    fault = "may not be executed" if Path(name).is_file() else "does not exist" if "/" in name else "is not on PATH"
    raise BadCase((key,), f"{name} {fault}; {advice}")
