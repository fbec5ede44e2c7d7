"""The `speedline` verb."""

from pathlib import Path
from typing import Annotated

import typer

from mfopt.cli.cases import opened
from mfopt.cli.display import err, out, print_json, table
from mfopt.cli.options import AsJson, CaseFile, FidelityName, Overrides
from mfopt.flow.quantities import label
from mfopt.store.records import Run


def _show(run: Run) -> None:
    names = ("mass_flow",) if "throttle" in run.quantities else ("head", "loss")  # A liquid's sweep sets its flow.
    name = next((name for name in names if name in run.quantities), "mass_flow")
    err.print(f"{run.point}: " + (run.reason or f"{label(name)} {run.quantities[name]:.5g}"))


def speedline(
    path: CaseFile,
    fidelity: FidelityName = None,
    folder: Annotated[
        Path | None, typer.Option("--out", metavar="DIR", help="By default runs/<name>-speedline.")
    ] = None,
    step: Annotated[
        float, typer.Option(help="Between points, as a fraction of the throttle or of a pump's flow.")
    ] = 0.03,
    overrides: Overrides = None,
    as_json: AsJson = False,
) -> None:
    """Sweep the baseline from choke to the last point that converges, and plot it."""
    with opened(path, overrides) as case:
        from mfopt.study import speedline as sweeping

        folder = folder or sweeping.default_folder(case)
        line = sweeping.speedline(case, fidelity, folder, step, _show)
    files = [str(folder / name) for name in (sweeping.PICTURE, sweeping.TABLE)]
    if as_json:
        print_json({"points": line.points, "open_end": line.open_end, "closed_end": line.closed_end, "files": files})
        return
    names = [name for name in ("throttle", "mass_flow", *line.shown) if name in line.own]
    rows = table(*map(label, names))
    for point in line.points:
        rows.add_row(*(f"{point[name]:.5g}" for name in names))
    out.print(line.title, rows, f"First point: {line.open_end}", f"Last point: {line.closed_end}", sep="\n")
    out.print(f"Wrote {' and '.join(files)}.")
