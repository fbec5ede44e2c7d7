"""Checks between the blocks of a case. Each raises `Misplaced` at the key to correct."""

import math
from itertools import pairwise
from typing import TYPE_CHECKING

from mfopt.cfd.su2.settings import Su2
from mfopt.flow import quantities
from mfopt.flow.settings import Liquid
from mfopt.geometry.settings import PUMP_UNITS, ROW_UNITS, SECTION_SPANS, WHOLE_BLADE
from mfopt.geometry.spanwise import listed
from mfopt.study.aims import Subject
from mfopt.study.casefile import Misplaced
from mfopt.study.hints import nearest

if TYPE_CHECKING:
    from mfopt.cfd.settings import Fidelity
    from mfopt.study.case import Case

MOST_VARIABLES = 60


def check(case: "Case") -> None:
    """All of them."""
    for each in (_pump if case.pump else _row, _points, _variables, _objectives, _subjects, _costs, _finer_grid):
        each(case)


def _row(case: "Case") -> None:
    if case.machine.kind == "pump":
        raise Misplaced(("machine", "kind"), "describe a pump in a pump block; `mfopt init pump` writes an example")
    if foreign := [name for name in case.variables if name not in ROW_UNITS]:
        raise Misplaced(("variables", foreign[0]), f"is a pump's; a blade row has {', '.join(ROW_UNITS)}")
    for name, point in case.operating_points.items():
        if point.flow:
            raise Misplaced(("operating_points", name, "flow"), "is a pump's; give mass_flow, in kg/s")
    for key, fidelity in _fidelities(case).items():
        if fidelity.solver == "loss_model":
            raise Misplaced((*key, "solver"), "only a pump has a loss_model")
    if isinstance(case.fluid, Liquid):
        _check_liquid_solvers(case)


def _pump(case: "Case") -> None:
    for varied, variable in case.variables.items():
        if varied not in PUMP_UNITS:
            raise Misplaced(("variables", varied), f"is a blade row's; a pump has {', '.join(PUMP_UNITS)}")
        if variable.points != 1:
            raise Misplaced(("variables", varied, "points"), "a pump's variable is one number; leave this out")
    for name, point in case.operating_points.items():
        if not (point.flow or point.mass_flow):
            raise Misplaced(("operating_points", name), "a pump's point is set by flow or mass_flow")
        if any(listed(point.inlet.swirl)) or len(set(listed(point.inlet.total_pressure))) > 1:
            raise Misplaced(("operating_points", name, "inlet"), "a pump's inflow is uniform, with no swirl")
    _check_liquid_solvers(case)


def _check_liquid_solvers(case: "Case") -> None:
    subject = "a pump's" if case.pump else "a liquid's"
    for key, fidelity in _fidelities(case).items():
        if isinstance(fidelity.solver, Su2) or getattr(fidelity.solver, "field", None):
            raise Misplaced(
                (*key, "solver"), f"only the embedded solver gives {subject} field; others give its quantities"
            )


def _fidelities(case: "Case") -> dict[tuple[str, ...], "Fidelity"]:
    """By their key."""
    found: dict[tuple[str, ...], Fidelity] = {("fidelities", name): each for name, each in case.fidelities.items()}
    finer = case.closing_check and case.closing_check.finer
    return found | ({("closing_check", "finer"): finer} if finer else {})


def _points(case: "Case") -> None:
    if not any(point.weight for point in case.operating_points.values()):
        raise Misplaced(("operating_points",), "at least one weight must be above 0")
    may_raise_pressure = case.machine.rpm and case.machine.kind == "compressor"
    for name, point in case.operating_points.items():
        if not may_raise_pressure and (point.back_pressure or 0) >= max(listed(point.inlet.total_pressure)):
            raise Misplaced(("operating_points", name, "back_pressure"), "must be below the inlet's total pressure")


def _variables(case: "Case") -> None:
    if (count := sum(case.sizes.values())) > MOST_VARIABLES:
        raise Misplaced(("variables",), f"their points add up to {count}, and the limit is {MOST_VARIABLES}")
    if blades := case.variables.get("blades"):
        if blades.points != 1:
            raise Misplaced(("variables", "blades", "points"), "the number of blades is one variable; leave this out")
        if not all(float(bound).is_integer() for bound in blades.range):
            raise Misplaced(("variables", "blades", "range"), "must be whole numbers")
        if case.machine.blades + blades.range[0] < 2:
            raise Misplaced(("variables", "blades", "range"), f"leaves fewer than 2 of {case.machine.blades} blades")


def _objectives(case: "Case") -> None:
    if case.objective and case.objectives:
        raise Misplaced(("objectives",), "give objective or objectives, not both")
    if len({aim.quantity for aim in case.aims}) < len(case.aims):
        raise Misplaced(("objectives",), "names the same quantity twice")


def _subjects(case: "Case") -> None:
    for label in case.components:
        if label in {*case.operating_points, *case.fidelities, *SECTION_SPANS, WHOLE_BLADE, "baseline"}:
            raise Misplaced(("components", label), "is also the name of an operating point, a fidelity or a place")
    for where, key in case.subjects().items():
        try:
            _subject(case, Subject.of(key), aimed=where[0] != "constraints")
        except ValueError as error:
            raise Misplaced(where, str(error)) from None


def _subject(case: "Case", subject: Subject, aimed: bool) -> None:
    place, quantity, machine = subject.place, subject.quantity, case.machine
    if subject.kind == "own":
        if place in {*case.operating_points, *SECTION_SPANS, WHOLE_BLADE, "baseline"}:
            raise ValueError(f"a colon follows a component's name; did you mean {quantity}@{place}?")
    elif subject.kind == "flow":
        if place is not None and place not in case.operating_points:
            raise ValueError(f"no such operating point; {nearest(place, case.operating_points)}")
        if quantity not in (known := case.quantity_names):
            if not machine.rpm and quantity in quantities.ROTOR_ONLY:
                raise ValueError(f"a stator (rpm 0) has no {quantity}; use loss")
            row: str = machine.kind
            if isinstance(case.fluid, Liquid) and not case.pump:
                row += f" {'rotor' if machine.rpm else 'stator'} in a liquid"
            raise ValueError(f"a {row} has no {quantity}; it has {', '.join(known)}")
    elif case.pump:
        raise ValueError(f"a pump has no {quantity}; its blades keep their thickness")
    elif quantity == "root_stress":
        if place is not None:
            raise ValueError("root_stress is at the hub and the highest speed; leave out the @")
        if not machine.rpm or machine.blade.hub_gap:
            raise ValueError("only a rotor with no hub_gap has a centrifugal root_stress")
        if machine.blade.density is None:
            raise ValueError("root_stress needs machine.blade.density, in kg/m3")
    elif place not in SECTION_SPANS and (aimed or place is not None):
        raise ValueError(f"name a section: {', '.join(f'{quantity}@{each}' for each in SECTION_SPANS)}")


def _costs(case: "Case") -> None:
    if len({fidelity.cost is None for fidelity in case.fidelities.values()}) > 1:
        raise Misplaced(("fidelities",), "give a cost for every fidelity or for none")
    for name, fidelity in case.fidelities.items():
        if fidelity.in_process and fidelity.cost is None and len(case.fidelities) > 1:
            raise Misplaced(("fidelities", name), "has no grid to tell its cost; give a cost for every fidelity")
    for (cheap, dear), name in zip(pairwise(case.costs), list(case.fidelities)[1:], strict=True):
        if cheap > dear:
            raise Misplaced(
                ("fidelities", name), "is cheaper than the one before; list the cheapest first, or give costs"
            )
    if case.budget < sum(case.costs) - 1e-9:
        raise Misplaced(("budget",), f"must be at least {sum(case.costs):.3g}, the baseline's cost at every fidelity")


def _finer_grid(case: "Case") -> None:
    if case.closing_check:
        if (name := case.closing_check.sweep_fidelity) is not None and name not in case.fidelities:
            raise Misplaced(("closing_check", "sweep_fidelity"), f"no such fidelity; {nearest(name, case.fidelities)}")
        top, finer = case.top, case.closing_check.finer_than(case.top)
        given = case.closing_check.finer and "cells" in case.closing_check.finer.model_fields_set
        if given and finer.solver == top.solver and math.prod(finer.cells) < 1.3 * math.prod(top.cells):
            raise Misplaced(
                ("closing_check", "finer", "cells"),
                f"must have at least 1.3 times the cells of {list(top.cells)} in all",
            )
