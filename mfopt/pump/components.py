"""The loss model, and the test of a falling head curve, as OpenMDAO components."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import openmdao.api as om

from mfopt.cfd.validation import find_head_errors
from mfopt.geometry.settings import PUMP_UNITS
from mfopt.pump.performance import Duty, performance
from mfopt.pump.settings import Pump
from mfopt.pump.shape import Shape

OUTPUTS = {"head": "m", "power": "W", "efficiency": None, "npsh": "m"}


class PumpComponent(om.ExplicitComponent):
    """One stage's `head`, shaft `power`, `efficiency` and required `npsh` at each entry of `flow`.

    Its other inputs are the dimensions themselves, not offsets, and start at the values of `pump`.
    """

    def initialize(self) -> None:
        self.options.declare("pump", types=Pump, recordable=False, desc="The inputs' first values, and all else.")
        self.options.declare("flows", (1.0,), desc="The first value of `flow`, as fractions of the design flow.")
        self.options.declare("density", 998.2, lower=0, desc="Of the liquid [kg/m3].")
        self.options.declare("viscosity", 1.0e-3, lower=0, desc="Dynamic [Pa s].")

    def setup(self) -> None:
        pump, flows = self.options["pump"], np.atleast_1d(self.options["flows"])
        for name, units in PUMP_UNITS.items():
            self.add_input(name, float(getattr(pump, name)), units=units)
        self.add_input("flow", flows * pump.flow, units="m**3/s", desc="Delivered")
        for name, units in OUTPUTS.items():
            self.add_output(name, shape=flows.shape, units=units)
        self.declare_partials("*", "*", method="cs")

    def compute(self, inputs: Any, outputs: Any) -> None:
        pump = self.options["pump"]
        shape = replace(Shape.of(pump), **{name: inputs[name] for name in PUMP_UNITS})
        duty = replace(Duty.of(pump, self.options["density"], self.options["viscosity"]), flow=inputs["flow"])
        with np.errstate(all="ignore"):
            found = performance(shape, duty)
        if not np.isfinite(found["efficiency"]).all():
            raise om.AnalysisError("the blades touch, or a dimension or a flow is not above 0", msginfo=self.msginfo)
        for message in find_head_errors({"head": found["head"].real.min()}):
            raise om.AnalysisError(message, msginfo=self.msginfo)
        for name in OUTPUTS:
            outputs[name] = found[name]


def _check_points(_: str, points: Sequence[str]) -> None:
    if len(points) < 2 or len(set(points)) < len(points):
        raise ValueError("points must name two or more operating points, each once, in rising flow")


class HeadCurve(om.ExplicitComponent):
    """Reads `<point>:head`, and gives `fall`: the drop of head from each point to the next."""

    def initialize(self) -> None:
        self.options.declare("points", types=(list, tuple), check_valid=_check_points, desc="Names, in rising flow.")

    def setup(self) -> None:
        self._heads = [f"{point}:head" for point in self.options["points"]]
        self._differences = -np.diff(np.eye(len(self._heads)), axis=0)
        self.add_output("fall", shape=len(self._differences), units="m")
        for name, column in zip(self._heads, self._differences.T, strict=True):
            self.add_input(name, np.nan, units="m")
            self.declare_partials("fall", name, val=column[:, None])

    def compute(self, inputs: Any, outputs: Any) -> None:
        heads = np.concatenate([inputs[name] for name in self._heads])
        if unread := [name for name, head in zip(self._heads, heads, strict=True) if np.isnan(head)]:
            raise om.AnalysisError(f"nothing gives {unread[0]}; is that the name of an operating point?")
        outputs["fall"] = self._differences @ heads
