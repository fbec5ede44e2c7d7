"""The `fluid`, the operating point and the aims of an imported case."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from pydantic import ValidationError

from mfopt.errors import MfoptError
from mfopt.flow.settings import CONTROLS, Fluid, Inlet, Liquid, OperatingPoint, compute_span_average
from mfopt.geometry.blade import Blade
from mfopt.geometry.formats.settings import explained
from mfopt.geometry.importing.row import ImportedRow, Notes
from mfopt.geometry.settings import Machine
from mfopt.study.trial_points import Adjustment
from mfopt.study.triangles import estimate_liquid_point, first_point

POINT = "operating_points.design"
FLUID_KEYS = ("density", "viscosity", "gamma", "cp")
MAX_INCOMPRESSIBLE_MACH = 0.2  # of the blade's tip


def _round_significant(value: float, digits: int = 3) -> float:
    return float(f"{value:.{digits}g}")


@dataclass(frozen=True)
class GivenFlow:
    """What the user said of the flow. The settings' unset keys are left to `import`."""

    fluid: Fluid | Liquid
    inlet: Inlet
    held: tuple[str, float] | None
    """One of `CONTROLS`, and its value."""

    @classmethod
    def parse(cls, flow: Mapping[str, float | None]) -> Self:
        """From keys of an `Inlet`, of `FLUID_KEYS` and of `CONTROLS`. Errors name the flag."""
        given = {name: value for name, value in flow.items() if value is not None}
        held, fluid = ({name: given.pop(name) for name in names if name in given} for names in (CONTROLS, FLUID_KEYS))
        if len(held) > 1:
            raise MfoptError("give only one of --throttle, --back-pressure and --mass-flow")
        if "density" in fluid and (gas_keys := [key for key in ("gamma", "cp", "throttle") if key in fluid | held]):
            raise MfoptError(f"--{gas_keys[0]} is for a gas, and --density makes the fluid a liquid")
        try:
            return cls(
                (Liquid if "density" in fluid else Fluid).model_validate(fluid),
                Inlet.model_validate(given),
                OperatingPoint.model_validate(held).control if held else None,
            )
        except ValidationError as error:
            raise explained(error) from None


def _to_incompressible(flow: GivenFlow, row: ImportedRow, assumed: Notes) -> GivenFlow:
    """Return `flow` at the inlet's constant density, if it is a rotor's gas at a low Mach number."""
    if isinstance(flow.fluid, Liquid) or (flow.held and flow.held[0] == "throttle"):
        return flow
    gas = flow.fluid.resolve_properties(flow.inlet)
    pressure, temperature = map(compute_span_average, (flow.inlet.total_pressure, flow.inlet.total_temperature))
    sound_speed = math.sqrt((gas.gamma - 1) * gas.cp * temperature)
    tip_mach = abs(row.fit.machine.omega) * row.tip_radius / sound_speed
    if not 0 < tip_mach < MAX_INCOMPRESSIBLE_MACH:
        return flow
    assumed["fluid"] = (
        f"a gas of constant density, since the compressible solver fails at this tip Mach number of {tip_mach:.2f}"
    )
    density = _round_significant(gas.gamma * pressure / sound_speed**2, 4)
    return replace(flow, fluid=Liquid(density=density, viscosity=gas.viscosity))


def _build_fluid_block(flow: GivenFlow, assumed: Notes) -> dict[str, float]:
    given = flow.fluid.model_dump(exclude_unset=True)
    if isinstance(flow.fluid, Liquid):
        if "viscosity" not in given:
            assumed["fluid.viscosity"] = f"the viscosity of water at 20 C, {flow.fluid.viscosity:g} Pa s (--viscosity)"
        return flow.fluid.model_dump()
    inferred = flow.fluid.infer_properties(flow.inlet)
    if omitted := [name for name in ("gamma", "cp", "viscosity") if name not in given]:
        gas = flow.fluid.resolve_properties(flow.inlet)
        values = ", ".join(f"{name} {getattr(gas, name):g}" for name in omitted)
        assumed["fluid" if given or inferred else "operating_points"] = (
            f"air{' at the inlet temperature' if inferred else ''}, with {values} "
            "(--gamma, --cp and --viscosity for another gas; --density for a liquid)"
        )
    return inferred | given


def _build_point(blade: Blade, flow: GivenFlow, adjustment: Adjustment, assumed: Notes) -> dict[str, Any]:
    inlet, state = flow.inlet, flow.inlet.model_dump()
    if isinstance(flow.fluid, Liquid):
        swirl, control, value, reason, pressure_drop = estimate_liquid_point(blade, flow.fluid, inlet, flow.held)
        del state["total_temperature"]
        if "total_pressure" not in inlet.model_fields_set:
            if control != "back_pressure" and pressure_drop > state["total_pressure"] / 2:
                state["total_pressure"] = _round_significant(state["total_pressure"] + pressure_drop)
            assumed[f"{POINT}.inlet.total_pressure"] = f"{state['total_pressure']:g} Pa at the inlet (--total-pressure)"
    else:
        swirl, control, value, reason = first_point(blade, flow.fluid.resolve_properties(inlet), inlet, flow.held)
        for name, unit in (("total_pressure", "Pa"), ("total_temperature", "K")):
            if name not in inlet.model_fields_set:
                assumed[f"{POINT}.inlet.{name}"] = f"standard air, {state[name]:g} {unit} (--{name.replace('_', '-')})"
    if "swirl" not in inlet.model_fields_set:
        note = "the swirl of least incidence" if any(swirl) else "no inlet swirl"
        if any(swirl) and adjustment.swirl_factor != 1:
            note += f", with its tangent times {adjustment.swirl_factor:g} so that the solver converges"
            swirl = np.degrees(np.arctan(adjustment.swirl_factor * np.tan(np.radians(swirl)))).round(1).tolist()
        state["swirl"] = swirl if len(set(swirl)) > 1 else swirl[0]
        assumed[f"{POINT}.inlet.swirl"] = f"{note} (--swirl)"
    if not flow.held:
        if (factor := adjustment.flow_factor) != 1:
            reason = f"about {factor:.0%} of the estimate for {reason}, so that the solver converges"
            if control == "back_pressure":  # The pressure ratio's logarithm grows with the square of a low flow.
                pressure = compute_span_average(inlet.total_pressure)
                value = _round_significant(pressure * (value / pressure) ** factor**2, 5)
            else:
                value = _round_significant(value * factor)
        flags = (
            "--mass-flow or --back-pressure"
            if isinstance(flow.fluid, Liquid)
            else "--mass-flow, --back-pressure or --throttle"
        )
        assumed[f"{POINT}.{control}"] = f"{control} {value:g}, for {reason} ({flags})"
    return {"inlet": state, control: value}


def build_flow_blocks(row: ImportedRow, flow: GivenFlow, adjustment: Adjustment, assumed: Notes) -> dict[str, Any]:
    """Return the case's `fluid`, if it is not the default, and its `operating_points`. Assumptions go to `assumed`."""
    flow = _to_incompressible(flow, row, assumed) if adjustment.incompressible else flow
    fluid = _build_fluid_block(flow, assumed)
    point = _build_point(Blade(row.fit.machine), flow, adjustment, assumed)
    return ({"fluid": fluid} if fluid else {}) | {"operating_points": {"design": point}}


def build_aims(machine: Machine, flow_blocks: Mapping[str, Any]) -> dict[str, Any]:
    """Return the objective, and the constraints by which a design may not win by doing less."""
    is_liquid = "density" in flow_blocks.get("fluid", {})
    constraints: dict[str, Any] = {"mass_flow": {"within": "1%"}}
    if is_liquid and "mass_flow" in flow_blocks["operating_points"]["design"]:
        # The flow is exact, so a turbine's swallowing capacity shows in its head.
        constraints = {"head": {"within": "2%"}} if machine.rpm and machine.kind == "turbine" else {}
    if machine.rpm:
        duty = "work" if machine.kind == "turbine" else "head" if is_liquid else "pressure_ratio"
        constraints[duty] = {"min": "-0.5%"}
    else:
        constraints["exit_angle"] = {"within": 0.5}
    return {
        "objective": {"maximize": "efficiency"} if machine.rpm else {"minimize": "loss"},
        "constraints": constraints,
    }
