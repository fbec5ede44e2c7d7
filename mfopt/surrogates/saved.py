"""The chosen models as one JSON file of names and numbers. Opening it runs no code."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mfopt.errors import MfoptError
from mfopt.files import read_at_most, write_text
from mfopt.surrogates.formula import Formula
from mfopt.surrogates.names import matches

FILE, KIND, FORMAT = "surrogates.json", "mfopt surrogates", 2
_MOST_BYTES = 500_000_000


@dataclass(frozen=True)
class FittedSurrogates:
    """A model for each output of a table."""

    inputs: list[str]
    """The columns' headings."""
    models: dict[str, tuple[str, Formula]]
    """The model's name and its fit, by the output's heading."""
    points: dict[str, dict[str, Any]]
    """If it learned a study, the operating points by name."""
    units: dict[str, str] = field(default_factory=dict)
    """By heading, the units that the table stated elsewhere than in the heading."""

    def predict(self, values: Mapping[str, ArrayLike]) -> dict[str, np.ndarray]:
        """Each output, from a number or an array for each input. Names match as they do in a table's header."""
        given = {found[0]: values[name] for name in values if len(found := matches(name, self.inputs)) == 1}
        if missing := [name for index, name in enumerate(self.inputs) if index not in given]:
            raise MfoptError(f"give a value for {', '.join(missing)}")
        x = np.stack(np.broadcast_arrays(*(np.asarray(given[index], dtype=float) for index in sorted(given))), axis=-1)
        points = x.reshape(-1, len(self.inputs))
        return {name: formula.value(points).reshape(x.shape[:-1]) for name, (_, formula) in self.models.items()}

    def save(self, path: Path) -> None:
        """Write the file that `load_surrogates` reads."""
        outputs = {name: {"model": model} | formula.to_dict() for name, (model, formula) in self.models.items()}
        # Format 2 adds logarithms and floors. A file without them stays readable for versions that know only 1.
        version = FORMAT if any(formula.is_logarithmic or formula.floor for _, formula in self.models.values()) else 1
        content = {"kind": KIND, "format": version, "inputs": self.inputs, "points": self.points, "units": self.units}
        write_text(path, json.dumps(content | {"outputs": outputs}, allow_nan=False) + "\n")


def _content(path: Path) -> bytes:
    return read_at_most(path / FILE if path.is_dir() else path, _MOST_BYTES, "surrogates")


def digest_of(path: Path) -> str:
    """Tells one saved fit from another."""
    return hashlib.sha256(_content(path)).hexdigest()[:12]


def load_surrogates(path: Path | str) -> FittedSurrogates:
    """From the file that the `surrogates` verb saved, or from its folder."""
    try:
        content = json.loads(_content(Path(path)))
        if not isinstance(content, dict) or content.get("kind") != KIND:
            raise ValueError("it is another kind of file")
        if content["format"] not in (1, FORMAT):
            raise ValueError(f"its format is {content['format']}, and this mfopt reads 1 and {FORMAT}")
        inputs = list(map(str, content["inputs"]))
        models = {name: (str(each["model"]), Formula.from_dict(each)) for name, each in content["outputs"].items()}
        for _, formula in models.values():
            if formula.lower.shape != (len(inputs),) or not np.isfinite(formula.value(formula.lower[None])).all():
                raise ValueError("its numbers are damaged")
        points = {name: dict(point) for name, point in content["points"].items()}
        units = {heading: str(unit) for heading, unit in content.get("units", {}).items()}
        return FittedSurrogates(inputs, models, points, units)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise MfoptError(f"{path} holds no usable surrogates: {str(error)[:200]}") from None
