"""The files through which a launcher and a runner talk. The runner imports this, so it stays light."""

import json
import os
import sys
from pathlib import Path
from typing import Any, Literal, NotRequired, TypedDict

from mfopt.files import write_text

LOG_NAME = "log.txt"
MARK_VARIABLE = "MFOPT_JOB"
_TAIL_BYTES = 1 << 16


class Request(TypedDict):
    """What to run."""

    name: str  # Unique to the attempt; the scheduler lists the job under it.
    launcher: str
    folder: str  # Where the folder was then; only to tell that it has moved.
    command: list[str]
    resources: dict[str, Any]


class Ending(TypedDict):
    """How an attempt ended."""

    failure: str | None
    fault: Literal["machine", "disk"] | None  # Set where the command is not to blame.
    exit_code: NotRequired[int | None]  # Set where the command ended by itself. Earlier releases wrote none.


PREEMPTED = Ending(failure="preempted by another job", fault="machine")


class Attempt:
    """One try at a job, in the subfolder attempt-N. Its command starts once at most, however many runners try."""

    def __init__(self, folder: Path, number: int) -> None:
        self.folder, self.number = folder, number
        self.path = folder / f"attempt-{number}"
        # Written by the launcher:
        self.request = self.path / "request.json"
        self.receipt = self.path / "receipt.json"  # The request was handed over.
        self.verdict = self.path / "verdict.json"  # An Ending where the runner gave none; it stops a live runner.
        self.lock = self.path / "runner.lock"  # Held for as long as a local runner lives.
        # Written by the runner:
        self.runner_log = self.path / "runner.log"
        self.started = self.path / "started"  # Its modification time is the runner's heartbeat.
        self.usage = self.path / "cpu_seconds.json"
        self.wall_seconds = self.path / "wall_seconds.json"
        self.end = self.path / "end.json"

    @classmethod
    def latest(cls, folder: Path) -> "Attempt":
        """The job's last attempt that was requested, or else its first."""
        attempt = cls(Path(folder).absolute(), 1)
        while attempt.next().request.exists():
            attempt = attempt.next()
        return attempt

    def next(self) -> "Attempt":
        return Attempt(self.folder, self.number + 1)

    def ending(self) -> Ending | None:
        return read(self.end) or read(self.verdict)

    def runner_command(self, name: str) -> list[str]:
        """The command that runs this attempt from the job's folder, whose files -P keeps from shadowing modules."""
        return [sys.executable, "-P", "-m", "mfopt.jobs.runner", str(self.number), name]

    def process_mark(self, name: str) -> str:
        """A label for this attempt's processes. A copy of the folder gets another, so it cannot end them."""
        return f"{name}-{self.path.stat().st_ino}"


def read(path: Path) -> Any:
    """Return a JSON file's value, or None if there is no such file."""
    try:
        return json.loads(path.read_bytes())
    except FileNotFoundError:
        return None


def write(path: Path, value: object) -> None:
    write_text(path, json.dumps(value))


def tail(path: Path, lines: int) -> str:
    """Return the last lines of a log of any size and encoding; nothing if there is no such file."""
    try:
        with path.open("rb") as log:
            log.seek(max(0, log.seek(0, os.SEEK_END) - _TAIL_BYTES))
            return "\n".join(log.read().decode(errors="replace").splitlines()[-lines:])
    except FileNotFoundError:
        return ""
