"""The building blocks, against closed forms and the paper's figures."""

import copy
import itertools

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from mfopt.errors import MfoptError
from mfopt.proxy.nets import loop
from mfopt.proxy.nets.coordinates import Coordinates
from mfopt.proxy.nets.layers import Mlp, ModulatedMlp, PointNet, fourier_features
from mfopt.proxy.nets.loop import Budget, seeded, train
from mfopt.proxy.nets.scaling import Scaling
from mfopt.proxy.nets.soap import Soap


def test_fourier_features_are_the_papers_frequencies_beside_the_coordinate():
    phases = 0.3 * np.pi * np.array([1, 2, 4, 8])
    assert np.allclose(fourier_features(torch.tensor([0.3])), [*np.sin(phases), *np.cos(phases), 0.3], atol=1e-6)


def test_changes_add_to_all_biases_and_to_the_outer_weights():
    with seeded(0), torch.no_grad():
        net, inputs = ModulatedMlp(4, 2, width=5, depth=2), torch.randn(1, 7, 4)
        changes, plain = torch.randn(sum(net.change_sizes)), copy.deepcopy(net)
        targets = [plain.layers[0].weight, plain.layers[-1].weight, *(layer.bias for layer in plain.layers)]
        for target, change in zip(targets, changes.split(net.change_sizes), strict=True):
            target += change.view_as(target)
        assert torch.allclose(net.changed(inputs, changes[None]), plain(inputs), atol=1e-5)


def test_pointnet_has_the_values_and_gradients_of_max_pooling():
    with seeded(0):
        net, clouds = PointNet(5), torch.randn(2, 40, 3)
    found, wanted = net(clouds), net.net(clouds).amax(1)
    gradients = [torch.autograd.grad(each.square().sum(), net.net.first.weight)[0] for each in (found, wanted)]
    assert torch.allclose(found, wanted, atol=1e-5) and torch.allclose(*gradients, atol=1e-4)


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.lists(st.floats(-1e6, 1e6, width=32, allow_subnormal=False), min_size=1, max_size=8))
def test_scaling_fills_its_interval_and_comes_back(column):
    rows, scaling = torch.tensor(column, dtype=torch.float64)[:, None], Scaling(1)
    scaling.fit(rows)
    scaled = scaling(rows)
    assert [float(scaled.min()), float(scaled.max())] == pytest.approx([-1, 1] if len(set(column)) > 1 else [0, 0])
    assert torch.allclose(scaling.restore(scaled), rows, atol=1e-6 * np.ptp(column))


def test_soap_treats_a_stack_as_independent_matrices():
    gradients = torch.randn(8, 2, 3, 3, generator=torch.Generator().manual_seed(0))
    stack, alone = torch.zeros(2, 3, 3), torch.zeros(3, 3)
    together, apart = Soap(stack), Soap(alone)
    for step, gradient in enumerate(gradients):
        # The first gradient is diagonal in its own basis, where rounding alone sets the other entries.
        together.step(gradient, 0.1 * (step > 0))
        apart.step(gradient[1], 0.1 * (step > 0))
    assert alone.abs().max() > 0.05 and torch.allclose(stack[1], alone, atol=1e-3)


@pytest.mark.parametrize("budget", [Budget(steps=8), Budget(deadline=9, clock=itertools.count(0).__next__)])
def test_the_cosine_schedule_ends_with_the_steps_or_the_time(budget, monkeypatch):
    rates, net = [], Mlp(1, 1, 2, 1)
    monkeypatch.setattr(loop, "_nadam", lambda model: rates.append)
    steps = train(net, lambda: net(torch.ones(1)).sum(), budget, "nadam", 0.01)
    assert steps in (8, 9) and np.allclose(rates, 0.005 * (1 + np.cos(np.pi * np.arange(steps) / steps)))


def test_a_loss_that_is_not_finite_stops_the_training():
    net = Mlp(1, 1, 2, 1)
    with pytest.raises(MfoptError, match="diverged"):
        train(net, lambda: net(torch.ones(1)).sum() * torch.nan, Budget(3), "soap", 0.01)


def test_coordinates_recover_the_indices_of_a_twisted_passage_about_any_axis():
    along, span, across = indices = np.random.default_rng(0).uniform(-1, 1, (3, 12_000))
    radius, angle = 2 + span * (0.5 - 0.2 * along), 3 + 0.1 * across + 0.5 * along * (1 + 0.3 * span)
    swept = along + 0.3 * span * (1 - along**2)
    points = torch.tensor(np.stack([radius * np.cos(angle), radius * np.sin(angle), swept], -1))
    assert np.abs(Coordinates.fit(points)(points)[:, 0, :3].numpy() - indices.T).mean(axis=0).max() < 0.06


def test_coordinates_find_the_round_wall_that_a_mesh_crowds_to():
    outwards, round_it, height = np.random.default_rng(0).uniform(size=(3, 2000))
    plane = 3 + 1j + (0.5 + 1e-3 * 5000**outwards) * np.exp(2j * round_it)
    points = torch.tensor(np.stack([plane.real, height, plane.imag], -1))
    radii = (found := Coordinates.fit(points))(points)[:, 1, 6] * found.placement[3]
    assert np.allclose(radii, abs(plane - 3 - 1j), atol=0.01)
