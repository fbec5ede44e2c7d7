"""Design variables to a blade's surface."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import openmdao.api as om
import torch

from mfopt.geometry.blade import Blade
from mfopt.geometry.settings import VARIABLE_UNITS
from mfopt.geometry.validity import fault
from mfopt.threads import one_thread


def difference_step(variable: str) -> float:
    """For finite differences of a pump's design; far above the rounding of its dimensions."""
    return 2e-5 if VARIABLE_UNITS[variable] == "m" else 1e-2


class BladeComponent(om.ExplicitComponent):
    """An input for each varied parameter, with its offsets from hub to casing; the output `surface`.

    `blades` only counts in whether the passage is open.
    `mfopt.geometry.surface.triangulate` makes a mesh of the output. An invalid blade raises `om.AnalysisError`.
    """

    def initialize(self) -> None:
        self.options.declare("blade", types=Blade, recordable=False, desc="The baseline.")
        self.options.declare("points", types=dict, desc="For each varied parameter, its number of offsets.")
        self.options.declare("smooth", None, types=list, allow_none=True, desc="Those to keep smooth; all by default.")

    def get_smooth_variables(self) -> list[str]:
        """Return the parameters whose offsets `MultiFidelityDriver` keeps smooth along the span."""
        return list(self.options["points"] if self.options["smooth"] is None else self.options["smooth"])

    def setup(self) -> None:
        for name, count in self.options["points"].items():
            self.add_input(name, np.zeros(count), units=VARIABLE_UNITS[name], desc="Offsets from the baseline")
        self.add_output(
            "surface", self.options["blade"].points({}).numpy(), units="m", desc="x, y, z round each section"
        )

    def setup_partials(self) -> None:
        if self.options["points"] and self.options["blade"].differentiable:
            self.declare_partials("surface", "*")
        elif smooth := [name for name in self.options["points"] if name != "blades"]:
            for name in smooth:
                self.declare_partials("surface", name, method="fd", form="central", step=difference_step(name))

    def _offsets(self, inputs: Mapping[str, np.ndarray]) -> dict[str, torch.Tensor]:
        return {name: torch.tensor(inputs[name]) for name in self.options["points"]}

    @one_thread()
    def compute(self, inputs: Any, outputs: Any) -> None:
        blade, offsets = self.options["blade"], self._offsets(inputs)
        if reason := fault(blade, offsets):
            raise om.AnalysisError(f"invalid blade: {reason}", msginfo=self.msginfo)
        outputs["surface"] = blade.points(offsets).numpy()

    @one_thread()
    def compute_partials(self, inputs: Any, partials: Any) -> None:
        if not self.options["blade"].differentiable:
            return
        for name, jacobian in torch.func.jacfwd(self.options["blade"].points)(self._offsets(inputs)).items():
            partials["surface", name] = jacobian.flatten(0, -2).numpy()
