"""From a blade file to a case that solves."""

import io
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq

from mfopt.errors import MfoptError
from mfopt.files import write_text
from mfopt.flow.settings import CONTROLS, Inlet
from mfopt.geometry.blade import Blade
from mfopt.geometry.flow_path import is_axial
from mfopt.geometry.formats.contents import Contents
from mfopt.geometry.formats.reading import read_blade
from mfopt.geometry.formats.settings import Facts, explained
from mfopt.geometry.importing.fit import Fit
from mfopt.geometry.importing.row import ImportedRow, Notes, import_row
from mfopt.geometry.settings import Machine
from mfopt.geometry.validity import fault
from mfopt.study.case import Case
from mfopt.study.casefile import Misplaced
from mfopt.study.imported_point import FLUID_KEYS, POINT, GivenFlow, build_aims, build_flow_blocks
from mfopt.study.solving import checked_blade
from mfopt.study.trial_points import Adjustment, Trials, find_convergent_point
from mfopt.study.triangles import measure_area_ratio
from mfopt.threads import one_thread

PROMISED_ERROR, USELESS_ERROR = 0.003, 0.03  # of chord
FLAG_KEYS = (*FLUID_KEYS, *CONTROLS, *Inlet.model_fields, "rpm", "blades", "tip_gap", "hub_gap")
"""The keys of a case that a flag of the same name sets."""
# Thickness is left alone, so that no design can win by thinning the blade.
VARIABLES = {
    "inlet_angle": {"range": 2, "points": 3},
    "exit_angle": {"range": 2, "points": 3},
    "stagger": {"range": 1, "points": 2},
}


@dataclass(frozen=True)
class Imported:
    """A case that was written."""

    case: Case
    fit: Fit
    tip_radius: float
    """The greatest radius of the blade [m]."""
    assumed: Notes
    converged: bool | None = None
    """Whether the embedded solver converges at the operating point, on both grids; None if it was not run."""
    advice: str | None = None
    """If it does not: its reason, and what to change."""


def _machine_block(machine: Machine, assumed: Notes) -> dict[str, Any]:
    block = machine.model_dump(mode="json", exclude_defaults=True)
    blade = block["blade"]
    residual = {"residual": blade.pop("residual")} if "residual" in blade else {}
    for name in ("hub_gap", "tip_gap"):
        if name in blade and "start" not in blade[name]:
            blade[name] = blade[name]["height"]
        elif f"machine.blade.{name}" in assumed:
            blade[name] = 0
    return block | {"blade": blade | residual}


def _styled(value: Any, key: str, comments: Mapping[str, str]) -> Any:
    """Lists and short blocks on one line each, and a comment above each key that has one."""
    if isinstance(value, list):
        sequence = CommentedSeq(_styled(item, "", {}) for item in value)
        if ".residual." not in key:
            sequence.fa.set_flow_style()
        return sequence
    if not isinstance(value, dict):
        return int(value) if isinstance(value, float) and value.is_integer() else value
    paths = {name: f"{key}.{name}".lstrip(".") for name in value}
    block = CommentedMap({name: _styled(value[name], path, comments) for name, path in paths.items()})
    if key.startswith(("variables.", "constraints.", "objective")):
        block.fa.set_flow_style()
    for name, path in paths.items():
        if path in comments:
            block.yaml_set_comment_before_after_key(name, before=comments[path], indent=2 * path.count("."))
    return block


def _yaml(document: dict[str, Any], source: Path, fit: Fit, assumed: Notes, advice: str | None) -> str:
    comments = {key: f"assumed: {note}" for key, note in assumed.items()}
    if advice:
        comments[POINT] = f"warning: {advice}"
    name = "".join(filter(str.isprintable, source.name))
    comments["name"] = (
        f"Imported from {name}, to within {fit.error:.2%} of chord. Metres and degrees; lists run from hub to casing."
    )
    comments["machine.blade.residual"] = (
        f"What the parameters miss of the file's surface: up to {fit.parametric_error:.2%} of chord."
    )
    yaml, text = YAML(), io.StringIO()
    yaml.width = 10_000
    yaml.dump(_styled(document, "", comments), text)
    return re.sub(r"(?m)^([^#].*\n)(?=[#\w])", r"\1\n", text.getvalue())  # an empty line between blocks


def _fit_row(contents: Contents, short_ducts: bool) -> ImportedRow:
    row = import_row(contents, short_ducts)
    if not row.fit.error < USELESS_ERROR:
        raise MfoptError(
            f"the fit misses the sections by {row.fit.error:.0%} of chord; check the axis and the point order"
        )
    if reason := fault(Blade(row.fit.machine), {}):
        raise MfoptError(f"{reason}; are the points noisy, or out of order?")
    return row


def _build_document(
    name: str, row: ImportedRow, flow: GivenFlow, adjustment: Adjustment
) -> tuple[dict[str, Any], Notes]:
    """Return the case's keys, and what they assume."""
    assumed, machine = dict(row.assumed), row.fit.machine
    flow_blocks = build_flow_blocks(row, flow, adjustment, assumed)
    document = {
        "name": re.sub(r"[^\w .+-]", "_", name).lstrip(" .+-")[:100] or "blade",
        **flow_blocks,
        "variables": VARIABLES,
        **build_aims(machine, flow_blocks),
        "budget": 30,
        "machine": _machine_block(machine, assumed),
    }
    return document, assumed


def _compose_advice(case: Case, flow: GivenFlow, trials: Trials) -> str:
    tried = (
        f"at any of {trials.count} operating points; at this one" if trials.count > 1 else "at this operating point:"
    )
    advice = f"the embedded solver does not converge {tried} {trials.failure}. "
    if "choke" in str(trials.failure):
        return advice + "Lower --mass-flow or --throttle, or raise --back-pressure."
    if flow.held:
        return advice + "Check the flow, --swirl and --rpm, or leave the flow out for import to choose one."
    advice += "Give the design point with --swirl and --mass-flow, and check --blades and --kind."
    if case.machine.kind == "compressor" and (area_ratio := measure_area_ratio(Blade(case.machine))) > 1:
        advice += (
            f" The passage widens to {area_ratio:.1f} times its throat area; if it stalls at the design point too,"
            " reduce that diffusion with machine.blade.exit_angle or a narrowing channel, or use another solver."
        )
    return advice


@one_thread()
def import_case(
    source: Path,
    out: Path,
    facts: Facts | None = None,
    flow: Mapping[str, float | None] | None = None,
    *,
    hub: Path | None = None,
    casing: Path | None = None,
    row: int | None = None,
    overwrite: bool = False,
    verify: bool = True,
) -> Imported:
    """Write the case `out` for the blade in `source`.

    `flow` may hold keys of an `Inlet`, of a `Fluid` or a `Liquid`, and one of `CONTROLS`. With `verify`, the case is
    solved, and what was assumed is adjusted until it converges.
    """
    if out.is_dir() or (out.exists() and not overwrite):
        raise MfoptError(
            f"{out} exists; choose another --out" + ("" if out.is_dir() else ", or replace it with --force")
        )
    if out.exists() and any(file and file.exists() and out.samefile(file) for file in (source, hub, casing)):
        raise MfoptError(f"{out} is one of the files to import; choose another --out")
    given_flow = GivenFlow.parse(flow or {})
    contents = read_blade(source, facts or Facts(), hub, casing, row)

    @cache
    def fit_row(short_ducts: bool) -> ImportedRow:
        if short_ducts and (contents.facts.as_exported or is_axial(fit_row(False).fit.machine)):
            return fit_row(False)
        return _fit_row(contents, short_ducts)

    def build_case(adjustment: Adjustment) -> Case:
        document, _ = _build_document(out.stem, fit_row(adjustment.short_ducts), given_flow, adjustment)
        checked_blade(case := Case.model_validate(document))
        return case

    try:
        trials = find_convergent_point(build_case) if verify else None
        adjustment = trials.adjustment if trials else Adjustment()
        found, case = fit_row(adjustment.short_ducts), build_case(adjustment)
        document, assumed = _build_document(out.stem, found, given_flow, adjustment)
    except ValidationError as error:
        if isinstance(cause := error.errors()[0].get("ctx", {}).get("error"), Misplaced):
            key = str(cause.key[-1])
            name = f"--{key.replace('_', '-')}" if key in FLAG_KEYS else ".".join(map(str, cause.key))
            raise MfoptError(f"{source}: {name}: {cause}") from None
        raise explained(error, source) from None
    except MfoptError as error:
        raise MfoptError(f"{source}: {error}") from None
    advice = _compose_advice(case, given_flow, trials) if trials and trials.failure else None
    out.parent.mkdir(parents=True, exist_ok=True)
    write_text(out, _yaml(document, source, found.fit, assumed, advice))
    return Imported(case, found.fit, found.tip_radius, assumed, None if trials is None else not advice, advice)
