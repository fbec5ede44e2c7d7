"""Training steps per second on an idle machine, and beside one busy process per core, which this script starts.

Run it on an idle machine with OMP_NUM_THREADS unset: `python benchmarks/training_load.py [SECONDS]`.
"""

import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

import joblib
import numpy as np
import torch

from mfopt.proxy.nets.loop import Budget
from mfopt.proxy.solo.fit import fit_field
from mfopt.threads import one_thread

POINTS = np.random.default_rng(0).random((200_000, 3))
VALUES = np.sin(5 * POINTS[:, [0, 1, 2, 0, 1]])
# It ends by itself if this script is killed.
BUSY_LOOP = "import time; time.sleep({delay}); end = time.time() + {timeout}\nwhile time.time() < end: pass"


@contextmanager
def generate_load(delay: float, timeout: float) -> Iterator[None]:
    """Keep every core busy from `delay` seconds on."""
    command = [sys.executable, "-c", BUSY_LOOP.format(delay=delay, timeout=timeout)]
    processes = [subprocess.Popen(command) for _ in range(joblib.cpu_count())]
    try:
        yield
    finally:
        for process in processes:
            process.kill()
            process.wait()


def measure_step_rate(recipe: str, seconds: float, load_delay: float | None) -> float:
    """Return steps per second of wall time, preparation included."""
    time.sleep(0.2)
    with nullcontext() if load_delay is None else generate_load(load_delay, 10 * seconds):
        fit = fit_field(POINTS, VALUES, recipe, Budget.of(seconds), device="cpu")
    return fit.steps / fit.seconds


def main(seconds: float) -> None:
    print(f"{joblib.cpu_count()} cores, up to {torch.get_num_threads()} threads, {seconds:g} s for each figure\n")
    print("| Recipe | Idle, one thread | Idle | Loaded from halfway | Loaded |\n|---|---|---|---|---|")
    for recipe in ("default", "paper"):
        fit_field(POINTS[:1000], VALUES[:1000], recipe, Budget(steps=5), device="cpu")  # Loads the libraries.
        with one_thread():
            rates = [measure_step_rate(recipe, seconds, None)]
        rates += [measure_step_rate(recipe, seconds, load_delay) for load_delay in (None, seconds / 2, 0)]
        print(f"| {recipe} |", *(f"{rate:.0f} |" for rate in rates), flush=True)


if __name__ == "__main__":
    main(float(sys.argv[1]) if len(sys.argv) > 1 else 20.0)
