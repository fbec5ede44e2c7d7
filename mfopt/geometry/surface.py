"""A blade's points as a closed triangulated surface."""

import numpy as np
import pyvista as pv

from mfopt.geometry.spanwise import Array


def _split(a: Array, b: Array, c: Array, d: Array) -> Array:
    """Two triangles for each quadrilateral a, b, c, d."""
    return np.concatenate([np.stack(corners, -1).reshape(-1, 3) for corners in ((a, b, c), (a, c, d))])


def _cap(loop: Array) -> Array:
    """A ladder between the two sides of a section."""
    half = len(loop) // 2
    one, other = loop[1:half], loop[:half:-1]
    edges = [[loop[0], one[0], other[0]], [loop[half], other[-1], one[-1]]]
    return np.concatenate([_split(one[:-1], one[1:], other[1:], other[:-1]), edges])


def triangulate(points: Array) -> pv.PolyData:
    """The watertight surface through (sections, loop_points, 3) points, with outward normals."""
    index = np.arange(points.shape[0] * points.shape[1]).reshape(points.shape[:2])
    ahead = np.roll(index, -1, axis=1)
    sides = _split(index[:-1], ahead[:-1], ahead[1:], index[1:])
    faces = np.concatenate([sides, _cap(index[0])[:, ::-1], _cap(index[-1])])
    return pv.PolyData.from_regular_faces(points.reshape(-1, 3), faces)
