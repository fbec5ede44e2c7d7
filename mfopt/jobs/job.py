"""A command to run in a folder, and how far it has come."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from mfopt.jobs.settings import Resources


@dataclass(frozen=True)
class Job:
    """A command to run once. The folder holds its inputs, and is its identity."""

    folder: Path
    command: list[str]
    """Arguments, run in the folder with no shell; their output goes to log.txt."""
    resources: Resources = field(default_factory=Resources)


@dataclass(frozen=True)
class JobStatus:
    """How far a job has come."""

    state: Literal["unsubmitted", "queued", "running", "ended"]
    failure: str | None = None
    """Why an ended job failed; None after exit code 0."""
    cpu_seconds: float = 0.0
    """CPU time of an ended job, on the node that ran its command."""
    interrupted: bool = False
    """The command is not the cause of the failure (preemption, a lost node, a full disk); `submit` runs it again."""
    wall_seconds: float = 0.0
    """Elapsed time of an ended job's command; 0 if unknown."""
    exit_code: int | None = None
    """The command's exit code; None if it did not end by itself.

    It is -N after signal N, 127 if the program was not found, and 126 if it could not be started.
    """
