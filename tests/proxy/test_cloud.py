"""The proxy in x, y and z, on closed-form flows round boxes."""

import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import pyvista as pv
import torch
from scipy.spatial.transform import Rotation

from mfopt.errors import MfoptError
from mfopt.proxy.cloud import paper, studies
from mfopt.proxy.cloud.probes import distances
from mfopt.proxy.cloud.proxy import CloudProxy
from mfopt.proxy.cloud.simulation import Blade, Simulation, hold_out
from mfopt.proxy.nets.loop import Budget


def box(length, width, level=0, speed=1.0):
    mesh = pv.Box((0, length, -width, width, 1, 2), level=level, quads=False)
    return Blade(np.array(mesh.points, float), mesh.regular_faces, {"speed": speed})


def simulations(count, seed, size=600):
    generator = np.random.default_rng(seed)
    for number, (length, width, speed) in enumerate(generator.uniform([0.9, 0.1, 1], [1.1, 0.15, 2], (count, 3))):
        x, y, z = (points := generator.uniform([-1, -1, 1], [2, 1, 2], (size, 3))).T
        values = np.stack([1 + length * x, 1e5 * (1 + width * np.cos(y)), speed * z, width * x, speed * y], -1)
        yield Simulation(f"{seed}-{number}", box(length, width, speed=speed), points, values)


@pytest.fixture(scope="module")
def proxy():
    return CloudProxy.fit([*simulations(40, 0)], budget=Budget(150))


def test_unseen_blades_are_predicted_far_better_than_by_the_middle_one_and_inside_the_intervals(proxy):
    errors, plain, covered = [], [], []
    for each in simulations(20, 1):
        found = proxy.field(each.blade, each.points)
        errors.append(proxy.scaling.errors(found, each.values))
        plain.append(proxy.scaling.errors(proxy.field(box(1, 0.125, speed=1.5), each.points), each.values))
        covered.append(np.abs(found - each.values) <= proxy.field_errors(each.points, found))
    assert np.mean(errors) < np.mean(plain) / 3
    assert 0.8 < np.mean(covered) < 0.97


def test_the_triangulation_does_not_matter(proxy):
    points = next(simulations(1, 1)).points
    coarse, fine = (proxy.field(box(1.05, 0.11, level), points) for level in (0, 6))
    assert proxy.scaling.errors(coarse, fine).max() < 1e-5


def test_distances_are_those_to_a_box_in_closed_form():
    probes = np.random.default_rng(0).uniform(-3, 4, (500, 3))
    beyond = np.abs(probes - [0.5, 0, 1.5]) - [0.5, 0.25, 0.5]
    wanted = np.linalg.norm(beyond.clip(min=0), axis=1) - beyond.max(axis=1).clip(max=0)
    assert np.allclose(distances(torch.tensor(probes), box(1, 0.25, level=3)), wanted)


def test_a_far_shape_a_new_kind_of_shape_and_a_far_condition_are_flagged(proxy):
    usual = box(1, 0.125, speed=1.5)
    leaning = replace(usual, vertices=usual.vertices + 0.05 * np.outer(usual.vertices[:, 2] - 1, [0, 1, 0]))
    assert max(proxy.novelty(each.blade) for each in simulations(10, 1)) < 1
    assert min(map(proxy.novelty, [box(1.4, 0.125, speed=1.5), leaning, box(1, 0.125, speed=2.5)])) > 1
    with pytest.raises(MfoptError, match="conditions are: speed; those given are: none"):
        proxy.novelty(replace(usual, conditions={}))


def test_a_saved_proxy_predicts_the_same_and_a_damaged_one_is_refused(proxy, tmp_path):
    each = next(simulations(1, 1))
    proxy.save(tmp_path)
    assert np.array_equal(
        CloudProxy.load(tmp_path).field(each.blade, each.points), proxy.field(each.blade, each.points)
    )
    description = json.loads((tmp_path / "proxy.json").read_text())
    for change in ({"format": 2}, {"sha256": ""}, {"kind": "field"}, {"kind": []}, {"arrays": {"a": 1}}, {"arrays": 3}):
        (tmp_path / "proxy.json").write_text(json.dumps(description | change))
        with pytest.raises(MfoptError, match="holds"):
            CloudProxy.load(tmp_path)


def test_all_simulations_of_a_blade_are_held_out_together():
    once = [*simulations(20, 0, size=1)]
    training, validation = hold_out(once + once, seed=0)
    assert len(validation) == 6 and not {each.name for each in training} & {each.name for each in validation}
    with pytest.raises(MfoptError, match="at least 6 different blades, and there are 3"):
        hold_out(once[:3] * 5, seed=0)


def test_the_papers_model_has_its_half_million_parameters():
    net = paper.PaperNet(5, 0, [2])
    backbone, hypernet, whole = (
        sum(p.numel() for p in each.parameters()) for each in (net.backbone, net.hypernet, net)
    )
    changes = 27 * 112 + 112 * 5 + 7 * 112 + 5
    assert hypernet == 17 * 48 + 49 * 96 + 97 * 48 + 49 * changes
    assert (round(backbone, -4), round(whole, -5)) == (80_000, 500_000)


def test_the_papers_model_moves_and_turns_with_the_blade(tmp_path):
    CloudProxy.fit([*simulations(6, 0, size=200)], "paper", Budget(2)).save(tmp_path)
    proxy, each, turn = CloudProxy.load(tmp_path), next(simulations(1, 1)), Rotation.from_euler("x", 2.0)
    vertices, points = (turn.apply(rows) + np.array([5, 0, 0]) for rows in (each.blade.vertices, each.points))
    here, there = proxy.field(each.blade, each.points), proxy.field(replace(each.blade, vertices=vertices), points)
    assert np.allclose(there, np.hstack([here[:, :2], turn.apply(here[:, 2:])]), rtol=1e-4, atol=1e-4)


def test_an_epoch_shows_each_point_once_turned_with_its_velocity_by_up_to_five_degrees(monkeypatch):
    runs = [replace(each, values=np.hstack([each.values[:, :2], each.points])) for each in simulations(2, 0, size=50)]
    net, shown = paper.PaperNet(5, 0, [2]), []

    def record(found, wanted):
        shown.append(net.values.restore(wanted).numpy())
        return found.sum()

    monkeypatch.setattr(paper, "BATCH", 20)
    monkeypatch.setattr(paper, "EPOCHS", 1)
    monkeypatch.setattr(torch.nn.functional, "l1_loss", record)
    assert net.fit(runs, torch.zeros(2, 0), None, Budget(), "cpu") == 6
    found, given = (rows[rows[:, 2].argsort()] for rows in (np.vstack(shown), np.vstack([r.values for r in runs])))
    turns = (found[:, 3] + 1j * found[:, 4]) / (given[:, 3] + 1j * given[:, 4])
    assert np.allclose(abs(turns), 1, atol=1e-5) and 0.1 < np.abs(np.angle(turns, deg=True)).max() <= 5


def test_chamfer_sums_the_nearest_squared_distances_both_ways():
    one, other = torch.tensor([[0.0, 0, 0], [3, 0, 0]]), torch.tensor([[1.0, 0, 0]])
    assert studies.chamfer(one, other) == (1 + 4) / 2 + 1


@pytest.mark.slow
def test_the_dropout_search_tries_each_rate_and_ranks_them():
    pytest.importorskip("optuna")
    errors = studies.search_dropout([*simulations(6, 0, size=200)], rates=[0.0, 0.3], seconds=0.5)
    assert sorted(errors) == [0.0, 0.3] and list(errors.values()) == sorted(errors.values())


@pytest.mark.slow
def test_the_reconstruction_of_held_out_blades_improves_with_training():
    runs = [*simulations(8, 0, size=1)]
    before, after = (studies.compare_embedding_sizes(runs, [4], steps)[4] for steps in (1, 60))
    assert after < before / 4


@pytest.mark.slow
def test_the_training_code_imports_neither_pyvista_nor_openmdao():
    modules = "sys, mfopt.proxy.cloud.studies, mfopt.proxy.solo.fit, mfopt.proxy.saving"
    subprocess.run(
        [sys.executable, "-c", f"import {modules}; assert not {{'pyvista', 'openmdao'}} & {{*sys.modules}}"], check=True
    )
