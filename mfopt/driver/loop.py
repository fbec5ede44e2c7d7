"""The asynchronous loop: collect what has ended, fill the free slots, retrain, wait."""

import time
from collections.abc import Callable

from mfopt.driver.evaluator import Evaluator
from mfopt.driver.false_start import FalseStart, failed_baseline, failed_first_designs, is_false_start
from mfopt.driver.internals import Snapshot
from mfopt.driver.layout import Layout
from mfopt.driver.learning import FITS, Learning
from mfopt.driver.sentinel_failures import update_sentinel_failures
from mfopt.search.search import Search
from mfopt.store.records import Evaluation
from mfopt.store.store import Store

_SHORTEST_WAIT, _LONGEST_WAIT = 0.02, 1.0


class Loop:
    """The store is the only record: the search is given the whole history before each decision."""

    def __init__(
        self, store: Store, layout: Layout, search: Search, evaluator: Evaluator, on_progress: Callable[[], None]
    ) -> None:
        self._store, self._layout, self._search, self._evaluator = store, layout, search, evaluator
        self._on_progress = on_progress
        self._start = store.get("baseline")
        self.evaluations: list[Evaluation] = []
        self.best_state: Snapshot | None = None
        """The model's state at the best evaluation, if that was made in this run."""
        search.fits = store.get(FITS, {})
        search.sampled = store.get("sampled", 0)
        self._reload()

    @property
    def best(self) -> Evaluation | None:
        trial = self._search.best
        return None if trial is None else self.evaluations[self._search.trials.index(trial)]

    @property
    def pareto(self) -> list[Evaluation]:
        return [self.evaluations[self._search.trials.index(trial)] for trial in self._search.pareto]

    @property
    def baseline(self) -> Evaluation | None:
        top = self._search.problem.top
        return next((e for e in self.evaluations if (e.design, e.level, e.state) == (self._start, top, "done")), None)

    def run(self, learning: Learning) -> None:
        self._store.put("stopped_by", None)
        learning.resume_retraining()
        self._resume()
        evaluator = self._evaluator
        while True:
            # Retraining waits until the slots are full. With one slot it comes first, so the next design gains.
            if evaluator.slots == 1:
                learning.retrain_if_due(self.evaluations)
            ran_out = not self._fill_slots()
            if ran_out and not evaluator.in_flight:
                learning.finish()
                self._store.put("stopped_by", self._search.stopped_by)
                return
            must_wait = ran_out or len(evaluator.in_flight) >= evaluator.slots
            if evaluator.slots > 1 and (must_wait or not evaluator.in_flight):
                learning.retrain_if_due(self.evaluations)
            self._collect(must_wait)

    def _collect(self, wait: bool) -> None:
        """Take in the evaluations whose jobs have ended; with `wait`, until one of them frees its slot."""
        flying = len(self._evaluator.in_flight)
        began = reported = time.monotonic()
        while True:
            for evaluation in self._evaluator.ready():
                self._advance(evaluation)
            if not wait or len(self._evaluator.in_flight) < flying:
                return
            # Short jobs are noticed at once, and long ones are polled once a second.
            time.sleep(min(_LONGEST_WAIT, _SHORTEST_WAIT + 0.02 * (time.monotonic() - began)))
            if time.monotonic() - reported >= _LONGEST_WAIT:
                reported = time.monotonic()
                self._on_progress()

    def _resume(self) -> None:
        with self._store.transaction():
            update_sentinel_failures(self._store)  # Earlier versions stored sentinel values as results.
        if is_false_start(self._store, self._search.problem.budget):
            self._store.reopen_paid_failures(self._start)
        self._reload()
        self._evaluator.record_again([evaluation for evaluation in self.evaluations if evaluation.state != "pending"])
        for evaluation in self.evaluations:
            if evaluation.state == "pending":
                self._advance(evaluation)

    def _fill_slots(self) -> bool:
        """Submit a design for each free slot. False if there is none to submit for now."""
        if failures := self._failed_first_designs():
            if self._evaluator.in_flight:
                return False
            raise FalseStart(
                f"The first {len(failures)} designs after the initial one all failed; the last with: "
                f"{failures[-1].reason}\nRunning again retries them.",
                failures,
            )
        for _ in range(self._evaluator.slots - len(self._evaluator.in_flight)):
            trial = self._search.ask()
            if trial is None:
                return False
            with self._store.transaction():  # The next fit starts from this one, so a kill must not part the two.
                evaluation = self._store.add_evaluation(self._layout.design(trial.design), trial.level, trial.cost)
                if self._search.sample_only:
                    self._store.put("sampled", self._search.sampled)
                else:
                    self._store.put(FITS, self._search.fits)
            self._advance(evaluation)
        return True

    def _advance(self, evaluation: Evaluation) -> None:
        state = self._evaluator.advance(evaluation)
        self._reload()
        if (best := self.best) and best.id == evaluation.id:
            self.best_state = state
        self._on_progress()
        if failures := failed_baseline(self.evaluations, self._start):
            raise FalseStart(f"The initial design failed at level {failures[0].level}: {failures[0].reason}", failures)

    def _reload(self) -> None:
        before = self.best if self.evaluations else None
        earlier, self.evaluations = self.evaluations, self._store.evaluations()
        # The search has one more trial after it was asked.
        known = {id(each): trial for each, trial in zip(earlier, self._search.trials, strict=False)}
        self._search.trials = [known.get(id(each)) or self._layout.trial(each) for each in self.evaluations]
        if self.best != before:
            self.best_state = None

    def _failed_first_designs(self) -> list[Evaluation]:
        return failed_first_designs(self.evaluations, self._start, self._search.problem.budget)
