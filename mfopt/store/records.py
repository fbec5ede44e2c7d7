"""What the store holds."""

from dataclasses import dataclass
from typing import Literal

State = Literal["pending", "done", "failed"]


@dataclass(frozen=True)
class Evaluation:
    """The driver's record of one design at one fidelity."""

    id: int
    """Counts from 1, in the order of creation."""
    design: dict[str, list[float]]
    """The values of each design variable."""
    level: int
    """The fidelity; 0 is the cheapest."""
    state: State
    responses: dict[str, list[float]]
    """The values of each objective and constraint; empty unless done."""
    cost: float
    """The share of the budget, in top-fidelity evaluations."""
    reason: str | None
    """Why it failed."""


@dataclass(frozen=True)
class Run:
    """One CFD job."""

    key: str
    """A hash of the job's inputs."""
    fidelity: str
    point: str
    """The name of the operating point."""
    state: State
    quantities: dict[str, float]
    """Empty unless done."""
    reason: str | None
    """Why it failed."""
    cpu_seconds: float
    cells: int
