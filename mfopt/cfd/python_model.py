"""Calls the function or OpenMDAO component of a Python fidelity, and converts what it gives to a result."""

from collections.abc import Mapping
from inspect import isroutine
from typing import Any

import numpy as np

from mfopt.cfd.external.quantities import convert_quantity
from mfopt.cfd.result import CONVERGED, Result
from mfopt.cfd.usercode import explain
from mfopt.errors import MfoptError
from mfopt.flow.quantities import UNITS
from mfopt.flow.settings import CONTROLS

POINT_UNITS = {
    **{"rpm": "rpm", "omega": "rad/s", "cp": "J/kg/K", "gamma": None, "gas_constant": "J/kg/K", "viscosity": "Pa*s"},
    **{"total_pressure": "Pa", "total_temperature": "K", "swirl": "deg", "target": None, "density": "kg/m**3"},
}


class PythonModel:
    """`code` is a function, or an OpenMDAO system or its class. `options` are its keyword arguments."""

    def __init__(self, code: Any, options: Mapping[str, Any]) -> None:
        self._code, self._options = code, options
        self._submodel: Any = None

    def evaluate(self, design: Mapping[str, np.ndarray], surface: np.ndarray, point: dict[str, Any]) -> Result:
        """Return the quantities in SI units, not yet validated. An exception or `sys.exit` gives a crash."""
        try:
            outputs = self._call_code(design, surface, point)
        except MfoptError as error:
            return Result(failure=str(error))
        except (Exception, SystemExit) as error:
            return Result(failure=explain(error), is_crash=True)
        if not isinstance(outputs, Mapping):
            return Result(failure=f"it returned {type(outputs).__name__}, not a dict of quantities")
        quantities: dict[str, float] = {}
        # The flag comes first, since a run that did not converge need not have numbers.
        for label in sorted(outputs, key=lambda label: str(label).lower() != CONVERGED):
            if (name := str(label).lower()) in (*UNITS, CONVERGED) and quantities.get(CONVERGED, 1):
                try:
                    quantities[name] = convert_quantity(name, outputs[label])
                except ValueError as error:
                    return Result(failure=str(error))
        return Result(quantities)

    def _call_code(self, design: Mapping[str, np.ndarray], surface: np.ndarray, point: dict[str, Any]) -> Any:
        if isroutine(self._code):
            return self._code(dict(design), point, **self._options)
        from mfopt.cfd.submodel import Submodel, as_system, design_offers  # OpenMDAO is slow to import.

        if self._submodel is None:
            if (system := as_system(self._code, self._options)) is None:
                return self._code(dict(design), point, **self._options)
            offers = design_offers({name: len(offsets) for name, offsets in design.items()}, surface, point["blades"])
            units = {name: unit for name, unit in POINT_UNITS.items() if name in point}
            units |= {name: UNITS[name] for name in CONTROLS}
            self._submodel = Submodel(system, offers | {name: (np.ones(1), unit) for name, unit in units.items()})
        if unheld := [name for name in CONTROLS if name in self._submodel.inputs and name not in point]:
            raise MfoptError(f"its input {unheld[0]} has no value at this operating point; use target")
        inputs = point | {"blades": 0, "blade_count": point["blades"], "surface": surface, **design}
        return self._submodel.run(inputs, UNITS) | self._submodel.get_discrete_outputs()
