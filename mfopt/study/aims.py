"""The `objective`, `objectives` and `constraints` blocks of a case."""

import re
import sys
from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, WrapValidator, model_validator

from mfopt.flow.quantities import UNITS
from mfopt.geometry.settings import MEASURE_UNITS, WHOLE_BLADE
from mfopt.settings import Settings
from mfopt.study.hints import nearest

_PERCENTAGE = re.compile(r"([+-]?(?:\d+\.?\d*|\.\d+))\s*%")


@dataclass(frozen=True)
class Subject:
    """What an objective or a constraint names: `quantity`, `quantity@place` or `component:output`."""

    kind: Literal["flow", "geometry", "own"]
    place: str | None
    """An operating point, a section, or the label of the user's component."""
    quantity: str

    @classmethod
    def of(cls, key: str) -> "Subject":
        """Raises ValueError for a name that nothing gives."""
        if ":" in key:
            return cls("own", *key.split(":", 1))
        quantity, at, place = key.partition("@")
        if quantity not in (known := [*UNITS, *MEASURE_UNITS]):
            raise ValueError(f"'{quantity}' is not a quantity; {nearest(quantity, known)}")
        return cls("flow" if quantity in UNITS else "geometry", place if at else None, quantity)

    @property
    def source(self) -> str:
        """Its name in the model, unless it stands for every operating point."""
        return f"{self.place or WHOLE_BLADE}:{self.quantity}"


def _check_subject(key: str) -> str:
    Subject.of(key)
    return key


def _parse_bound(value: Any, _handler: Any) -> float | str:
    if isinstance(value, str) and _PERCENTAGE.fullmatch(value):
        return value
    if isinstance(value, bool) or not isinstance(value, int | float):
        raise ValueError("give a number, or a change from the baseline such as -0.5%")
    if not abs(value) <= sys.float_info.max:
        raise ValueError("should be a finite number")
    # An integer keeps its type, by which the plausibility checks distinguish `within: 1` from `within: 1.0`.
    return int(value) if isinstance(value, int) else float(value)


Quantity = Annotated[str, AfterValidator(_check_subject)]
Bound = Annotated[int | float | str, WrapValidator(_parse_bound)]


def _number(bound: float | str) -> float:
    return float(bound.rstrip("%")) / 100 if isinstance(bound, str) else float(bound)


class Objective(Settings):
    """One quantity, averaged over the operating points by their weights unless it names one."""

    maximize: Quantity | None = None
    """The quantity to raise."""
    minimize: Quantity | None = None
    """The quantity to lower."""

    @model_validator(mode="after")
    def _check_one(self) -> Self:
        if (self.maximize is None) == (self.minimize is None):
            raise ValueError("give either maximize or minimize")
        return self

    @property
    def quantity(self) -> str:
        """Whichever is given."""
        return str(self.maximize or self.minimize)


class Constraint(Settings):
    """Limits on a quantity. A percentage is a change from the baseline's value at the same fidelity."""

    min: Bound | None = None
    """The least value, or the least change such as -0.5%."""
    max: Bound | None = None
    """The greatest value, or the greatest change such as +2%."""
    within: Bound | None = None
    """The greatest distance from the baseline's value, in the quantity's unit or as a percentage."""
    equals: Bound | None = None
    """The value to hold, or the change such as +2%."""
    tolerance: Bound | None = None
    """How far from `equals` it may be, in the quantity's unit or as a percentage."""

    @model_validator(mode="after")
    def _check_bounds(self) -> Self:
        ends = self.min is not None or self.max is not None
        if ends + (self.within is not None) + (self.equals is not None) != 1:
            raise ValueError("give within, or equals, or else min, max or both")
        if (self.equals is None) != (self.tolerance is None):
            raise ValueError("equals and tolerance go together, since no solver meets a value exactly")
        for name in ("within", "tolerance"):
            if getattr(self, name) is not None and _number(getattr(self, name)) <= 0:
                raise ValueError(f"{name} must be above 0")
        if isinstance(self.equals, str) and not isinstance(self.tolerance, str):
            raise ValueError("equals is a percentage, so tolerance must be one too")
        if self.equals == 0 and isinstance(self.tolerance, str):
            raise ValueError("a percentage of 0 is no tolerance; give it in the quantity's unit")
        for bound in (self.min, self.max, self.equals):
            if isinstance(bound, str) and bound[0] not in "+-" and _number(bound):
                raise ValueError(f"{bound} needs a sign, as it is a change from the baseline: 99% of it is -1%")
        for lower, upper in self.bounds().values():
            if lower is not None and upper is not None and lower >= upper:
                raise ValueError("min must be below max")
        return self

    def bounds(self) -> dict[Any, list[float | None]]:
        """[lower, upper] for each basis of `mfopt.components.goals.Limit` in use."""
        if self.equals is not None and self.tolerance is not None:
            relative, target, width = isinstance(self.equals, str), _number(self.equals), _number(self.tolerance)
            width *= abs(target) if isinstance(self.tolerance, str) and not relative else 1
            return {"change" if relative else "value": [target - width, target + width]}
        if self.within is not None:
            return {
                "change" if isinstance(self.within, str) else "shift": [-_number(self.within), _number(self.within)]
            }
        bounds: dict[str, list[float | None]] = {}
        for side, bound in enumerate((self.min, self.max)):
            if bound is not None:
                bounds.setdefault("change" if isinstance(bound, str) else "value", [None, None])[side] = _number(bound)
        return bounds
