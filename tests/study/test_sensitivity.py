import csv
import json
from dataclasses import replace

import numpy as np
import openmdao.api as om
import pytest
from formulas import QUICKSTART, case_of
from hypothesis import given, settings
from hypothesis import strategies as st
from studies import Desk
from typer.testing import CliRunner

from mfopt.cli.app import app
from mfopt.errors import MfoptError
from mfopt.pump.performance import Duty, performance
from mfopt.pump.shape import Shape
from mfopt.study import sensitivity_sobol as sobol
from mfopt.study.case import load_case
from mfopt.study.sensitivity import sensitivity
from mfopt.study.sensitivity_factors import Factors
from mfopt.study.sensitivity_result import Sensitivity

PUMP = QUICKSTART.with_name("pump.yaml")
ANGLES = {name: {"range": np.pi} for name in ("inlet_angle", "exit_angle", "stagger")}
# Ishigami's function with a = 7 and b = 0.1 has these partial variances.
V1, V2, V13 = (1 + 0.1 * np.pi**4 / 5) ** 2 / 2, 49 / 8, 0.01 * np.pi**8 * (1 / 18 - 1 / 50)
EXACT = np.array([[V1, V2, 0], [V1 + V13, V2, V13]]) / (V1 + V2 + V13)


def ishigami(x, y, z):
    """Shifted and scaled into the range of an efficiency, which leaves its indices as they are."""
    return (11 + np.sin(x) + 7 * np.sin(y) ** 2 + 0.1 * z**4 * np.sin(x)) / 30


def column(ranking, name):
    return np.array([getattr(each, name) for each in ranking.effects])


@pytest.fixture
def analyse(tmp_path, monkeypatch):
    """Of the quick start's blade, with a function of its offsets for the efficiency, or for every quantity."""
    monkeypatch.setattr(Sensitivity, "save", lambda self, folder: None)

    def call(function, variables, samples=0, components=None, **blocks):
        def fidelity(design, point):
            found = function(*np.concatenate(list(design.values())))
            return found if isinstance(found, dict) else {"efficiency": found}

        case = case_of(variables=variables, fidelities={"own": {"solver": "python"}}, **blocks)
        return sensitivity(case, folder=tmp_path, samples=samples, components={"own": fidelity} | (components or {}))

    return call


@pytest.fixture
def desk(tmp_path):
    desk = Desk(tmp_path)
    yield desk
    desk.clean_up()


def test_direct_indices_are_ishigamis_within_their_errors():
    found = sobol.directly(lambda x: ishigami(*x.T)[:, None], Factors(case_of(variables=ANGLES)), seed=0)
    assert found.values[:, 0] == pytest.approx(EXACT, abs=0.005)
    assert (np.abs(found.values[:, 0] - EXACT) < 2 * found.errors[:, 0]).all() and found.errors.max() < 0.01


@pytest.mark.slow
def test_a_python_fidelity_gives_ishigamis_indices_through_the_surrogate(analyse):
    result = analyse(ishigami, ANGLES, samples=256)
    ranking = result.outputs["efficiency"]
    assert np.array([column(ranking, "first_order"), column(ranking, "total")]) == pytest.approx(EXACT, abs=0.01)
    assert ranking.r2 > 0.98 and not result.warnings
    assert [each.variable for each in ranking.by("total")] == ["inlet_angle", "exit_angle", "stagger"]


def test_too_small_a_sample_shows_in_r2_the_errors_and_a_warning(analyse):
    result = analyse(ishigami, ANGLES, samples=12)
    ranking = result.outputs["efficiency"]
    assert ranking.r2 < 0.5 and column(ranking, "total_error").max() > 0.1
    assert "doubtful" in result.warnings[0]


@settings(derandomize=True, deadline=None, max_examples=5)
@given(st.lists(st.floats(0.1, 10), min_size=1, max_size=3))
def test_a_sum_shares_its_variance_by_the_squares_of_its_slopes(slopes):
    factors, slopes = Factors(case_of(variables={"lean": {"range": 1e-3, "points": len(slopes)}})), np.array(slopes)
    found = sobol.directly(lambda x: (x @ slopes)[:, None], factors, seed=0)
    assert found.values[:, 0] == pytest.approx(np.tile(slopes**2 / (slopes**2).sum(), (2, 1)), abs=0.005)


def test_each_whole_number_of_blades_is_as_likely_as_the_next():
    designs = Factors(case_of(variables={"blades": {"range": [-2, 1]}})).spread(np.linspace(0, 1, 400)[:, None])
    assert [each.tolist() for each in np.unique(designs, return_counts=True)] == [[-2, -1, 0, 1], [100] * 4]


def test_the_step_is_2_percent_of_the_value_or_of_the_range_or_one_blade(analyse):
    variables = {"inlet_angle": {"range": 5, "points": 3}, "lean": {"range": 0.005}, "blades": {"range": 2}}

    def power_law(hub, mid, tip, lean, blades):
        return 1e-7 * (hub - 46) ** 2 * (59 - tip) * (1 + lean) * (30 + blades)

    ranking = analyse(power_law, variables).outputs["efficiency"]
    assert column(ranking, "variable").tolist()[:2] == ["inlet_angle at 0%", "inlet_angle at 50%"]
    assert column(ranking, "step") == pytest.approx([-0.92, -1.07, -1.18, 0.0002, 1])
    assert column(ranking, "elasticity") == pytest.approx([2.02, 0, 1, 0.01, 1])
    assert np.isnan(column(ranking, "total")).all()


def test_failed_designs_are_left_out_and_a_failed_step_goes_the_other_way(analyse):
    def stalling(inlet, exit):
        return (1 / (inlet > -0.5).item() + 0.1 * inlet + 0.2 * exit) / 2

    result = analyse(stalling, {"inlet_angle": {"range": [-1, 3]}, "exit_angle": {"range": 2}}, samples=16)
    ranking = result.outputs["efficiency"]
    assert (ranking.effects[0].step, ranking.effects[0].elasticity) == pytest.approx((1.07, -5.35))
    assert column(ranking, "total") == pytest.approx([0.2, 0.8], abs=0.02)
    assert (result.samples, len(result.failures)) == (14, 3) and "2 of 16 samples failed" in result.warnings[0]


def test_invalid_blades_are_not_run_and_too_few_results_give_no_indices(analyse):
    result = analyse(lambda thickness: 1 + thickness, {"thickness": {"range": [-0.02, 0]}}, samples=12)
    assert any("thickness is not above 0" in each for each in result.failures)
    assert "no Sobol indices" in result.warnings[0]
    [effect] = result.as_dict()["outputs"]["efficiency"]["effects"]
    assert effect["total"] is None and effect["elasticity"] == pytest.approx(0.0036)


def test_objectives_and_constraints_of_every_kind_are_ranked(analyse):
    result = analyse(
        lambda chord: {"efficiency": 0.9, "mass_flow": 300 * (0.06 + chord)},
        {"chord": {"range": 0.005}},
        samples=10,
        components={"beam": om.ExecComp("mass = (0.06 + chord)**3")},
        operating_points={"design": {"throttle": 16.9}, "low": {"throttle": 16}},
        constraints={"mass_flow@low": {"min": "0%"}, "beam:mass": {"max": "0%"}, "section_area@hub": {"min": "0%"}},
    )
    found = {label: ranking.effects[0] for label, ranking in result.outputs.items()}
    expected = {"mean efficiency": 0, "mass_flow@low": 1, "beam:mass": 3.06, "section_area@hub": 1}
    assert {label: each.elasticity for label, each in found.items()} == pytest.approx(expected, abs=0.1)
    assert [found[label].total for label in expected] == pytest.approx([0, 1, 1, 1], abs=0.01)


def test_a_baseline_with_no_result_is_an_error(analyse):
    with pytest.raises(MfoptError, match=r"the baseline has no result at 'design'.*gave no efficiency"):
        analyse(lambda angle: {}, {"exit_angle": {"range": 1}})


def test_the_verb_ranks_a_pump_by_its_loss_model(tmp_path):
    words = ["sensitivity", str(PUMP), "--out", str(tmp_path), "--set", "variables={D2: {range: 0.01}}", "--json"]
    result = json.loads(CliRunner().invoke(app, words, catch_exceptions=False).stdout)
    pump = load_case(PUMP).pump
    shape, duty = Shape.of(pump), Duty.of(pump, 998.2, 1e-3)
    before, after = performance(shape, duty), performance(replace(shape, D2=1.02 * pump.D2), duty)
    with (tmp_path / "sensitivity.csv").open() as file:
        rows = {row["output"]: row for row in csv.DictReader(file) if row["variable"] == "D2"}
    for name in ("head", "efficiency", "power", "npsh"):
        effect = next(each for each in result["outputs"][f"{name}@design"]["effects"] if each["variable"] == "D2")
        assert effect["elasticity"] == pytest.approx((after[name] / before[name] - 1) / 0.02)
        assert float(rows[f"{name}@design"]["total"]) == effect["total"]
    assert {path.name for path in tmp_path.iterdir()} == {"sensitivity.csv", "sensitivity.png"}


@pytest.mark.parametrize(
    ("path", "overrides", "options", "message"),
    [
        (PUMP, ["variables.beta1.range=[-17, 0]"], {}, "blades touch"),
        (PUMP, [], {"fidelity": "cdf"}, "no fidelity 'cdf'"),
        (QUICKSTART, ["fidelities.coarse.solver=manual"], {}, "is manual"),
        (QUICKSTART, [], {"samples": -1}, "0 or more"),
    ],
)
def test_what_cannot_be_analysed_is_refused(tmp_path, path, overrides, options, message):
    with pytest.raises(MfoptError, match=message):
        sensitivity(load_case(path, overrides), folder=tmp_path, **options)


@pytest.mark.slow
def test_jobs_survive_a_crash_and_a_larger_sample_runs_only_the_new_ones(desk):
    desk.order({"6": "crash"})
    words = ("sensitivity", desk.path, "--out", desk.folder, "--samples")
    printed, _ = desk.finish(desk.spawn(*words, 12))
    assert "1 of 12 samples failed" in printed and "cross-validated R²" in printed and "fidelity coarse" in printed
    assert len(desk.starts()) == 1 + 2 + 12
    result = desk.ask(*words, 16)
    assert len(desk.starts()) == 1 + 2 + 16 and result["samples"] == 15
    ranking = result["outputs"]["efficiency"]
    assert ranking["effects"][0]["elasticity_error"] == pytest.approx(1e-4 / ranking["baseline"] / 0.02)


@pytest.mark.slow
def test_a_pumps_cfd_ranks_the_outlet_as_its_loss_model_does(tmp_path):
    case = load_case(PUMP, ["fidelities.cfd.cells=[32, 8, 8]"])
    case = case.model_copy(update={"variables": {name: case.variables[name] for name in ("D2", "b2")}})
    cfd, model = (
        column(sensitivity(case, name, tmp_path, samples=0).outputs["head@design"], "elasticity")
        for name in ("cfd", None)
    )
    assert cfd[0] == pytest.approx(model[0], rel=0.25) and 0 < cfd[1] < cfd[0] / 3
