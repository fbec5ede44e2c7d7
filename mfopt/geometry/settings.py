"""The `machine` and `variables` blocks of a case. docs/conventions.md states the signs."""

import math
from itertools import pairwise
from typing import Annotated, Literal, Self, get_args

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from mfopt.geometry.spanwise import Angle, Fraction, Positive, Spanwise
from mfopt.settings import Settings, lowered

MOST_BLADES = 100_000
FARTHEST = 1e4  # m; a linear cascade stands on a large radius

Parameter = Literal[
    "inlet_angle",
    "exit_angle",
    "stagger",
    "chord",
    "camber_shape",
    "thickness",
    "thickness_position",
    "leading_edge_radius",
    "trailing_edge_radius",
    "lean",
    "sweep",
]
PumpParameter = Literal["beta1", "beta2", "D2", "b2", "Ds", "Dh", "wrap", "tongue_angle", "D3_ratio", "throat_ratio"]
Varied = Literal[Parameter, PumpParameter, "blades"]
"""What a design variable may offset."""
ROW_UNITS: dict[str, str | None] = {
    **dict.fromkeys(get_args(Parameter), "m"),
    **dict.fromkeys(("inlet_angle", "exit_angle", "stagger"), "deg"),
    **dict.fromkeys(("camber_shape", "thickness_position", "blades")),
}
PUMP_UNITS: dict[str, str | None] = {
    "blades": None,
    **dict.fromkeys(("beta1", "beta2"), "deg"),
    **dict.fromkeys(("D2", "b2", "Ds", "Dh"), "m"),
    **dict.fromkeys(("wrap", "tongue_angle"), "deg"),
    **dict.fromkeys(("D3_ratio", "throat_ratio")),
}
VARIABLE_UNITS = ROW_UNITS | PUMP_UNITS
MEASURE_UNITS = {"max_thickness": "m", "section_area": "m**2", "root_stress": "Pa"}
"""What `mfopt.geometry.structure` gives."""
SECTION_SPANS = {"hub": 0.0, "mid": 0.5, "tip": 1.0}
WHOLE_BLADE = "blade"
"""The places that a measure may name."""


def _check_curve(points: list[tuple[float, float]]) -> list[tuple[float, float]]:
    if any(r <= 0 for _, r in points):
        raise ValueError("points are [x, r], and every radius must be above 0")
    if any(abs(value) > FARTHEST for point in points for value in point):
        raise ValueError(f"points are in metres, and none may lie beyond {FARTHEST:g}")
    if any(a == b for a, b in pairwise(points)):
        raise ValueError("the same point is given twice in a row")
    return points


Curve = Annotated[list[tuple[float, float]], Field(min_length=2), AfterValidator(_check_curve)]


class Gap(Settings):
    """Clearance between the blade and an end wall. A bare number is the height of a full-chord gap."""

    height: float = Field(gt=0)
    """Distance from the wall [m]."""
    start: float = Field(0.0, ge=0, le=0.9)
    """Where the gap begins, as a fraction of the meridional chord; it runs to the trailing edge."""


def _expand_gap(value: object) -> object:
    return value if value is None or isinstance(value, dict | Gap) else ({"height": value} if value else None)


OptionalGap = Annotated[Gap | None, BeforeValidator(_expand_gap)]


class Residual(Settings):
    """What the parameters miss of an imported blade: shifts of its points, as fractions of chord.

    Rows run from hub to casing, cosine-spaced. Columns run once round the section from the leading edge.
    """

    along: list[list[float]]
    """Shifts along the camber line, downstream."""
    across: list[list[float]]
    """Shifts at right angles to the camber line, towards +theta."""

    @model_validator(mode="after")
    def _check_tables(self) -> Self:
        for rows in (self.along, self.across):
            if len(rows) < 2 or len(rows[0]) < 4 or len({len(row) for row in rows}) > 1:
                raise ValueError("each table needs two or more rows of the same length, four values or more")
        return self


class BladeSettings(Settings):
    """The baseline blade. Each shape parameter is a number, a list from hub to casing, or {span: value}."""

    inlet_angle: Angle
    """Metal angle at the leading edge [deg]."""
    exit_angle: Angle
    """Metal angle at the trailing edge [deg]."""
    stagger: Angle | None = None
    """Angle of the chord line [deg]. Left out, it follows the mean of the two metal angles."""
    chord: Positive
    """Chord length [m]."""
    camber_shape: Spanwise = 0.0
    """Height added to the camber line at mid-chord, towards +theta, as a fraction of chord."""
    thickness: Positive
    """Greatest thickness [m]."""
    thickness_position: Fraction = 0.4
    """Where the thickness is greatest, as a fraction of chord."""
    leading_edge_radius: Positive
    """Radius of the leading edge [m]."""
    trailing_edge_radius: Positive
    """Radius of the trailing edge [m]."""
    lean: Spanwise = 0.0
    """Shift of the section towards +theta [m]."""
    sweep: Spanwise = 0.0
    """Shift of the section downstream, along its stream surface [m]."""
    position: float = Field(0.5, gt=0, lt=1)
    """Where the stacking line stands, as a fraction of the channel's length."""
    stacking: float = Field(0.5, ge=0, le=1)
    """The point of the chord line that lies on the stacking line, as a fraction of chord."""
    hold_radii: bool = True
    """Whether variables leave the edge radii of a radial or mixed-flow row unchanged."""
    hub_gap: OptionalGap = None
    """Clearance at the hub."""
    tip_gap: OptionalGap = None
    """Clearance at the casing."""
    hub_fillet: float = Field(0.0, ge=0, le=1)
    """Fillet radius at the hub [m]."""
    tip_fillet: float = Field(0.0, ge=0, le=1)
    """Fillet radius at the casing [m]."""
    density: float | None = Field(None, gt=0)
    """Of the blade's material, for root_stress [kg/m3]."""
    residual: Residual | None = None
    """What the parameters miss of an imported blade."""

    @model_validator(mode="after")
    def _check_ends(self) -> Self:
        for end in ("hub", "tip"):
            if getattr(self, f"{end}_gap") and getattr(self, f"{end}_fillet"):
                raise ValueError(f"give {end}_gap or {end}_fillet, not both")
        return self


class Machine(Settings):
    """One blade row in its channel. The ends of the two curves are the inlet and the outlet plane."""

    kind: Annotated[Literal["compressor", "turbine", "pump"], BeforeValidator(lowered)]
    """Decides how efficiency and loss are defined. A pump is made from a case's `pump` block."""
    blades: int = Field(ge=2, le=MOST_BLADES)
    """Number of blades."""
    rpm: float
    """Shaft speed, positive towards +theta; 0 for a stator."""
    hub: Curve
    """Points [x, r] from inlet to outlet [m]."""
    casing: Curve
    """Points [x, r] from inlet to outlet [m]."""
    blade: BladeSettings
    """The baseline blade."""

    @property
    def pitch(self) -> float:
        """Angle between blades [rad]."""
        return 2 * math.pi / self.blades

    @property
    def omega(self) -> float:
        """Signed shaft speed [rad/s]."""
        return self.rpm * math.pi / 30


def _expand_range(value: object) -> object:
    return (-value, value) if isinstance(value, int | float) and not isinstance(value, bool) else value


class Variable(Settings):
    """Offsets from one of the baseline's parameters, in that parameter's unit."""

    range: Annotated[tuple[float, float], BeforeValidator(_expand_range)]
    """[lowest, highest] offset, or one number for plus and minus."""
    points: int = Field(1, ge=1, le=9)
    """Number of design variables, evenly spaced from hub to casing and joined by a spline."""
    smooth: bool = True
    """With more than 3 `points`, the search proposes only offsets that reverse direction at most once along the span,
    and bend no more sharply than 3 points can. `false` lifts both limits."""

    @model_validator(mode="after")
    def _check_range(self) -> Self:
        low, high = self.range
        if not low <= 0 <= high or low == high:
            raise ValueError("range holds offsets from the baseline, so it must run from 0 or less to 0 or more")
        return self
