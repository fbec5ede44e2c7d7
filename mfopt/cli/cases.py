"""The verbs that work on a case's baseline. Heavy imports wait until a verb runs."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mfopt.cli.display import counted, out, print_json, table
from mfopt.cli.options import AsJson, CaseFile, FidelityName, Overrides
from mfopt.errors import BadCase, MfoptError
from mfopt.flow.quantities import label

if TYPE_CHECKING:
    from mfopt.geometry.blade import Blade
    from mfopt.study.case import Case


@contextmanager
def opened(path: Path, overrides: list[str] | None, check_plausibility: bool = True) -> Iterator["Case"]:
    """The case. Faults that only show once its blade is built are traced to their line too."""
    from mfopt.study.case import load_case
    from mfopt.study.casefile import place_of

    try:
        with redirect_stdout(sys.stderr):  # What the user's code prints must stay out of --json.
            yield load_case(path, overrides or (), check_plausibility=check_plausibility)
    except BadCase as error:
        raise MfoptError(f"{place_of(path, error.key)}: {error}") from None


def init(
    example: Annotated[str, typer.Argument(help="Its name, such as quickstart.")], as_json: AsJson = False
) -> None:
    """Write an example case here."""
    from mfopt.study.examples import SCHEMA, write_example

    written = write_example(example, Path())
    if as_json:
        print_json({"files": [str(path) for path in written], "schema": SCHEMA})
    else:
        out.print(f"Wrote {', '.join(map(str, written))}, and {SCHEMA} for your editor. Next: mfopt run {written[0]}")


@contextmanager
def _uncollected() -> Iterator[None]:
    """For a block that is mostly imports. Searching their objects for garbage, then and at exit, takes a second."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def _check_additions(case: "Case", blade: "Blade") -> dict[str, list[str]]:
    """Of the earlier studies and the user's components, which need slow imports. Returns what each component reads."""
    if not (case.warm_start or case.components or any(":" in key for key in case.subjects().values())):
        return {}
    from mfopt.study.responses import Responses

    if case.warm_start:
        from mfopt.study.earlier import sort_earlier

        sort_earlier(case)
    measures = Responses(case, blade).measures
    return {label: list(measures[f"own_{label}"].inputs) for label in case.components}


def check(path: CaseFile, overrides: Overrides = None, as_json: AsJson = False) -> None:
    """Validate a case, find its solvers and grid its baseline, with no CFD."""
    with _uncollected(), opened(path, overrides) as case:
        from mfopt.study.solving import check_solvers, checked_blade, in_process_solvers

        check_solvers(case)
        blade = checked_blade(case)
        in_process_solvers(case, {})
        reads = _check_additions(case, blade)
    count = sum(case.sizes.values())
    fidelities = {
        name: {"cells": fidelity.cell_count, "cost": cost}
        for (name, fidelity), cost in zip(case.fidelities.items(), case.costs, strict=True)
    }
    if as_json:
        print_json(
            {
                "name": case.name,
                "variables": count,
                "operating_points": [*case.operating_points],
                "fidelities": fidelities,
            }
            | ({"components": reads} if reads else {})
        )
        return
    points = ", ".join(case.operating_points)
    out.print(f"{path} is valid: {counted(count, 'design variable')}, at {points}; budget {case.budget:g}.")
    rows = table("fidelity", "cells", "cost")
    for name, each in fidelities.items():
        rows.add_row(name, f"{each['cells']:,}", f"{each['cost']:.3g}")
    out.print(rows)
    for name, inputs in reads.items():
        out.print(f"The component {name} reads {', '.join(inputs) or 'nothing that varies'}.")


def solve(
    path: CaseFile,
    fidelity: FidelityName = None,
    mass_flow: Annotated[float | None, typer.Option(metavar="KG_S", help="Solve the first point at this flow.")] = None,
    folder: Annotated[
        Path | None, typer.Option("--out", metavar="DIR", help="Keep the jobs, and fields for ParaView.")
    ] = None,
    overrides: Overrides = None,
    as_json: AsJson = False,
) -> None:
    """Solve the baseline blade."""
    with opened(path, overrides) as case:
        from mfopt.study import solving

        if mass_flow is not None:
            case = solving.at_control(case, "mass_flow", mass_flow)
        solutions = solving.solve_points(case, fidelity, folder)
    runs = [solution.run for solution in solutions.values()]
    failed = next((solution for solution in solutions.values() if solution.run.state == "failed"), None)
    cells, seconds = case.fidelities[runs[0].fidelity].cell_count, sum(run.cpu_seconds for run in runs)
    if as_json:
        result: dict[str, object] = {
            "converged": failed is None,
            "cells": cells,
            "cpu_seconds": seconds,
            "quantities": runs[0].quantities,
        }
        result |= {"points": {run.point: run.quantities for run in runs}} if len(runs) > 1 else {}
        print_json(result | ({"reason": failed.run.reason} if failed else {}))
    elif done := [run for run in runs if run.state == "done"]:
        rows = table("", *(run.point for run in done))
        for name in done[0].quantities:
            rows.add_row(label(name), *(f"{run.quantities[name]:.6g}" for run in done))
        out.print(f"{case.name}: {runs[0].fidelity}, {cells:,} cells, {seconds:.1f} CPU seconds")
        out.print(rows)
    try:
        solving.require_results(solutions)
    except MfoptError as error:
        raise MfoptError(f"{path}: {error}") from None
