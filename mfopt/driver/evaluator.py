"""Takes stored evaluations through the model, to the store and the recorders."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import openmdao.api as om

from mfopt.driver.exits import convert_system_exit
from mfopt.driver.internals import ModelAccess, Snapshot, Vectors, own_message
from mfopt.driver.protocols import JobComponent, JobPending, Rejected, RememberingComponent
from mfopt.driver.sentinel_failures import update_sentinel_failures
from mfopt.driver.solver_state import SolverState
from mfopt.driver.transcript import entries_of, write_transcript
from mfopt.errors import MfoptError
from mfopt.store.records import Evaluation
from mfopt.store.store import Store

FREE_FAILURES = 100
"""How many designs may be rejected before any job at no cost. Later ones are charged, so that a study always ends."""
MOST_RECHECKED = 100
"""On resuming, the model is run again at so many of the evaluations that were recorded before."""
SAME_RESPONSE = 1e-4  # of its largest size in the study
MODEL_SECONDS = "model seconds"
"""The store's note: to within a factor of 2, the longest wall time of a successful run of the model, jobs excluded."""

Tickets = list[tuple[JobComponent, str]]


@dataclass(frozen=True)
class _Outcome:
    """Of one run of the model: responses, a failure, or jobs to wait for."""

    responses: Vectors = field(default_factory=dict)
    failure: str | None = None
    before_any_job: bool = False
    tickets: Tickets | None = None


class Evaluator:
    """Knows which evaluations are in flight. A model with no job component has none: it is evaluated at once."""

    def __init__(self, access: ModelAccess, store: Store, recorded: dict[int, Evaluation]) -> None:
        self._access, self._store, self._recorded = access, store, recorded
        systems = access.model.system_iter(include_self=True)
        self._jobs: list[Any] = [system for system in systems if isinstance(system, JobComponent)]
        self.slots = max(1, min((job.slots for job in self._jobs), default=1))
        self.in_flight: dict[int, tuple[Evaluation, Tickets]] = {}
        self._solver_state = SolverState(access.model, store)
        self._solver_state.load_outputs()
        self._sound = access.snapshot()
        self._noisy: set[str] = set()
        self.has_jobs, self.is_iterative = bool(self._jobs), not self._solver_state.is_empty

    @contextmanager
    def not_blocking(self) -> Iterator[None]:
        before = [job.blocking for job in self._jobs]
        try:
            for job in self._jobs:
                job.blocking = False
            yield
        finally:
            for job, blocking in zip(self._jobs, before, strict=True):
                job.blocking = blocking

    def advance(self, evaluation: Evaluation) -> Snapshot | None:
        """Run the model until it gives a result, fails or waits for jobs. Returns its state if there is a result."""
        start_time = time.monotonic()
        outcome = self._run(evaluation)
        if outcome.tickets is not None:
            self.in_flight[evaluation.id] = evaluation, outcome.tickets
            return None
        self.in_flight.pop(evaluation.id, None)
        if outcome.failure is None:
            result = replace(evaluation, state="done", responses=outcome.responses, reason=None)
            return self._store_result(result, time.monotonic() - start_time)
        free = outcome.before_any_job and self._may_be_free(evaluation)
        cost = 0.0 if free else evaluation.cost
        self._store.fail_evaluation(evaluation.id, outcome.failure, cost)
        self.record_again([replace(evaluation, state="failed", cost=cost, reason=outcome.failure)])
        return None

    def _store_result(self, result: Evaluation, seconds: float) -> Snapshot | None:
        """Store and record `result`, which the model has just given. Return its state, or None for a sentinel value."""
        with self._store.transaction():
            self._store.finish_evaluation(result.id, result.responses)
            changed = {evaluation.id: evaluation for evaluation in update_sentinel_failures(self._store)}
            failure = changed.pop(result.id, None)
            if failure is None:
                self._solver_state.save_outputs()
                if seconds > 2 * self._store.get(MODEL_SECONDS, 0.0):
                    self._store.put(MODEL_SECONDS, seconds)
        # A recorded case cannot be amended, but the table that reports read can.
        write_transcript(self._access.recorder_databases, entries_of(changed.values()))
        self._recorded.update(changed)
        if failure:
            self.record_again([failure])
            return None
        self._sound = self._access.snapshot()
        self._record(result)
        return self._sound

    def repeat_evaluation(self, evaluation: Evaluation) -> Vectors:
        """Run the model on a stored design, and return its responses; none if it fails or has to wait for a job."""
        return self._run(evaluation).responses

    def ready(self) -> list[Evaluation]:
        """The evaluations in flight whose jobs have all ended."""
        waiting = self.in_flight.values()
        return [evaluation for evaluation, tickets in waiting if all(job.poll(ticket) for job, ticket in tickets)]

    def record_again(self, ended: list[Evaluation]) -> None:
        """Give the recorders those that they lack."""
        done = [evaluation.id for evaluation in ended if evaluation.state == "done"]
        rechecked = {done[place] for place in np.linspace(0, len(done) - 1, min(len(done), MOST_RECHECKED), dtype=int)}
        with self._access.recording_in_bulk():
            for evaluation in ended:
                if self._recorded.get(evaluation.id) != evaluation:
                    if self._access.has_recorders:
                        self._show_as_recorded(evaluation, evaluation.id in rechecked)
                    self._record(evaluation)

    def _show_as_recorded(self, evaluation: Evaluation, recheck: bool) -> None:
        self._write_stored(evaluation)
        outputs = self._access.earlier_outputs()
        if recheck or not outputs:
            self.show(evaluation)
        self._access.write_outputs(outputs or {})

    def show(self, evaluation: Evaluation) -> None:
        """Put the model in the state of an ended evaluation, without paying for it again."""
        if self._jobs and evaluation.state == "done" and (responses := self._run(evaluation).responses):
            self._require_same_model(evaluation, responses)
        else:
            self._write_stored(evaluation)

    def _write_stored(self, evaluation: Evaluation) -> None:
        self._access.write_design(evaluation.design, evaluation.level)
        self._access.write_result(evaluation.responses)

    def _require_same_model(self, evaluation: Evaluation, responses: Vectors) -> None:
        """Code can change where no setting shows it. Noise is no change, and it does not repeat."""
        for name, now in responses.items():
            then = evaluation.responses[name]
            if name in self._noisy or np.allclose(now, then, rtol=SAME_RESPONSE, atol=0):
                continue
            sizes = [each.responses[name] for each in self._store.evaluations() if each.state == "done"]
            worst = np.abs(np.subtract(now, then)).argmax()
            if abs(now[worst] - then[worst]) <= SAME_RESPONSE * np.abs(sizes).max():
                continue
            for system in self._access.model.system_iter():
                if isinstance(system, RememberingComponent):
                    system.forget_results()
            if self._run(evaluation).responses.get(name) == now:
                raise MfoptError(
                    f"The model has changed: '{name}' of evaluation {evaluation.id} was {then[worst]:.6g}, and is "
                    f"now {now[worst]:.6g}. Put its code back as it was, or start a study in another folder."
                )
            self._noisy.add(name)

    def _may_be_free(self, evaluation: Evaluation) -> bool:
        # The baseline keeps its cost, since it is tried again on the next run.
        baseline = evaluation.design == self._store.get("baseline")
        free = sum(other.state == "failed" and other.cost == 0 for other in self._store.evaluations())
        return not baseline and free < FREE_FAILURES

    def _record(self, evaluation: Evaluation) -> None:
        self._access.record_case(evaluation.reason if evaluation.state == "failed" else None)
        write_transcript(self._access.recorder_databases, entries_of([evaluation]))
        self._recorded[evaluation.id] = evaluation

    def _run(self, evaluation: Evaluation) -> _Outcome:
        # Solvers start from the outputs they find, which must not be a failure's NaN.
        self._access.restore(self._sound)
        self._access.write_design(evaluation.design, evaluation.level)
        runs = [job.iter_count for job in self._jobs]
        for job in self._jobs:
            job.waiting_for = []
        try:
            with convert_system_exit(om.AnalysisError):
                self._access.run_model()
        except JobPending:
            return _Outcome(tickets=[(job, ticket) for job in self._jobs for ticket in job.waiting_for])
        except om.AnalysisError as error:
            # OpenMDAO counts a component's run even if it raises.
            reached = sum(job.iter_count > before for job, before in zip(self._jobs, runs, strict=True))
            unreached = bool(self._jobs) and reached == int(isinstance(error, Rejected))
            return _Outcome(failure=own_message(error) or "AnalysisError", before_any_job=unreached)
        except MfoptError as error:
            error.args = (own_message(error),)
            raise
        responses = self._access.read_responses()
        for name, values in responses.items():
            if not np.isfinite(values).all():
                return _Outcome(failure=f"'{name}' is not finite")
        return _Outcome(responses)
