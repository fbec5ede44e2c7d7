"""Find and end every process that a job started."""

import os
import signal
import time
from collections.abc import Iterable
from contextlib import suppress

import psutil

from mfopt.jobs.attempt import MARK_VARIABLE

_GRACE_SECONDS = 3.0


def end_tree(mark: str, group: int | None = None) -> float:
    """End the processes that carry `mark` or are in the process group, and all their descendants.

    The mark is inherited through the environment, so it finds daemons that have left their parent and session, and
    it cannot match a stranger that was given an old process id. Returns the CPU seconds that they had used.
    """
    tree = _find(mark, group, known=[])
    cpu_seconds = 0.0
    for process in tree:
        with suppress(psutil.Error):
            cpu_seconds += sum(process.cpu_times()[:4])
    # SIGTERM first lets mpirun end its ranks on other nodes, and solvers return their licences.
    for signal_number in (signal.SIGTERM, signal.SIGKILL):
        deadline, signalled = time.monotonic() + _GRACE_SECONDS, set[psutil.Process]()
        while tree and time.monotonic() < deadline:
            for process in tree - signalled:
                with suppress(psutil.Error):
                    process.send_signal(signal_number)
            signalled |= tree
            time.sleep(0.05)
            tree = _find(mark, group, known=tree)
    return cpu_seconds


def _find(mark: str, group: int | None, known: Iterable[psutil.Process]) -> set[psutil.Process]:
    tree = {process for process in known if process.is_running()}
    for pid in psutil.pids():
        with suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            if os.getpgid(pid) == group or process.environ().get(MARK_VARIABLE) == mark:
                tree.add(process)
    for process in list(tree):
        with suppress(psutil.Error):
            tree.update(process.children(recursive=True))
    return set(filter(_is_alive, tree))


def _is_alive(process: psutil.Process) -> bool:
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False
