"""A case's baseline as a blade, and a design as the baseline of another case."""

from collections.abc import Mapping
from typing import Any

from mfopt.geometry.blade import Blade, offsets_of
from mfopt.geometry.rebase import rebased
from mfopt.geometry.settings import Machine
from mfopt.geometry.stored import load_machine
from mfopt.pump.impeller import Impeller
from mfopt.pump.settings import Pump
from mfopt.settings import Settings


def blade_of(machine: Machine, pump: Pump | None) -> Blade:
    """From those blocks of a case."""
    return Impeller(pump) if pump else Blade(machine)


def stored_blade(physics: Mapping[str, Any]) -> Blade:
    """From a study's note of its physics."""
    pump = Pump.model_validate(physics["pump"]) if "pump" in physics else None
    return blade_of(load_machine(physics["machine"]), pump)


def as_baseline(blade: Blade, design: Mapping[str, Any]) -> dict[str, Settings]:
    """The `machine` or the `pump` block that has this design at zero offsets."""
    if isinstance(blade, Impeller):
        return {"pump": blade.pump.moved(design)}
    return {"machine": rebased(blade, offsets_of(design))}
