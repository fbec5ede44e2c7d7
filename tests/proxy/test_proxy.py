import copy
import json
import subprocess
import sys
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from synthetic_flows import BLADE, MACHINE, SyntheticRun, new_proxy, random_runs, relative_error

from mfopt.cfd.settings import Fidelity
from mfopt.errors import MfoptError
from mfopt.flow.field import FlowField, Plane
from mfopt.flow.integrals import integrate
from mfopt.geometry.surface import triangulate
from mfopt.proxy.earlier import add_code_id, identity, inherit
from mfopt.proxy.hypernet import HyperNet, Query
from mfopt.proxy.nets.storage import DESCRIPTION, TENSORS
from mfopt.proxy.sample import corrected
from mfopt.proxy.saving import load, save


@pytest.fixture(scope="module")
def runs():
    return random_runs(16, seed=0) + random_runs(3, seed=0, level=1)


@pytest.fixture(scope="module")
def unseen():
    return random_runs(6, seed=1)


@pytest.fixture(scope="module")
def samples(runs):
    proxy = new_proxy()
    return [run.sample(proxy) for run in runs]


@pytest.fixture(scope="module")
def proxy(samples):
    proxy = new_proxy()
    proxy.train(samples)
    return proxy


def efficiency(proxy, run, surface=None):
    return float(proxy.quantities(run.surface if surface is None else surface, run.conditions, run.level)["efficiency"])


def turned(vectors, angle):
    cos, sin = np.cos(angle), np.sin(angle)
    return vectors @ np.array([[1, 0, 0], [0, cos, sin], [0, -sin, cos]])


@pytest.mark.parametrize("name", ["efficiency", "mass_flow", "pressure_ratio", "loss", "turning"])
def test_quantities_of_unseen_blades_are_predicted(proxy, unseen, name):
    assert relative_error(proxy, unseen, name) < 0.05


def test_the_field_of_an_unseen_blade_is_predicted(proxy, unseen):
    run = unseen[0]
    error = proxy.field(run.surface, run.conditions, 0, run.field.points) - run.field.state
    assert (np.abs(error).mean((0, 1, 2)) < 0.02 * np.ptp(run.field.state, axis=(0, 1, 2))).all()


def test_quantities_are_the_integrals_of_the_field(proxy, unseen):
    run = unseen[0]
    planes = [
        Plane(plane.points, plane.areas, proxy.field(run.surface, run.conditions, 0, plane.points))
        for plane in (run.field.inlet, run.field.outlet)
    ]
    own = proxy.quantities(run.surface, run.conditions, 0)
    for name, value in integrate(*planes, run.conditions.row).items():
        assert float(own[name]) == pytest.approx(value, rel=0.01, abs=2e-3), name


def test_the_field_repeats_in_every_passage_and_is_nan_outside_the_channel(proxy, unseen):
    run, angle = unseen[0], 14 * MACHINE.pitch
    here, there = (proxy.field(run.surface, run.conditions, 0, turned(run.field.points, a)) for a in (0, angle))
    np.testing.assert_allclose(there[..., :2], here[..., :2], rtol=1e-5)
    np.testing.assert_allclose(there[..., 2:], turned(here[..., 2:], angle), atol=1e-2)
    assert np.isnan(proxy.field(run.surface, run.conditions, 0, np.array([[0, 0.3, 0], [0.2, 0.2, 0]]))).all()


def test_a_few_fine_runs_teach_the_step_to_that_fidelity(proxy):
    assert relative_error(proxy, random_runs(6, seed=1, level=1), "efficiency") < 0.1


def test_operating_points_are_told_apart(samples):
    proxy = new_proxy()
    proxy.train(samples[:12] + [run.sample(proxy) for run in random_runs(12, seed=0, speed=0.8)])
    for speed in (0.8, 1.0):
        assert relative_error(proxy, random_runs(5, seed=1, speed=speed), "pressure_ratio") < 0.05


def test_any_mesh_of_a_blade_gives_the_same_answer(proxy, unseen):
    run, spread = unseen[0], np.std([each.quantities["efficiency"] for each in unseen])
    mesh = triangulate(run.surface)
    soup = turned(mesh.points, 3.1)[mesh.regular_faces].reshape(-1, 3)
    for other in (mesh, mesh.subdivide(1), mesh.decimate(0.5), (soup, np.arange(len(soup)).reshape(-1, 3)[::-1, ::-1])):
        assert efficiency(proxy, run, other) == pytest.approx(efficiency(proxy, run), abs=0.03 * spread)


def test_an_unstructured_field_in_another_passage_teaches_the_same(proxy, runs, samples, unseen):
    def scrambled(run):
        order = np.random.default_rng(0).permutation(run.field.points.size // 3)
        points, state = run.field.points.reshape(-1, 3)[order], run.field.state.reshape(-1, 5)[order]
        state[:, 2:], state[:9] = turned(state[:, 2:], 3 * MACHINE.pitch), np.nan
        field = replace(run.field, points=turned(points, 3 * MACHINE.pitch), state=state)
        return proxy.sample("scrambled", run.surface, run.conditions, run.level, field)

    other = copy.deepcopy(proxy)
    other.train(samples[:16] + [scrambled(run) for run in runs[16:]])
    run = SyntheticRun(unseen[0].design, level=1)
    before, after = (each.field(run.surface, run.conditions, 1, run.field.points) for each in (proxy, other))
    assert (np.abs(after - before).mean((0, 1, 2)) < 0.005 * np.ptp(before, axis=(0, 1, 2))).all()


def test_a_field_outside_the_channel_is_refused(proxy, runs):
    run = runs[0]
    in_millimetres = FlowField(1000 * run.field.points, run.field.state, run.field.inlet, run.field.outlet)
    with pytest.raises(MfoptError, match="no finite point"):
        proxy.sample("mm", run.surface, run.conditions, 0, in_millimetres)


def test_out_of_fold_predictions_ignore_every_run_of_that_blade(proxy, samples):
    net, own = proxy.hypernet, (0, 16)
    spoiled = [replace(each, planes=2 * each.planes) if n in own else each for n, each in enumerate(samples)]
    other, query = HyperNet(net.learned, spoiled, proxy.planes), Query(samples[0].shape[None], samples[0].point, 1)
    torch.testing.assert_close(other.planes(query, True), net.planes(query, True), atol=1e-6, rtol=0)
    assert not torch.allclose(other.planes(query), net.planes(query), atol=1e-2)


def test_a_lone_fine_run_keeps_its_fidelity_out_of_fold(proxy, runs, samples):
    other = copy.deepcopy(proxy)
    other.train(samples[:17])
    found = other.integrate(samples[16].shape, runs[16].conditions, 1, out_of_fold=True)["efficiency"]
    coarse, fine = (runs[index].quantities["efficiency"] for index in (0, 16))
    assert abs(found - fine) < 0.2 * abs(coarse - fine)


def test_retraining_on_new_blades_forgets_no_old_ones(proxy, runs, samples):
    other, far = copy.deepcopy(proxy), [SyntheticRun((7 + offset, 7 - offset)) for offset in (-1, 0, 1)]
    other.train(samples + [run.sample(other) for run in far])
    assert relative_error(other, runs[:16], "efficiency") < 0.02
    assert relative_error(other, far, "efficiency") < min(0.05, relative_error(proxy, far, "efficiency"))


def test_a_few_more_blades_are_taken_in_with_the_same_kernels(proxy, samples, unseen):
    other = copy.deepcopy(proxy)
    learned = other.learned
    other.train([*samples, unseen[0].sample(other)])
    assert other.learned is learned
    assert efficiency(other, unseen[0]) == pytest.approx(unseen[0].quantities["efficiency"], abs=2e-5)


def test_the_number_of_blades_is_learned(samples):
    proxy, counts = new_proxy(), [MACHINE.blades + step for step in (-4, 4, -2, 2)]
    extra = [run for seed, count in enumerate(counts[:2]) for run in random_runs(4, seed=seed + 5, blades=count)]
    proxy.train(samples[:10] + [run.sample(proxy) for run in extra])
    runs = [SyntheticRun(design, blades=count) for design in ((0, 0), (1, -1)) for count in counts[2:]]
    assert relative_error(proxy, runs, "efficiency") < 0.1 and relative_error(proxy, runs, "mass_flow") < 0.05


def test_error_bars_match_noise_of_a_known_size(samples):
    """With a random entropy rise on each run, the true 90% interval is 1.645 of its standard deviations."""
    proxy, generator = new_proxy(), torch.Generator().manual_seed(0)
    rise = torch.zeros_like(samples[0].planes)
    rise[1, ..., 0] = 2e-3
    noisy = [
        replace(each, planes=each.planes + rise * torch.randn((), generator=generator))
        for each in samples[:16] + [run.sample(proxy) for run in random_runs(24, seed=7)]
    ]
    proxy.train(noisy)
    run = SyntheticRun((0.5, -1.0))
    low, high = (proxy.planes.quantities(samples[0].planes + each, run.conditions)["efficiency"] for each in (rise, 0))
    assert 0.8 < proxy.errors(run.surface, run.conditions, 0)["efficiency"] / (1.645 * (high - low)) < 1.6


def test_error_bars_cover_the_field_and_widen_away_from_the_samples(proxy, unseen):
    covered = []
    for run in unseen:
        asked = run.surface, run.conditions, 0, run.field.points
        covered.append(np.abs(proxy.field(*asked) - run.field.state) <= proxy.field_errors(*asked))
    assert np.mean(covered) > 0.8
    near, far = (proxy.errors(run.surface, run.conditions, 0)["loss"] for run in (unseen[0], SyntheticRun((9, -9))))
    assert far > 3 * near


def test_unfamiliar_blades_and_operating_points_are_flagged(proxy, unseen):
    assert all(proxy.novelty(run.surface, run.conditions) < 1 for run in map(SyntheticRun, [(0, 0), (2, -2), (3, 3)]))
    assert proxy.novelty(triangulate(unseen[0].surface).decimate(0.5), unseen[0].conditions) < 1
    leaned = BLADE.points({"lean": torch.tensor([0, 0.004], dtype=torch.float64)}).numpy()
    assert proxy.novelty(leaned, unseen[0].conditions) > 1
    for run in (
        SyntheticRun((12, -12)),
        SyntheticRun((0, 0), speed=0.9),
        SyntheticRun((0, 0), blades=MACHINE.blades + 3),
    ):
        assert proxy.novelty(run.surface, run.conditions) > 1


def test_training_repeats_and_leaves_the_global_generator_alone(samples, unseen):
    before, answers = torch.get_rng_state(), []
    for _ in range(2):
        proxy = new_proxy()
        proxy.train(samples[:5], device="cpu")
        answers.append(efficiency(proxy, unseen[0]))
    assert answers[0] == answers[1]
    assert torch.equal(before, torch.get_rng_state())


def test_too_few_blades_and_an_untrained_proxy_are_explained(samples, runs):
    proxy = new_proxy()
    with pytest.raises(MfoptError, match="at least 4 different blades"):
        proxy.train(samples[:3] + samples[16:])
    with pytest.raises(MfoptError, match="not been trained"):
        efficiency(proxy, runs[0])


def test_a_saved_proxy_predicts_and_retrains_as_the_original(proxy, samples, unseen, tmp_path):
    asked = unseen[0].surface, unseen[0].conditions, 0
    errors = proxy.errors(*asked)
    save(proxy, tmp_path)
    loaded, original = load(tmp_path), copy.deepcopy(proxy)
    assert loaded.calibration is not None
    torch.testing.assert_close(loaded.errors(*asked), errors)
    np.testing.assert_allclose(*(each.field(*asked, unseen[0].field.points) for each in (loaded, original)))
    assert efficiency(loaded, unseen[0]) == pytest.approx(efficiency(original, unseen[0]), abs=1e-9)
    for each in (loaded, original):
        each.train(samples[2:], device="cpu")
    assert efficiency(loaded, unseen[0]) == pytest.approx(efficiency(original, unseen[0]), abs=1e-7)


@pytest.mark.parametrize(
    ("name", "damage", "cause"),
    [
        (TENSORS, lambda data: data[:1000], "is not the file"),
        (DESCRIPTION, lambda data: data[:30], "no usable proxy"),
        (DESCRIPTION, lambda data: json.dumps(json.loads(data) | {"format": 3}).encode(), "format is 3"),
    ],
)
def test_a_damaged_proxy_is_never_loaded(proxy, tmp_path, name, damage, cause):
    save(proxy, tmp_path)
    (tmp_path / name).write_bytes(damage((tmp_path / name).read_bytes()))
    with pytest.raises(MfoptError, match=cause):
        load(tmp_path)


def test_training_needs_neither_pyvista_nor_openmdao():
    code = "import sys, mfopt.proxy.tutor; assert not {'pyvista', 'openmdao', 'numba'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_runs_own_quantities_replace_the_integrals_of_its_field():
    [run], proxy = random_runs(1, 0), new_proxy()
    reported = {"efficiency": float(run.quantities["efficiency"]) - 0.01}
    sample = proxy.sample("run", run.surface, run.conditions, 0, run.field, reported)
    actual = corrected(proxy.planes.quantities(sample.planes, run.conditions), sample.shortfall, run.conditions.row)
    assert float(actual["efficiency"]) == pytest.approx(reported["efficiency"], abs=1e-6)
    assert float(actual["mass_flow"]) == pytest.approx(run.quantities["mass_flow"])


@pytest.mark.parametrize(("code_id", "expected_level"), [("current", 0), ("edited", -1), (None, 0)])
def test_an_earlier_proxy_of_other_solver_code_is_a_lower_fidelity(code_id, expected_level):
    fidelity, proxy = Fidelity(cells=(24, 8, 6), solver={"command": ["solver"]}), new_proxy()
    proxy.samples = [random_runs(1, 0)[0].sample(proxy)]
    proxy.fidelities = {0: add_code_id(identity(fidelity), code_id)}
    current_identity = add_code_id(identity(fidelity), "current")
    runs = SimpleNamespace(fidelities={"own": fidelity}, identify_fidelity=lambda name: current_identity)
    [sample], _ = inherit([proxy], runs)
    assert sample.level == expected_level
