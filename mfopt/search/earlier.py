"""The results of an earlier study, as a prior."""

from functools import cached_property

import numpy as np

from mfopt.search.problem import Problem, Trial, design_table, response_table
from mfopt.search.process import Data
from mfopt.search.responses import Columns, Responses

_MOST_PROCESSES = 8


class EarlierStudy:
    """A predictor of that study's highest level. Its bounds and levels may differ; a response it lacks is NaN."""

    def __init__(self, problem: Problem, trials: list[Trial]) -> None:
        self._problem = problem
        self._done = sorted((trial for trial in trials if trial.state == "done"), key=lambda trial: trial.level)
        self._levels = np.unique([trial.level for trial in self._done], return_inverse=True)[1]

    def __call__(self, designs: np.ndarray) -> np.ndarray:
        found = np.full((len(designs), self._problem.responses), np.nan)
        if len(self._done) > 2:
            points = self._box.to_unit(designs)
            for columns, model in self._models:
                mean = model.predict(points, np.empty((len(columns), len(points), 0)), self._box.top).mean
                found[:, columns.ravel()] = model.warp(mean, np.sinh)
        return found

    @cached_property
    def _box(self) -> Problem:
        """Holds both studies' designs, so that a variable that is now fixed still explains the earlier results."""
        corners = np.vstack([design_table(self._done), self._problem.lower, self._problem.upper])
        costs = (1.0,) * (self._levels[-1] + 1)
        return Problem(corners.min(axis=0), corners.max(axis=0), self._problem.start, 0, costs)

    @cached_property
    def _models(self) -> list[tuple[np.ndarray, Responses]]:
        """For responses (k, m): the first few have a process each, and the rest share one."""
        points, values = self._box.to_unit(design_table(self._done)), response_table(self._done)
        known = np.flatnonzero(np.isfinite(values).all(axis=0))
        focus = points[np.lexsort((values[:, 0], -self._levels))[0]]
        models = []
        for columns in (known[:_MOST_PROCESSES, None], known[None, _MOST_PROCESSES:]):
            if columns.size:
                chosen, first = values[:, columns].transpose(1, 0, 2), columns[:, 0]
                pivots = np.where(first < self._problem.objectives, chosen[..., 0].min(axis=1), np.nan)
                data = Data(points[None], self._levels, chosen, chosen[..., :0])
                models.append((columns, Responses(self._box, data, Columns([*map(str, first)], pivots), focus, {})))
        return models
