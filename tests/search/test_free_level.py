import numpy as np
import pytest
from scipy.optimize import minimize

from mfopt.search.problem import Problem
from mfopt.search.search import Search

OPTIMUM = np.array([0.7, -0.5, 0.6, 0.3])


def evaluate(x, level):
    """An objective that is no quadratic, and a constraint. The low level has a small bias in both."""
    responses = np.array([np.sum(np.sqrt((x - OPTIMUM) ** 2 + 0.05)), x @ [2.5, 0.5, 1.5, -1.0] - 0.4 * x[0] ** 2])
    return responses + (1 - level) * np.array([1 + 0.15 * x[1] - 0.1 * x[3], -0.1 * x[2]])


def find_optimum(level):
    band = {"type": "ineq", "fun": lambda x: 1 - evaluate(x, level)[1] ** 2}
    return minimize(lambda x: evaluate(x, level)[0], np.zeros(4), bounds=[(-1, 1)] * 4, constraints=band).x


@pytest.mark.parametrize("slot_count", [1, 4])
def test_free_level_converges_first_and_solves_every_design_of_the_top_level(slot_count):
    search, pending = Search(Problem(-np.ones(4), np.ones(4), np.zeros(4), 6, (0.001, 1.0), ((-1, 1),))), []
    while True:
        while len(pending) < slot_count and (trial := search.ask()):
            solved = [other.design.tolist() for other in search.trials if (other.level, other.state) == (0, "done")]
            assert trial.level == 0 or not trial.design.any() or trial.design.tolist() in solved
            pending.append(trial)
        if not pending:
            break
        pending.remove(trial := min(pending, key=lambda trial: trial.level))
        search.tell(trial, evaluate(trial.design, trial.level))
    top_indices = [index for index, trial in enumerate(search.trials) if trial.level == 1]
    assert len(top_indices) == 5 and sum(trial.cost for trial in search.trials) <= 6

    def compute_gain(x, level):
        return evaluate(np.zeros(4), level)[0] - evaluate(x, level)[0]

    feasible = [trial for trial in search.trials[: top_indices[1]] if abs(trial.responses[1]) <= 1]
    assert max(compute_gain(trial.design, 0) for trial in feasible) > 0.98 * compute_gain(find_optimum(0), 0)
    assert compute_gain(search.best.design, 1) > 0.95 * compute_gain(find_optimum(1), 1)


def test_misleading_free_level_is_outweighed():
    search = Search(Problem(-np.ones(2), np.ones(2), np.zeros(2), 13, (0.001, 1.0)))
    while trial := search.ask():
        search.tell(trial, [np.sum((trial.design * (1 if trial.level else -1) - 0.4) ** 2)])
    assert search.best.responses[0] < 0.02


def test_three_levels_end_at_the_top_with_a_free_one():
    search = Search(Problem(-np.ones(2), np.ones(2), np.zeros(2), 5, (0.0, 0.1, 1.0)))
    while trial := search.ask():
        x = trial.design
        search.tell(trial, [np.sum((x - 0.4) ** 2) + [0.6 * np.sin(3 * x).sum(), 0.05 * x[0], 0.0][trial.level]])
    assert search.stopped_by == "budget" and {trial.level for trial in search.trials[3:]} == {0, 1, 2}
    assert search.best.responses[0] < 0.02


def test_top_level_leaves_a_region_where_only_it_fails():
    search = Search(Problem(-np.ones(2), np.ones(2), np.full(2, -0.6), 10, (0.001, 1.0)))
    while trial := search.ask():
        x = trial.design
        search.tell(trial, None if trial.level == 1 and x[0] > 0.1 else [np.sum((x - 0.6) ** 2)])
    assert sum(trial.state == "failed" for trial in search.trials) <= 4
    baseline, optimum = 2.88, 0.25
    assert baseline - search.best.responses[0] > 0.75 * (baseline - optimum)


def test_prior_does_not_cut_short_the_search_of_the_free_level():
    def list_designs(prior):
        search = Search(Problem(-np.ones(2), np.ones(2), np.zeros(2), 3.5, (0.001, 1.0)))
        search.set_prior(prior)
        while (trial := search.ask()).level == 0 or not trial.design.any():
            search.tell(trial, [np.sum(np.sqrt((trial.design - 0.4) ** 2 + 0.05))])
        return [trial.design.tolist() for trial in search.trials if trial.level == 0]

    without_prior = list_designs(None)
    with_prior = list_designs(lambda designs: np.sum((designs - 0.2) ** 2, axis=1, keepdims=True))
    searched_count = len(without_prior) - 4  # The last runs vet the design for the top level.
    assert with_prior[:searched_count] == without_prior[:searched_count]
    assert np.abs(np.array(with_prior) - 0.4).max(axis=1).min() < 0.03
