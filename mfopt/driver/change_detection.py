"""Refuses to resume a study whose model no longer gives the stored results."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import Any

import numpy as np

from mfopt.driver.evaluator import MODEL_SECONDS, MOST_RECHECKED, SAME_RESPONSE, Evaluator
from mfopt.driver.fingerprints import is_same_description
from mfopt.driver.internals import ModelAccess
from mfopt.driver.signature import CODE, INPUT, Signature, compute_signature
from mfopt.errors import MfoptError
from mfopt.store.records import Evaluation
from mfopt.store.store import Store

SIGNATURE = "model signature"
"""The store's note. None marks a value that changes while the model runs, which is state and not a setting."""
_MAX_RUN_SECONDS, _MAX_TOTAL_SECONDS = 10.0, 60.0
"""A slower model is not run again. A quicker one is, for about the total."""
_RELATIVE_TOLERANCE = 1e-7


class ChangeDetector:
    """Compares the model's signature with the stored one, except for the names that match a pattern in `ignored`."""

    def __init__(self, access: ModelAccess, store: Store, evaluator: Evaluator, ignored: Sequence[str]) -> None:
        self._access, self._store, self._evaluator, self._ignored = access, store, evaluator, ignored
        self._step_count = 0

    def require_same_model(self) -> None:
        """Raise MfoptError if the signature has changed, unless the model is quick and reproduces its results."""
        stored, current = self._store.get(SIGNATURE, {}), compute_signature(self._access)
        done = [evaluation for evaluation in self._store.evaluations() if evaluation.state == "done"]
        changes = [
            (name, kind)
            for name, kind in _find_changes(stored, current)
            if not any(fnmatchcase(name, pattern) or name == pattern for pattern in self._ignored)
        ]
        if done and changes and (consequence := self._check_results(done, {kind for _, kind in changes})):
            name, kind = min(changes, key=lambda change: (change[1] != INPUT, change[1] == CODE))
            names = list(dict.fromkeys(name for name, _ in changes))
            raise MfoptError(
                f"The model has changed since the study in {self._store.folder or 'memory'} was last run: "
                f"{_format_change(name, kind, stored[name][kind], current[name][kind])}, and {consequence}. "
                f"Undo the change or use another store. If it does not affect the results, set ignore_changes={names}."
            )
        for name, descriptions in stored.items():
            current.setdefault(name, {}).update({kind: None for kind, value in descriptions.items() if value is None})
        self._store.put(SIGNATURE, current)

    def count_step(self) -> None:
        """Call `exclude_state` after steps 1, 2, 4, ..., so that a killed process has done so too."""
        self._step_count += 1
        if self._step_count.bit_count() == 1:
            self.exclude_state()

    def exclude_state(self) -> None:
        """Exclude from later comparisons the values that have appeared or changed while the model ran."""
        stored, current = self._store.get(SIGNATURE), compute_signature(self._access)
        added = [(name, kind) for name in current for kind in current[name] if kind not in stored.get(name, {})]
        if changes := added + _find_changes(stored, current):
            for name, kind in changes:
                stored.setdefault(name, {})[kind] = None
            self._store.put(SIGNATURE, stored)

    def _check_results(self, done: list[Evaluation], kinds: set[str]) -> str | None:
        """Return why the results in `done` may not hold after changes of these `kinds`, or None if they do."""
        seconds = self._store.get(MODEL_SECONDS, 0.0)
        # A job component could return its stored result for the changed input.
        if seconds > _MAX_RUN_SECONDS or (INPUT in kinds and self._evaluator.has_jobs):
            return "its evaluations are too expensive to repeat as a check"
        levels = sorted({evaluation.level for evaluation in done}, reverse=True)
        count = max(2, int(min(MOST_RECHECKED, _MAX_TOTAL_SECONDS / max(seconds, 1e-9)) / len(levels)))
        tolerance = SAME_RESPONSE if self._evaluator.is_iterative else _RELATIVE_TOLERANCE
        scales = {name: np.median(np.abs([each.responses[name] for each in done]), 0) for name in done[0].responses}
        for level in levels:
            candidates = [evaluation for evaluation in done if evaluation.level == level]
            for index in np.linspace(len(candidates) - 1, 0, min(count, len(candidates)), dtype=int):
                evaluation = candidates[index]
                if not (responses := self._evaluator.repeat_evaluation(evaluation)):
                    return f"it no longer gives a result for evaluation {evaluation.id}"
                for name, values in responses.items():
                    expected = evaluation.responses[name]
                    if (differs := ~np.isclose(values, expected, tolerance, tolerance * scales[name])).any():
                        old, new = expected[differs.argmax()], values[differs.argmax()]
                        return f"'{name}' of evaluation {evaluation.id} was {old:.8g} and is now {new:.8g}"
        return None


def _find_changes(stored: Signature, current: Signature) -> list[tuple[str, str]]:
    """Return each name and kind that differs. One that only one side has comes with a change of code or connections."""
    return [
        (name, kind)
        for name, descriptions in current.items()
        for kind, description in descriptions.items()
        if (old := stored.get(name, {}).get(kind)) is not None and not is_same_description(old, description)
    ]


def _format_change(name: str, kind: str, old: Any, new: Any) -> str:
    if kind in (CODE, "connections", "expressions"):
        return f"'{name}' has different {'code' if kind == CODE else kind}"
    if isinstance(old, dict) or isinstance(new, dict):
        return f"the {kind} '{name}' has different values"
    return f"the {kind} '{name}' was {old!r} and is now {new!r}"
