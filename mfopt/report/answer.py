"""The answer: the gain, the constraints, the cost, and the closing check's verdict."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from markupsafe import Markup

from mfopt.report.blocks import count, note, number, render, shortened, table
from mfopt.report.history import History, Limit
from mfopt.report.sources import Source, StoredStudy
from mfopt.store.records import Evaluation
from mfopt.study.closing_text import list_characteristic_rows, list_closing_notes
from mfopt.study.status import describe_gain

STOPS = {
    "budget": "its budget was spent",
    "time": "its time was up",
    "no progress": "it made no more progress",
    "exhausted": "it found no new design to try",
}
NEAR_LIMIT = 0.05
"""A constraint is at its limit within this share of the baseline's margin."""


@dataclass(frozen=True)
class Card:
    """One part of the answer."""

    title: str
    figure: str
    detail: str
    tone: str = ""
    """good, bad or none."""


def shown(source: Source, value: float, objective: int = 0) -> str:
    """An objective's value, with its unit."""
    if source.study and source.study.quantities[objective].endswith("efficiency"):
        return f"{value:.2%}"
    return f"{number(value)} {source.history.objectives[objective].unit or ''}".strip()


def change(source: Source, amount: float, objective: int = 0) -> str:
    """A change of an objective, in its usual terms."""
    history = source.history
    if source.study and history.baseline:
        return describe_gain(source.study.quantities[objective], amount, history.value(history.baseline, objective))
    return f"{amount:+.4g} {history.objectives[objective].unit or ''}".strip()


def _check(study: StoredStudy | None) -> dict[str, Any]:
    return study.summary.get("closing_check", {}) if study else {}


def _gain_cards(source: Source, baseline: Evaluation, best: Evaluation) -> list[Card]:
    cards = []
    for index, aim in enumerate(source.history.objectives):
        before, after = (source.history.value(each, index) for each in (baseline, best))
        title = aim.label[0].upper() + aim.label[1:] if source.study else f"Change in {aim.label}"
        sense = f"{'higher' if aim.maximize else 'lower'} is better"
        furthest = (max if aim.maximize else min)(
            [after, *(source.history.value(e, index) for e in source.history.pareto)]
        )
        reach = change(source, furthest - before, index) if furthest != after else None
        if best.id != baseline.id:
            detail = f"from {shown(source, before, index)} to {shown(source, after, index)}; {sense}"
            cards.append(
                Card(
                    title, change(source, after - before, index), detail + f"; the front reaches {reach}" * bool(reach)
                )
            )
        elif reach:
            detail = f"from {shown(source, before, index)}, but only at a loss in another objective; {sense}"
            cards.append(Card(title, f"Up to {reach}", detail))
        else:
            cards.append(Card(title, "No gain", f"the baseline is the best, at {shown(source, before, index)}"))
    return cards


def _constraints_card(history: History, best: Evaluation) -> Card:
    if best.id not in history.feasible:
        return Card("Constraints", "Not met", "no design meets them all; this one comes nearest", "bad")
    if not history.limits:
        return Card("Constraints", "None", "none were set")
    return Card("Constraints", "All met", f"{count(len(history.limits), 'constraint')}, at the top fidelity", "good")


def duration(seconds: float) -> str:
    """In the unit that suits it."""
    size, unit = (3600, "h") if seconds >= 7200 else (60, "min") if seconds >= 120 else (1, "s")
    return f"{seconds / size:,.{0 if seconds >= 10 * size else 1}f} {unit}"


def _cost_card(source: Source) -> Card:
    history, check = source.history, _check(source.study)
    detail = (f"of a budget of {history.budget:g}, " if history.budget else "") + "in top-fidelity runs"
    detail += f"; {check['cost']:.1f} more for the check" if check.get("cost") else ""
    if source.study:
        seconds = sum(each["cpu_seconds"] for each in source.study.summary["evaluations"].values())
        detail += f"; {duration(total)} of CPU" if (total := seconds + check.get("cpu_seconds", 0)) >= 1 else ""
    return Card("Cost", f"{max(history.spent.values(), default=0):,.1f} runs", detail)


def _check_card(study: StoredStudy) -> Card:
    if not (check := _check(study)):
        is_due = study.case.get("closing_check", True) and not study.summary["stopped_by"]
        return Card("Closing check", "Not run", "it follows the search" if is_due else "the gain is not verified")
    if check["state"] == "running":
        return Card("Closing check", "Unfinished", f"{count(check.get('runs', 0), 'run')} so far")
    figure, tone = ("Confirmed", "good") if study.summary["confirmed"] else ("Not confirmed", "bad")
    return Card("Closing check", figure, shortened(check["reason"]), tone)


def _remarks(source: Source) -> list[str]:
    history, remarks = source.history, []
    if history.stopped_by is None:
        remarks.append("The search has not ended: it is running, or was stopped. This is its state so far.")
    elif history.stopped_by != "budget":
        remarks.append(f"The search stopped because {STOPS.get(history.stopped_by, history.stopped_by)}.")
    baseline, best = history.baseline, history.best
    if baseline and best and best.id in history.feasible and baseline.id not in history.feasible:
        remarks.append("The baseline breaks a constraint, so the best design may have a worse objective.")
    if source.study and (weights := source.study.weights):
        shares = ", ".join(f"{point} {weight:.0%}" for point, weight in weights.items())
        remarks.append(f"An objective that names no operating point is a weighted mean: {shares}.")
    if history.pareto:
        held = " of those no worse than the baseline in the others" * bool(baseline and baseline.id in history.feasible)
        remarks.append(
            f"The Pareto front has {count(len(history.pareto), 'design')}. Here, the best is the one that does best in "
            f"the first objective{held and ','}{held}."
        )
    if source.study and source.study.case.get("sample_only"):
        remarks.append("The designs were sampled over the variables' ranges, with no search.")
    if source.study and (waiting := source.study.summary.get("waiting")):
        remarks.append(f"The study waits for your results of {count(len(waiting), 'job')}.")
    return remarks + [shortened(text) for text in list_closing_notes(_check(source.study))]


def limited(limit: Limit, value: float) -> str:
    """A constraint's value or bound."""
    return "" if np.isinf(value) else f"{value:+.2%}" if limit.relative else number(value)


def limit_heading(limit: Limit) -> str:
    """With its unit."""
    nearest = f", nearest of {len(limit.lower)}" if len(limit.lower) > 1 else ""
    return limit.label + (f" [{limit.unit}]" if limit.unit else "") + nearest


def _constraints(source: Source, baseline: Evaluation, best: Evaluation) -> Markup:
    finer, rows, marks = _check(source.study).get("finer", {}).get("constraints", {}), [], []
    for limit in source.history.limits:
        before, after = (each.responses[limit.name] for each in (baseline, best))
        entry = limit.margins(after).argmin()
        margin, room = limit.margins(after)[entry], abs(limit.margins(before)[entry])
        verdict = "broken" if margin < 0 else "met, at its limit" if margin <= NEAR_LIMIT * room else "met"
        values = [limit.lower[entry], limit.upper[entry], limit.nearest(before), after[entry]]
        if source.study:  # The driver's bounds leave room for round-off.
            stated = source.study.summary["best"]["constraints"][limit.name]
            values[:2] = (np.inf if stated[end] is None else stated[end] for end in ("min", "max"))
        if finer:
            values.append(limit.nearest(finer[limit.name]["value"]))
            if limit.margins(finer[limit.name]["value"]).min() < 0:
                verdict += "; within tolerance" if finer[limit.name]["met"] else "; broken"
                verdict += " on the finer grid"
        rows.append([limit_heading(limit), *(limited(limit, each) for each in values), verdict])
        marks.append("bad" if "broken" in verdict else "")
    headings = ["Constraint", "Least", "Greatest", "Baseline", "Best", *(["Finer grid"] if finer else []), ""]
    return table(headings, rows, marks, text=(0, len(headings) - 1)) if rows else Markup()


def _closing_check(source: Source) -> Markup:
    if "finer" not in (check := _check(source.study)):
        return Markup()
    gains = {
        "At the top fidelity": check["gain"],
        f"On the finer grid of {' x '.join(map(str, check['finer']['cells']))} cells": check["finer"]["gain"],
        "At the same place on the speedline": check.get("matched_gain"),
        "There, less the grid error": check.get("least_gain"),
    }
    rows = [[name, change(source, gain)] for name, gain in gains.items() if gain is not None]
    return table(["Closing check", f"Improvement in {source.history.objectives[0].label}"], rows)


def _tabulate_characteristics(source: Source) -> list[Markup]:
    tables = []
    for point, characteristic in _check(source.study).get("characteristics", {}).items():
        rows = list_characteristic_rows(characteristic)
        headings = [
            f"Characteristic through '{point}', on '{characteristic['fidelity']}'",
            "Baseline",
            "Best",
            "Loss",
            "Limit",
        ]
        tables.append(table(headings, [cells for cells, _ in rows], ["" if is_met else "bad" for _, is_met in rows]))
    return tables


def answer(source: Source) -> Markup:
    """Cards, remarks and the tables behind them."""
    history, tables = source.history, []
    if history.baseline and history.best:
        cards = [*_gain_cards(source, history.baseline, history.best), _constraints_card(history, history.best)]
        tables = [_constraints(source, history.baseline, history.best), _closing_check(source)]
        tables += _tabulate_characteristics(source)
    else:
        cards = [Card("Gain", "No result yet", "the baseline has none at the top fidelity")]
    cards += [_cost_card(source), *([_check_card(source.study)] if source.study else [])]
    return Markup().join([render("cards.html", cards=cards), *map(note, _remarks(source)), *tables])
