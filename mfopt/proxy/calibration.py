"""Error bars: the hyper-net's own doubts, scaled by the errors it makes on blades that it has never seen."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from scipy.stats import t as student
from torch import Tensor

from mfopt.proxy.hypernet import HyperNet, Query
from mfopt.proxy.planes import Planes
from mfopt.proxy.sample import THUMBNAIL, Sample, corrected
from mfopt.proxy.state import integrated
from mfopt.proxy.training import Effort, learn

CONFIDENCE = 0.9
FOLDS, BLADES_AT_ONCE = 4, 48
OTHER_LEVELS = 4.0  # runs' worth that all other fidelities count for, in the error bars of one


class Calibration(NamedTuple):
    """Sums of absolute errors over doubts, with a row for each level."""

    levels: Tensor
    counts: Tensor
    quantities: Tensor
    """(levels, quantities)"""
    field: Tensor
    """(levels, *THUMBNAIL, 5)"""

    def factor(self, sums: Tensor, level: float) -> Tensor:
        """Half the width of an interval, over the doubt. Few runs make it wider, as Student's t does."""
        own = self.levels == level
        weights = own + ~own * (OTHER_LEVELS / self.counts[~own].sum().clamp(min=OTHER_LEVELS))
        count = float(weights @ self.counts)
        width = math.sqrt(math.pi / 2) * float(student.ppf((1 + CONFIDENCE) / 2, count))
        return width / count * torch.tensordot(weights, sums.double(), 1)


def calibrate(
    samples: Sequence[Sample], planes: Planes, effort: Effort, seed: int, device: torch.device | str
) -> Calibration:
    """Each fold of blades is predicted by a hyper-net that was trained from the start without any of their runs."""
    levels, names = sorted({each.level for each in samples}), integrated(samples[0].conditions.row)
    counts, quantities = torch.zeros(len(levels)).double(), torch.zeros(len(levels), len(names)).double()
    field = torch.zeros(len(levels), *THUMBNAIL, 5)
    folds = _folds(samples)
    for fold in range(FOLDS):
        known = [each for each, own in zip(samples, folds, strict=True) if own != fold]
        net = HyperNet(learn(known, planes, effort, seed, device), known, planes)
        held = [each for each, own in zip(samples, folds, strict=True) if own == fold]
        for group in _alike(held):
            first = group[0]
            if all(each.level != first.level for each in known):
                continue
            query = Query(torch.stack([each.shape for each in group]), first.point, first.level)
            in_field, on_planes = net.doubts(query)
            found = net.quantities(query, first.conditions)
            truth = planes.quantities(torch.stack([each.planes for each in group]), first.conditions)
            truth = corrected(truth, torch.stack([each.shortfall for each in group]), first.conditions.row)
            row = levels.index(first.level)
            counts[row] += len(group)
            for name in found:
                quantities[row, names.index(name)] += ((found[name] - truth[name]).abs() / on_planes).sum()
            misses = net.thumbnails(query) - torch.stack([each.thumbnail for each in group])
            field[row] += (misses.abs() / in_field[..., None, None]).sum(0)
        del net  # With thousands of runs it takes a gigabyte, and the next is built first.
    return Calibration(torch.tensor(levels).double(), counts, quantities, field)


def _folds(samples: Sequence[Sample]) -> list[int]:
    """Blades take turns, those with the finest runs first, so that each fold has its share of them."""
    turns: dict[bytes, int] = {}
    for sample in sorted(samples, key=lambda each: -each.level):
        turns.setdefault(sample.blade, len(turns) % FOLDS)
    return [turns[each.blade] for each in samples]


def _alike(samples: Sequence[Sample]) -> list[list[Sample]]:
    """Batches of those at one operating point and fidelity."""
    groups: dict[tuple[int, bytes], list[Sample]] = {}
    for sample in samples:
        groups.setdefault((sample.level, sample.point.numpy().tobytes()), []).append(sample)
    starts = ((group, start) for group in groups.values() for start in range(0, len(group), BLADES_AT_ONCE))
    return [group[start : start + BLADES_AT_ONCE] for group, start in starts]
