"""The model's named design variables and responses as the search's plain vectors."""

from collections.abc import Container, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from mfopt.driver.exits import convert_system_exit
from mfopt.driver.internals import Vectors
from mfopt.driver.protocols import LearningComponent, ScreeningComponent
from mfopt.errors import MfoptError
from mfopt.search.gate import Screen
from mfopt.search.problem import Problem, Trial, find_infinite_bounds
from mfopt.search.search import format_bounds_error
from mfopt.store.differences import first_difference
from mfopt.store.records import Evaluation
from mfopt.store.store import Store


class Layout:
    """Built from OpenMDAO's metadata. Scaling sets only the objectives' senses and the width of equalities.

    An equality's `tolerance` is relative to its scaled target, or to `least_target` if that is greater.
    """

    def __init__(
        self,
        variables: dict[str, dict],
        objectives: dict[str, dict],
        constraints: dict[str, dict],
        tolerance: float,
        integers: Sequence[str] = (),
        least_target: float = 0.0,
    ) -> None:
        if discrete := [name for name, meta in (objectives | constraints).items() if meta["discrete"]]:
            raise MfoptError(f"The response '{discrete[0]}' is discrete, and responses must be continuous.")
        self._objectives = sum(int(meta["size"]) for meta in objectives.values())
        if not 1 <= self._objectives <= 3:
            raise MfoptError(f"MultiFidelityDriver takes one, two or three objectives, but has {self._objectives}.")
        if unknown := [name for name in integers if name not in variables]:
            raise MfoptError(f"integers names '{unknown[0]}', but the design variables are {', '.join(variables)}.")
        self._integers = [name for name, meta in variables.items() if name in integers or meta["discrete"]]
        self._variables = {name: int(meta["size"]) for name, meta in variables.items()}
        self._responses = {name: int(meta["size"]) for name, meta in (objectives | constraints).items()}
        self._bounds = {name: _limits(name, meta) for name, meta in variables.items()}
        self._limits = {name: _limits(name, meta, tolerance, least_target) for name, meta in constraints.items()}
        for name, bounds in self._bounds.items():
            if not np.isfinite(bounds).all():
                raise MfoptError(f"The design variable '{name}' needs finite lower and upper bounds.")
            if name in self._integers and np.any(np.ceil(bounds[:, 0]) > bounds[:, 1]):
                raise MfoptError(f"The bounds of the integer variable '{name}' hold no whole number.")
        if not any(np.any(bounds[:, 0] < bounds[:, 1]) for bounds in self._bounds.values()):
            raise MfoptError("MultiFidelityDriver needs a design variable whose bounds leave it room to vary.")
        self._signs = np.ones(sum(self._responses.values()))
        scalers = [_entries(meta, "total_scaler", 1.0) for meta in objectives.values()]
        self._signs[: self._objectives] = np.sign(np.concatenate(scalers))
        self.meaning: dict[str, Any] = {
            "design variables": {name: _meaning(meta) for name, meta in variables.items()},
            "objective": {name: _meaning(meta) for name, meta in objectives.items()},
            "constraints": {name: _meaning(meta) for name, meta in constraints.items()},
        }
        """What gives stored numbers their meaning, as JSON data."""
        for kind, limits in (("design variables", self._bounds), ("constraints", self._limits)):
            for name, pairs in limits.items():
                self.meaning[kind][name] |= {"lower": pairs[:, 0].tolist(), "upper": pairs[:, 1].tolist()}
        for name in self._integers:
            self.meaning["design variables"][name]["integer"] = True
        senses = ["maximize" if sign < 0 else "minimize" for sign in self._signs[: self._objectives]]
        self.meaning["objective"]["sense"] = senses if len(senses) > 1 else senses[0]

    def problem(self, start: Vectors, costs: Sequence[float], budget: float, smooth: Container[str] = ()) -> Problem:
        """The design variables that `smooth` names are the problem's profiles, if all their entries are varied."""
        lower, upper = np.vstack(list(self._bounds.values())).T
        limits = tuple((low, high) for pairs in self._limits.values() for low, high in pairs)
        ratios = tuple(float(cost / costs[-1]) for cost in costs)
        integers = tuple(_positions(self._integers, self._variables))
        start_vector = _join(start, self._variables)
        profiles = tuple(
            tuple(_positions([name], self._variables))
            for name, bounds in self._bounds.items()
            if name in smooth and name not in self._integers and np.all(bounds[:, 0] < bounds[:, 1])
        )
        problem = Problem(lower, upper, start_vector, budget, ratios, limits, self._objectives, integers, profiles)
        names = [name for name, size in self._variables.items() for _ in range(size)]
        for index in np.flatnonzero(find_infinite_bounds(lower, upper, start_vector)).tolist():
            raise MfoptError(format_bounds_error(f"The design variable '{names[index]}'", problem, index))
        return problem

    def design(self, vector: np.ndarray) -> Vectors:
        return {name: part.tolist() for name, part in _split(vector, self._variables).items()}

    def trial(self, evaluation: Evaluation) -> Trial:
        done = evaluation.state == "done"
        responses = self._signs * _join(evaluation.responses, self._responses) if done else None
        design = _join(evaluation.design, self._variables)
        return Trial(design, evaluation.level, evaluation.cost, evaluation.state, responses)

    def earlier_trials(self, store: Store) -> list[Trial]:
        """Another study's results, with NaN for each response that it lacks or gives another meaning."""
        theirs, where = store.get("driver"), store.folder or "memory"
        if theirs is None:
            raise MfoptError(f"warm_start names the study in {where}, which has not begun.")
        if difference := first_difference(_kinds(theirs["design variables"]), _kinds(self.meaning["design variables"])):
            key, there, here = difference
            raise MfoptError(
                f"warm_start needs the same design variables, but {key} is {there} in {where} and {here} here."
            )
        old, new = (_kinds(each["objective"] | each["constraints"]) for each in (theirs, self.meaning))
        unknown = {name: [np.nan] * size for name, size in self._responses.items() if old.get(name) != new[name]}
        if len(unknown) == len(self._responses):
            raise MfoptError(f"warm_start names the study in {where}, which has none of this study's responses.")
        done = [evaluation for evaluation in store.evaluations() if evaluation.state == "done"]
        return [self.trial(replace(each, responses=each.responses | unknown)) for each in done]

    def screen(self, screeners: list[ScreeningComponent], start: np.ndarray) -> tuple[Screen, list[int]]:
        """The screeners as one function of designs, and the constraints that its first columns give."""

        def named(designs: np.ndarray) -> dict[str, np.ndarray]:
            with convert_system_exit(MfoptError):
                parts = [screener.screen(_split(designs, self._variables)) for screener in screeners]
            return {name: np.reshape(values, (len(designs), -1)) for part in parts for name, values in part.items()}

        sizes = {name: values.shape[1] for name, values in named(start[None]).items()}
        known = {name: len(pairs) for name, pairs in self._limits.items() if name in sizes}
        if wrong := [name for name, size in known.items() if sizes[name] != size]:
            name = wrong[0]
            raise MfoptError(f"screen gives {sizes[name]} values of '{name}', but that constraint has {known[name]}.")

        def joined(designs: np.ndarray) -> np.ndarray:
            found = named(designs)
            return np.hstack([np.empty((len(designs), 0)), *(found[name] for name in known | sizes)])

        return joined, _positions(known, {name: len(pairs) for name, pairs in self._limits.items()})

    def predictions(self, learners: list[LearningComponent], designs: np.ndarray) -> np.ndarray:
        """The learners' predictions as the search's responses, with NaN for those that none predicts."""
        found: dict[str, np.ndarray] = {}
        for learner in learners:
            with convert_system_exit(RuntimeError):
                found |= learner.predict(_split(designs, self._variables))
        columns = [
            np.reshape(found[name], (len(designs), size)) if name in found else np.full((len(designs), size), np.nan)
            for name, size in self._responses.items()
        ]
        return self._signs * np.hstack(columns)


def _limits(name: str, meta: dict, tolerance: float = 0.0, least_target: float = 0.0) -> np.ndarray:
    """(lower, upper) for each entry, unscaled."""
    if meta.get("equals") is not None:
        target, scaler = _entries(meta, "equals", 0.0), _entries(meta, "total_scaler", 1.0)
        scaled = (target + _entries(meta, "total_adder", 0.0)) * scaler
        width = tolerance * np.where(scaled == 0, 1.0, np.maximum(least_target, np.abs(scaled))) / np.abs(scaler)
        return np.column_stack([target - width, target + width])
    pairs = np.column_stack([_entries(meta, "lower", -np.inf), _entries(meta, "upper", np.inf)])
    if np.any(pairs[:, 0] > pairs[:, 1]):
        raise MfoptError(f"The lower bound of '{name}' is above its upper bound.")
    return pairs


def _entries(meta: dict, key: str, default: float) -> np.ndarray:
    return np.broadcast_to(np.ravel(default if meta[key] is None else meta[key]), meta["size"]).astype(float)


def _meaning(meta: dict) -> dict[str, Any]:
    indices = None if meta["indices"] is None else meta["indices"].as_array().tolist()
    return {"variable": meta["name"], "size": int(meta["size"]), "units": meta["units"], "indices": indices}


def _kinds(meanings: dict[str, Any]) -> dict[str, Any]:
    """What has to agree for two studies to share numbers; bounds and limits do not."""
    described = {name: each for name, each in meanings.items() if isinstance(each, dict)}
    return {name: {key: each[key] for key in ("size", "units", "indices")} for name, each in described.items()}


def _positions(names: Container[str], sizes: dict[str, int]) -> list[int]:
    """Where the entries of these names lie in a joined vector."""
    return np.flatnonzero(np.repeat([name in names for name in sizes], np.array([*sizes.values()], int))).tolist()


def _join(vectors: Vectors, sizes: dict[str, int]) -> np.ndarray:
    return np.concatenate([vectors[name] for name in sizes])


def _split(array: np.ndarray, sizes: dict[str, int]) -> dict[str, np.ndarray]:
    return dict(zip(sizes, np.split(array.copy(), np.cumsum(list(sizes.values()))[:-1], axis=-1), strict=True))
