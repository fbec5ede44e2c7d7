"""A model of some responses: which trials it uses, on which scales, and when it is refitted."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mfopt.search.problem import Problem
from mfopt.search.process import Data, Prediction, Process
from mfopt.search.scales import Scales, candidate_scales

_MOST_FITTED, _MOST_CONDITIONED = 200, 800
_REFIT_GROWTH = 1.08


@dataclass(frozen=True)
class Columns:
    """What is known of k processes' responses beside their data."""

    names: list[str]
    """Keys of their fits."""
    pivots: np.ndarray
    """The values (k,) that matter most: an objective's least, a constraint's limit. NaN forbids warping."""
    typical: np.ndarray | float = 0.0
    """A guess at their spreads, (k, 1, 1)."""


class Responses:
    """Predicts warped values from `data` whose points are (1, n, d). Of many trials it favours those near `focus`.

    `fits` keeps hyperparameters and scales from one proposal to the next, as JSON data.
    """

    def __init__(self, problem: Problem, data: Data, columns: Columns, focus: np.ndarray, fits: dict[str, Any]) -> None:
        self._levels, self._bends, self._columns = len(problem.costs), problem.bends, columns
        counts = np.bincount(data.levels[data.known], minlength=self._levels)
        earlier = [fits.get(name) for name in columns.names]
        if any(fit is None or np.any(counts > _REFIT_GROWTH * np.array(fit["counts"])) for fit in earlier):
            found = self._fit(_thinned(data.rows(data.known), focus, _MOST_FITTED), earlier)
            for name, fit in zip(columns.names, found, strict=True):
                fits[name] = fit | {"counts": counts.tolist()}
        self._scales = Scales.of([fits[name]["scale"] for name in columns.names], self._bends)
        data = self._scales.data(_thinned(data, focus, _MOST_CONDITIONED))
        self._process = Process(data, self._levels, columns.typical * ~self._scales.warped)
        self._process.condition(np.array([fits[name]["raw"] for name in columns.names]))
        self.spread, self.noise = self._process.spread, self._process.noise

    def predict(self, points: np.ndarray, hints: np.ndarray, level: int, probe: int | None = None) -> Prediction:
        return self._process.predict(self._scales.points(points), self._scales.hints(hints), level, probe)

    def warp(self, values: np.ndarray, curve: np.ufunc = np.arcsinh) -> np.ndarray:
        """Values (n, responses) as they are predicted, or with `np.sinh` the other way."""
        return self._scales.values(values.T[..., None], curve)[..., 0].T

    def _fit(self, data: Data, earlier: list[Any]) -> list[dict[str, Any]]:
        """Fit each response on the scales that may suit it, and keep the one on which it is most probable."""
        tried = [
            (owner, scale)
            for owner, pivot in enumerate(self._columns.pivots)
            for scale in candidate_scales(data.values[owner, :, 0], pivot, self._bends)
        ]
        owners, scales = np.array([owner for owner, _ in tried]), Scales.of([each for _, each in tried], self._bends)
        data = replace(data, values=data.values[owners], hints=data.hints[owners])
        typical = np.broadcast_to(self._columns.typical, (len(earlier), 1, 1))[owners] * ~scales.warped
        starts = [earlier[owner] and np.array(earlier[owner]["raw"]) for owner in owners]
        raw, density = Process(scales.data(data), self._levels, typical).fit(starts)
        # In many dimensions a warp can explain away any few values, so it has to win clearly.
        density += scales.log_slopes(data.values) - (1 + len(self._bends) / 2) * scales.warped.ravel()
        best = [int(np.argmax(np.where(owners == owner, density, -np.inf))) for owner in range(len(earlier))]
        return [{"raw": raw[each].tolist(), "scale": list(tried[each][1])} for each in best]


def _thinned(data: Data, focus: np.ndarray, most: int) -> Data:
    """At most about `most` trials, shared among the levels: half nearest to `focus`, and half spread over the rest."""
    if len(data.levels) <= most:
        return data
    distances = np.linalg.norm(data.points[0] - focus, axis=1)
    groups = [(data.levels == level) & (data.known == known) for level in np.unique(data.levels) for known in (0, 1)]
    kept: list[int] = []
    for done, group in enumerate(sorted(groups, key=np.count_nonzero)):
        rows = np.flatnonzero(group)[np.argsort(distances[group], kind="stable")]
        share = min(len(rows), (most - len(kept)) // (len(groups) - done))
        kept += [*rows[: share // 2], *rows[np.linspace(share // 2, len(rows) - 1, share - share // 2).astype(int)]]
    return data.rows(np.sort(kept))
