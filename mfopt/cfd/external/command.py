"""Any program as a `mfopt.cfd.task.Solver`."""

import json
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

from mfopt.cfd.conditions import Conditions
from mfopt.cfd.external import guard
from mfopt.cfd.external.arguments import CommandFiles
from mfopt.cfd.external.inputs import filled_template, write_inputs
from mfopt.cfd.external.outputs import read_outputs
from mfopt.cfd.external.quantities import Unreadable
from mfopt.cfd.external.settings import Command
from mfopt.cfd.result import Result
from mfopt.cfd.settings import Fidelity
from mfopt.cfd.source_files import SolverCode
from mfopt.cfd.task import Task, filled_words, find_program, placeholder_values
from mfopt.errors import BadCase
from mfopt.files import write_text
from mfopt.jobs.attempt import LOG_NAME


class CommandSolver:
    """The job is the user's command."""

    def __init__(self, settings: Command, fidelity: Fidelity) -> None:
        self._settings, self._fidelity, self._files = settings, fidelity, CommandFiles(settings)

    def _command(self, values: dict[str, object]) -> list[str]:
        program, *words = filled_words(self._files.words, values, "command")
        for file in self._settings.templates + self._settings.files:
            if Path(program) == Path(file.path.name):
                if not file.executable:
                    raise BadCase(("command",), f"{file.path} may not be executed; use chmod +x, or name its shell")
                return [f"./{file.path.name}", *words]
        advice = "the first entry is the program alone: a name on PATH, or the path of an executable file"
        return [find_program(program, "command", advice), *words]

    def check(self, conditions: Conditions) -> None:
        values = placeholder_values(conditions, self._fidelity)
        for template in self._settings.templates:
            filled_template(template, values)
        self._command(values)

    def read_code(self) -> SolverCode:
        return SolverCode(files=self._files.read_sources())

    def prepare(self, folder: Path, task: Task) -> list[str]:
        values = placeholder_values(task.conditions, self._fidelity, folder.name)
        for name, source in self._files.copies.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, folder / name)
        write_inputs(folder, task, self._settings, values)
        if not (digests := self._files.read_code_digests(self._fidelity.ignore_changes)):
            return self._command(values)
        write_text(folder / guard.DIGESTS, json.dumps(digests))
        return [sys.executable, "-I", "-S", guard.__file__, *self._command(values)]

    def collect(self, folder: Path, needed: Sequence[str]) -> Result:
        if text := self._settings.converged_text:
            with (folder / LOG_NAME).open(encoding="utf-8", errors="replace") as log:
                if not any(line.lstrip().startswith(text.lstrip()) for line in log):
                    return Result(failure=f"not converged: no line of {LOG_NAME} begins with '{text}'", is_crash=True)
        try:
            return read_outputs(folder, self._settings, vouched=self._settings.assume_converged or bool(text))
        except Unreadable as error:
            outputs = [*self._settings.results(), *([self._settings.field.file] if self._settings.field else [])]
            return Result(failure=str(error), is_crash=not any((folder / name).exists() for name in outputs))
