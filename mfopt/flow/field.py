"""The flow in one passage, whichever source it came from.

The last axis of every `state` is density [kg/m3], static pressure [Pa] and the absolute Vx, Vy and Vz [m/s].
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from mfopt.files import atomically


@dataclass(frozen=True)
class Plane:
    """The inlet or outlet of one passage, as rings from hub to casing. NumPy or torch; leading axes are a batch."""

    points: Any
    """x, y, z of the face centres [m], (..., rings, faces, 3)."""
    areas: Any
    """Area vectors, pointing downstream [m2], (..., rings, faces, 3)."""
    state: Any
    """(..., rings, faces, 5)"""


@dataclass(frozen=True)
class FlowField:
    """The state at points through the passage, and on the two planes that quantities are taken between."""

    points: np.ndarray
    """x, y, z [m], (streamwise, spanwise, pitchwise, 3) on a structured grid, else (points, 3)."""
    state: np.ndarray
    """(..., 5), at `points`."""
    inlet: Plane
    outlet: Plane

    def save(self, path: Path) -> None:
        """Write a NumPy .npz file, in single precision."""
        arrays = {"points": self.points, "state": self.state}
        for name in ("inlet", "outlet"):
            arrays |= {f"{name}_{part}": array for part, array in vars(getattr(self, name)).items()}
        with atomically(path) as scratch:
            np.savez(scratch, allow_pickle=False, **{name: array.astype(np.float32) for name, array in arrays.items()})

    @classmethod
    def load(cls, path: Path) -> Self:
        """Read what `save` wrote."""
        with np.load(path) as file:
            inlet, outlet = (
                Plane(*(file[f"{name}_{part}"].astype(float) for part in ("points", "areas", "state")))
                for name in ("inlet", "outlet")
            )
            return cls(file["points"], file["state"], inlet, outlet)


def to_cartesian(axial: Any, radial: Any, tangential: Any, theta: Any) -> np.ndarray:
    """(..., 3) x, y, z components of a vector at the angle `theta`."""
    cos, sin = np.cos(theta), np.sin(theta)
    return np.stack([axial, radial * cos - tangential * sin, radial * sin + tangential * cos], -1)


def to_cylindrical(vectors: Any, points: Any) -> tuple[Any, Any, Any]:
    """Axial, radial and tangential components of (..., 3) Cartesian vectors at `points`."""
    y, z = points[..., 1], points[..., 2]
    radius = (y**2 + z**2) ** 0.5
    along_y, along_z = vectors[..., 1], vectors[..., 2]
    return vectors[..., 0], (along_y * y + along_z * z) / radius, (along_z * y - along_y * z) / radius
