"""The `export` verb."""

from pathlib import Path
from typing import Annotated

import typer

from mfopt.cli.cases import opened
from mfopt.cli.display import out, print_json
from mfopt.cli.options import AsJson, Overrides
from mfopt.errors import MfoptError


def export(
    source: Annotated[Path, typer.Argument(metavar="DIR", help="A study's folder, or a case file for its baseline.")],
    design: Annotated[
        str | None, typer.Option("--design", metavar="DESIGN", help="best (the default), baseline or an id.")
    ] = None,
    formats: Annotated[
        list[str] | None,
        typer.Option("--format", metavar="NAME,...", help="Of turbogrid, geomturbo, csv, stl and vtp; by default all."),
    ] = None,
    folder: Annotated[Path | None, typer.Option("--out", metavar="FOLDER", help="By default DIR/export.")] = None,
    overrides: Overrides = None,
    as_json: AsJson = False,
) -> None:
    """Write a blade for other programs, and a study's evaluations as CSV."""
    names = [name.strip() for each in formats for name in each.split(",")] if formats else None
    if source.is_file():
        if design not in (None, "baseline"):
            raise MfoptError(f"{source} is a case, which has only a baseline; give the study's folder for '{design}'")
        with opened(source, overrides) as case:
            from mfopt.study.exporting import export_baseline
            from mfopt.study.solving import checked_blade

            written = export_baseline(checked_blade(case).machine, folder or source.parent / "export", names)
    elif overrides:
        raise MfoptError(f"--set changes a case file, and {source} is not one")
    else:
        from mfopt.study.exporting import export_study

        written = export_study(source, design, names, folder)
    if as_json:
        print_json(written)
    else:
        files = ", ".join(Path(path).name for path in written["files"])
        out.print(f"Wrote design '{written['design']}' into {written['folder']}: {files}")
