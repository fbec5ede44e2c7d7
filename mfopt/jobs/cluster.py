"""Jobs in a scheduler's queue, on a file system that the nodes share with this machine."""

import logging
import math
import re
import shutil
import time
from contextlib import suppress
from dataclasses import dataclass, field

from mfopt.errors import MfoptError
from mfopt.jobs.attempt import Attempt, Ending, Request, read, tail, write
from mfopt.jobs.base import BaseLauncher, Progress, cancellation
from mfopt.jobs.schedulers import SCHEDULERS, SchedulerError
from mfopt.jobs.settings import LauncherSettings
from mfopt.jobs.survey import Surveyor

DEFAULT_SLOTS = 8
_log = logging.getLogger(__name__)
_BUSY = re.compile(
    r"timed out|unable to contact|(cannot|could not) connect|connection re(fused|set)|communication (failure|error)"
    r"|temporarily|try again|not responding|is down|zero bytes",
    re.IGNORECASE,
)
_UNKNOWN_CLUSTER = re.compile(r"--cluster|unknown host", re.IGNORECASE)


@dataclass
class _Trace:
    """The last sign of life of an attempt. Times are on the monotonic clock."""

    heartbeat: int | None
    since: float = field(default_factory=time.monotonic)
    """When it was sent, or its heartbeat last changed. Older answers of the scheduler say nothing."""
    missed_at: float = math.inf
    """When it was first found to have left the queue."""


class ClusterLauncher(BaseLauncher):
    """Finds jobs in the queue by name, so that it need not have heard the answer to a submission.

    Where it cannot know, it sends the attempt again. That may queue two runners, but only one runs the command.
    """

    def __init__(self, settings: LauncherSettings) -> None:
        super().__init__(settings.kind, settings.slots or DEFAULT_SLOTS)
        self._scheduler = SCHEDULERS[settings.kind]()
        self._poll_interval = settings.poll_interval
        self._surveyors: dict[str | None, Surveyor] = {}
        self._file_lag = settings.file_lag
        self._traces: dict[str, _Trace] = {}

    def _get_cluster(self, attempt: Attempt, request: Request) -> str | None:
        return self._scheduler.get_cluster(request, _read_job_id(attempt))

    def _get_surveyor(self, attempt: Attempt, request: Request) -> Surveyor:
        cluster = self._get_cluster(attempt, request)
        if cluster not in self._surveyors:
            self._surveyors[cluster] = Surveyor(self._scheduler, self._poll_interval, cluster)
        return self._surveyors[cluster]

    def _start(self, attempt: Attempt, request: Request) -> None:
        try:
            self._require_programs()
            self._send(attempt, request)
        except MfoptError:
            attempt.request.unlink()  # Unsubmitted again, so that corrected settings take effect.
            raise
        self._traces[request["name"]] = _Trace(heartbeat=None)

    def _send(self, attempt: Attempt, request: Request) -> None:
        """Leave no receipt if the scheduler is out of reach; `_watch` then sends again."""
        for _ in range(2):
            try:
                return write(attempt.receipt, self._scheduler.send(attempt, request))
            except SchedulerError as error:
                message = str(error)
            # Only a scheduler that answers other questions, and says no twice, has refused the job.
            survey = None if _BUSY.search(message) else self._get_surveyor(attempt, request).ask()
            if survey is None and _UNKNOWN_CLUSTER.search(message):
                break  # The list of jobs fails for the same reason.
            if survey is None or survey.named(request["name"]):
                return _log.warning("The job in %s is not confirmed and will be kept: %s", attempt.folder, message)
        raise MfoptError(f"The scheduler refused the job in {attempt.folder}: {message}")

    def _watch(self, attempt: Attempt, request: Request) -> Progress | Ending:
        name, heartbeat = request["name"], _heartbeat(attempt)
        progress: Progress = "queued" if heartbeat is None else "running"
        if name not in self._traces:
            self._require_programs()
        if name not in self._traces or self._traces[name].heartbeat != heartbeat:
            self._traces[name] = _Trace(heartbeat)
        trace, survey = self._traces[name], self._get_surveyor(attempt, request).latest()
        if survey.asked_at <= trace.since:
            return progress
        entries = survey.named(name)
        states = {entry.state for entry in entries}
        if heartbeat is None and not attempt.receipt.exists():
            if not entries:
                self._start(attempt, request)
                return progress
            write(attempt.receipt, entries[0].id)
        live_states = states - self._scheduler.ended_states
        requeued = heartbeat is not None and bool(live_states) and live_states <= self._scheduler.requeued_states
        if live_states and not requeued:
            trace.missed_at = math.inf
            return progress
        # Its last files may be on their way, so it must stay gone, and its heartbeat still, for the whole lag.
        trace.missed_at = min(trace.missed_at, time.monotonic())
        if states != {"CANCELLED"} and survey.asked_at <= trace.missed_at + self._file_lag:
            return progress
        if requeued:
            return Ending(failure="requeued by the scheduler, after preemption or a node failure", fault="machine")
        reported = self._scheduler.find_ending(_read_job_id(attempt), states, self._get_cluster(attempt, request))
        return reported or Ending(failure=_explain_loss(attempt, request, states), fault="machine")

    def _stop(self, attempt: Attempt, request: Request) -> None:
        # If the scheduler does not answer, the verdict stops the runner, now or when it starts.
        if job_id := _read_job_id(attempt):
            self._scheduler.withdraw(job_id, request["name"], self._get_cluster(attempt, request))
        else:
            self._withdraw_by_name(attempt, request)

    def _release(self, attempt: Attempt, request: Request) -> None:
        # A job that the scheduler has requeued would wait for nodes, only to find its attempt taken.
        self._withdraw_by_name(attempt, request)

    def _withdraw_by_name(self, attempt: Attempt, request: Request) -> None:
        if survey := self._get_surveyor(attempt, request).ask():
            for entry in survey.named(request["name"]):
                self._scheduler.withdraw(entry.id, entry.name, self._get_cluster(attempt, request))

    def _require_programs(self) -> None:
        for program in self._scheduler.programs:
            if not shutil.which(program):
                raise MfoptError(
                    f"launcher.kind is {self.kind}, but {program} is not on the PATH. "
                    "Run on a login node of the cluster, or set launcher.kind to local."
                )


def _heartbeat(attempt: Attempt) -> int | None:
    with suppress(FileNotFoundError):
        return attempt.started.stat().st_mtime_ns
    return None


def _read_job_id(attempt: Attempt) -> str | None:
    """After sbatch --clusters, earlier releases stored the cluster's name in place of the id."""
    job_id = read(attempt.receipt)
    return job_id if job_id and re.match(r"\d+([.;]|$)", job_id) else None


def _explain_loss(attempt: Attempt, request: Request, states: set[str]) -> str:
    """Why a job has left the queue with no ending from its runner. `states` is empty if it is no longer listed."""
    if "CANCELLED" in states:
        return f"{cancellation(attempt)}, by a user or an administrator"
    complaint = tail(attempt.runner_log, 1)
    if attempt.usage.exists():
        return "cancelled while running, by a user or by the scheduler (preemption, or a resource limit)"
    if attempt.started.exists():
        return f"vanished: {complaint or 'its node went down, or its runner was killed'}"
    if request["folder"] != str(attempt.folder.resolve()):
        return "its folder was moved while it was queued"
    hint = "the nodes must see the job's folder and this Python at the same paths"
    if states or complaint:
        return f"could not start: {complaint or hint}"
    return f"cancelled in the queue, or could not start ({hint})"
