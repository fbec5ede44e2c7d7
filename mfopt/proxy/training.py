"""Learn, from a set of samples, the embedding and the kernels that the hyper-net blends them by."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor

from mfopt.proxy.embedding import principal_axes
from mfopt.proxy.kernel import Inputs, Kernels, fit_kernels
from mfopt.proxy.patches import Layout, balanced, field_scatter, plane_scatter, spreads
from mfopt.proxy.planes import Planes
from mfopt.proxy.sample import Sample

PATCH_EVIDENCE = 8.0  # as a number of independent scalars
WHOLE_EVIDENCE = (10.0, 30.0)  # the least and the most in a whole field; it grows with the runs, lest few be overfitted
BLUR = (2.5, 1.0, 1.0)  # in a thumbnail's cells
PLANE_STAGES = 3  # beyond these, the planes gain nothing
MODE_WEIGHT = 0.6  # of the leading mode in the embedding, whose shapes have a length of 1
RUNS_PER_MODE = 4
FEW_RUNS = 50  # below this, steps are cheap, and more are taken
LAYOUTS: tuple[Layout, ...] = ((8, 4), (6, 4), (4, 3), (3, 2), (2, 1), (1, 1))


class Effort(NamedTuple):
    """How much work a training does."""

    modes: tuple[int, ...]
    """How many of the flow's modes each stage takes from the one before."""
    most_patches: int
    most_runs: int
    """That the kernels are fitted to; their cost grows with the cube."""
    steps: int


QUICK, THOROUGH = Effort((0, 4), 12, 120, 24), Effort((0, 2, 8, 26), 32, 300, 40)
MOST_ENTRIES = 2e7  # in all the patches' covariances of one stage


class Stage(NamedTuple):
    """The kernels that see the shape and the flow's leading modes."""

    field: Kernels
    planes: Kernels | None


@dataclass(frozen=True)
class Learned:
    """All that training finds. It also serves a few more samples than it was found from."""

    centre: Tensor
    axes: Tensor
    """Shapes to their embedding, (features, components)."""
    point_centre: Tensor
    point_axes: Tensor
    lowest_level: Tensor
    modes: Tensor
    """A thumbnail's changes to its modes, (*THUMBNAIL, 5, modes)."""
    layout: Layout
    stages: tuple[Stage, ...]
    runs: int
    """How many it was found from."""

    def is_finite(self) -> bool:
        """Return whether no tensor holds NaN or infinity."""
        kernels = (tensor for stage in self.stages for each in stage if each for tensor in each)
        return all(each.isfinite().all() for each in (*vars(self).values(), *kernels) if isinstance(each, Tensor))

    def embed(self, shapes: Tensor, points: Tensor, levels: Tensor) -> Inputs:
        """For (n, features) shapes; a single point or level serves them all."""
        points = ((points - self.point_centre) @ self.point_axes).expand(len(shapes), -1)
        levels = (levels - self.lowest_level).clamp(min=0).expand(len(shapes))
        return Inputs((shapes - self.centre) @ self.axes, points, levels)


class Table:
    """Samples, a row each."""

    def __init__(self, samples: Sequence[Sample]) -> None:
        self.samples = samples
        self.shapes, self.points, self.planes = (
            torch.stack([getattr(each, name) for each in samples]).double() for name in ("shape", "point", "planes")
        )
        self.levels = torch.tensor([each.level for each in samples], dtype=torch.float64)
        groups = torch.cat([self.points, self.levels[:, None]], 1).unique(dim=0, return_inverse=True)[1]
        if groups.max() >= len(samples) / 2:  # The operating point is then a variable like any other.
            groups = self.levels.unique(return_inverse=True)[1]
        self._members = torch.nn.functional.one_hot(groups).double()
        self.freedom = len(samples) - self._members.shape[1]

    def changes(self, values: Tensor) -> Tensor:
        """Each row less the mean of those at its fidelity and operating point."""
        members = self._members.to(values.dtype)
        return values - torch.tensordot(members, torch.tensordot((members / members.sum(0)).T, values, 1), 1)

    @cached_property
    def field_changes(self) -> Tensor:
        """Of the thumbnails."""
        return self.changes(torch.stack([each.thumbnail for each in self.samples]))

    def plane_scatter(self, planes: Planes) -> Tensor:
        """(patches, runs, runs)"""
        return plane_scatter(planes, balanced(self.changes(self.planes)))

    def field_scatter(self, layout: Layout) -> Tensor:
        """(patches, runs, runs)"""
        return field_scatter(layout, balanced(self.field_changes))


def learn(samples: Sequence[Sample], planes: Planes, effort: Effort, seed: int, device: torch.device | str) -> Learned:
    """Each stage's kernels are fitted to the whole field, and from there to each patch."""
    everything = Table(samples)
    affordable = min(effort.most_patches, max(1, MOST_ENTRIES / len(samples) ** 2))
    layout = next(each for each in LAYOUTS if math.prod(each) <= affordable)
    table = Table(_spread_over_levels(samples, effort.most_runs, seed))
    counts = sorted({min(count, table.freedom // RUNS_PER_MODE) for count in effort.modes})
    shapes = everything.shapes
    maps = shapes.mean(0), principal_axes(shapes), *_point_map(everything.points), everything.levels.min()
    modes = _leading_modes(table.field_changes, counts[-1])
    runs = Learned(*maps, modes, layout, (), 0).embed(table.shapes, table.points, table.levels)
    amounts = torch.tensordot(table.field_changes, modes, 4).double()
    whole, in_field, on_planes = (
        each.to(device)
        for each in (table.field_scatter((1, 1)), table.field_scatter(layout), table.plane_scatter(planes))
    )
    stages, steps = [], round(effort.steps * min(max(FEW_RUNS / len(samples), 1), 2.5))
    evidence = min(max(len(samples) / 3.5, WHOLE_EVIDENCE[0]), WHOLE_EVIDENCE[1])
    for count in counts:
        inputs = Inputs(*(each.to(device) for each in runs.joined(amounts[:, :count])))
        usual = Kernels.typical(inputs.embedding)
        usual = fit_kernels(usual, inputs, whole, table.freedom, evidence, 2 * steps)
        scatter = torch.cat([in_field, on_planes]) if count in (0, counts[:PLANE_STAGES][-1]) else in_field
        found = [each.cpu() for each in fit_kernels(usual, inputs, scatter, table.freedom, PATCH_EVIDENCE, steps)]
        field, rest = (
            Kernels(*(each[rows] for each in found)) for rows in (slice(len(in_field)), slice(len(in_field), None))
        )
        stages.append(Stage(field, rest if len(rest.sizes) else None))
    return Learned(*maps, modes, layout, tuple(stages), len(samples))


def _spread_over_levels(samples: Sequence[Sample], most: int, seed: int) -> list[Sample]:
    """At most that many, with each level's share as even as its runs allow."""
    order = torch.randperm(len(samples), generator=torch.Generator().manual_seed(seed)).tolist()
    taken: dict[int, int] = {}
    turns = {}
    for index in order:
        turns[index] = taken[samples[index].level] = taken.get(samples[index].level, 0) + 1
    return [samples[index] for index in sorted(sorted(order, key=turns.__getitem__)[:most])]


def _point_map(points: Tensor) -> tuple[Tensor, Tensor]:
    """The centre and the axes that put operating points about 1 from their mean. What never varied is dropped."""
    spread = points.std(0, correction=0)
    varied = spread > 1e-9 * points.abs().amax(0)
    return points.mean(0), torch.eye(len(spread), dtype=points.dtype)[:, varied] / (
        spread[varied] * varied.sum().sqrt()
    )


def _leading_modes(changes: Tensor, count: int) -> Tensor:
    """The map from (runs, ..., 5) changes to their principal components, the weaker ones partly faded.

    The fields are blurred first, since a blurred shock's modes are nearly linear in its place.
    """
    blurs = [
        (-(((torch.arange(size)[:, None] - torch.arange(size)) / width) ** 2) / 2).softmax(1)
        for size, width in zip(changes.shape[1:4], BLUR, strict=True)
    ]
    changes = torch.einsum("nijkv,ai,bj,ck->nabcv", changes, *blurs)
    even = balanced(changes)
    flat = even.flatten(1).double()
    squares, vectors = torch.linalg.eigh(flat @ flat.T)
    sizes, vectors = squares.flip(0)[:count].clamp(min=1e-9).sqrt(), vectors.flip(1)[:, :count]
    weights = MODE_WEIGHT * (sizes / sizes[:1]).sqrt() * len(flat) ** 0.5 / sizes**2
    modes = torch.tensordot(even / spreads(changes), (vectors * weights).float(), ([0], [0]))
    return torch.einsum("abcvm,ai,bj,ck->ijkvm", modes, *blurs).contiguous()
