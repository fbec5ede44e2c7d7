"""The `machine` block of a study's stored physics.

A study stores offsets, whose surfaces depend on `blade.hold_radii`. The block has that key only where it takes effect.
A radial or mixed-flow row without it does not hold its radii, which is also true of studies that predate the key.
"""

from collections.abc import Mapping
from typing import Any

from mfopt.geometry.flow_path import holds_radii
from mfopt.geometry.settings import BladeSettings, Machine


def dump_machine(machine: Machine) -> dict[str, Any]:
    """The block to store, without default values."""
    block = machine.model_dump(mode="json", exclude_defaults=True, exclude={"blade": {"hold_radii"}})
    if holds_radii(machine):
        block["blade"]["hold_radii"] = True
    return block


def load_machine(block: Mapping[str, Any]) -> Machine:
    """The machine whose offsets give the surfaces of the study that stored `block`."""
    return inherit_hold_radii(Machine.model_validate(block), block)


def inherit_hold_radii(machine: Machine, stored_block: Mapping[str, Any]) -> Machine:
    """`machine` with the `hold_radii` of the study that stored `stored_block`, unless it sets the key itself."""
    if "hold_radii" in stored_block["blade"] or "hold_radii" in machine.blade.model_fields_set:
        return machine
    if not holds_radii(machine) or not holds_radii(Machine.model_validate(stored_block)):
        return machine
    # The key stays out of `model_fields_set`, by which `rebased` distinguishes an inherited value from the user's.
    values: dict[str, Any] = dict(machine.blade) | {"hold_radii": False}
    blade = BladeSettings.model_construct(set(machine.blade.model_fields_set), **values)
    return machine.model_copy(update={"blade": blade})
