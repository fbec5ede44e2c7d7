"""How the budget is shared among the levels."""

import math

from mfopt.search.problem import FEW_VARIABLES, Problem, Trial

ROUND_OFF = 1e-9
_CHEAP_SHARE = 0.4
_FIRST_SHARE = 0.2
_CHEAP_PER_TOP_RUN = 0.7
_DEAR_OPENING = 2.0
"""Initial designs that together cost more top runs than this are cut short."""
_LEAST_COST = 0.02
"""A nearly free run still takes a proposal's time, so it is weighed as if it cost this much."""
_MAX_FREE_COST = 0.01
"""A level that costs at most this fraction of a top run is nearly free."""
_MAX_FIRST_FREE_RUNS, _MAX_LATER_FREE_RUNS, _VETTING_RUNS = 150, 30, 4


def get_free_level(problem: Problem) -> int | None:
    """Return the highest nearly free level, or None if there is none."""
    return max((level for level, cost in enumerate(problem.costs) if cost <= _MAX_FREE_COST), default=None)


def count_free_runs_left(problem: Problem, trials: list[Trial]) -> int:
    """Return how many more runs may search the nearly free levels before the next run above them.

    This ends a search that does not converge. The count is negative once the runs that vet a design have begun.
    """
    free_level, size = get_free_level(problem) or 0, problem.effective_dimension + 2
    levels = [trial.level for trial in trials[len(problem.costs) :]]
    run_count = next((count for count, level in enumerate(reversed(levels)) if level > free_level), None)
    if run_count is None:
        return initial_count(problem) + min(10 * size, _MAX_FIRST_FREE_RUNS) - len(levels)
    return min(2 * size, _MAX_LATER_FREE_RUNS) - run_count


def weight(problem: Problem, level: int) -> float:
    return max(problem.costs[level], _LEAST_COST)


def initial_count(problem: Problem) -> int:
    """How many space-filling designs follow the baseline at the cheapest level."""
    dimension, budget = problem.effective_dimension, problem.budget
    if problem.top == 0:
        return initial_top_count(problem)
    cost = weight(problem, 0)
    wanted = max(dimension, min(6 * dimension + 6, 1 / cost), 4)
    return max(2, int(min(wanted, 0.7 * _FIRST_SHARE * budget / cost)))


def opening_count(problem: Problem) -> int:
    """How many of those designs' results are waited for. If they are dear, uphill steps find the other slopes."""
    count, cost = initial_count(problem), weight(problem, 0)
    if problem.top == 0 or count * cost <= _DEAR_OPENING:
        return count
    return min(count, max(FEW_VARIABLES, math.ceil(count / 3), round(1 / cost)))


def initial_top_count(problem: Problem) -> int:
    """How many space-filling designs the top level needs when it has no help: one for each slope, if affordable."""
    dimension = problem.effective_dimension
    return max(2, min(max(dimension, min(dimension + 2, 6)), int(0.6 * problem.budget)))


def remaining(problem: Problem, trials: list[Trial]) -> float:
    return problem.budget - math.fsum(trial.cost for trial in trials) + ROUND_OFF


def open_levels(problem: Problem, trials: list[Trial]) -> list[int]:
    """The levels that may be run now. Most cheap runs are held back until top runs have shown what they are worth."""
    left = remaining(problem, trials)
    if left < 1:
        return []
    top_runs = [trial for trial in trials if trial.level == problem.top]
    cheap = [trial for trial in trials if trial.level < problem.top and not is_free_failure(problem, trial)]
    later = max(0, len(top_runs) - 1)
    share = min(_CHEAP_SHARE * problem.budget, _FIRST_SHARE * problem.budget + _CHEAP_PER_TOP_RUN * later)
    reserved = min(math.floor(problem.budget - sum(problem.costs) + ROUND_OFF), max(2, round(0.15 * problem.budget)))
    # What is left over from whole top runs could be spent on nothing else.
    allowance = min(max(share - math.fsum(trial.cost for trial in cheap), left % 1), left - reserved)
    # However cheap they are, runs beyond these tell little.
    useful = initial_count(problem) + 3 * (problem.dimension + 2) + 5 * later
    if all(trial.state == "pending" for trial in top_runs):  # The top has yet to show what they are worth.
        useful = initial_count(problem) + problem.dimension + 2
    # Runs made all at once could not learn from one another.
    crowded = sum(trial.state == "pending" for trial in cheap) >= max(3, problem.dimension // 2)
    is_useful = [len(cheap) < useful] * problem.top
    if (free_level := get_free_level(problem)) is not None:
        paid_count = initial_count(problem) + sum(trial.level > free_level for trial in cheap)
        may_run_free = count_free_runs_left(problem, trials) > -_VETTING_RUNS
        is_useful = [may_run_free if level <= free_level else paid_count < useful for level in range(problem.top)]
    must_wait = crowded and len(cheap) > initial_count(problem)
    levels = [
        level
        for level, cost in enumerate(problem.costs[:-1])
        # The last top runs are vetted too, from the remainder that buys no top run.
        if is_useful[level] and not must_wait and (cost <= allowance or cost <= min(left % 1, _MAX_FREE_COST))
    ]
    planned = problem.budget * (1 - _CHEAP_SHARE * bool(problem.top))
    flying = sum(trial.state == "pending" for trial in top_runs)
    most = min(planned / 3, max(3, len(top_runs) - flying)) if problem.top else planned / 3
    if flying < max(2, most):
        levels.append(problem.top)
    return levels


def is_free_failure(problem: Problem, trial: Trial) -> bool:
    """Whether the design was turned away before anything was spent on it."""
    return trial.state == "failed" and trial.cost < problem.costs[trial.level]
