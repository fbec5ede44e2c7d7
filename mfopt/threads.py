"""Thread counts of torch and BLAS.

OpenMP threads spin at a barrier after each tensor operation. If one of them shares its core with another process,
each operation waits for a scheduler time slice, and a training step takes hundreds of times longer.
"""

import statistics
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache
from typing import TypeVar

import torch
from threadpoolctl import ThreadpoolController

from mfopt.cores import LoadMonitor

SERIAL_STEPS = 8
"""A loop starts with these on one thread. They are counted, not timed, so that runs on an idle machine agree."""
WINDOW_SECONDS = 0.2
MAX_SLOWDOWN, MAX_SLOW_WINDOWS = 1.25, 2  # One slow window may be due to one long step.
BACKOFF_FACTOR = 20
"""Time lost to contention is followed by this multiple of it on one thread."""

Step = TypeVar("Step")
_allowance: ContextVar[tuple[int, LoadMonitor] | None] = ContextVar("thread_allowance", default=None)


@contextmanager
def one_thread() -> Iterator[None]:
    """The matrices are too small to gain from more, CFD jobs need the cores, and sums keep their order."""
    threads, token = torch.get_num_threads(), _allowance.set(None)
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)
        _allowance.reset(token)


@lru_cache(maxsize=1)
def _find_thread_pools(module_count: int) -> ThreadpoolController:
    """Scanning the loaded libraries takes milliseconds, and only an import can add one."""
    return ThreadpoolController()


@contextmanager
def limit_threads() -> Iterator[None]:
    """Keep torch and BLAS to one thread, except in `adapt_threads` loops, which may use up to torch's thread count."""
    max_threads = torch.get_num_threads()
    allowance = _allowance.get() or ((max_threads, LoadMonitor()) if max_threads > 1 else None)
    with one_thread(), _find_thread_pools(len(sys.modules)).limit(limits=1, user_api="blas"):
        _allowance.set(allowance)
        yield


class ThreadController:
    """Chooses a loop's `thread_count` from the idle cores and from the durations of its steps.

    The durations reveal contention that the load does not show, such as that of a virtual machine's host.
    """

    def __init__(self, max_threads: int, count_idle_cores: Callable[[], int]) -> None:
        self.thread_count = 1
        self._max_threads, self._count_idle_cores = max_threads, count_idle_cores
        self._durations: list[float] = []
        self._serial_duration: float | None = None
        self._window_seconds = self._lost_seconds = self._backoff_seconds = 0.0
        self._slow_window_count = 0

    def record_step(self, duration: float) -> None:
        """Take in a step's wall time [s]. At the end of a window, `thread_count` may change."""
        self._durations.append(duration)
        self._window_seconds += duration
        is_first_window = self._serial_duration is None
        if len(self._durations) == SERIAL_STEPS if is_first_window else self._window_seconds >= WINDOW_SECONDS:
            self.thread_count = self._choose_thread_count()
            self._durations, self._window_seconds = [], 0.0

    def _choose_thread_count(self) -> int:
        idle_count = min(self._max_threads, self._count_idle_cores())
        if self.thread_count == 1 or self._serial_duration is None:
            self._serial_duration = statistics.median(self._durations)
            self._backoff_seconds -= self._window_seconds
            return 1 if self._backoff_seconds > 0 else idle_count
        serial_seconds = self._serial_duration * len(self._durations)
        if self._window_seconds <= MAX_SLOWDOWN * serial_seconds:
            self._slow_window_count, self._lost_seconds = 0, 0.0
            return idle_count
        self._slow_window_count += 1
        self._lost_seconds += self._window_seconds - serial_seconds
        if self._slow_window_count < MAX_SLOW_WINDOWS and idle_count >= self.thread_count:
            return self.thread_count
        self._backoff_seconds = BACKOFF_FACTOR * self._lost_seconds
        self._slow_window_count, self._lost_seconds = 0, 0.0
        return 1


def adapt_threads(steps: Iterable[Step]) -> Iterator[Step]:
    """Yield `steps`. Inside `limit_threads`, the loop's body runs on as many torch threads as there are idle cores."""
    if (allowance := _allowance.get()) is None:
        yield from steps
        return
    max_threads, monitor = allowance
    controller = ThreadController(max_threads, monitor.count_idle_cores)
    for step in steps:
        if torch.get_num_threads() != controller.thread_count:
            torch.set_num_threads(controller.thread_count)
        start = time.perf_counter()
        yield step
        controller.record_step(time.perf_counter() - start)
    torch.set_num_threads(1)
