"""Check a case's baseline, and solve it on its own."""

import math
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import numpy as np

from mfopt.cfd.conditions import Conditions
from mfopt.cfd.external.settings import External, Manual
from mfopt.cfd.external.waiting import describe, waiting
from mfopt.cfd.gridding import find_grid_fault
from mfopt.cfd.in_process import Immediate, PythonSolver
from mfopt.cfd.result import FIELD
from mfopt.cfd.runs import Runs, check_solver
from mfopt.cfd.usercode import Python
from mfopt.cfd.validation import find_head_errors
from mfopt.cfd.variants import Variants
from mfopt.cores import count_idle_cores
from mfopt.errors import BadCase, MfoptError
from mfopt.flow.field import FlowField
from mfopt.flow.row import Row
from mfopt.flow.settings import OperatingPoint
from mfopt.geometry.blade import Blade
from mfopt.geometry.settings import Machine
from mfopt.geometry.validity import fault
from mfopt.jobs.launcher import log_tail, make_launcher
from mfopt.pump.stage import StageVariants
from mfopt.store.outputs import record_outputs, require_replaceable
from mfopt.store.records import Run
from mfopt.store.store import Store
from mfopt.study.baselines import blade_of
from mfopt.study.case import Case
from mfopt.study.hints import nearest
from mfopt.threads import one_thread

if TYPE_CHECKING:
    import pyvista as pv

POLL_SECONDS = 0.02
FINER = "closing_check.finer"
"""The name of the closing check's fidelity, which no case can give to one of its own."""
_ADVICE = {
    "stall": (
        ". Try more flow (a larger throttle or mass_flow, or a lower back_pressure), or an inlet.swirl nearer the "
        "blade's inlet_angle. If it stalls at every flow, the passage diffuses too much: reduce the blade's turning."
    ),
    "choke": ". Try less flow: a smaller throttle or mass_flow, or a higher back_pressure.",
}
"""By the first word of a failure's reason."""


@dataclass(frozen=True)
class Solution:
    """The baseline at one operating point."""

    run: Run
    field: FlowField | None
    log: str
    """The end of the solver's log."""
    row: Row
    machine: Machine
    surface: np.ndarray
    """The blade's points, as `Blade.points` gives them."""

    def __repr__(self) -> str:
        return f"Solution({self.run})"

    @property
    def mesh(self) -> "pv.DataSet":
        """The field for PyVista, with the arrays that `mfopt solve --out` writes."""
        from mfopt.cfd.meshes import field_mesh  # PyVista is slow to import.

        if self.field is None:
            raise MfoptError(
                f"there is no flow field at '{self.run.point}': {self.run.reason or 'the solver gave none'}"
            )
        return field_mesh(self.field, self.row)


@one_thread()
def checked_blade(case: Case) -> Blade:
    """The baseline, once it has proved to be a valid blade with a valid grid at every fidelity."""
    try:
        blade = blade_of(case.machine, case.pump)
    except MfoptError as error:
        raise BadCase(("pump" if case.pump else "machine",), str(error)) from None
    if reason := fault(blade, {}):
        raise BadCase(("pump",) if case.pump else ("machine", "blade"), reason)
    for name, fidelity in case.fidelities.items():
        if fidelity.in_process:
            continue
        if reason := find_grid_fault(case.machine, blade.channel, blade.points({}).numpy(), fidelity.cells):
            raise BadCase(("fidelities", name), reason)
    return blade


def check_solvers(case: Case) -> None:
    """Refuse a case whose solvers could not start: a missing program, an unfilled placeholder, an impossible duty."""
    for point, conditions in case.conditions().items():
        _check_duty(case, point, conditions)
        for name, fidelity in case.fidelities.items():
            check_solver(_key_of(name), fidelity, conditions)
        if case.closing_check:
            check_solver(_key_of(FINER), case.closing_check.finer_than(case.top), conditions)


def _check_duty(case: Case, point: str, conditions: Conditions) -> None:
    """CFD of a pump that gives no head would fail with a less telling reason. A user's solver may know better."""
    if case.pump and any(fidelity.solver in ("embedded", "loss_model") for fidelity in case.fidelities.values()):
        result = StageVariants(case.pump, case.machine).solve({}, np.empty(0), conditions)
        for message in find_head_errors(result.quantities):
            raise BadCase(("operating_points", point), f"{message}. Lower the flow, or raise pump.rpm or pump.D2.")


def _key_of(fidelity: str) -> tuple[str, ...]:
    return tuple(FINER.split(".")) if fidelity == FINER else ("fidelities", fidelity)


def in_process_solvers(case: Case, objects: Mapping[str, Any]) -> dict[str, Immediate]:
    """Of the fidelities that are Python, by name. This runs their files, unless `objects` has their code."""
    solvers: dict[str, Immediate] = {}
    for name, fidelity in case.fidelities.items():
        try:
            if fidelity.solver == "loss_model" and case.pump and objects.get(name) is None:
                solvers[name] = StageVariants(case.pump, case.machine)
            elif isinstance(fidelity.solver, Python):
                solvers[name] = PythonSolver(fidelity, objects.get(name))
            elif objects.get(name) is not None:
                raise MfoptError("must be python, since Study was given an object of this name")
        except MfoptError as error:
            raise BadCase((*_key_of(name), "solver"), str(error)) from None
    return solvers


def variants_of(case: Case) -> Variants:
    """What its designs change beside the blade's surface."""
    machine, variables = case.machine, case.variables
    return StageVariants(case.pump, machine, variables) if case.pump else Variants(machine, variables)


def open_runs(case: Case, store: Store, objects: Mapping[str, Any] | None = None) -> Runs:
    """The case's runs, kept in `store`. `objects` are Python fidelities, by name."""
    points, launcher = case.conditions(), make_launcher(case.launcher)
    needed, solvers = {name: case.needed(name) for name in points}, in_process_solvers(case, objects or {})
    return Runs(case.machine, points, case.fidelities, store, launcher, needed, variants_of(case), solvers)


def at_fidelity(case: Case, name: str | None) -> Case:
    """The case with only that fidelity, the top one by default. A lone local run gets the idle cores by default."""
    name = name or list(case.fidelities)[-1]
    if name not in case.fidelities:
        raise MfoptError(f"there is no fidelity '{name}'; {nearest(name, case.fidelities)}")
    fidelity = case.fidelities[name]
    if case.launcher.kind == "local" and not {"cores", "ranks"} & fidelity.resources.model_fields_set:
        resources = fidelity.resources.model_copy(update={"cores": count_idle_cores()})
        fidelity = fidelity.model_copy(update={"resources": resources})
    return case.model_copy(update={"fidelities": {name: fidelity}, "closing_check": None})


def at_control(case: Case, control: str, value: float) -> Case:
    """The case with only its first operating point, held at that throttle, back_pressure or mass_flow."""
    if not 0 < value < math.inf:
        raise MfoptError(f"{control} must be above 0, not {value:g}")
    name, point = next(iter(case.operating_points.items()))
    held = OperatingPoint.model_validate({"inlet": point.inlet, "speed": point.speed, control: value})
    return case.model_copy(update={"operating_points": {name: held}})


def run_now(runs: Runs, surface: np.ndarray, fidelity: str, point: str, retry: bool = True) -> Solution:
    """Submit a run and wait for it. Ctrl-C ends its job too. With `retry`, a stored failure is run again."""
    stored = runs.store.run(runs.key(surface, fidelity, point))
    if retry and stored and stored.state == "failed" and not isinstance(runs.fidelities[fidelity].solver, Manual):
        runs.forget(stored.key)
    key = runs.submit(surface, fidelity, point)
    try:
        while (run := runs.poll(key)).state == "pending":
            time.sleep(POLL_SECONDS)
    except KeyboardInterrupt:
        runs.launcher.cancel(runs.folder(key))
        runs.forget(key)
        raise
    path = runs.folder(key) / FIELD
    field = FlowField.load(path) if run.state == "done" and path.exists() else None
    return Solution(run, field, log_tail(path.parent), runs.points[point].row, runs.machine, surface)


def scratch_folder(case: Case) -> TemporaryDirectory[str]:
    """For jobs that are not kept. A cluster's nodes see the working folder, but not this machine's temporary one."""
    return TemporaryDirectory(prefix="mfopt-", dir=None if case.launcher.kind == "local" else Path.cwd())


def _take_in(runs: Runs, keys: list[str], settle: float) -> None:
    """Read what the user has dropped in, and stop with instructions if any job still waits."""
    if any(runs.poll(key).state == "pending" for key in keys):
        time.sleep(settle)
    if pending := [runs.folder(key) for key in keys if runs.poll(key).state == "pending"]:
        raise MfoptError(f"no result yet.\n{describe(waiting(pending))}\nThen run the same command again.")


def solve(case: Case, fidelity: str | None = None, folder: Path | str | None = None) -> dict[str, Solution]:
    """The baseline at each operating point, the first from a cold start. Raises MfoptError if a run fails.

    With `folder`, the jobs are kept there, and each point's field for ParaView. Jobs that the user runs are always
    kept, by default in runs/<name>-baseline.
    """
    solutions = solve_points(case, fidelity, folder)
    require_results(solutions)
    return solutions


def require_results(solutions: Mapping[str, Solution]) -> None:
    """Raise MfoptError, with the reason and the end of the log, if the run of one of `solutions` failed."""
    for point, solution in solutions.items():
        if solution.run.state == "failed":
            log = f"\nThe solver's log ends:\n{solution.log}" if solution.log else ""
            advice = _ADVICE.get(str(solution.run.reason).partition(":")[0], "")
            raise MfoptError(f"no result at '{point}': {solution.run.reason}{advice}{log}")


@one_thread()
def solve_points(case: Case, fidelity: str | None = None, folder: Path | str | None = None) -> dict[str, Solution]:
    """As `solve`, but a point whose run fails has a solution too, with the reason and no quantities."""
    case, folder = at_fidelity(case, fidelity), Path(folder) if folder else None
    check_solvers(case)
    [(name, settings)] = case.fidelities.items()
    if isinstance(settings.solver, Manual):
        folder = folder or Path("runs", f"{case.name}-baseline")
    surface = checked_blade(case).points({}).numpy()
    with scratch_folder(case) as scratch:
        runs = open_runs(case, Store(folder or Path(scratch)))
        with runs.store.claim():
            if folder and settings.gives_field:
                suffixes = (".vts", ".vtu") if isinstance(settings.solver, External) else (".vts",)
                require_replaceable(runs.store, [folder / f"{point}{end}" for point in runs.points for end in suffixes])
            if isinstance(settings.solver, Manual):
                _take_in(runs, [runs.submit(surface, name, point) for point in runs.points], settings.solver.settle)
            solutions = {point: run_now(runs, surface, name, point) for point in case.operating_points}
    for point, solution in solutions.items():
        if folder and solution.field:
            from mfopt.cfd.meshes import save_field  # PyVista is slow to import.

            record_outputs(runs.store, [save_field(solution.field, runs.points[point].row, folder, point)])
    return solutions
