"""When learning components are retrained, and their predictions as the search's prior."""

import logging
from functools import partial

from mfopt.driver.exits import convert_system_exit
from mfopt.driver.layout import Layout
from mfopt.driver.protocols import LearningComponent
from mfopt.search.search import Search
from mfopt.store.records import Evaluation
from mfopt.store.store import Store

logger = logging.getLogger(__name__)

FITS = "search models"
"""The store's note of the search's hyperparameters."""
_STARTED = "started retraining"
"""The store's note during a retraining: the `results` and cost `spent`, and the `prior` digest before it."""

_GROWTH = 1.2
_RESULTS_BETWEEN = 3
_FIRST_RESULTS = 6


class Learning:
    """Retrains once the initial cheap designs have ended, and then when the results or their cost have grown enough."""

    def __init__(self, learners: list[LearningComponent], layout: Layout, search: Search, store: Store) -> None:
        self._learners, self._layout, self._search, self._store = learners, layout, search, store
        store.put("retrainings", store.get("retrainings", 0))
        self._renew_prior()

    def retrain_if_due(self, evaluations: list[Evaluation]) -> None:
        ended = [evaluation for evaluation in evaluations if evaluation.state != "pending"]
        results = sum(evaluation.state == "done" for evaluation in ended)
        spent = sum(evaluation.cost for evaluation in ended)
        due = self._store.get("next retraining", {"results": 0, "spent": 0.0})
        initial_in = len(ended) >= max(_FIRST_RESULTS, self._search.initial_count + len(self._search.problem.costs))
        grown = spent >= due["spent"] or results >= _GROWTH * due["results"]
        searching = not (self._search.stopped_by or self._search.sample_only or self._search.spent)
        if not (self._learners and searching and initial_in and results >= due["results"] and grown):
            return
        self._store.put(_STARTED, {"results": results, "spent": spent, "prior": self._search.prior_digest})
        self._retrain_learners(results, spent, has_learned=False)

    def resume_retraining(self) -> None:
        """Complete a retraining that was interrupted. A learner that had saved its model by then finds nothing new."""
        if started := self._store.get(_STARTED):
            self._retrain_learners(started["results"], started["spent"], started["prior"] != self._search.prior_digest)

    def _retrain_learners(self, result_count: int, spent: float, has_learned: bool) -> None:
        outcomes = [_retrain(learner) for learner in self._learners]
        if has_learned := has_learned or any(outcomes):
            self._search.fits.clear()  # The prior has to earn its weight afresh.
        # Declining costs nothing, so a learner that wants more results is soon asked again.
        declined = not has_learned and all(outcome is False for outcome in outcomes)
        next_spent = spent if declined else _GROWTH * spent
        with self._store.transaction():
            self._store.put("retrainings", self._store.get("retrainings") + has_learned)
            self._store.put(FITS, self._search.fits)
            self._store.put("next retraining", {"results": result_count + _RESULTS_BETWEEN, "spent": next_spent})
            self._store.put(_STARTED, None)
        if has_learned:
            self._renew_prior()

    def finish(self) -> None:
        """Let the learners take in the last results, for use after the study. The search gains nothing by it."""
        for learner in self._learners:
            _retrain(learner)

    def _renew_prior(self) -> None:
        if self._learners and not (self._search.sample_only or self._search.spent):
            self._search.set_prior(partial(self._layout.predictions, self._learners))


def _retrain(learner: LearningComponent) -> bool | None:
    """Whether it learned anything, or None if it broke."""
    try:
        with convert_system_exit(RuntimeError):
            return bool(learner.retrain())
    except OSError:
        raise  # A full disk is no fault of the learner, and stops the study.
    except Exception:
        logger.warning("Retraining failed, and the study goes on without it.", exc_info=True)
        return None
