import numpy as np
import openmdao.api as om
import pytest

from mfopt.driver import evaluator
from mfopt.driver.driver import MultiFidelityDriver
from mfopt.driver.protocols import JobPending
from mfopt.errors import MfoptError
from mfopt.store.store import Store

pytestmark = pytest.mark.filterwarnings("ignore::openmdao.utils.om_warnings.DerivativesWarning")


class Gate(om.ExplicitComponent):
    def __init__(self, valid):
        super().__init__()
        self.valid = valid

    def setup(self):
        self.add_input("x", np.zeros(3))
        self.add_output("shape", np.zeros(3))

    def compute(self, inputs, outputs):
        if not self.valid(inputs["x"]):
            raise om.AnalysisError("invalid shape")
        outputs["shape"] = inputs["x"]


class Job(om.ExplicitComponent):
    """Its jobs end after a number of polls, which `queue` keeps from one run to the next."""

    def __init__(self, source, size, function, slots, queue):
        super().__init__()
        self.source, self.size, self.function, self.queue = source, size, function, queue
        self.slots, self.blocking, self.waiting_for = slots, True, []

    def setup(self):
        self.add_input(self.source, np.zeros(self.size))
        self.add_input("level", 1.0)
        self.add_output(self.name)

    def compute(self, inputs, outputs):
        assert not self.blocking
        level = int(inputs["level"][0])
        ticket = f"{self.name} {inputs[self.source].tolist()} {level}"
        if self.queue.setdefault(ticket, 1 + 3 * level):
            self.waiting_for = [ticket]
            raise JobPending
        outputs[self.name] = self.function(inputs[self.source], level)

    def poll(self, ticket):
        self.queue[ticket] = max(0, self.queue[ticket] - 1)
        return not self.queue[ticket]


class Learner(om.ExplicitComponent):
    def __init__(self, store, broken=False):
        super().__init__()
        self.store, self.broken, self.seen, self.predicted = store, broken, [], 0

    def setup(self):
        self.add_output("unused")

    def retrain(self):
        self.seen.append([evaluation.state for evaluation in self.store.evaluations()])
        if self.broken:
            raise RuntimeError("out of memory")
        return True

    def predict(self, designs):
        if self.broken:
            raise RuntimeError("no weights")
        self.predicted += bool(self.seen)
        return {"f": np.sum((designs["x"] - 0.3) ** 2, axis=1, keepdims=True)} if self.seen else {}


def flow(shape, level):
    if shape[1] < -0.6:
        raise om.AnalysisError("diverged")
    return np.sum((shape - 0.3) ** 2) + 0.1 * (1 - level) * shape[0]


def study(store, queue, valid=lambda x: True, learner=None, **options):
    problem = om.Problem(reports=False)
    model = problem.model
    model.add_subsystem("gate", Gate(valid), promotes=["*"])
    jobs = model.add_subsystem("jobs", om.Group(), promotes=["*"])
    jobs.add_subsystem("loss", Job("shape", 3, flow, 3, queue), promotes=["*"])
    jobs.add_subsystem("f", Job("loss", 1, lambda loss, level: loss + 1, 8, queue), promotes=["*"])
    if learner:
        model.add_subsystem("learner", learner)
    model.add_design_var("x", lower=-1, upper=1)
    model.add_objective("f")
    problem.driver = MultiFidelityDriver("level", [0.1, 1], **{"budget": 12, "store": store} | options)
    problem.driver.add_recorder(om.SqliteRecorder("./cases.sql"))
    problem.driver.recording_options["includes"] = ["loss"]
    problem.setup()
    return problem


def assert_recorded_in_full(store):
    cases = om.CaseReader("./cases.sql").get_cases("driver")
    assert sorted((case["x"].tolist(), case["level"][0], case.msg) for case in cases) == sorted(
        (e.design["x"], e.level, e.reason or "") for e in store.evaluations()
    )
    for case in cases:
        expected = flow(case["x"], case["level"][0]) if case.success else np.nan
        assert case["loss"][0] == pytest.approx(expected, nan_ok=True)


def pending(store):
    return sum(evaluation.state == "pending" for evaluation in store.evaluations())


def test_jobs_in_series_fill_the_fewest_slots_and_do_not_wait_for_a_batch():
    store, polled = Store(None), set()
    problem = study(store, {})
    job = problem.model.jobs.loss

    def poll(ticket):
        polled.add((len(store.evaluations()), pending(store)))
        return Job.poll(job, ticket)

    job.poll = poll
    problem.run_driver()
    # Slots are free during a wait only once everything has been submitted.
    assert {flying for submitted, flying in polled if submitted < len(store.evaluations())} == {3}
    assert np.diff(sorted({submitted for submitted, _ in polled})).min() == 1
    assert problem["f"] == pytest.approx(1, abs=0.01) and problem["loss"] == pytest.approx(problem["f"] - 1)
    assert problem.model.jobs.loss.blocking and problem.model.jobs.f.blocking
    assert_recorded_in_full(store)


def test_only_failures_before_any_job_are_free():
    store = Store(None)
    study(store, {}, valid=lambda x: x[0] > -0.2).run_driver()
    assert {(e.reason, e.cost > 0) for e in store.evaluations()} == {
        (None, True),
        ("diverged", True),
        ("invalid shape", False),
    }
    assert 11 < sum(e.cost for e in store.evaluations()) <= 12 + 1e-9


def test_free_failures_are_bounded(monkeypatch):
    monkeypatch.setattr(evaluator, "FREE_FAILURES", 8)
    store = Store(None)
    with pytest.raises(MfoptError, match="invalid shape"):
        study(store, {}, valid=lambda x: not x.any()).run_driver()
    assert sum(e.cost == 0 for e in store.evaluations()) == 8


def test_jobs_in_flight_at_an_interrupt_are_picked_up_again():
    store, queue = Store(None), {}

    def interrupt():
        if len(store.evaluations()) >= 14 and pending(store) == 3:
            raise KeyboardInterrupt

    first = study(store, queue, on_progress=interrupt)
    with pytest.raises(KeyboardInterrupt):
        first.run_driver()
    before = store.evaluations()
    assert pending(store) == 3 and first.model.jobs.loss.blocking
    study(store, queue).run_driver()
    assert pending(store) == 0
    assert [e.design for e in store.evaluations()[: len(before)]] == [e.design for e in before]
    assert sum(ticket.startswith("loss") for ticket in queue) == len(store.evaluations())
    assert_recorded_in_full(store)


def test_retraining_happens_a_few_times_while_jobs_run_and_is_counted_across_resumes():
    store, queue = Store(None), {}
    learner = Learner(store)
    study(store, queue, learner=learner, budget=20).run_driver()
    assert 4 <= store.get("retrainings") == len(learner.seen) - 1 <= 10  # The cost grows by a fifth ten times.
    assert learner.seen[-1] == [evaluation.state for evaluation in store.evaluations()]
    assert "pending" in learner.seen[0] and len(learner.seen[0]) > 10
    assert learner.predicted
    later = Learner(store)
    study(store, queue, learner=later, budget=28).run_driver()
    assert later.seen and store.get("retrainings") == len(learner.seen) + len(later.seen) - 2


def test_a_broken_learner_is_logged_and_the_study_goes_on(caplog):
    store = Store(None)
    assert study(store, {}, learner=Learner(store, broken=True), budget=6).run_driver().success
    assert store.get("retrainings") == 0
    assert "out of memory" in caplog.text and "no weights" in caplog.text
