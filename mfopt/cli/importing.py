"""The `import` verb."""

from pathlib import Path
from typing import Annotated, Any

import typer

from mfopt.cli.display import err, out, print_json
from mfopt.cli.options import AsJson
from mfopt.errors import MfoptError


def _option(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text, show_default=False)


def import_blade(
    file: Annotated[Path, typer.Argument(help="A TurboGrid .inf, a .geomTurbo, or a table of sections.")],
    case: Annotated[Path, typer.Option("--out", metavar="CASE", help="The case file to write.")],
    units: Annotated[str | None, _option("U", "The file's unit of length: m, cm, mm, um, in or ft.")] = None,
    axis: Annotated[str | None, _option("A", "x, y or z; with a sign, as in -z, also the way the flow runs.")] = None,
    blades: Annotated[int | None, _option("N", "Number of blades.")] = None,
    rpm: Annotated[float | None, _option("R", "Shaft speed; 0 for a stator. The blade gives its sign.")] = None,
    tip_speed: Annotated[float | None, _option("M_S", "The blade's speed at its tip, in place of --rpm.")] = None,
    hub: Annotated[Path | None, _option("FILE", "A table or curve file of the hub.")] = None,
    casing: Annotated[Path | None, _option("FILE", "A table or curve file of the casing.")] = None,
    tip_gap: Annotated[float | None, _option("METRES", "Clearance at the casing; 0 for none.")] = None,
    hub_gap: Annotated[float | None, _option("METRES", "Clearance at the hub; 0 for none.")] = None,
    kind: Annotated[str | None, _option("WORD", "compressor or turbine; by default, as the blade suggests.")] = None,
    pitch: Annotated[float | None, _option("METRES", "Makes a single section a linear cascade.")] = None,
    row: Annotated[int | None, _option("N", "Which row of a .geomTurbo file, from 1.")] = None,
    main_blade: Annotated[bool, typer.Option("--main-blade", help="Leave out splitters or tandem blades.")] = False,
    total_pressure: Annotated[float | None, _option("PA", "At the inlet; by default 101325.")] = None,
    total_temperature: Annotated[float | None, _option("K", "At the inlet; by default 288.15.")] = None,
    swirl: Annotated[float | None, _option("DEG", "Inlet flow angle, positive towards the case's +theta.")] = None,
    mass_flow: Annotated[float | None, _option("KG_S", "Hold this flow through the whole annulus.")] = None,
    back_pressure: Annotated[float | None, _option("PA", "Hold this static pressure at the outlet.")] = None,
    throttle: Annotated[float | None, _option("KG_S", "Hold this flow, corrected to the exit.")] = None,
    density: Annotated[float | None, _option("KG_M3", "Makes the fluid a liquid of this density.")] = None,
    viscosity: Annotated[float | None, _option("PA_S", "Dynamic viscosity; by default air's or water's.")] = None,
    gamma: Annotated[float | None, _option("G", "A gas's ratio of specific heats; by default air's.")] = None,
    cp: Annotated[float | None, _option("J_KG_K", "A gas's specific heat; by default air's.")] = None,
    no_solve: Annotated[bool, typer.Option("--no-solve", help="Write the mean-line estimate unchecked.")] = False,
    force: Annotated[bool, typer.Option("--force", help="Replace the case file if it exists.")] = False,
    as_json: AsJson = False,
) -> None:
    """Turn a blade file into a case."""
    from mfopt.geometry.formats.settings import Facts

    if rpm is not None and tip_speed is not None:
        raise MfoptError("give only one of --rpm and --tip-speed")
    row_facts = {"units": units, "axis": axis, "blades": blades, "rpm": rpm, "kind": kind, "pitch": pitch}
    row_facts["main_blade"] = main_blade or None
    facts = Facts.checked({**row_facts, "tip_speed": tip_speed, "tip_gap": tip_gap, "hub_gap": hub_gap})
    flow = {"total_pressure": total_pressure, "total_temperature": total_temperature, "swirl": swirl}
    flow |= {"mass_flow": mass_flow, "back_pressure": back_pressure, "throttle": throttle}
    flow |= {"density": density, "viscosity": viscosity, "gamma": gamma, "cp": cp}

    from mfopt.study.importing import PROMISED_ERROR, import_case

    done = import_case(file, case, facts, flow, hub=hub, casing=casing, row=row, overwrite=force, verify=not no_solve)
    machine, fit = done.case.machine, done.fit
    if fit.error > PROMISED_ERROR:
        err.print(f"warning: the fit is {fit.error:.2%} of chord from the file; compare the two before you rely on it")
    if done.advice:
        err.print(f"warning: {done.advice}")
    if as_json:
        result = {"case": str(case), "kind": machine.kind, "blades": machine.blades, "rpm": machine.rpm}
        errors = {"fit_error": fit.error, "fit_error_without_residual": fit.parametric_error}
        solved = {"converged": done.converged, "advice": done.advice}
        print_json({**result, "tip_radius": done.tip_radius, **errors, "assumed": done.assumed, **solved})
        return
    role = f"rotor at {machine.rpm:g} rpm" if machine.rpm else "stator"
    out.print(f"{file}: a {machine.kind} {role}, {machine.blades} blades, tip radius {done.tip_radius:.4g} m")
    out.print(f"The fit is within {fit.error:.2%} of chord ({fit.parametric_error:.2%} without its residual).")
    for note in done.assumed.values():
        out.print(f"assumed: {note}")
    if done.converged:
        out.print("The embedded solver converges at this operating point, on the coarse and the fine grid.")
    out.print(f"Wrote {case}." + ("" if done.advice else f" Next: mfopt solve {case}"))
