"""NAME.row.json: what an exported blade's own format has no place for."""

from pathlib import Path

import numpy as np
from pydantic import ValidationError

from mfopt.errors import MfoptError
from mfopt.files import write_text
from mfopt.geometry.formats.contents import Contents
from mfopt.geometry.formats.settings import Facts, explained
from mfopt.geometry.formats.text import read_lines
from mfopt.geometry.settings import Machine
from mfopt.geometry.spanwise import Array

SUFFIX = ".row.json"
ENDS = ("hub_gap", "tip_gap", "hub_fillet", "tip_fillet")
_SAME_SIZE = 0.02


class _Saved(Facts):
    size: float | None = None
    """The diagonal of the box round the blade [m], which tells it from another that takes its file's name."""


def _size(points: Array) -> float:
    return float(np.linalg.norm(np.ptp(points.reshape(-1, 3), axis=0)))


def read(blade_file: Path, found: Contents) -> Facts:
    """The facts beside a blade file that holds `found`, if there are any."""
    path = blade_file.with_suffix(SUFFIX)
    if not path.exists():
        return Facts()
    try:
        saved = _Saved.model_validate_json("\n".join(line.text for line in read_lines(path)))
    except ValidationError as error:
        raise explained(error, path) from None
    size = _size(np.vstack([each.values * (each.units or found.facts.units or 1) for each in found.sections]))
    if saved.size and abs(size / saved.size - 1) > _SAME_SIZE:
        raise MfoptError(f"{path} was written for a blade of another size than that in {blade_file.name}; delete it")
    return Facts(**saved.model_dump(exclude={"size"}, exclude_unset=True))


def write(blade_file: Path, machine: Machine, points: Array) -> Path:
    """Write the facts of `machine` beside the file of its blade's `points`."""
    extras = {name: getattr(machine.blade, name) for name in ENDS} | {"as_exported": True, "size": _size(points)}
    if machine.rpm:
        extras["direction"] = 1 if machine.rpm > 0 else -1
    # Without its `pump` block, a pump's impeller is a row that does work on the flow.
    extras["kind"] = "compressor" if machine.kind == "pump" else machine.kind
    facts = _Saved(axis="x", blades=machine.blades, rpm=abs(machine.rpm), **extras)
    write_text(path := blade_file.with_suffix(SUFFIX), facts.model_dump_json(indent=2, exclude_unset=True) + "\n")
    return path
