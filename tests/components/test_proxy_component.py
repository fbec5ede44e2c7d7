"""The proxy in a study, on real CFD with very few cells."""

import shutil
from pathlib import Path

import numpy as np
import openmdao.api as om
import pytest
import torch

from mfopt.cfd.embedded.solve import solve
from mfopt.cfd.gridding import build_grid
from mfopt.cfd.result import CONDITIONS, FIELD, SURFACE
from mfopt.components.proxy import ProxyComponent
from mfopt.driver.protocols import LearningComponent
from mfopt.errors import MfoptError
from mfopt.geometry.blade import Blade
from mfopt.proxy.earlier import load_earlier
from mfopt.proxy.nets.storage import TENSORS
from mfopt.proxy.tutor import Tutor
from mfopt.study.case import Case, load_case
from mfopt.study.study import Study

QUICKSTART = Path(__file__).parents[2] / "cases" / "quickstart.yaml"
DESIGNS = np.vstack([[0, 0], np.random.default_rng(0).uniform(-2, 2, (11, 2))])


def new_study(folder, **keys):
    case = load_case(QUICKSTART).model_dump(exclude_unset=True)
    case["variables"] = {"inlet_angle": {"range": 2}, "exit_angle": {"range": 2}}
    case["fidelities"] = {"tiny": {"cells": [24, 6, 6]}}
    return Study(Case.model_validate(case | keys), folder)


def named(designs):
    return {"inlet_angle": np.array(designs, float)[:, :1], "exit_angle": np.array(designs, float)[:, 1:]}


def add_run(study, design):
    """Solve in this process, and leave what a job would."""
    surface = study.blade.points({name: torch.tensor(each[0]) for name, each in named([design]).items()}).numpy()
    conditions = study.runs.points["design"]
    result, passage = solve(build_grid(study.case.machine, study.blade.channel, surface, (24, 6, 6)), conditions)
    assert result.failure is None
    key = study.runs.key(surface, "tiny", "design")
    folder = study.runs.folder(key)
    folder.mkdir(parents=True)
    np.save(folder / SURFACE, surface)
    conditions.save(folder / CONDITIONS)
    passage.field().save(folder / FIELD)
    study.store.add_run(key, "tiny", "design")
    study.store.finish_run(key, result.quantities, 0.0, 864)
    return folder


def set_up(study, **options):
    problem = study.problem(**options)
    problem.setup()
    problem.final_setup()
    return problem


def solved(study, name):
    return np.array([run.quantities[name] for run in study.store.runs()])


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    study = new_study(tmp_path_factory.mktemp("study"))
    for design in DESIGNS:
        add_run(study, design)
    assert Tutor(study.runs).retrain()
    return study


@pytest.fixture
def copied(trained, tmp_path):
    shutil.copytree(trained.folder, tmp_path / "copy")
    return new_study(tmp_path / "copy")


def test_an_untrained_proxy_does_no_harm(tmp_path):
    study = new_study(tmp_path)
    add_run(study, [0, 0])
    problem = set_up(study)
    problem.run_model()
    assert np.isnan(problem["proxy.design:efficiency"]) and np.isfinite(problem["objective"])
    proxy = problem.model.proxy
    assert isinstance(proxy, LearningComponent) and not proxy.retrain() and proxy.predict(named(DESIGNS)) == {}
    with pytest.raises(MfoptError, match="run the study first"):
        study.problem(proxy_only=True)


def test_it_has_the_outputs_and_units_of_cfd_and_agrees_with_it(trained):
    problem = set_up(trained)
    problem.run_model()
    cfd, proxy = (each.get_io_metadata("output", ["units"]) for each in (problem.model.cfd, problem.model.proxy))
    assert {name: meta["units"] for name, meta in proxy.items()} == {name: meta["units"] for name, meta in cfd.items()}
    for name in ("efficiency", "mass_flow", "pressure_ratio"):
        tolerance = 0.1 * solved(trained, name).std()
        assert problem[f"proxy.design:{name}"] == pytest.approx(problem[f"design:{name}"], abs=tolerance)


def test_every_quantity_is_unbiased_even_one_that_hardly_varies(trained):
    proxy = Tutor(trained.runs).proxy
    found = proxy.integrate(torch.stack([each.shape for each in proxy.samples]), trained.runs.points["design"], 0)
    for name, values in found.items():
        truth = solved(trained, name)
        assert values.mean() == pytest.approx(truth.mean(), abs=0.01 * truth.std(), rel=2e-6), name


def test_predictions_are_the_responses_of_the_model_on_the_proxy(trained):
    problem, designs = set_up(trained, proxy_only=True), named([[1.5, -0.4], [-1.0, 1.9]])
    predicted = problem.model.proxy.predict(designs)
    assert set(predicted) == set(problem.model.get_responses(use_prom_ivc=True))
    for index in range(2):
        for name, values in designs.items():
            problem[name] = values[index]
        problem.run_model()
        for name, values in predicted.items():
            assert values[index] == pytest.approx(problem[name], abs=1e-4)


def test_predictions_at_trained_designs_are_good_yet_blind_to_their_results(copied):
    before = set_up(copied).model.proxy.predict(named(DESIGNS))["objective"][:, 0]
    truth = solved(copied, "efficiency")
    assert np.sqrt(np.mean((before - truth) ** 2)) < 0.3 * truth.std()
    proxy = set_up(copied).model.proxy
    proxy.options["tutor"].proxy.samples[3].planes.mul_(1.1)
    after = proxy.predict(named(DESIGNS))["objective"][:, 0]
    assert after[3] == pytest.approx(before[3], abs=1e-7) and np.abs(after - before).max() > 1e-4


def test_an_invalid_design_is_nan_and_spoils_no_other(trained):
    for values in set_up(trained).model.proxy.predict(named([[1, 1], [-60, 0], [0, 1]])).values():
        assert np.isnan(values[:, 0]).tolist() == [False, True, False]


def test_partials_agree_with_finite_differences(trained):
    problem = om.Problem(reports=False)
    blade = Blade(trained.case.machine, sections=3, loop_points=16)
    problem.model.add_subsystem("proxy", ProxyComponent(tutor=Tutor(trained.runs), blade=blade))
    problem.setup()
    problem.run_model()
    checks = problem.check_partials(form="central", step=1e-7, out_stream=None)["proxy"]
    for (name, source), check in checks.items():
        if source == "surface":
            largest = np.abs(check["J_fd"]).max()
            np.testing.assert_allclose(check["J_fwd"], check["J_fd"], atol=1e-3 * largest, err_msg=name)


def test_slsqp_on_the_proxy_alone_finds_a_gain_that_cfd_confirms(copied):
    problem = set_up(copied, proxy_only=True)
    assert problem.run_driver().success
    assert len(copied.store.runs()) == len(DESIGNS)
    add_run(copied, [problem["inlet_angle"].item(), problem["exit_angle"].item()])
    efficiency, mass_flow = solved(copied, "efficiency"), solved(copied, "mass_flow")
    assert efficiency[-1] > efficiency[0] and abs(mass_flow[-1] / mass_flow[0] - 1) < 0.012
    assert problem["objective"] == pytest.approx(efficiency[-1], abs=0.3 * efficiency.std())


def test_only_new_readable_fields_are_a_reason_to_retrain(copied, caplog):
    tutor = Tutor(copied.runs)
    assert tutor.trained and not tutor.retrain()
    (add_run(copied, [1, 1]) / FIELD).unlink()
    (add_run(copied, [1, -1]) / FIELD).write_bytes(b"PK\x03\x04 cut short")
    assert not tutor.retrain() and "cannot learn from" in caplog.text
    add_run(copied, [-1, 1])
    assert tutor.retrain() and len(Tutor(copied.runs).proxy.trained_on) == len(DESIGNS) + 1


def test_deleting_a_learned_field_loses_nothing(copied):
    for run in copied.store.runs():
        (copied.runs.folder(run.key) / FIELD).unlink()
    add_run(copied, [-1, 1])
    tutor = Tutor(copied.runs)
    assert tutor.retrain() and len(tutor.proxy.samples) == len(DESIGNS) + 1


def test_a_resumed_study_replaces_a_half_written_proxy(copied, trained):
    copied.store.put("retrainings", 1)
    (copied.folder / "proxy" / TENSORS).write_bytes(b"cut short")
    again, original = (set_up(each).model.proxy.predict(named(DESIGNS))["objective"] for each in (copied, trained))
    np.testing.assert_allclose(again, original, atol=1e-4)
    assert Tutor(copied.runs).trained


def test_an_earlier_proxy_predicts_for_a_study_with_other_variables_before_any_run(trained, tmp_path):
    study = new_study(tmp_path, variables={"exit_angle": {"range": 2, "points": 2}}, warm_start=[trained.folder])
    found = set_up(study).model.proxy.predict({"exit_angle": np.array([[1.3, 1.3]])})["objective"]
    known = set_up(trained).model.proxy.predict(named([[0, 1.3]]))["objective"]
    assert found == pytest.approx(known, abs=0.02 * solved(trained, "efficiency").std())


def test_an_earlier_fidelity_never_passes_for_another(trained, tmp_path):
    study = new_study(tmp_path, fidelities={"tiny": {"cells": [24, 6, 8]}})
    assert {each.level for each in Tutor(study.runs, earlier=[trained.folder]).samples()} == {-1}
    finer = new_study(tmp_path / "finer", fidelities={"a": {"cells": [20, 4, 4]}, "b": {"cells": [24, 6, 6]}})
    assert {each.level for each in Tutor(finer.runs, earlier=[trained.folder / "proxy"]).samples()} == {1}


def test_a_proxy_of_another_passage_is_refused(trained):
    other = trained.case.machine.model_copy(update={"hub": [(x, 0.9 * r) for x, r in trained.case.machine.hub]})
    with pytest.raises(MfoptError, match="its hub differs"):
        load_earlier(trained.folder, other)
