"""The proxy for simulations of any shape: a surface and some conditions in, values at any points out."""

import math
from collections.abc import Mapping, Sequence
from itertools import accumulate
from pathlib import Path
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn

from mfopt.errors import MfoptError
from mfopt.proxy.cloud.error_bars import ErrorBars
from mfopt.proxy.cloud.paper import DROPOUT, PaperNet
from mfopt.proxy.cloud.probes import NOVELTY_MARGIN, ProbeEmbedding
from mfopt.proxy.cloud.quick import QuickNet
from mfopt.proxy.cloud.simulation import PRIMITIVES, Blade, Simulation, hold_out
from mfopt.proxy.nets.coordinates import Coordinates
from mfopt.proxy.nets.loop import Budget, best_device, seeded
from mfopt.proxy.nets.scaling import Scaling
from mfopt.proxy.nets.storage import part, read_model, write_model
from mfopt.threads import adapt_threads, limit_threads

KIND, FORMAT = "cloud", 1
VALIDATION_POINTS, POINTS_AT_ONCE = 100_000, 65_536


class CloudProxy(nn.Module):
    """`arrays` are the columns of each array; those with three are vectors. `conditions` are a `Blade`'s, by name."""

    def __init__(
        self, recipe: str, arrays: Mapping[str, int], conditions: Sequence[str], dropout: float = DROPOUT
    ) -> None:
        super().__init__()
        self.recipe, self.arrays, self.conditions = recipe, dict(arrays), list(conditions)
        *starts, columns = accumulate(arrays.values(), initial=0)
        vectors = [start for start, width in zip(starts, arrays.values(), strict=True) if width == 3]
        if recipe not in ("default", "paper"):
            raise MfoptError(f"there is no recipe '{recipe}'; choose default or paper")
        paper = recipe == "paper"
        self.net = PaperNet(columns, len(conditions), vectors, dropout) if paper else QuickNet(columns, len(conditions))
        self.embedding, self.error_bars = ProbeEmbedding(), ErrorBars(columns)
        self.condition_scaling, self.scaling = Scaling(len(conditions)), Scaling(columns)
        self.trained_on: list[str] = []
        """The names of the simulations, with those that only set the error bars."""
        self.steps, self.validation_mae = 0, 0.0

    @classmethod
    @limit_threads()
    @torch.no_grad()
    def fit(
        cls,
        simulations: Sequence[Simulation],
        recipe: str = "default",
        budget: Budget = Budget(),  # noqa: B008
        arrays: Mapping[str, int] = PRIMITIVES,
        dropout: float = DROPOUT,
        seed: int = 0,
        device: str | None = None,
    ) -> Self:
        """Train on 85% of the blades, on a GPU if there is one. The rest set the error bars, after the budget ends."""
        training, validation = hold_out([each.drop_invalid_rows() for each in simulations], seed)
        with seeded(seed):
            proxy = cls(recipe, arrays, sorted(simulations[0].blade.conditions), dropout)
            proxy.scaling.fit(torch.tensor(np.array([[each.values.min(0), each.values.max(0)] for each in training])))
            conditions = torch.stack([proxy._conditions(each.blade) for each in simulations])
            proxy.condition_scaling.fit(conditions)
            conditions = proxy.condition_scaling(torch.stack([proxy._conditions(each.blade) for each in training]))
            embeddings = proxy.embedding.fit([each.blade for each in training])
            proxy.steps = proxy.net.fit(training, conditions, embeddings, budget, best_device(device))
            proxy._validate(validation)
        proxy.trained_on = [each.name for each in simulations]
        return proxy.eval()

    def _validate(self, simulations: Sequence[Simulation]) -> None:
        rows = []
        for each in simulations:
            points, truth = each.draw(min(len(each.points), 8192, VALIDATION_POINTS // len(simulations)))
            rows.append((points, torch.from_numpy(self.field(each.blade, points.numpy())), truth))
        points, predicted, truth = map(torch.cat, zip(*rows, strict=True))
        self.validation_mae = float(self.scaling.errors(predicted.numpy(), truth.numpy()).mean())
        if not math.isfinite(self.validation_mae):
            raise MfoptError(f"training failed: the validation MAE is {self.validation_mae}")
        self.error_bars.fit(points, predicted, truth)

    def _conditions(self, blade: Blade) -> Tensor:
        if sorted(blade.conditions) != self.conditions:
            needed, given = (", ".join(names) or "none" for names in (self.conditions, sorted(blade.conditions)))
            raise MfoptError(f"the proxy's conditions are: {needed}; those given are: {given}")
        return torch.tensor([blade.conditions[name] for name in self.conditions], dtype=torch.float64)

    @limit_threads()
    @torch.no_grad()
    def field(self, blade: Blade, points: np.ndarray) -> np.ndarray:
        """(..., columns) at (..., 3) points."""
        known = blade, self.condition_scaling(self._conditions(blade)), self.embedding(blade)
        chunks = adapt_threads(torch.tensor(points, dtype=torch.float64).reshape(-1, 3).split(POINTS_AT_ONCE))
        return torch.cat([self.net(*known, chunk) for chunk in chunks]).reshape(*points.shape[:-1], -1).numpy()

    @torch.no_grad()
    def field_errors(self, points: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        """Half-widths of 90% intervals round what `field` gave at (points, 3)."""
        chunks = (torch.tensor(each).double().split(POINTS_AT_ONCE) for each in (points, predicted))
        return torch.cat([self.error_bars(*pair) for pair in zip(*chunks, strict=True)]).numpy()

    def novelty(self, blade: Blade) -> float:
        """Above 1, the blade's shape or one of its conditions is far from those of the training set."""
        middle, half = self.condition_scaling.middle, self.condition_scaling.half_range
        beyond = (self._conditions(blade) - middle).abs() / (NOVELTY_MARGIN * half + 1e-6 * middle.abs() + 1e-12)
        return max([self.embedding.novelty(blade), *beyond.tolist()])

    def save(self, folder: Path, stale_files: Sequence[str] = ()) -> None:
        """Write safetensors and JSON. `stale_files` are as in `write_model`."""
        found = self.net.coordinates.tensors() if isinstance(self.net, QuickNet) else {}
        tensors = self.state_dict(prefix="model.") | {f"coordinates.{name}": each for name, each in found.items()}
        names = "recipe", "arrays", "conditions", "trained_on", "steps", "validation_mae"
        write_model(folder, KIND, FORMAT, {name: getattr(self, name) for name in names}, tensors, stale_files)

    @classmethod
    def load(cls, folder: Path) -> Self:
        """Read what `save` wrote."""
        with read_model(folder, KIND, FORMAT) as (description, tensors):
            proxy = cls(description["recipe"], dict(description["arrays"]), description["conditions"])
            proxy.load_state_dict(part(tensors, "model."))
            if isinstance(proxy.net, QuickNet):
                proxy.net.coordinates = Coordinates.from_tensors(part(tensors, "coordinates."))
            for name in ("trained_on", "steps", "validation_mae"):
                setattr(proxy, name, description[name])
            return proxy.eval()
