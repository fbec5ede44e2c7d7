"""What a study has done so far, read from its store alone."""

from pathlib import Path
from typing import Any

from mfopt.cfd.external.waiting import waiting
from mfopt.errors import MfoptError
from mfopt.flow.quantities import UNITS
from mfopt.store.store import Store

# Notes in the store.
PLAN = "plan"
"""The name, budget, objective, fidelities and operating points."""
PHYSICS = "physics"
"""The part of the case that may not change."""
RESULTS = "results"
"""The baseline, the best so far, and any Pareto front."""
JOBS = "jobs"
"""The keys of each evaluation's runs, by its id and their operating point."""
CLOSING = "closing check"
"""Its findings so far."""
CASE = "case"
"""The keys of the case as last run, less its machine."""
CLOSING_FOLDER = "closing"
"""Holds the closing check's own store and jobs."""


def describe_gain(quantity: str, gain: float, baseline: float) -> str:
    """A change of a quantity in its usual terms: points, degrees or percent."""
    if quantity.endswith("efficiency"):
        return f"{100 * gain:+.2f} points"
    if UNITS.get(quantity) == "deg":
        return f"{gain:+.2f} deg"
    return f"{gain / abs(baseline):+.2%}" if baseline else f"{gain:+.3g}"


def _closing(store: Store, results: dict[str, Any]) -> dict[str, Any]:
    """`confirmed` and `closing_check`, unless the check was of a design that is no longer the best."""
    block = store.get(CLOSING)
    if not (block and results["best"] and block["design"] == results["best"]["id"]):
        return {}
    return {"confirmed": block.pop("confirmed"), "closing_check": block}


def summarize(store: Store) -> dict[str, Any]:
    """The content of summary.json. `baseline` and `best` are None until the top fidelity has a result."""
    plan = store.get(PLAN)
    if plan is None:
        raise MfoptError(f"{store.folder} holds no study that has been run.")
    evaluations, runs = store.evaluations(), store.runs()
    counts = {}
    for level, name in enumerate(plan["fidelities"]):
        states = [evaluation.state for evaluation in evaluations if evaluation.level == level]
        counts[name] = {
            "done": states.count("done"),
            "failed": states.count("failed"),
            "running": states.count("pending"),
            "cpu_seconds": round(sum(run.cpu_seconds for run in runs if run.fidelity == name), 2),
        }
    results = store.get(RESULTS, {"baseline": None, "best": None})
    closing, home = _closing(store, results), Path(str(store.folder))
    if closing.get("closing_check", {}).get("running") and (home / CLOSING_FOLDER).exists():
        home /= CLOSING_FOLDER
        runs = [
            run
            for run in Store.read(home).runs()
            if f"{CLOSING_FOLDER}/jobs/{run.key}" in closing["closing_check"]["jobs"]
        ]
    jobs = waiting(home / "jobs" / run.key for run in runs if run.state == "pending")
    return {
        **{key: plan[key] for key in ("name", "objective", "objectives", "budget") if key in plan},
        "spent": round(sum(evaluation.cost for evaluation in evaluations if evaluation.state != "pending"), 6),
        "stopped_by": store.get("stopped_by"),
        **results,
        **closing,
        "evaluations": counts,
        "failures": [
            {"id": evaluation.id, "fidelity": plan["fidelities"][evaluation.level], "reason": evaluation.reason}
            for evaluation in evaluations
            if evaluation.state == "failed"
        ],
        "proxy": {"retrainings": store.get("retrainings", 0)},
        **({"waiting": jobs} if jobs else {}),
    }


def status(folder: Path) -> dict[str, Any]:
    """`summarize` a study folder, during its run too."""
    return summarize(Store.read(folder))
