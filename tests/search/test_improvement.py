import numpy as np
import pytest
import torch
from botorch.utils.multi_objective.hypervolume import Hypervolume
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import norm

from mfopt.search.improvement import Improvement, log_between
from mfopt.search.problem import Problem, Trial
from mfopt.search.ranking import best_trial, non_dominated, pareto_trials, runs_without_progress


def test_one_objective_has_the_textbook_expected_improvement_and_no_underflow():
    mean = np.array([[-3.0], [0.9], [2.0], [9.0], [200.0], [300.0]])
    found = Improvement(np.array([[1.0], [5.0]]), np.ones(1)).log_expected(mean, np.full((6, 1), 2.0))
    z = (1 - mean[:4, 0]) / 2
    assert np.exp(found[:4]) == pytest.approx(2 * (z * norm.cdf(z) + norm.pdf(z)), rel=1e-6)
    assert found[3] > found[4] > found[5] > -np.inf


@pytest.mark.parametrize("count", [2, 3])
def test_the_expected_hypervolume_gain_is_that_of_sampling(count):
    rng = np.random.default_rng(0)
    front = rng.dirichlet(np.ones(count), 5)
    measure = Hypervolume(torch.from_numpy(-front.max(axis=0) - 1))

    def volume(points):
        return measure.compute(torch.from_numpy(-points[non_dominated(points)]))

    draws = norm.ppf((np.arange(200) + 0.5) / 200, 0.3, 0.2)
    samples = np.column_stack([rng.permutation(draws) for _ in range(count)])
    gain = np.mean([volume(np.vstack([front, sample])) for sample in samples]) - volume(front)
    found = Improvement(front, np.ones(count)).log_expected(np.full((1, count), 0.3), np.full((1, count), 0.2))
    assert np.exp(found) == pytest.approx([gain], rel=0.1)


def test_the_chance_of_a_band_is_precise_in_both_tails():
    found = log_between(-1.0, 1.0, np.array([0.5, 50.0, -50.0]), np.ones(3))
    assert found == pytest.approx([np.log(norm.cdf(0.5) - norm.cdf(-1.5)), norm.logcdf(-49), norm.logcdf(-49)])


def results(rows):
    return [Trial(np.array([index / 100]), 0, 1.0, "done", np.array(row, float)) for index, row in enumerate(rows)]


TWO = Problem(np.zeros(1), np.ones(1), np.zeros(1), 99, limits=((-np.inf, 2),), objectives=2)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.tuples(*[st.integers(0, 4)] * 3), min_size=1, max_size=12))
def test_the_front_is_every_feasible_result_that_none_beats_and_holds_the_best(rows):
    feasible = {row[:2] for row in rows if row[2] <= 2}
    unbeaten = sorted(a for a in feasible if not any(b != a and b[0] <= a[0] and b[1] <= a[1] for b in feasible))
    trials = results(rows)
    assert [tuple(trial.responses[:2]) for trial in pareto_trials(TWO, trials)] == unbeaten
    if feasible:
        allowed = [pair for pair in unbeaten if rows[0][2] > 2 or pair[1] <= rows[0][1]]
        assert tuple(best_trial(TWO, trials).responses[:2]) == allowed[0]


def test_nearing_feasibility_and_extending_the_front_are_progress_but_a_tiny_gain_is_not():
    trials = results([(5, 5, 9), (6, 6, 4), (0, 0, 5), (7, 7, 0), (8, 1, 0), (6.9999, 7, 0), (0, 0, 3)])
    assert [runs_without_progress(TWO, trials[:count]) for count in range(1, 8)] == [0, 0, 1, 0, 0, 1, 2]
