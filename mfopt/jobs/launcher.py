"""Run jobs, here or on a cluster."""

from pathlib import Path
from typing import Protocol

from mfopt.jobs.attempt import LOG_NAME, tail
from mfopt.jobs.job import Job, JobStatus
from mfopt.jobs.local import LocalLauncher
from mfopt.jobs.settings import LauncherSettings


class Launcher(Protocol):
    """All that it knows of a job is in the job's folder, so a new process carries on where a killed one stopped."""

    slots: int
    """How many jobs the caller should keep under way."""

    def submit(self, job: Job) -> None:
        """Run the job if it is unsubmitted or was interrupted, and otherwise do nothing.

        Raises MfoptError after a full disk or the third interruption. The call after that runs the job again.
        """

    def status(self, folder: Path) -> JobStatus:
        """How far the job has come; cheap enough to poll. Submit it if it is unsubmitted or was interrupted."""

    def cancel(self, folder: Path) -> None:
        """End the job and all its processes for good. To run an ended job again, delete its folder."""


def make_launcher(settings: LauncherSettings) -> Launcher:
    """The launcher that the settings name."""
    if settings.kind == "local":
        return LocalLauncher(settings)
    from mfopt.jobs.cluster import ClusterLauncher  # PSI/J is slow to import.

    return ClusterLauncher(settings)


def log_tail(folder: Path, lines: int = 20) -> str:
    """The last lines that the job's command printed."""
    return tail(Path(folder, LOG_NAME), lines)
