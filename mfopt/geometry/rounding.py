"""Take most of the faceting out of a coarse triangle mesh. Flat facets make a convex blade thinner than it is."""

import numpy as np

from mfopt.geometry.spanwise import Array

SMOOTH_COSINE = 0.9  # between a facet's normal and a corner's; below it, the corner is on a real edge


def _unit(vectors: Array) -> Array:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(min=1e-300)


def _vertex_normals(vertices: Array, triangles: Array) -> Array:
    """With the weights of Max (1999), which suit uneven facets. They are 0 on real edges, and have either sign."""
    corners = vertices[triangles]
    ahead, behind = (np.roll(corners, step, axis=1) - corners for step in (-1, 1))
    normals = np.cross(ahead, behind)
    weights = np.linalg.norm(normals, axis=-1) / ((ahead**2).sum(-1) * (behind**2).sum(-1)).clip(min=1e-300)
    normals, reference, sums = _unit(normals), np.zeros_like(vertices), np.zeros_like(vertices)
    reference[triangles] = normals  # The triangles may face either way.
    np.add.at(sums, triangles, normals * (weights * np.sign((normals * reference[triangles]).sum(-1)))[..., None])
    found = _unit(sums)
    found[triangles[np.abs((found[triangles] * normals).sum(-1)) < SMOOTH_COSINE]] = 0
    return found


def rounded(vertices: Array, triangles: Array, free: Array) -> tuple[Array, Array]:
    """Each triangle as four, with the middle of each edge on the curve that is normal to its ends' normals.

    An edge stays straight unless both of its vertices are `free`.
    """
    ends = np.sort(np.stack([triangles, np.roll(triangles, -1, axis=1)], -1).reshape(-1, 2))
    edges, middles = np.unique(ends, axis=0, return_inverse=True)
    normals, along = (_vertex_normals(vertices, triangles) * free[:, None])[edges], np.diff(vertices[edges], axis=1)
    one, other = ((normals * along).sum(-1, keepdims=True) * normals * [[-1], [1]] / 4).swapaxes(0, 1)
    # A long edge magnifies the error of a normal, so it bulges only as far as both of its ends agree.
    height = np.linalg.norm([one, other], axis=-1).min(axis=0) * ((one * other).sum(-1) > 0)
    added = vertices[edges].mean(axis=1) + height[:, None] * _unit(_unit(one) + _unit(other))
    middles = len(vertices) + middles.reshape(-1, 3)
    at_corners = np.stack([triangles, middles, np.roll(middles, 1, axis=1)], -1).reshape(-1, 3)
    return np.vstack([vertices, added]), np.vstack([at_corners, middles])
