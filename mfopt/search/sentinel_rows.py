"""Which results of a search hold a sentinel value, such as 1e20, in place of a response."""

import numpy as np

from mfopt.search.problem import Trial
from mfopt.sentinels import MIN_SENTINEL, find_sentinels


def find_sentinel_entries(responses: np.ndarray) -> np.ndarray:
    """Return a mask of the sentinels in `responses` (n, m), each judged within its column. NaN is not masked."""
    mask = np.zeros(responses.shape, dtype=bool)
    for column in np.flatnonzero((np.abs(responses) >= MIN_SENTINEL).any(axis=0)):
        mask[:, column] = find_sentinels(responses[:, column])
    return mask & ~np.isnan(responses)


def update_sentinel_trials(trials: list[Trial]) -> None:
    """Fail each of `trials` that has a sentinel among all their results, and restore each that no longer has one."""
    results = [
        (trial, responses)
        for trial in trials
        if (responses := trial.responses if trial.state == "done" else trial.rejected_responses) is not None
    ]
    if not results:
        return
    mask = find_sentinel_entries(np.array([responses for _, responses in results], dtype=float))
    for (trial, responses), row in zip(results, mask, strict=True):
        has_sentinel = row.any()
        trial.state = "failed" if has_sentinel else "done"
        trial.responses, trial.rejected_responses = (None, responses) if has_sentinel else (responses, None)
