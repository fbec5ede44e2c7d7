"""The closing check: finds the best design that keeps the baseline's characteristic, and checks its gain.

docs/closing-check.md states the rule.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import openmdao.api as om

from mfopt.cfd.runs import Runs
from mfopt.driver.driver import MultiFidelityDriver
from mfopt.store.records import Evaluation
from mfopt.study import verdict
from mfopt.study.case import Case
from mfopt.study.closing_gain import GainCheck
from mfopt.study.closing_runs import ClosingRuns, NoVerdictError, Solved, is_inexpensive
from mfopt.study.closing_steps import describe_failed_steps, describe_step_losses
from mfopt.study.closing_sweep import (
    DEFAULT_SWEEP_FIDELITY,
    CharacteristicSweep,
    add_default_sweep_fidelity,
    has_characteristic,
    select_sweep_fidelity,
)
from mfopt.study.responses import Responses
from mfopt.study.results import Results
from mfopt.study.status import CLOSING

SCREENED_PER_SWEEP = 10
"""How many designs may be screened for each of `fallback_designs`."""
MIN_RELATIVE_DISTANCE = 0.2
"""Of a design from a rejected one, over that one's distance from the baseline, where no run can screen it."""


@dataclass(frozen=True)
class _Candidate:
    """A design, and the check's findings on it as summary.json gives them."""

    evaluation: Evaluation
    solved: Solved
    findings: dict[str, Any]


def run_closing_check(
    case: Case,
    runs: Runs,
    responses: Responses,
    objects: Mapping[str, Any],
    driver: MultiFidelityDriver,
    results: Results,
    on_progress: Callable[[dict[str, Any]], None],
) -> None:
    """Check the best design of `driver`, and store the verdict. Runs that are already stored cost nothing.

    If only a next best design is confirmed, `results` publishes that as the best. `on_progress` is given the summary.
    """
    case = add_default_sweep_fidelity(case, runs)
    _ClosingCheck(case, runs, responses, driver, results, on_progress).run(objects)


class _ClosingCheck:
    def __init__(
        self,
        case: Case,
        study: Runs,
        responses: Responses,
        driver: MultiFidelityDriver,
        results: Results,
        on_progress: Callable[[dict[str, Any]], None],
    ) -> None:
        assert case.closing_check and driver.baseline and driver.best
        self._case, self._settings, self._study, self._responses = case, case.closing_check, study, responses
        self._driver, self._results, self._on_progress = driver, results, on_progress
        self._baseline, self._solved_baseline = driver.baseline, results.solved(driver.baseline)
        self._top_name = list(case.fidelities)[-1]
        self._is_inexpensive = is_inexpensive(case, study, self._top_name)
        self._sweep_fidelity = select_sweep_fidelity(case, study)
        self._sweep: CharacteristicSweep | None = None
        self._search_best = self._reported = self._create_candidate(driver.best)
        self._common: dict[str, Any] = {}
        """The findings that belong to no single design."""

    def _compute_gains(self, evaluation: Evaluation) -> list[float]:
        """Return the improvement over the baseline in each objective."""
        before, after = self._baseline.responses, evaluation.responses
        return [
            (after[aim.name][0] - before[aim.name][0]) * (1 if aim.maximize else -1)
            for aim in self._responses.goals.aims
        ]

    def _create_candidate(self, evaluation: Evaluation) -> _Candidate:
        findings = {"design": evaluation.id, "confirmed": False, "gain": self._compute_gains(evaluation)[0]}
        return _Candidate(
            evaluation,
            self._results.solved(evaluation),
            findings | {"characteristics": {}, "warnings": [], "unchecked": []},
        )

    def _create_gain_check(self, candidate: _Candidate) -> GainCheck:
        solved = {"baseline": self._solved_baseline, "best": candidate.solved}
        return GainCheck(self._case, self._responses, solved, candidate.findings, self._is_inexpensive)

    def _store_state(self, state: str, reason: str) -> None:
        self._study.store.put(CLOSING, {"state": state, "reason": reason} | self._reported.findings | self._common)
        self._on_progress(self._results.write_summary())

    def _store_progress(self) -> None:
        self._common |= self._runs.account()
        self._store_state("running", "the closing check has not finished")

    def _find_skip_reason(self) -> str | None:
        best = self._search_best
        if not self._driver.feasible(best.evaluation):
            return "no design meets every constraint"
        if best.evaluation.design == self._baseline.design:
            return "no design is better than the baseline"
        if names := self._create_gain_check(best).find_missing_quantities():
            return f"the solver gives no {' or '.join(names)} to place a design by"
        return None

    def _has_unswept_verdict(self, stored: Mapping[str, Any]) -> bool:
        """Return whether `stored` confirms this design from before the sweep existed, which would take new CFD."""
        if self._settings.sweep_fidelity or not self._sweep_fidelity or "characteristics" in stored:
            return False
        is_confirmed = stored.get("confirmed", False) and stored["design"] == self._search_best.evaluation.id
        return is_confirmed and not self._case.fidelities[self._sweep_fidelity].in_process

    def run(self, objects: Mapping[str, Any]) -> None:
        if reason := self._find_skip_reason():
            return self._store_state("skipped", reason)
        stored = self._study.store.get(CLOSING) or {}
        if self._has_unswept_verdict(stored):
            self._sweep_fidelity = None
            del self._search_best.findings["characteristics"]
        self._runs = ClosingRuns(self._case, self._study, objects, self._sweep_fidelity, self._store_progress)
        if stored.get("state") == "failed":
            self._runs.forget_failures()
        self._store_progress()
        try:
            is_confirmed, reason = self._check_designs()
        except (NoVerdictError, om.AnalysisError) as error:
            return self._store_state("failed", str(error))
        self._reported.findings["confirmed"] = is_confirmed
        if self._reported is not self._search_best:
            self._results.publish(self._driver, self._reported.evaluation)
        return self._store_state("done", reason)

    def _check_designs(self) -> tuple[bool, str]:
        """The sweep comes first, so that no run of an expensive solver goes to a design that it rejects."""
        best = self._search_best
        if self._sweep_fidelity:
            steps = self._settings.list_steps(self._is_inexpensive)
            try:
                self._sweep = CharacteristicSweep(
                    self._case, self._runs, self._sweep_fidelity, self._solved_baseline, steps
                )
            except NoVerdictError as error:
                if self._sweep_fidelity != DEFAULT_SWEEP_FIDELITY:
                    raise
                self._sweep_fidelity = None  # The user's solver may cover machines that the embedded one does not.
                best.findings["unchecked"].append(f"the characteristic, since {error}")
        if not (faults := self._sweep_candidate(best)):
            return self._check_gain(best)
        rejected = [self._describe_rejection(best, "; ".join(faults))]
        reasons = [f"the best design does not keep the baseline's characteristic: {rejected[0]['reason']}"]
        for candidate in self._iterate_fallbacks():
            try:
                is_confirmed, reason = self._check_fallback(candidate)
            except (NoVerdictError, om.AnalysisError) as error:
                raise NoVerdictError(
                    f"{reasons[0]}. With design {candidate.evaluation.id} as the best, {error}"
                ) from None
            if is_confirmed:
                self._reported, self._common["rejected"] = candidate, rejected
                return True, f"{reason}. This is design {candidate.evaluation.id}, since the search's best was rejected"
            rejected.append(self._describe_rejection(candidate, reason))
            if "finer" in candidate.findings and not self._is_inexpensive:
                break
        self._common["rejected"] = rejected[1:]
        if self._is_inexpensive:  # The user may allow those losses, and needs to know whether the gain then holds.
            with suppress(NoVerdictError, om.AnalysisError):
                is_confirmed, reason = self._check_gain(best)
                reasons += [] if is_confirmed else [reason]
        return False, "; ".join(reasons)

    def _check_fallback(self, candidate: _Candidate) -> tuple[bool, str]:
        try:
            faults = self._sweep_candidate(candidate)
        except NoVerdictError as error:
            return False, str(error)
        return (False, "; ".join(faults)) if faults else self._check_gain(candidate)

    @staticmethod
    def _describe_rejection(candidate: _Candidate, reason: str) -> dict[str, Any]:
        return {"design": candidate.evaluation.id, "gain": candidate.findings["gain"], "reason": reason}

    def _sweep_candidate(self, candidate: _Candidate) -> list[str]:
        """Return the limits that `candidate` exceeds along the characteristic."""
        if self._sweep is None:
            return []
        result = self._sweep.sweep_design(candidate.solved)
        candidate.findings.update(
            characteristics=result.characteristics, warnings=result.warnings, unchecked=result.unchecked
        )
        return result.faults

    def _check_gain(self, candidate: _Candidate) -> tuple[bool, str]:
        findings, limits = candidate.findings, self._settings.loss_limits
        is_confirmed, reason = self._create_gain_check(candidate).run(self._runs, self._driver.feasible(self._baseline))
        faults, speedlines = [] if is_confirmed else [reason], findings.get("speedlines", {})
        failed_steps = describe_failed_steps(speedlines)
        if self._sweep_fidelity != self._top_name:
            faults += describe_step_losses(speedlines, limits["efficiency"], not has_characteristic(self._case))
            if failed_steps and not faults and limits["range"] < 1:
                raise NoVerdictError(failed_steps[0])
        findings["warnings"] += failed_steps
        if faults:
            return False, "; ".join(faults)
        if self._sweep_fidelity:
            reason += f"; swept on '{self._sweep_fidelity}', it keeps the baseline's characteristic"
        if has_characteristic(self._case) and self._sweep_fidelity != self._top_name:
            extent = self._settings.list_steps(self._is_inexpensive)[-1] * self._settings.step if speedlines else 0
            note = f"choke flow, range, and efficiency over {100 * extent:g}% of the flow from the operating points"
            findings["unchecked"].append(f"on '{self._top_name}', {note}")
        return True, reason + (f". Not checked: {'; '.join(findings['unchecked'])}" if findings["unchecked"] else "")

    def _list_next_best(self) -> list[Evaluation]:
        """Return the other feasible designs at the top fidelity that improve on the baseline, best first."""
        best, aim = self._search_best.evaluation, self._responses.goals.aims[0]
        noise = verdict.noise(aim.quantity, self._baseline.responses[aim.name][0])

        def is_improvement(evaluation: Evaluation) -> bool:
            gain, *other_gains = self._compute_gains(evaluation)
            return not self._driver.feasible(self._baseline) or (gain > noise and min(other_gains, default=0) >= 0)

        evaluations = [
            evaluation
            for evaluation in self._study.store.evaluations()
            if evaluation.level == best.level
            and evaluation.id != best.id
            and self._driver.feasible(evaluation)
            and is_improvement(evaluation)
        ]
        return sorted(evaluations, key=lambda evaluation: -self._compute_gains(evaluation)[0])

    def _compute_distance(self, first: Evaluation, second: Evaluation) -> float:
        """Return the distance between two designs, with each variable in units of its range."""
        differences = [
            np.subtract(first.design[name], second.design[name]) / np.ptp(variable.range)
            for name, variable in self._case.variables.items()
        ]
        return float(np.linalg.norm(np.concatenate(differences)))

    def _iterate_fallbacks(self) -> Iterator[_Candidate]:
        """Yield the next best designs that may be worth a sweep. The caller has rejected each one before the next."""
        assert self._sweep is not None
        max_sweeps, rejected = self._settings.fallback_designs, [self._search_best.evaluation]
        queue = self._list_next_best()
        screened_out = self._common["screened_out"] = []
        while queue and len(rejected) <= max_sweeps and len(screened_out) < SCREENED_PER_SWEEP * max_sweeps:
            evaluation = queue.pop(0)
            if self._sweep.can_screen:
                # The following designs fill the other slots, and their runs are stored until their turn.
                batch = [evaluation, *queue[: self._runs.slots - 1]]
                if not self._sweep.screen_designs([self._results.solved(member) for member in batch])[0]:
                    screened_out.append(evaluation.id)
                    continue
            elif any(
                self._compute_distance(evaluation, other)
                < MIN_RELATIVE_DISTANCE * self._compute_distance(other, self._baseline)
                for other in rejected
            ):
                continue
            yield self._create_candidate(evaluation)
            rejected.append(evaluation)
