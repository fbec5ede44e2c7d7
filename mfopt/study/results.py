"""Keep a running study's best designs on disk, so that one that is stopped has still given them."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from mfopt.cfd.runs import Runs
from mfopt.driver.driver import MultiFidelityDriver
from mfopt.files import write_text
from mfopt.geometry.blade import Blade, offsets_of
from mfopt.geometry.validity import fault
from mfopt.store.records import Evaluation
from mfopt.study.baselines import as_baseline
from mfopt.study.case import Case
from mfopt.study.casefile import write_settings
from mfopt.study.closing_runs import Solved
from mfopt.study.folder import BEST, SUMMARY
from mfopt.study.responses import Responses
from mfopt.study.status import JOBS, RESULTS, summarize


class Results:
    """Writes the store's notes of the results, best/case.yaml and summary.json."""

    def __init__(self, case: Case, blade: Blade, runs: Runs, responses: Responses, folder: Path) -> None:
        self._case, self._blade, self._runs, self._responses = case, blade, runs, responses
        self._store, self._folder = runs.store, folder
        self._published: list[Evaluation] = []

    def _keys(self, evaluation: Evaluation) -> dict[str, str]:
        """Of its run at each operating point. An invalid blade has none."""
        offsets, fidelity = offsets_of(evaluation.design), list(self._case.fidelities)[evaluation.level]
        if fault(self._blade, offsets):
            return {}
        surface, design = self._blade.points(offsets).numpy(), evaluation.design
        return {point: self._runs.key(surface, fidelity, point, design) for point in self._case.operating_points}

    def solved(self, evaluation: Evaluation) -> Solved:
        """An evaluation that is done, with its runs."""
        keys = self._store.get(JOBS)[str(evaluation.id)]
        runs = {point: self._runs.poll(keys[point]) for point in self._case.operating_points}
        return Solved(evaluation.design, self._blade.points(offsets_of(evaluation.design)).numpy(), runs)

    def _describe(self, evaluation: Evaluation) -> dict[str, Any]:
        goals, responses, runs = self._responses.goals, evaluation.responses, self.solved(evaluation).runs
        flow = {point: run.quantities for point, run in runs.items()}
        described: dict[str, Any] = {
            "id": evaluation.id,
            "design": evaluation.design,
            "objective": responses["objective"][0],
            "quantities": next(iter(flow.values())),
            "constraints": {
                limit.name: {
                    "value": np.squeeze(responses[limit.name]).tolist(),
                    "min": limit.lower,
                    "max": limit.upper,
                }
                for limit in goals.limits
            },
            "jobs": [] if self._case.top.in_process else [f"jobs/{run.key}" for run in runs.values()],
        }
        if len(goals.aims) > 1:
            described["objectives"] = [responses[aim.name][0] for aim in goals.aims]
        if goals.measured:
            values = self._responses.values(evaluation.design, flow)
            described["measures"] = {name: np.squeeze(values[name]).tolist() for name in goals.measured}
        return described | ({"points": flow} if len(flow) > 1 else {})

    def publish(self, driver: MultiFidelityDriver, best: Evaluation | None = None) -> None:
        """Write whatever has changed. `best` replaces the driver's best evaluation."""
        known = self._store.get(JOBS, {})
        if new := {str(each.id): self._keys(each) for each in self._store.evaluations() if str(each.id) not in known}:
            self._store.put(JOBS, known | new)
        baseline, best, several = driver.baseline, best or driver.best, len(self._case.aims) > 1
        if baseline is None or best is None:
            return
        front = driver.pareto if several else []
        if [baseline, best, *front] == self._published:
            return
        self._published = [baseline, best, *front]
        (self._folder / BEST).parent.mkdir(exist_ok=True)
        changes = {**as_baseline(self._blade, best.design), "name": f"{self._case.name[:90]}-best"}
        write_settings(self._case.model_copy(update=changes), self._folder / BEST)
        described = [self._describe(each) | {"feasible": driver.feasible(each)} for each in self._published]
        results: dict[str, Any] = {"baseline": described[0], "best": described[1]}
        self._store.put(RESULTS, results | ({"pareto": described[2:]} if several else {}))
        self.write_summary()

    def write_summary(self) -> dict[str, Any]:
        """And return it."""
        summary = summarize(self._store)
        write_text(self._folder / SUMMARY, json.dumps(summary, indent=2) + "\n")
        return summary
