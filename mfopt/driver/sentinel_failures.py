"""Stores an evaluation as failed while one of its responses is a sentinel value among those of the study."""

from dataclasses import replace

import numpy as np

from mfopt.search.sentinel_rows import find_sentinel_entries
from mfopt.store.records import Evaluation
from mfopt.store.store import Store

SENTINEL_RESPONSES = "sentinel responses"
"""The store's note: the responses of each such evaluation, by its id, since later results can reverse the verdict."""
_REASON = "a sentinel value for a failed run"


def update_sentinel_failures(store: Store) -> list[Evaluation]:
    """Judge all results in `store` again, and return the evaluations whose state has changed. Needs a transaction."""
    rejected = store.get(SENTINEL_RESPONSES, {})
    results = [
        (evaluation, evaluation.responses or rejected[str(evaluation.id)])
        for evaluation in store.evaluations()
        if evaluation.state == "done" or (str(evaluation.id) in rejected and _REASON in (evaluation.reason or ""))
    ]
    if not results:
        return []
    names = [name for name, values in results[0][1].items() for _ in values]
    table = np.array([[value for name in results[0][1] for value in responses[name]] for _, responses in results])
    changed = []
    for (evaluation, responses), values, mask in zip(results, table, find_sentinel_entries(table), strict=True):
        if evaluation.state == "done" and mask.any():
            reason = f"'{names[mask.argmax()]}' is {values[mask.argmax()]:g}, {_REASON}"
            rejected[str(evaluation.id)] = responses
            store.fail_evaluation(evaluation.id, reason)
            changed.append(replace(evaluation, state="failed", responses={}, reason=reason))
        elif evaluation.state == "failed" and not mask.any():
            del rejected[str(evaluation.id)]
            store.finish_evaluation(evaluation.id, responses)
            changed.append(replace(evaluation, state="done", responses=responses, reason=None))
    if changed:
        store.put(SENTINEL_RESPONSES, rejected)
    return changed
