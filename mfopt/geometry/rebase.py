"""Make a design the new baseline."""

from typing import Any

import numpy as np

from mfopt.geometry.blade import Blade, Offsets
from mfopt.geometry.settings import BladeSettings, Machine
from mfopt.geometry.spanwise import Array, Distribution, spline

DIGITS = 9
DEPENDENT = ("chord", "sweep", "lean")
"""The parameters that follow other variables where a row holds its radii."""
NEGLIGIBLE_LENGTH = 1e-12  # m


def _shortest(values: Array, spans: Array) -> Distribution:
    """The shortest distribution that gives `values` at `spans`."""
    exact = {
        round(float(span), DIGITS): float(f"{value:.{DIGITS}g}") for span, value in zip(spans, values, strict=True)
    }
    for count in range(1, 5):
        even = [float(f"{value:.{DIGITS}g}") for value in spline(exact, np.linspace(0, 1, count))]
        if np.allclose(spline(even, spans), values, rtol=0, atol=1e-7 * np.abs(values).max()):
            return [round(value, 12) for value in even] if count > 1 else even[0]
    return exact


def rebased(blade: Blade, offsets: Offsets) -> Machine:
    """The machine whose baseline is `blade` with `offsets`."""
    blade, offsets = blade.at(offsets)
    values, baseline = blade.parameters(offsets), blade.parameters({})
    dependent = [name for name in DEPENDENT if (values[name] - baseline[name]).abs().max() > NEGLIGIBLE_LENGTH]
    names = [name for name in (*offsets, *dependent) if name != "blades"]
    changes = {name: _shortest(values[name].numpy(), blade.spans.numpy()) for name in names}
    count = blade.machine.blades + round(float(offsets.get("blades", 0)))
    # Only the keys that the case gave: a `hold_radii` inherited from a stored study does not apply to a new one.
    given: dict[str, Any] = {name: getattr(blade.settings, name) for name in blade.settings.model_fields_set}
    given.update(changes)
    settings = BladeSettings.model_construct(**given)
    return blade.machine.model_copy(update={"blades": count, "blade": settings})
