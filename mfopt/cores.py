"""How many cores this process can use without competing for them."""

import math
import os
import time

import psutil

MIN_INTERVAL = 0.1
"""Of a measurement [s]. Linux counts CPU time in ticks of 0.01 s."""
_BUSY_STATES = ("user", "nice", "system", "irq", "softirq", "steal")
_NEGLIGIBLE_LOAD = 0.3  # cores; a process that shares a core with one of our threads shows as 0.5


class LoadMonitor:
    """Measures the load of other processes on the cores in this process's CPU affinity."""

    def __init__(self) -> None:
        import joblib  # Slow to import.

        self._cores = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else range(os.cpu_count() or 1)
        self._physical_count = min(len(self._cores), psutil.cpu_count(logical=False) or len(self._cores))
        self._quota = joblib.cpu_count()  # It reads the cgroup's CPU quota.
        self._start, self._start_cpu_seconds = time.perf_counter(), self._read_other_cpu_seconds()

    def _read_other_cpu_seconds(self) -> float:
        core_times = (times for core, times in enumerate(psutil.cpu_times(percpu=True)) if core in self._cores)
        return sum(getattr(times, state, 0.0) for times in core_times for state in _BUSY_STATES) - time.process_time()

    def count_idle_cores(self) -> int:
        """Return the idle physical cores since the previous call, at least 1. Sleeps until MIN_INTERVAL has passed."""
        time.sleep(max(0.0, self._start + MIN_INTERVAL - time.perf_counter()))
        now, cpu_seconds = time.perf_counter(), self._read_other_cpu_seconds()
        load = max(0.0, cpu_seconds - self._start_cpu_seconds) / (now - self._start)
        self._start, self._start_cpu_seconds = now, cpu_seconds
        return max(1, min(self._quota, self._physical_count - math.ceil(load - _NEGLIGIBLE_LOAD)))


def count_idle_cores() -> int:
    """Return the number of idle physical cores, within the CPU affinity and the cgroup's quota, and at least 1."""
    return LoadMonitor().count_idle_cores()
