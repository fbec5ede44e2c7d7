"""What is known of a row besides its points, from a file or from flags."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, ValidationError

from mfopt.errors import MfoptError
from mfopt.geometry.settings import MOST_BLADES, OptionalGap
from mfopt.settings import Settings, lowered
from mfopt.units import convert, is_convertible, list_units

FASTEST_TIP = 900.0  # m/s


def _metres(unit: object) -> object:
    if isinstance(unit, str) and not is_convertible(unit, "m"):
        raise ValueError(f"use one of {', '.join(list_units('m'))}")
    return convert(1.0, unit, "m") if isinstance(unit, str) else unit


Axis = Literal["x", "y", "z", "+x", "+y", "+z", "-x", "-y", "-z"]


class Facts(Settings):
    """Only the fields that were set are known, so a gap of None can mean that there is none."""

    units: Annotated[float | None, BeforeValidator(_metres)] = Field(None, gt=0)
    """The length of the file's unit [m], or its name."""
    axis: Annotated[Axis | None, BeforeValidator(lowered)] = None
    """The axis of rotation; a sign gives the direction of the flow along it."""
    blades: int | None = Field(None, ge=2, le=MOST_BLADES)
    """Number of blades."""
    rpm: float | None = None
    """Shaft speed; its sign is not used."""
    tip_speed: float | None = Field(None, gt=0, le=FASTEST_TIP)
    """Speed of the blade at its greatest radius [m/s]. It overrules `rpm`."""
    direction: Literal[-1, 1] | None = None
    """+1 if the row turns towards +theta."""
    kind: Annotated[Literal["compressor", "turbine"] | None, BeforeValidator(lowered)] = None
    """The kind of row."""
    pitch: float | None = Field(None, gt=0)
    """Distance between the blades of a linear cascade [m]."""
    hub_gap: OptionalGap = None
    """Clearance at the hub [m]."""
    tip_gap: OptionalGap = None
    """Clearance at the casing [m]."""
    hub_fillet: float = Field(0.0, ge=0)
    """Radius of a fillet that the sections include [m]."""
    tip_fillet: float = Field(0.0, ge=0)
    """Radius of a fillet that the sections include [m]."""
    main_blade: bool = False
    """Splitters or tandem blades are left out, and not refused."""
    as_exported: bool = False
    """The curves follow mfopt's conventions, so nothing is trimmed or turned."""

    @property
    def rotates(self) -> bool:
        """Whether the row is known to be a rotor."""
        return bool(self.tip_speed or self.rpm)

    @classmethod
    def checked(cls, values: dict[str, object], source: object = None) -> Self:
        """From the `values` that are not None. Errors name `source`, or else the flag."""
        try:
            return cls.model_validate({key: value for key, value in values.items() if value is not None})
        except ValidationError as error:
            raise explained(error, source) from None

    def drop_overruled(self, values: dict[str, object]) -> dict[str, object]:
        """Return a file's `values` without those that these facts set, which then need not be valid."""
        return {name: value for name, value in values.items() if name not in self.model_fields_set}

    def over(self, other: Self) -> Self:
        """These facts, and those of `other` that they leave open."""
        return other.model_copy(update={name: getattr(self, name) for name in self.model_fields_set})


def explained(error: ValidationError, source: object = None) -> MfoptError:
    """The first fault, as one of the file `source`, or else of a flag."""
    fault = error.errors()[0]
    key, cause = str(next(iter(fault["loc"]), "")), fault["msg"].removeprefix("Value error, ").removeprefix("Input ")
    place = f"{source}: {key}" if source else f"--{key.replace('_', '-')}"
    return MfoptError(f"{place}: {cause}, not {str(fault['input'])[:40]!r}" if key else f"{source}: {cause}")
