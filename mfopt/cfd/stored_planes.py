"""A field's inlet and outlet planes in its mesh's field data, so that a saved field gives the solver's quantities.

The mesh's points are cell centres, which stop short of the planes.
"""

import numpy as np
import pyvista as pv

from mfopt.flow.field import Plane

_ENDS = ("inlet", "outlet")
_FINGERPRINT = "mfopt_fingerprint"
_TOLERANCE = 1e-5  # Legacy ASCII files keep six digits.


def _compute_fingerprint(points: np.ndarray, state: np.ndarray) -> np.ndarray:
    """Return the (2, 8) mean and standard deviation of the coordinates and the state, over the finite rows."""
    rows = np.concatenate([points, state], axis=-1, dtype=float).reshape(-1, 8)
    rows = rows[np.isfinite(rows).all(axis=1)]
    return np.stack([rows.mean(axis=0), rows.std(axis=0)]) if len(rows) else np.full((2, 8), np.nan)


def store_planes(mesh: pv.DataSet, planes: tuple[Plane, Plane], points: np.ndarray, state: np.ndarray) -> None:
    """Add the inlet and the outlet to `mesh`, with a fingerprint of the `points` and `state` that they belong to."""
    for end, plane in zip(_ENDS, planes, strict=True):
        faces = np.concatenate([plane.points, plane.areas, plane.state], axis=-1, dtype=float)
        mesh.field_data[f"mfopt_{end}"] = faces.ravel()
        mesh.field_data[f"mfopt_{end}_shape"] = np.array(faces.shape, np.int32)
    mesh.field_data[_FINGERPRINT] = _compute_fingerprint(points, state).ravel()


def load_planes(mesh: pv.DataSet, points: np.ndarray, state: np.ndarray) -> tuple[Plane, Plane] | None:
    """Return the stored inlet and outlet, or None if there are none, or if `points` or `state` have changed since."""
    try:
        stored = np.reshape(mesh.field_data[_FINGERPRINT], (2, 8))
        faces = [np.reshape(mesh.field_data[f"mfopt_{end}"], mesh.field_data[f"mfopt_{end}_shape"]) for end in _ENDS]
    except (KeyError, ValueError):
        return None
    if not (np.abs(_compute_fingerprint(points, state) - stored) <= _TOLERANCE * np.abs(stored).sum(axis=0)).all():
        return None
    inlet, outlet = (Plane(*np.split(np.array(each, float), [3, 6], axis=-1)) for each in faces)
    return inlet, outlet
