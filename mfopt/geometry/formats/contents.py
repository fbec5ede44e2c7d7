"""What a reader finds in a blade file, before any of it is interpreted."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from mfopt.geometry.formats.settings import Facts
from mfopt.geometry.spanwise import Array

UNSUPPORTED = "splitters and tandem blades are not supported; --main-blade imports the longest blade alone"
SAME_LENGTH = 0.01  # relative


@dataclass(frozen=True)
class Points:
    """One curve."""

    values: Array
    """(n, 3) x, y, z in the file's own axes, or axial position, radius and theta [rad]."""
    source: str
    """File and line, for messages."""
    cylindrical: bool = False
    """Which of the two."""
    units: float | None = None
    """The unit of length [m], where the columns name it."""

    def then(self, other: Self, step: int = 1) -> Self:
        """This curve followed by `other`, which runs backwards if `step` is -1."""
        return replace(self, values=np.vstack([self.values, other.values[::step]]))


@dataclass(frozen=True)
class Contents:
    """One row. The hub and the casing may come in pieces, or not at all."""

    sections: list[Points]
    hub: list[Points] = field(default_factory=list)
    casing: list[Points] = field(default_factory=list)
    facts: Facts = field(default_factory=Facts)
    has_other_blades: bool = False
    """Whether the file has splitters or tandem blades. `sections` are then the main blade's."""
    default_units: float | None = None
    """The unit of length [m] to assume if nothing states one."""


def find_main_blade(blades: list[list[Points]]) -> int:
    """Return the index of the blade with the longest sections, the first of any that are equal."""

    def measure_length(section: Points) -> float:
        return float(np.linalg.norm(np.ptp(section.values[:, : 2 if section.cylindrical else 3], axis=0)))

    lengths = np.array([max(map(measure_length, sections), default=0) for sections in blades])
    return int((lengths >= (1 - SAME_LENGTH) * lengths.max()).argmax())
