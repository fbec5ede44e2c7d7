"""The backbone alone, on closed-form fields."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from mfopt.errors import MfoptError
from mfopt.proxy.nets.loop import Budget
from mfopt.proxy.solo import paper
from mfopt.proxy.solo.fit import NeuralField, fit_field, split
from mfopt.proxy.solo.tiles import find_cuts, share_out


def boundary_layer(count=4000):
    x, y, z = np.random.default_rng(0).uniform(size=(3, count))
    wall_distance = 1e-4 * 1e4**y
    speed = np.tanh(wall_distance / (0.002 + 0.004 * x))
    return np.stack([x, wall_distance, z], -1), np.stack([300 * speed, 1e5 + 50 * np.sin(4 * x + z), 0 * x + 7], -1)


def test_the_default_resolves_a_thin_layer_that_the_papers_recipe_misses_in_as_many_steps(tmp_path):
    points, values = boundary_layer()
    ours, theirs = (fit_field(points, values, recipe, Budget(150)) for recipe in ("default", "paper"))
    assert ours.test_mae < min(0.01, theirs.test_mae / 5)
    training, tests = split(len(points), 0.8, 0)
    for fit in ours, theirs:
        fit.field.save(tmp_path)
        misses = np.abs(NeuralField.load(tmp_path)(points[tests]) - values[tests]).mean(axis=0)
        assert fit.test_errors == pytest.approx([*(2 * misses[:2] / np.ptp(values[training, :2], axis=0)), 0], rel=1e-3)


def test_the_test_points_have_no_part_in_the_fit():
    points, values = boundary_layer(300)
    changed, tests = values.copy(), split(300, 0.8, 0)[1]
    changed[tests] *= 5
    first, second = (fit_field(points, each, budget=Budget(3)) for each in (values, changed))
    assert np.array_equal(first.field(points), second.field(points)) and second.test_mae > 10 * first.test_mae


def test_a_small_share_keeps_the_same_test_points():
    (few, tests), (many, same) = split(10_000, 0.01, 3), split(10_000, 0.8, 3)
    assert (len(few), len(many), len(tests)) == (100, 8000, 2000)
    assert np.array_equal(tests, same) and not set(many) & set(tests)


@pytest.mark.parametrize("share", [0, 0.9, np.nan, 1e-4])
def test_an_impossible_share_is_refused(share):
    with pytest.raises(MfoptError, match="train on"):
        split(1000, share, 0)


def test_the_papers_backbone_has_roughly_80k_parameters_and_runs_300_epochs_of_500_points(monkeypatch):
    seen = {}
    monkeypatch.setattr(paper, "train", lambda net, loss, budget, *rest: seen.update(steps=budget.steps, rest=rest))
    model, _ = paper.PaperField.fit(torch.rand(1200, 3).double(), torch.rand(1200, 5), Budget(), "cpu")
    assert sum(each.numel() for each in model.parameters()) == 28 * 112 + 6 * 113 * 112 + 113 * 5 == 79_637
    assert seen == {"steps": 900, "rest": ("nadam", 0.01)}


@pytest.mark.parametrize("flat", [[2], [1, 2], [0, 1, 2]])
def test_a_plane_a_line_and_a_single_place_can_be_fitted(flat):
    points, values = boundary_layer(100)
    points[:, flat] = 1.5
    assert np.isfinite(fit_field(points, values, budget=Budget(3)).test_mae)


@settings(derandomize=True, deadline=None, max_examples=10)
@given(st.integers(1, 8), st.integers(0, 100))
def test_the_tiles_weights_sum_to_one_everywhere(tiles, seed):
    ranks = torch.rand(3000, 3, generator=torch.Generator().manual_seed(seed)) * 2 - 1
    shared, total = share_out(1.5 * ranks, find_cuts(ranks, (5 * ranks).sin(), tiles)), torch.zeros(3000)
    for inside, weights in shared:
        total[inside] += weights
    assert len(shared) == tiles and torch.allclose(total, torch.ones(3000))
