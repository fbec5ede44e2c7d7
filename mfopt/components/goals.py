"""Quantities to the objectives and the constrained values."""

from collections.abc import Container, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
import openmdao.api as om

from mfopt.flow.quantities import UNITS


@dataclass(frozen=True)
class Aim:
    """An objective: a weighted mean of one quantity."""

    name: str
    """Its name in the model."""
    quantity: str
    weights: Mapping[str, float]
    """By operating point, or other place; they add up to 1."""
    maximize: bool = False

    @property
    def sources(self) -> dict[str, float]:
        """The weight of each quantity, by its name in the model."""
        return {f"{point}:{self.quantity}": weight for point, weight in self.weights.items()}


@dataclass(frozen=True)
class Limit:
    """Bounds on one quantity at one operating point, place on the blade, or component of the user's."""

    point: str
    quantity: str
    basis: Literal["value", "shift", "change"]
    """The quantity itself, its difference from the baseline's, or that difference over the baseline's size."""
    lower: float | None
    upper: float | None

    @property
    def source(self) -> str:
        """The quantity's name in the model."""
        return f"{self.point}:{self.quantity}"

    @property
    def name(self) -> str:
        """The bounded value's name in the model."""
        return f"{self.source}:{self.basis}"


@dataclass(frozen=True)
class Goals:
    """Objectives and limits."""

    aims: tuple[Aim, ...]
    limits: tuple[Limit, ...]
    measured: Mapping[str, tuple[str | None, int]] = field(default_factory=dict)
    """The unit and the size of each source that is no quantity of the flow."""

    def evaluate(self, design: Mapping[str, Any], baseline: Mapping[str, Any]) -> dict[str, Any]:
        """Each aim's and limit's value, from `point:quantity` values. They may be batches, in NumPy or torch."""
        values = {aim.name: sum(weight * design[name] for name, weight in aim.sources.items()) for aim in self.aims}
        for limit in self.limits:
            value = design[limit.source]
            if limit.basis != "value":
                value = value - baseline[limit.source]
            values[limit.name] = value / abs(baseline[limit.source]) if limit.basis == "change" else value
        return values

    @property
    def sources(self) -> dict[str, str | None]:
        """The name and unit of each quantity that `evaluate` reads."""
        names = [*(name for aim in self.aims for name in aim.sources), *(limit.source for limit in self.limits)]
        return {name: self.measured[name][0] if name in self.measured else UNITS[name.split(":")[1]] for name in names}

    def size(self, source: str) -> int:
        """How many numbers a source has."""
        return self.measured[source][1] if source in self.measured else 1

    def unit(self, aim: Aim) -> str | None:
        """Of an objective."""
        return self.sources[next(iter(aim.sources))]

    def limits_on(self, sources: Container[str]) -> "Goals":
        """The limits on those sources, and no aim."""
        return replace(self, aims=(), limits=tuple(limit for limit in self.limits if limit.source in sources))


class GoalsComponent(om.ExplicitComponent):
    """Inputs `point:quantity` and `baseline:point:quantity`; outputs each aim's and each limit's name."""

    def initialize(self) -> None:
        self.options.declare("goals", types=Goals, recordable=False)

    def setup(self) -> None:
        goals: Goals = self.options["goals"]
        for name, units in goals.sources.items():
            self.add_input(name, np.ones(goals.size(name)), units=units)
            self.add_input(f"baseline:{name}", np.ones(goals.size(name)), units=units)
        for aim in goals.aims:
            self.add_output(aim.name, units=goals.unit(aim))
        for limit in goals.limits:
            units = None if limit.basis == "change" else goals.sources[limit.source]
            self.add_output(limit.name, np.ones(goals.size(limit.source)), units=units)

    def setup_partials(self) -> None:
        goals: Goals = self.options["goals"]
        for aim in goals.aims:
            for name, weight in aim.sources.items():
                self.declare_partials(aim.name, name, val=weight)
        for limit in goals.limits:
            entries = np.arange(goals.size(limit.source))
            self.declare_partials(limit.name, limit.source, rows=entries, cols=entries, val=1.0)
            if limit.basis != "value":
                self.declare_partials(limit.name, f"baseline:{limit.source}", rows=entries, cols=entries, val=-1.0)

    def compute(self, inputs: Any, outputs: Any) -> None:
        goals: Goals = self.options["goals"]
        baseline = {name: inputs[f"baseline:{name}"] for name in goals.sources}
        for name, value in goals.evaluate(inputs, baseline).items():
            outputs[name] = value

    def compute_partials(self, inputs: Any, partials: Any) -> None:
        for limit in self.options["goals"].limits:
            if limit.basis == "change":
                value, reference = inputs[limit.source], inputs[f"baseline:{limit.source}"]
                partials[limit.name, limit.source] = 1 / np.abs(reference)
                partials[limit.name, f"baseline:{limit.source}"] = -value / (reference * np.abs(reference))
