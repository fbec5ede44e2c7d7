"""All that a case asks of a design: of its flow, of its geometry and of the user's components."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import openmdao.api as om

from mfopt.cfd.submodel import as_system
from mfopt.components.geometry import GeometryMeasure
from mfopt.components.goals import Aim, Goals, Limit
from mfopt.components.measures import Measure
from mfopt.components.own import OwnMeasure
from mfopt.errors import BadCase, MfoptError
from mfopt.geometry.blade import Blade, offsets_of
from mfopt.geometry.settings import WHOLE_BLADE
from mfopt.study.aims import Subject
from mfopt.study.case import Case
from mfopt.study.hints import nearest

Design = Mapping[str, list[float]]
Flow = Mapping[str, Mapping[str, float]]
"""Quantities by operating point."""


def goals_of(case: Case, measured: Mapping[str, tuple[str | None, int]] | None = None) -> Goals:
    """The case's objectives and constraints on the flow, and those on the `measured` sources."""
    measured = measured or {}

    def known(subject: Subject) -> bool:
        return subject.kind == "flow" or subject.source in measured

    weights = {name: point.weight for name, point in case.operating_points.items() if point.weight}
    weights = {name: weight / sum(weights.values()) for name, weight in weights.items()}
    aims = []
    for number, aim in enumerate(case.aims, 1):
        if known(subject := Subject.of(aim.quantity)):
            places = weights if subject.kind == "flow" and not subject.place else {subject.place or WHOLE_BLADE: 1.0}
            name = "objective" if number == 1 else f"objective_{number}"
            aims.append(Aim(name, subject.quantity, places, aim.maximize is not None))
    limits = tuple(
        Limit(place, quantity, basis, *bounds)
        for place, quantity, constraint in case.constrained()
        if case.is_flow(place, quantity) or f"{place}:{quantity}" in measured
        for basis, bounds in constraint.bounds().items()
    )
    return Goals(tuple(aims), limits, measured)


class Responses:
    """Making it runs the code that the case's `components` name. `objects` from Python stand in for that, by label."""

    def __init__(self, case: Case, blade: Blade, objects: Mapping[str, Any] | None = None) -> None:
        self._case, self._blade, self._objects = case, blade, objects or {}
        subjects = {where: Subject.of(key) for where, key in case.subjects().items()}
        self.measures: dict[str, Measure] = {}
        """By their name in the model."""
        self.flow_inputs: dict[str, list[str]] = {}
        """The `point:quantity` that each reads."""
        if names := [subject.source for subject in subjects.values() if subject.kind == "geometry"]:
            omega = case.machine.omega * max(point.speed for point in case.operating_points.values())
            self.measures["geometry"] = GeometryMeasure(case.machine, case.sizes, names, omega)
        own = {where: subject for where, subject in subjects.items() if subject.kind == "own"}
        for label in dict.fromkeys([*case.components, *self._objects]):
            if label not in case.fidelities:
                measure = self._own(label, [each.quantity for each in own.values() if each.place == label])
                self.measures[f"own_{label}"], self.flow_inputs[f"own_{label}"] = measure, measure.flow_inputs
        measured = {name: kind for measure in self.measures.values() for name, kind in measure.outputs.items()}
        for where, subject in own.items():
            self._require_output(where, subject)
        self.goals = goals_of(case, measured)

    def _own(self, label: str, wanted: list[str]) -> OwnMeasure:
        case, block = self._case, self._case.components.get(label)
        try:
            if not wanted:
                raise MfoptError(f"nothing uses it; name one of its outputs, as {label}:OUTPUT, under constraints")
            code = self._objects[label] if label in self._objects else case.components[label].load()
            if (system := as_system(code, block.options if block else {})) is None:
                raise MfoptError("should be an OpenMDAO component or group")
            measure = OwnMeasure(label, system, wanted, self._blade, case.sizes, case.conditions())
            if measure.screens:
                measure.values({})
        except (MfoptError, om.AnalysisError) as error:
            raise BadCase(("components", label), str(error)) from None
        return measure

    def _require_output(self, where: tuple[Any, ...], subject: Subject) -> None:
        measure, where = self.measures.get(f"own_{subject.place}"), tuple(map(str, where))
        if not isinstance(measure, OwnMeasure):
            raise BadCase(where, f"there is no component '{subject.place}' under components, or passed to Study")
        if subject.source not in measure.outputs:
            raise BadCase(
                where, f"the component has no such output; {nearest(subject.quantity, measure.model.outputs)}"
            )
        if where[0] != "constraints" and measure.outputs[subject.source][1] != 1:
            raise BadCase(where, "an objective is one number, and this output has several")

    def needed(self, point: str, sources: Any = None) -> list[str]:
        """The quantities at an operating point that `sources` depend on; by default, that any response does."""
        sources = list(self.goals.sources if sources is None else sources)
        names = [name for name in sources if name not in self.goals.measured]
        for label, inputs in self.flow_inputs.items():
            names += inputs if self.measures[label].outputs.keys() & sources else []
        return list(dict.fromkeys(name.split(":")[1] for name in names if name.startswith(f"{point}:")))

    def values(self, design: Design, flow: Flow) -> dict[str, np.ndarray]:
        """The flow's quantities and every measure's outputs, by their names in the model, for `goals.evaluate`."""
        values = {f"{point}:{name}": np.array([each]) for point in flow for name, each in flow[point].items()}
        inputs = values | {name: np.array(offsets) for name, offsets in design.items()}
        inputs["surface"] = self._blade.points(offsets_of(design)).numpy()
        for measure in self.measures.values():
            values |= measure.values(inputs)
        return values
