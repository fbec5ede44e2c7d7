"""One simulation, cut down to what the proxy keeps of it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from mfopt.cfd.conditions import Conditions
from mfopt.cfd.settings import FEWEST_CELLS
from mfopt.errors import MfoptError
from mfopt.flow.field import FlowField, Plane
from mfopt.flow.integrals import integrate
from mfopt.flow.invalid_values import find_invalid_rows
from mfopt.flow.row import Row
from mfopt.geometry.channel import Channel
from mfopt.geometry.settings import Machine
from mfopt.proxy.embedding import describe_shape
from mfopt.proxy.frame import Cells, Frame, in_channel, resized
from mfopt.proxy.planes import Planes
from mfopt.proxy.state import describe_point, encode, integrated, reduce

LATTICES: tuple[Cells, ...] = ((24, 8, 6), (32, 12, 10), (48, 16, 12), (64, 24, 16), (96, 32, 24))
"""For fields on other grids: the largest that has no more cells than the field has points."""
MOST_OWN_CELLS, MOST_POINTS = 200_000, 600_000
THUMBNAIL = (36, 16, 8)
STEPS = 32767


@dataclass(frozen=True)
class Sample:
    """Under a megabyte at the usual grid, and never much more."""

    name: str
    level: int
    conditions: Conditions
    shape: Tensor
    """From `describe_shape`."""
    packed: Tensor
    """The reduced field on a `Frame`, in 16-bit steps between `extremes`, (along, span, across, 5)."""
    extremes: Tensor
    """(2, 5)"""
    planes: Tensor
    """`mfopt.proxy.state.OUTPUTS` on the faces of `Planes`, (2, rings, faces, 5)."""
    shortfall: Tensor
    """The quantities on the solver's own faces less those on these, in the order of `integrated`."""

    @cached_property
    def blade(self) -> bytes:
        """The same for all runs of one blade."""
        return (self.shape * 1e6).round().int().numpy().tobytes()

    @cached_property
    def point(self) -> Tensor:
        """The operating point, as the hyper-net sees it."""
        return describe_point(self.conditions)

    @property
    def cells(self) -> Cells:
        """Of its lattice."""
        along, span, across, _ = self.packed.shape
        return along, span, across

    @property
    def field(self) -> Tensor:
        """(along, span, across, 5)"""
        low, high = self.extremes
        return torch.addcmul((low + high) / 2, self.packed, (high - low) / (2 * STEPS))

    @cached_property
    def thumbnail(self) -> Tensor:
        """The field on one small lattice that all samples share, (*THUMBNAIL, 5)."""
        return resized(self.field, THUMBNAIL).contiguous()


def corrected(quantities: dict[str, Tensor], shortfall: Tensor, row: Row) -> dict[str, Tensor]:
    """Plus a (..., quantities) `Sample.shortfall`."""
    return {name: value + shortfall[..., integrated(row).index(name)] for name, value in quantities.items()}


def take_sample(
    name: str,
    machine: Machine,
    planes: Planes,
    surface: Tensor,
    conditions: Conditions,
    level: int,
    field: FlowField,
    quantities: Mapping[str, float],
) -> Sample:
    """`surface` is in passage coordinates. The field may be structured or not, and lie in any passage.

    `quantities` are the run's, which differ from the field's integrals if the solver corrects or reports its own.
    """
    channel = Channel(machine.hub, machine.casing)
    frame, values = _on_frame(machine, channel, surface, conditions, field)
    remapped, own_planes = [], []
    for end, plane in enumerate((field.inlet, field.outlet)):
        centres, areas, flow = (torch.tensor(each, dtype=torch.float64) for each in vars(plane).values())
        own_planes.append(Plane(centres, areas, flow))
        across = frame.across(channel.to_passage(centres))
        remapped.append(planes.remap(end, across, centres, areas, flow, encode(flow, centres, conditions)))
    on_planes = torch.stack(remapped)
    if machine.kind == "pump":  # Its planes differ in size from design to design, and must pass the same flow.
        own_area, area = (each.areas.norm(dim=-1).sum((1, 2), keepdim=True) for each in (Planes(channel), planes))
        on_planes[..., 2:4] *= (own_area / area)[..., None]
    plane_states = np.concatenate([plane.state.reshape(-1, 5) for plane in (field.inlet, field.outlet)])
    if not on_planes.isfinite().all() or find_invalid_rows(plane_states).any():
        raise MfoptError("the field's inlet or outlet plane is not finite, or holds a sentinel such as 1e20")
    own, coarser = integrate(own_planes[0], own_planes[1], conditions.row), planes.quantities(on_planes, conditions)
    if machine.kind != "pump":  # A pump's runs hold the quantities of the whole stage.
        own |= {key: value for key, value in quantities.items() if key in own}
    misses = [float(own[key] - coarser[key]) if key in own else 0 for key in integrated(conditions.row)]
    shortfall = torch.tensor(misses).nan_to_num(0, 0, 0)
    low, high = values.flatten(0, 2).aminmax(dim=0)
    packed = ((2 * values - low - high) / (high - low).clamp(min=1e-30) * STEPS).round().short()
    shape, extremes = describe_shape(channel, surface, machine.blades, machine.kind), torch.stack([low, high]).float()
    return Sample(name, level, conditions, shape, packed, extremes, on_planes, shortfall)


def _on_frame(
    machine: Machine, channel: Channel, surface: Tensor, conditions: Conditions, field: FlowField
) -> tuple[Frame, Tensor]:
    """A field from our own grid keeps its cells, so that it loses nothing."""
    is_invalid = find_invalid_rows(field.points.reshape(-1, 3), field.state.reshape(-1, 5))
    sound: np.ndarray = ~is_invalid.reshape(field.state.shape[:-1])
    if not conditions.row.density:  # A liquid's pressure has no floor, since nothing here cavitates.
        sound &= (field.state[..., :2] > 0).all(-1)
    if (
        sound.ndim == 3
        and sound.size <= MOST_OWN_CELLS
        and sound.all()
        and min(np.subtract(sound.shape, FEWEST_CELLS)) >= 0
    ):
        frame = Frame(machine, channel, surface, sound.shape)
        if frame.holds(field.points):
            return frame, reduce(torch.tensor(field.state, dtype=torch.float64), frame.points, conditions)

    chosen = np.random.default_rng(0).permutation(np.flatnonzero(sound))[:MOST_POINTS]
    points, state = (
        torch.tensor(each.reshape(sound.size, -1)[chosen], dtype=torch.float64) for each in (field.points, field.state)
    )
    passage = channel.to_passage(points) if len(points) else points
    inside = in_channel(passage)
    if inside.sum() < 2:
        raise MfoptError("the field has no finite point between the inlet and the outlet plane")
    cells = max((each for each in LATTICES if math.prod(each) <= 1.1 * inside.sum()), default=LATTICES[0])
    frame = Frame(machine, channel, surface, cells)
    return frame, frame.gather(passage[inside], reduce(state[inside], points[inside], conditions))
