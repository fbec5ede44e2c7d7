import numpy as np
import openmdao.api as om
import pytest
from openmdao.test_suite.components.sellar import SellarDerivatives

from mfopt.driver.driver import MultiFidelityDriver
from mfopt.errors import MfoptError
from mfopt.store.store import Store

pytestmark = pytest.mark.filterwarnings("ignore::openmdao.utils.om_warnings.DerivativesWarning")


class Bowl(om.ExplicitComponent):
    """With g = x0 + x1 at most 0.5, the least f at level 1 is 0.125, at x = (0.25, 0.25)."""

    def __init__(self, discrete=False, trouble=None):
        super().__init__()
        self.discrete, self.trouble, self.calls = discrete, trouble, 0

    def setup(self):
        self.add_input("x", np.zeros(2))
        (self.add_discrete_input if self.discrete else self.add_input)("level", 1)
        for name in ("f", "g", "extra"):
            self.add_output(name, ref=3.0)

    def compute(self, inputs, outputs, discrete_inputs=None, discrete_outputs=None):
        self.calls += 1
        x, level = inputs["x"], (discrete_inputs if self.discrete else inputs)["level"]
        outputs["f"] = np.sum((x - 0.5) ** 2) + (1 - level) * (0.2 * x[0] - 1)
        outputs["g"], outputs["extra"] = x.sum(), 2 * x[0]
        if self.trouble:
            self.trouble(self, x, outputs)


def study(bowl=None, upper=0.5, reports=False, **options):
    problem = om.Problem(reports=reports)
    problem.model.add_subsystem("bowl", bowl or Bowl(), promotes=["*"])
    problem.model.add_design_var("x", lower=-1, upper=1)
    problem.model.add_objective("f")
    problem.model.add_constraint("g", upper=upper)
    problem.driver = MultiFidelityDriver(**{"fidelity": "level", "costs": [0.2, 1.0], "budget": 6} | options)
    problem.driver.add_recorder(om.SqliteRecorder("./cases.sql"))
    problem.setup()
    return problem


def assert_recorded_once_each(evaluations):
    cases = om.CaseReader("./cases.sql").get_cases("driver")
    assert len(cases) == len(evaluations)
    for case, evaluation in zip(cases, evaluations, strict=True):
        assert case["x"] == pytest.approx(evaluation.design["x"])
        assert case["level"] == evaluation.level
        assert case["f"] == pytest.approx(evaluation.responses.get("f", [np.nan]), nan_ok=True)
        assert (bool(case.success), case.msg) == (evaluation.state == "done", evaluation.reason or "")


@pytest.mark.parametrize("discrete", [False, True])
def test_the_model_is_left_at_the_optimum_and_the_top_level_with_no_extra_run(discrete):
    bowl = Bowl(discrete)
    problem = study(bowl, budget=10, reports=["optimizer", "n2"])
    assert problem.run_driver().success
    driver, evaluations = problem.driver, problem.driver.store.evaluations()
    assert problem["f"] == pytest.approx(0.125, abs=0.005) and problem["g"] <= 0.5
    assert problem["level"] == 1 and problem["extra"] == pytest.approx(2 * problem["x"][0])
    assert driver.best.design["x"] == problem["x"].tolist() and driver.feasible(driver.best)
    assert [(e.design["x"], e.level) for e in evaluations[:2]] == [([0, 0], 0), ([0, 0], 1)]
    assert driver.baseline == evaluations[1]
    assert bowl.calls == len(evaluations)
    assert 9 < sum(e.cost for e in evaluations) <= 10 + 1e-9
    assert_recorded_once_each(evaluations)


def test_units_indices_aliases_scaling_and_maximizing_are_honoured():
    problem = om.Problem(reports=False)
    model = problem.model
    lengths = {"x": {"shape": (2, 2), "units": "m"}, "y": {"shape": (2, 2), "units": "m"}}
    model.add_subsystem("c", om.ExecComp(["gain = 5 - sum((x - 1)**2)", "y = 2 * x"], **lengths), promotes=["*"])
    model.add_design_var("x", indices=om.slicer[:, 1], units="cm", lower=[0, -50], upper=[200, 150], ref=100, ref0=7)
    model.add_objective("gain", scaler=-10)
    model.add_constraint("y", indices=[1], flat_indices=True, units="mm", upper=1000, ref=-3)
    model.add_constraint("y", indices=[-1], flat_indices=True, equals=1.5, alias="last")
    problem.driver = MultiFidelityDriver(budget=15)
    problem.setup()
    problem["x"] = [[1.0, 1.8], [1.0, 0.1]]
    assert problem.run_driver().success
    assert problem["x"] == pytest.approx(np.array([[1.0, 0.5], [1.0, 0.75]]), abs=0.01)
    best, baseline = problem.driver.best, problem.driver.baseline
    assert baseline.design["x"] == pytest.approx([180, 10]) and not problem.driver.feasible(baseline)
    assert best.responses["gain"] == pytest.approx([5 - 0.25 - 0.0625], abs=0.01)
    assert 980 < best.responses["y"][0] <= 1000
    assert best.responses["last"] == pytest.approx([1.5], rel=1e-3)


def test_the_coupled_sellar_problem_is_solved():
    problem = om.Problem(SellarDerivatives(), reports=False)
    problem.model.nonlinear_solver = om.NonlinearBlockGS(iprint=-1)
    problem.model.add_design_var("z", lower=[-10, 0], upper=[10, 10])
    problem.model.add_design_var("x", lower=0, upper=10)
    problem.model.add_objective("obj")
    problem.model.add_constraint("con1", upper=0)
    problem.model.add_constraint("con2", upper=0)
    problem.driver = MultiFidelityDriver(budget=30)
    problem.setup()
    assert problem.run_driver().success
    assert problem["obj"] == pytest.approx(3.18339, rel=0.01)


def test_components_that_depend_only_on_the_level_or_follow_the_objective_are_run():
    problem = om.Problem(reports=False)
    for name, formula in {"pre": "bias = 1 - level", "main": "f = x**2 + bias", "post": "twice = 2 * f"}.items():
        problem.model.add_subsystem(name, om.ExecComp(formula), promotes=["*"])
    problem.model.add_design_var("x", lower=-1, upper=2)
    problem.model.add_objective("f")
    problem.driver = MultiFidelityDriver("level", [1, 10], budget=4)
    problem.setup()
    problem.run_driver()
    for evaluation in problem.driver.store.evaluations():
        assert evaluation.responses["f"] == pytest.approx([evaluation.design["x"][0] ** 2 + 1 - evaluation.level])
        assert evaluation.cost == [0.1, 1.0][evaluation.level]
    assert problem["twice"] == 2 * problem["f"]


def diverge_or_nan(bowl, x, outputs):
    assert np.isfinite(outputs["extra"])
    if x[0] < -0.3:
        raise om.AnalysisError("diverged")
    if x[0] > 0.4:
        outputs["g"] = np.nan


def test_failures_cost_budget_and_are_recorded_with_their_reasons():
    problem = study(Bowl(trouble=diverge_or_nan), budget=10)
    problem.run_driver()
    evaluations = problem.driver.store.evaluations()
    assert {e.reason for e in evaluations} == {None, "diverged", "'g' is not finite"}
    assert all(e.cost > 0 for e in evaluations)
    assert_recorded_once_each(evaluations)


def test_with_no_feasible_design_the_least_infeasible_is_left():
    problem = study(upper=-3)
    assert not problem.run_driver().success
    assert problem["g"] == pytest.approx(-2, abs=0.05)


@pytest.mark.parametrize(("working_calls", "calls"), [(0, 1), (1, 2), (2, 8)])
def test_a_broken_model_stops_the_run_early_and_running_again_retries(tmp_path, working_calls, calls):
    def no_licence(bowl, x, outputs):
        if bowl.calls > working_calls:
            raise om.AnalysisError("no licence")

    bowl = Bowl(trouble=no_licence)
    with pytest.raises(MfoptError, match="no licence"):
        study(bowl, store=tmp_path, budget=10).run_driver()
    assert bowl.calls == calls
    problem = study(store=tmp_path, budget=10)
    problem.run_driver()
    assert {e.state for e in problem.driver.store.evaluations()} == {"done"}
    assert_recorded_once_each(problem.driver.store.evaluations())


def test_an_initial_design_that_failed_can_be_replaced(tmp_path):
    problem = study(Bowl(trouble=diverge_or_nan), store=tmp_path)
    problem["x"] = [-0.9, 0]
    with pytest.raises(MfoptError, match="initial design failed at level 0: diverged"):
        problem.run_driver()
    problem["x"] = [0.1, 0]
    problem.run_driver()
    assert problem.driver.baseline.design == {"x": [0.1, 0]}


def test_an_interrupted_study_resumes_to_the_same_end(tmp_path):
    def interrupt(bowl, x, outputs):
        if bowl.calls == 11:
            raise KeyboardInterrupt
        diverge_or_nan(bowl, x, outputs)

    whole = study(Bowl(trouble=diverge_or_nan), budget=9)
    whole.run_driver()
    with pytest.raises(KeyboardInterrupt):
        study(Bowl(trouble=interrupt), budget=9, store=tmp_path).run_driver()
    bowl = Bowl(trouble=diverge_or_nan)
    study(bowl, budget=9, store=str(tmp_path)).run_driver()
    evaluations = Store.read(tmp_path).evaluations()
    assert evaluations == whole.driver.store.evaluations()
    assert bowl.calls == len(evaluations) - 10
    assert_recorded_once_each(evaluations)


def test_a_finished_study_is_restored_without_running_and_a_raised_budget_continues_it(tmp_path):
    first = study(store=tmp_path)
    first.run_driver()
    before, bowl = first.driver.store.evaluations(), Bowl()
    again = study(bowl, store=tmp_path)
    again.run_driver()
    assert bowl.calls == 0
    assert (again["f"], again["level"]) == (first["f"], 1) and np.isnan(again["extra"])
    again.driver.options["budget"] = 8
    again.run_driver()
    after = again.driver.store.evaluations()
    assert after[: len(before)] == before and bowl.calls == len(after) - len(before) > 0
    assert again.driver.baseline == first.driver.baseline
    assert_recorded_once_each(after)


def test_a_changed_problem_is_refused_on_resume(tmp_path):
    study(store=tmp_path, budget=2).run_driver()
    with pytest.raises(MfoptError, match=r"constraints\.g\.upper"):
        study(store=tmp_path, upper=0.6).run_driver()


def test_a_components_mfopt_error_arrives_unchanged():
    def refuse(bowl, x, outputs):
        raise MfoptError("The solver is not installed.")

    with pytest.raises(MfoptError) as caught:
        study(Bowl(trouble=refuse)).run_driver()
    assert str(caught.value) == "The solver is not installed."


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"budget": 1}, "at least 1.2"),
        ({"budget": np.nan}, "must be finite"),
        ({"costs": [1, 0.1]}, "cheapest level first"),
        ({"costs": [-1, 1]}, "none negative"),
        ({"fidelity": None}, "fidelity must name"),
        ({"fidelity": "grid"}, "no such variable"),
        ({"fidelity": "extra"}, "neither computed"),
        ({"fidelity": "x"}, "nor a design variable"),
    ],
)
def test_bad_options_get_a_clear_message(options, message):
    with pytest.raises(MfoptError, match=message):
        study(**options).run_driver()


def test_an_unbounded_design_variable_is_refused():
    problem = om.Problem(reports=False)
    problem.model.add_subsystem("c", om.ExecComp("f = x**2"), promotes=["*"])
    problem.model.add_design_var("x", lower=0)
    problem.model.add_objective("f")
    problem.driver = MultiFidelityDriver()
    problem.setup()
    with pytest.raises(MfoptError, match="'x' needs finite"):
        problem.run_driver()
