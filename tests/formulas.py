"""Rows whose flow is a formula, so that a study takes no CFD and its truth is known."""

from pathlib import Path

from formula_rotor import CELLS, rotor

from mfopt.study.case import Case, load_case
from mfopt.study.study import Study

__all__ = ["CELLS", "QUICKSTART", "case_of", "fidelity", "rotor", "run"]

QUICKSTART = Path(__file__).parents[1] / "cases" / "quickstart.yaml"
_KEYS = load_case(QUICKSTART).model_dump(exclude_unset=True)


def fidelity(name="rotor", cost=1, **options):
    file = str(Path(__file__).with_name(f"formula_{name.lower()}.py"))
    return {"cells": CELLS, "cost": cost, "solver": {"file": file, "name": name, "options": options}}


def case_of(**blocks):
    """The quick start, with one variable, one formula and no constraint unless `blocks` say otherwise."""
    usual = {"variables": {"exit_angle": {"range": [0, 3]}}, "fidelities": {"top": fidelity()}, "constraints": {}}
    blocks = usual | {"budget": 4, "proxy": False, "closing_check": False, "launcher": {"slots": 1}} | blocks
    return Case.model_validate(_KEYS | blocks)


def run(folder, components=None, **blocks):
    return Study(case_of(**blocks), folder, components).run(report=False)
