"""The designs that may still be tried, and a space-filling sequence of them."""

import math

import numpy as np
from scipy.spatial import KDTree
from scipy.stats import ortho_group, qmc

from mfopt.search.climbing import climb
from mfopt.search.gate import Gate
from mfopt.search.prior import Prior
from mfopt.search.problem import FEW_VARIABLES, Problem, Trial, design_table

_SAME_POINT = 1e-6
_MOST_LISTED = 4096
_SHORTEST_STEP = 0.1
_AT_A_BOUND, _VISITED = 0.05, 0.25  # of a variable's range
_BATCH, _BATCHES, _REPAIRS = 32, 64, 8


class Space:
    """Works in the unit cube, for the trials as they are now."""

    def __init__(self, problem: Problem, trials: list[Trial], gate: Gate, priors: list[Prior], seed: int) -> None:
        self.problem, self.gate, self._trials, self._priors, self._seed = problem, gate, trials, priors, seed
        self._points = problem.to_unit(design_table(trials))
        self._levels = np.array([trial.level for trial in trials])
        self._failed = np.array([trial.state == "failed" for trial in trials])

    def untried(self, points: np.ndarray, level: int) -> np.ndarray:
        """Which points are new to this level and those above it, and have failed at none."""
        tried = KDTree(self._points[(self._levels >= level) | self._failed])
        return np.isinf(tried.query(points, p=np.inf, distance_upper_bound=_SAME_POINT)[0])

    def get_solved_designs(self, level: int) -> np.ndarray:
        """Return the designs that have a result at `level`, and that lie within the bounds and are smooth."""
        is_solved = np.array([trial.state == "done" for trial in self._trials]) & (self._levels == level)
        is_allowed = self.problem.contains(design_table(self._trials)) & self.problem.has_smooth_profiles(self._points)
        return design_table(self._trials)[is_solved & is_allowed]

    def latest(self) -> np.ndarray:
        """The last two points of each level."""
        return np.vstack([self._points[self._levels == level][-2:] for level in range(self.problem.top + 1)])

    def lattice(self) -> np.ndarray | None:
        """Every design, if all variables are whole numbers and there are few enough."""
        steps = self.problem.steps
        if not steps.all() or math.prod(round(1 / step) + 1 for step in steps) > _MOST_LISTED:
            return None
        axes = np.meshgrid(*(np.linspace(0, 1, round(1 / step) + 1) for step in steps))
        return self.problem.snap(np.reshape(axes, (len(steps), -1)).T)

    def filling(self, level: int, whole_box: bool = False) -> np.ndarray | None:
        """The next point of a Sobol sequence that passes the gate, or None if no design is left."""
        problem = self.problem
        used = max(0, int(np.sum(self._levels == level)) - 1)
        sequence = qmc.Sobol(problem.dimension, rng=self._seed).random_base2(
            (8 * used + _BATCH * _BATCHES - 1).bit_length()
        )
        # Half a step beyond each bound gives the first and last whole numbers as great a share as the others.
        sequence = sequence * (1 + problem.steps) - problem.steps / 2
        start = np.clip(problem.to_unit(problem.start), 0, 1)
        drawn_in = problem.snap(sequence if whole_box else self._near(start, sequence))
        lattice = self.lattice()
        for points in (drawn_in, problem.snap(sequence) if lattice is None else lattice):
            untried = self.untried(points, level)
            if not (problem.steps.all() or untried.all()):  # Those before the last one taken were turned away.
                untried[: np.flatnonzero(~untried)[-1]] = False
            points = points[untried]
            for batch in np.split(points, range(_BATCH, len(points), _BATCH))[: _BATCHES if lattice is None else None]:
                if len(batch) and (found := self._first_valid(batch)) is not None:
                    return found
        # The gate may leave too thin a region to be hit by chance.
        repaired = np.array([self._nearest_passing(point) for point in drawn_in[used * _REPAIRS :][:_REPAIRS]])
        repaired = repaired[self.untried(repaired, level) & (self.gate.excess(repaired) == 0)]
        return repaired[0] if len(repaired) else None

    def far_ends(self, best: np.ndarray) -> np.ndarray:
        """`best`, with each variable at a bound moved in turn to its other bound, unless a top run was near that."""
        at_top = self._points[self._levels == self.problem.top]
        moved = np.where(np.eye(len(best), dtype=bool), best < 0.5, best)
        unvisited = abs(at_top - moved.diagonal()).min(axis=0) > _VISITED
        ends = moved[unvisited & (abs(best - 0.5) > 0.5 - _AT_A_BOUND)]
        return self.problem.snap(ends) if self.problem.profile_columns else ends

    def _first_valid(self, points: np.ndarray) -> np.ndarray | None:
        for point in points[self.gate.excess(points) == 0]:
            if all(prior.predict(point[None])[1][0] for prior in self._priors):
                return point
        return None

    def _nearest_passing(self, point: np.ndarray) -> np.ndarray:
        return climb(lambda points: -((points - point + 1e-3) ** 2).sum(axis=1), point, self.problem, self.gate)

    def _near(self, start: np.ndarray, sequence: np.ndarray) -> np.ndarray:
        """The sequence drawn in towards the baseline in many dimensions, and after failures.

        With many variables no affordable sample fills the box, so it opens with short, orthogonal steps, which give
        every slope in as many runs as there are variables.
        """
        dimension = self.problem.dimension
        points = start + np.clip(np.sqrt(4 / dimension), 0.7, 1.0) * (sequence - start)
        if dimension > FEW_VARIABLES:
            length = np.maximum(max(_SHORTEST_STEP, 1.2 / dimension), 0.7 * self.problem.steps)
            turns = ortho_group.rvs(dimension, random_state=self._seed) * np.sqrt(dimension)
            points = np.vstack([np.clip(start, length / 2, 1 - length / 2) + length * turns, points])
        states = [trial.state for trial in self._trials[len(self.problem.costs) :]]
        return start + max(0.1, 0.75 ** max(0, states.count("failed") - states.count("done"))) * (points - start)
