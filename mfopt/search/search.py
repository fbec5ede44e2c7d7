"""Ask and tell: which design to evaluate next, and at which fidelity."""

import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from mfopt.errors import MfoptError
from mfopt.search import spending
from mfopt.search.earlier import EarlierStudy
from mfopt.search.gate import Gate, Screen
from mfopt.search.prior import Predictor, Prior, make_prior
from mfopt.search.problem import Problem, Trial, find_infinite_bounds
from mfopt.search.ranking import best_trial, pareto_trials, runs_without_progress
from mfopt.search.sentinel_rows import update_sentinel_trials
from mfopt.search.strategy import Strategy
from mfopt.threads import one_thread

Reason = Literal["budget", "time", "no progress", "exhausted"]
_PROBATION = 5


def format_bounds_error(subject: str, problem: Problem, index: int) -> str:
    """Return the message for the variable at `index`, which `subject` names, when it has no finite bounds."""
    return (
        f"{subject} needs finite lower and upper bounds, and [{problem.lower[index]:g}, {problem.upper[index]:g}] is "
        f"in effect unbounded around its initial value {problem.start[index]:g}. The search samples the whole range, "
        "so give the range in which the optimum may lie, and an initial value of its typical size."
    )


class Search:
    """A constrained multi-fidelity search. Setting `trials`, `fits` and `sampled` resumes it.

    With `sample_only` it fills the whole box at the top level and fits nothing. It proposes no more after
    `max_seconds`, or after `patience` top-level runs without progress. `warm_start` holds the trials of earlier
    searches of the same variables, with NaN for a response that one of them lacks.
    """

    def __init__(
        self,
        problem: Problem,
        seed: int = 0,
        *,
        sample_only: bool = False,
        max_seconds: float | None = None,
        patience: int | None = None,
        warm_start: Sequence[list[Trial]] = (),
    ) -> None:
        for index in np.flatnonzero(find_infinite_bounds(problem.lower, problem.upper, problem.start)).tolist():
            raise MfoptError(format_bounds_error(f"Variable {index}", problem, index))
        self.problem, self.seed, self.sample_only, self.patience = problem, seed, sample_only, patience
        self._deadline = np.inf if max_seconds is None else time.monotonic() + max_seconds
        self.trials: list[Trial] = []
        self.fits: dict[str, Any] = {}
        """The latest hyperparameters, as JSON data."""
        self.sampled = 0
        """How many of the first trials were made with `sample_only`, which do not try the patience."""
        self.stopped_by: Reason | None = None
        """Why the latest `ask` gave no trial; None if it gave one, or if it only has to wait for results."""
        self._gate = Gate(problem)
        self._prior: Prior | None = None
        warm_start = [[replace(trial) for trial in trials] for trials in warm_start]
        for trials in warm_start:
            update_sentinel_trials(trials)
        with one_thread():
            earlier = [make_prior(problem, EarlierStudy(problem, trials), seed) for trials in warm_start]
        self._earlier = [prior for prior in earlier if prior]

    @property
    def best(self) -> Trial | None:
        """The best feasible top-level result, or else the least infeasible.

        With several objectives, the best in the first among those no worse than a feasible baseline in the others.
        """
        return best_trial(self.problem, self.trials)

    @property
    def pareto(self) -> list[Trial]:
        """The feasible, non-dominated top-level results, from best to worst in the first objective."""
        return pareto_trials(self.problem, self.trials)

    @property
    def spent(self) -> bool:
        """Whether every trial has ended, and the budget allows no other."""
        ended = all(trial.state != "pending" for trial in self.trials)
        return ended and spending.remaining(self.problem, self.trials) < 1

    @property
    def initial_count(self) -> int:
        """How many space-filling designs follow the baseline; none while a prior proves right, unless nearly free."""
        if spending.get_free_level(self.problem) is not None:
            return spending.initial_count(self.problem)
        first = [trial for trial in self.trials if trial.level == 0 and trial.state == "done"][:_PROBATION]
        guided = any(prior.agrees_with(first) for prior in self._priors)
        return 0 if guided or (self._priors and self._opened_with_a_gain()) else spending.initial_count(self.problem)

    def _opened_with_a_gain(self) -> bool:
        """Whether the first design after the baseline was run above the cheapest level, at the top, and gained."""
        top = self.problem.top
        opening = [trial.responses for trial in self.trials[top : top + 2] if trial.level == top > 0]
        return len(opening) == 2 and opening[0] is not None and opening[1] is not None and opening[1][0] < opening[0][0]

    def set_prior(self, predictor: Predictor | None) -> None:
        """Use these predictions in place of any earlier ones. Call it again whenever they change."""
        self._prior = make_prior(self.problem, predictor, self.seed)

    def set_screen(self, screen: Screen, constraints: Sequence[int]) -> None:
        """Take `screen(designs)` as the exact values of these of the problem's limits, and never break them."""
        self._gate = Gate(self.problem, screen, constraints)

    def ask(self) -> Trial | None:
        """Add a pending trial. None means wait for a result, or, with none pending, that the search has ended."""
        self.stopped_by = None
        for prior in self._priors:
            prior.clear_cache()
        with one_thread():
            choice = self._baseline() or self._choose()
        if choice is None:
            return None
        design, level = choice
        self.trials.append(Trial(design, level, self.problem.costs[level]))
        if self.sample_only:
            self.sampled = len(self.trials)
        return self.trials[-1]

    def tell(self, trial: Trial, responses: np.ndarray | list[float] | None) -> None:
        """Give the objectives and the constraints of a trial. None, or any value that is not finite, is a failure.

        So is a sentinel value, such as 1e20. One that shows only beside other results, such as 9999, fails its trial
        once they are in.
        """
        values = None if responses is None else np.array(responses, dtype=float).reshape(self.problem.responses)
        solved = values is not None and np.isfinite(values).all()
        trial.state, trial.responses = ("done", values) if solved else ("failed", None)
        trial.rejected_responses = None
        update_sentinel_trials(self.trials)

    @property
    def prior_digest(self) -> str | None:
        """A hash of the predictions of the latest `set_prior`; None if it gave none."""
        return self._prior.digest if self._prior else None

    @property
    def _priors(self) -> list[Prior]:
        return self._earlier + ([self._prior] if self._prior else [])

    def _baseline(self) -> tuple[np.ndarray, int] | None:
        problem = self.problem
        tried = {trial.level for trial in self.trials if np.array_equal(trial.design, problem.start)}
        left = spending.remaining(problem, self.trials)
        for level in [problem.top] if self.sample_only else range(problem.top + 1):
            if level not in tried and problem.costs[level] <= left:
                return problem.start.copy(), level
        return None

    def _choose(self) -> tuple[np.ndarray, int] | None:
        self.stopped_by = self._reason_to_stop()
        if self.stopped_by:
            return None
        strategy = Strategy(self.problem, self.trials, self._gate, self._priors, self.fits, self.seed)
        if self.sample_only:
            proposal = strategy.sample()
        else:
            levels = spending.open_levels(self.problem, self.trials)
            proposal = strategy.choose(levels, self.initial_count) if levels else None
        if proposal is not None:
            return proposal.design.copy(), proposal.level
        if all(trial.state != "pending" for trial in self.trials):
            self.stopped_by = "exhausted"
        return None

    def _reason_to_stop(self) -> Reason | None:
        if spending.remaining(self.problem, self.trials) < 1:
            return "budget"
        if time.monotonic() >= self._deadline:
            return "time"
        if self.patience is None or self.sample_only:
            return None
        first = max(self.sampled, len(self.problem.costs) + self.initial_count)
        return "no progress" if runs_without_progress(self.problem, self.trials, first) >= self.patience else None
