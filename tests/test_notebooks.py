"""The notebooks, as a user runs them. Cells that are added at the end check their results."""

from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

NOTEBOOKS = sorted((Path(__file__).parents[1] / "notebooks").glob("*.ipynb"))
each_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)

CHECKS = {
    "first_optimization": """
assert results.best.quantities["efficiency"] >= results.baseline.quantities["efficiency"]
rejected = [entry["design"] for entry in summary["closing_check"].get("rejected", [])] if summary["confirmed"] else []
assert shortlist.objective.idxmax() == [*rejected, results.best.id][0]
assert results.summary == summary
assert (results.folder / "report.html").exists()
""",
    "exploring_shapes": """
before, shown = chosen().quantities, picture.value
assert abs(before["efficiency"] - solved.run.quantities["efficiency"]) < 0.002
sliders["exit_angle"][1].value = 2  # More turning at the tip does more work.
after = chosen().quantities
assert after["pressure_ratio"] > before["pressure_ratio"] + 0.003
assert f"{after['pressure_ratio']:.5g}" in picture.value and picture.value != shown and "image/png" in shown
""",
    "pump_surrogates": """
assert optimum.success and ranking.summary()["best"]["head"]["r2"] > 0.95
assert comparison.CFD["efficiency"] > comparison.baseline["efficiency"]
assert abs(comparison.CFD["head"] / comparison.surrogate["head"] - 1) < 0.02
design = results.design(5)
again = mfopt.solve(design.as_baseline_of(case))["design"]
assert abs(again.run.quantities["head"] / design.quantities["head"] - 1) < 0.002
assert abs(again.mesh.points - design.field.points).max() < 1e-6
study.problem(proxy_only=True)
predicted = results.predict(design.offsets)
assert abs(predicted.quantities["head"] / design.quantities["head"] - 1) < 0.01
assert abs(predicted.field.points - design.field.points).max() < 1e-6
""",
    "own_model": """
found = evaluations[(evaluations.level == 1) & (evaluations.sag <= 2)].mass.min()
assert abs(found / problem["mass"].item() - 1) < 0.02  # SLSQP's optimum
""",
}


@each_notebook
def test_a_notebook_is_stored_without_outputs(path):
    assert not any(cell.get("outputs") or cell.get("execution_count") for cell in nbformat.read(path, 4).cells)


@pytest.mark.slow
@each_notebook
def test_a_notebook_runs_and_draws_with_no_display(path, tmp_path, monkeypatch):
    for name in ("DISPLAY", "WAYLAND_DISPLAY"):
        monkeypatch.delenv(name, raising=False)
    notebook = nbformat.read(path, 4)
    notebook.cells.append(nbformat.v4.new_code_cell(CHECKS[path.stem]))
    NotebookClient(notebook, timeout=900, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    # A picture that fails leaves an error among the outputs, though its cell passes.
    assert [output for output in outputs if output.output_type == "error" or output.get("name") == "stderr"] == []
    assert "image/png" in str([outputs, notebook.metadata.get("widgets")])
    if any(".run(" in cell.source for cell in notebook.cells):
        [bar] = [output.data["text/plain"] for output in outputs if "<progress" in str(output.get("data"))]
        assert "0 running | best" in bar
