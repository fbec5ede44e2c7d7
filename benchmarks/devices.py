"""The time and the error of each kind of training on one core, and on a GPU if there is one.

The work depends on the number of runs and not on their flows, so it uses the tests' closed-form ones and no CFD.
"""

import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch

from mfopt.proxy.cloud.proxy import CloudProxy
from mfopt.proxy.cloud.simulation import Blade, Simulation
from mfopt.proxy.nets.loop import Budget
from mfopt.proxy.solo.fit import fit_field

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from synthetic_flows import new_proxy, random_runs, relative_error

RUNS, UNSEEN = random_runs(200, seed=0), random_runs(20, seed=1)
SAMPLES = [run.sample(new_proxy()) for run in RUNS]
CLOUDS = [
    Simulation(
        repr(run), Blade(run.surface.reshape(-1, 3)), run.field.points.reshape(-1, 3), run.field.state.reshape(-1, 5)
    )
    for run in RUNS[:40]
]
STEPS = Budget(steps=1000)
Error = Callable[[], float]


def passage(count: int, thorough: bool, device: str) -> Error:
    """That of efficiency, over its spread."""
    proxy = new_proxy()
    proxy.train(SAMPLES[:count], thorough, device)
    return partial(relative_error, proxy, UNSEEN, "efficiency")


def one_field(recipe: str, budget: Budget, device: str) -> Error:
    fit = fit_field(CLOUDS[0].points, CLOUDS[0].values, recipe, budget, device=device)
    return lambda: fit.test_mae


def cloud(recipe: str, budget: Budget, device: str) -> Error:
    proxy = CloudProxy.fit(CLOUDS, recipe, budget, device=device)
    return lambda: proxy.validation_mae


TASKS = {
    "A study's quick training, 130 runs": partial(passage, 130, False),
    "A thorough training, 130 runs": partial(passage, 130, True),
    "A thorough training, 200 runs": partial(passage, 200, True),
    "One field": partial(one_field, "default", STEPS),
    "One field, the paper's recipe": partial(one_field, "paper", STEPS),
    "In x, y and z, 40 runs": partial(cloud, "default", STEPS),
    "The same, the paper's recipe": partial(cloud, "paper", STEPS),
}


def measure(task: Callable[[str], Error], device: str) -> str:
    began = time.perf_counter()
    error = task(device)
    return f"{time.perf_counter() - began:.1f} | {error():.1e}"


if __name__ == "__main__":
    torch.set_num_threads(1)
    devices = ["cpu"] + ["cuda"] * torch.cuda.is_available()
    for device in devices:  # The first calls load libraries.
        passage(8, False, device), one_field("default", Budget(steps=50), device)
    print("| Training |", *(f"{device}: s | Error |" for device in devices))
    for name, task in TASKS.items():
        print(f"| {name} |", *(f"{measure(task, device)} |" for device in devices), flush=True)
