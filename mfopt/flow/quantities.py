"""The names and units of the quantities that a flow field gives. docs/conventions.md defines them."""

from mfopt.flow.row import Row

GRAVITY = 9.80665

GAS: dict[str, str | None] = {
    "efficiency": None,
    "loss": None,
    "mass_flow": "kg/s",
    "pressure_ratio": None,
    "temperature_ratio": None,
    "power": "W",
    "work": "J/kg",
    "turning": "deg",
    "inlet_angle": "deg",
    "exit_angle": "deg",
    "back_pressure": "Pa",
    "throttle": "kg/s",
    "mixed_efficiency": None,
    "mixed_loss": None,
    "mass_imbalance": None,
}
IMPELLER = {"impeller_head": "m", "euler_head": "m", "impeller_efficiency": None}
"""What the field of a pump's impeller gives, beside its mass flow and imbalance."""
STAGE = {"efficiency": None, "head": "m", "power": "W", "npsh": "m", "mass_flow": "kg/s"}
"""What a pump's loss model makes of that."""
UNITS = GAS | STAGE | IMPELLER
ROTOR_ONLY = ("efficiency", "mixed_efficiency", "power", "work")
GAS_ONLY = ("temperature_ratio", "throttle")


def names(rotating: bool, pump: bool = False, liquid: bool = False, turbine: bool = False) -> list[str]:
    """The quantities of a pump stage, or of a rotor or a stator in a gas or a liquid."""
    if pump:
        return [*STAGE, *IMPELLER]
    selected = [name for name in GAS if rotating or name not in ROTOR_ONLY]
    if not liquid:
        return selected
    # Where a liquid's total pressure falls, it may pass through 0, at which a pressure ratio is singular.
    excluded = GAS_ONLY if rotating and not turbine else (*GAS_ONLY, "pressure_ratio")
    selected = [name for name in selected if name not in excluded]
    return [selected[0], "head", *selected[1:]] if rotating else selected


def get_names(row: Row) -> list[str]:
    """Return `names` for `row`, whose kind is "pump" exactly when its case has a `pump` block."""
    return names(row.omega != 0, row.kind == "pump", row.density is not None, row.kind == "turbine")


def label(quantity: str) -> str:
    """A quantity's name, with its unit."""
    return f"{quantity} [{UNITS[quantity]}]" if UNITS.get(quantity) else quantity
