"""The user's OpenMDAO component as a `mfopt.components.measures.Measure`."""

from collections.abc import Iterable, Mapping
from contextlib import suppress

import numpy as np
import openmdao.api as om
from openmdao.core.system import System

from mfopt.cfd.conditions import Conditions
from mfopt.cfd.submodel import Offers, Submodel, design_offers
from mfopt.cfd.usercode import explain
from mfopt.components.measures import Values
from mfopt.components.quantities import variables
from mfopt.geometry.blade import Blade, offsets_of

REMEMBERED = 256
"""Results kept, since the driver runs the model again each time that a design's jobs have ended."""


class OwnMeasure:
    """Its outputs are `label:output`, for those of `wanted` that the system has. See docs/own-code.md."""

    def __init__(
        self,
        label: str,
        system: System,
        wanted: Iterable[str],
        blade: Blade,
        sizes: Mapping[str, int],
        points: Mapping[str, Conditions],
    ) -> None:
        self._label, self._blade = label, blade
        flow: Offers = {name: (np.ones(1), unit) for name, unit in variables(points)}
        offers = flow | design_offers(sizes, blade.points({}).numpy(), blade.machine.blades)
        first = f"{next(iter(points))}:"
        aliases = {short: name for name in flow if (short := name.removeprefix(first)) not in offers}
        self.model = Submodel(system, offers | {short: flow[name] for short, name in aliases.items()})

        sources = {name: (aliases | {"blade_count": "blades"}).get(name, name) for name in self.model.inputs}
        self._sources = {name: source for name, source in sources.items() if source in {*flow, *sizes, "surface"}}
        self.inputs = {source: offers[source] for source in self._sources.values()}
        self.flow_inputs = [name for name in self.inputs if name in flow]
        """The `point:quantity` that it reads."""
        self._wanted = {f"{label}:{name}": name for name in wanted if name in self.model.outputs}
        self.outputs = {name: self.model.outputs[own] for name, own in self._wanted.items()}
        self.screens = not self.flow_inputs and not getattr(system, "slow", False)
        self._remembered: dict[bytes, dict[str, np.ndarray]] = {}

    def _given(self, inputs: Values) -> dict[str, np.ndarray]:
        given = {
            name: np.asarray(inputs[source] if source in inputs else self.inputs[source][0], float)
            for name, source in self._sources.items()
        }
        if "blade_count" in given:
            given["blade_count"] = given["blade_count"] + self._blade.machine.blades
        return given

    def _run(self, given: Values) -> dict[str, np.ndarray]:
        try:
            found = self.model.run(given)
        except (Exception, SystemExit) as error:
            raise om.AnalysisError(f"component '{self._label}' raised {explain(error)}") from None
        return {name: found[own] for name, own in self._wanted.items()}

    def values(self, inputs: Values) -> dict[str, np.ndarray]:
        given = self._given(inputs)
        key = b"".join(each.tobytes() for each in given.values())
        found = self._remembered.pop(key, None) or self._run(given)
        self._remembered = dict([*self._remembered.items()][-REMEMBERED:]) | {key: found}
        return found

    def forget_results(self) -> None:
        self._remembered.clear()

    def partials(self, inputs: Values) -> dict[tuple[str, str], np.ndarray]:
        self._run(self._given(inputs))
        own = self.model.partials(list(self._wanted.values()), list(self._sources))
        return {
            (name, source): sum(own[output, each] for each, its in self._sources.items() if its == source)  # type: ignore[misc]
            for name, output in self._wanted.items()
            for source in self.inputs
        }

    def batch(self, designs: Values) -> dict[str, np.ndarray]:
        columns, count = dict(designs), len(next(iter(designs.values())))
        if "surface" in self.inputs:
            columns["surface"] = self._blade.points(offsets_of(designs)).numpy()
        found = {name: np.full((count, size), np.nan) for name, (_, size) in self.outputs.items()}
        for row in range(count):
            with suppress(om.AnalysisError):
                for name, value in self._run(self._given({name: each[row] for name, each in columns.items()})).items():
                    found[name][row] = value
        return found
