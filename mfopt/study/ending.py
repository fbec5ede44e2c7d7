"""The `stop` and `closing_check` blocks of a case."""

from typing import Annotated

from pydantic import BeforeValidator, Field

from mfopt.cfd.settings import Fidelity
from mfopt.settings import Settings
from mfopt.study.closing_text import LOSS_LIMIT_KEYS


class Stop(Settings):
    """What may end the search before its budget is spent."""

    hours: float | None = Field(None, gt=0)
    """Wall-clock time of one `run` after which no new design is started [h]."""
    patience: int | None = Field(None, ge=1)
    """Top-fidelity evaluations in a row that give no better design."""


class ClosingCheck(Settings):
    """How the gain is checked once the search has ended."""

    refinement: float = Field(1.3, ge=1.1, le=3)
    """The finer grid's cells each way, over the top fidelity's."""
    finer: Fidelity | None = None
    """Keys of the finer fidelity that differ from the top one's, such as cells, solver or resources."""
    step: float = Field(0.02, ge=0.002, le=0.1)
    """Between the points of a speedline, as a fraction of the flow."""
    steps: int | None = Field(None, ge=1, le=10)
    """Points on each side of an operating point; by default 2, or 1 for SU2 and your own solver."""
    tolerance: float = Field(0.002, ge=0, le=0.02)
    """How far the finer grid may take a quantity past its limit, as a fraction of the baseline's value."""
    sweep_fidelity: str | None = None
    """The fidelity that sweeps a compressor's or a pump's characteristic; by default the best inexpensive one."""
    max_peak_efficiency_loss_points: float = Field(0.0, ge=0, le=100)
    """The peak efficiency that a confirmed design may lose [points]."""
    max_efficiency_loss_points: float = Field(1.0, ge=0, le=100)
    """The efficiency that it may lose anywhere in the baseline's stable range [points]."""
    max_choke_flow_loss_percent: float = Field(1.0, ge=0, le=100)
    """The choke flow that it may lose [%]."""
    max_range_loss_percent: float = Field(10.0, ge=0, le=100)
    """The part of the baseline's stable range that it may lose [%]."""
    fallback_designs: int = Field(4, ge=0, le=100)
    """How many of the next best designs may be swept if the best one exceeds a limit on those losses."""

    @property
    def loss_limits(self) -> dict[str, float]:
        """The four limits as fractions, by the name of the loss."""
        return {name: getattr(self, key) / 100 for name, key in LOSS_LIMIT_KEYS.items()}

    def list_steps(self, is_inexpensive: bool) -> range:
        """Return the steps beside an operating point, with 0, for a top fidelity that `is_inexpensive` or is not."""
        count = self.steps or (2 if is_inexpensive else 1)
        return range(-count, count + 1)

    def finer_than(self, top: Fidelity) -> Fidelity:
        """The fidelity of the finer grid. Its counts are multiples of 4 where they can be, for multigrid."""
        cells = tuple(max(4 * int(count * self.refinement / 4 + 0.5), count + 2) for count in top.cells)
        given = {key: getattr(self.finer, key) for key in self.finer.model_fields_set} if self.finer else {}
        return top.model_copy(update={"cells": cells, "cost": None} | given)


def _switch(value: object) -> object:
    return ({} if value else None) if isinstance(value, bool) else value


OptionalCheck = Annotated[ClosingCheck | None, BeforeValidator(_switch)]
"""`false` turns it off, and `true` gives the defaults."""
