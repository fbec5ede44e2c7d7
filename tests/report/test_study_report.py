"""Reports of studies whose flow is a formula."""

import base64
import json
import re
import shutil
import sqlite3
import zlib
from contextlib import closing
from dataclasses import replace

import formulas
import numpy as np
import openmdao.api as om
import pytest
from reports import Page
from studies import contents
from typer.testing import CliRunner

from mfopt.cli.app import app
from mfopt.errors import MfoptError
from mfopt.report import progress, writing
from mfopt.report.fragments import answer_html, history_figure
from mfopt.report.sources import read_source
from mfopt.report.speedlines import draw_speedlines
from mfopt.report.writing import write_report
from mfopt.store.store import Store
from mfopt.study.case import load_case
from mfopt.study.study import Study

HOSTILE = "</td><script>alert('$\\x$')</script>"
BLOCKS = {"closing_check": True, "constraints": {"mass_flow": {"within": "1%"}, "max_thickness": {"min": 0.002}}}


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    """A study that was resumed, and whose solver's file has gone."""
    root = tmp_path_factory.mktemp("finished")
    shutil.copy(formulas.__file__, root / "solver.py")
    (root / "solver.py").write_text(re.sub(r"(?m)^_KEYS = .*", "", (root / "solver.py").read_text()))
    top = formulas.fidelity()
    top["solver"]["file"] = str(root / "solver.py")
    Study(formulas.case_of(fidelities={"top": top}, budget=2, **BLOCKS), root / "study").run(report=False)
    study = Study(formulas.case_of(fidelities={"top": top}, **BLOCKS), root / "study")
    summary = study.run()
    assert study.report == study.folder / "report.html"
    (root / "solver.py").unlink()
    return study.folder, summary


@pytest.fixture
def copy(finished, tmp_path):
    """Of its store alone."""
    shutil.copy(finished[0] / "study.db", tmp_path)
    return tmp_path


def test_a_run_ends_with_a_report_that_opens_with_the_answer(finished):
    folder, summary = finished
    page, share = Page(folder / "report.html"), summary["best"]["design"]["exit_angle"][0] / 3
    assert not page.faults and [*page.sections][1] == "answer"
    for words in (f"+{share:.2f} points", "from 88.10%", "All met", "4.0 runs", "Confirmed"):
        assert words in page.sections["answer"]
    limits = {row["Constraint"]: (row["Least"], row["Best"]) for row in page.table("Constraint")}
    assert limits["mass flow, change from baseline"] == ("-1.00%", "+0.00%")
    assert [*map(float, limits["max thickness [m], nearest of 13"])] == pytest.approx([0.002, 0.0024], rel=0.01)
    assert "a model with no flow field" in page.sections["baseline-against-best"]
    assert "uses no proxy" in page.sections["how-far-to-trust-the-proxy"]
    assert page.table("At a bound")[0]["At a bound"] == ("upper" if share > 0.99 else "")
    for row in page.table("Evaluation", "State"):
        assert float(row["efficiency"]) == pytest.approx(0.881 + 0.01 * float(row["exit angle [deg]"]) / 3, abs=1e-5)
    links = [value for _, attributes in page.tags for key, value in attributes.items() if key in ("src", "href")]
    assert page.count("img") == 5 and all(link.startswith(("data:", "#")) for link in links)


def test_openmdaos_files_hold_every_evaluation_and_show_the_best_design(finished):
    folder, summary = finished
    reader = om.CaseReader(folder / "cases.sql")
    recorded = [(case["exit_angle"].item(), case["objective"].item()) for case in reader.get_cases("driver")]
    stored = [
        (each.design["exit_angle"][0], each.responses["objective"][0]) for each in Store.read(folder).evaluations()
    ]
    assert recorded == stored and len(stored) == 4
    [objective] = Page(folder / "reports" / "opt_report.html").table("name", "val")
    assert float(objective["val"].strip("[] \n")) == pytest.approx(summary["best"]["objective"], abs=1e-7)
    packed = re.search(r'"(eJ[\w+/=]{500,})"', (folder / "reports" / "n2.html").read_text(encoding="utf-8"))[1]
    model = zlib.decompress(base64.b64decode(packed)).decode()
    assert repr(summary["best"]["objective"]) in model
    assert not list(folder.glob("*_out"))


def test_the_history_and_the_speedlines_plot_the_formula(finished):
    folder, summary = finished
    [axes] = history_figure(folder).axes
    shares = [each.design["exit_angle"][0] / 3 for each in Store.read(folder).evaluations()]
    assert np.array(axes.collections[0].get_offsets()) == pytest.approx(np.column_stack([[1, 2, 3, 4], shares]))
    assert axes.lines[0].get_ydata()[:-1] == pytest.approx(np.maximum.accumulate(shares))
    assert f"+{max(shares):.2f} points" in answer_html(folder)

    efficiency = draw_speedlines(read_source(folder).study).axes[1]
    flow, found = next(line for line in efficiency.lines if line.get_label() == "best").get_data()
    assert flow == pytest.approx(20 * np.array([0.96, 0.98, 1, 1.02, 1.04]))
    gain = summary["best"]["design"]["exit_angle"][0] / 300
    assert found == pytest.approx(0.901 - 2 * (np.array(flow) / 20 - 0.9) ** 2 + gain)


def test_a_turbines_speedlines_run_along_its_pressure_ratio(finished):
    study = read_source(finished[0]).study
    turbine = replace(study, physics=study.physics | {"machine": study.physics["machine"] | {"kind": "turbine"}})
    axes = draw_speedlines(turbine).axes[0]
    ratio, flow = np.array(axes.lines[0].get_data())
    assert (axes.get_xlabel(), axes.get_ylabel()) == ("pressure ratio [-]", "mass flow [kg/s]")
    assert len(flow) == 5 and ratio == pytest.approx(1.4 - 0.3 * (flow / 20 - 1))


def test_the_store_alone_rebuilds_the_report_and_is_only_read(finished, copy, figures):
    before = contents(copy)
    result = CliRunner().invoke(app, ["report", str(copy), "--json"])
    assert json.loads(result.stdout) == {"report": str(copy / "report.html")}
    assert contents(copy).items() > before.items() and len(contents(copy)) == 2
    assert Page(copy / "report.html").tables == Page(finished[0] / "report.html").tables


@pytest.mark.parametrize(
    ("kept", "words"),
    [("'physics', 'plan', 'driver', 'baseline', 'results', 'jobs'", "All met"), ("'physics', 'plan'", "No result yet")],
    ids=["of an older version", "that has only just begun"],
)
def test_a_store_with_few_notes_reports(copy, figures, kept, words):
    with closing(sqlite3.connect(copy / "study.db")) as connection, connection:
        connection.execute(f"DELETE FROM notes WHERE name NOT IN ({kept})")
        connection.execute("DELETE FROM evaluations WHERE NOT EXISTS (SELECT 1 FROM notes WHERE name = 'driver')")
    page = Page(write_report(copy))
    assert not page.faults and "Not run" in page.sections["answer"] and words in page.sections["answer"]


def test_a_file_of_the_users_is_never_replaced(copy):
    (copy / "report.html").write_text("mine")
    for out in (None, copy / "study.db"):
        with pytest.raises(MfoptError, match="would be replaced"):
            write_report(copy, out)
    assert (copy / "report.html").read_text() == "mine"


def test_a_fault_in_one_part_leaves_the_others(copy, figures, monkeypatch):
    monkeypatch.setattr(progress, "draw_history", lambda source: 1 / 0)
    page = Page(write_report(copy))
    assert page.faults == 1 and "ZeroDivisionError" in page.sections["best-against-cost"] and len(figures) == 4


def test_a_study_reports_at_every_stage_and_outlives_a_broken_report(tmp_path, figures, monkeypatch, caplog):
    pages = []

    def solver(design, point):
        if len(pages) < 2:
            pages.append(Page(write_report(tmp_path)))
        if design["exit_angle"].any():
            raise RuntimeError(HOSTILE)
        monkeypatch.setattr(writing, "write_report", lambda folder: 1 / 0)
        return formulas.rotor(design, point)

    monkeypatch.setattr("mfopt.study.study.write_openmdao_reports", lambda *arguments: 1 / 0)
    top = {"cells": formulas.CELLS, "cost": 1, "solver": "python"}
    study = Study(formulas.case_of(fidelities={"top": top}, budget=2, sample_only=True), tmp_path, {"top": solver})
    assert study.run()["stopped_by"] == "budget" and study.report is None
    assert caplog.text.count("The study is whole") == 2
    pages.append(Page(write_report(tmp_path)))

    assert not any(page.faults for page in pages)
    assert ["has not ended" in page.sections["answer"] for page in pages] == [True, True, False]
    assert "No result yet" in pages[0].sections["answer"] and "No gain" in pages[1].sections["answer"]
    assert HOSTILE in pages[2].table("Reason")[0]["Reason"] and pages[2].count("script") == 2


def test_a_pump_has_its_curves_and_its_dimensions(tmp_path, figures):
    only_losses = "fidelities={losses: {solver: loss_model, cost: 1}}"
    keys = [only_losses, "budget=1", "proxy=false", "closing_check=false"]
    summary = Study(load_case(formulas.QUICKSTART.with_name("pump.yaml"), keys), tmp_path).run(report=False)
    page = Page(write_report(tmp_path))
    assert not page.faults and "design 50%, part 25%, over 25%" in page.sections["answer"]
    assert {"Dimension": "wrap [deg]", "Baseline": "160"} in page.table("Dimension")
    curves = {axes.get_ylabel(): axes.lines[0].get_data() for axes in figures[2].axes}
    assert [*curves] == ["head [m]", "power [kW]", "efficiency [-]", "NPSH [m]"]
    flow, head = np.array(curves["head [m]"])
    assert flow == pytest.approx([70, 100, 120], rel=1e-4) and head[1] == summary["baseline"]["quantities"]["head"]
    hydraulic = 998.2 * 9.80665 * flow / 3600 * head / 1000
    assert hydraulic / curves["power [kW]"][1] == pytest.approx(curves["efficiency [-]"][1])
