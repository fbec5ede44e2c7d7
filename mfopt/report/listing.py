"""The tables of failures and of all evaluations."""

from markupsafe import Markup, escape

from mfopt.report.answer import limit_heading, limited
from mfopt.report.blocks import Missing, note, number, shortened, table
from mfopt.report.history import History
from mfopt.store.records import Evaluation

MOST_VARIABLES, MOST_LIMITS = 60, 20
MOST_BYTES, _BYTES_OF_TAGS = 6_000_000, 12
"""Of the long table, and round each of its cells."""


def failures(history: History) -> Markup:
    """Each with its reason."""
    rows = [
        [each.id, history.levels[each.level], number(each.cost, 3), shortened(each.reason or "")]
        for each in history.evaluations
        if each.state == "failed"
    ]
    if not rows:
        raise Missing("No evaluation has failed.")
    return table(["Failed evaluation", "Fidelity", "Cost", "Reason"], rows, text=(1, 3))


def _row(history: History, evaluation: Evaluation) -> list[str]:
    responses, limits = [""] * (len(history.objectives) + len(history.limits[:MOST_LIMITS])), history.limits
    state = "running" if evaluation.state == "pending" else "failed"
    if evaluation.state == "done":
        state = "feasible" if evaluation.id in history.feasible else "infeasible"
        responses = [number(history.value(evaluation, index), 6) for index in range(len(history.objectives))]
        responses += [limited(each, each.nearest(evaluation.responses[each.name])) for each in limits[:MOST_LIMITS]]
    design = [number(evaluation.design[each.name][each.index], 4) for each in history.variables[:MOST_VARIABLES]]
    return [str(evaluation.id), history.levels[evaluation.level], state, *responses, *design]


def evaluations(history: History) -> Markup:
    """All that fit. The baseline, the best designs and the higher fidelities are the last to be left out."""
    if not history.evaluations:
        raise Missing("No evaluation has been submitted yet.")
    marks = {each.id: "best" for each in history.pareto}
    marks |= {each.id: which for which, each in (("baseline", history.baseline), ("best", history.best)) if each}
    rows, room = {}, MOST_BYTES
    for each in sorted(history.evaluations, key=lambda each: (each.id not in marks, -each.level)):
        row = _row(history, each)
        if (room := room - len(escape("".join(row)).encode()) - _BYTES_OF_TAGS * (len(row) + 4)) < 0:
            break
        rows[each.id] = row
    headings = ["Evaluation", "Fidelity", "State", *(each.heading for each in history.objectives)]
    limits = map(limit_heading, history.limits[:MOST_LIMITS])
    headings += [f"{each}, as a constraint" if each in headings else each for each in limits]
    headings += [each.heading for each in history.variables[:MOST_VARIABLES]]
    remark = "Click a heading to sort. The baseline is blue, and the best design or the Pareto front is orange."
    if len(rows) < len(history.evaluations):
        remark += f" Only {len(rows):,} of the {len(history.evaluations):,} evaluations fit; the store has them all."
    if len(history.variables) > MOST_VARIABLES or len(history.limits) > MOST_LIMITS:
        remark += f" At most {MOST_VARIABLES} variables and {MOST_LIMITS} constraints are shown."
    ids = sorted(rows)
    return note(remark) + table(headings, [rows[id] for id in ids], [marks.get(id, "") for id in ids], (1, 2), None)
