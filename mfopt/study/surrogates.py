"""Rank the scalar models on a user's table or on a study."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from mfopt.cfd.settings import Fidelity
from mfopt.cfd.task import placeholder_values
from mfopt.errors import MfoptError
from mfopt.store.differences import first_difference
from mfopt.store.store import Store
from mfopt.study.aims import Subject
from mfopt.study.case import read_stored_case
from mfopt.study.hints import nearest
from mfopt.study.status import PHYSICS, PLAN
from mfopt.study.table import evaluation_table
from mfopt.surrogates.fidelity import POINT_KEYS
from mfopt.surrogates.ranking import Progress, Ranker, Ranking
from mfopt.surrogates.sheets import Sheet, cell_of, read_sheets
from mfopt.surrogates.table import Table, table_in
from mfopt.surrogates.writing import prepare_folder, write_ranking
from mfopt.units import is_same_unit, split_label

_SETTING = ("machine", "pump", "fluid", "operating_points")
"""The blocks of a case that say what a design's offsets and results mean."""


def rank_surrogates(
    table: Path | str,
    inputs: Sequence[str] = (),
    outputs: Sequence[str] = (),
    *,
    test: Path | str | None = None,
    fidelity: str | None = None,
    models: Sequence[str] = (),
    seed: int = 0,
    out: Path | str | None = None,
    on_progress: Progress = lambda _: None,
) -> Ranking:
    """`table` and `test` are files or studies' folders. With `out`, the best models and the plots are written there.

    A study's inputs are by default its variables, its outputs the quantities that its objectives and constraints name,
    and its fidelity the top one.
    """
    inputs, outputs, models = ([each] if isinstance(each, str) else list(each) for each in (inputs, outputs, models))
    training = _read(Path(table), inputs, outputs, fidelity)
    if fidelity and not training.fidelity:
        raise MfoptError(f"{training.source} has no column 'fidelity', so --fidelity has nothing to choose")
    judging = _test_table(training, Path(table), Path(test), fidelity) if test else None
    ranker = Ranker(training, judging, models, seed)
    if out:
        prepare_folder(Path(out))
    ranking = ranker.rank(on_progress)
    if out:
        write_ranking(ranking, Path(out))
    return ranking


def _read(path: Path, inputs: Sequence[str], outputs: Sequence[str], fidelity: str | None) -> Table:
    if path.is_dir():
        return _study_table(path, inputs, outputs, fidelity)
    sheets = read_sheets(path)
    if not (inputs and outputs):
        raise MfoptError(f"{path}: name its columns with --inputs A,B and --outputs C")
    return table_in(sheets, inputs, outputs, fidelity)


def _test_table(training: Table, table: Path, test: Path, fidelity: str | None) -> Table:
    """The same columns in the same order. It must be of the same thing, as far as the two say."""
    found = _read(test, list(training.inputs), list(training.outputs), fidelity)
    pairs = zip(*([*each.inputs.values(), *each.outputs.values()] for each in (training, found)), strict=True)
    for heading, test_heading in pairs:
        unit = training.units.get(heading) or split_label(heading)[1]
        test_unit = found.units.get(test_heading) or split_label(test_heading)[1]
        if unit and test_unit and not is_same_unit(unit, test_unit):
            label, test_label = f"{split_label(heading)[0]} [{unit}]", f"{split_label(test_heading)[0]} [{test_unit}]"
            raise MfoptError(f"{training.source} has '{label}' and {found.source} has '{test_label}'; use one unit")
    if training.fidelity and found.fidelity and training.fidelity.casefold() != found.fidelity.casefold():
        raise MfoptError(f"{test} is at the fidelity '{found.fidelity}', and {table} at '{training.fidelity}'")
    if table.is_dir() and test.is_dir():
        mine, other = (_meaning(each, training.fidelity) for each in (table, test))
        if difference := first_difference(mine, other):
            raise MfoptError(f"{test} cannot test {table}: the studies differ in {difference[0]}")
    return found


def _meaning(folder: Path, fidelity: str | None) -> dict[str, Any]:
    physics = Store.read(folder).get(PHYSICS)
    sizes = {name: {"points": each.get("points", 1)} for name, each in physics["variables"].items()}
    solver = {fidelity: physics["fidelities"][fidelity]}
    return {key: physics.get(key) for key in _SETTING} | {"variables": sizes, "fidelities": solver}


def _study_table(folder: Path, inputs: Sequence[str], outputs: Sequence[str], fidelity: str | None) -> Table:
    """The evaluations that are done. A row's number in messages is its evaluation's id."""
    store = Store.read(folder)
    if (plan := store.get(PLAN)) is None:
        raise MfoptError(f"{folder} holds no study that has been run.")
    fidelity, physics = fidelity or plan["fidelities"][-1], store.get(PHYSICS)
    if fidelity not in plan["fidelities"]:
        raise MfoptError(f"{folder} has no fidelity '{fidelity}'; {nearest(fidelity, plan['fidelities'])}")
    units, values = evaluation_table(store)
    records = [dict(zip(units, row, strict=True)) for row in values]
    rows = [(each["id"], list(map(cell_of, each.values()))) for each in records if each["state"] == "done"]
    header = [f"{name} [{unit}]" if unit else name for name, unit in units.items()]
    offsets = {
        variable.casefold(): [name for name in units if name.rpartition("_")[0] == variable]
        for variable in physics["variables"]
    }
    inputs = [column for name in inputs or offsets for column in offsets.get(name.casefold(), [name])]
    table = table_in([Sheet(str(folder), [(0, header), *rows])], inputs, outputs or _aims(physics, plan), fidelity)
    return replace(table, points=_points(physics))


def _aims(physics: dict[str, Any], plan: dict[str, Any]) -> list[str]:
    """The columns of the quantities that the study needs, at every point, and of any objective that is no quantity."""
    aimed = [
        Subject.of(key) for aim in physics.get("objectives") or [physics["objective"]] for key in aim.values() if key
    ]
    subjects = aimed + [Subject.of(key) for key in physics.get("constraints", {})]
    quantities = dict.fromkeys(subject.quantity for subject in subjects if subject.kind == "flow")
    others = [name for name, aim in zip(plan.get("units", ()), aimed, strict=False) if aim.kind != "flow"]
    if len(plan["points"]) == 1:
        return [*others, *quantities]
    return others + [f"{point}:{quantity}" for quantity in quantities for point in plan["points"]]


def _points(physics: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """As a Python fidelity is told of them."""
    conditions = read_stored_case(physics).conditions()
    told = {name: placeholder_values(each, Fidelity()) for name, each in conditions.items()}
    return {name: {key: each[key] for key in POINT_KEYS} for name, each in told.items()}
