"""Overlapping tiles, from halving a cloud of points again and again where its values vary most."""

import heapq

import torch
from torch import Tensor

TRIAL_POINTS, FEWEST_TO_CUT = 1024, 400
OVERLAP = 0.04  # of a typical tile's width


def _misfit(ranks: Tensor, values: Tensor, members: Tensor) -> Tensor:
    """The summed error of a linear fit to each of the (sets, points) sets of members."""
    basis = torch.nn.functional.pad(ranks - ranks.mean(0), (0, 1), value=1.0)
    weighted = basis.T * members[:, None]
    slopes = torch.linalg.solve(weighted @ basis + 1e-3 * torch.eye(basis.shape[1]), weighted @ values)
    return ((basis @ slopes - values).abs().mean(-1) * members).sum(-1)


def find_cuts(ranks: Tensor, values: Tensor, tiles: int) -> Tensor:
    """(cuts, 4): the tile that is cut, the coordinate, the place and the half width of the overlap.

    Cut n leaves its lower side to that tile, and makes tile n + 1 of the upper side.
    """
    members, cuts = [torch.arange(len(ranks))], []
    queue = [(0.0, 0)]
    while queue and len(members) < tiles:
        tile = heapq.heappop(queue)[1]
        inside = members[tile]
        few, wanted = ranks[inside[:TRIAL_POINTS]], values[inside[:TRIAL_POINTS]]
        low, middle, high = few.quantile(torch.tensor([0, 0.5, 1]), dim=0)
        lower = (few < middle).T.float()
        misfits = _misfit(few, wanted, torch.cat([lower, 1 - lower])).reshape(2, -1)
        balanced = ((lower.mean(1) - 0.5).abs() < 0.25) & (high - low > 1e-3)
        if len(inside) < FEWEST_TO_CUT or not balanced.any():
            continue
        axis = int(misfits.sum(0).where(balanced, torch.inf).argmin())
        width = (high - low)[axis] * min(len(ranks) / tiles / len(inside), 0.5) ** (1 / 3)
        cuts.append([tile, axis, float(middle[axis]), float(OVERLAP * width)])
        below = ranks[inside, axis] < middle[axis]
        members[tile] = inside[below]
        members.append(inside[~below])
        for side, misfit in zip((tile, len(members) - 1), misfits[:, axis], strict=True):
            heapq.heappush(queue, (-len(members[side]) * float(misfit / len(few)), side))
    return torch.tensor(cuts).reshape(-1, 4)


def share_out(ranks: Tensor, cuts: Tensor) -> list[tuple[Tensor, Tensor]]:
    """Each tile's points, and its weight at each. A point's weights sum to 1, and change smoothly with its place."""
    tiles = [(torch.arange(len(ranks)), torch.ones(len(ranks)))]
    for tile, axis, place, overlap in cuts.tolist():
        inside, weights = tiles[int(tile)]
        ramp = ((ranks[:, int(axis)].index_select(0, inside) - place) / (2 * overlap) + 0.5).clamp(0, 1)
        upper = ramp**2 * (3 - 2 * ramp)
        tiles[int(tile)], new = ((inside[side > 0], (weights * side)[side > 0]) for side in (1 - upper, upper))
        tiles.append(new)
    return tiles
