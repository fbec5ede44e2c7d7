"""A user's OpenMDAO component or group as a function, with its inputs connected by name."""

from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from typing import Any

import numpy as np
import openmdao.api as om
from openmdao.core.system import System

from mfopt.cfd.usercode import explain
from mfopt.errors import MfoptError
from mfopt.geometry.settings import ROW_UNITS, VARIABLE_UNITS

Offers = dict[str, tuple[np.ndarray, str | None]]
"""By name, the baseline's value and the unit of what an input may be connected to."""


def design_offers(sizes: Mapping[str, int], surface: np.ndarray, blades: int) -> Offers:
    """Every parameter's offsets, of which one that does not vary has a single 0; `surface`; and `blade_count`."""
    offsets = {name: (np.zeros(sizes.get(name, 1)), VARIABLE_UNITS[name]) for name in (*ROW_UNITS, *sizes)}
    return offsets | {"surface": (surface, "m"), "blade_count": (np.array([float(blades)]), None)}


def as_system(code: Any, options: Mapping[str, Any]) -> System | None:
    """An instance as it is, or one made from a class. None for anything else."""
    if isinstance(code, type) and issubclass(code, System):
        try:
            return code(**options)
        except (Exception, SystemExit) as error:
            raise MfoptError(explain(error)) from None
    return code if isinstance(code, System) else None


class Submodel:
    """It runs in a problem of its own, so one instance serves every design, the baseline and the closing check."""

    def __init__(self, system: System, offers: Offers) -> None:
        self._system = system
        try:
            self._set_up({})
            inputs, outputs = self._declared("input"), self._declared("output")
            self.inputs = [name for name in inputs if name in offers and name not in outputs]
            """The names that are connected. Its other inputs keep their defaults."""
            _refuse_near_misses(inputs.keys() - outputs.keys() - offers.keys(), offers)
            if not self.inputs:
                raise MfoptError("none of its inputs is named after a design variable, surface or a quantity")
            # An input with no unit takes the number as it is.
            self._set_up({name: (offers[name][0], inputs[name]["units"] and offers[name][1]) for name in self.inputs})
            self._problem.final_setup()
        except MfoptError:
            raise
        except (Exception, SystemExit) as error:
            raise MfoptError(explain(error)) from None
        self.outputs = {name: (meta["units"], self._problem[name].size) for name, meta in outputs.items()}
        """The unit and the size of each."""

    def _set_up(self, connected: Offers) -> None:
        self._problem = om.Problem(reports=False)
        if connected:
            given = self._problem.model.add_subsystem("mfopt", om.IndepVarComp(), promotes=["*"])
            for name, (value, unit) in connected.items():
                given.add_output(name, value, units=unit)
        self._problem.model.add_subsystem("own", self._system, promotes=["*"])
        self._problem.setup()

    def _declared(self, kind: str) -> dict[str, dict[str, Any]]:
        found = self._system.get_io_metadata(kind, ["units"]).values()
        return {meta["prom_name"]: meta for meta in found if not meta["discrete"] and "." not in meta["prom_name"]}

    def run(self, values: Mapping[str, Any], units: Mapping[str, str | None] | None = None) -> dict[str, np.ndarray]:
        """Every output, flat, from the `values` of those inputs that vary. It is in `units` where both have one."""
        for name in self.inputs:
            if name in values:
                self._problem[name] = values[name]
        self._problem.run_model()
        return {
            name: self._problem.get_val(name, units=unit and (units or {}).get(name)).flatten()
            for name, (unit, _) in self.outputs.items()
        }

    def get_discrete_outputs(self) -> dict[str, Any]:
        """Return those of the latest `run`, by name."""
        outputs = self._system.get_io_metadata("output", ["units"]).values()
        return {meta["prom_name"]: self._problem[meta["prom_name"]] for meta in outputs if meta["discrete"]}

    def partials(self, outputs: list[str], inputs: list[str]) -> dict[tuple[str, str], np.ndarray]:
        """At the latest `run`, from the partials that the user has declared."""
        return self._problem.compute_totals(outputs, inputs)


def _refuse_near_misses(unconnected: Iterable[str], offers: Offers) -> None:
    """A mistyped input would keep its default, and give the same answer for every design."""
    for name in sorted(unconnected):
        if close := get_close_matches(name.lower(), offers, n=1, cutoff=0.85):
            raise MfoptError(f"its input '{name}' is connected to nothing; name it '{close[0]}', or less like that")
