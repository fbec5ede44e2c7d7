"""From another solver's files to its quantities, or the reason why there are none."""

import math
import subprocess
import sys
from pathlib import Path

import numpy as np

from mfopt.cfd.conditions import Conditions
from mfopt.cfd.external.quantities import Unreadable, read_quantities
from mfopt.cfd.external.settings import External, FieldFile
from mfopt.cfd.result import CONDITIONS, CONVERGED, FIELD, Result
from mfopt.cfd.validation import NOT_CONVERGED
from mfopt.flow.field import FlowField
from mfopt.flow.integrals import Stream, integrate
from mfopt.flow.quantities import get_names


def _reported(folder: Path, settings: External) -> dict[str, float]:
    present = [name for name in settings.results() if (folder / name).is_file()]
    if len(present) > 1:
        raise Unreadable(f"there are both {present[0]} and {present[1]}; name one as solver.quantities")
    if not present and (settings.quantities or not settings.field):
        raise Unreadable(f"there is no {' or '.join(settings.results())}")
    return read_quantities(folder / present[0], settings.names) if present else {}


def _integrated(folder: Path, file: FieldFile, conditions: Conditions, tolerance: float) -> dict[str, float]:
    if not (folder / file.file).exists():
        raise Unreadable(f"there is no {file.file}")
    command = [sys.executable, "-P", "-m", "mfopt.cfd.external.cutting", file.model_dump_json()]
    # In its own session, so that Ctrl-C does not pass for a fault of the file.
    cutter = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False, start_new_session=True)
    if cutter.returncode:
        cause = (cutter.stdout.strip() or cutter.stderr.strip() or "its reader crashed").splitlines()[-1]
        raise Unreadable(f"{file.file}: {cause}")
    field = FlowField.load(folder / FIELD)
    with np.errstate(all="ignore"):
        values = {name: float(value) for name, value in integrate(field.inlet, field.outlet, conditions.row).items()}
    inlet = Stream.through(field.inlet, conditions.row)
    for name in ("total_pressure", "total_temperature"):
        found, given = float(inlet.mean(getattr(inlet, name))), getattr(conditions, name)
        if not min(given) * (1 - tolerance) <= found <= max(given) * (1 + tolerance):
            raise Unreadable(
                f"{file.file}: the inlet's {name} is {found:.6g}, not the case's {np.mean(given):.6g}; "
                "check the velocity's frame, the units and the gas"
            )
    if not abs(values["mass_imbalance"]) <= tolerance:
        raise Unreadable(f"{file.file}: not converged: the mass imbalance is {values['mass_imbalance']:+.2%}")
    return {name: value for name, value in values.items() if math.isfinite(value)}


def read_outputs(folder: Path, settings: External, vouched: bool) -> Result:
    """`vouched` waives `converged = true`. A failure is the solver's own word; a faulty file raises Unreadable."""
    conditions = Conditions.load(folder / CONDITIONS)
    reported = _reported(folder, settings)
    if reported.get(CONVERGED) == 0:
        return Result(failure=NOT_CONVERGED)
    if CONVERGED not in reported and not vouched:
        raise Unreadable(
            f"nothing shows that the run converged: write `converged = true` in {settings.results()[-1]}, "
            "or set solver.assume_converged"
        )
    values = _integrated(folder, settings.field, conditions, settings.tolerance) if settings.field else {}
    values |= reported
    return Result({name: values[name] for name in get_names(conditions.row) if name in values})
