import numpy as np
import openmdao.api as om
import pytest
from machines import rotor
from openmdao.utils.assert_utils import assert_check_partials

from mfopt.components.blade import BladeComponent
from mfopt.components.goals import Aim, Goals, GoalsComponent, Limit
from mfopt.geometry.blade import Blade
from mfopt.study import examples
from mfopt.study.case import load_case
from mfopt.study.study import Study


def alone(component):
    problem = om.Problem(reports=False)
    problem.model.add_subsystem("component", component, promotes=["*"])
    return problem.setup()


def test_the_blade_takes_units_and_has_exact_partials():
    problem = alone(BladeComponent(blade=Blade(rotor(), 5, 16), points={"exit_angle": 2, "lean": 1}))
    before = problem["surface"].copy()
    problem.set_val("lean", 2, units="mm")
    problem.run_model()
    assert np.linalg.norm(problem["surface"] - before, axis=-1) == pytest.approx(0.002, rel=0.05)
    assert_check_partials(problem.check_partials(form="central", out_stream=None), atol=1e-7, rtol=1e-5)


def test_an_invalid_blade_is_an_analysis_error():
    problem = alone(BladeComponent(blade=Blade(rotor()), points={"thickness": 1}))
    problem["thickness"] = -0.004
    with pytest.raises(om.AnalysisError, match="invalid blade: thickness is not above 0"):
        problem.run_model()


def test_goals_weigh_the_points_and_compare_with_the_baseline():
    limits = Limit("a", "exit_angle", "change", None, 0.1), Limit("b", "mass_flow", "shift", -1, 1)
    problem = alone(GoalsComponent(goals=Goals((Aim("objective", "efficiency", {"a": 0.75, "b": 0.25}),), limits)))
    values = {"a:efficiency": 0.9, "b:efficiency": 0.8, "a:exit_angle": -38, "b:mass_flow": 21}
    for name, value in (values | {"baseline:a:exit_angle": -40, "baseline:b:mass_flow": 20.5}).items():
        problem[name] = value
    problem.run_model()
    found = [problem[name].item() for name in ("objective", "a:exit_angle:change", "b:mass_flow:shift")]
    assert found == pytest.approx([0.875, 0.05, 0.5])
    assert_check_partials(problem.check_partials(out_stream=None))


def test_the_model_runs_under_another_driver_and_solves_each_blade_once(tmp_path):
    study = Study(load_case(examples.FOLDER / "quickstart.yaml", ["fidelities={only: {cells: [24, 6, 6]}}"]), tmp_path)
    problem = study.problem()
    designs = [[("exit_angle", np.full(3, offset))] for offset in (2.0, 0.0, 2.0)]
    problem.driver = om.DOEDriver(om.ListGenerator(designs))
    problem.setup()
    problem.run_driver()
    assert len(study.store.runs()) == 2
    assert problem["design:pressure_ratio:change"] > 0.005  # more turning does more work
    assert problem.get_val("design:power", units="kW") == pytest.approx(problem["design:power"] / 1000)
