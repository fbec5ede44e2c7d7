"""A study's CFD runs: each is a job folder and a row in the store, found again by a hash of its inputs."""

import hashlib
import itertools
import json
import shutil
import time
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from mfopt.cfd.code_versions import CodeChangedError, CodeTracker
from mfopt.cfd.conditions import Conditions
from mfopt.cfd.external.settings import External, Manual
from mfopt.cfd.external.waiting import FAILED
from mfopt.cfd.gridding import build_grid
from mfopt.cfd.in_process import Immediate
from mfopt.cfd.outages import RETRIED_RUNS, OutageMonitor
from mfopt.cfd.restarts import RESTART, RestartFinder, is_structured, keep_restart
from mfopt.cfd.result import CONDITIONS, FIELD, GRID, SURFACE, Result
from mfopt.cfd.settings import Fidelity
from mfopt.cfd.solvers import make_solver
from mfopt.cfd.source_files import SolverCode
from mfopt.cfd.su2.quantities import recompute_quantities
from mfopt.cfd.su2.settings import Su2
from mfopt.cfd.task import Task
from mfopt.cfd.validation import DEFAULT_TOLERANCE, validate_result
from mfopt.cfd.variants import Design, Variants, extra_blades
from mfopt.errors import BadCase, MfoptError
from mfopt.files import atomically, write_text
from mfopt.geometry.channel import Channel
from mfopt.geometry.settings import Machine
from mfopt.jobs.job import Job, JobStatus
from mfopt.jobs.launcher import Launcher
from mfopt.store.records import Run
from mfopt.store.store import DATABASE_NAME, Store

COMMAND = "command.json"
"""Written once a folder's inputs are complete."""
SLOW_FIDELITIES, _SLOW_SECONDS = "slow fidelities", 10.0
"""A note of the Python fidelities whose runs have all taken so long."""
_ROOM_FOR_BLADE, _ROOM_PER_NODE = 2_000_000, 100
"""About how many bytes a job's inputs take."""


class BadGrid(Exception):
    """The blade gives a grid that no solver could use."""


def check_solver(key: tuple[str, ...], fidelity: Fidelity, conditions: Conditions) -> None:
    """Raise BadCase at `key` if the fidelity's solver is missing, or its templates cannot be filled at this point."""
    try:
        if not fidelity.in_process:
            make_solver(fidelity).check(conditions)
    except BadCase as error:
        raise BadCase((*key, "solver", *error.key), error.cause) from None


class Runs:
    """Submits runs and takes in their results. Asking twice for the same run never runs it twice."""

    def __init__(
        self,
        machine: Machine,
        points: Mapping[str, Conditions],
        fidelities: Mapping[str, Fidelity],
        store: Store,
        launcher: Launcher,
        needed: Mapping[str, Sequence[str]] | None = None,
        variants: Variants | None = None,
        in_process: Mapping[str, Immediate] | None = None,
    ) -> None:
        """`needed` are the quantities, by operating point, without which a result is of no use.

        `in_process` has the solver of each fidelity that needs no job.
        """
        assert store.folder is not None, "jobs need a folder"
        self.machine, self.points, self.fidelities = machine, dict(points), dict(fidelities)
        self.store, self.launcher = store, launcher
        self.needed, self.variants = dict(needed or {}), variants or Variants(machine)
        self.variables = self.variants.variables
        self._in_process = in_process or {}
        self._solvers = {name: make_solver(each) for name, each in fidelities.items() if not each.in_process}
        self._jobs = store.folder / "jobs"
        self._restarts, self._outages = RestartFinder(self.folder), OutageMonitor(self)
        self._trackers: dict[str, CodeTracker] = {}
        self._pending: dict[str, tuple[np.ndarray, Design]] = {}
        """The surface and the design of each run under way."""
        self._prepared: set[Path] = set()

    def folder(self, key: str) -> Path:
        """A run's job folder."""
        return self._jobs / key

    def _read_code(self, fidelity: str) -> SolverCode:
        return (self._solvers.get(fidelity) or self._in_process[fidelity]).read_code()

    def get_code_tracker(self, fidelity: str) -> CodeTracker:
        """Return the tracker of the code of `fidelity`, as that was at the first call."""
        if fidelity not in self._trackers:
            ignored_files = self.fidelities[fidelity].ignore_changes
            self._trackers[fidelity] = CodeTracker(self.store, fidelity, self._read_code(fidelity), ignored_files)
        return self._trackers[fidelity]

    def record_code(self, fidelity: str, has_result: bool = False) -> None:
        """Store the code of `fidelity` as it is now. Raises CodeChangedError if it has changed meanwhile."""
        tracker = self.get_code_tracker(fidelity)
        if tracker.is_migrating and isinstance(self.fidelities[fidelity].solver, Su2) and self.machine.rpm:
            self._recompute_su2_runs(fidelity)
        tracker.record_code(self._read_code(fidelity), has_result)

    def _recompute_su2_runs(self, fidelity: str) -> None:
        """Revision 2 integrates the same fields differently. Only a run whose field was deleted is solved again."""
        runs = [run for run in self.store.runs() if (run.fidelity, run.state) == (fidelity, "done")]
        self.store.put(RETRIED_RUNS, [*self.store.get(RETRIED_RUNS, []), *(run.key for run in runs)])
        for run in runs:
            try:
                self.store.finish_run(run.key, recompute_quantities(self.folder(run.key)), run.cpu_seconds, run.cells)
            except OSError:
                self.forget(run.key)

    def identify_fidelity(self, fidelity: str) -> str:
        """Return a text that is the same for fidelities that give the same results, whatever their names."""
        return json.dumps(self._describe_fidelity(fidelity), sort_keys=True)

    def _describe_fidelity(self, fidelity: str) -> dict[str, object]:
        code_id = self.get_code_tracker(fidelity).version.id
        return self.fidelities[fidelity].physics() | ({"code": code_id} if code_id else {})

    def _conditions(self, point: str, design: Design, setting: float = 1) -> Conditions:
        held = self.points[point]
        return self.variants.conditions(design, replace(held, target=held.target * setting))

    def key(self, surface: np.ndarray, fidelity: str, point: str, design: Design | None = None) -> str:
        """The identity of a run, as `submit` takes it. Surfaces that agree to a nanometre are the same."""
        physics = [
            fidelity,
            point,
            self.machine.model_dump(include={"hub": True, "casing": True, "blade": {"hub_gap", "tip_gap", "position"}}),
            self._conditions(point, design or {}).as_dict(),
            self._describe_fidelity(fidelity),
            *self.variants.identity(design or {}),
        ]
        nanometres = np.rint(surface * 1e9).astype("<i8")
        return hashlib.sha256(json.dumps(physics, sort_keys=True).encode() + nanometres.tobytes()).hexdigest()[:16]

    def is_own(self, run: Run) -> bool:
        """Whether a stored run can be shown to have these physics, and not those of another case."""
        path = self.folder(run.key) / SURFACE
        if not (run.fidelity in self.fidelities and run.point in self.points and path.exists()):
            return False
        try:
            design = self.variants.recall(path.parent)
            key = self.key(np.load(path), run.fidelity, run.point, design)
        except (FileNotFoundError, MfoptError):  # It is another kind of machine's.
            return False
        fewest, most = self.variables["blades"].range if "blades" in self.variables else (0, 0)
        return key == run.key and fewest <= extra_blades(design) <= most

    def submit(
        self,
        surface: np.ndarray,
        fidelity: str,
        point: str,
        design: Design | None = None,
        start: Path | None = None,
        concurrent_keys: Collection[str] = (),
    ) -> str:
        """Start the run unless it is known, and return its key.

        `design` has the offsets behind the surface, which are 0 by default. A job needs only `variants.inputs`. It
        starts from the field `start` if that suits, and otherwise from the nearest stored one. It does not start from
        the runs of `concurrent_keys`, which may or may not have ended.
        """
        design = {name: np.array(offsets, float, ndmin=1) for name, offsets in (design or {}).items()}
        if self.get_code_tracker(fidelity).is_migrating:
            self.record_code(fidelity)
        key = self.key(surface, fidelity, point, design)
        run = self.store.run(key)
        if run is not None and run.state != "pending":
            return key
        if self.fidelities[fidelity].in_process:
            self._solve_here(key, surface, fidelity, point, design)
            return key
        if not (self.folder(key) / COMMAND).exists():
            self._prepare(self.folder(key), surface, design, fidelity, point, start, concurrent_keys)
        self.store.add_run(key, fidelity, point)
        self._pending[key] = surface.copy(), design
        self.poll(key)
        return key

    def solve_in_process(self, surface: np.ndarray, fidelity: str, point: str, design: Design) -> Result:
        """Whether or not the run is known. The result is not stored."""
        offsets = {name: np.array(design.get(name, [0] * each.points), float) for name, each in self.variables.items()}
        conditions = self._conditions(point, design, self.fidelities[fidelity].setting)
        began = time.monotonic()  # Not CPU time, since it may wait for another program.
        result = self._in_process[fidelity].solve(offsets, surface, conditions)
        result = validate_result(result, conditions, self.needed.get(point, ()))
        if not result.failure:
            self._record_speed(fidelity, is_slow=time.monotonic() - began > _SLOW_SECONDS)
        if not result.failure and time.monotonic() - began <= _SLOW_SECONDS:
            repeat = partial(self.solve_in_process, surface.copy(), fidelity, point, design)
            self._outages.control_calls[fidelity] = repeat
        return result

    def _record_speed(self, fidelity: str, is_slow: bool) -> None:
        """One slow call may be a compilation or a busy machine, so one fast call clears the fidelity for good."""
        slow = self.store.get(SLOW_FIDELITIES, [])
        if fidelity in slow and not is_slow:
            self.store.put(SLOW_FIDELITIES, [name for name in slow if name != fidelity])
        elif is_slow and not any((run.fidelity, run.state) == (fidelity, "done") for run in self.store.runs()):
            self.store.put(SLOW_FIDELITIES, sorted({fidelity, *slow}))

    def _solve_here(self, key: str, surface: np.ndarray, fidelity: str, point: str, design: Design) -> None:
        began = time.monotonic()  # Its CPU time may be another process's.
        solve = partial(self.solve_in_process, surface, fidelity, point, design)
        result = self._outages.review_call(key, fidelity, solve)
        self.record_code(fidelity)
        with self.store.transaction():
            self.store.add_run(key, fidelity, point)
            self._commit(key, fidelity, result, time.monotonic() - began)

    def _commit(self, key: str, fidelity: str, result: Result, cpu_seconds: float) -> None:
        if result.failure:
            self.store.fail_run(key, result.failure, cpu_seconds)
        else:
            self.store.finish_run(key, result.quantities, cpu_seconds, self.fidelities[fidelity].cell_count)

    def _prepare(
        self,
        folder: Path,
        surface: np.ndarray,
        design: Design,
        fidelity: str,
        point: str,
        start: Path | None = None,
        concurrent_keys: Collection[str] = (),
    ) -> None:
        def choose_field() -> Path | None:
            if start and is_structured(start):
                return start
            candidates = [run for run in self.with_fields() if run.key not in concurrent_keys]
            return self._restarts.find_nearest(candidates, self.points, surface, fidelity, point)

        settings = self.fidelities[fidelity]
        check_solver(("fidelities", fidelity), settings, self.points[point])
        machine = self.variants.machine(design)
        grid = build_grid(machine, Channel(machine.hub, machine.casing), surface, settings.cells)
        if fault := grid.fault():
            raise BadGrid(fault)
        self._require_room(_ROOM_FOR_BLADE + _ROOM_PER_NODE * grid.nodes[..., 0].size)
        self.record_code(fidelity)
        folder.mkdir(parents=True, exist_ok=True)
        with atomically(folder / SURFACE) as scratch:
            np.save(scratch, surface)
        grid.save(folder / GRID)
        self.variants.note(folder, design)
        conditions = self._conditions(point, design, settings.setting)
        if settings.solver == "embedded":
            conditions = self.variants.in_passage(design, conditions)
        conditions.save(folder / CONDITIONS)
        task = Task(machine, surface, grid, conditions, keep_restart(folder, choose_field))
        write_text(folder / COMMAND, json.dumps(self._solvers[fidelity].prepare(folder, task)))
        self._prepared.add(folder)

    def _require_room(self, size: int) -> None:
        """VTK's writers answer a full disk with pages of errors, so it is found out before they start."""
        home = self._jobs.parent
        if not (home / DATABASE_NAME).exists():
            raise MfoptError(f"{home} was moved or deleted. If it was moved, resume in its new place.")
        disk = shutil.disk_usage(home)
        if disk.total and disk.free < size:  # Some file systems report no size at all.
            raise MfoptError(
                f"The disk of {home} is too full for another job. Free some space, then run the same command again."
            )

    def with_fields(self) -> list[Run]:
        """The finished runs that left a flow field."""
        return [run for run in self.store.runs() if run.state == "done" and (self.folder(run.key) / FIELD).exists()]

    def poll(self, key: str) -> Run:
        """The run as it now stands. A job that has ended is committed to the store. Raises OutageError."""
        run, folder = self.store.run(key), self.folder(key)
        assert run is not None
        if run.state != "pending" or self._outages.is_delayed(key):
            return run
        if not (folder / COMMAND).exists():  # Someone has deleted the folder.
            if key not in self._pending:
                return run
            self._prepare(folder, *self._pending[key], run.fidelity, run.point)
        is_manual = isinstance(self.fidelities[run.fidelity].solver, Manual)
        # A job that the user runs has no process here: only its files can tell.
        status = JobStatus("ended") if is_manual else self.advance_job(run, folder)
        if status.state != "ended" or (result := self.collect_job(run, folder, status)) is None:
            return run
        if is_manual or self._outages.review_job(run, status, result):
            with suppress(CodeChangedError):  # The job checked its code when it started.
                self.record_code(run.fidelity, has_result=not result.failure)
            self._pending.pop(key, None)
            self._commit(key, run.fidelity, result, status.cpu_seconds)
        return self.store.run(key) or run

    def advance_job(self, run: Run, job_directory: Path) -> JobStatus:
        """Return the status of the job in `job_directory`, which solves `run`, and submit it if it needs that."""
        status = self.launcher.status(job_directory)
        if status.state != "unsubmitted" and not status.interrupted:
            return status
        if job_directory not in self._prepared:  # The command may name resources or paths that have changed since.
            self._prepare_from(job_directory, self.folder(run.key), run)
        command = json.loads((job_directory / COMMAND).read_text(encoding="utf-8"))
        self.launcher.submit(Job(job_directory, command, self.fidelities[run.fidelity].resources))
        return JobStatus("queued")

    def _prepare_from(self, job_directory: Path, source: Path, run: Run) -> None:
        self._prepare(job_directory, np.load(source / SURFACE), self.variants.recall(source), run.fidelity, run.point)

    def collect_job(self, run: Run, job_directory: Path, status: JobStatus) -> Result | None:
        """Return the validated result of the ended job in `job_directory`, or None while the user's is awaited."""
        if status.failure:
            return Result(failure=status.failure, is_crash=status.exit_code is not None)
        settings, needed = self.fidelities[run.fidelity], self.needed.get(run.point, ())
        result = self._solvers[run.fidelity].collect(job_directory, needed)
        if result is None or result.failure:
            return result
        design = self.variants.recall(job_directory)
        conditions = self._conditions(run.point, design, settings.setting)
        if settings.solver == "embedded":
            result = Result(self.variants.complete(design, conditions, result.quantities))
        tolerance = settings.solver.tolerance if isinstance(settings.solver, External) else DEFAULT_TOLERANCE
        return validate_result(result, conditions, needed, tolerance)

    def requeue(self, key: str) -> Path:
        """Make the job of the run `key` unsubmitted again. Returns the directory that keeps its old files."""
        run, job_directory = self.store.run(key), self.folder(key)
        assert run is not None
        self.store.reopen_run(key)
        archive = self._archive_job(key)
        # A kill before the inputs are back is harmless: `submit` writes them again.
        job_directory.mkdir()
        for name in (RESTART, FAILED):
            with suppress(FileNotFoundError):
                shutil.copyfile(archive / name, job_directory / name)
        self._prepare_from(job_directory, archive, run)
        return archive

    def _archive_job(self, key: str) -> Path:
        paths = (self.folder(f"{key}.failed-{number}") for number in itertools.count(1))
        return self.folder(key).rename(next(path for path in paths if not path.exists()))

    def forget(self, key: str) -> None:
        """Make way for another try of a run. Its folder is kept as <key>.failed-1, -2, ..."""
        if self.folder(key).exists():
            self._archive_job(key)
        self.store.forget_run(key)
