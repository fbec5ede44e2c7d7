"""The flow on an inlet or outlet plane, interpolated from points that have no cells to cut."""

import numpy as np
from scipy.interpolate import LinearNDInterpolator
from scipy.spatial import KDTree

from mfopt.cfd.external.quantities import Unreadable

RING_COUNT, FACE_COUNT = 96, 32
ON_PLANE = 2e-4
"""The distance, as a fraction of the span, within which a point counts as lying on the plane."""
_SPAN_BANDS, _PITCH_BANDS = 4, 3
_MAX_SPAN_GAP, _MAX_PITCH_GAP = 0.3, 0.4
_MAX_POINTS = 30_000


def compute_ring_edges() -> np.ndarray:
    """Return RING_COUNT + 1 fractions of the span, clustered towards the end walls."""
    return (1 - np.cos(np.linspace(0, np.pi, RING_COUNT + 1))) / 2


def _select_nearest_layer(coordinates: np.ndarray, candidates: np.ndarray, is_only_side: bool) -> np.ndarray:
    """Return the indices among `candidates`, all on one side, that are about as near to the plane as any near them."""
    distance, span, pitch = np.abs(coordinates[candidates]).T
    bands = np.minimum(span * _SPAN_BANDS, _SPAN_BANDS - 1).astype(int) * _PITCH_BANDS + (pitch * _PITCH_BANDS).astype(
        int
    )
    selected = []
    for band in np.unique(bands):
        members = np.flatnonzero(bands == band)
        # A structured band of n points has layers of about n^(2/3); an unstructured one needs as many for its detail.
        rank = int(len(members) ** (2 / 3) / 2)
        first_layer = members[distance[members] <= 1.5 * distance[members].min()]
        if is_only_side and len(first_layer) >= max(3, rank / 4):  # The nodes on a boundary, or the cells next to it.
            selected.append(first_layer)
        else:
            selected.append(members[distance[members] <= 2 * np.partition(distance[members], rank)[rank]])
    return candidates[np.concatenate(selected)]


def _check_coverage(span: np.ndarray, pitch: np.ndarray, description: str) -> None:
    if np.diff(np.sort([0, *span, 1])).max() > _MAX_SPAN_GAP:
        raise Unreadable(f"its points do not cover the span of {description}; check its axis and scale")
    for band in np.array_split(pitch[np.argsort(span)], _SPAN_BANDS):
        if (gap := np.diff(np.sort(band), append=band.min(initial=1) + 1).max(initial=0) or 1) > _MAX_PITCH_GAP:
            raise Unreadable(f"its points cover {1 - gap:.2f} passages on {description}, and need to cover one")


def interpolate_plane(
    coordinates: np.ndarray, state: np.ndarray, pitch_length: float, max_distance: float, description: str
) -> np.ndarray:
    """Return the (RING_COUNT, FACE_COUNT, 5) state at the face centres of the plane that `description` names.

    `coordinates` are (points, 3): the distance from the plane and from the hub, both as fractions of the span, and the
    angle in pitches. `pitch_length` and `max_distance`, that of the nearest points, are fractions of the span too.
    """
    distance = np.where(np.abs(coordinates[:, 0]) <= ON_PLANE, 0, coordinates[:, 0])
    coordinates = np.column_stack([distance, coordinates[:, 1], coordinates[:, 2] % 1 % 1])
    is_near = np.abs(coordinates[:, 1] - 0.5) < 0.55
    if np.abs(distance[is_near]).min(initial=np.inf) > max_distance:
        raise Unreadable(f"it does not reach {description}; check its axis and scale")
    is_near &= np.abs(distance) <= 4 * max_distance
    is_one_sided = not distance[is_near].min() < 0 < distance[is_near].max()
    sides = [is_near] if is_one_sided else [is_near & (distance >= 0), is_near & (distance < 0)]
    selected = np.concatenate(
        [_select_nearest_layer(coordinates, np.flatnonzero(side), is_one_sided) for side in sides]
    )
    selected = np.random.default_rng(0).permutation(selected)[:_MAX_POINTS]
    coordinates, state = coordinates[selected], state[selected]
    _check_coverage(coordinates[:, 1], coordinates[:, 2], description)

    # Mirror images enclose the plane where the points are on one side only, and copies make the flow periodic.
    if is_one_sided:
        coordinates[:, 0] = np.abs(coordinates[:, 0]) + ON_PLANE
        coordinates, state = np.vstack([coordinates, coordinates * [-1, 1, 1]]), np.vstack([state, state])
    coordinates = np.vstack([coordinates + np.array([0, 0, shift]) for shift in (-1, 0, 1)])
    is_needed = np.abs(coordinates[:, 2] - 0.5) <= 0.5 + _MAX_PITCH_GAP
    coordinates, state = coordinates[is_needed] * [1, 1, pitch_length], np.tile(state, (3, 1))[is_needed]

    edges = compute_ring_edges()
    spans = np.clip((edges[1:] + edges[:-1]) / 2, coordinates[:, 1].min() + 1e-7, coordinates[:, 1].max() - 1e-7)
    pitches = (np.arange(FACE_COUNT) + 0.5) / FACE_COUNT * pitch_length
    centres = np.stack(np.meshgrid(0.0, spans, pitches, indexing="ij"), axis=-1).reshape(-1, 3)
    # A lattice has many Delaunay triangulations, whose flat tetrahedra slow the search; the noise picks one.
    noise = np.random.default_rng(0).uniform(-2e-8, 2e-8, coordinates.shape)
    values = LinearNDInterpolator(coordinates + noise, state)(centres)
    if (is_outside := np.isnan(values[:, 0])).any():
        values[is_outside] = state[KDTree(coordinates).query(centres[is_outside])[1]]
    return values.reshape(RING_COUNT, FACE_COUNT, -1)
