"""One design at one operating point, as CFD found it or as the proxy predicts it."""

from dataclasses import dataclass, replace
from dataclasses import field as attribute
from functools import cached_property
from pathlib import Path

import pyvista as pv

from mfopt.cfd.conditions import Conditions
from mfopt.cfd.grid import cartesian
from mfopt.cfd.gridding import build_grid
from mfopt.cfd.meshes import field_mesh
from mfopt.cfd.result import FIELD
from mfopt.errors import MfoptError
from mfopt.flow.drawing_values import FlowView
from mfopt.flow.field import FlowField
from mfopt.geometry.blade import offsets_of
from mfopt.geometry.drawing import BladeView
from mfopt.geometry.surface import triangulate
from mfopt.geometry.validity import fault
from mfopt.proxy.proxy import Proxy
from mfopt.study.baselines import as_baseline, blade_of
from mfopt.study.case import Case
from mfopt.study.solving import variants_of
from mfopt.study.views import StoredDesign


@dataclass(frozen=True, eq=False)
class Design:
    """What a solved and a predicted design have in common. Meshes are made when first asked for."""

    case: Case = attribute(repr=False)
    offsets: dict[str, list[float]]
    """Of each variable from the baseline, from hub to casing."""
    point: str
    fidelity: str

    @cached_property
    def _stored(self) -> StoredDesign:
        if reason := fault(blade_of(self.case.machine, self.case.pump), offsets_of(self.offsets)):
            raise MfoptError(f"this design is not a valid blade: {reason}")
        return StoredDesign.of(self.case.physics(), self.offsets)

    @property
    def view(self) -> BladeView:
        """For the functions that draw blades."""
        return self._stored.blade

    @cached_property
    def blade(self) -> pv.PolyData:
        """Its closed surface [m]."""
        return triangulate(self.view.points)

    @cached_property
    def conditions(self) -> Conditions:
        """Its operating point, with its own number of blades."""
        return variants_of(self.case).conditions(self.offsets, self.case.conditions()[self.point])

    def as_baseline_of(self, case: Case) -> Case:
        """That case with this blade in place of its own, to solve or to optimize further."""
        blocks = as_baseline(blade_of(self.case.machine, self.case.pump), self.offsets)
        return case.model_copy(update={"machine": self._stored.machine} | blocks)


@dataclass(frozen=True, eq=False)
class Evaluated(Design):
    """One of a study's evaluations."""

    id: int
    state: str
    """done, failed or pending."""
    reason: str | None
    """Why it failed."""
    quantities: dict[str, float]
    """Empty unless its run at this point is done."""
    reference: dict[str, float] = attribute(repr=False)
    """The baseline's quantities, at the same point and fidelity."""
    job: Path = attribute(repr=False)
    """Where its job's folder is, if it has one."""

    def _require_field(self) -> None:
        if not self.quantities:
            raise MfoptError(f"evaluation {self.id} has no flow field: {self.reason or 'it has not ended'}")
        if not (self.job / FIELD).exists():
            raise MfoptError(f"evaluation {self.id} has no flow field: its solver gave none, or its job was deleted")

    @cached_property
    def flow(self) -> FlowView:
        """For the functions that draw flows."""
        self._require_field()
        return self._stored.flow(self.job)

    @cached_property
    def field(self) -> pv.DataSet:
        """One passage, with the arrays that `mfopt solve --out` writes."""
        self._require_field()
        return field_mesh(FlowField.load(self.job / FIELD), self.conditions.row)


@dataclass(frozen=True, eq=False)
class Prediction(Design):
    """The proxy's view of a design. Solve it before you rely on it."""

    proxy: Proxy = attribute(repr=False)
    level: int = attribute(repr=False)
    cells: tuple[int, int, int] = attribute(repr=False)

    @cached_property
    def _within(self) -> Proxy:
        return self.proxy.within(self._stored.machine)

    @cached_property
    def quantities(self) -> dict[str, float]:
        """Integrals of the predicted flow. A pump's also have the losses outside the impeller."""
        points, design = self.view.points, offsets_of(self.offsets)
        found = self._within.quantities(points, self.conditions, self.level)
        found = variants_of(self.case).complete(design, self.conditions, found)
        return {name: float(value) for name, value in found.items()}

    @cached_property
    def reference(self) -> dict[str, float]:
        """The quantities that it predicts for the baseline."""
        return replace(self, offsets={}).quantities

    @cached_property
    def errors(self) -> dict[str, float]:
        """Half the width of each quantity's 90% interval. A study's proxy first takes some seconds to calibrate."""
        if self.case.pump:
            raise MfoptError("a pump's prediction has no intervals, since the proxy knows only its impeller's flow")
        found = self.proxy.errors(self.view.points, self.conditions, self.level)
        return {name: float(value) for name, value in found.items()}

    @cached_property
    def novelty(self) -> float:
        """Above 1, the blade is unlike those that the proxy has learned from, and `errors` do not hold."""
        return self._within.novelty(self.view.points, self.conditions)

    @cached_property
    def flow(self) -> FlowView:
        """For the functions that draw flows."""
        view = self.view
        points = cartesian(build_grid(self._within.machine, view.channel, view.points, self.cells).centres())
        state = self._within.field(view.points, self.conditions, self.level, points)
        planes = self._within.predict_planes(view.points, self.conditions, self.level)
        return FlowView(FlowField(points, state, *planes), self.conditions.row, view)

    @cached_property
    def field(self) -> pv.DataSet:
        """At the centres of the cells that the fidelity's solver would get."""
        return field_mesh(self.flow.field, self.flow.row)
