"""The user as a `mfopt.cfd.task.Solver`."""

import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from mfopt.cfd.conditions import Conditions
from mfopt.cfd.external.inputs import filled_template, write_inputs
from mfopt.cfd.external.outputs import read_outputs
from mfopt.cfd.external.quantities import Unreadable
from mfopt.cfd.external.settings import Manual
from mfopt.cfd.external.waiting import FAILED, INSTRUCTIONS, PROBLEM
from mfopt.cfd.result import CONDITIONS, Result
from mfopt.cfd.settings import Fidelity
from mfopt.cfd.source_files import SolverCode
from mfopt.cfd.task import Task, placeholder_values
from mfopt.cfd.validation import validate_result
from mfopt.files import write_text
from mfopt.text import decode

NEVER = float("inf")


class ManualSolver:
    """A job waits until its files are sound, so a slow copy or a typo loses nothing. Only the user can fail it."""

    def __init__(self, settings: Manual, fidelity: Fidelity) -> None:
        self._settings, self._fidelity = settings, fidelity
        self._seen: dict[Path, tuple[object, float]] = {}
        """For each job: its files' sizes and times, and when to read them if they stay so."""

    def check(self, conditions: Conditions) -> None:
        for template in self._settings.templates:
            filled_template(template, placeholder_values(conditions, self._fidelity))

    def read_code(self) -> SolverCode:
        return SolverCode()

    def prepare(self, folder: Path, task: Task) -> list[str]:
        write_inputs(folder, task, self._settings, placeholder_values(task.conditions, self._fidelity, folder.name))
        return []

    def collect(self, folder: Path, needed: Sequence[str]) -> Result | None:
        if folder not in self._seen:
            write_text(folder / INSTRUCTIONS, self._instructions(Conditions.load(folder / CONDITIONS), needed))
        stamps = self._stamps(folder)
        if folder not in self._seen or self._seen[folder][0] != stamps:
            self._seen[folder] = stamps, time.monotonic() + self._settings.settle
            (folder / PROBLEM).unlink(missing_ok=True)
        if not stamps or time.monotonic() < self._seen[folder][1]:
            return None
        try:
            result = self._read(folder, needed)
        except (Unreadable, OSError) as error:
            write_text(folder / PROBLEM, f"{error}\n")
            self._seen[folder] = stamps, NEVER
            return None
        return result if self._stamps(folder) == stamps else None

    def _stamps(self, folder: Path) -> dict[str, tuple[int, int]]:
        """Of the files that have arrived. A field may come in pieces that are named after it."""
        field = self._settings.field
        stamps: dict[str, tuple[int, int]] = {}
        wanted = [*self._settings.results(), FAILED, *([field.file] if field else [])]
        with suppress(OSError):  # A file may be renamed meanwhile.
            for path in (folder / name for name in wanted if (folder / name).exists()):
                pieces = [*path.parent.glob(f"{path.stem}*"), *path.with_suffix("").glob("**/*")]
                stamps |= {str(each): (each.stat().st_size, each.stat().st_ctime_ns) for each in (path, *pieces)}
        return stamps

    def _read(self, folder: Path, needed: Sequence[str]) -> Result:
        if (folder / FAILED).exists():
            reason = " ".join((decode((folder / FAILED).read_bytes()) or "").split())[:200]
            return Result(failure=f"declared failed in {FAILED}" + (f": {reason}" if reason else ""))
        result = read_outputs(folder, self._settings, vouched=self._settings.assume_converged)
        validated = validate_result(result, Conditions.load(folder / CONDITIONS), needed, self._settings.tolerance)
        if validated.failure != result.failure:
            raise Unreadable(validated.failure)
        return validated

    def _instructions(self, conditions: Conditions, needed: Sequence[str]) -> str:
        settings, field = self._settings, self._settings.field
        lines = [f"Solve the blade at {conditions.control} = {conditions.target:g}, then put in the job's folder:"]
        if field:
            arrays = ", ".join([field.pressure, field.temperature or field.density, *field.velocity])
            lines.append(f"  {field.file}, the volume mesh with the arrays {arrays} ({field.frame} velocity)")
        entries = {} if field else dict.fromkeys(needed, "...")
        entries |= {} if settings.assume_converged else {"converged": "true"}
        if entries:
            lines.append(f"  {settings.results()[-1]}, with these entries (SI units; efficiency as a fraction):")
            lines += [f"    {settings.names.get(name, name)} = {value}" for name, value in entries.items()]
        return "\n".join([*lines, f"To give a job up, put a file named {FAILED} there.", ""])
