"""The `proxy` verbs on users' files, whose fields are known in closed form."""

import json
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pytest
import pyvista as pv
import torch
from synthetic_flows import BLADE, CELLS, MACHINE, random_runs
from typer.testing import CliRunner

from mfopt.cfd.code_versions import CodeVersion
from mfopt.cfd.grid import cartesian
from mfopt.cfd.gridding import build_grid
from mfopt.cfd.meshes import save_field
from mfopt.cli.app import app
from mfopt.errors import MfoptError
from mfopt.flow.field import FlowField
from mfopt.geometry.surface import triangulate
from mfopt.proxy.cloud import quick
from mfopt.proxy.nets.storage import write_model
from mfopt.proxy.solo import tiled
from mfopt.simulations.listing import list_simulations
from mfopt.simulations.meshes import read_table, structured
from mfopt.simulations.model import Model
from mfopt.simulations.scoring import score
from mfopt.simulations.settings import Reading
from mfopt.simulations.setup import Setup
from mfopt.simulations.training import open_simulations
from mfopt.store.store import CODE_VERSIONS, Store
from mfopt.study.case import Case
from mfopt.study.casefile import write_settings

FIELDS = Path(__file__).parents[3] / "shared" / "data" / "fields"


@pytest.fixture(autouse=True)
def _short_trainings_in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tiled, "STEPS", 100)
    monkeypatch.setattr(quick, "STEPS", 80)


def proxy(command):
    return json.loads(CliRunner().invoke(app, f"proxy {command} --json", catch_exceptions=False).stdout)


def block(start=0.0, size=8, gain=1.0):
    grid = structured(
        np.stack(np.meshgrid(*[np.linspace(0, 1, size)] * 3, indexing="ij"), -1) + np.array([start, 0, 0])
    )
    grid["heat"] = gain * (grid.points[:, 0] + 2 * grid.points[:, 1])
    grid["wind"], grid["number"] = grid.points[:, ::-1] * 10, np.arange(grid.n_points)
    return grid


def write_folder(name, sizes, labels=True):
    for number, size in enumerate(sizes):
        Path(name, f"run {number}").mkdir(parents=True)
        block(gain=size).save(f"{name}/run {number}/flow.vts")
        pv.Cube(x_length=size).save(f"{name}/run {number}/blade.stl")
    if labels:
        rows = {f"run {number}": {"conditions": {"rpm": 1000}} for number in range(len(sizes))}
        Path(name, "simulations.yaml").write_text(json.dumps({"simulations": rows}))


def test_cell_data_of_several_blocks_is_compressed_and_written_back():
    blocks = pv.MultiBlock([block(start).point_data_to_cell_data() for start in (0, 1)])
    blocks.append(pv.Plane())
    blocks.save("flow.vtm")
    found = proxy("fit flow.vtm --arrays heat,wind --out small")
    assert (found["train_points"], found["test_points"]) == (549, 137) and found["test_mae"] < 0.01
    proxy("expand small flow.vtm --out back.vtu")
    back = pv.read("back.vtu")
    centres = back.cell_centers().points
    assert np.abs(back.cell_data["heat"] - centres @ [1, 2, 0]).mean() < 0.02
    assert np.abs(back.cell_data["wind"] - 10 * centres[:, ::-1]).mean() < 0.1


def test_the_usual_arrays_are_the_primitives_or_else_all_of_real_numbers():
    (grid := block()).save("a.vtk")
    assert read_table(Path("a.vtk")).arrays == {"heat": 1, "wind": 3}
    grid.point_data.update({"V": grid["wind"], "p": grid["heat"], "rho": np.where(grid["number"] < 12, np.nan, 1)})
    grid.save("a.vtk")
    assert (table := read_table(Path("a.vtk"))).arrays == {"rho": 1, "p": 1, "V": 3} and len(table.points) == 500


def test_a_point_table_is_compressed_and_written_back():
    grid = block()
    rows = np.column_stack([grid["number"], grid.points * 1000, grid["heat"]])
    np.savetxt("flow.csv", rows, delimiter=",", header="id,x [mm],y [mm],z [mm],heat", comments="")
    assert list(proxy("fit flow.csv --out small")["test_errors"]) == ["heat"]
    proxy("expand small flow.csv --out back.vtu")
    back = pv.read("back.vtu")
    assert np.allclose(back.points, grid.points) and np.abs(back["heat"] - grid["heat"]).mean() < 0.02


def test_sentinels_do_not_change_a_fit(caplog):
    grid = block()
    grid.extract_points(np.arange(4, 512), include_cells=False).save("clean.vtu")
    grid["heat"][:4] = 1.7e308, -1e30, 1e20, np.nan
    grid["unused"] = np.full(512, 1e20)
    grid.save("flow.vts")
    assert proxy("fit flow.vts")["test_errors"] == proxy("fit clean.vtu")["test_errors"]
    assert "4 points are left out" in caplog.text and "every value of unused" in caplog.text


@pytest.mark.parametrize(("error", "weight"), [(np.nan, 1.0), (np.inf, 1.0), (0.1, np.nan), (0.1, -np.inf)])
def test_a_model_with_a_non_finite_number_does_not_replace_a_saved_one(error, weight):
    write_model(directory := Path("p"), "cloud", 1, {"validation_mae": 0.2}, {"weight": torch.zeros(2)})
    (directory / "training.json").write_text("{}")
    contents = {path: path.read_bytes() for path in directory.iterdir()}
    with pytest.raises(MfoptError, match="not finite, so p is left unchanged"):
        tensors = {"weight": torch.tensor([0, weight])}
        write_model(directory, "cloud", 1, {"validation_mae": error}, tensors, ["training.json"])
    assert {path: path.read_bytes() for path in directory.iterdir()} == contents


def test_a_fit_whose_last_step_diverges_saves_nothing(monkeypatch):
    def diverge(model, *arguments):
        next(model.parameters()).data.fill_(np.nan)
        return 1

    block().save("flow.vts")
    monkeypatch.setattr(tiled, "train", diverge)
    with pytest.raises(MfoptError, match="training failed"):
        proxy("fit flow.vts --out small")
    assert not any(Path("small").iterdir())


def test_a_jobs_field_keeps_each_value_at_its_point():
    (field := random_runs(1, 0)[0].field).save(Path("field.npz"))
    table = read_table(Path("field.npz"))
    found = np.hstack([table.points, table.values])
    wanted = np.concatenate([field.points, field.state], -1).reshape(-1, 8).astype("f4")
    assert np.array_equal(np.unique(found, axis=0), np.unique(wanted, axis=0))


def test_plot3d_finds_its_q_file_and_derives_the_pressure():
    points, shape = np.asarray(block(size=3).points), np.array([3, 3, 3], "i4").tobytes()
    Path("a.xyz").write_bytes(shape + points.T.astype("f4").tobytes())
    state = np.repeat([2, 6, 0, 0, 19], 27)
    Path("a.q").write_bytes(shape + np.array([2, 0, 1e6, 0, *state], "f4").tobytes())
    table = read_table(Path("a.xyz"), ["Density", "Pressure", "Velocity"])
    assert np.allclose(table.points, points) and np.allclose(table.values, [2, 0.4 * (19 - 9), 3, 0, 0])


@pytest.mark.skipif(not FIELDS.exists(), reason="needs the public fields in ../shared/data")
@pytest.mark.parametrize(("name", "shape"), [("bluntfinxyz.bin", (40960, 5)), ("multi.cgns", (28168, 8))])
def test_other_solvers_files_are_read(name, shape):
    assert read_table(FIELDS / name).values.shape == shape


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("fit nothing.vts", "nothing.vts: there is no such file"),
        ("fit cut.vts", "cut.vts: it is incomplete"),
        ("fit text.npz", "text.npz: it is incomplete"),
        ("fit flow.vts --arrays Heat", r"point arrays \['heat'"),
        ("fit flow.vts --seconds 0", "above 0 seconds"),
        ("fit flow.vts --share 0.01", "flow.vts: .* too few"),
        ("expand small flow.vts --out flow.vts", "is an input"),
        ("predict .", "holds no usable proxy"),
        ("train . --out p", "holds no surfaces"),
        ("train few --out p", "at least 6 different blades, and there are 2"),
        ("train few --out p --fields '*/*'", "both of one simulation"),
        ("train few --out p --surfaces 'run */blade.stl'", "no field has the name of a surface"),
        ("train few --out p --read scale=0.001", "needs a case"),
        ("train few --out p --read scale=small", "--read scale: .*number"),
        ("train few --out p --set seed=1", "needs --case"),
    ],
)
def test_bad_input_gives_one_message(command, message, caplog, recwarn):
    block().save("flow.vts")
    Path("cut.vts").write_bytes(Path("flow.vts").read_bytes()[:900])
    Path("text.npz").write_text("no archive")
    write_folder("few", [1, 2])
    with pytest.raises(MfoptError, match=message):
        proxy(command)
    assert not caplog.records and not recwarn.list


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ("run 0: {}", "'run 1' is missing"),
        ("run 0: {}\n  run 1: {conditions: {rpm: 1}}", r"yaml:3: simulations.run 1: .*same names"),
        ("run 0: {point: stall}\n  run 1: {}", "yaml:2: .*only in a case"),
    ],
)
def test_a_wrong_label_is_traced_to_its_line(labels, message):
    write_folder("few", [1, 2])
    Path("few/simulations.yaml").write_text(f"simulations:\n  {labels}\n")
    with pytest.raises(MfoptError, match=message):
        proxy("train few --out p")


def test_a_flat_folder_is_paired_by_its_patterns_and_mapped_from_disk():
    for number in (1, 2, 10):
        block(size=2 + number, gain=number).save(f"flow_{number}.vts")
        pv.Cube(x_length=number).save(f"blade{number}.ply")
    with open_simulations(Path(), reading=Reading(fields="flow_*.vts", surfaces="blade*.ply")) as (found, arrays):
        assert arrays == {"heat": 1, "wind": 3} and all(isinstance(each.values, np.memmap) for each in found)
        sizes = [(np.ptp(each.blade.vertices[:, 0]), each.values[:, 0].max() / 3, len(each.points)) for each in found]
    assert sorted(sizes) == [(1, 1, 27), (2, 2, 64), (10, 10, 1728)]


def test_a_folder_with_no_case_is_learned_predicted_and_scored():
    write_folder("old", np.linspace(1, 2, 11))
    write_folder("new", [1.25, 1.45, 1.85, 1.0])
    for path in ("old/run 3/flow.vts", "new/run 1/flow.vts"):
        (grid := pv.read(path))["heat"][:2] = 1.7e308, -1e30
        grid.save(path)
    assert proxy("train old --out p")["simulations"] == 11
    command = "predict p 'new/run 0/blade.stl' --mesh 'new/run 0/flow.vts' --at rpm="
    assert proxy(command + "2000")["far"] and not proxy(command + "1000")["far"]
    found = pv.read("prediction.vtu")
    assert np.abs(found["heat"] - block(gain=1.25)["heat"]).mean() < 0.1 and found["wind_error"].shape == (512, 3)
    scores = proxy("score p new")
    assert [each["trained_on"] for each in scores["simulations"]] == [False, False, False, True]
    assert scores["scored"] == 3 and scores["field_mae"] < 0.03 and scores["quantities"]["mean heat"]["r"] > 0.99
    assert Path("score.png").stat().st_size > 10_000
    with pytest.raises(MfoptError, match="would be lost"):
        proxy("fit 'new/run 0/flow.vts' --out p")


def synthetic_case(**changes):
    points = {"design": {"throttle": 15.0}, "slow": {"throttle": 15.0, "speed": 0.9}}
    fidelities = {"coarse": {"cells": CELLS[0]}, "fine": {"cells": CELLS[1]}}
    return Case(**{"name": "made", "machine": MACHINE, "operating_points": points, "fidelities": fidelities} | changes)


def write_study(folder, runs, point="design", code_id=None, **changes):
    store = Store(folder)
    store.put(CODE_VERSIONS, {"coarse": [asdict(CodeVersion(code_id, 1, has_result=True))]})
    write_settings(synthetic_case(**changes), folder / "case.yaml")
    for number, run in enumerate(runs):
        (job := folder / "jobs" / f"{folder.name}{number}").mkdir(parents=True)
        np.save(job / "surface.npy", run.surface)
        run.field.save(job / "field.npz")
        run.conditions.save(job / "conditions.json")
        store.add_run(job.name, "coarse", point)
        store.finish_run(job.name, {}, 0, 0)
    store.close()


def test_studies_are_joined_by_what_their_fidelities_are_and_not_by_name():
    runs, setup = random_runs(1, 0, speed=0.9), Setup.of(synthetic_case())
    write_study(Path("a"), runs, "slow", fidelities={"coarse": {"cells": CELLS[1]}})
    write_study(Path("b"), runs, fidelities={"coarse": {"cells": (40, 12, 10)}})
    [entry] = list_simulations([Path("a"), Path("a")], setup, Reading())
    assert (entry.operation.level, entry.operation.conditions) == (1, runs[0].conditions)
    with pytest.raises(MfoptError, match="'coarse' has another grid"):
        list_simulations([Path("b")], setup, Reading())


def test_studies_of_different_solver_code_are_not_joined():
    runs, setup = random_runs(1, 0), Setup.of(synthetic_case())
    for name, code_id in (("a", "first"), ("b", "first"), ("c", "edited")):
        write_study(Path(name), runs, code_id=code_id)
    assert [each.code_id for each in list_simulations([Path("a"), Path("b")], setup, Reading())] == ["first"] * 2
    with pytest.raises(MfoptError, match="code differs"):
        list_simulations([Path("a"), Path("c")], setup, Reading())


@pytest.mark.slow
def test_a_study_trains_the_passage_proxy_and_the_papers():
    write_study(Path("old"), random_runs(14, 0))
    write_study(Path("new"), tests := random_runs(4, 1))
    assert proxy("train old --out p")["kind"] == "passage"
    scores = proxy("score p new")
    flow = scores["quantities"]["mass_flow"]
    assert flow["spread"] == pytest.approx(np.std([run.quantities["mass_flow"] for run in tests]), rel=1e-3)
    assert flow["rmse"] < 0.1 * flow["spread"] and flow["integrated"]["r"] > 0.99 and not scores["in_sample"]

    found = proxy("predict p new/jobs/new0/surface.npy --fidelity coarse --out own.vts")["quantities"]["mass_flow"]
    assert found["value"] == pytest.approx(tests[0].quantities["mass_flow"], rel=2e-3) and found["error"] > 0
    assert np.allclose(pv.read("own.vts")["p"], tests[0].field.state[..., 1].ravel(order="F"), rtol=0.01)
    assert proxy("predict p --fidelity coarse --point slow")["far"]

    # A saved field is the run that it came from, and a predicted field gives the prediction's own integrals.
    Path("saved").mkdir()
    save_field(FlowField.load(Path("new/jobs/new0/field.npz")), tests[0].conditions.row, Path("saved"), "solved")
    Path("own.vts").rename("saved/predicted.vts")
    for name in ("solved", "predicted"):
        triangulate(tests[0].surface).save(f"saved/{name}.vtp")
    comparisons = score(Model.load(Path("p")), [Path("saved")]).comparisons
    mass_flows = {each.name: each.truth["mass_flow"] for each in comparisons}
    assert mass_flows == pytest.approx({"solved": tests[0].quantities["mass_flow"], "predicted": found["integrated"]})

    assert proxy("train old --out paper --recipe paper --seconds 1")["kind"] == "cloud"
    scores = proxy("score paper old")
    assert scores["in_sample"] and scores["quantities"]["mass_flow"]["coverage"] is None


@pytest.mark.slow
def test_a_users_files_in_millimetres_about_z_train_with_a_case():
    write_settings(synthetic_case(), Path("case.yaml"))
    for number, run in enumerate(runs := random_runs(9, 0)):
        (folder := Path("old" if number else "new")).mkdir(exist_ok=True)
        nodes = cartesian(build_grid(MACHINE, BLADE.channel, run.surface, CELLS[0]).nodes)
        mesh, state = structured(1e3 * np.roll(nodes, 2, -1)), run.field.state.reshape(-1, 5, order="F")
        mesh.cell_data.update({"Rho": state[:, 0], "P": state[:, 1], "U": np.roll(state[:, 2:], 2, -1)})
        mesh.cast_to_unstructured_grid().save(folder / f"{number}.vtu")
        triangulate(1e3 * np.roll(run.surface, 2, -1)).save(folder / f"{number}.stl")
    Path("old/simulations.yaml").write_text(
        "simulations:\n" + "".join(f"  {n}: {{fidelity: coarse}}\n" for n in range(1, 9))
    )
    units = "--read axis=z --read scale=0.001"
    proxy(f"train old --case case.yaml --out p --arrays Rho,P,U {units}")
    found = proxy(f"predict p new/0.stl --mesh new/0.vtu --cells --fidelity coarse {units}")
    assert found["quantities"]["mass_flow"]["value"] == pytest.approx(runs[0].quantities["mass_flow"], rel=0.01)
    predicted, truth = pv.read("prediction.vtu"), pv.read("new/0.vtu")
    assert np.array_equal(predicted.points, truth.points) and np.nanmean(np.abs(predicted["V"] - truth["U"])) < 2
