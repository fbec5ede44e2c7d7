"""The files of a job folder, and the result that a job writes last."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from mfopt.files import write_text

GRID, CONDITIONS, SURFACE, FIELD, RESULT = "grid.npz", "conditions.json", "surface.npy", "field.npz", "result.json"
CONVERGED = "converged"
"""The name of the flag that a solver may give among its quantities, as 1 or 0."""


@dataclass(frozen=True)
class Result:
    """Quantities, or the reason why there are none. A flow that did not converge has none."""

    quantities: dict[str, float] = field(default_factory=dict)
    failure: str | None = None
    is_crash: bool = False
    """The solver ended without a verdict on the design, so the cause may lie elsewhere."""

    def save(self, folder: Path) -> None:
        """Write it, after every other output."""
        write_text(folder / RESULT, json.dumps({"quantities": self.quantities, "failure": self.failure}, indent=1))

    @classmethod
    def load(cls, folder: Path) -> Self:
        """Read what `save` wrote; anything else is a failure."""
        try:
            saved = json.loads((folder / RESULT).read_text(encoding="utf-8"))
            return cls({name: float(value) for name, value in saved["quantities"].items()}, saved["failure"])
        except (OSError, ValueError, TypeError, KeyError, AttributeError) as error:
            return cls(failure=f"the job left no readable {RESULT}: {error}")
