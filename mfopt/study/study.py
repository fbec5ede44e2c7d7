"""A case, its folder, and the OpenMDAO problem that optimizes it."""

import logging
import sqlite3
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import openmdao.api as om

from mfopt.cfd.outages import OutageError
from mfopt.driver.driver import MultiFidelityDriver
from mfopt.driver.earlier_cases import EarlierCases
from mfopt.driver.false_start import FalseStart
from mfopt.driver.internals import own_message
from mfopt.driver.own_reports import write_openmdao_reports
from mfopt.errors import BadCase, MfoptError
from mfopt.jobs.attempt import LOG_NAME
from mfopt.jobs.launcher import log_tail
from mfopt.store.store import Store
from mfopt.study.case import Case
from mfopt.study.closing import run_closing_check
from mfopt.study.earlier import sort_earlier
from mfopt.study.folder import (
    N2,
    OPTIMIZER_REPORT,
    RECORDER,
    SOURCE_UNITS,
    admit,
    refuse_clashes,
    reopen_retried_evaluations,
)
from mfopt.study.forecasts import Forecasts
from mfopt.study.migration import inherit_stored_defaults, read_stored_physics
from mfopt.study.model import build_model
from mfopt.study.progress import default_progress
from mfopt.study.recheck import require_same_fidelities
from mfopt.study.responses import Responses
from mfopt.study.results import Results
from mfopt.study.solving import check_solvers, checked_blade, open_runs
from mfopt.study.status import JOBS, summarize
from mfopt.threads import one_thread

Progress = Callable[[dict[str, Any]], None]
logger = logging.getLogger(__name__)


@contextmanager
def _optional(what: str) -> Iterator[None]:
    """A study's results are safe before its reports are begun, and no fault in those may fail it."""
    try:
        yield
    except Exception as error:
        logger.warning("The study is whole, but %s could not be written: %s", what, error)
        logger.debug("Its traceback:", exc_info=True)


class Study:
    """`run` starts or resumes the study in `folder`, runs/<name> by default.

    `components` has OpenMDAO components by the label that the case's constraints use, and the function or component
    of a `python` fidelity by that fidelity's name. They take the place of any that the case names.
    """

    def __init__(
        self, case: Case, folder: Path | str | None = None, components: Mapping[str, Any] | None = None
    ) -> None:
        if not case.variables:
            raise BadCase(("variables",), "a study needs at least one")
        self.folder = Path(folder or Path("runs", case.name))
        case = inherit_stored_defaults(case, read_stored_physics(self.folder))
        self.case, self.blade, self._objects = case, checked_blade(case), dict(components or {})
        refuse_clashes(self.folder)
        self.earlier = sort_earlier(case, self.folder)
        self.responses = Responses(case, self.blade, self._objects)
        self.store = Store(self.folder)
        self.runs = open_runs(case, self.store, self._objects)
        self.runs.needed = {point: self.responses.needed(point) for point in case.operating_points}
        self.report: Path | None = None
        """The report that the latest `run` wrote."""

    def _driver(self) -> MultiFidelityDriver:
        case = self.case
        return MultiFidelityDriver(
            "level",
            case.costs,
            case.budget,
            case.seed,
            self.store,
            integers=["blades"] if "blades" in case.variables else [],
            sample_only=case.sample_only,
            max_seconds=case.stop.hours and 3600 * case.stop.hours,
            patience=case.stop.patience,
            warm_start=self.earlier.results,
        )

    def problem(self, proxy_only: bool = False) -> om.Problem:
        """A new problem, not yet set up. Its model runs under any driver.

        With `proxy_only` it runs no CFD: the proxy first learns from the study's runs, and the driver is SLSQP. That
        takes the first objective, and leaves the number of blades as it is set.
        """
        driver = om.ScipyOptimizeDriver(optimizer="SLSQP", tol=1e-8, disp=False) if proxy_only else self._driver()
        model = build_model(self.case, self.blade, self.runs, self.responses, proxy_only, self.earlier.fields)
        return om.Problem(model, driver, reports=False, work_dir=str(self.folder.absolute()))

    def run(self, on_progress: Progress | None = None, report: bool = True) -> dict[str, Any]:
        """Spend the budget, check the gain, and write summary.json, cases.sql and best/case.yaml. Returns the summary.

        `on_progress` is given the summary so far, after each step and about once a second. With `report`, the run ends
        by writing report.html and OpenMDAO's reports.
        """
        self.report = None
        check_solvers(self.case)
        goals = self.responses.goals
        with self.store.claim():
            try:
                units = {aim.name: goals.unit(aim) for aim in goals.aims}
                admit(self.case, self.runs, self.folder, self._objects, units)
                require_same_fidelities(self.runs, self.blade)
                self.store.put(SOURCE_UNITS, goals.sources)
                return self._optimize(on_progress or default_progress(), report)
            except FalseStart as error:
                raise self._explained(error) from None
            except (OSError, sqlite3.OperationalError) as error:
                raise MfoptError(
                    f"Cannot go on in {self.folder}: {own_message(error)}. Check that the disk is not full and that "
                    "you may write there, then run the same command again. Everything stored so far is kept."
                ) from None

    @one_thread()
    def _optimize(self, on_progress: Progress, report: bool) -> dict[str, Any]:
        results = Results(self.case, self.blade, self.runs, self.responses, self.folder)
        problem = self.problem()
        driver, proxy = problem.driver, getattr(problem.model, "proxy", None)
        forecasts = proxy and Forecasts(proxy.options["tutor"])
        if proxy:  # Earlier evaluations are recorded again before the first step, and it has learned their answers.
            proxy.resting = True

        def progress() -> None:
            if proxy:
                proxy.resting = False
            results.publish(driver)
            if forecasts:
                forecasts.update()
            on_progress(summarize(self.store))

        driver.options["on_progress"] = progress
        driver.earlier_cases = EarlierCases(self.folder / RECORDER)
        driver.add_recorder(om.SqliteRecorder(self.folder.absolute() / RECORDER))
        # Surfaces are large, and follow from the design variables.
        driver.recording_options.update({"includes": ["*"], "excludes": ["*surface"], "record_inputs": False})
        problem.setup()
        try:
            problem.run_driver()
        except BaseException as error:
            with suppress(OSError, MfoptError):  # What stopped the study may stop this too.
                if isinstance(error, OutageError):
                    reopen_retried_evaluations(self.store)
                results.write_summary()
            raise
        finally:
            problem.cleanup()
        results.publish(driver)
        if self.case.closing_check and driver.baseline and driver.best:
            run_closing_check(self.case, self.runs, self.responses, self._objects, driver, results, on_progress)
        summary = results.write_summary()
        if report:
            self._write_reports(problem)
        return summary

    def _write_reports(self, problem: om.Problem) -> None:
        with _optional("its report"):
            from mfopt.report.writing import write_report  # The one import from a row above: that reads studies.

            self.report = write_report(self.folder)
        with _optional("OpenMDAO's reports"):
            write_openmdao_reports(problem, self.folder / N2, self.folder / OPTIMIZER_REPORT)

    def _explained(self, error: FalseStart) -> MfoptError:
        """In the case's terms, with the solver's last words."""
        last = error.failures[-1]
        fidelity = list(self.case.fidelities)[last.level]
        if last.design == self.store.get("baseline"):
            lines = [f"The baseline failed at fidelity '{fidelity}': {last.reason}"]
        else:
            count = len(error.failures)
            lines = [f"The first {count} designs after the baseline all failed, the last at fidelity '{fidelity}': "]
            lines[0] += str(last.reason)
        keys = self.store.get(JOBS, {}).get(str(last.id), {}).values()
        if blamed := next((key for key in keys if key in str(last.reason)), None):
            job = self.runs.folder(blamed)
            lines.append(f"The end of {job / LOG_NAME}:\n{log}" if (log := log_tail(job)) else f"{job} has no log.")
        advice = "Put the cause right, in the case or elsewhere, and run the same command again to retry."
        return MfoptError("\n".join([*lines, advice]))
