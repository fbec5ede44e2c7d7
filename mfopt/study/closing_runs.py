"""The closing check's runs. They have their own store, so that no proxy learns them and no budget counts them."""

import math
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from mfopt.cfd.conditions import Conditions
from mfopt.cfd.external.settings import Manual
from mfopt.cfd.result import FIELD
from mfopt.cfd.runs import SLOW_FIDELITIES, BadGrid, Runs
from mfopt.store.records import Run
from mfopt.store.store import Store
from mfopt.study.case import Case
from mfopt.study.solving import FINER, open_runs
from mfopt.study.status import CLOSING_FOLDER

SPEEDLINE, CHARACTERISTIC = "speedline", "characteristic"
_POLL_SECONDS, _REPORT_SECONDS = 0.05, 1.0
Name = TypeVar("Name")


@dataclass(frozen=True)
class Solved:
    """A design as the study has it."""

    design: Mapping[str, list[float]]
    surface: np.ndarray
    runs: Mapping[str, Run]
    """At the top fidelity, by operating point."""


@dataclass(frozen=True)
class Request:
    """A design at one of the study's operating points, or at another setting of that point's outlet."""

    solved: Solved
    point: str
    fidelity: str = FINER
    """FINER, SPEEDLINE for the top fidelity, or CHARACTERISTIC for a lower one."""
    conditions: Conditions | None = None
    """In place of the point's."""
    also_needed: tuple[str, ...] = ()
    """Quantities that a run with `conditions` must give, beside those that the study needs."""
    start_key: str | None = None
    """The run of the check whose field is the initial solution; by default the study's run at `point`."""


class NoVerdictError(Exception):
    """A result that the check needs is missing."""


def is_inexpensive(case: Case, study: Runs, name: str) -> bool:
    """Return whether the check may spend tens of runs on the fidelity `name`."""
    fidelity = case.fidelities[name]
    return fidelity.solver == "embedded" or (fidelity.in_process and name not in study.store.get(SLOW_FIDELITIES, []))


def compute_pressure_gradient(conditions: Conditions, quantities: Mapping[str, float]) -> float:
    """Return the fall in back pressure for each unit of relative change in flow [Pa]."""
    inlet = float(np.mean(conditions.total_pressure))
    outlet = inlet * quantities.get("pressure_ratio", 1) ** (-1 if conditions.row.kind == "turbine" else 1)
    # Flow goes as the root of the drop from total pressure, not as the back pressure itself.
    return 2 * max(abs(inlet - conditions.target), abs(outlet - conditions.target))


def shift_conditions(conditions: Conditions, quantities: Mapping[str, float], change: float) -> Conditions:
    """Return `conditions` with about the fraction `change` more flow than in `quantities`, whatever the control."""
    target = conditions.target
    if not change:
        return conditions
    if conditions.control == "back_pressure":
        target -= np.clip(change * compute_pressure_gradient(conditions, quantities), -target / 2, target / 2)
    else:
        target *= 1 + change
    return replace(conditions, target=float(f"{target:.7g}"))


class ClosingRuns:
    """`on_wait` is called whenever a run starts or ends, and about once a second.

    `sweep_fidelity` names the case's fidelity that runs as CHARACTERISTIC, unless it is the top one.
    """

    def __init__(
        self,
        case: Case,
        study: Runs,
        objects: Mapping[str, Any],
        sweep_fidelity: str | None,
        on_wait: Callable[[], None],
    ) -> None:
        assert case.closing_check is not None and study.store.folder is not None
        self._case, self._study, self._on_wait = case, study, on_wait
        self.finer, top_name = case.closing_check.finer_than(case.top), list(case.fidelities)[-1]
        code = objects.get(top_name)
        fidelities = {SPEEDLINE: case.top, FINER: self.finer}
        codes = {SPEEDLINE: code, FINER: code if self.finer.solver == case.top.solver else None}
        if sweep_fidelity and sweep_fidelity != top_name:
            fidelities[CHARACTERISTIC] = case.fidelities[sweep_fidelity]
            codes[CHARACTERISTIC] = objects.get(sweep_fidelity)
        store = Store(study.store.folder / CLOSING_FOLDER)
        self._runs = open_runs(case.model_copy(update={"fidelities": fidelities}), store, codes)
        self._runs.needed, self._runs.launcher = dict(study.needed), study.launcher
        self._asked: dict[str, Run] = {}

    @property
    def slots(self) -> int:
        """How many jobs run at once."""
        return self._runs.launcher.slots

    def forget_failures(self) -> None:
        """So that they are tried again."""
        for run in self._runs.store.runs():
            if run.state == "failed":
                self._runs.forget(run.key)

    def _submit(self, request: Request) -> Run:
        point, fidelity, solved = request.point, request.fidelity, request.solved
        if conditions := request.conditions:
            point = f"{point}, {conditions.control} {conditions.target:.7g}"
            self._runs.points[point] = conditions
            self._runs.needed[point] = list(dict.fromkeys([*self._runs.needed[request.point], *request.also_needed]))
        start = self._study.folder(solved.runs[request.point].key) / FIELD
        if request.start_key:
            start = self._runs.folder(request.start_key) / FIELD
        try:
            return self._runs.poll(self._runs.submit(solved.surface, fidelity, point, solved.design, start))
        except BadGrid as error:
            return Run("", fidelity, point, "failed", {}, str(error), 0.0, 0)

    def solve(self, requests: Mapping[Name, Request]) -> dict[Name, Run]:
        """Keep the launcher's slots full until all have ended. Jobs that the user runs are all offered at once."""
        by_hand = all(
            isinstance(self._runs.fidelities[request.fidelity].solver, Manual) for request in requests.values()
        )
        slots = math.inf if by_hand else self.slots
        queue, runs, reported = list(requests), dict[Name, Run](), -math.inf
        while True:
            before = dict(runs)
            runs |= {name: self._runs.poll(run.key) for name, run in runs.items() if run.state == "pending"}
            while queue and sum(run.state == "pending" for run in runs.values()) < slots:
                name = queue.pop(0)
                runs[name] = self._submit(requests[name])
            self._asked |= {run.key: run for run in runs.values() if run.key}
            if runs != before or time.monotonic() - reported >= _REPORT_SECONDS:
                reported = time.monotonic()
                self._on_wait()
            if not any(run.state == "pending" for run in runs.values()):
                return runs
            time.sleep(_POLL_SECONDS)

    def account(self) -> dict[str, Any]:
        """What the runs so far have taken. `cost` is in the budget's unit."""
        top, ended = self._case.top, [run for run in self._asked.values() if run.state != "pending"]
        dearer = math.prod(self.finer.cells) / math.prod(top.cells)
        costs = {SPEEDLINE: 1.0, FINER: self.finer.cost / top.nominal_cost if self.finer.cost else dearer}
        if lower := self._runs.fidelities.get(CHARACTERISTIC):
            costs[CHARACTERISTIC] = lower.nominal_cost / top.nominal_cost
        jobs = [key for key, run in self._asked.items() if not self._runs.fidelities[run.fidelity].in_process]
        return {
            "runs": len(ended),
            "running": len(self._asked) - len(ended),
            "cost": round(sum(costs[run.fidelity] for run in ended) / len(self._study.points), 3),
            "cpu_seconds": round(sum(run.cpu_seconds for run in ended), 2),
            "jobs": [Path(CLOSING_FOLDER, "jobs", key).as_posix() for key in jobs],
        }
