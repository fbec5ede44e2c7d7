"""Saved surrogates as a study's low fidelity. A case names this module's `predict` as a Python solver."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from mfopt.errors import MfoptError
from mfopt.flow.quantities import UNITS
from mfopt.geometry.settings import VARIABLE_UNITS
from mfopt.surrogates.names import matches
from mfopt.surrogates.saved import FittedSurrogates, digest_of, load_surrogates
from mfopt.units import is_same_unit, split_label

POINT_KEYS = ("control", "target", "rpm", "total_pressure", "total_temperature", "swirl")
"""What tells one operating point from another."""
_POINT_INPUTS = {name: UNITS[name] for name in ("throttle", "back_pressure", "mass_flow")}
_POINT_INPUTS |= {"rpm": "rpm", "total_pressure": "Pa", "total_temperature": "K", "swirl": "deg"}


def solver_block(path: Path) -> dict[str, Any]:
    """What a fidelity's `solver` says to use that file. The digest keeps a study from mixing two fits."""
    return {"module": __name__, "name": "predict", "options": {"path": str(path.resolve()), "digest": digest_of(path)}}


def predict(
    design: Mapping[str, np.ndarray],
    point: Mapping[str, Any],
    path: str,
    digest: str | None = None,
    at: str | None = None,
) -> dict[str, float]:
    """The outputs that are named after quantities. `at` names a learned operating point to use at every point."""
    if digest is not None and digest_of(Path(path)) != digest:
        raise MfoptError(f"{path} has changed since the case named it; put it back, or give the new digest")
    fitted = load_surrogates(path)
    values = _inputs(fitted, design, point)
    place, predicted, quantities = _place(fitted, point, at), fitted.predict(values), {}
    for heading, (_, formula) in fitted.models.items():
        where, _, name = split_label(heading)[0].rpartition(":")
        if where in ("", place) and (quantity := next((each for each in UNITS if matches(each, [name])), None)):
            _require_unit(fitted, heading, UNITS[quantity])
            for (label, value), lower, upper in zip(values.items(), formula.lower, formula.upper, strict=True):
                # Most likely the table holds dimensions, where a study has offsets.
                if upper > lower and not 2 * lower - upper <= value <= 2 * upper - lower:
                    raise MfoptError(f"{label} is {value:g}, far from the {lower:g} to {upper:g} that {path} learned")
            quantities[quantity] = float(predicted[heading])
    return quantities


def _require_unit(fitted: FittedSurrogates, heading: str, unit: str | None) -> None:
    learned_unit = fitted.units.get(heading) or split_label(heading)[1]
    if learned_unit is not None and not is_same_unit(learned_unit, unit):
        learned = f"'{heading}' in {learned_unit}" if heading in fitted.units else f"'{heading}'"
        raise MfoptError(
            f"the surrogates learned {learned}, and a study needs it {f'in {unit}' if unit else 'with no unit'}"
        )


def _inputs(fitted: FittedSurrogates, design: Mapping[str, np.ndarray], point: Mapping[str, Any]) -> dict[str, float]:
    """In the order of the fit's. Each of the study's offsets must be one, or `stagger_2` could mean another span."""
    offers: list[tuple[list[str], float, str | None]] = [
        ([f"{name}_{number}", *([name] if len(offsets) == 1 else [])], offset, VARIABLE_UNITS[name])
        for name, offsets in design.items()
        for number, offset in enumerate(offsets, 1)
    ]
    needed, values = len(offers), {}
    offers += [([name], point[name], unit) for name, unit in _POINT_INPUTS.items() if name in point]
    for order, (names, value, unit) in enumerate(offers):
        found = [fitted.inputs[index] for name in names for index in matches(name, fitted.inputs)]
        if found:
            _require_unit(fitted, found[0], unit)
            values[found[0]] = float(value)
        elif order < needed:
            raise MfoptError(f"the study varies {names[-1]}, which is not among the surrogates' inputs")
    if missing := [heading for heading in fitted.inputs if heading not in values]:
        raise MfoptError(f"the surrogates need '{missing[0]}', which is none of the study's variables")
    return {heading: values[heading] for heading in fitted.inputs}


def _place(fitted: FittedSurrogates, point: Mapping[str, Any], at: str | None) -> str:
    """The prefix of the outputs that belong to this operating point."""
    places = list(dict.fromkeys(name.rpartition(":")[0] for name in fitted.models if ":" in name))
    if at is not None and at not in places:
        raise MfoptError(f"the surrogates learned no operating point '{at}'; they have {', '.join(places) or 'none'}")
    if at is not None or (not fitted.points and len(places) < 2):
        return at or "".join(places)
    for name, learned in fitted.points.items():
        if all(
            value == point[key] if isinstance(value, str) else math.isclose(value, point[key], abs_tol=1e-9)
            for key, value in learned.items()
        ):
            return name
    raise MfoptError(
        f"the surrogates know no operating point with {point['control']} {point['target']:g}, {point['rpm']:g} rpm and "
        f"this inlet; to use one regardless, set the option `at` to one of {', '.join(places)}"
    )
