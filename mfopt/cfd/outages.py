"""Tells a failure of the infrastructure, which is retried at no cost, from a failure of the design."""

import os
import re
import shutil
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from mfopt.cfd.external.waiting import FAILED
from mfopt.cfd.result import SURFACE, Result
from mfopt.errors import MfoptError
from mfopt.jobs.attempt import LOG_NAME
from mfopt.jobs.job import JobStatus
from mfopt.jobs.launcher import log_tail
from mfopt.store.records import Run

if TYPE_CHECKING:
    from mfopt.cfd.runs import Runs

RETRIED_RUNS = "retried runs"
"""A note: the keys of the runs that the latest outage made pending again."""
_CRASHES = "consecutive crashes"
"""A note: for each fidelity, the keys of the runs that have crashed since its solver was last seen to work."""
_SUSPECTS = "runs in an outage"
"""A note: the keys of the runs that were under way in an outage. Each gets one more attempt."""
RETRY_DELAYS = (1.0, 5.0)
"""The wait before each further attempt [s]."""
_CRASHES_BEFORE_CONTROL = 3
_CHEAP_CONTROL_SECONDS = 60.0
_OUTAGE_EXIT_CODES = (os.EX_UNAVAILABLE, os.EX_TEMPFAIL, 126, 127)
"""The last two are a shell's for a program that cannot be executed or found."""

_LICENCE = re.compile(r"licen[cs](e|ing)|lizenz|flex(lm|net)|lmgrd|ansysli|\b(rlm|lmx|dsls)\b", re.IGNORECASE)
_LICENCE_ERROR = re.compile(
    r"unreachable|unavailable|fail|fehl|unable|can ?not|n't|\b(no|not|nicht|keine|down|busy|lost|out of)\b|denied"
    r"|expired|error|exceed|in use|waiting|queued|refused|timed? ?out|reached|insufficient|invalid|exhausted",
    re.IGNORECASE,
)
_LICENCE_NOTICE = re.compile(r"public licen|warrant|copyright|\bgnu\b|along with|agreement|\bterms\b", re.IGNORECASE)
_SYSTEM_ERROR = re.compile(
    r"connection ?(refused|timed out)|no route to host|network is unreachable|could not resolve host|stale (nfs )?file"
    r"|input/output error|transport endpoint is not|read-only file system|error while loading shared libraries"
    r"|not enough slots available",
    re.IGNORECASE,
)
_SOLVER_STARTED = re.compile(
    r"diverg|floating.point|segmentation|\bnan\b|negative (cell|volume|pressure|density|temperature)|converge"
    r"|residual|iteration|licen[cs]es? (was |is )?(checked out|granted|acquired|obtained)",
    re.IGNORECASE,
)


class OutageError(MfoptError):
    """The solver cannot run for any design. The runs that it hit are pending, and cost nothing."""


def find_outage_line(log: str) -> str | None:
    """Return the line of `log` that reports a licence or system error, unless the solver went on working after it."""
    for line in reversed(log.splitlines()):
        is_licence_error = _LICENCE.search(line) and _LICENCE_ERROR.search(line) and not _LICENCE_NOTICE.search(line)
        if is_licence_error or _SYSTEM_ERROR.search(line):
            return line.strip()
        if _SOLVER_STARTED.search(line):
            break
    return None


class OutageMonitor:
    """Reviews each result of `runs` before it is stored.

    A failure whose log or exit code shows an outage is retried. Other crashes are the design's, until several come in a
    row: then a control run repeats a design that has succeeded, and if that crashes too, they were an outage.
    """

    def __init__(self, runs: "Runs") -> None:
        self._runs, self._store = runs, runs.store
        self._attempts: dict[str, int] = {}
        self._retry_times: dict[str, float] = {}
        self._control_starts: dict[str, float] = {}
        self.control_calls: dict[str, Callable[[], Result]] = {}
        """For each Python fidelity, a call that has succeeded and takes little time."""

    def is_delayed(self, key: str) -> bool:
        """Whether the run's next attempt must wait."""
        return time.monotonic() < self._retry_times.get(key, 0)

    def review_job(self, run: Run, status: JobStatus, result: Result) -> bool:
        """Return whether `result` is final. If not, `run` stays pending. Raises OutageError."""
        directory = self._runs.folder(run.key)
        if not result.failure or (directory / FAILED).exists():
            self._record_crashes(run.fidelity, [])
            return True
        if run.key in (suspects := self._store.get(_SUSPECTS, [])):
            self._store.put(_SUSPECTS, [key for key in suspects if key != run.key])
            self._runs.requeue(run.key)
            return False
        if status.exit_code in _OUTAGE_EXIT_CODES or find_outage_line(log_tail(directory)):
            attempt = self._attempts[run.key] = self._attempts.get(run.key, 0) + 1
            if attempt > len(RETRY_DELAYS):
                del self._attempts[run.key]
                advice = f"If the design itself is the cause, put a file named {FAILED} in {directory} first."
                raise self._stop_jobs(run, [], f"failed {attempt} times ({result.failure})", advice)
            self._retry_times[run.key] = time.monotonic() + RETRY_DELAYS[attempt - 1]
            self._runs.requeue(run.key)
            return False
        crashes = self._store.get(_CRASHES, {}).get(run.fidelity, [])
        if result.is_crash and len(crashes) + 1 >= _CRASHES_BEFORE_CONTROL:
            if (is_working := self._poll_control(run, status)) is None:
                return False
            if not is_working:
                cause = (
                    f"crashed {len(crashes) + 1} times in a row ({result.failure}), and on a design that it had solved"
                )
                raise self._stop_jobs(run, crashes, cause)
            self._record_crashes(run.fidelity, [])
        else:
            self._record_crashes(run.fidelity, [*crashes, run.key] if result.is_crash else [])
        return True

    def review_call(self, key: str, fidelity: str, solve: Callable[[], Result]) -> Result:
        """Return the final result of `solve`, the run `key` of a Python fidelity. Raises OutageError."""
        result, delays = solve(), list(RETRY_DELAYS)
        while (is_outage := bool(find_outage_line(result.failure or ""))) and delays:
            time.sleep(delays.pop(0))
            result = solve()
        crashes = self._store.get(_CRASHES, {}).get(fidelity, []) if result.is_crash else []
        if is_outage or len(crashes) + 1 >= _CRASHES_BEFORE_CONTROL:
            control = self.control_calls.get(fidelity)
            if control().failure if control else is_outage:
                self._store.put(RETRIED_RUNS, [*crashes, key])
                for crashed_key in crashes:
                    self._store.forget_run(crashed_key)
                self._record_crashes(fidelity, [])
                raise OutageError(_describe_outage(fidelity, f"keeps failing ({result.failure})"))
            self._record_crashes(fidelity, [])
        else:
            self._record_crashes(fidelity, [*crashes, key] if result.is_crash else [])
        return result

    def _record_crashes(self, fidelity: str, keys: list[str]) -> None:
        crashes = self._store.get(_CRASHES, {})
        if crashes.get(fidelity, []) != keys:
            self._store.put(_CRASHES, crashes | {fidelity: keys})

    def _poll_control(self, run: Run, crash: JobStatus) -> bool | None:
        """Return whether the solver still works on a design that it has solved, or None while that is not known."""
        runs, directory = self._runs, self._runs.folder(f"{run.key}.control")
        solved = (other for other in self._store.runs() if (other.fidelity, other.state) == (run.fidelity, "done"))
        reference = next((other for other in solved if self._can_repeat(other)), None)
        if reference is None:
            return True
        # A crash late in an expensive run would take as long to reproduce, and the solver evidently started.
        if crash.wall_seconds > max(
            _CHEAP_CONTROL_SECONDS, runs.launcher.status(runs.folder(reference.key)).wall_seconds / 10
        ):
            return True
        status = runs.advance_job(reference, directory)
        if status.state == "running":
            elapsed = time.monotonic() - self._control_starts.setdefault(run.key, time.monotonic())
            if elapsed < 2 * crash.wall_seconds + 10:
                return None
            runs.launcher.cancel(directory)  # It has outlived the crashes.
            is_working = True
        elif status.state == "ended":
            result = runs.collect_job(reference, directory, status)
            is_working = not (result and result.is_crash)
        else:
            return None
        shutil.rmtree(directory, ignore_errors=True)
        return is_working

    def _can_repeat(self, run: Run) -> bool:
        return (self._runs.folder(run.key) / SURFACE).exists() and self._runs.is_own(run)

    def _stop_jobs(self, run: Run, crashed_keys: list[str], cause: str, advice: str = "") -> OutageError:
        """Make `run` and those of `crashed_keys` pending again, and return the error to raise."""
        crashed = [other for other in map(self._store.run, crashed_keys) if other and self._can_repeat(other)]
        pending = [other.key for other in self._store.runs() if other.state == "pending" and other.key != run.key]
        self._store.put(_SUSPECTS, pending)
        self._store.put(RETRIED_RUNS, [other.key for other in (*crashed, run)])
        for other in crashed:
            self._runs.requeue(other.key)
        archive: Path = self._runs.requeue(run.key)
        self._record_crashes(run.fidelity, [])
        log = f"The end of {archive / LOG_NAME}:\n{log_tail(archive)}\n"
        return OutageError(_describe_outage(run.fidelity, cause, log) + f" {advice}".rstrip())


def _describe_outage(fidelity: str, cause: str, log: str = "") -> str:
    return (
        f"The solver of fidelity '{fidelity}' {cause}. That points to its licence or its environment, not to the "
        f"design.\n{log}Fix the cause and run the same command again: these runs are retried at no cost to the budget."
    )
