"""The report of a real study on very few cells: the proxy's forecasts, and the page in a browser."""

import json
import os
import shutil

import numpy as np
import openmdao.api as om
import pytest
from formulas import QUICKSTART
from reports import Page
from scipy.stats import pearsonr

from mfopt.flow.field import FlowField
from mfopt.report.writing import write_report
from mfopt.study.case import Case, load_case
from mfopt.study.study import Study

pytestmark = pytest.mark.slow
QUIET = "--disable-quic --no-first-run --disable-background-networking --disable-component-update --disable-sync"


def study_in(folder, **keys):
    case = load_case(QUICKSTART).model_dump(exclude_unset=True) | {"launcher": {"slots": 1}, "closing_check": False}
    case |= {"variables": {"inlet_angle": {"range": 2}, "exit_angle": {"range": 2}}, "budget": 9}
    return Study(Case.model_validate(case | {"fidelities": {"tiny": {"cells": [24, 6, 6]}}} | keys), folder)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    made = study_in(tmp_path_factory.mktemp("cfd"))
    made.run()
    return made


def test_resuming_keeps_the_recorded_predictions_and_makes_up_none(study, tmp_path):
    def predictions(folder):
        cases = om.CaseReader(folder / "cases.sql").get_cases("driver")
        return [case["proxy.design:efficiency"].item() for case in cases]

    copy = shutil.copytree(study.folder, tmp_path / "copy")
    study_in(copy).run(report=False)
    np.testing.assert_equal(predictions(copy), predictions(study.folder))
    assert np.isfinite(predictions(copy)).any()
    (copy / "cases.sql").unlink()
    study_in(copy).run(report=False)
    assert np.isnan(predictions(copy)).all()


def test_correlations_are_of_predictions_made_before_training(study):
    # With one slot, the model's proxy runs between a result and the training that takes it in.
    cases = om.CaseReader(study.folder / "cases.sql").get_cases("driver")
    pairs = np.array([(case["proxy.design:efficiency"].item(), case["design:efficiency"].item()) for case in cases])
    known, forecasts = np.isfinite(pairs[:, 0]), study.store.get("forecasts")
    assert [*map(int, forecasts)] == (np.flatnonzero(known) + 1).tolist() and known.sum() >= 3
    assert all(each["runs"] < int(id) for id, each in forecasts.items())
    assert [each["points"]["design"]["efficiency"] for each in forecasts.values()] == pytest.approx(pairs[known, 0])

    page = Page(study.report)
    row = page.table("RMS error")[0]
    assert not page.faults and float(row["r"]) == pytest.approx(pearsonr(*pairs[known].T)[0], abs=6e-4)
    assert float(row["RMS error"]) == pytest.approx(np.sqrt(np.mean(np.diff(pairs[known]) ** 2)), rel=0.05)


def test_a_warm_start_counts_its_training_and_keeps_the_cut_of_a_new_blade(study, tmp_path):
    keys = {"variables": {"stagger": {"range": [0, 2]}}, "fidelities": {"renamed": {"cells": [24, 6, 6]}}}
    warm = study_in(tmp_path, warm_start=[study.folder], budget=2, **keys)
    assert warm.run(report=False)["proxy"]["retrainings"] == 1
    assert [each["seen"] for each in warm.store.get("forecasts").values()] == [True, False]
    cut = warm.store.get("forecast cuts")["0"]
    assert (cut["evaluation"], cut["runs"]) == (2, 9)

    field = FlowField.load(warm.runs.folder(warm.store.get("jobs")["2"]["design"]) / "field.npz")
    (x, y, z), omega = np.moveaxis(field.points, -1, 0), study.case.machine.omega
    relative = np.linalg.norm(field.state[..., 2:] - omega * np.stack([0 * x, -z, y], -1), axis=-1)
    mach, radius = relative / np.sqrt(1.4 * field.state[..., 1] / field.state[..., 0]), np.hypot(y, z)[..., 0]
    walls = [np.interp(x[:, 2, 0], *np.transpose(wall)) for wall in (study.case.machine.hub, study.case.machine.casing)]
    halfway = [[np.interp(r, radius[i], cells) for cells in mach[i].T] for i, r in enumerate(np.mean(walls, axis=0))]
    assert cut["solved"] == pytest.approx(np.array(halfway), abs=3e-3)
    assert 0 < np.abs(np.subtract(cut["predicted"], cut["solved"])).mean() < 0.05


def test_deleted_job_folders_cost_only_the_pictures_of_their_flow(study, tmp_path, figures):
    folder, summary = tmp_path / "copy", json.loads((study.folder / "summary.json").read_text())
    shutil.copytree(study.folder, folder)
    shutil.rmtree(folder / summary["baseline"]["jobs"][0])
    page = Page(write_report(folder))
    assert "baseline design's flow is left out" in page.sections["baseline-against-best"]
    assert not page.faults and page.count("img") == Page(study.report).count("img")
    shutil.rmtree(folder / "jobs")
    page = Page(write_report(folder))
    assert "have been deleted" in page.sections["baseline-against-best"]
    assert not page.faults and page.count("img") == Page(study.report).count("img") - 4


@pytest.fixture
def browser(tmp_path):
    webdriver = pytest.importorskip("selenium.webdriver")
    chromium, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (chromium and driver):
        pytest.skip("needs chromium and chromedriver on PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    as_root = ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    for flag in [
        "--headless",
        "--disable-gpu",
        "--disable-3d-apis",
        "--window-size=1100,900",
        *QUIET.split(),
        *as_root,
    ]:
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as opened:
        yield opened


def test_the_page_works_offline_in_a_browser_and_the_blade_turns(study, browser):
    from selenium.webdriver import ActionChains

    def pixels():
        return browser.execute_script("return arguments[0].toDataURL()", canvas)

    browser.get(study.report.as_uri())
    assert min(browser.execute_script("return [...document.images].map((each) => each.naturalWidth)")) > 1000
    canvas = browser.find_element("tag name", "canvas")
    browser.execute_script("arguments[0].scrollIntoView({block: 'center'})", canvas)
    views = [pixels()]
    ActionChains(browser).move_to_element(canvas).move_by_offset(20, 0).perform()
    assert pixels() == views[0]
    ActionChains(browser).drag_and_drop_by_offset(canvas, 120, 30).perform()
    views.append(pixels())
    for control in browser.find_elements("css selector", ".mfopt-blade input:not(:checked)"):
        control.click()
        views.append(pixels())
    assert len(set(views)) == 4

    browser.find_elements("css selector", ".long th")[3].click()
    column = [float(cell.text) for cell in browser.find_elements("css selector", ".long td:nth-child(4)")]
    assert column == sorted(column) and len(column) == 9

    events = [json.loads(entry["message"])["message"] for entry in browser.get_log("performance")]
    asked = {each["params"]["request"]["url"] for each in events if each["method"] == "Network.requestWillBeSent"}
    assert {url for url in asked if not url.startswith("data:")} == {study.report.as_uri()}
    assert browser.get_log("browser") == []
