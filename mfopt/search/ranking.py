"""Which top-level results are best, and how long ago the last progress was."""

import numpy as np
import torch
from botorch.utils.multi_objective.pareto import is_non_dominated

from mfopt.search.problem import Problem, Trial, design_table, response_table

_PROGRESS = 1e-3
"""A gain is progress if it exceeds this share of the gain so far."""


def non_dominated(objectives: np.ndarray) -> np.ndarray:
    """Which rows (n, objectives) no other row beats in one objective without losing in another. Ties count once."""
    return is_non_dominated(torch.from_numpy(objectives), maximize=False).numpy()


def pareto_trials(problem: Problem, trials: list[Trial]) -> list[Trial]:
    """The feasible, non-dominated top-level results, from best to worst in the first objective."""
    done = _top_results(problem, trials)
    if not done:
        return []
    feasible = np.flatnonzero(_infeasibility(problem, done) == 0)
    objectives = response_table(done)[:, : problem.objectives]
    front = feasible[non_dominated(objectives[feasible])]
    return [done[index] for index in sorted(front, key=lambda index: objectives[index, 0])]


def best_trial(problem: Problem, trials: list[Trial]) -> Trial | None:
    """The best feasible top-level result, or else the least infeasible.

    With several objectives it is the best in the first, among those no worse than a feasible baseline in the others.
    """
    done = _top_results(problem, trials)
    if not done:
        return None
    objectives, infeasibility = response_table(done)[:, : problem.objectives], _infeasibility(problem, done)
    baseline = (design_table(done) == problem.start).all(axis=1) & (infeasibility == 0)
    worse = (objectives[:, None, 1:] > objectives[baseline, 1:]).any(axis=(1, 2))
    return done[np.lexsort((*objectives.T[::-1], worse, infeasibility))[0]]


def runs_without_progress(problem: Problem, trials: list[Trial], first: int = 0) -> int:
    """How many top-level runs from `trials[first]` on have ended since one came nearer to feasible or gained."""
    done, progress = _top_results(problem, trials), set()
    if done:
        objectives, infeasibility = response_table(done)[:, : problem.objectives], _infeasibility(problem, done)
        least, front = np.inf, objectives[:0]
        for trial, values, excess in zip(done, objectives, infeasibility, strict=True):
            if excess == 0:
                slack = _PROGRESS * np.ptp(np.vstack([front, values]), axis=0)
                if not (front <= values + slack).all(axis=1).any():
                    front = np.vstack([front, values])
                    progress.add(trial)
            elif excess < (1 - _PROGRESS) * least:
                progress.add(trial)
            least = min(least, excess)
    runs = [trial for trial in trials[first:] if trial.level == problem.top and trial.state != "pending"]
    return next((count for count, trial in enumerate(reversed(runs)) if trial in progress), len(runs))


def _top_results(problem: Problem, trials: list[Trial]) -> list[Trial]:
    return [trial for trial in trials if trial.state == "done" and trial.level == problem.top]


def _infeasibility(problem: Problem, done: list[Trial]) -> np.ndarray:
    """The violations' sum, in spreads of each constraint; infinite outside the bounds."""
    responses = response_table(done)
    spread = responses[:, problem.objectives :].std(axis=0)
    total = (problem.violations(responses) / np.where(spread > 0, spread, 1.0)).sum(axis=1)
    return np.where(problem.contains(design_table(done)), total, np.inf)
