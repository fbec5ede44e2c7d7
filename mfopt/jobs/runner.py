"""Runs one attempt's command, holds it to its time limit and records how it ended.

Started in the job's folder, with relative paths throughout so that the folder may move meanwhile.
"""

import errno
import os
import resource
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

from mfopt.jobs.allocation import query_allocation
from mfopt.jobs.attempt import LOG_NAME, MARK_VARIABLE, PREEMPTED, Attempt, Ending, Request, read, tail, write

_THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "NUMBA_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "BLIS_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
)
# Sent by a shutdown or a scheduler; LSF uses SIGINT to cancel, and SIGUSR2 at its time limit.
_STOP_SIGNALS = (signal.SIGTERM, signal.SIGHUP, signal.SIGINT, signal.SIGUSR2)
_TICK_SECONDS = 0.5
_MAX_TICK_SECONDS = 2.0
"""A longer tick means that the job was suspended, which schedulers do not count against its time limit."""
_SIGTERM_EXIT_CODES = (-signal.SIGTERM, 128 + signal.SIGTERM)
_NO_SPACE = (errno.ENOSPC, errno.EDQUOT)
_DISK_FULL = Ending(failure="the disk was full", fault="disk")
_RESERVE_BYTES = 1 << 16


class Runner:
    """Watches over one command."""

    def __init__(self, attempt: Attempt, request: Request) -> None:
        self._attempt, self._request = attempt, request
        self._time_limit: float = request["resources"]["time_limit"]
        self._signals: set[int] = set()
        self._killed_cpu_seconds = 0.0
        self._wall_seconds = 0.0

    def run(self) -> None:
        for number in _STOP_SIGNALS:
            signal.signal(number, self._note_signal)
        try:
            self._attempt.started.touch(exist_ok=False)
        except FileExistsError:
            return  # Another runner has this attempt.
        reserve = self._attempt.path / "reserve"  # Room for the last records, should the disk fill up.
        ending = self._run_command() if _has_room(reserve) else _DISK_FULL
        if ending and self._disk_filled(failed=ending["failure"] is not None):
            ending = _DISK_FULL
        reserve.unlink(missing_ok=True)
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        _write_patiently(self._attempt.wall_seconds, self._wall_seconds)
        _write_patiently(self._attempt.usage, max(usage.ru_utime + usage.ru_stime, self._killed_cpu_seconds))
        if ending:
            _write_patiently(self._attempt.end, ending)

    def _run_command(self) -> Ending | None:
        """Return None if stopped from outside: only the launcher can tell why."""
        command, mark = self._request["command"], self._attempt.process_mark(self._request["name"])
        environment = self._build_environment(mark)
        with Path(LOG_NAME).open("wb") as log:
            try:
                process = subprocess.Popen(
                    command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, env=environment, process_group=0
                )
            except FileNotFoundError:  # The exit codes are a shell's.
                return _failed(f"command not found: {command[0]}", exit_code=127)
            except (OSError, ValueError) as error:
                return _failed(f"cannot start {command[0]}: {getattr(error, 'strerror', error)}", exit_code=126)
        try:
            return self._watch(process, mark)
        finally:
            process.kill()

    def _build_environment(self, mark: str) -> dict[str, str]:
        threads = dict.fromkeys(_THREAD_VARIABLES, str(self._request["resources"]["cores"]))
        environment = os.environ | threads | {MARK_VARIABLE: mark, "PWD": str(Path.cwd())}
        if self._request["launcher"] == "slurm":
            # From Slurm 22.05 to 23.02, srun does not inherit --cpus-per-task. Its default of 1 is left unset, since
            # a set value also confines the daemons that mpirun starts through srun.
            cpus_per_task = environment.get("SLURM_CPUS_PER_TASK", threads["OMP_NUM_THREADS"])
            if cpus_per_task != "1":
                environment["SRUN_CPUS_PER_TASK"] = cpus_per_task
        return environment

    def _watch(self, process: subprocess.Popen[bytes], mark: str) -> Ending | None:
        tick_start = time.monotonic()
        waiter = threading.Thread(target=process.wait, daemon=True)
        waiter.start()
        from mfopt.jobs.processes import end_tree  # psutil loads while the command is already running.

        while True:
            waiter.join(min(_TICK_SECONDS, self._time_limit - self._wall_seconds))
            with suppress(OSError):
                os.utime(self._attempt.started)
            now = time.monotonic()
            self._wall_seconds += min(now - tick_start, _MAX_TICK_SECONDS)
            tick_start = now
            if not waiter.is_alive() or self._is_stopped() or self._wall_seconds >= self._time_limit:
                break
        exit_code = process.returncode
        self._killed_cpu_seconds = end_tree(mark, group=process.pid)
        waiter.join(_TICK_SECONDS)
        if exit_code and (exit_code < 0 or exit_code > 128):
            time.sleep(_TICK_SECONDS)  # A shutdown may signal the command just before it signals the runner.
        return self._classify_ending(exit_code)

    def _classify_ending(self, exit_code: int | None) -> Ending | None:
        """`exit_code` is None if the runner had to end the command."""
        timeout = _failed(f"reached its time limit of {self._time_limit:g} s")
        if exit_code is None and not self._is_stopped():
            return timeout
        if self._has_verdict():
            return None
        allocation = query_allocation() if self._request["launcher"] == "slurm" else "running"
        if allocation == "preempted":
            return PREEMPTED
        # A scheduler's clock starts a little before ours, so its limit may strike first.
        if self._signals and self._wall_seconds >= max(0.9 * self._time_limit, self._time_limit - 120):
            return timeout
        if self._request["launcher"] == "lsf" and signal.SIGUSR2 in self._signals:
            failure = (
                f"LSF's run limit ended it after {self._wall_seconds:.0f} s, before its time_limit of "
                f"{self._time_limit:g} s (LSF scales -W by the host's CPU factor)"
            )
            return Ending(failure=failure, fault="machine")
        if exit_code is None or self._is_stopped() or allocation == "ending":
            return None
        if allocation is None and exit_code in _SIGTERM_EXIT_CODES:
            return Ending(failure="ended by SIGTERM, probably at a preemption; squeue did not answer", fault="machine")
        if exit_code < 0:
            return _failed(f"ended by signal {-exit_code} ({signal.strsignal(-exit_code)})", exit_code)
        return Ending(failure=f"exit code {exit_code}" if exit_code else None, fault=None, exit_code=exit_code)

    def _note_signal(self, number: int, _frame: object) -> None:
        self._signals.add(number)

    def _is_stopped(self) -> bool:
        return bool(self._signals) or self._has_verdict()

    def _has_verdict(self) -> bool:
        with suppress(OSError):  # A hiccup of the file server is no reason to stop.
            return self._attempt.verdict.exists()
        return False

    def _disk_filled(self, failed: bool) -> bool:
        """Whether the command's files may be cut short. One that tidied up after itself tells only in its log."""
        if failed and any(os.strerror(code) in tail(Path(LOG_NAME), 20) for code in _NO_SPACE):
            return True
        probe = self._attempt.path / "probe"
        has_room = _has_room(probe)
        probe.unlink(missing_ok=True)
        return not has_room


def _failed(reason: str, exit_code: int | None = None) -> Ending:
    return Ending(failure=reason, fault=None, exit_code=exit_code)


def _has_room(path: Path) -> bool:
    try:
        path.write_bytes(os.urandom(_RESERVE_BYTES))  # Zeros would take no room where files are compressed.
    except OSError as error:
        return error.errno not in _NO_SPACE
    return True


def _write_patiently(path: Path, value: object) -> None:
    """Hours of work hang on this file, so give a full disk or a lost file server some minutes to recover."""
    for _ in range(300):
        with suppress(OSError):
            return write(path, value)
        time.sleep(1)
    return write(path, value)


def main(number: str, name: str) -> None:
    attempt = Attempt(Path(), int(number))
    request = read(attempt.request)
    # A queue may start a job long after it was cancelled, or after its folder was given to another.
    if request and request["name"] == name and not attempt.verdict.exists():
        Runner(attempt, request).run()


if __name__ == "__main__":
    main(*sys.argv[1:])
