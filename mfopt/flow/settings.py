"""The `fluid` and `operating_points` blocks of a case."""

from typing import Any, Self

import numpy as np
from pydantic import Field, model_validator

from mfopt.flow import air
from mfopt.geometry.spanwise import Angle, Distribution, Positive, profile
from mfopt.settings import Settings

CONTROLS = ("throttle", "back_pressure", "mass_flow")
AMBIENT_TEMPERATURES = (200.0, 350.0)
"""The range of inlet total temperature [K] in which `Fluid` has its constant defaults."""
AIR_LIKE_GAMMAS = (1.25, 1.42)
"""The range of gamma in which a gas is taken for air or its combustion products, which have air's gas constant."""


def compute_span_average(distribution: Distribution) -> float:
    """Return the mean of an inlet profile from hub to casing."""
    return float(profile(distribution, np.linspace(0, 1, 21)).mean())


class Fluid(Settings):
    """A perfect gas. Omitted keys are air's: these defaults for an inlet of 200 to 350 K, else at its temperature."""

    cp: float = Field(1005.0, gt=0)
    """Specific heat at constant pressure [J/kg/K]."""
    gamma: float = Field(1.4, gt=1, lt=2)
    """Ratio of specific heats."""
    viscosity: float = Field(1.8e-5, gt=0)
    """Dynamic viscosity [Pa s]."""

    def infer_properties(self, inlet: "Inlet") -> dict[str, float]:
        """Return the omitted properties at the total temperature of `inlet`; none if that is ambient."""
        temperature = compute_span_average(inlet.total_temperature)
        if AMBIENT_TEMPERATURES[0] <= round(temperature, 6) <= AMBIENT_TEMPERATURES[1]:
            return {}
        properties, explicit_keys = air.compute_air_properties(temperature)._asdict(), self.model_fields_set
        # One explicit value of gamma and cp fixes the other through the gas constant, which keeps the density right.
        min_gamma, max_gamma = AIR_LIKE_GAMMAS
        if "gamma" in explicit_keys and min_gamma <= self.gamma <= max_gamma:
            properties["cp"] = round(air.GAS_CONSTANT / (1 - 1 / self.gamma), 1)
        if "cp" in explicit_keys and 1 / max_gamma <= 1 - air.GAS_CONSTANT / self.cp <= 1 / min_gamma:
            properties["gamma"] = round(self.cp / (self.cp - air.GAS_CONSTANT), 4)
        return {name: value for name, value in properties.items() if name not in explicit_keys}

    def resolve_properties(self, inlet: "Inlet") -> "Fluid":
        """Return the gas at `inlet`. Omitted keys stay unset, so the result can be resolved again at another inlet."""
        values: dict[str, Any] = self.model_dump(exclude_unset=True) | self.infer_properties(inlet)
        return Fluid.model_construct(set(self.model_fields_set), **values)


class Liquid(Settings):
    """An incompressible fluid. `density` selects it for a blade row; a pump has water at 20 C by default."""

    density: float = Field(998.2, gt=0)
    """[kg/m3]"""
    viscosity: float = Field(1.0e-3, gt=0)
    """Dynamic viscosity [Pa s]."""


class Inlet(Settings):
    """The flow at the inlet plane. Each value is a number, a list from hub to casing, or {span: value}."""

    total_pressure: Positive = 101325.0
    """Absolute total pressure [Pa]."""
    total_temperature: Positive = 288.15
    """Absolute total temperature [K]."""
    swirl: Angle = 0.0
    """Absolute flow angle, positive towards +theta [deg]."""


class OperatingPoint(Settings):
    """An inlet state and one way to set the flow. Every design and every fidelity runs at the same setting."""

    inlet: Inlet = Inlet()
    """The flow at the inlet plane."""
    throttle: float | None = Field(None, gt=0)
    """Mass flow x sqrt(temperature ratio) / (exit over inlet total pressure) [kg/s]; suits compressors."""
    back_pressure: float | None = Field(None, gt=0)
    """Area-averaged static pressure at the outlet plane [Pa]; suits turbines."""
    mass_flow: float | None = Field(None, gt=0)
    """Mass flow through the whole annulus [kg/s]."""
    flow: float | None = Field(None, ge=0.1, le=2)
    """A pump's flow, as a fraction of its design flow."""
    speed: float = Field(1.0, gt=0)
    """Shaft speed as a fraction of the machine's."""
    weight: float = Field(1.0, ge=0)
    """This point's share in the objective."""

    @model_validator(mode="after")
    def _check_control(self) -> Self:
        if sum(getattr(self, name) is not None for name in (*CONTROLS, "flow")) != 1:
            raise ValueError(f"give exactly one of {', '.join(CONTROLS)}, or a pump's flow")
        return self

    @property
    def control(self) -> tuple[str, float]:
        """The name of the quantity that is held, and its value."""
        return next((name, value) for name in CONTROLS if (value := getattr(self, name)) is not None)
