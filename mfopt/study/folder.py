"""What a study's folder admits: the same physics, a correction after a false start, and no harm to other files."""

import hashlib
import json
import shutil
from collections.abc import Mapping
from contextlib import closing, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from mfopt.cfd.code_versions import CodeChangedError
from mfopt.cfd.outages import RETRIED_RUNS, OutageError
from mfopt.cfd.runs import Runs
from mfopt.driver.false_start import is_false_start
from mfopt.errors import MfoptError
from mfopt.proxy.nets.storage import DESCRIPTION
from mfopt.store.differences import first_difference
from mfopt.store.store import CODE_VERSIONS, DATABASE_NAME, Store
from mfopt.study.case import Case
from mfopt.study.casefile import dump_settings, write_settings
from mfopt.study.status import CASE, CLOSING, CLOSING_FOLDER, JOBS, PHYSICS, PLAN

SUMMARY, RECORDER, BEST, PROXY = "summary.json", "cases.sql", "best/case.yaml", "proxy"
COPY, SECOND_COPY = "case.yaml", "case.as-run.yaml"
REPORT, N2, OPTIMIZER_REPORT = REPORTS = "report.html", "reports/n2.html", "reports/opt_report.html"
FORECASTS, FORECAST_CUTS = "forecasts", "forecast cuts"
"""Notes of what the proxy predicted before it learned the answer; `mfopt.study.forecasts` describes them."""
SOURCE_UNITS = "source units"
"""A note: the unit of each `place:quantity` that the objectives and constraints read."""
_CODE = "code"
"""A note: the id of each fidelity's `mfopt.cfd.code_versions.CodeVersion`."""
_OWN_COPIES = "own copies"
"""A note: the digests of the case files that mfopt wrote."""


def _has_run(folder: Path) -> bool:
    """`solve`, `speedline` and `sensitivity` leave a store too, but none of a study's files."""
    if not (folder / DATABASE_NAME).exists():
        return False
    with closing(Store.read(folder)) as store:
        return bool(store.get(PLAN) or store.get(_OWN_COPIES))


def refuse_clashes(folder: Path) -> None:
    """A new study may share a folder with other files, but not with any that it would replace."""
    names = (SUMMARY, RECORDER, BEST, PROXY, CLOSING_FOLDER, SECOND_COPY, *REPORTS)
    taken = [name for name in names if (folder / name).exists()]
    if PROXY in taken and (folder / DATABASE_NAME).exists() and (folder / PROXY / DESCRIPTION).exists():
        taken.remove(PROXY)  # `Study.problem` trains one without a run.
    if taken and not _has_run(folder):
        raise MfoptError(f"A new study would replace {folder / taken[0]}. Move that, or use another folder.")


def admit(case: Case, runs: Runs, folder: Path, objects: Mapping[str, Any], units: Mapping[str, str | None]) -> None:
    """Ready the claimed folder for a run of the case, or refuse the case and change nothing.

    `objects` are the components from Python, which are known by their names alone. `units` are the objectives'.
    """
    store = runs.store
    names = {label: getattr(each, "__qualname__", type(each).__qualname__) for label, each in objects.items()}
    physics = json.loads(json.dumps(case.physics() | ({"components from Python": names} if names else {})))
    stored = store.get(PHYSICS)
    stalled = stored is not None and is_false_start(store, case.budget)
    is_correctable = stored is not None and (stalled or not store.runs() or _has_early_outage(store))
    corrected = (
        is_correctable
        and first_difference(stored, physics) is not None
        # A run with no cells was Python's, and costs nothing to repeat.
        and all(runs.is_own(run) for run in store.runs() if run.state == "done" and run.cells)
    )
    if stored is not None and not corrected:
        store.require_same(PHYSICS, physics)
        corrected = _has_corrected_code(runs, is_correctable)
    if corrected:
        _start_again(runs, folder)
    store.require_same(PHYSICS, physics)
    for name in runs.fidelities:
        runs.record_code(name)
    store.put(_CODE, {name: runs.get_code_tracker(name).version.id for name in runs.fidelities})
    _drop_foreign_runs(runs)
    if stalled and not corrected:
        _forget_failures(runs)
    reopen_retried_evaluations(store)
    store.put(RETRIED_RUNS, [])
    plan = {key: physics[key] for key in ("objective", "objectives") if key in physics}
    plan |= {"name": case.name, "budget": case.budget, "units": units}
    store.put(PLAN, plan | {"fidelities": [*case.fidelities], "points": [*case.operating_points]})
    store.put(CASE, dump_settings(case, {}) | {"machine": None})
    if not case.closing_check:
        store.put(CLOSING, None)
    _copy_case(case, store, folder)


def _has_early_outage(store: Store) -> bool:
    """Whether an outage stopped the study before any design but the baseline had a result."""
    baseline = store.get("baseline")
    has_result = any(evaluation.state == "done" and evaluation.design != baseline for evaluation in store.evaluations())
    return bool(store.get(RETRIED_RUNS)) and not has_result


def _has_corrected_code(runs: Runs, is_correctable: bool) -> bool:
    """Whether a solver's code has changed where that voids no design's result. Any other change raises."""
    is_corrected = False
    for name, version_id in runs.store.get(_CODE, {}).items():
        try:
            runs.get_code_tracker(name).require_version(version_id)
        except CodeChangedError:
            if not is_correctable and any((run.fidelity, run.state) == (name, "done") for run in runs.store.runs()):
                raise
            is_corrected = True
    return is_corrected


def reopen_retried_evaluations(store: Store) -> None:
    """Make pending the evaluations whose runs are to be retried, which returns their cost to the budget."""
    retried_keys = set(store.get(RETRIED_RUNS, []))
    with store.transaction():
        for evaluation_id, keys in store.get(JOBS, {}).items():
            if retried_keys & set(keys.values()):
                store.reopen_evaluation(int(evaluation_id))


def _forget_failures(runs: Runs) -> None:
    """Also those that ended after the study had stopped, most likely of the same cause."""
    for run in runs.store.runs():
        with suppress(OutageError):
            if runs.poll(run.key).state == "failed":
                runs.forget(run.key)


def _start_again(runs: Runs, folder: Path) -> None:
    """Keep only the runs that hold for the corrected case too. The store changes last, so a kill here is harmless."""
    for run in runs.store.runs():
        if not runs.is_own(run):
            if runs.folder(run.key).exists():
                runs.launcher.cancel(runs.folder(run.key))
            runs.forget(run.key)
    _forget_failures(runs)
    shutil.rmtree(folder / PROXY, ignore_errors=True)
    for name in (SUMMARY, BEST):
        (folder / name).unlink(missing_ok=True)
    runs.store.start_again(keep=[_OWN_COPIES, CODE_VERSIONS])


def _drop_foreign_runs(runs: Runs) -> None:
    """`solve --out` may have left runs of other physics, which the proxy must not learn. Their folders stay."""
    asked_for = {key for keys in runs.store.get(JOBS, {}).values() for key in keys.values()}
    for run in runs.store.runs():
        if run.key not in asked_for and not runs.is_own(run):
            runs.store.forget_run(run.key)


def _digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def _copy_case(case: Case, store: Store, folder: Path) -> None:
    """A case.yaml that the user put there, or has edited, is left alone."""
    own, path = store.get(_OWN_COPIES, []), folder / COPY
    if path.exists() and _digest(path) not in own:
        path = folder / SECOND_COPY
    else:
        with TemporaryDirectory() as scratch:  # Noted before it is written, in case of a kill in between.
            write_settings(case, Path(scratch, COPY))
            store.put(_OWN_COPIES, sorted({*own, _digest(Path(scratch, COPY))}))
    write_settings(case, path)
