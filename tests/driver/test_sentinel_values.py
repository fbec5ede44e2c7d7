import signal
import sys

import numpy as np
import openmdao.api as om
import pytest

from mfopt.driver.driver import MultiFidelityDriver
from mfopt.driver.transcript import read_transcript
from mfopt.errors import MfoptError
from mfopt.search.problem import Problem
from mfopt.search.search import Search
from mfopt.store.store import Store

pytestmark = pytest.mark.filterwarnings("ignore::openmdao.utils.om_warnings.DerivativesWarning")


def compute_bowl(x):
    return [np.sum((x - 0.3) ** 2), x.sum()]


def run_search(evaluate, start=-0.5):
    search = Search(Problem(-np.ones(2), np.ones(2), np.full(2, start), 14, limits=((-np.inf, 1.5),)))
    while trial := search.ask():
        search.tell(trial, evaluate(trial.design))
    return search


class Function(om.ExplicitComponent):
    def __init__(self, evaluate):
        super().__init__()
        self.evaluate = evaluate

    def setup(self):
        self.add_input("x", np.full(2, -0.5))
        self.add_output("f")
        self.add_output("g")

    def compute(self, inputs, outputs):
        outputs["f"], outputs["g"] = self.evaluate(inputs["x"])


def build_problem(evaluate, bounds=(-1, 1), **options):
    problem = om.Problem(reports=False, driver=MultiFidelityDriver(**{"budget": 12} | options))
    problem.model.add_subsystem("function", Function(evaluate), promotes=["*"])
    problem.model.add_design_var("x", *bounds)
    problem.model.add_objective("f")
    problem.model.add_constraint("g", lower=-1e30, upper=1.5)
    problem.driver.add_recorder(om.SqliteRecorder("./cases.sql"))
    problem.setup()
    return problem


@pytest.mark.parametrize(("crashed", "start"), [([-1e30, 0], -0.5), ([1e10, 1e10], 0.8), ([-5, -9999], 0.8)])
def test_search_fails_a_sentinel_even_in_its_first_trial(crashed, start):
    search = run_search(lambda x: crashed if x[0] > 0.5 else compute_bowl(x), start)
    assert [trial.state == "failed" for trial in search.trials] == [trial.design[0] > 0.5 for trial in search.trials]
    assert any(trial.state == "failed" for trial in search.trials)
    assert 0 <= search.best.responses[0] < 1e-3


@pytest.mark.parametrize(
    "evaluate", [lambda x: [1e9 * (0.5 + np.sum(x**2)), 0], lambda x: [10 ** (9 * x[0]), 0]], ids=["stress", "decades"]
)
def test_search_keeps_large_results(evaluate):
    assert {trial.state for trial in run_search(evaluate, start=1.0).trials} == {"done"}


@pytest.mark.parametrize("crashed", [[-1e10, 0], [-5, -9999]])
def test_driver_stores_a_sentinel_as_a_failure_with_its_cost(crashed, tmp_path):
    problem = build_problem(lambda x: crashed if x[0] > 0.5 else compute_bowl(x))
    assert problem.run_driver().success and 0 <= problem["f"] < 1e-3
    evaluations = problem.driver.store.evaluations()
    failures = [evaluation for evaluation in evaluations if evaluation.state == "failed"]
    assert failures and failures == [evaluation for evaluation in evaluations if evaluation.design["x"][0] > 0.5]
    assert all("sentinel" in failure.reason and failure.cost == 1 for failure in failures)
    assert read_transcript(tmp_path / "cases.sql")[1] == evaluations
    assert len(om.CaseReader("./cases.sql").get_cases("driver")) == len(evaluations)


@pytest.mark.parametrize("sentinel", [1e20, 1e10, -9999])
def test_driver_reports_a_sentinel_at_the_initial_design(sentinel):
    problem = build_problem(lambda x: [sentinel, 0] if np.all(x == -0.5) else compute_bowl(x))
    with pytest.raises(MfoptError, match=r"initial design failed at level 0: 'f' is .*, a sentinel"):
        problem.run_driver()


def test_driver_restores_a_result_once_others_are_as_large():
    values = iter([1.5, 9999.0, 7300.2, 8100.7])
    problem = build_problem(lambda x: [next(values), 0], budget=2, store=Store(None))
    problem.run_driver()
    assert problem.driver.store.evaluations()[1].state == "failed"
    problem.driver.options["budget"] = 4
    problem.run_driver()
    assert problem.driver.store.evaluations()[1].responses["f"] == [9999.0]


def test_resuming_fails_a_sentinel_that_was_stored_as_a_result():
    store = Store(None)
    build_problem(compute_bowl, budget=6, store=store).run_driver()
    store.finish_evaluation(3, {"f": [-1e30], "g": [0.0]})
    problem = build_problem(compute_bowl, budget=6, store=store)
    problem.run_driver()
    assert store.evaluations()[2].state == "failed" and problem["f"] >= 0


@pytest.mark.parametrize("bounds", [(-1e30, 1e30), (-1, 1e30), (-1e20, 1), (-1e10, 1e10), (-1, 1e15)])
def test_bounds_that_stand_for_infinity_are_refused_and_can_be_corrected(bounds):
    store = Store(None)
    with pytest.raises(MfoptError, match="'x' needs finite"):
        build_problem(compute_bowl, bounds, store=store).run_driver()
    assert build_problem(compute_bowl, budget=2, store=store).run_driver().success
    with pytest.raises(MfoptError, match="Variable 0 needs finite"):
        Search(Problem(np.array(bounds[:1]), np.array(bounds[1:]), np.zeros(1), 5))


@pytest.mark.parametrize(
    ("lower", "upper", "start"), [(0, 2e11, 1), (-1e9, 1e9, 0), (1e18, 1e21, 1e19), (0, 1e20, 4e19)]
)
def test_large_physical_bounds_are_accepted(lower, upper, start):
    assert Search(Problem(np.array([lower]), np.array([upper]), np.array([start]), 5)).ask().design == [start]


def test_sys_exit_in_a_component_is_a_failed_evaluation():
    problem = build_problem(lambda x: sys.exit(0) if x[0] > 0.5 else compute_bowl(x))
    assert problem.run_driver().success
    reasons = {evaluation.reason for evaluation in problem.driver.store.evaluations()}
    assert reasons == {None, "a component called sys.exit(0)"}


def test_sys_exit_in_a_signal_handler_stops_the_driver():
    problem = build_problem(lambda x: signal.raise_signal(signal.SIGTERM) if x[0] > 0.5 else compute_bowl(x))
    previous_handler = signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    try:
        with pytest.raises(SystemExit):
            problem.run_driver()
    finally:
        signal.signal(signal.SIGTERM, previous_handler)
    assert problem.driver.store.evaluations()[-1].state == "pending"
