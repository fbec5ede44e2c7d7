"""The numbers behind the figures of a flow: cuts at one span, and profiles along the span."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch

from mfopt.errors import MfoptError
from mfopt.flow.field import FlowField, Plane, to_cylindrical
from mfopt.flow.integrals import Stream, integrate
from mfopt.flow.quantities import GRAVITY, UNITS
from mfopt.flow.row import Row
from mfopt.geometry.drawing import BladeView


def in_words(name: str) -> str:
    """A quantity or a variable of a case."""
    return name.replace("npsh", "NPSH").replace("euler", "Euler").replace("_", " ").replace("@", " at ")


def with_unit(name: str) -> str:
    """The label of a quantity's axis."""
    return f"{in_words(name)} [{(UNITS | {'meridional_velocity': 'm/s'}).get(name) or '-'}]"


@dataclass(frozen=True)
class Sheet:
    """One passage of a stream surface, from the +theta side of a blade to the next blade."""

    span: float
    u: np.ndarray
    """(along,)"""
    theta: np.ndarray
    """[rad], (along, across)."""
    values: np.ndarray
    """(along, across)"""


@dataclass(frozen=True)
class FlowView:
    """A flow, with all that drawing it takes. Cuts need a field on the structured grid; profiles take any."""

    field: FlowField
    row: Row
    blade: BladeView

    def label(self, name: str) -> str:
        """Of `speed`, `loss` or `pressure`, with its unit."""
        relative, liquid = "Relative " if self.row.omega else "", self.row.density
        return {
            "speed": f"{relative}velocity [m/s]" if liquid else f"{relative}Mach number",
            "loss": "Lost rotary total head [m]" if liquid else "Entropy rise [J/kg/K]",
            "pressure": "Static pressure [kPa]",
        }[name]

    def values(self, name: str, points: np.ndarray, state: np.ndarray) -> np.ndarray:
        """What `label` names, from a state at x, y, z. A loss is counted from the inlet's mass average."""
        if name == "pressure":
            return state[..., 1] / 1000
        if name == "speed":
            sound = 1 if self.row.density else np.sqrt(self.row.gamma * state[..., 1] / state[..., 0])
            return self._relative_speed(points, state) / sound
        inlet = self.field.inlet
        return self._lost(points, state) - Stream.through(inlet, self.row).mean(self._lost(inlet.points, inlet.state))

    def _relative_speed(self, points: np.ndarray, state: np.ndarray) -> np.ndarray:
        return np.linalg.norm(state[..., 2:] - np.cross([self.row.omega, 0, 0], points), axis=-1)

    def _lost(self, points: np.ndarray, state: np.ndarray) -> np.ndarray:
        density, pressure, row = state[..., 0], state[..., 1], self.row
        if row.density:
            blade_speed = row.omega * np.hypot(points[..., 1], points[..., 2])
            return -(pressure / density + (self._relative_speed(points, state) ** 2 - blade_speed**2) / 2) / GRAVITY
        return row.cp * np.log(pressure / (density * row.gas_constant)) - row.gas_constant * np.log(pressure)

    def _in_passage(self, points: np.ndarray) -> np.ndarray:
        return self.blade.channel.to_passage(torch.tensor(points, dtype=torch.float64)).numpy()

    @cached_property
    def _grid(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """u and span (along, spanwise), and theta (along, spanwise, across) with no jump and in the blade's turn."""
        points = self.field.points
        if points.ndim != 4:
            raise MfoptError("a cut needs a field on the structured grid, and this one is a cloud of points")
        u, span, _ = np.moveaxis(self._in_passage(points[:, :, 0]), -1, 0)
        theta = np.arctan2(points[..., 2], points[..., 1]).astype(float)
        for axis in range(3):
            theta = np.unwrap(theta, axis=axis)
        return u, span, theta

    def cut(self, name: str, span: float) -> Sheet:
        """At the cells' centres, and straight between the two layers of cells round that span."""
        u, spans, theta = self._grid
        place = np.array([np.interp(span, line, np.arange(len(line))) for line in spans])
        along, below = np.arange(len(place)), place.astype(int).clip(max=spans.shape[1] - 2)
        layers, weights = (along[:, None], below[:, None] + [0, 1]), np.stack([below + 1 - place, place - below], 1)
        values = self.values(name, self.field.points[layers].astype(float), self.field.state[layers].astype(float))
        u, theta, values = (np.einsum("al,al...->a...", weights, each) for each in (u[layers], theta[layers], values))
        return Sheet(span, u, theta, values)

    def surface_pressure(self, span: float) -> tuple[np.ndarray, np.ndarray]:
        """Fractions of the meridional chord, and (2, n) pressure [kPa] in the cells on the +theta and -theta sides."""
        sheet, edges = self.cut("pressure", span), self.blade.section(span)[0]
        fraction = (sheet.u - edges.min()) / np.ptp(edges)
        on_blade = (fraction > 0) & (fraction < 1)
        return fraction[on_blade], sheet.values[on_blade][:, [0, -1]].T

    def exit_profiles(self) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """The span of each ring of the outlet that has net outflow, and its quantities against the whole inlet."""
        outlet = self.field.outlet
        stream = Stream.through(outlet, self.row)
        kept = stream.flow.sum(-1) > 0
        rings = Plane(*(each[kept, None] for each in (outlet.points, outlet.areas, outlet.state)))
        with np.errstate(all="ignore"):
            found = integrate(self.field.inlet, rings, self.row)
        found["exit_angle"] = Stream.through(rings, self.row).angle_rel()  # A pump's quantities lack it.
        axial, radial, _ = to_cylindrical(outlet.state[..., 2:], outlet.points)
        spans, found["meridional_velocity"] = (
            np.average(each, -1, stream.area)[kept]
            for each in (self._in_passage(outlet.points)[..., 1], np.hypot(axial, radial) * np.sign(stream.normal))
        )
        return spans, {name: values for name, values in found.items() if np.shape(values) == spans.shape}
