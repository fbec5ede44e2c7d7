"""The `fidelities` block of a case."""

import math
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo

from mfopt.cfd.external.settings import Command, Manual, Patterns
from mfopt.cfd.su2.settings import Su2
from mfopt.cfd.usercode import Python
from mfopt.jobs.settings import Resources
from mfopt.settings import Settings

USUAL_SHAPE = (96, 32, 24)
FEWEST_CELLS = (20, 4, 4)
MOST_CELLS, MOST_IN_A_LINE = 20_000_000, 1000


def _expand_cells(value: object) -> object:
    """A total becomes a grid of the usual proportions, in counts that multigrid can halve."""
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 < value < math.inf:
        return value
    scale = (min(value, 2 * MOST_CELLS) / math.prod(USUAL_SHAPE)) ** (1 / 3)
    multiple = 4 if scale > 0.8 else 2
    return tuple(multiple * round(count * scale / multiple) for count in USUAL_SHAPE)


def _check_cells(shape: tuple[int, int, int]) -> tuple[int, int, int]:
    if any(count < fewest for count, fewest in zip(shape, FEWEST_CELLS, strict=True)):
        raise ValueError(f"a grid needs at least {list(FEWEST_CELLS)} cells: streamwise, spanwise, pitchwise")
    if math.prod(shape) > MOST_CELLS or max(shape) > MOST_IN_A_LINE:
        raise ValueError(f"a grid has at most {MOST_CELLS:,} cells, and {MOST_IN_A_LINE:,} in any direction")
    return shape


Cells = Annotated[tuple[int, int, int], BeforeValidator(_expand_cells), AfterValidator(_check_cells)]

SOLVERS: dict[str, type[Su2 | Command | Manual | Python]] = {
    "su2": Su2,
    "command": Command,
    "manual": Manual,
    "python": Python,
}


def _choose_solver(value: object, info: ValidationInfo) -> object:
    """Check a block against its own kind alone, so that a fault has one cause. A name is a block with no options."""
    if isinstance(value, Su2 | Command | Manual | Python):
        return value
    if own := [name for name in ("embedded", "loss_model") if value in (name, {"kind": name})]:
        return own[0]
    block = value if isinstance(value, dict) else {"kind": value}
    implied = "command" if "command" in block else "python" if {"file", "module"} & block.keys() else ""
    kind = str(block.get("kind", implied)).lower()
    if kind not in SOLVERS:
        raise ValueError(
            "should be embedded, su2, manual or loss_model, or a block with `command: [...]`, "
            "`kind: su2`, `kind: manual` or `kind: python`"
        )
    return SOLVERS[kind].model_validate(block | {"kind": kind}, context=info.context)


class Fidelity(Settings):
    """One grid and the solver that runs on it."""

    cells: Cells = USUAL_SHAPE
    """[streamwise, spanwise, pitchwise] cells, or about how many in all."""
    solver: Annotated[
        Literal["embedded", "loss_model"] | Su2 | Command | Manual | Python, BeforeValidator(_choose_solver)
    ] = "embedded"
    """embedded, su2, manual, loss_model or a block: see docs/su2.md, docs/own-solver.md and docs/own-code.md."""
    setting: float = Field(1.0, ge=0.8, le=1.25)
    """A factor on each point's throttle, back pressure or mass flow, to match its place on the characteristic."""
    cost: float | None = Field(None, gt=0)
    """The cost of a run in any unit, given for every fidelity or for none; by default, cells times nominal steps."""
    resources: Resources = Resources()
    """What each job may use."""
    ignore_changes: Patterns = ()
    """Names or glob patterns of the solver's scripts, modules and files whose changes affect no result."""

    def physics(self) -> dict[str, Any]:
        """The keys that change a result, where they are not the defaults."""
        free_keys = {"cost", "resources", "ignore_changes"}
        keys = self.model_dump(mode="json", exclude=free_keys | {"solver"}, exclude_defaults=True)
        if self.solver == "embedded":
            return keys
        return keys | {"solver": self.solver if isinstance(self.solver, str) else self.solver.physics()}

    @property
    def in_process(self) -> bool:
        """Whether it is Python that runs with no grid and no job."""
        return isinstance(self.solver, Python) or self.solver == "loss_model"

    @property
    def cell_count(self) -> int:
        """Of its grid; 0 if it has none."""
        return 0 if self.in_process else math.prod(self.cells)

    @property
    def gives_field(self) -> bool:
        """Whether its runs leave a flow field."""
        return not self.in_process and bool(getattr(self.solver, "field", True))

    @property
    def nominal_cost(self) -> float:
        """`cost`, or cells times nominal steps. Multigrid needs about as many steps on any grid."""
        return self.cost or math.prod(self.cells)
