"""The proxy: a blade's surface in, its flow field and the integrals of that field out."""

from collections.abc import Callable, Mapping, Sequence
from copy import copy
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from mfopt.cfd.conditions import Conditions
from mfopt.errors import MfoptError
from mfopt.flow.field import FlowField, Plane
from mfopt.flow.integrals import integrate
from mfopt.flow.quantities import get_names
from mfopt.geometry.channel import Channel
from mfopt.geometry.lattice import surface_in_passage
from mfopt.geometry.settings import Machine
from mfopt.geometry.slicing import slice_mesh
from mfopt.proxy.calibration import Calibration, calibrate
from mfopt.proxy.embedding import describe_shape
from mfopt.proxy.frame import Cells, Frame, in_channel
from mfopt.proxy.hypernet import HyperNet, Query
from mfopt.proxy.nets.loop import best_device
from mfopt.proxy.novelty import point_novelty
from mfopt.proxy.planes import Planes
from mfopt.proxy.sample import THUMBNAIL, Sample, take_sample
from mfopt.proxy.state import describe_point, integrated, restore, restore_sizes
from mfopt.proxy.training import QUICK, THOROUGH, Learned, learn
from mfopt.threads import limit_threads, one_thread

Surface = Any
"""A PyVista mesh, a pair of (n, 3) vertices and (m, 3) triangles, or the points that `Blade.points` gives [m]."""

FEWEST_BLADES, MOST_RUNS = 4, 4000
GROWTH = 1.15  # of the runs, before the kernels are fitted again
POINTS_AT_ONCE = 262144
SAMPLED_FACES = (48, 48)


class Proxy:
    """For the blades in one machine's channel. A `level` is the index of a fidelity, cheapest first."""

    def __init__(self, machine: Machine, seed: int = 0) -> None:
        self.machine, self.seed = machine, seed
        self.channel = Channel(machine.hub, machine.casing)
        self.planes = Planes(self.channel)
        self.samples: list[Sample] = []
        self.learned: Learned | None = None
        self.calibration: Calibration | None = None
        self.fidelities: dict[int, str] = {}
        """What each level stands for, where a study has said so."""
        self._hypernet: HyperNet | None = None

    @property
    def trained_on(self) -> list[str]:
        """The names of the samples."""
        return [each.name for each in self.samples]

    @property
    def hypernet(self) -> HyperNet:
        """Raises MfoptError before the first training."""
        if self.learned is None:
            raise MfoptError("the proxy has not been trained")
        self._hypernet = self._hypernet or HyperNet(self.learned, self.samples, self.planes)
        return self._hypernet

    def within(self, machine: Machine) -> Self:
        """The same proxy, for surfaces in that machine's channel. Each design of a pump has its own."""
        moved = copy(self)
        moved.machine, moved.channel = machine, Channel(machine.hub, machine.casing)
        return moved

    def describe(self, surface: Surface, blades: float) -> Tensor:
        """What `integrate` takes."""
        return describe_shape(self.channel, self.in_passage(surface), blades, self.machine.kind)

    def in_passage(self, surface: Surface) -> Tensor:
        """A surface as (..., sections, loop_points, 3) passage coordinates."""
        if hasattr(surface, "triangulate"):
            mesh = surface.triangulate()
            surface = np.asarray(mesh.points), mesh.regular_faces
        if isinstance(surface, tuple):
            surface = slice_mesh(self.channel, *map(np.asarray, surface))
        return surface_in_passage(self.channel, torch.as_tensor(surface, dtype=torch.float64))

    def _machine(self, conditions: Conditions) -> Machine:
        return self.machine.model_copy(update={"blades": conditions.row.blades})

    def _query(self, blade: Tensor, conditions: Conditions, level: float) -> Query:
        shapes = describe_shape(self.channel, blade, conditions.row.blades, self.machine.kind)
        return Query(shapes, describe_point(conditions), level)

    @limit_threads()
    def sample(
        self,
        name: str,
        surface: Surface,
        conditions: Conditions,
        level: int,
        field: FlowField,
        quantities: Mapping[str, float] | None = None,
    ) -> Sample:
        """One simulation, ready for `train`. The run's own `quantities` take precedence over the field's integrals."""
        blade = self.in_passage(surface)
        return take_sample(
            name, self._machine(conditions), self.planes, blade, conditions, level, field, quantities or {}
        )

    @one_thread()
    def train(self, samples: Sequence[Sample], thorough: bool = False, device: str | None = None) -> None:
        """Learn from these samples, old ones included, on a GPU if there is one. If it fails, nothing has changed.

        A few more samples of a familiar kind are taken in with the kernels as they are. `thorough` always starts anew.
        """
        if len({each.blade for each in samples}) < FEWEST_BLADES:
            raise MfoptError(f"the proxy needs the flow fields of at least {FEWEST_BLADES} different blades")
        if len(samples) > MOST_RUNS:
            raise MfoptError(f"the proxy learns from at most {MOST_RUNS:,} simulations, not {len(samples):,}")
        learned, calibration, place = self.learned, self.calibration, best_device(device)
        if learned is None or thorough or not self._familiar(learned, samples):
            learned = learn(samples, self.planes, THOROUGH if thorough else QUICK, self.seed, place)
            calibration = calibrate(samples, self.planes, THOROUGH, self.seed, place) if thorough else None
        if not learned.is_finite():
            raise MfoptError("training failed: the proxy's kernels are not finite")
        self._hypernet = None  # Two of a large study's would take gigabytes. If the new one fails, it is built again.
        self._hypernet = HyperNet(learned, samples, self.planes)
        self.samples, self.learned, self.calibration = list(samples), learned, calibration

    def _familiar(self, learned: Learned, samples: Sequence[Sample]) -> bool:
        table, known = self.hypernet.table, set(self.trained_on)
        new = [each for each in samples if each.name not in known]
        if len(samples) > GROWTH * learned.runs or len(samples) - len(new) < len(known):
            return False
        return all(
            each.level in table.levels and point_novelty(table.points, each.point) <= 1 for each in new
        ) and not (new and self.hypernet.shape_novelty(torch.stack([each.shape for each in new])).max() > 2)

    def _at_points(
        self, blade: Tensor, conditions: Conditions, terms: dict[Cells, Tensor], points: np.ndarray, finish: Callable
    ) -> np.ndarray:
        """The sum of the terms, each read on its own lattice round the blade."""
        frames = {cells: Frame(self._machine(conditions), self.channel, blade, cells) for cells in terms}
        parts = []
        for chunk in torch.tensor(points, dtype=torch.float64).reshape(-1, 3).split(POINTS_AT_ONCE):
            passage = self.channel.to_passage(chunk)
            inside, reduced = in_channel(passage), chunk.new_full((len(chunk), 5), torch.nan)
            if inside.any():
                reduced[inside] = torch.stack([frames[n].read(terms[n], passage[inside]) for n in terms]).sum(0)
            parts.append(finish(reduced, chunk, conditions))
        return torch.cat(parts).reshape(*np.shape(points)[:-1], 5).numpy()

    def field(self, surface: Surface, conditions: Conditions, level: float, points: np.ndarray) -> np.ndarray:
        """(..., 5) rho, p, Vx, Vy, Vz at (..., 3) Cartesian points, in any passage. Outside the channel it is NaN."""
        blade = self.in_passage(surface)
        terms = self.hypernet.field(self._query(blade[None], conditions, level))
        return self._at_points(blade, conditions, terms, points, restore)

    def quantities(
        self, surface: Surface, conditions: Conditions, level: float, corrected: bool = True
    ) -> dict[str, Tensor]:
        """The integrals between the inlet and outlet planes. Structured points may be a batch.

        The values on those planes have kernels of their own, and a learned offset makes up for their few faces.
        Without `corrected`, one blade's `field` is read there and integrated as it is.
        """
        if corrected:
            return self.integrate(self.describe(surface, conditions.row.blades), conditions, level)
        quantities = integrate(*self.predict_planes(surface, conditions, level), conditions.row)
        return {name: torch.tensor(value, dtype=torch.float64) for name, value in quantities.items()}

    def predict_planes(self, surface: Surface, conditions: Conditions, level: float) -> tuple[Plane, Plane]:
        """Return the inlet and the outlet of one passage, with the values of `field`."""
        planes = Planes(self.channel, conditions.row.blades, *SAMPLED_FACES)
        points = planes.points.numpy()
        inlet, outlet = map(Plane, points, planes.areas.numpy(), self.field(surface, conditions, level, points))
        return inlet, outlet

    def integrate(
        self, shapes: Tensor, conditions: Conditions, level: float, out_of_fold: bool = False
    ) -> dict[str, Tensor]:
        """`quantities`, from `describe_shape`. It is differentiable."""
        query = Query(shapes.reshape(-1, shapes.shape[-1]), describe_point(conditions), level)
        found = self.hypernet.quantities(query, conditions, out_of_fold)
        return {name: value.reshape(shapes.shape[:-1]) for name, value in found.items()}

    @one_thread()
    def _calibrated(self) -> Calibration:
        """A study never asks, so only a thorough training has done it already."""
        self.calibration = self.calibration or calibrate(self.samples, self.planes, QUICK, self.seed, best_device())
        return self.calibration

    def errors(self, surface: Surface, conditions: Conditions, level: float) -> dict[str, Tensor]:
        """Half the width of each quantity's 90% interval."""
        blade = self.in_passage(surface)
        query = self._query(blade.reshape(-1, *blade.shape[-3:]), conditions, level)
        doubt, calibration = self.hypernet.doubts(query)[1].reshape(blade.shape[:-3]), self._calibrated()
        factors = dict(zip(integrated(conditions.row), calibration.factor(calibration.quantities, level), strict=True))
        given = factors if conditions.row.density else get_names(conditions.row)
        return {name: factors[name] * doubt for name in given}

    def field_errors(self, surface: Surface, conditions: Conditions, level: float, points: np.ndarray) -> np.ndarray:
        """Half the width of the 90% interval of each value of `field`."""
        blade = self.in_passage(surface)
        doubt, calibration = self.hypernet.doubts(self._query(blade[None], conditions, level))[0], self._calibrated()
        widths = calibration.factor(calibration.field, level) * doubt[0, ..., None, None]
        return self._at_points(blade, conditions, {THUMBNAIL: widths}, points, restore_sizes)

    def novelty(self, surface: Surface, conditions: Conditions) -> float:
        """Above 1, the blade or the operating point is unlike those of the samples, and no error bar holds."""
        table, query = self.hypernet.table, self._query(self.in_passage(surface)[None], conditions, 0)
        return max(float(self.hypernet.shape_novelty(query.shapes)), point_novelty(table.points, query.point))
