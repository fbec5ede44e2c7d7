"""Print a table for each problem that has histories, and draw gain against cost.

    python -m benchmarks.optimizers.report

Gain is the improvement on the baseline by a feasible top-fidelity run. The target is 80% of the best gain of any run
of any method. Figures are medians over the seeds; a run that never reaches the target counts as over budget.
"""

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from benchmarks.optimizers.history import WARM_BUDGET, Step, gains, load, path_of
from benchmarks.optimizers.problems import PROBLEMS, Problem
from benchmarks.shared import FIGURES, print_table

TARGET_SHARE = 0.8
TARGET_LABEL = f"{TARGET_SHARE:.0%} of the best known gain"
METHODS = {
    "mfopt": ("mfopt", "tab:red"),
    "mfopt-no-proxy": ("mfopt without the proxy", "tab:orange"),
    "mfopt-warm": ("mfopt, warm start", "tab:purple"),
    "qlogei": ("BoTorch qLogEI", "tab:blue"),
    "gibbon": ("BoTorch MF-GIBBON", "tab:cyan"),
    "mfsego": ("smt-optim MFSEGO", "tab:green"),
    "cobyla": ("OpenMDAO COBYLA", "tab:gray"),
}
HEADINGS = (
    "Method",
    "Seeds that reach the target",
    "Cost to target",
    "Top runs to target",
    "Final gain",
    "Final gain, range",
    "Optimizer CPU s",
    "Training CPU s",
)
Histories = dict[str, list[list[Step]]]


def histories_of(problem: Problem) -> Histories:
    found = {method: sorted(path_of(problem, method, 0).parent.glob("*.json")) for method in METHODS}
    return {method: [load(path) for path in paths] for method, paths in found.items() if paths}


def shown_gains(problem: Problem, steps: list[Step]) -> np.ndarray:
    """A blade row's are in points: hundredths of efficiency or of loss coefficient."""
    return np.array(gains(problem, steps)) * (100 if problem.case else 1)


def effort(problem: Problem, steps: list[Step], target: float) -> tuple[float, float]:
    """The cost and the number of top-fidelity runs with which the target was reached; infinite if it never was."""
    reached = np.flatnonzero(shown_gains(problem, steps) >= target)
    if not reached.size:
        return math.inf, math.inf
    taken = steps[: reached[0] + 1]
    paid = np.diff([0, *(step.spent for step in taken)]) > 0
    return taken[-1].spent, sum(step.level == problem.top and cost for step, cost in zip(taken, paid, strict=True))


def table(problem: Problem, histories: Histories, target: float) -> None:
    rows = []
    for method, runs in histories.items():
        efforts = np.array([effort(problem, steps, target) for steps in runs])
        finals = [shown_gains(problem, steps)[-1] for steps in runs]
        seconds = [np.sum([(step.optimizer_seconds, step.training_seconds) for step in steps], 0) for steps in runs]
        rows.append(
            [
                METHODS[method][0],
                f"{np.isfinite(efforts[:, 0]).sum()} of {len(runs)}",
                *(f"{each:.3g}" if each < math.inf else "> budget" for each in np.median(efforts, axis=0)),
                f"{np.median(finals):.3g}",
                f"{min(finals):.3g} to {max(finals):.3g}",
                *(f"{each:.0f}" for each in np.median(seconds, axis=0)),
            ]
        )
    print_table(HEADINGS, rows)


def draw(axes: Axes, problem: Problem, histories: Histories, target: float) -> None:
    for method, runs in histories.items():
        costs = np.linspace(0, WARM_BUDGET if method == "mfopt-warm" else problem.budget, 601)
        curves = [
            np.append(0, shown_gains(problem, steps))[np.searchsorted([step.spent for step in steps], costs + 1e-6)]
            for steps in runs
        ]
        low, median, high = np.percentile(curves, [25, 50, 75], axis=0)
        label, colour = METHODS[method]
        axes.fill_between(costs, low, high, step="post", color=colour, alpha=0.15, linewidth=0)
        axes.step(costs, median, where="post", color=colour, label=label)
    axes.axhline(target, color="black", linestyle=":", linewidth=1, label=TARGET_LABEL)
    gain = f"Gain (points of {problem.case.aim.quantity})" if problem.case else "Gain"
    axes.set(title=problem.name, xlabel="Cost (top-fidelity runs)", ylabel=gain, xlim=(0, problem.budget))


def warn_of_other_baselines(problem: Problem, histories: Histories) -> None:
    """Histories are keyed by the solver, but a change to a case or to the geometry would also part them."""
    firsts = [
        next(step for step in steps if step.level == problem.top) for runs in histories.values() for steps in runs
    ]
    other_size = any(len(step.design) != problem.start.size for step in firsts)
    if other_size or np.ptp([step.responses[0] for step in firsts]) > 2e-4:
        print("These runs do not share one baseline, so they cannot be compared. Delete the stale ones.\n")


def report(name: str, problems: list[Problem]) -> None:
    found = {problem: histories for problem in problems if (histories := histories_of(problem))}
    if not found:
        return
    rows = math.ceil(len(found) / 2)
    figure, legend = Figure(figsize=(10, 0.7 + 3.5 * rows), layout="constrained"), {}
    for index, (problem, histories) in enumerate(found.items(), start=1):
        best = max(shown_gains(problem, steps)[-1] for runs in histories.values() for steps in runs)
        target = TARGET_SHARE * best
        print(f"{problem.name}: budget {problem.budget:g}, best known gain {best:.3g}, target {target:.3g}\n")
        warn_of_other_baselines(problem, histories)
        table(problem, histories, target)
        axes = figure.add_subplot(rows, 2, index)
        draw(axes, problem, histories, target)
        legend |= {line.get_label(): line for line in axes.lines}
    legend[TARGET_LABEL] = legend.pop(TARGET_LABEL)  # Last.
    figure.legend(legend.values(), legend, loc="outside lower center", ncols=4, frameon=False)
    figure.savefig(FIGURES / f"optimizers_{name}.png", dpi=110)


if __name__ == "__main__":
    every = [make() for make in PROBLEMS.values()]
    report("rows", [problem for problem in every if problem.case])
    report("functions", [problem for problem in every if not problem.case])
