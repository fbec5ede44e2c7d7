"""A study's evaluations as a table, from its store alone."""

import csv
import io
from typing import Any

import numpy as np

from mfopt.flow import quantities
from mfopt.geometry.settings import VARIABLE_UNITS
from mfopt.store.records import Evaluation
from mfopt.store.store import Store
from mfopt.study.status import JOBS, PHYSICS, PLAN, RESULTS

_FORMULA_MARKS = ("=", "+", "-", "@")


def evaluation_table(store: Store) -> tuple[dict[str, str | None], list[list[Any]]]:
    """Each column's unit by its name, and a row for each evaluation. What is not known is None."""
    plan, physics = store.get(PLAN), store.get(PHYSICS)
    evaluations, jobs = store.evaluations(), store.get(JOBS, {})
    runs, driver = {run.key: run for run in store.runs()}, store.get("driver")
    variables = {name: each.get("points", 1) for name, each in physics["variables"].items()}
    offsets = [(name, index) for name, count in variables.items() for index in range(count)]
    names = quantities.names(
        rotating=physics["machine"]["rpm"] != 0,
        pump="pump" in physics,
        liquid="density" in physics.get("fluid", {}),
        turbine=physics["machine"]["kind"] == "turbine",
    )
    columns = [(point, name) for point in plan["points"] for name in names]
    aimed = plan.get("units") or {"objective": quantities.UNITS[next(iter(plan["objective"].values()))]}
    front = {member["id"] for member in store.get(RESULTS, {}).get("pareto", [])}

    units = dict.fromkeys(["id", "fidelity", "state", "reason", "feasible", *(["pareto"] if len(aimed) > 1 else [])])
    units |= {f"{name}_{index + 1}": VARIABLE_UNITS[name] for name, index in offsets}
    units |= aimed | {f"{point}:{name}": quantities.UNITS[name] for point, name in columns}
    rows = []
    for each in evaluations:
        found = {point: runs[key].quantities for point, key in jobs.get(str(each.id), {}).items() if key in runs}
        row: list[Any] = [each.id, plan["fidelities"][each.level], each.state, each.reason]
        row.append(_meets(each, driver["constraints"]) if each.state == "done" else None)
        row += [each.id in front] if len(aimed) > 1 else []
        row += [each.design[name][index] for name, index in offsets]
        row += [each.responses.get(name, [None])[0] for name in aimed]
        rows.append(row + [found.get(point, {}).get(name) for point, name in columns])
    return units, rows


def evaluations_csv(store: Store) -> str:
    """With the units in the header. What is not known is an empty cell."""
    units, rows = evaluation_table(store)
    table = csv.writer(text := io.StringIO(), lineterminator="\n")
    table.writerow(f"{name} [{unit}]" if unit else name for name, unit in units.items())
    table.writerows(map(_inert, row) for row in rows)
    return text.getvalue()


def _meets(evaluation: Evaluation, limits: dict[str, Any]) -> bool:
    values = {name: np.array(evaluation.responses[name]) for name in limits}
    return all(
        np.all((each["lower"] <= values[name]) & (values[name] <= each["upper"])) for name, each in limits.items()
    )


def _inert(cell: object) -> object:
    """Text on one line, which no spreadsheet takes for a formula."""
    if isinstance(cell, bool):
        return str(cell).lower()
    if not isinstance(cell, str):
        return cell
    cell = " ".join(cell.split())
    return f"'{cell}" if cell.startswith(_FORMULA_MARKS) else cell
