"""Run each page's commands and Python, in order, in a folder that has the files which the manual speaks of."""

import re
import shlex
import shutil
from contextlib import chdir
from pathlib import Path

import manual
import numpy as np
import pytest

from mfopt.cfd.grid import Grid
from mfopt.cfd.meshes import field_mesh, grid_mesh
from mfopt.cli.app import app
from mfopt.flow.field import FlowField
from mfopt.geometry.surface import triangulate
from mfopt.proxy.cloud import quick
from mfopt.proxy.solo import tiled
from mfopt.study import case as cases
from mfopt.study.casefile import read_settings
from mfopt.study.examples import write_example
from mfopt.study.study import Study

pytestmark = pytest.mark.slow

CHEAP_CELLS, TOP_CELLS = (24, 6, 6), (40, 12, 10)  # about as far apart in cost as the quick start's
MOST = {"budget": 6, "seconds": 1, "steps": 10}


def read_small(model, path, overrides=(), **options):
    """Any case, on the smallest useful grids, one core and a short budget."""
    case = read_settings(model, path, overrides, **options)
    fidelities = {
        name: each.model_copy(
            update={
                "cells": TOP_CELLS if each is case.top else CHEAP_CELLS,
                "resources": each.resources.model_copy(update={"cores": 1}),
            }
        )
        for name, each in case.fidelities.items()
    }
    # A fidelity that is nearly free gets many proposals for each unit of the budget.
    most = 2 if any(each.in_process for each in fidelities.values()) else MOST["budget"]
    return case.model_copy(update={"fidelities": fidelities, "budget": min(case.budget, most)})


def shortened(text):
    """`seconds=600` or `--seconds 600` becomes one second, and so on."""
    numbers = rf"\b({'|'.join(MOST)})([= ])(\d+)"
    return re.sub(numbers, lambda found: f"{found[1]}{found[2]}{min(int(found[3]), MOST[found[1]])}", text)


def write_simulations(study):
    """The study's runs as another solver would have left them."""
    for number, run in enumerate(study.runs.with_fields()[:10], 1):
        job, folder = study.runs.folder(run.key), Path(f"cfd/run{number:02}")
        folder.mkdir(parents=True)
        triangulate(np.load(job / "surface.npy")).save(folder / "blade.stl")
        flow = field_mesh(FlowField.load(job / "field.npz"), study.runs.points[run.point].row)
        mesh = grid_mesh(Grid.load(job / "grid.npz"))
        mesh.cell_data.update({"Density": flow["rho"], "P": flow["p"], "U": flow["V"], "T": flow["T"]})
        mesh.cast_to_unstructured_grid().save(folder / "flow.vtu")
    shutil.copy(folder / "blade.stl", "blade.stl")
    shutil.copy(folder / "flow.vtu", "grid.vtu")
    flow.save("design.vts")


@pytest.fixture(scope="module")
def desk(tmp_path_factory):
    """The quick start and its finished study, under two names, with some of its results as a user's own files."""
    folder = tmp_path_factory.mktemp("desk")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(cases, "read_settings", read_small)
        patch.setattr(tiled, "STEPS", MOST["steps"])
        patch.setattr(quick, "STEPS", MOST["steps"])
        with chdir(folder):
            [path] = write_example("quickstart", Path())
            Path("rotor.yaml").write_text(path.read_text().replace("name: quickstart", "name: rotor"))
            (study := Study(cases.load_case(path))).run()
            shutil.copytree("runs/quickstart", "runs/rotor")
            write_simulations(study)
        yield folder


def run_commands(text):
    """In this process, which has paid for its imports."""
    for line in text.replace("\\\n", " ").splitlines():
        if words := shlex.split(line, comments=True):
            assert words[0] == "mfopt", f"put this in a block of its own, marked as not run: {line}"
            assert not app(words[1:], prog_name="mfopt", standalone_mode=False), line


@pytest.mark.parametrize(
    "page", [page for page in manual.PAGES if manual.runnable(page, "sh", "python")], ids=lambda page: page.name
)
def test_a_pages_examples_run(page, desk, tmp_path, monkeypatch):
    shutil.copytree(desk, tmp_path, dirs_exist_ok=True)
    manual.save_files(page, tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    names = {"__name__": "__main__"}
    for block in manual.runnable(page, "sh", "python"):
        print(f"--- {block}")
        if block.language == "sh":
            run_commands(shortened(block.text))
        else:
            exec(compile("\n" * block.line + shortened(block.text), page, "exec"), names)
