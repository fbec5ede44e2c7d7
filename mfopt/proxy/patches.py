"""The overlapping parts of the flow that each have a kernel of their own.

The flow in one place follows a few ways of changing the blade, mostly of the sections near it. So a patch is a far
simpler function of the shape than the whole field is.
"""

import torch
from torch import Tensor

from mfopt.proxy.planes import RINGS, Planes

BANDS = 4
MEAN_SHARE = 0.3  # of a plane's evidence, in its averages
Layout = tuple[int, int]
"""Patches along the passage and over the span."""


def _hats(cells: int, count: int) -> Tensor:
    """(count, cells) weights that add up to 1 in each cell."""
    place = ((torch.arange(cells) + 0.5) / cells * count - 0.5).clamp(0, count - 1)
    return (1 - (place - torch.arange(count)[:, None]).abs()).clamp(min=0).double()


def field_weights(layout: Layout, along: int, span: int) -> Tensor:
    """(patches, along, span) on a lattice of that size."""
    return torch.einsum("ai,bj->abij", _hats(along, layout[0]), _hats(span, layout[1])).flatten(0, 1)


def plane_weights() -> Tensor:
    """(patches, 2, RINGS, 1, 5): the inlet; then bands of the outlet's entropy, and of its other values."""
    weights = torch.zeros(1 + 2 * BANDS, 2, RINGS, 1, 5, dtype=torch.float64)
    weights[0, 0] = 1
    weights[1 : 1 + BANDS, 1, ..., :1] = weights[1 + BANDS :, 1, ..., 1:] = _hats(RINGS, BANDS)[..., None, None]
    return weights


def inner_products(changes: Tensor) -> Tensor:
    """(runs, runs) of (runs, ...), with a trace of 1 unless nothing changes."""
    flat = changes.reshape(len(changes), -1).double()
    products = flat @ flat.T
    return products / products.trace().clamp(min=1e-30)


def field_scatter(layout: Layout, changes: Tensor) -> Tensor:
    """(patches, runs, runs) from (runs, along, span, across, 5). A shock must not drown all else in its patch."""
    evened = changes / changes.norm(dim=0).clamp(min=1e-9).sqrt()
    weights = field_weights(layout, *changes.shape[1:3])
    return torch.stack([inner_products(evened[:, each > 0] * each[each > 0, None, None]) for each in weights])


def plane_scatter(planes: Planes, changes: Tensor) -> Tensor:
    """(patches, runs, runs) from (runs, 2, RINGS, FACES, 5)."""
    shares, scatters = planes.shares[..., None], []
    for weights in plane_weights():
        end, used = int(weights[1].any()), weights.sum((0, 1, 2)) > 0
        faces = (changes[:, end] * weights[end])[..., used]
        means = (faces * shares[end]).sum((1, 2) if used.sum() == 1 else 2)
        scatters.append(inner_products(faces * shares[end].sqrt()).lerp(inner_products(means), MEAN_SHARE))
    return torch.stack(scatters)


def spreads(changes: Tensor) -> Tensor:
    """(5,) the size of each variable's changes. The velocities share one."""
    squares = changes.square().flatten(0, -2).mean(0)
    return torch.cat([squares[:2], squares[2:].mean().expand(3)]).sqrt().clamp(min=1e-6)


def balanced(changes: Tensor) -> Tensor:
    """(..., 5) in which each variable counts alike."""
    return changes / spreads(changes)
