"""The arguments that several verbs share."""

from pathlib import Path
from typing import Annotated

import typer

CaseFile = Annotated[Path, typer.Argument(metavar="CASE", help="A YAML case file.", show_default=False)]
StudyFolder = Annotated[Path, typer.Argument(metavar="DIR", help="A study's folder.", show_default=False)]
Overrides = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change a key of the case, such as budget=40.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object and nothing else.")]
FidelityName = Annotated[str | None, typer.Option("--fidelity", metavar="NAME", help="By default the top one.")]
