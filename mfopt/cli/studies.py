"""The verbs that work on a study. Heavy imports wait until a verb runs."""

from pathlib import Path
from typing import Annotated

import typer

from mfopt.cli.cases import opened
from mfopt.cli.display import err, live_progress, out, print_json, print_summary
from mfopt.cli.options import AsJson, CaseFile, Overrides, StudyFolder


def run(
    path: CaseFile,
    folder: Annotated[Path | None, typer.Option("--out", metavar="DIR", help="By default runs/<name>.")] = None,
    overrides: Overrides = None,
    as_json: AsJson = False,
    no_report: Annotated[bool, typer.Option("--no-report", help="Write no reports at the end.")] = False,
) -> None:
    """Run a study, or resume it."""
    with opened(path, overrides, check_plausibility=False) as case:
        from mfopt.study.migration import check_unless_stored

        check_unless_stored(case, folder or Path("runs", case.name))
        from mfopt.study.study import Study

        study = Study(case, folder)
        try:
            with live_progress() as show:
                summary = study.run(show, report=not no_report)
        except KeyboardInterrupt:
            err.print("Stopped. Jobs under way carry on; the same command resumes the study and takes them in.")
            raise
    if as_json:
        print_json(summary)
    else:
        print_summary(summary)
        out.print(f"The best blade is {study.folder / 'best' / 'case.yaml'}.")
        if study.report:
            out.print(f"The report is {study.report}.")


def status(folder: StudyFolder, as_json: AsJson = False) -> None:
    """Show a study's progress, during its run too."""
    from mfopt.study import status as reading

    (print_json if as_json else print_summary)(reading.status(folder))
