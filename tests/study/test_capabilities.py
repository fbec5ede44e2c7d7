"""What a case may ask for beyond one objective and limits on the flow. The flow is a formula."""

import csv
import json

import numpy as np
import openmdao.api as om
import pytest
from formula_rotor import rotor
from formulas import QUICKSTART, case_of, fidelity, run
from openmdao.utils.assert_utils import assert_check_totals
from studies import Desk

from mfopt.cfd import runs
from mfopt.cfd.grid import Grid
from mfopt.cli.display import print_summary
from mfopt.driver import evaluator
from mfopt.errors import MfoptError
from mfopt.store.store import Store
from mfopt.study.case import load_case
from mfopt.study.exporting import export_study
from mfopt.study.solving import solve
from mfopt.study.status import status
from mfopt.study.study import Study

THINNING = {"exit_angle": {"range": 3}, "thickness": {"range": 0.001, "points": 2}}
CLEARANCE = """
import pathlib
import openmdao.api as om

pathlib.Path(MARK).touch()

class Clearance(om.ExplicitComponent):
    def initialize(self):
        self.options.declare("offset", 0)

    def setup(self):
        self.add_input("exit_angle", units="rad")
        self.add_output("gap", units="mm")

    def compute(self, inputs, outputs):
        outputs["gap"] = self.options["offset"] - 180 / 3.141592653589793 * inputs["exit_angle"]
"""


def titanium():
    machine = load_case(QUICKSTART, ["machine.blade.density=4430"]).machine
    return machine.model_dump(exclude_unset=True)


def designs(folder):
    return [each.design for each in Store.read(folder).evaluations()]


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("variables.blades={range: 1.5}", "variables.blades.range: must be whole"),
        ("variables.blades={range: 2, points: 2}", "is one variable"),
        ("variables.blades={range: 29}", "fewer than 2"),
        ("constraints.root_stress={max: 0%}", "needs machine.blade.density"),
        ("constraints.section_area@root={min: 0%}", "section_area@hub"),
        ("constraints.design:power={min: 0%}", "did you mean power@design"),
        ("constraints.mass_flow={equals: 22}", "equals and tolerance go together"),
        ("constraints.mass_flow={equals: +1%, tolerance: 0.1}", "tolerance must be one too"),
        ("objective={minimize: max_thickness}", "name a section"),
        ("objectives=[{minimize: loss}, {maximize: work}]", "not both"),
        ("objectives=[{minimize: loss}]", "at least 2"),
        ("components.beam={file: absent.py, name: Beam}", "components.beam.file: there is no file"),
        ("components.beam={module: beams}", "give name, and either"),
        ("fidelities.coarse={solver: python}", "give a cost for every fidelity"),
        ("closing_check={finer: {cells: [88, 28, 20]}}", "closing_check.finer.cells: must have at least 1.3 times"),
        ("closing_check.tolerence=0", "did you mean 'tolerance'"),
        ("stop.hours=0", "stop.hours: should be greater than 0"),
        ("warm_start=3", "a list of folders"),
    ],
)
def test_a_fault_in_these_keys_gets_its_cause(override, message):
    with pytest.raises(MfoptError, match=message):
        load_case(QUICKSTART, [override])


@pytest.mark.slow
def test_forty_variables_run_and_over_sixty_are_refused(tmp_path):
    ranges = {"inlet_angle": 1, "exit_angle": 1, "stagger": 1, "lean": 1e-4, "sweep": 1e-4}
    variables = {name: {"range": size, "points": 8} for name, size in ranges.items()}
    summary = run(tmp_path, variables=variables, budget=6)
    assert sum(map(len, summary["best"]["design"].values())) == 40 and summary["evaluations"]["top"]["done"] == 6
    with pytest.raises(ValueError, match="add up to 64, and the limit is 60"):
        case_of(variables=variables | dict.fromkeys(("chord", "thickness", "camber_shape"), variables["lean"]))


def test_no_design_that_breaks_a_geometric_limit_is_solved(tmp_path):
    constraints = {"max_thickness": {"min": 0.0022}, "section_area@hub": {"min": "0%"}, "root_stress": {"max": "+2%"}}
    best = run(tmp_path, machine=titanium(), variables=THINNING, constraints=constraints, budget=7)["best"]
    assert len(designs(tmp_path)) == 7
    for design in designs(tmp_path):
        hub, tip = design["thickness"]
        assert hub >= -2e-5 and 0.0024 + tip >= 0.0022 - 1e-12 and (0.0024 + tip) / (0.0048 + hub) < 0.54
    assert best["measures"]["blade:max_thickness"][-1] == pytest.approx(0.0024 + best["design"]["thickness"][1])
    export_study(tmp_path, formats=["stl"])
    assert {row["feasible"] for row in csv.DictReader((tmp_path / "export/evaluations.csv").open())} == {"true"}


def test_geometry_and_own_components_have_exact_derivatives(tmp_path):
    constraints = {"section_area": {"min": "0%"}, "root_stress": {"max": 3e8}, "own:y": {"within": "5%"}}
    own = om.ExecComp("y = 1 + exit_angle**3 + sum(thickness)", thickness=np.zeros(2))
    case = case_of(machine=titanium(), variables=THINNING, constraints=constraints)
    problem = Study(case, tmp_path, {"own": own}).problem().setup()
    problem["exit_angle"], problem["thickness"] = 1.0, [2e-4, -3e-4]
    problem.run_model()
    limits = ["blade:section_area:change", "blade:root_stress:value", "own:y:change"]
    totals = problem.check_totals(limits, list(THINNING), form="central", step=1e-6, out_stream=None)
    assert_check_totals(totals, atol=1e-6, rtol=1e-3)


@pytest.mark.slow
def test_slsqp_on_the_proxy_stops_at_a_geometric_limit(tmp_path):
    blocks = {"fidelities": {"top": {"cells": [24, 6, 6]}}, "variables": {"thickness": {"range": 0.001}}}
    blocks |= {"constraints": {"section_area@mid": {"min": "-10%"}}, "proxy": True, "sample_only": True, "budget": 10}
    study = Study(case_of(**blocks), tmp_path)
    study.run(report=False)
    problem = study.problem(proxy_only=True).setup()
    problem.run_driver()
    assert problem["mid:section_area:change"] == pytest.approx(-0.1, abs=1e-4)
    assert problem["thickness"] == pytest.approx(-0.1 * 0.0036, rel=0.15)  # A thinner blade is more efficient.


def test_a_component_in_a_file_is_checked_before_the_flow_and_never_run_by_status_or_export(tmp_path):
    mark, code = tmp_path / "ran", tmp_path / "clearance.py"
    code.write_text(CLEARANCE.replace("MARK", repr(str(mark))))
    blocks = {"components": {"casing": {"file": str(code), "name": "Clearance", "options": {"offset": 5}}}}
    blocks |= {"constraints": {"casing:gap": {"min": 3}}, "objective": None}
    case = case_of(**blocks, objectives=[{"maximize": "efficiency"}, {"maximize": "casing:gap"}])
    assert not mark.exists()
    best = Study(case, tmp_path / "study").run(report=False)["best"]
    assert best["measures"]["casing:gap"] == pytest.approx(5 - best["design"]["exit_angle"][0])
    assert max(design["exit_angle"][0] for design in designs(tmp_path / "study")) <= 2 + 1e-6
    mark.unlink()
    print_summary(status(tmp_path / "study"))
    files = export_study(tmp_path / "study", formats=["stl"])["files"]
    assert load_case(files[-1]).components["casing"].file.content == code.read_bytes()
    assert not mark.exists()
    code.write_text(code.read_text() + "# edited")
    with pytest.raises(MfoptError, match=r"components\.casing\.file was"):
        Study(case_of(**blocks, objectives=case.objectives), tmp_path / "study").run(report=False)


def test_an_instance_reads_the_flow_at_any_point_and_is_compared_with_the_baseline(tmp_path):
    class Margin(om.ExplicitComponent):
        def setup(self):
            self.add_input("efficiency")
            self.add_input("stall:efficiency")
            self.add_output("product")

        def compute(self, inputs, outputs):
            outputs["product"] = inputs["efficiency"] * inputs["stall:efficiency"]

    points = {"design": {"throttle": 16.9}, "stall": {"throttle": 16, "weight": 0}}
    blocks = {"operating_points": points, "constraints": {"margin:product": {"max": "+1.5%"}}, "closing_check": True}
    summary = run(tmp_path, {"margin": Margin()}, **blocks)
    before, after = (
        np.prod([at["efficiency"] for at in summary[each]["points"].values()]) for each in ("baseline", "best")
    )
    assert summary["best"]["constraints"]["margin:product:change"]["value"] == pytest.approx(after / before - 1)
    assert 0 < after / before - 1 <= 0.015 and summary["confirmed"]
    assert list(summary["closing_check"]["speedlines"]) == ["design"]


@pytest.mark.parametrize(
    ("components", "message"),
    [
        ({}, "constraints.own:y: there is no component 'own'"),
        ({"own": om.ExecComp("z = exit_angle")}, "no such output; choose from z"),
        ({"own": om.ExecComp("y = exit_angel + stagger")}, "'exit_angel' is connected to nothing"),
        ({"own": om.ExecComp("y = x")}, "none of its inputs"),
        ({"own": om.ExecComp("y = surface")}, "components.own: .*shape"),
        ({"own": print}, "should be an OpenMDAO component"),
        ({"own": om.ExecComp("y = stagger"), "spare": om.ExecComp("y = stagger")}, "spare: nothing uses it"),
    ],
)
def test_a_component_that_does_not_fit_gets_a_message(tmp_path, components, message):
    with pytest.raises(MfoptError, match=message):
        Study(case_of(constraints={"own:y": {"max": 1}}), tmp_path, components)


@pytest.mark.slow
def test_an_equality_is_met_from_a_baseline_that_breaks_it(tmp_path):
    constraints = {"mass_flow": {"equals": 20.6, "tolerance": "0.1%"}}
    blocks = {"fidelities": {"top": fidelity(shift=0.05)}, "constraints": constraints}
    blocks["closing_check"] = {"max_efficiency_loss_points": 100}  # More flow costs this formula efficiency.
    summary = run(tmp_path, **blocks, budget=8)
    assert not summary["baseline"]["feasible"] and summary["best"]["feasible"]
    assert summary["best"]["quantities"]["mass_flow"] == pytest.approx(20.6, abs=0.0206)
    assert summary["confirmed"] and "no gain" in summary["closing_check"]["reason"]


@pytest.mark.slow
def test_a_point_of_no_weight_keeps_a_design_from_buying_efficiency_with_stall_margin(tmp_path):
    def solver(design, point):
        [x] = design["exit_angle"]
        return {
            "efficiency": 0.9 + 0.01 * x,
            "pressure_ratio": 1.5 - (0.15 * max(x - 1, 0) if point["throttle"] < 16 else 0),
        }

    blocks = {"operating_points": {"design": {"throttle": 16.9}, "stall": {"throttle": 15, "weight": 0}}, "budget": 8}
    blocks |= {"fidelities": {"top": {"solver": "python"}}}
    free, held = (
        run(tmp_path / str(len(limits)), {"top": solver}, constraints=limits, **blocks)["best"]
        for limits in ({}, {"pressure_ratio@stall": {"min": "-1%"}})
    )
    assert free["design"]["exit_angle"][0] > 2 and 0.3 < held["design"]["exit_angle"][0] <= 1.1
    assert held["objective"] == held["points"]["design"]["efficiency"]


def test_the_front_is_what_no_design_beats_and_each_member_is_exported_as_a_case(tmp_path, capsys):
    objectives = [{"maximize": "efficiency"}, {"minimize": "mass_flow"}, {"minimize": "section_area@hub"}]
    blocks = {"fidelities": {"top": fidelity(shift=0.001)}, "variables": THINNING, "objective": None}
    front = run(tmp_path, objectives=objectives, **blocks, budget=8)["pareto"]
    names = ("objective", "objective_2", "objective_3")
    costs = {
        e.id: np.array([e.responses[name][0] for name in names]) * [-1, 1, 1]
        for e in Store.read(tmp_path).evaluations()
    }
    unbeaten = {
        id
        for id, own in costs.items()
        if not any((each <= own).all() and (each < own).any() for each in costs.values())
    }
    assert {member["id"] for member in front} == unbeaten and len(front) > 1
    export_study(tmp_path, formats=["stl"])
    for member in front:
        assert member["objectives"][:2] == [member["quantities"][name] for name in ("efficiency", "mass_flow")]
        blade = load_case(tmp_path / "export" / f"pareto_{member['id']}.yaml").machine.blade
        assert blade.exit_angle[0] == pytest.approx(-12 + member["design"]["exit_angle"][0])
    rows = list(csv.DictReader((tmp_path / "export/evaluations.csv").open()))
    assert {int(row["id"]) for row in rows if row["pareto"] == "true"} == unbeaten and "objective_3 [m**2]" in rows[0]
    print_summary(status(tmp_path))
    assert capsys.readouterr().out.count("design ") >= len(front)


@pytest.mark.slow
def test_the_number_of_blades_reaches_the_grid_the_job_and_the_best_case(tmp_path):
    desk = Desk(tmp_path)
    variables = {"blades": {"range": [-6, 6]}, "exit_angle": {"range": 3}}
    desk.write(variables=variables, fidelities={"fine": desk.fidelity("fine", 1)}, constraints=None, sample_only=True)
    desk.study()
    best = desk.check_finished()["best"]
    for evaluation, run_ in zip(desk.stored("evaluations"), desk.stored("runs"), strict=True):
        job, count = desk.folder / "jobs" / run_.key, 30 + evaluation.design["blades"][0]
        assert json.loads((job / "conditions.json").read_text())["row"]["blades"] == count
        assert np.ptp(Grid.load(job / "grid.npz").nodes[0, 0, :, 2]) == pytest.approx(2 * np.pi / count)
        assert Study(load_case(desk.path), desk.folder).runs.is_own(run_)
    count = 30 + best["design"]["blades"][0]
    assert load_case(desk.folder / "best" / "case.yaml").machine.blades == count != 30
    export_study(desk.folder, formats=["turbogrid"])
    assert f": {count:.0f}\n" in (desk.folder / "export" / "blade.inf").read_text()


def test_a_function_and_a_component_are_fidelities_with_no_job(tmp_path):
    fidelities = {"meanline": fidelity("Meanline", 0.2), "rough": fidelity(cost=0.4, real=0.02), "top": fidelity()}
    summary = run(tmp_path, fidelities=fidelities, proxy=True)
    assert all(each["done"] for each in summary["evaluations"].values()) and not (tmp_path / "jobs").exists()
    for each in Store.read(tmp_path).evaluations():
        if each.level == 0:
            assert each.responses["objective"] == pytest.approx(0.8 + np.radians(each.design["exit_angle"]))
    assert solve(case_of(fidelities=fidelities), "meanline")["design"].run.quantities["mass_flow"] == pytest.approx(
        33.8
    )


@pytest.mark.parametrize(
    ("solver", "message"),
    [
        (lambda design, point: 1 / 0, r"ZeroDivisionError at test_capabilities.py:\d+"),
        (lambda design, point: 0.9, "returned float, not a dict"),
        (lambda design, point: {"eta": 0.9}, "gave no efficiency"),
        (lambda design, point: {"efficiency": np.nan}, "not a finite number"),
    ],
)
def test_a_python_fidelity_that_fails_on_the_baseline_says_why_and_may_be_corrected(tmp_path, solver, message):
    blocks = {"fidelities": {"top": {"solver": "python"}}, "budget": 1}
    with pytest.raises(MfoptError, match=f"baseline failed at fidelity 'top'.*{message}"):
        run(tmp_path, {"top": solver}, **blocks)
    assert run(tmp_path, {"top": rotor}, **blocks)["failures"] == []


@pytest.mark.slow
def test_a_study_says_why_it_stopped_and_resumes_in_another_mode(tmp_path, capsys):
    blocks = {"fidelities": {"top": fidelity(real=-0.01)}}
    assert run(tmp_path, **blocks, sample_only=True)["stopped_by"] == "budget"
    summary = run(tmp_path, **blocks, budget=30, stop={"patience": 3}, proxy=True)
    assert summary["stopped_by"] == "no progress" and summary["spent"] < 15
    again = run(tmp_path, **blocks, budget=30, stop={"hours": 1e-9}, closing_check=True)
    assert (again["stopped_by"], again["spent"]) == ("time", summary["spent"])
    print_summary(again)
    assert "its time is up" in capsys.readouterr().out


def test_a_warm_start_with_no_proxy_takes_the_results_of_the_same_variables_only(tmp_path):
    run(tmp_path / "first", sample_only=True)
    (tmp_path / "case.yaml").write_text(QUICKSTART.read_text() + "warm_start: [first]\nproxy: false\n")
    with pytest.raises(MfoptError, match=r"warm_start: .*first can neither.*its variables"):
        Study(load_case(tmp_path / "case.yaml"), tmp_path / "second")
    study = Study(case_of(warm_start=[tmp_path / "first"]), tmp_path / "second")
    problem = study.problem()
    assert problem.driver.options["warm_start"] == [tmp_path / "first"] and not hasattr(problem.model, "proxy")
    assert study.run(report=False)["best"]["design"]["exit_angle"][0] > 2


def test_a_study_does_not_resume_with_a_component_that_has_changed(tmp_path):
    def resumed(formula, budget):
        return run(tmp_path, {"own": om.ExecComp(formula)}, constraints={"own:y": {"max": 2}}, budget=budget)

    resumed("y = exit_angle", 3)
    before = designs(tmp_path)
    with pytest.raises(MfoptError, match=r"has changed: 'own:y.* was 0, and is now 1\."):
        resumed("y = exit_angle + 1", 4)
    assert designs(tmp_path) == before
    assert resumed("y = exit_angle", 4)["spent"] == 4


@pytest.mark.parametrize("recorder", ["kept", "deleted", "damaged", "another study's"])
def test_resuming_reruns_a_few_designs_and_records_every_output(tmp_path, monkeypatch, recorder):
    monkeypatch.setattr(evaluator, "MOST_RECHECKED", 3)
    folder, seen = tmp_path / "study", set()

    class Watched(om.ExecComp):
        slow = True

        def compute(self, inputs, outputs):
            seen.add(inputs["exit_angle"].item())
            super().compute(inputs, outputs)

    def recorded(where, formula="y = exit_angle"):
        run(where, {"own": Watched(formula)}, constraints={"own:y": {"max": 9}}, budget=9, sample_only=True)
        cases = om.CaseReader(where / "cases.sql").get_cases("driver")
        return [{name: case[name].tolist() for name in case.outputs} for case in cases]

    first, file = recorded(folder), folder / "cases.sql"
    if recorder == "deleted":
        file.unlink()
    elif recorder == "damaged":
        file.write_bytes(file.read_bytes()[:9000])
    elif recorder != "kept":
        recorded(tmp_path / "other", "y = exit_angle + 1")
        (tmp_path / "other" / "cases.sql").replace(file)
    seen.clear()
    np.testing.assert_equal(recorded(folder), first)
    angles = [design["exit_angle"][0] for design in designs(folder)]
    [best] = status(folder)["best"]["design"]["exit_angle"]
    assert len(first) == 9 and seen == ({*angles[::4], best} if recorder == "kept" else set(angles))


def test_a_study_does_not_resume_with_a_fidelity_that_has_changed(tmp_path):
    def resumed(slope, budget):
        def meanline(design, point):
            return {"efficiency": 0.9 + slope * design["exit_angle"][0]}

        return run(tmp_path, {"top": meanline}, fidelities={"top": {"solver": "python", "cost": 1}}, budget=budget)

    resumed(0.01, 3)
    before = designs(tmp_path)
    with pytest.raises(MfoptError, match=r"top.solver has changed: for evaluation 3, it now gives efficiency 0.9"):
        resumed(0.02, 4)  # The baseline's value is as it was.
    with pytest.raises(MfoptError, match="it now fails: TypeError"):
        resumed(None, 4)
    assert designs(tmp_path) == before
    assert resumed(0.01, 4)["spent"] == 4


@pytest.mark.parametrize(("slow_seconds", "calls"), [(0, 4), (1e9, 8)])
def test_a_noisy_fidelity_resumes_and_a_slow_one_is_not_run_again(tmp_path, monkeypatch, slow_seconds, calls):
    monkeypatch.setattr(runs, "_SLOW_SECONDS", slow_seconds)
    noise = [*np.linspace(0.8, 0.9, calls)]

    def noisy(design, point):
        return {"efficiency": noise.pop()}

    for budget in (3, 4):
        summary = run(tmp_path, {"top": noisy}, fidelities={"top": {"solver": "python", "cost": 1}}, budget=budget)
    assert summary["evaluations"]["top"]["done"] == 4 and not noise


def test_a_noisy_component_is_not_taken_for_a_changed_one(tmp_path):
    rng = np.random.default_rng(0)

    class Noisy(om.ExecComp):
        slow = True

        def compute(self, inputs, outputs):
            outputs["y"] = inputs["exit_angle"] + rng.normal(0, 0.05)

    for budget in (3, 4):
        summary = run(tmp_path, {"own": Noisy("y = exit_angle")}, constraints={"own:y": {"max": 2}}, budget=budget)
    assert summary["spent"] == 4
