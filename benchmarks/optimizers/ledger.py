"""A problem as every peer sees it, and the account of what the peer spends.

Variables fill the unit cube. The objective is counted from the baseline's at the same level, which spares a
multi-fidelity model the offset between the grids. Constraints are in units of their tolerance. No peer can take a
missing result, so a failed or invalid design is reported with the worst objective of its level so far and the
constraints of its nearest neighbour: enough to turn the search away, without a penalty that would wreck a model.
"""

import time

import numpy as np

from benchmarks.optimizers.history import Step
from benchmarks.optimizers.problems import Invalid, Problem

ONE_SIDED_UNIT = 0.005
"""The unit of a constraint that has no band: 0.5% of the baseline's value, like the band on mass flow."""
MARGIN = 0.05
"""In those units. A method that aims exactly at a limit misses it half the time, so it aims this far inside."""
MOST_INVALID = 200
ROUND_OFF = 1e-9


class Spent(Exception):
    """The budget does not cover the evaluation that was asked for."""


class Ledger:
    """`points`, `levels` and `values` are what the peer was told; `steps` is what happened."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.top = problem, problem.top
        self.start = (problem.start - problem.lower) / (problem.upper - problem.lower)
        self._units = np.array([1.0, *((high - low) / 2 for low, high in problem.limits)])
        self._units[np.isinf(self._units)] = ONE_SIDED_UNIT
        self.limits = np.reshape(problem.limits, (-1, 2)) / self._units[1:, None]
        self.inner_limits = self.limits + np.array([MARGIN, -MARGIN])
        self.steps: list[Step] = []
        self.points: list[np.ndarray] = []
        self.levels: list[int] = []
        self.values: list[np.ndarray] = []
        self.spent = 0.0
        self._invalid = 0
        self._clock = time.process_time()

    def evaluate(self, point: np.ndarray, level: int, again: bool = False) -> np.ndarray:
        """The objective and the constraints. A known point is looked up for free, unless it is to be run `again`."""
        problem, point = self.problem, np.clip(point, 0, 1)
        for known, known_level, values in zip(self.points, self.levels, self.values, strict=True):
            if not again and known_level == level and np.array_equal(known, point):
                return values
        if not self.affords(problem.costs[level]) or self._invalid >= MOST_INVALID:
            raise Spent
        thinking = time.process_time() - self._clock
        design = problem.start + (point - self.start) * (problem.upper - problem.lower)
        design = np.clip(design, problem.lower, problem.upper)
        try:
            responses = problem.evaluate(design, level)
            self.spent += problem.costs[level]
        except Invalid:
            responses = None
            self._invalid += 1
        self.steps.append(Step(design.tolist(), level, responses, self.spent, thinking))
        self.values.append(self._told(point, level, responses))
        self.points.append(point)
        self.levels.append(level)
        self._clock = time.process_time()
        return self.values[-1]

    def _told(self, point: np.ndarray, level: int, responses: list[float] | None) -> np.ndarray:
        done = [index for index, step in enumerate(self.steps) if step.level == level and step.responses]
        if responses is None:
            nearest = min(done, key=lambda index: np.linalg.norm(self.points[index] - point))
            return np.array([max(self.values[index][0] for index in done), *self.values[nearest][1:]])
        return np.array([responses[0] - self.steps[done[0]].responses[0], *responses[1:]]) / self._units

    def affords(self, cost: float) -> bool:
        return self.spent + cost <= self.problem.budget + ROUND_OFF

    def best(self) -> float:
        """The least feasible objective at the top level. The baseline is feasible in every problem."""
        values = np.array(self.values)[np.array(self.levels) == self.top]
        low, high = self.limits.T
        return float(values[((low <= values[:, 1:]) & (values[:, 1:] <= high)).all(axis=1), 0].min())

    def confirmation_due(self) -> bool:
        """Whether a multi-fidelity peer should now run at the top level, since only that counts as gain.

        It should once its cheap runs in a row have cost as much as a top run, and for the budget's last two runs.
        """
        latest = next(step for step in reversed(self.steps) if step.level == self.top)
        return self.spent - latest.spent >= 1 - ROUND_OFF or not self.affords(2 * sum(self.problem.costs) + 0.1)
