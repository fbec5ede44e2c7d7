"""Everything but the grid that a solver needs, as plain numbers that a job reads without the case schema."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from mfopt.files import write_text
from mfopt.flow import air
from mfopt.flow.row import Row

if TYPE_CHECKING:
    from mfopt.flow.settings import Fluid, Liquid, OperatingPoint
    from mfopt.geometry.settings import Machine


@dataclass(frozen=True)
class Conditions:
    """One operating point of one row."""

    row: Row
    viscosity: float
    """[Pa s]; 0 gives inviscid flow."""
    spans: list[float]
    """Where the three inlet profiles are given; they are straight in between."""
    total_pressure: list[float]
    """[Pa]"""
    total_temperature: list[float]
    """[K]"""
    swirl: list[float]
    """[deg]"""
    control: str
    """The quantity that the outlet holds: throttle, back_pressure or mass_flow."""
    target: float
    """Its value."""

    @classmethod
    def of(cls, machine: "Machine", fluid: "Fluid | Liquid", point: "OperatingPoint") -> Self:
        """From the blocks of a case."""
        from mfopt.flow.settings import Fluid, compute_span_average
        from mfopt.geometry.spanwise import profile, stations

        control, target = point.control
        if isinstance(fluid, Fluid):
            fluid = fluid.resolve_properties(point.inlet)
        elif control == "throttle":
            # A throttle is a gas's corrected flow. The same volume flow of liquid keeps the velocity triangles.
            air_density = compute_span_average(point.inlet.total_pressure) / (
                air.GAS_CONSTANT * compute_span_average(point.inlet.total_temperature)
            )
            control, target = "mass_flow", float(f"{target * fluid.density / air_density:.6g}")
        inlet = point.inlet.total_pressure, point.inlet.total_temperature, point.inlet.swirl
        spans = np.unique(np.concatenate([[0.0, 1.0], *(stations(each)[0] for each in inlet)]))
        pressure, temperature, swirl = (profile(each, spans).tolist() for each in inlet)
        row = Row(machine.kind, machine.blades, machine.omega * point.speed, **fluid.model_dump(exclude={"viscosity"}))
        return cls(row, fluid.viscosity, spans.tolist(), pressure, temperature, swirl, control, target)

    def inlet(self, spans: np.ndarray) -> np.ndarray:
        """Total pressure, total temperature and swirl, (3, spans)."""
        profiles = self.total_pressure, self.total_temperature, self.swirl
        return np.array([np.interp(spans, self.spans, each) for each in profiles])

    def as_dict(self) -> dict[str, Any]:
        """JSON data. It names runs, so a gas has no entry for a density."""
        return asdict(self, dict_factory=lambda pairs: {key: value for key, value in pairs if value is not None})

    def save(self, path: Path) -> None:
        """Write JSON."""
        write_text(path, json.dumps(self.as_dict(), indent=1))

    @classmethod
    def load(cls, path: Path) -> Self:
        """Read what `save` wrote."""
        return cls.from_dict(json.loads(path.read_text(encoding="utf-8")))

    @classmethod
    def from_dict(cls, values: dict[str, Any]) -> Self:
        """The inverse of `as_dict`."""
        row: dict[str, Any] = {"row": Row(**values["row"])}
        return cls(**values | row)
