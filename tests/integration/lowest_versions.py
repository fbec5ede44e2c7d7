"""One small study that uses every dependency. .ci/test-lowest-versions runs it; `pytest` alone does not collect it."""

import json
import tomllib
from importlib.metadata import version
from pathlib import Path

import pandas as pd
import pytest
import pyvista as pv
from packaging.requirements import Requirement
from packaging.version import Version

from mfopt.cli.app import app

ROOT = Path(__file__).parents[2]
OVERRIDES = [
    "fidelities.embedded.cells=[24, 6, 6]",
    "fidelities.company.cells=[28, 8, 6]",
    "budget=4",
    "closing_check=false",
]


def test_each_dependency_is_at_its_lower_bound():
    dependencies = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    for requirement in map(Requirement, dependencies):
        [lower_bound] = [specifier.version for specifier in requirement.specifier if specifier.operator == ">="]
        assert Version(Version(version(requirement.name)).public) == Version(lower_bound), requirement.name


def test_a_study_with_a_command_solver_is_run_reported_and_exported(tmp_path, monkeypatch, capsys):
    def run_command(*arguments):
        capsys.readouterr()
        assert not app(list(arguments), prog_name="mfopt", standalone_mode=False)
        return capsys.readouterr().out

    monkeypatch.chdir(tmp_path)
    assert "--set" in run_command("run", "--help")
    run_command("init", "own_solver")
    overrides = [word for override in OVERRIDES for word in ("--set", override)]
    run_command("check", "own_solver.yaml", *overrides)
    summary = json.loads(run_command("run", "own_solver.yaml", "--out", "study", "--json", *overrides))
    assert summary["failures"] == []
    assert summary["evaluations"]["company"]["done"] >= 2
    baseline_job = Path("study", summary["baseline"]["jobs"][0])
    assert (baseline_job / "flow.vts").exists() and (baseline_job / "field.npz").exists()
    assert summary["baseline"]["quantities"]["pressure_ratio"] == pytest.approx(1.17, abs=0.03)
    assert list(Path("study/proxy").iterdir())

    run_command("status", "study")
    run_command("report", "study", "--out", "report.html")
    assert "own_solver" in Path("report.html").read_text(encoding="utf-8")

    run_command("export", "study", "--out", "export")
    [blade] = Path("export").rglob("*.stl")
    assert pv.read(blade).n_cells > 100
    table = pd.read_csv("export/evaluations.csv")
    assert len(table) == sum(counts["done"] for counts in summary["evaluations"].values())

    pd.DataFrame({"x": range(20), "y": [x**2 for x in range(20)]}).to_excel("table.xlsx", index=False)
    run_command("surrogates", "table.xlsx", "--inputs", "x", "--outputs", "y", "--models", "rbf,kriging")
