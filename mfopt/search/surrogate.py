"""What the trials so far say about any design: its responses, and its chance of solving."""

from dataclasses import astuple, replace
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist

from mfopt.search.improvement import log_between
from mfopt.search.prior import Prior, hints
from mfopt.search.problem import Problem, Trial, design_table, response_table
from mfopt.search.process import Data, Prediction
from mfopt.search.ranking import best_trial
from mfopt.search.responses import Columns, Responses
from mfopt.search.spending import get_free_level

_MOST_CONSTRAINTS, _CRITICAL_CONSTRAINTS = 8, 4
_FAILURE_RADIUS = 0.03
_FAIR_CHANCE = 0.7


class Surrogate:
    """Models of the objectives, of the constraints not in `exact`, and of success once a trial has failed.

    Predictions are for `target`, the highest level with a result. Their columns are the objectives and then the
    constraints in the order of `bands`, all warped. With `top_only`, the objectives' models see neither the lower
    levels nor the priors. `fits` carries hyperparameters from one surrogate to the next.
    """

    def __init__(
        self,
        problem: Problem,
        trials: list[Trial],
        priors: list[Prior],
        exact: list[int],
        fits: dict[str, Any],
        top_only: bool = False,
    ) -> None:
        self.problem, self._priors, self._fits = problem, priors, fits
        self.has_priors = bool(priors)
        trials = sorted(trials, key=lambda trial: trial.level)
        designs, states = design_table(trials), np.array([trial.state for trial in trials])
        self.points, self.levels = problem.to_unit(designs), np.array([trial.level for trial in trials])
        self.done, self.failed = states == "done", states == "failed"
        self.target = int(self.levels[self.done].max())
        self._values = np.full((len(trials), problem.responses), np.nan)
        self._values[self.done] = response_table([trial for trial in trials if trial.state == "done"])
        broken = problem.violations(self._values) > 0
        self.admissible = problem.contains(designs) & ~self.failed & ~broken[:, exact].any(axis=1)
        """Which trials are not ruled out by what is known exactly."""
        self.met = self.done & ~broken.any(axis=1)
        """Which trials met the constraints at their own level."""
        leader = best_trial(problem, trials) or trials[int(np.flatnonzero(self.done)[-1])]
        self.focus = np.clip(problem.to_unit(leader.design), 0, 1)

        objectives = np.arange(problem.objectives)
        own, shared = self._split(np.setdiff1d(np.arange(len(problem.limits)), exact), leader)
        self.separate = len(own)
        """How many constraints have a process of their own. They come first, and the rest share one."""
        first = [(objectives, True), (own, False)] if top_only else [(np.r_[objectives, own], False)]
        groups = [(columns[:, None], alone) for columns, alone in first] + [(shared[None], False)]
        known = hints(priors, problem.responses, self.points, exact=True)[0]
        self._models = [
            (columns, alone, self._model(columns, alone, known)) for columns, alone in groups if columns.size
        ]
        limits = np.hstack([np.zeros((2, problem.objectives)), problem.bands])
        self.bands = np.hstack([model.warp(limits[:, columns.ravel()]) for columns, _, model in self._models])
        self.bands = self.bands[:, problem.objectives :]
        self.spread = np.concatenate([model.spread for *_, model in self._models])
        self.noise = np.concatenate([model.noise(self.target) for *_, model in self._models])
        ended, free_level = states != "pending", get_free_level(problem)
        # The many successes of a nearly free level would outweigh a failure that only a higher level has.
        is_above_free = self.levels > (problem.top if free_level is None else free_level)
        self._success_models = [
            self._success_model(name, rows)
            for name, rows in {"success": ended & ~is_above_free, "success above free": ended & is_above_free}.items()
            if self.failed[rows].any()
        ]

    def predict(
        self, points: np.ndarray, probe: int | None = None, exact: bool = False
    ) -> tuple[Prediction, np.ndarray]:
        """The prediction, and which points are valid. The priors are called if `exact`, else their interpolants."""
        found, valid = hints(self._priors, self.problem.responses, points, exact)
        parts = [
            model.predict(points, _hints_for(columns, alone, found), self.target, probe)
            for columns, alone, model in self._models
        ]
        return parts[0] if len(parts) == 1 else Prediction(*np.concatenate([astuple(p) for p in parts], -1)), valid

    def log_success(self, points: np.ndarray) -> np.ndarray:
        score = np.zeros(len(points))
        if not self._success_models:
            return score
        for model in self._success_models:
            found = model.predict(points, np.empty((1, len(points), 0)), 0)
            score += log_between(0.0, np.inf, found.mean, np.hypot(found.deviation, model.noise(0)))[:, 0]
        # Nothing contradicts a promise of gain where runs fail, so a poor chance must outweigh any such promise.
        score += 20 * np.minimum(0.0, score - np.log(_FAIR_CHANCE))
        # The process may put a lone failure down to noise, so its neighbourhood is shunned as well.
        squared = cdist(points, self.points[self.failed], "sqeuclidean") / (points.shape[1] * _FAILURE_RADIUS**2)
        return score + np.log(-np.expm1(-(squared**2)) + 1e-300).sum(axis=1)

    def _split(self, constraints: np.ndarray, leader: Trial) -> tuple[np.ndarray, np.ndarray]:
        """The columns of the constraints that get their own process, and of those that share one."""
        columns = self.problem.objectives + constraints
        if len(columns) <= _MOST_CONSTRAINTS:
            return columns, columns[:0]
        (lower, upper), values = self.problem.bands[:, constraints], response_table([leader])[0, columns]
        margins = np.minimum(values - lower, upper - values) / (
            self._values[self.done][:, columns].std(axis=0) + 1e-300
        )
        ranked = columns[np.argsort(margins, kind="stable")]
        return ranked[:_CRITICAL_CONSTRAINTS], ranked[_CRITICAL_CONSTRAINTS:]

    def _model(self, columns: np.ndarray, alone: bool, known: np.ndarray) -> Responses:
        """For responses (k, m). A failed trial counts as visited: its uncertainty must not draw the search back."""
        values = self._values[:, columns].transpose(1, 0, 2)
        data = Data(self.points[None], self.levels, values, _hints_for(columns, alone, known))
        data = data.rows(self.levels == self.target) if alone else data
        shared = Columns(["shared"], np.array([np.nan]))
        described = shared if columns.shape[1] > 1 else self._describe(columns[:, 0], alone)
        return Responses(self.problem, data, described, self.focus, self._fits)

    def _describe(self, columns: np.ndarray, alone: bool) -> Columns:
        problem, (lower, upper) = self.problem, self.problem.bands
        least = self._values[self.done & (self.levels == self.target), : problem.objectives].min(axis=0)
        pivots = np.r_[least, np.where(np.isfinite(lower), lower, upper)]
        typical = np.max([np.zeros(problem.responses), *(prior.spread for prior in self._priors if not alone)], axis=0)
        names = [f"{each} at the top" if alone else str(each) for each in columns]
        return Columns(names, pivots[columns], typical[columns, None, None])

    def _success_model(self, name: str, ended: np.ndarray) -> Responses:
        """Blind to the level: most failures lie in the design, and the levels have too few to be told apart."""
        outcomes = np.where(self.done, 1.0, -1.0)[None, :, None]
        data = Data(self.points[None], 0 * self.levels, outcomes, outcomes[..., :0]).rows(ended)
        one_level = replace(self.problem, costs=(1.0,))
        return Responses(one_level, data, Columns([name], np.array([np.nan])), self.focus, self._fits)


def _hints_for(columns: np.ndarray, alone: bool, found: np.ndarray) -> np.ndarray:
    return found[columns[:, 0], :, : 0 if alone or columns.shape[1] > 1 else None]
