"""A subsonic rotor's case with a solver of the test's choice."""

from pathlib import Path

from ruamel.yaml import YAML

from mfopt.study.case import load_case

CASES = Path(__file__).parents[1] / "cases"


def write_case(folder, solver, cells=(20, 4, 4), **keys):
    """The path of cases/su2.yaml with that one fidelity, `top`, and other keys replaced."""
    yaml = YAML(typ="safe", pure=True)
    yaml.default_flow_style = False
    case = yaml.load(CASES / "su2.yaml")
    case |= {"fidelities": {"top": {"cells": list(cells), "solver": solver, "resources": {"cores": 1}}}} | keys
    folder.mkdir(parents=True, exist_ok=True)
    yaml.dump(case, folder / "case.yaml")
    return folder / "case.yaml"


def case_with(folder, solver, **keys):
    return load_case(write_case(folder, solver, **keys))
