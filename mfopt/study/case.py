"""The case: everything that defines a study."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo, field_validator, model_validator

from mfopt.cfd.conditions import Conditions
from mfopt.cfd.external.settings import case_folder
from mfopt.cfd.settings import Fidelity
from mfopt.cfd.usercode import UserCode
from mfopt.errors import BadCase, MfoptError
from mfopt.flow.quantities import UNITS, get_names
from mfopt.flow.settings import Fluid, Liquid, OperatingPoint
from mfopt.geometry.settings import WHOLE_BLADE, Machine, Variable, Varied
from mfopt.geometry.stored import dump_machine, load_machine
from mfopt.jobs.settings import LauncherSettings
from mfopt.pump.settings import Pump
from mfopt.settings import Settings
from mfopt.study import consistency, plausibility
from mfopt.study.aims import Constraint, Objective, Subject
from mfopt.study.casefile import Misplaced, read_settings
from mfopt.study.ending import ClosingCheck, OptionalCheck, Stop

FREE = {"name", "budget", "seed", "launcher", "proxy", "warm_start", "sample_only", "stop", "closing_check"}
"""The keys that change no result, and so may change when a study resumes."""
INFERRED_KEY = "from inlet temperature"
"""Stored in the `fluid` block of `Case.physics`: the properties that are air's at each point's inlet temperature."""


def _check_name(name: str) -> str:
    name = unicodedata.normalize("NFC", name)
    if not re.fullmatch(r"\w[\w .+-]{0,99}", name):
        raise ValueError("a name also names a folder: use letters, digits, spaces and . + - _")
    return name


def _check_label(label: str) -> str:
    if not re.fullmatch(r"[A-Za-z]\w{0,39}", label, re.ASCII):
        raise ValueError("start with a letter, and use only letters, digits and _")
    return label


def _locate(paths: object, info: ValidationInfo) -> object:
    listed = [paths] if isinstance(paths, str | Path) else paths
    if not isinstance(listed, list | tuple) or not all(isinstance(path, str | Path) for path in listed):
        raise ValueError("should be a list of folders")
    return [(case_folder(info) / Path(path).expanduser()).resolve() for path in listed]


def _impeller_row(pump: Pump) -> Machine:
    from mfopt.pump.outline import impeller_row  # SciPy is slow to import.

    try:
        return impeller_row(pump)
    except MfoptError as error:
        raise ValueError(str(error)) from None


Label = Annotated[str, AfterValidator(_check_label)]


class Case(Settings):
    """A blade row, how it runs, what may change, what is wanted, and what that may cost."""

    name: Annotated[str, Field(coerce_numbers_to_str=True), AfterValidator(_check_name)]
    """Names the study, and its folder under runs/."""
    pump: Pump | None = None
    """A centrifugal pump's stage, in place of `machine`."""
    machine: Machine = Field(None, validate_default=True)
    """The channel and the baseline blade."""
    operating_points: dict[Label, OperatingPoint] = Field(min_length=1, max_length=50)
    """Where each design is solved. The first is the one that results show."""
    fluid: Fluid | Liquid = Field(Fluid(), validate_default=True)
    """A gas, or a liquid if it has a `density` or the case has a `pump`."""
    variables: dict[Varied, Variable] = {}  # noqa: RUF012
    """The blade's or the pump's parameters that may change, and `blades` for their number."""
    objective: Objective | None = None
    """What to improve; by default a rotor's efficiency or a stator's loss."""
    objectives: list[Objective] | None = Field(None, min_length=2, max_length=3)
    """In place of `objective`: two or three, whose Pareto front is sought."""
    constraints: dict[str, Constraint] = {}  # noqa: RUF012
    """By quantity, at every operating point, by quantity@point at one, or by component:output."""
    components: dict[Label, UserCode] = {}  # noqa: RUF012
    """The user's OpenMDAO components, whose outputs may be constraints or objectives."""
    fidelities: dict[Label, Fidelity] = Field(
        {"coarse": Fidelity(cells=(44, 14, 10)), "fine": Fidelity()}, min_length=1, max_length=10
    )
    """Cheapest first. Only the last decides which design is best."""
    launcher: LauncherSettings = LauncherSettings()
    """Where the jobs run."""
    budget: float = Field(30, gt=0)
    """The CFD cost allowed, in runs of the last fidelity at all operating points."""
    seed: int = Field(0, ge=0, lt=2**31)
    """Seeds the search and the proxy."""
    proxy: bool = True
    """Whether a proxy learns from the flow fields and guides the search."""
    warm_start: Annotated[tuple[Path, ...], BeforeValidator(_locate)] = ()
    """Earlier studies or saved proxies to learn from, relative to the case file."""
    sample_only: bool = False
    """Spend the budget on designs that fill the variables' ranges evenly, with no search."""
    stop: Stop = Stop()
    """What may end the search before its budget is spent."""
    closing_check: OptionalCheck = ClosingCheck()
    """How the gain is checked at the end; false for not at all."""

    @field_validator("pump")
    @classmethod
    def _has_an_impeller(cls, pump: Pump | None) -> Pump | None:
        if pump:
            _impeller_row(pump)
        return pump

    @field_validator("machine", mode="before")
    @classmethod
    def _machine_or_pump(cls, machine: object, info: ValidationInfo) -> object:
        if (pump := info.data.get("pump")) is None:
            if machine is None:
                raise ValueError("missing")
            return machine
        row = _impeller_row(pump)
        if machine is not None and machine not in (row, row.model_dump(), row.model_dump(mode="json")):
            raise ValueError("give machine or pump, not both")
        return row

    @field_validator("fluid", mode="before")
    @classmethod
    def _gas_or_liquid(cls, fluid: object, info: ValidationInfo) -> object:
        """Against one kind alone, so that a fault has one cause."""
        given = fluid.model_dump(exclude_unset=True) if isinstance(fluid, Settings) else fluid
        if info.data.get("pump"):
            return Liquid.model_validate(given)
        if isinstance(fluid, Liquid):
            return Liquid.model_validate(fluid.model_dump(exclude_unset=True) | {"density": fluid.density})
        if isinstance(given, dict) and "density" in given:
            if gas_keys := [key for key in ("cp", "gamma") if key in given]:
                raise Misplaced((gas_keys[0],), "density makes the fluid a liquid; remove cp and gamma, or density")
            return Liquid.model_validate(given)
        gas, points = Fluid.model_validate(given), list(info.data.get("operating_points", {}).values())
        return gas.resolve_properties(points[0].inlet) if points else gas

    @property
    def quantity_names(self) -> list[str]:
        """The quantities that each operating point has."""
        return get_names(self._conditions_at(next(iter(self.operating_points.values()))).row)

    @property
    def inferred_properties(self) -> list[str]:
        """The keys of `fluid` that follow the inlet temperature at one operating point or more."""
        if isinstance(self.fluid, Liquid):
            return []
        points = self.operating_points.values()
        return sorted({name for point in points for name in self.fluid.infer_properties(point.inlet)})

    @property
    def sizes(self) -> dict[str, int]:
        """The number of offsets of each variable."""
        return {name: variable.points for name, variable in self.variables.items()}

    @property
    def aims(self) -> list[Objective]:
        """`objectives`, `objective`, or its default."""
        default = Objective(maximize="efficiency") if self.machine.rpm else Objective(minimize="loss")
        return self.objectives or [self.objective or default]

    @property
    def aim(self) -> Objective:
        """The first of them."""
        return self.aims[0]

    @property
    def top(self) -> Fidelity:
        """The last fidelity."""
        return list(self.fidelities.values())[-1]

    @property
    def costs(self) -> list[float]:
        """Of each fidelity, in runs of the last."""
        nominal = [fidelity.nominal_cost for fidelity in self.fidelities.values()]
        return [cost / nominal[-1] for cost in nominal]

    def conditions(self) -> dict[str, Conditions]:
        """Of each operating point."""
        return {name: self._conditions_at(point) for name, point in self.operating_points.items()}

    def _conditions_at(self, point: OperatingPoint) -> Conditions:
        if point.flow and self.pump and isinstance(self.fluid, Liquid):
            point = point.model_copy(update={"mass_flow": point.flow * self.pump.flow * self.fluid.density})
        return Conditions.of(self.machine, self.fluid, point)

    def subjects(self) -> dict[tuple[Any, ...], str]:
        """What each objective and constraint names, by its key in the case."""
        aimed: dict[tuple[Any, ...], str] = {
            ("objectives", index) if self.objectives else ("objective",): aim.quantity
            for index, aim in enumerate(self.aims)
        }
        return aimed | {("constraints", key): key for key in self.constraints}

    def is_flow(self, place: str, quantity: str) -> bool:
        """Whether that is a quantity at an operating point."""
        return place in self.operating_points and quantity in UNITS

    def constrained(self) -> list[tuple[str, str, Constraint]]:
        """Place, quantity and constraint. One that names its operating point replaces a general one there."""
        found: dict[tuple[str, str], Constraint] = {}
        for key in sorted(self.constraints, key=lambda key: "@" in key):
            subject = Subject.of(key)
            everywhere = self.operating_points if subject.kind == "flow" else [WHOLE_BLADE]
            for place in [subject.place] if subject.place else everywhere:
                found[place, subject.quantity] = self.constraints[key]
        return [(*where, constraint) for where, constraint in found.items()]

    def needed(self, point: str) -> list[str]:
        """The quantities that the objectives and the constraints name at an operating point."""
        places = (point, None) if self.operating_points[point].weight else (point,)
        aimed = [Subject.of(aim.quantity) for aim in self.aims]
        names = [subject.quantity for subject in aimed if subject.place in places]
        names += [quantity for at, quantity, _ in self.constrained() if at == point]
        return [name for name in dict.fromkeys(names) if name in UNITS]

    def physics(self) -> dict[str, Any]:
        """All that must stay the same for results to be comparable. Defaults are left out, so new keys can come."""
        excluded: dict[str, Any] = dict.fromkeys(FREE | {"fidelities", "components"}, True)
        excluded["variables"] = {"__all__": {"smooth"}}  # It only limits what the search proposes.
        dumped = self.model_dump(mode="json", exclude=excluded, exclude_defaults=True)
        if not self.pump:
            dumped["machine"] = dump_machine(self.machine)
        dumped["objective"] = self.aim.model_dump(exclude_none=True)
        if inferred_names := self.inferred_properties:
            dumped["fluid"] = dumped.get("fluid", {}) | {INFERRED_KEY: inferred_names}
        if isinstance(self.fluid, Liquid) and not self.pump:  # The key selects a liquid, even at its default value.
            dumped["fluid"] = dumped.get("fluid", {}) | {"density": self.fluid.density}
        if self.components:
            dumped["components"] = {label: code.physics() for label, code in self.components.items()}
        fidelities = {name: {"cells": each.cells} | each.physics() for name, each in self.fidelities.items()}
        return dumped | {"fidelities": fidelities, "order of fidelities": " < ".join(fidelities)}

    @model_validator(mode="after")
    def _check(self, info: ValidationInfo) -> Self:
        consistency.check(self)
        if (info.context or {}).get("check_plausibility", True):
            try:
                plausibility.check_plausibility(self)
            except BadCase as error:
                raise Misplaced(error.key, error.cause) from None
        return self


def read_stored_case(physics: Mapping[str, Any]) -> Case:
    """Return the machine, fluid, operating points and variables of a stored `Case.physics`, as they were solved."""
    keys = ("pump" if "pump" in physics else "machine", "operating_points", "variables")
    fluid = dict(physics.get("fluid", {}))
    if "pump" not in physics and "density" not in fluid:
        # `physics` omits a value that equals the constant default, whatever the inlet temperature.
        inferred_names = fluid.pop(INFERRED_KEY, [])
        fluid = Fluid.model_validate(fluid).model_dump(exclude=set(inferred_names))
    blocks: dict[str, Any] = {"name": "stored", "fluid": fluid} | {key: physics[key] for key in keys if key in physics}
    if "machine" in blocks:
        blocks["machine"] = load_machine(physics["machine"])
    return Case.model_validate(blocks, context={"check_plausibility": False})


def keep_stored_fluid(case: Case, physics: Mapping[str, Any]) -> Case:
    """Return `case` with the constant defaults made explicit, if the study with stored `physics` was solved with them.

    Version 0.1.0 used those defaults at any inlet temperature. A study whose stored inlets are all ambient is not
    affected, so a hot inlet that is new to its case gets hot air.
    """
    if not case.inferred_properties or INFERRED_KEY in physics.get("fluid", {}):
        return case
    if not any(Fluid().infer_properties(point.inlet) for point in read_stored_case(physics).operating_points.values()):
        return case
    return case.model_copy(
        update={"fluid": Fluid.model_validate(Fluid().model_dump() | case.fluid.model_dump(exclude_unset=True))}
    )


def load_case(path: Path | str, overrides: Iterable[str] = (), *, check_plausibility: bool = True) -> Case:
    """Read and check a YAML case. Each override is `dotted.key=value`.

    With `check_plausibility=False`, values that appear to be in a wrong unit are accepted.
    """
    return read_settings(Case, Path(path), overrides, check_plausibility=check_plausibility)
