"""Early failures that point to a fault of the set-up, and stop a run before it burns the budget."""

from mfopt.errors import MfoptError
from mfopt.store.records import Evaluation
from mfopt.store.store import Store

Design = dict[str, list[float]]

_FIRST_FAILURES, _FIRST_DEAR_FAILURES = 6, 3


class FalseStart(MfoptError):
    """The baseline failed, or all the first designs did."""

    def __init__(self, message: str, failures: list[Evaluation]) -> None:
        super().__init__(message)
        self.failures = failures


def failed_baseline(evaluations: list[Evaluation], baseline: Design) -> list[Evaluation]:
    """At any level."""
    return [each for each in evaluations if each.design == baseline and each.state == "failed"]


def failed_first_designs(evaluations: list[Evaluation], baseline: Design, budget: float) -> list[Evaluation]:
    """The failures that cost something, if they are many or dear and only the baseline has ever succeeded."""
    others = [each for each in evaluations if each.design != baseline]
    failures = [each for each in others if each.state == "failed" and each.cost > 0]
    dear = sum(each.cost for each in failures) >= budget / 3
    enough = len(failures) >= (_FIRST_DEAR_FAILURES if dear else _FIRST_FAILURES)
    return failures if enough and not any(each.state == "done" for each in others) else []


def is_false_start(store: Store, budget: float) -> bool:
    """Whether the stored study stands at either. The driver's next run then tries its failures again."""
    evaluations, baseline = store.evaluations(), store.get("baseline")
    return bool(failed_baseline(evaluations, baseline) or failed_first_designs(evaluations, baseline, budget))
