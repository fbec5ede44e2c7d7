"""The `pump` block of a case. Blade angles are measured from the circumference, as pump designers do."""

import math
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from pydantic import Field, ValidationError, model_validator

from mfopt.errors import MfoptError
from mfopt.settings import Settings

LARGEST = 10.0  # m


class Pump(Settings):
    """One stage of a centrifugal pump: a shrouded, single-entry impeller in a volute."""

    flow: float = Field(gt=0)
    """Design flow [m3/s]."""
    rpm: float = Field(gt=0)
    """Shaft speed."""
    stages: int = Field(1, ge=1)
    """Stages on the shaft, which share the bearings' and seals' loss. Every result is of one stage."""
    blades: int = Field(ge=2, le=100)
    """Number of blades."""
    beta1: float = Field(ge=8, le=60)
    """Blade angle at the middle of the leading edge [deg]."""
    beta2: float = Field(ge=10, le=60)
    """Blade angle at the outlet [deg]."""
    D2: float = Field(gt=0)
    """Outlet diameter of the impeller [m]."""
    b2: float = Field(gt=0)
    """Outlet width of the impeller [m]."""
    Ds: float = Field(gt=0)
    """Diameter of the eye, at the shroud [m]."""
    Dh: float = Field(ge=1e-4)
    """Diameter of the hub in the eye [m]."""
    wrap: float = Field(ge=30, le=240)
    """Angle round the shaft that a blade covers [deg]."""
    tongue_angle: float = Field(23.0, gt=0, le=60)
    """Angle round the shaft from the volute's start to its tongue [deg]."""
    D3_ratio: float = Field(1.05, gt=1, le=1.5)
    """Diameter of the volute's base circle, over D2."""
    throat_ratio: float = Field(1.4, gt=0)
    """Area between the blades at the outlet, at right angles to them, over the area of the volute's throat."""
    thickness: float = Field(0.004, gt=0)
    """Of a blade [m]."""
    clearance: float = Field(0.00025, ge=0)
    """Radial gap of the wear ring [m]."""

    @model_validator(mode="after")
    def _check_sizes(self) -> Self:
        if self.D2 > LARGEST:
            raise ValueError(f"D2 is {self.D2:g} m; lengths are in metres")
        if not self.Dh < self.Ds < 0.7 * self.D2:
            raise ValueError("Dh must be below Ds, and Ds below 0.7 of D2; lengths are in metres")
        if self.b2 > 0.25 * self.D2:
            raise ValueError("b2 must be below a quarter of D2; lengths are in metres")
        eye_speed, tip_speed = self.flow / (math.pi / 4 * (self.Ds**2 - self.Dh**2)), self.omega * self.D2 / 2
        if eye_speed > tip_speed:
            raise ValueError(
                f"flow is {self.flow:g}, which is {eye_speed:.0f} m/s in the eye; give it in m3/s. The impeller's tip "
                f"moves at {tip_speed:.2g} m/s at {self.rpm:g} rpm; write rpm with no thousands separator"
            )
        return self

    @property
    def omega(self) -> float:
        """Shaft speed [rad/s]."""
        return self.rpm * math.pi / 30

    def moved(self, offsets: Mapping[str, Any]) -> Self:
        """With one design's offsets added, to ten digits. Raises MfoptError if that is no pump."""
        sums = {name: getattr(self, name) + np.asarray(offset).item() for name, offset in offsets.items()}
        changes = {name: round(value) if name == "blades" else float(f"{value:.10g}") for name, value in sums.items()}
        try:
            return self.model_validate(self.model_dump(exclude_unset=True) | changes)
        except ValidationError as error:
            fault = error.errors()[0]
            cause = fault["msg"].removeprefix("Input ").removeprefix("Value error, ")
            raise MfoptError(" ".join([*map(str, fault["loc"]), cause])) from None
