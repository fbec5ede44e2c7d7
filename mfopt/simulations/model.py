"""A saved proxy of either kind, behind one set of calls."""

import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from mfopt.errors import MfoptError
from mfopt.files import write_text
from mfopt.flow.field import FlowField, Plane
from mfopt.flow.integrals import integrate
from mfopt.proxy import saving
from mfopt.proxy.cloud.proxy import CloudProxy
from mfopt.proxy.cloud.simulation import PRIMITIVES
from mfopt.proxy.nets.storage import encode_description, kind_of
from mfopt.proxy.proxy import Proxy
from mfopt.simulations.listing import study_setup
from mfopt.simulations.loading import Surface
from mfopt.simulations.setup import Operation, Setup
from mfopt.store.store import DATABASE_NAME
from mfopt.study.case import Case
from mfopt.study.folder import PROXY

NOTES, FORMAT = "training.json", 1


@dataclass(frozen=True)
class Estimate:
    """One quantity."""

    value: float
    integrated: float
    """From the field alone, with no learned correction."""
    error: float | None = None
    """The half-width of its 90% interval."""


@dataclass(frozen=True)
class Model:
    """A proxy, with the case that names its operating points and fidelities, if there is one."""

    proxy: Proxy | CloudProxy
    setup: Setup | None
    extremes: list[list[float]] | None
    """The least and the greatest value of each column in training. A study does not keep them."""

    def save(self, folder: Path) -> None:
        """The proxy's two files, and NOTES."""
        notes = {"format": FORMAT, "setup": self.setup and self.setup.to_json(), "extremes": self.extremes}
        encoded_notes = encode_description(notes, folder)
        if isinstance(self.proxy, CloudProxy):
            self.proxy.save(folder, stale_files=[NOTES])
        else:
            saving.save(self.proxy, folder, stale_files=[NOTES])
        write_text(folder / NOTES, encoded_notes)

    @classmethod
    def load(cls, folder: Path, case: Case | None = None) -> Self:
        """From a proxy's folder or a study's. `case` replaces the baseline and the operating points of training."""
        folder = folder / PROXY if (folder / DATABASE_NAME).is_file() else folder
        proxy = CloudProxy.load(folder) if kind_of(folder) != "passage" else saving.load(folder)
        if (folder / NOTES).is_file():
            try:
                notes = json.loads((folder / NOTES).read_text(encoding="utf-8"))
                if notes["format"] != FORMAT:
                    raise ValueError(f"its format is {notes['format']}, and this mfopt reads {FORMAT}")
                setup, extremes = notes["setup"] and Setup.from_json(notes["setup"]), notes["extremes"]
            except (ValueError, LookupError, TypeError, AttributeError) as error:
                raise MfoptError(f"{folder / NOTES} is damaged: {str(error).splitlines()[0]}") from None
        else:
            setup, extremes = study_setup(folder.resolve().parent) if isinstance(proxy, Proxy) else None, None
        if case and isinstance(proxy, CloudProxy) and not setup:
            raise MfoptError(f"the proxy in {folder} was trained without a case, so --case does not apply")
        if case:
            given = Setup.of(case)
            own = replace(given, machine=proxy.machine) if isinstance(proxy, Proxy) else setup or given
            own.require_same_channel(given, "the case")
            setup = replace(given, fidelities=(setup or given).fidelities)
        if not setup and isinstance(proxy, Proxy):
            raise MfoptError(f"{folder} does not say which operating points and fidelities it knows; give --case")
        return cls(proxy, setup, extremes)

    @property
    def kind(self) -> str:
        return "cloud" if isinstance(self.proxy, CloudProxy) else "passage"

    @property
    def arrays(self) -> dict[str, int]:
        """The columns of each array that it predicts."""
        return self.proxy.arrays if isinstance(self.proxy, CloudProxy) else PRIMITIVES

    def field(self, surface: Surface, operation: Operation, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(points, columns) values, and the half-widths of their 90% intervals."""
        if isinstance(self.proxy, CloudProxy):
            values = self.proxy.field(surface.at(operation), points)
            return values, self.proxy.field_errors(points, values)
        assert operation.conditions
        known = surface.exact, operation.conditions, operation.level, points
        return self.proxy.field(*known), self.proxy.field_errors(*known)

    def predict_planes(self, surface: Surface, operation: Operation) -> tuple[Plane, Plane] | None:
        """Return the inlet and the outlet that give `Estimate.integrated`. The proxy in x, y and z has none."""
        if isinstance(self.proxy, CloudProxy) or not operation.conditions:
            return None
        return self.proxy.predict_planes(surface.exact, operation.conditions, operation.level)

    def quantities(self, surface: Surface, operation: Operation, flow: FlowField | None = None) -> dict[str, Estimate]:
        """The proxy in x, y and z has no planes of its own: it has quantities only on those of a `flow`."""
        conditions = operation.conditions
        if isinstance(self.proxy, CloudProxy):
            if not (flow and conditions):
                return {}
            blade = surface.at(operation)
            inlet, outlet = (replace(at, state=self.proxy.field(blade, at.points)) for at in (flow.inlet, flow.outlet))
            with np.errstate(all="ignore"):
                found = integrate(inlet, outlet, conditions.row)
            return {name: Estimate(float(value), float(value)) for name, value in found.items()}
        assert conditions
        known = surface.exact, conditions, operation.level
        values, errors = self.proxy.quantities(*known), self.proxy.errors(*known)
        pure = self.proxy.quantities(*known, corrected=False)
        return {name: Estimate(float(values[name]), float(pure[name]), float(errors[name])) for name in values}

    def novelty(self, surface: Surface, operation: Operation) -> float:
        """Above 1, the blade or its operating point is far from the training set."""
        if isinstance(self.proxy, CloudProxy):
            return self.proxy.novelty(surface.at(operation))
        assert operation.conditions
        return float(self.proxy.novelty(surface.exact, operation.conditions))
