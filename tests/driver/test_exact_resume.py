"""A study that is killed at any write to its store, and resumed by new objects, repeats an unbroken one."""

from contextlib import suppress
from functools import partial

import numpy as np
import openmdao.api as om
import pytest
from openmdao.test_suite.components.sellar import SellarDerivatives

from mfopt.driver.driver import MultiFidelityDriver
from mfopt.driver.learning import FITS
from mfopt.driver.protocols import JobPending
from mfopt.errors import MfoptError
from mfopt.store.database import Database
from mfopt.store.store import Store

pytestmark = pytest.mark.filterwarnings("ignore::openmdao.utils.om_warnings.OpenMDAOWarning")


class Job(om.ExplicitComponent):
    """Its jobs end at their first poll. `disk` outlives the process."""

    def __init__(self, disk):
        super().__init__()
        self.disk, self.slots, self.blocking, self.waiting_for = disk, 1, True, []

    def setup(self):
        self.add_input("x", np.zeros(2))
        self.add_input("level", 1.0)
        self.add_output("f")

    def compute(self, inputs, outputs):
        x, level = inputs["x"], inputs["level"][0]
        if (ticket := f"{x.tolist()} {level}") not in self.disk:
            self.waiting_for = [ticket]
            raise JobPending
        outputs["f"] = np.sum((x - 0.3) ** 2 + 0.2 * np.sin(4 * x)) + 0.1 * (1 - level) * x[0]

    def poll(self, ticket):
        self.disk[ticket] = True
        return True


class Learner(om.ExplicitComponent):
    """Saves what it learns. Its round-off depends on the batch size, as that of a matrix product does."""

    def __init__(self, disk, store):
        super().__init__()
        self.disk, self.store = disk, store

    def setup(self):
        self.add_output("unused")

    def retrain(self):
        result_count = sum(evaluation.state == "done" for evaluation in self.store.evaluations())
        is_new, self.disk["result_count"] = result_count != self.disk.get("result_count"), result_count
        return is_new

    def predict(self, designs):
        if "result_count" not in self.disk:
            return {}
        errors = designs["x"] - 0.3 - 1 / self.disk["result_count"]
        return {"f": np.sum(errors**2, axis=1, keepdims=True) + 1e-12 * len(errors)}


def build_job_problem(store, disk, has_learner=True):
    problem = om.Problem(reports=False, driver=MultiFidelityDriver("level", [0.25, 1], 5, store=store))
    problem.model.add_subsystem("job", Job(disk), promotes=["*"])
    if has_learner:
        problem.model.add_subsystem("learner", Learner(disk, store))
    problem.model.add_design_var("x", lower=-1, upper=1)
    problem.model.add_objective("f")
    problem.setup()
    return problem


def build_coupled_problem(store, disk):
    problem = om.Problem(SellarDerivatives(), reports=False, driver=MultiFidelityDriver(budget=8, store=store))
    problem.model.nonlinear_solver = om.NonlinearBlockGS(iprint=-1, atol=1e-4)
    problem.model.add_design_var("z", lower=[1, 0], upper=[10, 10])
    problem.model.add_objective("obj")
    problem.setup()
    return problem


def run_with_kills(build_problem, monkeypatch):
    """Kill once before each write that decides a later step. Return the store and the number of kills."""
    store, disk, write, kills = Store(None), {}, Database.write, set()

    def write_or_kill(database, statement, *values):
        subject = values[0] if "notes" in statement else statement
        kill = subject, len(store.evaluations())
        if ("evaluations" in statement or subject in (FITS, "next retraining")) and kill not in kills:
            kills.add(kill)
            raise KeyboardInterrupt
        return write(database, statement, *values)

    with monkeypatch.context() as patch:
        patch.setattr(Database, "write", write_or_kill)
        while True:
            with suppress(KeyboardInterrupt):
                build_problem(store, disk).run_driver()
                return store, len(kills)


@pytest.mark.parametrize(
    ("build_problem", "has_learner"),
    [(build_job_problem, True), (partial(build_job_problem, has_learner=False), False), (build_coupled_problem, False)],
    ids=["learner", "no learner", "iterative solver"],
)
def test_killed_study_repeats_an_unbroken_one(build_problem, has_learner, monkeypatch):
    build_problem(expected := Store(None), {}).run_driver()
    store, kill_count = run_with_kills(build_problem, monkeypatch)
    assert kill_count > 2 * len(expected.evaluations())
    assert store.evaluations() == expected.evaluations()
    assert store.get("retrainings") == expected.get("retrainings")
    assert bool(store.get("retrainings")) == has_learner


@pytest.mark.parametrize("method", ["poll", "compute"])
def test_outage_leaves_the_evaluation_pending_for_the_next_run(method, monkeypatch):
    build_job_problem(expected := Store(None), {}, has_learner=False).run_driver()
    store, disk, original = Store(None), {}, getattr(Job, method)

    def raise_outage(job, *arguments):
        if len(store.evaluations()) == 5:
            raise MfoptError("The licence server is down.")
        return original(job, *arguments)

    with monkeypatch.context() as patch, pytest.raises(MfoptError, match=r"^The licence server is down\.$"):
        patch.setattr(Job, method, raise_outage)
        build_job_problem(store, disk, has_learner=False).run_driver()
    assert [evaluation.state for evaluation in store.evaluations()] == ["done"] * 4 + ["pending"]
    build_job_problem(store, disk, has_learner=False).run_driver()
    assert store.evaluations() == expected.evaluations()
