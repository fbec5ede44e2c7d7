"""CPU seconds for one proposal, the fit of its models included, on a synthetic history.

    python -m benchmarks.optimizers.proposal_time [--smoke]

The problem is like a blade row's: an objective, a band and a one-sided constraint, and one point in thirteen at the top
level. The first proposal has no earlier fit to start from. "Later" is the mean of the next ones, each after a new
result. MFSEGO has all its defaults here, and MF-GIBBON fits for each proposal, as its tutorial does.
"""

import argparse
import time
import warnings
from collections.abc import Callable

import numpy as np
import torch

from benchmarks.optimizers import gibbon, mfsego
from benchmarks.optimizers.ledger import Ledger
from benchmarks.optimizers.problems import Problem
from benchmarks.shared import print_table
from mfopt.search import problem as searched
from mfopt.search.search import Search
from mfopt.threads import one_thread

TOP_SHARE = 1 / 13


def history(dimension: int, count: int) -> Ledger:
    """Random points of a rippled bowl. The top level's are among the cheap level's, as MFSEGO needs."""
    rng = np.random.default_rng(0)
    centre, weights = rng.uniform(-0.5, 0.5, dimension), rng.uniform(0.2, 1, dimension)
    slopes = rng.normal(size=(3, dimension)) / np.sqrt(dimension)

    def evaluate(x: np.ndarray, level: int) -> list[float]:
        first, second, third = slopes @ x
        bowl = np.mean(weights * (x - centre) ** 2) + 0.05 * np.sin(3 * first)
        responses = np.array([bowl, 0.01 * np.sin(second), 0.01 * (third + 0.3 * second**2)])
        return (responses if level else 0.9 * responses + [0.03 * third, 0.001 * first, 0.001 * second]).tolist()

    ones, limits = np.ones(dimension), ((-0.005, 0.005), (0, np.inf))
    ledger = Ledger(Problem("synthetic", -ones, ones, 0 * ones, count / 3 + 10, (0.1, 1.0), evaluate, limits))
    top = round(count * TOP_SHARE)
    points = np.vstack([ledger.start, rng.random((count - top - 1, dimension))])
    for level, chosen in enumerate((points, points[:top])):
        for point in chosen:
            ledger.evaluate(point, level, again=True)
    return ledger


def with_mfopt(ledger: Ledger) -> Callable[[], None]:
    given = ledger.problem
    search = Search(searched.Problem(given.lower, given.upper, given.start, given.budget, given.costs, given.limits))
    search.trials = [
        searched.Trial(np.array(step.design), step.level, given.costs[step.level], "done", np.array(step.responses))
        for step in ledger.steps
    ]

    def step() -> None:
        trial = search.ask()
        search.tell(trial, given.evaluate(trial.design, trial.level))
        if not search.fits:
            raise SystemExit("mfopt proposed without a model, so its time would mean nothing.")

    return step


def with_gibbon(ledger: Ledger) -> Callable[[], object]:
    torch.manual_seed(0)
    proposer = gibbon.Gibbon(ledger, always_fit=True)
    return lambda: ledger.evaluate(*proposer.propose(), again=True)


def with_mfsego(ledger: Ledger) -> Callable[[], object]:
    points, levels = np.array(ledger.points), np.array(ledger.levels)
    driver = mfsego.started(ledger, [points[levels == 0], points[levels == 1]], seed=0)
    return lambda: driver.iteration(driver.state)


@one_thread()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--smoke", action="store_true", help="tiny sizes, to see that it runs")
    parser.add_argument("--later", type=int, default=4, help="how many proposals follow the first")
    chosen = parser.parse_args()
    small, large = ((2, 52), (3, 78)) if chosen.smoke else ((13, 260), (40, 2000))
    methods = {"mfopt": with_mfopt, "BoTorch MF-GIBBON": with_gibbon, "smt-optim MFSEGO": with_mfsego}
    rows = []
    for name, size in [*((name, small) for name in methods), ("mfopt", large)]:
        step, clock = methods[name](history(*size)), [time.process_time()]
        for _ in range(1 + chosen.later):
            with warnings.catch_warnings(action="ignore"):
                step()
            clock.append(time.process_time())
        first, *later = np.diff(clock)
        rows.append([name, *size, f"{first:.2f}", f"{np.mean(later):.2f}"])
    print_table(["Method", "Variables", "Points", "First proposal, CPU s", "Later, CPU s"], rows)


if __name__ == "__main__":
    main()
