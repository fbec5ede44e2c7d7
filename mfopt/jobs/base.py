"""What all launchers share: a job's files decide its state, and each attempt is handed over once."""

import secrets
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from mfopt.errors import MfoptError
from mfopt.jobs.attempt import LOG_NAME, Attempt, Ending, Request, read, tail, write
from mfopt.jobs.job import Job, JobStatus

MAX_ATTEMPTS = 3
"""Interruptions of one job, since the launcher was created, after which `submit` raises."""
NAME_PREFIX = "mfopt"
_LOG_LINE_COUNT = 10
Progress = Literal["unsubmitted", "queued", "running"]


class BaseLauncher(ABC):
    """A launcher, but for how runners are started, watched and stopped."""

    def __init__(self, kind: str, slots: int) -> None:
        self.kind, self.slots = kind, slots
        self._attempt_counts = Counter[Path]()

    def submit(self, job: Job) -> None:
        status = self.status(job.folder)
        if status.state != "unsubmitted" and not status.interrupted:
            return
        if not job.command:
            raise MfoptError(f"The job in {job.folder} has no command.")
        with _explained(job.folder):
            attempt = Attempt.latest(job.folder)
            if status.interrupted:
                if (previous_request := read(attempt.request))["launcher"] == self.kind:
                    self._release(attempt, previous_request)
                self._require_retry_allowed(attempt, status)
                attempt = attempt.next()
            request = Request(
                name=NAME_PREFIX + secrets.token_hex(5),  # PBS shows 15 characters.
                launcher=self.kind,
                folder=str(attempt.folder.resolve()),
                command=[str(argument) for argument in job.command],
                resources=job.resources.model_dump(),
            )
            attempt.path.mkdir(parents=True, exist_ok=True)
            write(attempt.request, request)
            self._start(attempt, request)
            # The directory of a job that was deleted may be used again.
            self._attempt_counts[attempt.folder] = min(self._attempt_counts[attempt.folder] + 1, attempt.number)

    def _require_retry_allowed(self, attempt: Attempt, status: JobStatus) -> None:
        """Raise MfoptError if the cause of an interruption seems to persist. The next `submit` retries the job."""
        if _fault(attempt) == "disk" and self._attempt_counts[attempt.folder]:
            message = f"The job in {attempt.folder} ran out of disk space. Free some, then run the same command again."
        elif self._attempt_counts[attempt.folder] >= MAX_ATTEMPTS:
            message = (
                f"The job in {attempt.folder} was interrupted {MAX_ATTEMPTS} times. The last cause: {status.failure}. "
                "Correct that, then run the same command again: the job is retried at no cost to the budget."
            )
            if log := tail(attempt.folder / LOG_NAME, _LOG_LINE_COUNT):
                message += f"\nThe end of {LOG_NAME}:\n{log}"
        else:
            return
        del self._attempt_counts[attempt.folder]
        raise MfoptError(message)

    def status(self, folder: Path) -> JobStatus:
        with _explained(folder):
            attempt = Attempt.latest(folder)
            if not attempt.ending():
                request = self._own_request(attempt)
                progress = self._watch(attempt, request) if request else "unsubmitted"
                if isinstance(progress, str):
                    return JobStatus(progress)
                write(attempt.verdict, progress)
            return _ended(attempt)

    def cancel(self, folder: Path) -> None:
        with _explained(folder):
            attempt = Attempt.latest(folder)
            if not attempt.ending() and (request := self._own_request(attempt)):
                try:
                    write(attempt.verdict, Ending(failure=cancellation(attempt), fault=None))
                finally:
                    self._stop(attempt, request)

    def _own_request(self, attempt: Attempt) -> Request | None:
        request = read(attempt.request)
        if request and request["launcher"] != self.kind:
            raise MfoptError(
                f"The job in {attempt.folder} was submitted with launcher.kind {request['launcher']} and may still "
                f"be running. Let it end under that launcher before you change to {self.kind}, or delete its folder."
            )
        return request

    def _release(self, attempt: Attempt, request: Request) -> None:  # noqa: B027
        """Free what an interrupted attempt still holds."""

    @abstractmethod
    def _start(self, attempt: Attempt, request: Request) -> None:
        """Get a runner started."""

    @abstractmethod
    def _watch(self, attempt: Attempt, request: Request) -> Progress | Ending:
        """How far an attempt with no ending has come, or why its runner will never give one."""

    @abstractmethod
    def _stop(self, attempt: Attempt, request: Request) -> None:
        """End the runner and all that it started."""


def cancellation(attempt: Attempt) -> str:
    """The reason to give for a cancelled attempt."""
    return "cancelled while running" if attempt.started.exists() else "cancelled in the queue"


def _fault(attempt: Attempt) -> str | None:
    ending = attempt.ending()
    return ending["fault"] if ending else None


def _ended(attempt: Attempt) -> JobStatus:
    ending = attempt.ending()
    assert ending
    failure, interrupted = ending["failure"], ending["fault"] is not None
    cpu_seconds, wall_seconds = read(attempt.usage) or 0.0, read(attempt.wall_seconds) or 0.0
    return JobStatus("ended", failure, cpu_seconds, interrupted, wall_seconds, ending.get("exit_code"))


@contextmanager
def _explained(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise MfoptError(
            f"Cannot go on with the job in {folder}: {error}. Put that right, then run the same command again."
        ) from error
