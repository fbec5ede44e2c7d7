"""OpenMDAO's ScipyOptimizeDriver with COBYLA, at the top fidelity only.

It is the driver's gradient-free method that takes constraints and moves soonest: COBYQA would spend 27 of 30 runs on
its first model of 13 variables. Variables are scaled to the unit cube and constraints to their tolerance. SciPy's docs
ask for `rhobeg` to be a reasonable first change of the variables; it is a quarter of their range, half way from the
baseline to a bound. It aims a margin inside each limit.

COBYLA draws no random numbers, so the seed sets the order and the directions in which it first probes the variables.
"""

from tempfile import TemporaryDirectory

import numpy as np
import openmdao.api as om

from benchmarks.optimizers.ledger import Ledger


class Responses(om.ExplicitComponent):
    """`x` and `level` to `response0`, the objective, and `response1` and so on."""

    def __init__(self, evaluate, start: np.ndarray, top: int, count: int) -> None:
        super().__init__()
        self._evaluate, self._start, self._top, self._count = evaluate, start, top, count

    def setup(self) -> None:
        self.add_input("x", self._start)
        self.add_input("level", float(self._top))
        for index in range(self._count):
            self.add_output(f"response{index}")
        self.declare_partials("*", "x", method="fd")  # Never computed; it tells OpenMDAO what depends on what.

    def compute(self, inputs, outputs) -> None:
        for index, value in enumerate(self._evaluate(inputs["x"].copy(), int(inputs["level"].item()))):
            outputs[f"response{index}"] = value


def optimize(responses: Responses, driver, lower, upper, limits=()) -> None:
    """Minimize the first response within the bounds, with the others within `limits`."""
    with TemporaryDirectory() as folder:
        problem = om.Problem(driver=driver, reports=False, work_dir=folder)
        problem.model.add_subsystem("responses", responses, promotes=["*"])
        problem.model.add_design_var("x", lower, upper)
        problem.model.add_objective("response0")
        for index, band in enumerate(limits, start=1):
            problem.model.add_constraint(f"response{index}", *(each if np.isfinite(each) else None for each in band))
        problem.setup()
        problem.run_driver()


def run(ledger: Ledger, seed: int) -> None:
    rng = np.random.default_rng(seed)
    order, flipped = rng.permutation(ledger.start.size), rng.random(ledger.start.size) < 0.5

    def evaluate(x: np.ndarray, level: int) -> np.ndarray:
        return ledger.evaluate(np.where(flipped, 1 - x[order], x[order]), level)

    start = np.where(flipped, 1 - ledger.start, ledger.start)[np.argsort(order)]
    driver = om.ScipyOptimizeDriver(optimizer="COBYLA", maxiter=10_000, tol=1e-4, disp=False)
    driver.opt_settings["rhobeg"] = 0.25
    optimize(Responses(evaluate, start, ledger.top, 1 + len(ledger.limits)), driver, 0.0, 1.0, ledger.inner_limits)
