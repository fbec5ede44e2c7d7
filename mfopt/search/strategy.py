"""Which kind of step comes next, and at which level."""

import logging
import math
from typing import Any

import numpy as np

from mfopt.search import spending
from mfopt.search.acquisition import Manner
from mfopt.search.gate import Gate
from mfopt.search.prior import Prior
from mfopt.search.problem import FEW_VARIABLES, Problem, Trial
from mfopt.search.proposal import Proposal, propose, propose_solved
from mfopt.search.ranking import runs_without_progress
from mfopt.search.space import Space
from mfopt.search.surrogate import Surrogate
from mfopt.search.trust import Audit

logger = logging.getLogger(__name__)

_SCOUTING = Manner(boldness=0.5, widening=0.5, aim=1.5)
"""Of every run below the top."""
_CONVERGING = Manner(is_free=True)
"""Of runs at a nearly free level."""
_CONFIRMING = Manner(boldness=0.3, caution=1.5, widening=0.1, aim=1.5)
"""Of top runs while cheaper ones lead the way well."""
_EXPLORING = Manner(widening=1.0)
_REFINING = Manner(boldness=0.3, caution=2.0)
_LAST_RUNS = 3
_MOST_VARIABLES_FILLED = 6
_CHEAP_BONUS = 4.0
"""What a cheap run shows also serves every later step, which the improvement expected of this one leaves out."""
_CONVERGED_SCORE = math.log(1e-3)
"""The nearly free level has converged when its best run is expected to gain less than this, in spreads."""
_VETTING_TOLERANCE = 0.05
"""A design that it has solved is preferred to a new one whose score is higher by less than this fraction."""


class Strategy:
    """Decides one step from the trials alone, so that a resumed search repeats an unbroken one."""

    def __init__(
        self, problem: Problem, trials: list[Trial], gate: Gate, priors: list[Prior], fits: dict[str, Any], seed: int
    ) -> None:
        self._problem, self._trials, self._priors, self._fits = problem, trials, priors, fits
        self._space = Space(problem, trials, gate, priors, seed)
        self._rng = np.random.default_rng([seed, len(trials)])
        self._top_runs = sum(trial.level == problem.top for trial in trials)
        self._free_level = spending.get_free_level(problem)

    def sample(self) -> Proposal | None:
        return self._filling([self._problem.top], whole_box=True)

    def choose(self, levels: list[int], initial: int) -> Proposal | None:
        """A design at one of the open levels, after up to `initial` filling ones. None to wait, or if none is left."""
        proposal, free_level = self._choose_step(levels, initial), self._free_level
        if proposal is None or free_level is None or proposal.level <= free_level:
            return proposal
        if self._pending(free_level):
            return None
        # A new design is solved at the nearly free level first. The next step takes it up if it is still the best.
        is_new = self._space.untried(self._problem.to_unit(proposal.design)[None], free_level)[0]
        return Proposal(proposal.design, free_level) if is_new and free_level in levels else proposal

    def _choose_step(self, levels: list[int], initial: int) -> Proposal | None:
        problem, trials = self._problem, self._trials
        others = [trial for trial in trials if not np.array_equal(trial.design, problem.start)]
        opening = min(initial, spending.opening_count(problem))
        begun = sum(not spending.is_free_failure(problem, trial) for trial in others)
        if levels[0] == 0 and begun < initial and sum(trial.state == "done" for trial in others) < opening:
            return self._filling(levels)
        if sum(trial.state == "done" for trial in trials) < (max(2, opening // 2) if initial else 1):
            return None if self._pending() else self._filling(levels)
        try:
            return self._most_promising(levels, initial)
        except (RuntimeError, ValueError):
            logger.warning("The search's model failed, so it tries a space-filling design.", exc_info=True)
            self._fits.clear()
            return self._filling(levels)

    def _most_promising(self, levels: list[int], initial: int) -> Proposal | None:
        problem, top, audit = self._problem, self._problem.top, Audit(self._problem, self._trials)
        ending = spending.remaining(problem, self._trials) < _LAST_RUNS + 1
        stalled = runs_without_progress(problem, self._trials, 0 if top else initial + 1)
        # A misleading source shows as top runs that find nothing. Then every other one does without the sources.
        patience = max(2, problem.dimension // 3)
        suspect = (top > 0 or bool(self._priors)) and stalled >= patience
        may_doubt = top in levels and not ending
        doubting = may_doubt and suspect and (stalled + self._pending(top)) % 2 == 0
        if may_doubt and (design := audit.next_design(stalled > patience)) is not None:
            point = problem.to_unit(design)[None]
            is_allowed = self._space.gate.excess(point)[0] == 0 and problem.has_smooth_profiles(point)[0]
            if is_allowed and self._space.untried(point, top)[0]:
                return Proposal(design, top)
        may_fill = top > 0 and problem.dimension <= _MOST_VARIABLES_FILLED and not audit.misled
        if doubting and may_fill and stalled % 4 == 0 and (filling := self._filling([top])):
            return filling
        alone = doubting or audit.misled
        if not alone and (free_run := self._search_free_level(levels)):
            return free_run
        surrogate = Surrogate(problem, self._trials, self._priors, self._space.gate.constraints, self._fits, alone)
        if suspect and may_doubt and problem.dimension > FEW_VARIABLES and (probe := self._far_end(surrogate)):
            return probe
        manner = _REFINING if ending or (self._top_runs % 2 and not doubting) else _EXPLORING
        if top > 0 and stalled < 2 and not (ending or alone):
            manner = _CONFIRMING
        if self._pending(top) and not ending:  # A second cautious run would land beside the first.
            manner = _EXPLORING
        if top in levels and self._priors and not initial and len(self._trials) == top + 1:
            # A prior from earlier work predicts the top, so only a top run can prove it.
            return self._worthiest(surrogate, [top], manner, levels, initial)
        if surrogate.target == top:
            return self._worthiest(surrogate, [top] if alone else sorted({*levels, top}), manner, levels, initial)
        # Nothing is known of the top yet.
        tried = [level for level in levels if level < top][:1] if self._pending(top) else levels[-1:]
        return self._worthiest(surrogate, tried, manner, levels, initial) if tried else None

    def _search_free_level(self, levels: list[int]) -> Proposal | None:
        """Return the next run at the nearly free level, or None if it has converged on the corrected optimum."""
        level = self._free_level
        if level is None or level not in levels or spending.count_free_runs_left(self._problem, self._trials) <= 0:
            return None
        # A prior that fits the sample makes the model too sure that nothing better exists, and it saves nothing here.
        fits = self._fits.setdefault("free level", {}) if self._priors else self._fits
        surrogate = Surrogate(self._problem, self._trials, [], self._space.gate.constraints, fits)
        proposal = propose(surrogate, self._space, level, _CONVERGING, self._rng)
        return proposal if proposal and proposal.score > _CONVERGED_SCORE else None

    def _prefer_solved(self, surrogate: Surrogate, new: Proposal, manner: Manner, levels: list[int]) -> Proposal:
        """Return a design solved at the nearly free level, if it is about as good as `new` or that level is closed."""
        if self._free_level is None:
            return new
        solved = propose_solved(surrogate, self._space, new.level, manner, self._free_level)
        least_score = new.score - _VETTING_TOLERANCE * max(1.0, abs(new.score))
        return solved if solved and (solved.score >= least_score or self._free_level not in levels) else new

    def _far_end(self, surrogate: Surrogate) -> Proposal | None:
        """A look for another optimum: a response that falls towards both ends of a variable has one at each.

        The cheap level may rank the two wrongly. Ends that are predicted to lose half the gain are not worth a run.
        """
        problem, space = self._problem, self._space
        if not len(ends := space.far_ends(surrogate.focus)):
            return None
        points = np.vstack([problem.to_unit(problem.start), surrogate.focus, ends])
        found, valid = surrogate.predict(points, exact=True)
        at_start, at_best = found.mean[:2, 0]
        worthy = valid[2:] & space.untried(ends, problem.top) & (space.gate.excess(ends) == 0)
        values = np.where(worthy, found.mean[2:, 0], np.inf)
        is_worth_it = values.min() < (at_start + at_best) / 2
        return Proposal(problem.from_unit(ends[values.argmin()]), problem.top) if is_worth_it else None

    def _worthiest(
        self, surrogate: Surrogate, tried: list[int], manner: Manner, levels: list[int], initial: int
    ) -> Proposal | None:
        """The best for its cost among the `tried` levels' proposals, or None if waiting is better."""
        top = self._problem.top
        if self._free_level is not None:  # It has converged.
            tried = [level for level in tried if level > self._free_level]
            if not tried:
                return None
        manners = {level: manner if level == top else _SCOUTING for level in tried}
        proposals = [
            found for level in tried if (found := propose(surrogate, self._space, level, manners[level], self._rng))
        ]
        if not proposals:
            return self._filling(levels)
        best = max(proposals, key=self._worth)
        best = self._prefer_solved(surrogate, best, manners[best.level], levels)
        # A run that would only fill a slot takes budget from better ones, and a top run gains from the cheap ones.
        early = best.level == top > 0 and self._pending() - self._pending(top) > max(1, initial // 4)
        return best if best.level in levels and not early else None

    def _worth(self, proposal: Proposal) -> float:
        if proposal.level == self._problem.top:
            return proposal.score
        cost = spending.weight(self._problem, proposal.level)
        return proposal.score - math.log(cost) + (1 - cost) * math.log(_CHEAP_BONUS)

    def _filling(self, levels: list[int], whole_box: bool = False) -> Proposal | None:
        for level in levels:
            if (point := self._space.filling(level, whole_box)) is not None:
                return Proposal(self._problem.from_unit(point), level)
        return None

    def _pending(self, level: int | None = None) -> int:
        return sum(trial.state == "pending" and level in (None, trial.level) for trial in self._trials)
