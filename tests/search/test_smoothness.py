import numpy as np
import pytest
from formulas import case_of, fidelity
from hypothesis import given, settings
from hypothesis import strategies as st

from mfopt.search.problem import Problem
from mfopt.search.search import Search
from mfopt.search.smoothness import smooth_profiles
from mfopt.study.study import Study


def count_sign_changes(values):
    return np.count_nonzero(np.diff(np.sign(values[np.abs(values) > 1e-7])))


def is_smooth(values, width):
    curvature = np.abs(np.diff(values, 2)).max(initial=0) * (len(values) - 1) ** 2 / width
    return max(count_sign_changes(np.diff(values, order)) for order in (1, 2)) <= 1 and curvature < 8.001


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.floats(0, 1), min_size=3, max_size=9))
def test_smoothing_keeps_the_ends_and_the_bounds_and_is_idempotent(values):
    smoothed = smooth_profiles(np.array(values))
    assert is_smooth(smoothed, 1) and np.array_equal(smooth_profiles(smoothed), smoothed)
    assert smoothed[[0, -1]].tolist() == [values[0], values[-1]]
    assert min(values) - 1e-12 <= smoothed.min() and smoothed.max() <= max(values) + 1e-12
    assert len(values) > 3 or smoothed.tolist() == values


def run_search(size, budget, target, profiles, **options):
    search = Search(Problem(-np.ones(size), np.ones(size), np.zeros(size), budget, profiles=profiles), **options)
    while trial := search.ask():
        search.tell(trial, [np.sum((trial.design - target) ** 2)])
    return search


def test_smooth_optimum_that_is_no_parabola_is_found():
    target = 0.7 * np.tanh(1.5 * np.linspace(-1, 1, 7))
    search = run_search(7, 22, target, (tuple(range(7)),))
    assert all(is_smooth(trial.design, 2) for trial in search.trials)
    assert search.best.design == pytest.approx(target, abs=0.06)


def test_sixty_variables_are_sampled_smoothly_and_widely():
    profiles = tuple(tuple(range(first, first + 6)) for first in range(0, 60, 6))
    designs = np.array([trial.design for trial in run_search(60, 33, 0, profiles, sample_only=True).trials])
    assert len(designs) == 33 and all(is_smooth(profile, 2) for profile in designs.reshape(-1, 6))
    assert np.ptp(designs, axis=0).min() > 0.7


def test_three_points_give_the_same_designs_as_without_a_profile():
    with_profile, without = (run_search(3, 8, [0.9, -0.9, 0.9], profiles).trials for profiles in (((0, 1, 2),), ()))
    assert np.array_equal([trial.design for trial in with_profile], [trial.design for trial in without])


@pytest.mark.parametrize("smooth", [{}, {"smooth": False}])
def test_study_is_smooth_by_default_even_if_a_zigzag_gains(smooth, tmp_path):
    def reward_zigzag(design, point):
        return {"efficiency": 0.85 + 0.001 * design["stagger"] @ (-1.0) ** np.arange(7)}

    case = case_of(variables={"stagger": {"range": 2, "points": 7} | smooth}, fidelities={"top": fidelity()}, budget=8)
    study = Study(case, tmp_path, {"top": reward_zigzag})
    study.run(report=False)
    designs = [np.array(evaluation.design["stagger"]) for evaluation in study.store.evaluations()]
    assert all(is_smooth(design, 4) for design in designs) == (not smooth)
