"""SU2 as a `mfopt.cfd.task.Solver`."""

import json
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from mfopt.cfd.conditions import Conditions
from mfopt.cfd.result import FIELD, Result
from mfopt.cfd.settings import Fidelity
from mfopt.cfd.source_files import SolverCode
from mfopt.cfd.su2.config import CRASH_PREFIX, ORDER
from mfopt.cfd.su2.quantities import recompute_quantities
from mfopt.cfd.su2.settings import REVISION, Su2
from mfopt.cfd.task import Task, filled_words, find_program, placeholder_values
from mfopt.files import write_text


class Su2Solver:
    """Its job is `mfopt.cfd.su2.__main__`, which starts SU2."""

    def __init__(self, settings: Su2, fidelity: Fidelity) -> None:
        self._settings, self._fidelity = settings, fidelity

    def _command(self, conditions: Conditions) -> list[str]:
        advice = "install SU2 with `conda install -c conda-forge su2`, or give its path as `executable`"
        program = find_program(self._settings.executable, "executable", advice)
        if self._fidelity.resources.ranks == 1 or not self._settings.mpi:
            return [program]
        launcher, *words = filled_words(self._settings.mpi, placeholder_values(conditions, self._fidelity), "mpi")
        return [find_program(launcher, "mpi", "name the MPI launcher that SU2 was built with"), *words, program]

    def check(self, conditions: Conditions) -> None:
        self._command(conditions)

    def read_code(self) -> SolverCode:
        return SolverCode(REVISION)

    def prepare(self, folder: Path, task: Task) -> list[str]:
        order = {"command": self._command(task.conditions), "start": task.start and str(task.start)}
        write_text(folder / ORDER, json.dumps(order | {"settings": self._settings.model_dump(mode="json")}, indent=1))
        return [sys.executable, "-m", "mfopt.cfd.su2"]

    def collect(self, folder: Path, needed: Sequence[str]) -> Result:
        result = Result.load(folder)
        if result.failure:
            return replace(result, is_crash=result.failure.startswith(CRASH_PREFIX))
        if not (folder / FIELD).exists():
            return result
        return Result(recompute_quantities(folder))  # The job may have been started by an earlier revision.
