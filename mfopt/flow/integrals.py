"""The one integration from a flow field to quantities. It takes NumPy or torch arrays, in batches."""

import math
from dataclasses import dataclass, replace
from typing import Any

import array_api_compat

from mfopt.flow.field import Plane, to_cylindrical
from mfopt.flow.quantities import GRAVITY, get_names
from mfopt.flow.row import Row


def array_namespace(array: Any) -> Any:
    """NumPy or torch itself: the library's wrapper of NumPy takes a tenth of a second to import."""
    return array_api_compat.array_namespace(array, use_compat=False)


@dataclass(frozen=True)
class Stream:
    """The flow through each face of a plane, (..., rings, faces). Velocities are absolute."""

    row: Row
    radius: Any
    area: Any
    flow: Any
    """Mass flow through the face [kg/s]."""
    pressure: Any
    temperature: Any
    """None for a liquid."""
    normal: Any
    """Meridional velocity through the plane [m/s]."""
    across: Any
    """Meridional velocity along the plane [m/s]."""
    tangential: Any

    @classmethod
    def through(cls, plane: Plane, row: Row) -> "Stream":
        """Resolve a plane's state into components."""
        density, pressure = plane.state[..., 0], plane.state[..., 1]
        axial, radial, tangential = to_cylindrical(plane.state[..., 2:], plane.points)
        area_x, area_r, _ = to_cylindrical(plane.areas, plane.points)
        area = (area_x**2 + area_r**2) ** 0.5
        normal, across = (axial * area_x + radial * area_r) / area, (radial * area_x - axial * area_r) / area
        radius = (plane.points[..., 1] ** 2 + plane.points[..., 2] ** 2) ** 0.5
        temperature = None if row.density else pressure / (density * row.gas_constant)
        return cls(row, radius, area, density * normal * area, pressure, temperature, normal, across, tangential)

    @property
    def kinetic_energy(self) -> Any:
        """[J/kg]"""
        return (self.normal**2 + self.across**2 + self.tangential**2) / 2

    @property
    def total_temperature(self) -> Any:
        """[K]"""
        return self.temperature + self.kinetic_energy / self.row.cp

    @property
    def total_pressure(self) -> Any:
        """[Pa]"""
        if self.row.density:
            return self.pressure + self.row.density * self.kinetic_energy
        return self.pressure * (self.total_temperature / self.temperature) ** (self.row.cp / self.row.gas_constant)

    @property
    def entropy(self) -> Any:
        """[J/kg/K], from an arbitrary zero."""
        xp = array_namespace(self.pressure)
        return self.row.cp * xp.log(self.temperature) - self.row.gas_constant * xp.log(self.pressure)

    @property
    def tangential_rel(self) -> Any:
        """[m/s]"""
        return self.tangential - self.row.omega * self.radius

    @property
    def dynamic_enthalpy_rel(self) -> Any:
        """[J/kg]"""
        return (self.normal**2 + self.across**2 + self.tangential_rel**2) / 2

    def mean(self, values: Any, axes: tuple[int, ...] = (-1, -2)) -> Any:
        """The mass average over the plane, or over each ring with `axes=(-1,)`."""
        return (values * self.flow).sum(axes) / self.flow.sum(axes)

    def angle_rel(self) -> Any:
        """The relative flow angle of the mass-averaged velocity [deg]."""
        meridional = self.mean((self.normal**2 + self.across**2) ** 0.5)
        return array_namespace(meridional).atan2(self.mean(self.tangential_rel), meridional) * (180 / math.pi)

    def mixed_out(self) -> "Stream":
        """Each ring mixed to a uniform state with the same mass, momentum and energy, on the subsonic branch."""
        flow, area = self.flow.sum(-1)[..., None], self.area.sum(-1)[..., None]
        radius, across, tangential, normal_momentum = (
            self.mean(values, (-1,))[..., None] for values in (self.radius, self.across, self.tangential, self.normal)
        )
        impulse = normal_momentum + (self.pressure * self.area).sum(-1)[..., None] / flow
        uniform = replace(self, radius=radius, area=area, flow=flow, across=across, tangential=tangential)
        if self.row.density:
            normal = flow / (self.row.density * area)
            return replace(uniform, normal=normal, pressure=(impulse - normal) * flow / area)
        total = self.mean(self.total_temperature, (-1,))[..., None]
        enthalpy = self.row.cp * total - (across**2 + tangential**2) / 2
        # With p/rho = (impulse - V) V, the energy equation is a quadratic in the normal velocity V.
        heat = self.row.cp / self.row.gas_constant
        root = abs(1 - (4 * heat - 2) * enthalpy / (heat * impulse) ** 2) ** 0.5
        normal = 2 * enthalpy / (heat * impulse * (1 + root))
        pressure, temperature = (impulse - normal) * flow / area, (enthalpy - normal**2 / 2) / self.row.cp
        return replace(uniform, normal=normal, pressure=pressure, temperature=temperature)


def _performance(inlet: Stream, outlet: Stream) -> dict[str, Any]:
    """The quantities that depend on whether the outlet is mixed out."""
    row = inlet.row
    pressure_ratio = outlet.mean(outlet.total_pressure) / inlet.mean(inlet.total_pressure)
    temperature_ratio = outlet.mean(outlet.total_temperature) / inlet.mean(inlet.total_temperature)
    ideal, actual = pressure_ratio ** (1 - 1 / row.gamma) - 1, temperature_ratio - 1
    compressor = row.kind == "compressor"
    reference = inlet if compressor else outlet
    lost_work = outlet.mean(outlet.temperature) * (outlet.mean(outlet.entropy) - inlet.mean(inlet.entropy))
    values = {
        "loss": lost_work / reference.mean(reference.dynamic_enthalpy_rel),
        "pressure_ratio": pressure_ratio if compressor else 1 / pressure_ratio,
        "temperature_ratio": temperature_ratio,
        "work": row.cp * inlet.mean(inlet.total_temperature) * (actual if compressor else -actual),
        "throttle": row.blades * outlet.flow.sum((-1, -2)) * temperature_ratio**0.5 / pressure_ratio,
    }
    if row.omega:
        values["efficiency"] = ideal / actual if compressor else actual / ideal
    return values


def _compute_liquid_performance(inlet: Stream, outlet: Stream) -> dict[str, Any]:
    """Return the incompressible limit of `_performance`, with the work from Euler's turbomachinery equation."""
    row = inlet.row
    inlet_pressure, outlet_pressure = (stream.mean(stream.total_pressure) for stream in (inlet, outlet))
    inlet_momentum, outlet_momentum = (stream.mean(stream.radius * stream.tangential) for stream in (inlet, outlet))
    ideal, actual = (outlet_pressure - inlet_pressure) / row.density, row.omega * (outlet_momentum - inlet_momentum)
    compressor = row.kind == "compressor"
    reference, sign = (inlet, 1) if compressor else (outlet, -1)
    values = {
        "loss": (actual - ideal) / reference.mean(reference.dynamic_enthalpy_rel),
        "pressure_ratio": outlet_pressure / inlet_pressure,
        "head": sign * ideal / GRAVITY,
        "work": sign * actual,
    }
    if row.omega:
        values["efficiency"] = ideal / actual if compressor else actual / ideal
    return values


def _impeller(inlet: Stream, outlet: Stream, density: float) -> dict[str, Any]:
    """A liquid's heads. The outlet is mixed to a uniform state with the same mass, momentum and angular momentum."""
    row = inlet.row
    flow, area = outlet.flow.sum((-1, -2)), outlet.area.sum((-1, -2))
    normal = flow / (density * area)
    before, after = (each.mean(each.radius * each.tangential) for each in (inlet, outlet))
    pressure = ((outlet.pressure * outlet.area).sum((-1, -2)) + flow * (outlet.mean(outlet.normal) - normal)) / area
    total = pressure + density * (normal**2 + (after / outlet.mean(outlet.radius)) ** 2) / 2
    head = (total - inlet.mean(inlet.total_pressure)) / (density * GRAVITY)
    euler = row.omega * (after - before) / GRAVITY
    inflow = inlet.flow.sum((-1, -2))
    heads = {"impeller_head": head, "euler_head": euler, "impeller_efficiency": head / euler}
    return heads | {"mass_flow": row.blades * inflow, "mass_imbalance": flow / inflow - 1}


def integrate(inlet_plane: Plane, outlet_plane: Plane, row: Row) -> dict[str, Any]:
    """Every quantity of `mfopt.flow.quantities` that applies to the row."""
    inlet, outlet = Stream.through(inlet_plane, row), Stream.through(outlet_plane, row)
    if row.density and not row.is_liquid_row:
        return _impeller(inlet, outlet, row.density)
    compute_performance = _compute_liquid_performance if row.density else _performance
    values = compute_performance(inlet, outlet)
    values |= {f"mixed_{name}": value for name, value in compute_performance(inlet, outlet.mixed_out()).items()}
    mass_flow = row.blades * inlet.flow.sum((-1, -2))
    inlet_angle, exit_angle = inlet.angle_rel(), outlet.angle_rel()
    values |= {
        "mass_flow": mass_flow,
        "mass_imbalance": row.blades * outlet.flow.sum((-1, -2)) / mass_flow - 1,
        "power": mass_flow * values["work"],
        "inlet_angle": inlet_angle,
        "exit_angle": exit_angle,
        "turning": abs(exit_angle - inlet_angle),
        "back_pressure": (outlet.pressure * outlet.area).sum((-1, -2)) / outlet.area.sum((-1, -2)),
    }
    return {name: values[name] for name in get_names(row)}
