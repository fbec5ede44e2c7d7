"""Jobs as processes of this machine."""

import fcntl
import os
import subprocess
import threading
import time

from mfopt.jobs.attempt import Attempt, Ending, Request, tail, write
from mfopt.jobs.base import BaseLauncher, Progress
from mfopt.jobs.processes import end_tree
from mfopt.jobs.settings import LauncherSettings

_STOP_SECONDS = 10


class LocalLauncher(BaseLauncher):
    """Starts each job at once, in a session of its own, so that it outlives the driver and its terminal."""

    def __init__(self, settings: LauncherSettings) -> None:
        super().__init__("local", settings.slots or _usable_cores())

    def _start(self, attempt: Attempt, request: Request) -> None:
        # The runner inherits the lock, so there is no instant at which it lives unseen, and no process id to trust.
        with attempt.lock.open("ab") as lock, attempt.runner_log.open("ab") as log:
            fcntl.flock(lock, fcntl.LOCK_EX)
            runner = subprocess.Popen(
                attempt.runner_command(request["name"]),
                cwd=attempt.folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[lock.fileno()],
                start_new_session=True,
            )
        threading.Thread(target=runner.wait, daemon=True).start()  # Leaves no zombie.
        write(attempt.receipt, runner.pid)

    def _watch(self, attempt: Attempt, request: Request) -> Progress | Ending:
        if _runner_lives(attempt):
            return "running"
        if ending := attempt.ending():  # It ended just now.
            return ending
        if not attempt.receipt.exists() and not attempt.started.exists():
            return "unsubmitted"
        end_tree(attempt.process_mark(request["name"]))  # Orphans would write into the next attempt's files.
        cause = tail(attempt.runner_log, 1) or "the machine went down, or its runner was killed"
        return Ending(failure=f"vanished: {cause}", fault="machine")

    def _stop(self, attempt: Attempt, request: Request) -> None:
        deadline = time.monotonic() + _STOP_SECONDS
        while _runner_lives(attempt) and time.monotonic() < deadline:
            time.sleep(0.02)
        end_tree(attempt.process_mark(request["name"]))  # In case the runner could not.


def _runner_lives(attempt: Attempt) -> bool:
    try:
        with attempt.lock.open("rb") as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except FileNotFoundError:
        pass
    return False


def _usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
