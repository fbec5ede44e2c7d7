"""Ask a scheduler for its jobs now and then, without keeping the caller waiting."""

import logging
import math
import re
import threading
import time
from typing import NamedTuple

from mfopt.jobs.schedulers import Entry, Scheduler, SchedulerError

_log = logging.getLogger(__name__)
# Slurm accepts a job that asks for more than is allowed, and then leaves it in the queue for ever.
_HOPELESS = re.compile(r"Partition(TimeLimit|NodeLimit|Config)|Max\w+PerJob")


class Survey(NamedTuple):
    """One answer of the scheduler."""

    asked_at: float
    """On the monotonic clock. A job sent after this may be missing."""
    entries: list[Entry]

    def named(self, name: str) -> list[Entry]:
        return [entry for entry in self.entries if entry.name == name]


class Surveyor:
    """Keeps the scheduler's last answer. Silence changes nothing, so it cannot fail a job."""

    def __init__(self, scheduler: Scheduler, interval: float, cluster: str | None = None) -> None:
        self._scheduler, self._interval, self._cluster = scheduler, interval, cluster
        self._survey = Survey(-math.inf, [])
        self._due = -math.inf
        self._answering = True
        self._reasons_told: set[str] = set()

    def latest(self) -> Survey:
        """Return the last answer at once, and ask for a new one in the background if it is due."""
        if time.monotonic() >= self._due:
            self._due = math.inf
            threading.Thread(target=self.ask, daemon=True).start()
        return self._survey

    def ask(self) -> Survey | None:
        """Wait for a new answer; None if there is none."""
        asked_at = time.monotonic()
        try:
            self._survey = survey = Survey(asked_at, self._scheduler.entries(self._cluster))
        except (SchedulerError, OSError) as error:
            if self._answering:
                _log.warning("The scheduler does not answer; jobs are kept and mfopt keeps asking. %s", error)
            self._answering = False
            return None
        finally:
            self._due = time.monotonic() + self._interval
        self._answering = True
        for reason in {entry.reason for entry in survey.entries if entry.state == "PENDING"} - self._reasons_told:
            if _HOPELESS.search(reason):
                self._reasons_told.add(reason)
                _log.warning("A job cannot start, as its resources exceed a limit of the queue: %s.", reason)
        return survey
