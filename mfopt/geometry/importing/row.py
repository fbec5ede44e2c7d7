"""From the contents of a blade file to a machine, with a note of all that had to be assumed."""

from dataclasses import dataclass, replace

import numpy as np
import torch

from mfopt.errors import MfoptError
from mfopt.geometry.blade import Blade
from mfopt.geometry.channel import Channel
from mfopt.geometry.formats.contents import Contents
from mfopt.geometry.formats.rowfile import ENDS
from mfopt.geometry.formats.settings import FASTEST_TIP, Facts
from mfopt.geometry.importing.curves import CASCADE_BLADES, Curves, curves_of
from mfopt.geometry.importing.fit import Fit, fit_machine
from mfopt.geometry.importing.loft import Loft, SeveralBlades, select_main_blade
from mfopt.geometry.importing.orientation import direction_of_rotation, kind_of, oriented
from mfopt.geometry.importing.walls import row_walls
from mfopt.geometry.spanwise import Array

LONGEST_CHORD = 3.0  # m, meridional; a longer one is a mistake of units
MOST_SHORTFALL, GAP_RANGE = 0.26, (0.0015, 0.04)  # of the span
NEAR_ZERO = np.radians(20)

Notes = dict[str, str]
"""Assumptions, by the dotted key of the case that each concerns."""


@dataclass(frozen=True)
class ImportedRow:
    """A fitted machine, and what the file left open."""

    fit: Fit
    tip_radius: float
    """The greatest radius of the blade [m]."""
    assumed: Notes


def _check_size(curves: Curves, rpm: float) -> None:
    chord = min(np.linalg.norm(np.ptp(loop[:, :2], axis=0)) for loop in curves.sections)
    if chord > LONGEST_CHORD:
        raise MfoptError(f"the blade would be {chord:.3g} m long; give the right --units")
    if (speed := abs(rpm) * np.pi / 30 * max(loop[:, 1].max() for loop in curves.sections)) > FASTEST_TIP:
        raise MfoptError(f"the tip would move at {speed:.0f} m/s; check --rpm and --units")


def _near_zero(curves: Curves, blades: int) -> tuple[Curves, int]:
    """The blade of the same row that stands nearest theta = 0, so that lean is small, and the pitches to it."""
    theta, pitch = np.mean([loop[:, 2].mean() for loop in curves.sections]), 2 * np.pi / blades
    pitches = round(theta / pitch) if abs(theta) > NEAR_ZERO else 0
    return replace(curves, sections=[loop - [0, 0, pitches * pitch] for loop in curves.sections]), pitches


def _ends(loft: Loft, facts: Facts, assumed: Notes) -> dict[str, object]:
    """Gaps and fillets. A blade that stops just short of one wall, evenly, and reaches the other, has a gap there."""
    shortfalls = {"hub": loft.loops[0, :, 1], "tip": 1 - loft.loops[-1, :, 1]}
    if max(each.mean() for each in shortfalls.values()) > MOST_SHORTFALL:
        covered = f"{shortfalls['hub'].mean():.0%} to {1 - shortfalls['tip'].mean():.0%}"
        raise MfoptError(f"the sections cover only {covered} of the span; check the hub, the casing and the units")
    ends = {name: getattr(facts, name) for name in ENDS}
    for (end, short), other, index in zip(shortfalls.items(), ("tip", "hub"), (0, -1), strict=True):
        key, flag = f"{end}_gap", f"--{end}-gap"
        even = GAP_RANGE[0] < short.mean() < GAP_RANGE[1] and short.min() > 0.6 * short.max()
        alone = shortfalls[other].mean() < 0.3 * short.mean()
        if key not in facts.model_fields_set and even and alone and (end == "tip" or not facts.rotates):
            heights = loft.channel.height(torch.tensor(loft.loops[index, :, 0])).numpy()
            ends[key] = float(f"{np.mean(short * heights):.3g}")
            assumed[f"machine.blade.{key}"] = f"a {end} gap of {ends[key]:g} m, where the sections stop short ({flag})"
        elif key not in facts.model_fields_set and end == "tip" and facts.rotates:
            assumed[f"machine.blade.{key}"] = f"no tip gap, so the casing over the blade turns with it ({flag})"
        if ends[key]:
            ends[f"{end}_fillet"] = 0.0
        elif short.mean() > GAP_RANGE[1]:
            wall = "hub" if end == "hub" else "casing"
            note = f"the blade runs straight on for the last {short.mean():.0%} of span to the {wall}"
            assumed[f"machine.{wall}"] = "; ".join(filter(None, [assumed.get(f"machine.{wall}"), note]))
    return ends


def _find_main_sections(curves: Curves) -> list[Array] | None:
    """Return the main blade's sections if the file holds other blades without labelling them."""
    channel = Channel(*row_walls(curves, keep_ends=False)[0])
    try:
        Loft(channel, curves.sections)
    except SeveralBlades:
        return select_main_blade(channel, curves.sections)
    return None


def import_row(contents: Contents, short_ducts: bool = False) -> ImportedRow:
    """Orient, trim and fit the row. With `short_ducts`, radial ducts are trimmed even where the file's are usable."""
    facts, assumed = contents.facts, Notes()
    curves = curves_of(contents)
    if not (blades := facts.blades or (facts.pitch and CASCADE_BLADES)):
        raise MfoptError("the file does not state the number of blades: give --blades")
    if facts.rpm is None and not (facts.tip_speed or facts.pitch):
        raise MfoptError("the file does not state the shaft speed: give --rpm or --tip-speed, or --rpm 0 for a stator")
    blades, rpm = int(blades), 0.0 if facts.tip_speed else facts.rpm or 0.0
    _check_size(curves, rpm)
    if contents.default_units and not facts.units:
        assumed["machine.casing"] = "the file states no units, and its size suggests metres (--units)"
    if facts.pitch:
        assumed["machine.blades"] = f"a linear cascade, as {blades} blades on a large radius"

    curves, turned = oriented(curves, facts)
    if not facts.as_exported:
        axis = (facts.axis or "x")[-1]
        if facts.axis not in (f"+{axis}", f"-{axis}"):
            towards, other = ("falling", "+") if turned else ("rising", "-")
            assumed["machine"] = (
                f"the flow runs towards {towards} axial positions in the file (else --axis {other}{axis})"
            )
        curves, pitches = _near_zero(curves, blades)
        if pitches:
            assumed["machine.blade"] = f"the file's blade is moved by {-pitches:+d} pitches, to stand near theta = 0"
    has_other_blades = contents.has_other_blades
    if facts.main_blade and (sections := _find_main_sections(curves)):
        curves, has_other_blades = replace(curves, sections=sections), True
    if has_other_blades:
        assumed["machine.blade.chord"] = (
            "the main blade alone; without the file's other blades it carries more load (--main-blade)"
        )
    (hub, casing), changes = row_walls(curves, facts.as_exported, facts.rotates, short_ducts)
    loft = Loft(Channel(hub, casing), curves.sections)
    ends = _ends(loft, facts, assumed)
    if changes:
        done = " and ".join(f"{change} at the {end}" for end, change in changes.items())
        assumed["machine.hub"] = "; ".join(filter(None, [f"the channel is {done}", assumed.get("machine.hub")]))

    row = {"kind": "compressor", "blades": blades, "rpm": rpm, "hub": hub, "casing": casing}
    fit = fit_machine(loft, curves.sections, row, ends)
    blade = Blade(fit.machine)
    tip_radius = float(blade.points({})[..., 1:].norm(dim=-1).max())
    if facts.tip_speed:
        rpm = float(f"{facts.tip_speed / tip_radius * 30 / np.pi:.5g}")
    kind = facts.kind or kind_of(blade, bool(rpm))
    if not facts.kind:
        assumed["machine.kind"] = f"a {kind}, by its blade angles and radii (--kind)"
    rpm = abs(rpm) * (facts.direction or direction_of_rotation(blade, kind)) + 0.0
    if rpm and not facts.direction:
        assumed["machine.rpm"] = f"it turns towards {'+' if rpm > 0 else '-'}theta, by its blade angles"
    machine = fit.machine.model_copy(update={"kind": kind, "rpm": rpm})
    return ImportedRow(replace(fit, machine=machine), tip_radius, assumed)
