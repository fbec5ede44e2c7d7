"""What the integrals must know beside the flow itself."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Row:
    """A blade row at one shaft speed, and its fluid."""

    kind: str
    """compressor, turbine or pump."""
    blades: int
    omega: float
    """Signed shaft speed [rad/s]."""
    cp: float = 0.0
    """[J/kg/K]"""
    gamma: float = 0.0
    density: float | None = None
    """Of a liquid [kg/m3], which has no cp or gamma."""

    @property
    def is_liquid_row(self) -> bool:
        """Whether this is a `machine` in a liquid, as opposed to one in a gas or a `pump` block's impeller."""
        return self.density is not None and self.kind != "pump"

    @property
    def gas_constant(self) -> float:
        """[J/kg/K]"""
        return self.cp * (1 - 1 / self.gamma)
