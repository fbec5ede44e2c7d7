"""Thread counts under load. The controller is driven by a simulated machine, so no test depends on a timing."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
from threadpoolctl import threadpool_info

from mfopt import cores, threads
from mfopt.proxy.nets.loop import Budget, train
from mfopt.proxy.solo.fit import fit_field
from mfopt.threads import ThreadController, limit_threads, one_thread

CORE_COUNT, SERIAL_STEP_SECONDS, CONTENDED_STEP_SECONDS = 8, 0.01, 2.0


def count_steps(get_idle_count, is_load_visible=True, seconds=120.0):
    """Return the steps in `seconds`, where a step is 200 times slower on more threads than there are idle cores."""
    now, step_count = 0.0, 0
    controller = ThreadController(CORE_COUNT, lambda: max(1, get_idle_count(now)) if is_load_visible else CORE_COUNT)
    while now < seconds:
        is_contended = controller.thread_count > max(1, get_idle_count(now))
        duration = CONTENDED_STEP_SECONDS if is_contended else SERIAL_STEP_SECONDS / controller.thread_count
        duration += 0.3 * (step_count % 400 == 399)  # As when SOAP renews its bases.
        now, step_count = now + duration, step_count + 1
        controller.record_step(duration)
    return step_count


def count_best_steps(thread_count, seconds=120.0):
    return seconds / (SERIAL_STEP_SECONDS / thread_count + 0.3 / 400)


@pytest.mark.parametrize("idle_count", [8, 3, 0])
def test_a_steady_load_leaves_training_the_idle_cores(idle_count):
    assert count_steps(lambda now: idle_count) > 0.98 * count_best_steps(max(1, idle_count))


def test_a_load_that_arrives_during_training_costs_one_step():
    assert count_steps(lambda now: 8 * (now < 10)) > 0.97 * (count_best_steps(8, 10) + count_best_steps(1, 110))


def test_threads_return_when_the_load_ends():
    assert count_steps(lambda now: 8 * (now > 10)) > 0.98 * (count_best_steps(1, 10) + count_best_steps(8, 110))


def test_contention_that_the_load_does_not_show_is_detected_from_the_steps():
    assert count_steps(lambda now: 0, is_load_visible=False) > 0.9 * count_best_steps(1)


@pytest.mark.parametrize(
    ("affinity", "quota", "loads", "expected"),
    [
        (range(4), 4, [0, 0, 0, 0], 4),
        (range(4), 4, [0.1, 0, 0, 0.1], 4),
        (range(4), 4, [0.5, 0, 0, 0], 3),
        (range(4), 4, [1, 1, 1, 1], 1),
        (range(4), 2, [1, 0, 0, 0], 2),
        ({2, 3}, 2, [1, 1, 0, 0], 2),
    ],
)
def test_idle_cores_exclude_other_processes_but_not_this_one(monkeypatch, affinity, quota, loads, expected):
    clock = SimpleNamespace(now=0.0, sleep=lambda seconds: None)
    clock.perf_counter, clock.process_time = lambda: clock.now, lambda: 0.5 * clock.now
    loads = np.add(loads, [0, 0, 0.5, 0])
    monkeypatch.setattr(cores, "time", clock)
    monkeypatch.setattr("os.sched_getaffinity", lambda pid: affinity, raising=False)
    monkeypatch.setattr("joblib.cpu_count", lambda: quota)
    monkeypatch.setattr("psutil.cpu_count", lambda logical: 4)
    monkeypatch.setattr("psutil.cpu_times", lambda percpu: [SimpleNamespace(user=load * clock.now) for load in loads])
    monitor = cores.LoadMonitor()
    clock.now = 1.0
    assert monitor.count_idle_cores() == expected


@pytest.fixture
def two_torch_threads():
    original_count = torch.get_num_threads()
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(original_count)


def record_thread_counts():
    model, counts = torch.nn.Linear(1, 1), []

    def compute_loss():
        counts.append(torch.get_num_threads())
        return model(torch.ones(1)).sum()

    train(model, compute_loss, Budget(threads.SERIAL_STEPS + 1), "nadam", 0.01)
    return counts


@pytest.mark.parametrize("idle_count", [1, 2, 16])
def test_training_uses_the_idle_cores_up_to_torchs_thread_count(monkeypatch, two_torch_threads, idle_count):
    monkeypatch.setattr(cores.LoadMonitor, "count_idle_cores", lambda self: idle_count)
    assert record_thread_counts() == [1] * threads.SERIAL_STEPS + [min(idle_count, 2)]
    assert torch.get_num_threads() == 2
    with limit_threads(), one_thread():
        assert set(record_thread_counts()) == {1}


def test_preparation_runs_on_one_torch_and_one_blas_thread(two_torch_threads):
    counts = set()

    def read_clock():
        counts.add(torch.get_num_threads())
        counts.update(pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas")
        return 0.0

    points = np.random.default_rng(0).random((50, 3))
    fit_field(points, points, "paper", Budget(steps=1, clock=read_clock))
    assert counts == {1} and torch.get_num_threads() == 2
