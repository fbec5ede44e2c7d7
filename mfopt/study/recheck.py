"""A fidelity's Python can change where no setting shows it: in a module, an import or a notebook's cell."""

from functools import partial

from mfopt.cfd.runs import SLOW_FIDELITIES, Runs
from mfopt.cfd.usercode import Python
from mfopt.driver.evaluator import SAME_RESPONSE
from mfopt.errors import MfoptError
from mfopt.geometry.blade import Blade, offsets_of
from mfopt.store.records import Evaluation, Run


def require_same_fidelities(runs: Runs, blade: Blade) -> None:
    """Solve each quick one's first and last designs again. Noise is no change, and it does not repeat."""
    evaluations = [each for each in runs.store.evaluations() if each.state == "done"]
    for level, (name, fidelity) in enumerate(runs.fidelities.items()):
        done = [each for each in evaluations if each.level == level]
        if isinstance(fidelity.solver, Python) and name not in runs.store.get(SLOW_FIDELITIES, []):
            for evaluation in done[:1] + done[1:][-1:]:
                _require_same(runs, blade, name, evaluation)


def _require_same(runs: Runs, blade: Blade, fidelity: str, evaluation: Evaluation) -> None:
    surface = blade.points(offsets_of(evaluation.design)).numpy()
    alike = [run for run in runs.store.runs() if run.fidelity == fidelity]
    for point in runs.points:
        stored = runs.store.run(runs.key(surface, fidelity, point, evaluation.design))
        if stored is None:  # It is of other physics than this case's.
            continue
        solve = partial(runs.solve_in_process, surface, fidelity, point, evaluation.design)
        now = solve()
        change = f"fails: {now.failure}" if now.failure else _difference(stored, now.quantities, alike)
        if change and solve() == now:
            raise MfoptError(
                f"fidelities.{fidelity}.solver has changed: for evaluation {evaluation.id}, it now {change}. "
                "Put its code back as it was, or start a study in another folder."
            )


def _difference(stored: Run, now: dict[str, float], alike: list[Run]) -> str | None:
    for name, then in stored.quantities.items():
        size = max(abs(run.quantities.get(name, 0)) for run in alike)
        if abs(now.get(name, then) - then) > SAME_RESPONSE * size:
            return f"gives {name} {now[name]:.6g} at '{stored.point}', not {then:.6g}"
    return None
