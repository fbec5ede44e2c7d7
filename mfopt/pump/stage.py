"""A pump stage as a study's runs see it: CFD of the impeller, and the loss model for all that lies outside."""

import json
import math
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from mfopt.cfd.conditions import Conditions
from mfopt.cfd.result import Result
from mfopt.cfd.source_files import SolverCode
from mfopt.cfd.variants import Design, Variants
from mfopt.files import write_text
from mfopt.geometry.settings import Machine, Variable
from mfopt.pump.outline import impeller_row
from mfopt.pump.performance import Duty, ImpellerFlow, leakage, performance
from mfopt.pump.settings import Pump
from mfopt.pump.shape import Shape

DESIGN = "pump.json"
"""In a job's folder: the design's `pump` block."""
LOSS_MODEL_REVISION = 1
"""Raise it with any change to the loss model's results. They complete those of CFD, so raise that revision too."""


class StageVariants(Variants):
    """An operating point's mass flow is the one delivered. It is also the solver of a `loss_model` fidelity."""

    def __init__(self, pump: Pump, machine: Machine, variables: Mapping[Any, Variable] | None = None) -> None:
        super().__init__(machine, variables)
        self.pump = pump

    @property
    def inputs(self) -> Iterable[str]:
        return self.variables

    def machine(self, design: Design) -> Machine:
        return impeller_row(self.pump.moved(design))

    def identity(self, design: Design) -> list[Any]:
        return [self.pump.moved(design).model_dump()]

    def _duty(self, conditions: Conditions) -> Duty:
        row, pump = conditions.row, self.pump
        assert row.density
        return Duty(
            conditions.target / row.density, row.omega, row.density, conditions.viscosity, pump.flow, pump.stages
        )

    def in_passage(self, design: Design, conditions: Conditions) -> Conditions:
        """The impeller also passes what leaks back to its eye."""
        duty = self._duty(conditions)
        leak = float(leakage(Shape.of(self.pump, design), duty))
        return replace(conditions, target=conditions.target + duty.density * leak)

    def complete(self, design: Design, conditions: Conditions, found: dict[str, Any]) -> dict[str, Any]:
        through = ImpellerFlow(np.asarray(found["euler_head"]), np.asarray(found["impeller_head"]))
        return performance(Shape.of(self.pump, design), self._duty(conditions), through)

    def note(self, folder: Path, design: Design) -> None:
        write_text(folder / DESIGN, self.pump.moved(design).model_dump_json(indent=1))

    def recall(self, folder: Path) -> Design:
        noted = json.loads((folder / DESIGN).read_text(encoding="utf-8"))
        return {name: [noted[name] - getattr(self.pump, name)] for name in self.variables}

    def read_code(self) -> SolverCode:
        return SolverCode(LOSS_MODEL_REVISION)

    def solve(self, design: Design, surface: np.ndarray, conditions: Conditions) -> Result:
        """By the loss model alone."""
        with np.errstate(all="ignore"):
            found = performance(Shape.of(self.pump, design), self._duty(conditions))
        if not math.isfinite(found["efficiency"]):
            return Result(failure="the loss model has no result: the blades close the passage")
        return Result({name: float(value) for name, value in found.items()})
