"""A blade's surface to its quantities, through CFD jobs."""

import math
import time
from typing import Any

import numpy as np
import openmdao.api as om

from mfopt.cfd.runs import BadGrid, Runs
from mfopt.components.quantities import variables
from mfopt.driver.protocols import JobPending, Rejected
from mfopt.errors import MfoptError
from mfopt.geometry.settings import VARIABLE_UNITS
from mfopt.threads import one_thread

POLL_SECONDS = 0.05


class CfdComponent(om.ExplicitComponent):
    """Inputs `surface` and `level` (0 is the cheapest fidelity; the top by default); outputs `point:quantity`.

    `blades` is an input too if it varies, and so is every variable of a pump, or if a fidelity is Python.
    It runs a job for each operating point, or returns what is stored. A failed job raises `om.AnalysisError`.
    It is a `mfopt.driver.protocols.JobComponent`.
    """

    def initialize(self) -> None:
        self.options.declare("runs", types=Runs, recordable=False, desc="Where the jobs run and are kept.")
        self.options.declare("surface", types=np.ndarray, recordable=False, desc="The input's initial value.")
        self.blocking = True
        self.waiting_for: list[str] = []

    @property
    def slots(self) -> int:
        """Designs to keep in flight, so that their jobs fill the launcher's slots."""
        runs = self.options["runs"]
        return math.ceil(runs.launcher.slots / len(runs.points))

    def setup(self) -> None:
        runs = self.options["runs"]
        self.add_input("surface", self.options["surface"], units="m", desc="x, y, z round each section")
        self.add_input("level", len(runs.fidelities) - 1.0, desc="Index of the fidelity")
        in_process = any(fidelity.in_process for fidelity in runs.fidelities.values())
        self._varied = [name for name in runs.variables if in_process or name in runs.variants.inputs]
        for name in self._varied:
            self.add_input(name, np.zeros(runs.variables[name].points), units=VARIABLE_UNITS[name])
        for name, units in variables(runs.points):
            self.add_output(name, units=units)

    def poll(self, ticket: str) -> bool:
        """Whether that job has ended."""
        return self.options["runs"].poll(ticket).state != "pending"

    @one_thread()
    def compute(self, inputs: Any, outputs: Any) -> None:
        runs: Runs = self.options["runs"]
        names, level = list(runs.fidelities), inputs["level"].item()
        if level not in range(len(names)):
            raise MfoptError(f"level is {level:g}, but must be the index of one of the fidelities {names}.")
        design = {name: inputs[name] for name in self._varied}
        keys: list[str] = []
        try:
            for point in runs.points:
                keys.append(runs.submit(inputs["surface"], names[int(level)], point, design, concurrent_keys=keys))
        except BadGrid as error:
            raise Rejected(str(error), msginfo=self.msginfo) from None
        while waiting_for := [key for key in keys if not self.poll(key)]:
            if not self.blocking:
                self.waiting_for = waiting_for
                raise JobPending
            time.sleep(POLL_SECONDS)

        ended = {run.point: run for run in map(runs.poll, keys)}
        for run in ended.values():
            if run.state == "failed":
                job = "" if runs.fidelities[run.fidelity].in_process else f", jobs/{run.key}"
                raise om.AnalysisError(f"{run.reason} ({run.point}{job})", msginfo=self.msginfo)
        for name, _ in variables(runs.points):
            point, quantity = name.split(":")
            outputs[name] = ended[point].quantities.get(quantity, np.nan)
