"""The solver that a fidelity names."""

import sys
from collections.abc import Sequence
from pathlib import Path

from mfopt.cfd.conditions import Conditions
from mfopt.cfd.external.command import CommandSolver
from mfopt.cfd.external.manual import ManualSolver
from mfopt.cfd.external.settings import Command, Manual
from mfopt.cfd.result import Result
from mfopt.cfd.settings import Fidelity
from mfopt.cfd.source_files import SolverCode
from mfopt.cfd.su2.settings import Su2
from mfopt.cfd.su2.solver import Su2Solver
from mfopt.cfd.task import Solver, Task

EMBEDDED_REVISION = 1
"""Raise it with any change to the results of the embedded solver or of its grid."""


class EmbeddedSolver:
    """mfopt's own solver."""

    def __init__(self, fidelity: Fidelity) -> None:
        self._cores = fidelity.resources.cores

    def check(self, conditions: Conditions) -> None:
        """It needs nothing."""

    def read_code(self) -> SolverCode:
        return SolverCode(EMBEDDED_REVISION)

    def prepare(self, folder: Path, task: Task) -> list[str]:
        start = [str(task.start)] if task.start else []
        return [sys.executable, "-m", "mfopt.cfd.embedded", str(self._cores), *start]

    def collect(self, folder: Path, needed: Sequence[str]) -> Result:
        return Result.load(folder)


def make_solver(fidelity: Fidelity) -> Solver:
    """The solver that the settings name, for a fidelity that runs as jobs."""
    settings = fidelity.solver
    if isinstance(settings, Su2):
        return Su2Solver(settings, fidelity)
    if isinstance(settings, Command):
        return CommandSolver(settings, fidelity)
    return ManualSolver(settings, fidelity) if isinstance(settings, Manual) else EmbeddedSolver(fidelity)
