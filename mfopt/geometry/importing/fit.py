"""Fit a machine's blade to sections."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from mfopt.geometry.blade import Blade
from mfopt.geometry.importing.distance import fit_error
from mfopt.geometry.importing.loft import Loft
from mfopt.geometry.importing.parameters import first_guess, fit_parameters
from mfopt.geometry.importing.residual import add_residual
from mfopt.geometry.importing.target import Target
from mfopt.geometry.settings import Machine
from mfopt.geometry.spanwise import Array

SECTIONS = 25
VALUES = 5  # of each parameter along the span


@dataclass(frozen=True)
class Fit:
    """A fitted machine. Errors are largest distances over chord."""

    machine: Machine
    error: float
    """With the residual."""
    parametric_error: float
    """Without it."""


def fit_machine(loft: Loft, sections: list[Array], row: Mapping[str, object], ends: Mapping[str, object]) -> Fit:
    """Fit the `loft` of `sections`. `row` holds a `Machine`'s other settings, and `ends` its gaps and fillets."""
    spans = (1 - np.cos(np.linspace(0, np.pi, SECTIONS))) / 2
    target = Target(loft, spans)
    position, guess = first_guess(target)
    rough = {name: dict(zip(spans, values, strict=True)) for name, values in guess.items()}
    start = Machine.model_validate({**row, "blade": {**rough, **ends, "position": position}})
    parametric = fit_parameters(start, target, VALUES)
    machine = add_residual(parametric, target)
    return Fit(machine, *(fit_error(Blade(each), loft, sections) for each in (machine, parametric)))
