"""The Sobol designs of a shipped row, with their CFD runs. The last 60 are the test blades, and tune nothing."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch

from benchmarks.shared import CACHE, cached_runs, run_designs, shipped, sobol_designs
from mfopt.cfd.result import FIELD, SURFACE
from mfopt.flow.field import FlowField
from mfopt.proxy.proxy import Proxy
from mfopt.proxy.sample import Sample
from mfopt.store.records import Run

TRAINING, TESTS = range(130), range(130, 190)
COARSE, FINE = 0, 1


@dataclass
class Row:
    name: str

    def __post_init__(self) -> None:
        self.case = shipped(self.name)
        self.runs, self.designs = cached_runs(self.case, self.name), sobol_designs(self.case, TESTS.stop)
        self.conditions, self.merit = self.runs.points["design"], self.case.aim.quantity
        self._found: dict[tuple[int, int], Run] = {}

    @cached_property
    def vectors(self) -> torch.Tensor:
        """The design variables, in the unit cube."""
        vectors = torch.stack([torch.cat(list(design.values())) for design in self.designs])
        return (vectors - vectors.amin(0)) / (vectors.amax(0) - vectors.amin(0))

    def run(self, blade: int, level: int = FINE) -> Run:
        if (blade, level) not in self._found:
            (self._found[blade, level],) = run_designs(
                self.runs, [self.designs[blade]], list(self.case.fidelities)[level]
            )
        return self._found[blade, level]

    def values(self, quantity: str, blades: Sequence[int], level: int = FINE) -> np.ndarray:
        return np.array([self.run(each, level).quantities[quantity] for each in blades])

    def surface(self, blade: int) -> np.ndarray:
        return np.load(self.runs.folder(self.run(blade).key) / SURFACE)

    def field(self, blade: int, level: int = FINE) -> FlowField:
        return FlowField.load(self.runs.folder(self.run(blade, level).key) / FIELD)

    def samples(self, proxy: Proxy, blades: Sequence[int], level: int = FINE) -> list[Sample]:
        return [
            proxy.sample(f"{each}/{level}", self.surface(each), self.conditions, level, self.field(each, level))
            for each in blades
        ]

    @cached_property
    def half_ranges(self) -> np.ndarray:
        """Of each variable in the training fields: what scales it to [-1, 1]."""
        states = (self.field(each).state.reshape(-1, 5) for each in TRAINING)
        return np.ptp([[state.min(0), state.max(0)] for state in states], axis=(0, 1)) / 2

    def remembered(self, name: str, measure: Callable[["Row"], dict]) -> dict:
        """A measurement is kept as a file, so the benchmark resumes. Delete the file to take it again."""
        path = CACHE / "proxy" / f"{self.name} {name}.json"
        if not path.exists():
            path.parent.mkdir(exist_ok=True)
            path.write_text(json.dumps(measure(self)))
        return json.loads(path.read_text())


def rmse(found: np.ndarray, truth: np.ndarray) -> float:
    return float(np.sqrt(np.mean((np.asarray(found) - truth) ** 2)))
