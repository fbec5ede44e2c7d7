"""Is a design's gain more than grid error and a move along the speedline?"""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from mfopt.cfd.conditions import Conditions
from mfopt.cfd.external.settings import External
from mfopt.flow.settings import Liquid
from mfopt.store.records import Run
from mfopt.study import verdict
from mfopt.study.case import Case
from mfopt.study.closing_runs import SPEEDLINE, ClosingRuns, NoVerdictError, Request, Solved, shift_conditions
from mfopt.study.model import bounds_of
from mfopt.study.responses import Flow, Responses
from mfopt.study.status import describe_gain

BOTH = ("baseline", "best")


class GainCheck:
    """Checks the gain of `solved["best"]` over `solved["baseline"]`, and adds what it finds to `findings`.

    `findings` has the `gain` at the top fidelity. `is_inexpensive` says whether runs of that fidelity are.
    """

    def __init__(
        self,
        case: Case,
        responses: Responses,
        solved: Mapping[str, Solved],
        findings: dict[str, Any],
        is_inexpensive: bool,
    ) -> None:
        assert case.closing_check is not None
        self._case, self._settings, self._responses = case, case.closing_check, responses
        self._solved, self._block, self._cheap = solved, findings, is_inexpensive
        self._aim = responses.goals.aims[0]
        self._sign = 1 if self._aim.maximize else -1
        self._swept = [point for point in case.operating_points if responses.needed(point, self._aim.sources)]
        rotor_pressure = "head" if isinstance(case.fluid, Liquid) and not case.pump else "pressure_ratio"
        pressure = rotor_pressure if case.machine.rpm else "back_pressure"
        # Matching the objective itself would leave no gain, by definition.
        self._places = [name for name in ("mass_flow", pressure) if name != self._aim.quantity]

    def find_missing_quantities(self) -> list[str]:
        """Return the quantities that could locate a design on its speedline, if the solver gives none of them."""
        return [] if all(self._places_at(point) for point in self._swept) else self._places

    def _places_at(self, point: str) -> list[str]:
        """The quantities that can tell a place on the speedline, of those that the solver gave there."""
        return [name for name in self._places if all(name in self._flow(which)[point] for which in BOTH)]

    def run(self, runs: ClosingRuns, is_baseline_feasible: bool) -> tuple[bool, str]:
        """Return whether the gain holds, and why. With a slow solver, a failure on the finer grid ends the check."""
        self._runs, gain = runs, self._block["gain"]
        baseline_objective = self._sign * self._merit("baseline", self._flow("baseline"))

        def describe(amount: float) -> str:
            return describe_gain(self._aim.quantity, amount, baseline_objective)

        least = verdict.noise(self._aim.quantity, baseline_objective)
        claims_gain = gain > least or is_baseline_feasible
        finer, faults = self._on_finer_grid()
        left = gain - self._block["grid_error"]
        if claims_gain and gain <= least:
            faults.append(f"the gain of {describe(gain)} is within a solver's noise")
        elif claims_gain and left <= least:
            finer_gain = describe(self._block["finer"]["gain"])
            faults.append(
                f"the gain may be grid error: it goes from {describe(gain)} to {finer_gain} on the finer grid"
            )
        if not claims_gain and not faults:
            return True, "the best design meets the constraints on the finer grid too; it has no gain over the baseline"
        if self._cheap or not faults:
            moved = self._along_speedlines(finer)
            self._block |= {"matched_gain": gain - moved, "least_gain": left - moved}
            if claims_gain and least < left <= least + moved:
                faults.append(
                    f"the gain may be a move along the speedline: of {describe(gain)}, the baseline gains "
                    f"{describe(moved)} by moving to where the best design runs, and grid error takes "
                    f"{describe(gain - left)}"
                )
        if faults:
            return False, "; ".join(faults)
        return True, f"{describe(self._block['least_gain'])} is left after grid error and the move along the speedline"

    def _flow(self, which: str) -> Flow:
        return {point: run.quantities for point, run in self._solved[which].runs.items()}

    def _merit(self, which: str, flow: Flow) -> float:
        values = self._responses.values(self._solved[which].design, flow)
        merit = self._sign * sum(weight * values[name].item() for name, weight in self._aim.sources.items())
        if not math.isfinite(merit):
            raise NoVerdictError(f"the {which} design's objective is not finite in a run of the check")
        return merit

    def _on_finer_grid(self) -> tuple[dict[str, Flow], list[str]]:
        """Both designs' flows there, and what is wrong."""
        points, top, finer = self._case.operating_points, self._case.top, self._runs.finer
        runs = self._runs.solve({(each, at): Request(self._solved[each], at) for at in points for each in BOTH})
        for (which, point), run in runs.items():
            if run.state == "failed":
                raise NoVerdictError(f"the {which} design has no result at '{point}' on the finer grid: {run.reason}")
        flows: dict[str, Flow] = {each: {at: runs[each, at].quantities for at in points} for each in BOTH}
        merits = {which: self._merit(which, flows[which]) for which in BOTH}
        gain = merits["best"] - merits["baseline"]
        refinement = (math.prod(finer.cells) / math.prod(top.cells)) ** (1 / 3)
        constraints = self._constraints(flows)
        found = {which: {"objective": self._sign * merits[which], "points": flows[which]} for which in BOTH}
        self._block["finer"] = {"cells": finer.cells, "gain": gain, "constraints": constraints} | found
        self._block["grid_error"] = verdict.grid_error(self._block["gain"], gain, refinement)

        faults = [
            f"{name} is past its limit on the finer grid" for name, each in constraints.items() if not each["met"]
        ]
        if all(flows[which] == self._flow(which) for which in BOTH):
            faults.append(
                "the solver gave the very same numbers on the finer grid, so it does not use that grid; "
                "name a finer set-up under closing_check.finer"
            )
        return flows, faults

    def _constraints(self, flows: Mapping[str, Flow]) -> dict[str, Any]:
        goals = self._responses.goals
        baseline, best = (self._responses.values(self._solved[which].design, flows[which]) for which in BOTH)
        values, found = goals.evaluate(best, baseline), {}
        for limit in goals.limits:
            reference, value, (lower, upper) = baseline[limit.source], values[limit.name], bounds_of(limit, goals)
            scale = verdict.tolerance_scale(limit.quantity, goals.sources[limit.source], reference)
            slack = self._settings.tolerance * scale / (abs(reference) if limit.basis == "change" else 1)
            slack = np.minimum(slack, verdict.compute_max_tolerance(limit.lower, limit.upper, limit.basis != "value"))
            met = (lower is None or all(value >= lower - slack)) and (upper is None or all(value <= upper + slack))
            found[limit.name] = {"value": np.squeeze(value).tolist(), "min": limit.lower, "max": limit.upper}
            found[limit.name] |= {"tolerance": np.squeeze(slack).tolist(), "met": met}
        return found

    def _compute_step_conditions(
        self, conditions: Conditions, quantities: Mapping[str, float], step: int
    ) -> Conditions:
        top = self._case.top
        # A step in mass flow could pass choke. The user's solver is only given the control that it knows.
        if (
            step
            and conditions.control == "mass_flow"
            and "throttle" in quantities
            and not isinstance(top.solver, External)
        ):
            conditions = replace(conditions, control="throttle", target=quantities["throttle"] / top.setting)
        elif step and conditions.control == "back_pressure" and conditions.row.density and top.solver == "embedded":
            conditions = replace(conditions, control="mass_flow", target=quantities["mass_flow"] / top.setting)
        return shift_conditions(conditions, quantities, step * self._settings.step)

    def _along_speedlines(self, finer: Mapping[str, Flow]) -> float:
        """What the baseline gains by moving to the best design's place, at every point that counts in the objective."""
        points, point_conditions = self._swept, self._case.conditions()
        conditions = {
            (point, which, step): self._compute_step_conditions(point_conditions[point], self._flow(which)[point], step)
            for point in points
            for which in BOTH
            for step in self._settings.list_steps(self._cheap)
        }
        swept = self._runs.solve(
            {
                (point, which, step): Request(self._solved[which], point, SPEEDLINE, held, (*self._places_at(point),))
                for (point, which, step), held in conditions.items()
                if step
            }
        )
        lines: dict[str, dict[str, dict[int, Run]]] = {point: {which: {} for which in BOTH} for point in points}
        shown = self._block["speedlines"] = {point: {which: [] for which in BOTH} for point in points}
        for (point, which, step), held in conditions.items():
            run = lines[point][which][step] = swept[point, which, step] if step else self._solved[which].runs[point]
            outcome = {"quantities": run.quantities} if run.state == "done" else {"reason": run.reason}
            shown[point][which].append({"step": step, "control": held.control, "target": held.target} | outcome)
        return sum(self._gain_by_moving(point, lines[point]["baseline"], finer) for point in points)

    def _gain_by_moving(self, point: str, runs: Mapping[int, Run], finer: Mapping[str, Flow]) -> float:
        line = {step: run.quantities for step, run in runs.items() if run.state == "done"}
        if len(line) < 2:
            raise NoVerdictError(f"the baseline has no result beside '{point}' on its speedline: {runs[1].reason}")
        best = self._flow("best")[point]
        name = verdict.place_quantity([*line.values()], [*line].index(0), self._places_at(point))
        if len({each[name] for each in line.values()}) < 2:
            raise NoVerdictError(f"the solver's {name} does not change along the speedline at '{point}'")
        self._block["speedlines"][point]["matched_by"] = name
        # The best design's place may differ between the grids, and the less favourable one counts.
        before, after = (finer[which][point].get(name) for which in BOTH)
        targets = [best[name], *([line[0][name] * after / before] if before and after else [])]
        merits = [self._merit("baseline", {**self._flow("baseline"), point: each}) for each in line.values()]
        places = [each[name] for each in line.values()]
        return max(verdict.gain_by_moving([*line], places, merits, target) for target in targets)
