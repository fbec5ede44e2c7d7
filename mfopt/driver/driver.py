"""The OpenMDAO driver."""

import math
from collections.abc import Sequence
from contextlib import closing
from functools import partial
from itertools import pairwise
from numbers import Integral, Real
from os import PathLike
from pathlib import Path
from typing import Any

from mfopt.driver.change_detection import ChangeDetector
from mfopt.driver.evaluator import Evaluator
from mfopt.driver.internals import ModelAccess, Vectors
from mfopt.driver.layout import Layout
from mfopt.driver.learning import Learning
from mfopt.driver.loop import Loop
from mfopt.driver.protocols import LearningComponent, ProfileComponent, ScreeningComponent
from mfopt.driver.transcript import DRIVER_NOTES, entries_of, write_transcript
from mfopt.errors import MfoptError
from mfopt.search.problem import Problem, Trial
from mfopt.search.search import Search
from mfopt.search.spending import ROUND_OFF
from mfopt.store.records import Evaluation
from mfopt.store.store import Store


class MultiFidelityDriver(ModelAccess):
    """Constrained Bayesian optimization that chooses both the design and the fidelity of each evaluation.

    The arguments are also in `options`. The run succeeds if it finds a feasible design at the top level.
    """

    def __init__(
        self,
        fidelity: str | None = None,
        costs: Sequence[float] = (1.0,),
        budget: float = 25,
        seed: int = 0,
        store: Store | str | PathLike | None = None,
        **options: Any,
    ) -> None:
        super().__init__(fidelity=fidelity, costs=costs, budget=budget, seed=seed, store=store, **options)
        self.store: Store | None = None
        """The store of the latest run."""
        self._loop: Loop | None = None
        self._recorded: dict[int, Evaluation] = {}

    def _declare_options(self) -> None:
        declare = self.options.declare
        declare("fidelity", None, types=str, allow_none=True, desc="The input that is set to the level: 0, 1, ...")
        declare("costs", (1.0,), desc="Cost of each level, cheapest first. Only their ratios matter.")
        declare("budget", 25, types=Real, desc="Total cost allowed, in top-level evaluations.")
        declare("seed", 0, types=Integral, lower=0, desc="Seed of the search.")
        declare("store", None, recordable=False, desc="A Store or its folder. None keeps each run in memory.")
        declare("on_progress", None, recordable=False, desc="Called after each step, and each second of waiting.")
        declare("integers", (), types=(list, tuple), desc="Names of the design variables that take whole numbers.")
        declare("sample_only", False, types=bool, desc="Only fill the box with top-level designs; fit nothing.")
        declare("max_seconds", None, types=Real, lower=0, allow_none=True, desc="Submit nothing after this long [s].")
        declare("patience", None, types=Integral, lower=1, allow_none=True, desc="Top runs allowed without progress.")
        declare("warm_start", (), types=(list, tuple), recordable=False, desc="Earlier studies: Stores or folders.")
        declare("ignore_changes", (), types=(list, tuple), desc="Names in the model that may change between runs.")
        declare(
            "equality_tolerance",
            1e-3,
            types=Real,
            lower=0,
            desc="Allowed relative error of a scaled equality constraint; absolute where the scaled target is 0.",
        )

    @property
    def best(self) -> Evaluation | None:
        """The best feasible evaluation at the top level so far, or else the least infeasible.

        With several objectives, the best in the first among those no worse than a feasible baseline in the others.
        """
        return self._loop.best if self._loop else None

    @property
    def pareto(self) -> list[Evaluation]:
        """The feasible, non-dominated evaluations at the top level, from best to worst in the first objective."""
        return self._loop.pareto if self._loop else []

    @property
    def stopped_by(self) -> str | None:
        """Why the latest run ended: "budget", "time", "no progress" or "exhausted". None until it has."""
        return self.store.get("stopped_by") if self.store else None

    @property
    def baseline(self) -> Evaluation | None:
        """The initial design's evaluation at the top level, once it is done."""
        return self._loop.baseline if self._loop else None

    def feasible(self, evaluation: Evaluation) -> bool:
        """Whether the evaluation is done, within the bounds, and meets every constraint."""
        trial = self._layout.trial(evaluation)
        return trial.responses is not None and self._search_problem.feasible(trial.design, trial.responses)

    def run(self) -> bool:
        """Run or resume the study. As OpenMDAO expects, True means failure."""
        self._check_levels()
        layout = partial(Layout, *self.declarations(), self.options["equality_tolerance"], self.options["integers"])
        self._layout = layout()
        earlier = [self._earlier_trials(source) for source in self.options["warm_start"]]
        store = self._open_store()
        with store.claim():
            # Version 0.1 took every scaled target to be at least 1, and its studies keep their limits.
            if store.get("driver", {}).get("constraints") == (wider := layout(least_target=1.0)).meaning["constraints"]:
                self._layout = wider
            # Unusable bounds are refused before they are stored, or the corrected ones would count as a change.
            if store.get("driver") is None:
                self._layout.problem(self.read_design(), self.options["costs"], self.options["budget"])
            store.require_same("driver", self._layout.meaning | {"levels": len(self.options["costs"])})
            initial_state = self.snapshot()
            evaluator = Evaluator(self, store, self._recorded)
            with evaluator.not_blocking():
                try:
                    loop = self._run_loop(store, evaluator, earlier)
                except BaseException:
                    self.restore(initial_state)  # So that running again starts from the same design.
                    raise
                self._transcribe(store)
                best = loop.best
                if best is None:
                    raise MfoptError("The budget is spent, and no design has a result at the top level.")
                if loop.best_state is None:
                    evaluator.show(best)
                else:
                    self.restore(loop.best_state)
        return not self.feasible(best)

    def _run_loop(self, store: Store, evaluator: Evaluator, earlier: list[list[Trial]]) -> Loop:
        initial_design = self.read_design()
        detector = ChangeDetector(self, store, evaluator, self.options["ignore_changes"])
        detector.require_same_model()
        self._search_problem = self._define_problem(store, initial_design)
        search = self._make_search(earlier)
        self._transcribe(store, stopped_by=None)

        def on_progress() -> None:
            detector.count_step()
            if self.options["on_progress"]:
                self.options["on_progress"]()

        self._loop = Loop(store, self._layout, search, evaluator, on_progress)
        self._loop.run(Learning(self._components(LearningComponent), self._layout, search, store))
        detector.exclude_state()
        return self._loop

    def _transcribe(self, store: Store, **changes: Any) -> None:
        """A recorder may hold an earlier run of another store, and its report is of the latest."""
        notes = {name: store.get(name) for name in DRIVER_NOTES} | changes
        write_transcript(self.recorder_databases, notes | entries_of(store.evaluations()), anew=True)

    def _components(self, protocol: type) -> list[Any]:
        return [system for system in self.model.system_iter(include_self=True) if isinstance(system, protocol)]

    def _earlier_trials(self, source: Store | str | PathLike) -> list[Trial]:
        if isinstance(source, Store):
            return self._layout.earlier_trials(source)
        with closing(Store.read(Path(source))) as store:
            return self._layout.earlier_trials(store)

    def _make_search(self, earlier: list[list[Trial]]) -> Search:
        modes = {key: self.options[key] for key in ("sample_only", "max_seconds", "patience")}
        search = Search(self._search_problem, int(self.options["seed"]), warm_start=earlier, **modes)
        if screeners := self._components(ScreeningComponent):
            search.set_screen(*self._layout.screen(screeners, self._search_problem.start))
        return search

    def _check_levels(self) -> None:
        fidelity, costs, budget = (self.options[key] for key in ("fidelity", "costs", "budget"))
        sound = len(costs) > 0 and all(0 <= cost < math.inf for cost in costs) and costs[-1] > 0
        if not sound or any(cheap > dear for cheap, dear in pairwise(costs)):
            raise MfoptError(
                f"costs must have the cheapest level first, none negative and the last positive, not {list(costs)}."
            )
        least = 1 if self.options["sample_only"] else sum(costs) / costs[-1]
        if not least - ROUND_OFF <= budget < math.inf:
            raise MfoptError(
                f"The budget is {budget:g}, but must be finite and at least {least:g}, "
                "the cost of the initial design at every level."
            )
        if fidelity is None:
            if len(costs) > 1:
                raise MfoptError("With several costs, fidelity must name the model's input that takes the level.")
        elif (source := self.source_of(fidelity)) is None:
            raise MfoptError(f"fidelity is '{fidelity}', but the model has no such variable.")
        elif not self.is_independent(source) or any(m["source"] == source for m in self.declarations()[0].values()):
            raise MfoptError(f"The driver sets '{fidelity}', so it can be neither computed nor a design variable.")

    def _open_store(self) -> Store:
        given, previous = self.options["store"], self.store
        self.store = given if isinstance(given, Store) else Store(None if given is None else Path(given))
        same_folder = previous is not None and previous.folder is not None and previous.folder == self.store.folder
        if not (self.store is previous or same_folder):
            self._recorded = {}
        return self.store

    def _define_problem(self, store: Store, initial_design: Vectors) -> Problem:
        """Keep the study's baseline, unless it has yet to succeed at every level. Then `initial_design` replaces it."""
        costs, budget = self.options["costs"], float(self.options["budget"])
        store.put("budget", budget)
        store.put("units", self.source_units())
        start = store.get("baseline")
        states = [evaluation.state for evaluation in store.evaluations() if evaluation.design == start]
        if not states or "failed" in states:
            start = self._layout.design(self._layout.problem(initial_design, costs, budget).start)
            store.put("baseline", start)
        smooth = {name for component in self._components(ProfileComponent) for name in component.get_smooth_variables()}
        return self._layout.problem(start, costs, budget, smooth)
