"""A first operating point for a row, from its velocity triangles at mid-span."""

from dataclasses import dataclass

import numpy as np
import torch

from mfopt.errors import MfoptError
from mfopt.flow.settings import Fluid, Inlet, Liquid
from mfopt.geometry.blade import Blade
from mfopt.geometry.importing.orientation import RADIAL
from mfopt.geometry.lattice import resample
from mfopt.geometry.spanwise import Array, listed

SPANS = torch.linspace(0.1, 0.9, 5, dtype=torch.float64)
MACH_NUMBERS = np.geomspace(0.002, 1, 700)  # meridional speeds that are tried, over the inlet's total speed of sound
OPEN_SHARE, CHOKE_MARGIN = 0.97, 0.98  # of an area; of the throat's greatest flow
STATOR_MACH, FASTEST_INLET, FASTEST_EXIT = 0.6, 0.75, 0.9
INCIDENCE = np.radians(2)  # of a compressor rotor, where its loss is about least
STEEPEST_SWIRL = np.radians(78)
LIQUID_SPEEDS = np.geomspace(0.01, 300, 3000)  # m/s; the meridional speeds that are tried
STATOR_LIQUID_SPEED = 10.0  # m/s


@dataclass(frozen=True)
class _Station:
    radius: Array
    """[m] at each of `SPANS`."""
    height: float
    """Across the stream surfaces [m]."""

    @property
    def area(self) -> float:
        return float(OPEN_SHARE * 2 * np.pi * self.radius.mean() * self.height)

    @property
    def middle(self) -> float:
        return float(self.radius[len(SPANS) // 2])


class _Passage:
    """The areas and angles that a mean line needs. Angles are in radians, at each of `SPANS`."""

    def __init__(self, blade: Blade) -> None:
        channel, machine, values = blade.channel, blade.machine, blade.parameters({})
        fractions = torch.linspace(0.05, 0.95, 31, dtype=torch.float64)
        lattice = resample(blade.passage_points({}), SPANS, fractions)

        def station(u: torch.Tensor) -> _Station:
            radius, depth = channel.radius_and_depth(u, SPANS)
            return _Station(radius.numpy(), float(depth.mean()))

        self.inlet, self.outlet = station(0 * SPANS), station(0 * SPANS + 1)
        self.leading, self.trailing = station(lattice.leading), station(lattice.trailing)
        self.inlet_angle, self.exit_angle, chord = (
            np.interp(SPANS, blade.spans, each)
            for each in (values["inlet_angle"].deg2rad(), values["exit_angle"].deg2rad(), values["chord"])
        )
        self.solidity = float(chord.mean() / (machine.pitch * self.trailing.middle))

        u = torch.lerp(lattice.leading[:, None], lattice.trailing[:, None], fractions)
        line = channel.meridional(u, SPANS[:, None]).numpy()
        self.radius = line[..., 1]
        theta, width = ((lattice.upper + lattice.lower) / 2).numpy(), (lattice.upper - lattice.lower).numpy()
        slope = self.radius * np.gradient(theta, axis=1) / np.linalg.norm(np.gradient(line, axis=1), axis=-1)
        depth = channel.radius_and_depth(u, SPANS[:, None])[1].numpy()
        self.openings = machine.blades * (machine.pitch - width) * self.radius * depth / np.hypot(1, slope)
        """The area across the flow [m2], (spans, fractions), if the whole span were like that section."""


class _Triangles:
    """The velocity triangles at each of a range of meridional `speeds` [m/s], which hold for any fluid."""

    def __init__(self, blade: Blade, inlet: Inlet, speeds: Array) -> None:
        self.machine, self.passage, self.speeds = blade.machine, _Passage(blade), speeds
        passage, omega = self.passage, self.machine.omega
        self.is_compressor, self.has_given_swirl = self.machine.kind != "turbine", "swirl" in inlet.model_fields_set
        self.is_impeller = self.is_compressor and passage.trailing.middle > RADIAL * passage.leading.middle

        # Swirl angles at the leading edge, (flows, spans). Their tangent grows with the height of the channel.
        self.narrowing = passage.leading.height / passage.inlet.height
        if self.has_given_swirl or (omega and self.is_compressor):
            slope = np.full(
                (len(speeds), len(SPANS)), np.tan(np.radians(np.mean(listed(inlet.swirl)))) * self.narrowing
            )
        else:
            slope = np.tan(passage.inlet_angle) + omega * passage.leading.radius / speeds[:, None]
        self.swirl = np.arctan(slope).clip(-STEEPEST_SWIRL, STEEPEST_SWIRL)
        self.tangential = speeds[:, None] * np.tan(self.swirl)
        relative = self.tangential - omega * passage.leading.radius
        self.incidence = (np.arctan(relative / speeds[:, None]) - passage.inlet_angle).mean(1)
        self.arriving = np.hypot(speeds, relative.mean(1))

    def compute_exit_tangential(self, speeds: Array) -> Array:
        """Return the relative tangential velocity [m/s] at the trailing edge, for meridional `speeds` there."""
        passage, impeller = self.passage, self.is_impeller
        first, last = passage.inlet_angle.mean(), passage.exit_angle.mean()
        slip = impeller * np.sqrt(np.cos(last)) / self.machine.blades**0.7  # Wiesner
        carter = (0.23 + 0.1 * abs(last)) / np.sqrt(passage.solidity)
        deviation = 0.0 if impeller else carter if self.is_compressor else 0.02
        return speeds * np.tan(last + deviation * (first - last)) - slip * self.machine.omega * passage.trailing.middle

    def measure_rotor_mismatch(self, exit_swirl: Array) -> tuple[Array, str]:
        """Return what is 0 at a rotor's best flow, and that flow's description."""
        if self.is_compressor or self.has_given_swirl:
            offset = self.is_compressor * np.sign(self.machine.omega) * INCIDENCE
            return self.incidence + offset, "the flow of least incidence"
        return exit_swirl, "the flow of least exit swirl"

    def compute_inlet_swirl(self, index: int) -> list[float]:
        """Return the swirl [deg] at the inlet plane, from hub to casing, at one of the speeds."""
        swirl = np.degrees(np.arctan(np.tan(self.swirl[index, ::2]) / self.narrowing))
        swirl = swirl[1] + (swirl - swirl[1]) * 1.25  # from the outer `SPANS` to the walls
        return (swirl.clip(-80, 80).round(1) + 0.0).tolist()


class _MeanLine(_Triangles):
    """The flow through the row at each of a range of mass flows. NaN marks those that do not pass."""

    def __init__(self, blade: Blade, fluid: Fluid, inlet: Inlet) -> None:
        self.cp, self.gamma, self.exponent = fluid.cp, fluid.gamma, fluid.gamma / (fluid.gamma - 1)
        self.pressure, self.temperature = (
            np.mean(listed(each)) for each in (inlet.total_pressure, inlet.total_temperature)
        )
        super().__init__(blade, inlet, MACH_NUMBERS * self.sound(self.temperature))
        passage, omega, tangential = self.passage, self.machine.omega, self.tangential

        speed, static = (
            np.hypot(self.speeds, tangential.mean(1)),
            self.static(self.temperature, self.speeds, tangential.mean(1)),
        )
        self.inlet_mach = speed / self.sound(static)
        self.mass_flow = self.density(static, 0.0) * self.speeds * passage.leading.area
        self.rothalpy = self.temperature - omega * passage.leading.radius * tangential / self.cp  # over cp
        self.arriving_mach = self.arriving / self.sound(static)
        self._leave()

    def sound(self, temperature: Array | np.floating) -> Array:
        return np.sqrt((self.gamma - 1) * self.cp * temperature)

    def static(self, total: Array | np.floating, *speeds: Array) -> Array:
        return np.maximum(total - sum(each**2 for each in speeds) / (2 * self.cp), 0.05 * self.temperature)

    def pressure_at(self, temperature: Array, entropy: Array | float) -> Array:
        """`entropy` is the rise from the inlet, over cp."""
        return self.pressure * (temperature / self.temperature * np.exp(-entropy)) ** self.exponent

    def density(self, temperature: Array, entropy: Array | float) -> Array:
        return self.pressure_at(temperature, entropy) * self.exponent / (self.cp * temperature)

    def passing(self, density: Array, station: _Station, *values: Array) -> list[Array]:
        """(flows, speeds) `values` at the least speed that carries each flow through a station."""
        flux = np.maximum.accumulate(density * self.speeds * station.area, axis=1)
        return [
            np.array(
                [
                    np.interp(*each, right=np.nan)
                    for each in zip(self.mass_flow, flux, np.broadcast_to(value, flux.shape), strict=True)
                ]
            )
            for value in values
        ]

    def choking_flow(self) -> Array:
        """Of the blade passages, as each section's narrowest place allows."""
        total = self.static(self.rothalpy[..., None] + (self.machine.omega * self.passage.radius) ** 2 / (2 * self.cp))
        sonic = 2 * total / (self.gamma + 1)
        return (self.density(sonic, 0.0) * self.sound(sonic) * self.passage.openings).min(-1).mean(-1)

    def _leave(self) -> None:
        passage, compressor, impeller = self.passage, self.is_compressor, self.is_impeller
        blade_speed = self.machine.omega * passage.trailing.middle
        relative = self.compute_exit_tangential(self.speeds)
        static = self.static(self.rothalpy.mean(1)[:, None] + blade_speed**2 / (2 * self.cp), self.speeds, relative)
        leaving = np.hypot(self.speeds, relative)
        lost = (0.06 + 0.1 * impeller + 0.03 * self.arriving_mach[:, None] ** 2) * (
            self.arriving[:, None] if compressor else leaving
        ) ** 2
        entropy = lost / (2 * self.cp * static)
        self.exit_swirl, static, entropy, self.exit_mach, speed = self.passing(
            self.density(static, entropy),
            passage.trailing,
            relative + blade_speed,
            static,
            entropy,
            leaving / self.sound(static),
            self.speeds,
        )
        total = static + (speed**2 + self.exit_swirl**2) / (2 * self.cp)
        self.throttle = (
            self.mass_flow * np.sqrt(total / self.temperature) * self.pressure / self.pressure_at(total, entropy)
        )
        swirl = self.exit_swirl * passage.trailing.middle / passage.outlet.middle
        static = self.static(total[:, None], self.speeds, swirl[:, None])
        [static] = self.passing(self.density(static, entropy[:, None]), passage.outlet, static)
        self.back_pressure = self.pressure_at(static, entropy)


def first_point(
    blade: Blade, fluid: Fluid, inlet: Inlet, held: tuple[str, float] | None
) -> tuple[list[float], str, float, str]:
    """The inlet swirl [deg] from hub to casing, the quantity to hold, its value, and how that was chosen.

    A swirl that `inlet` sets is kept, and so is a `held` quantity.
    """
    with np.errstate(invalid="ignore"):
        line = _MeanLine(blade, fluid, inlet)
    omega, compressor = blade.machine.omega, blade.machine.kind == "compressor"
    passes = np.isfinite(line.back_pressure) & (line.mass_flow < CHOKE_MARGIN * line.choking_flow())
    passes &= (line.inlet_mach < FASTEST_INLET) & (compressor | (line.exit_mach < FASTEST_EXIT))
    if not passes.any():
        raise MfoptError("no flow fits this row at this speed; check --rpm, --swirl and --total-temperature")
    if held:
        miss, reason = getattr(line, held[0]) - held[1], "as given"
    elif not omega:
        miss, reason = np.maximum(line.inlet_mach, line.exit_mach) - STATOR_MACH, f"a Mach number near {STATOR_MACH}"
    else:
        miss, reason = line.measure_rotor_mismatch(line.exit_swirl)
    best = int(np.where(passes, np.abs(miss), np.inf).argmin())
    if best == np.flatnonzero(passes)[-1]:
        reason += ", or as near as choke allows"
    control = "throttle" if compressor else "back_pressure"
    value = float(getattr(line, control)[best])
    # A back pressure matters by its distance from the inlet's pressure.
    digits = 2 - int(np.floor(np.log10(value if compressor else abs(line.pressure - value))))
    control, value = held or (control, round(value, digits))
    return line.compute_inlet_swirl(best), control, value, reason


def estimate_liquid_point(
    blade: Blade, liquid: Liquid, inlet: Inlet, held: tuple[str, float] | None
) -> tuple[list[float], str, float, str, float]:
    """As `first_point`, followed by the fall [Pa] from the inlet's total to the outlet's static pressure."""
    line = _Triangles(blade, inlet, LIQUID_SPEEDS)
    passage, omega = line.passage, blade.machine.omega
    volume_flow = line.speeds * passage.leading.area
    exit_speed = volume_flow / passage.trailing.area
    relative = line.compute_exit_tangential(exit_speed)
    exit_swirl, leaving = relative + omega * passage.trailing.middle, np.hypot(exit_speed, relative)
    work = omega * (passage.trailing.middle * exit_swirl - (passage.leading.radius * line.tangential).mean(1))
    loss = (0.06 + 0.1 * line.is_impeller) * (line.arriving if line.is_compressor else leaving) ** 2 / 2
    outlet_speed = np.hypot(
        volume_flow / passage.outlet.area, exit_swirl * passage.trailing.middle / passage.outlet.middle
    )
    pressure_drop = liquid.density * (loss + outlet_speed**2 / 2 - work)
    if held:
        back_pressure = np.mean(listed(inlet.total_pressure)) - pressure_drop
        miss, reason = (liquid.density * volume_flow if held[0] == "mass_flow" else back_pressure) - held[1], "as given"
    elif omega:
        miss, reason = line.measure_rotor_mismatch(exit_swirl)
    else:
        miss = np.maximum(line.arriving, leaving) - STATOR_LIQUID_SPEED
        reason = f"a speed near {STATOR_LIQUID_SPEED:g} m/s"
    best = int(np.abs(miss).argmin())
    if not held and best in (0, len(miss) - 1):
        raise MfoptError("no flow suits this row's blade angles; give --mass-flow, and check --kind and --swirl")
    control, value = held or ("mass_flow", float(f"{liquid.density * volume_flow[best]:.3g}"))
    return line.compute_inlet_swirl(best), control, value, reason, float(pressure_drop[best])


def measure_area_ratio(blade: Blade) -> float:
    """Return the flow area at the end of the blade passage over that at its throat, at mid-span."""
    openings = _Passage(blade).openings[len(SPANS) // 2]
    return float(openings[-1] / openings.min())
