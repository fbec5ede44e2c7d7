"""smt-optim's MFSEGO, set up as its `minimize(method="mfsego")` does.

That is multi-fidelity kriging of each response, log expected improvement from 20 starts under the predicted
constraints, the fidelity chosen by the objective's variance, and a nested Latin hypercube of max(5, variables + 1) top
runs and twice as many cheap ones. The baseline is added to it at both levels.

Two changes are in its favour. It aims a margin inside each limit, and its `select_fidelity` option is turned off
whenever `Ledger.confirmation_due`, so that it cannot stay at the cheap level.

With its defaults and two constraints a proposal takes most of a minute, so `Thrifty` below stands in for its model,
and `sp_tol` is 1e-4, as in its own tests. Its seconds in the tables are therefore fewer than a user would see.
"""

import numpy as np
from smt.applications import MFK, NestedLHS
from smt_optim.acquisition_strategies import MFSEGO
from smt_optim.core import ConstraintConfig, Driver, DriverConfig, ObjectiveConfig, Problem
from smt_optim.surrogate_models.smt import SmtAutoModel

from benchmarks.optimizers.ledger import Ledger

SLSQP_STEP = np.sqrt(np.finfo(float).eps)


class _Held(MFK):
    """MFK's `theta0` option takes no table of levels by variables, though its training does."""

    held: np.ndarray

    def _check_param(self) -> None:
        super()._check_param()
        self._theta0 = self.held.copy()


class Thrifty(SmtAutoModel):
    """The same kriging, faster.

    Every result is taken in at once, but length scales are fitted only after a top-level run. The points of SLSQP's
    finite differences are predicted in one call rather than one at a time.
    """

    def train(self, xt: list[np.ndarray], yt: list[np.ndarray], **options) -> None:
        self._known: dict[tuple[str, bytes], np.ndarray] = {}
        if self.model is None or len(xt[-1]) != len(self.model.X[-1]):
            super().train(xt, yt, **options)
            return
        theta = np.clip(self.model.optimal_theta, *self.model.options["theta_bounds"])
        self.model = _Held(print_global=False, hyper_opt="NoOp", n_start=1)
        self.model.held = theta
        self.model.set_training_values(xt[0], yt[0], name=0)
        self.model.set_training_values(xt[-1], yt[-1])
        self.model.train()

    def predict_values(self, x_pred: np.ndarray) -> np.ndarray:
        return self._with_neighbours("predict_values", x_pred)

    def predict_variances(self, x_pred: np.ndarray) -> np.ndarray:
        return self._with_neighbours("predict_variances", x_pred)

    def _with_neighbours(self, method: str, x: np.ndarray) -> np.ndarray:
        if (method, x.tobytes()) not in self._known:
            points = np.vstack([x, x + np.diag(np.where(x[0] + SLSQP_STEP > 1, -SLSQP_STEP, SLSQP_STEP))])
            predicted = getattr(self.model, method)(points)
            self._known |= {(method, point.tobytes()): each for point, each in zip(points, predicted, strict=True)}
        return self._known[method, x.tobytes()]


def started(ledger: Ledger, initial: list[np.ndarray], seed: int, model: type = SmtAutoModel, **options) -> Driver:
    """A driver that has evaluated the `initial` points of each level."""

    def response(index: int) -> list:
        return [lambda x, level=level: float(ledger.evaluate(x, level)[index]) for level in range(ledger.top + 1)]

    constraints = [
        ConstraintConfig(response(index), *(each if np.isfinite(each) else None for each in band), None, model)
        for index, band in enumerate(ledger.inner_limits, start=1)
    ]
    cube = np.tile([0.0, 1.0], (ledger.start.size, 1))
    problem = Problem([ObjectiveConfig(response(0), model)], cube, constraints, list(ledger.problem.costs))
    driver = Driver(problem, DriverConfig(xt_init=initial, seed=seed), MFSEGO, options)
    driver.start_optim()
    return driver


def run(ledger: Ledger, seed: int) -> None:
    dimension = ledger.start.size
    sampler = NestedLHS(nlevel=ledger.top + 1, xlimits=np.tile([0.0, 1.0], (dimension, 1)), seed=seed)
    initial = [np.vstack([ledger.start, points]) for points in sampler(max(5, dimension + 1))]
    driver = started(ledger, initial, seed, Thrifty, sp_tol=1e-4)
    state, repeated = driver.state, False
    while ledger.affords(1):
        driver.strategy.select_fidelity = not (repeated or ledger.confirmation_due())
        known, sampled = len(ledger.steps), len(state.dataset.samples)
        driver.iteration(state)
        if repeated and len(ledger.steps) == known:
            return  # It has converged: it asks only for what it knows.
        repeated = len(ledger.steps) == known
        # Kriging cannot take the same point twice.
        new = [step.level for step in ledger.steps[known:]]
        state.dataset.samples[sampled:] = [each for each in state.dataset.samples[sampled:] if each.fidelity in new]
