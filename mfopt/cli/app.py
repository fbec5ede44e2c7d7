"""The `mfopt` command."""

import sys

import typer

from mfopt.cli import cases, exporting, importing, proxy, reporting, sensitivity, speedline, studies, surrogates
from mfopt.cli.display import err
from mfopt.errors import MfoptError

app = typer.Typer(
    help="Find more efficient turbomachinery blades for a fraction of the CFD cost.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for verb in (cases.init, cases.check, cases.solve, speedline.speedline, sensitivity.sensitivity):
    app.command()(verb)
for result_verb in (studies.run, studies.status, reporting.report, exporting.export, surrogates.surrogates):
    app.command()(result_verb)
app.command("import")(importing.import_blade)
app.add_typer(proxy.app, name="proxy")


def main() -> None:
    """Run a verb. What the user can put right is one message and exit code 1."""
    try:
        app(prog_name="mfopt")
    except MfoptError as error:
        err.print(f"error: {error}")
        sys.exit(1)
    except MemoryError as error:
        err.print(f"error: out of memory{f' ({error})' if str(error) else ''}; use fewer cells or a larger machine")
        sys.exit(1)
    except OSError as error:
        err.print(f"error: {error.filename}: {error.strerror}" if error.filename else f"error: {error}")
        sys.exit(1)
