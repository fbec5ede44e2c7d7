"""Lengths in millimetres and angles in radians."""

import math
from typing import TYPE_CHECKING

import numpy as np

from mfopt.errors import BadCase
from mfopt.geometry.settings import VARIABLE_UNITS
from mfopt.geometry.spanwise import Distribution, listed
from mfopt.study.plausibility.reference import compute_plane_heights

if TYPE_CHECKING:
    from mfopt.study.case import Case

MAX_HEIGHT, MAX_CHORD = 10.0, 15.0  # m
MIN_MATERIAL_DENSITY = 30.0  # kg/m3; above that of any metal in g/cm3
MIN_RADIANS = 0.2  # A smaller number is taken for a nearly axial angle in degrees.
MIN_LARGE_ANGLE = 15.0  # deg


def _get_magnitude(distribution: Distribution) -> float:
    return max(map(abs, listed(distribution)))


def check_lengths(case: "Case") -> None:
    """Refuse a length that exceeds the part that contains it, and a material's density in g/cm3."""
    if case.pump:
        for name, max_fraction in (("thickness", 0.25), ("clearance", 0.1)):
            if (length := getattr(case.pump, name)) > max_fraction * case.pump.D2:
                raise BadCase(("pump", name), f"is {length:g} m, and D2 is {case.pump.D2:g} m; lengths are in metres")
        return
    machine, blade = case.machine, case.machine.blade
    heights = compute_plane_heights(machine)
    if heights.min() > MAX_HEIGHT:
        raise BadCase(("machine", "casing"), f"is {heights.min():.4g} m from the hub; lengths are in metres")
    size = float(np.hypot(*np.ptp(machine.hub + machine.casing, axis=0)))
    chord, height = _get_magnitude(blade.chord), float(heights.max())
    # A channel has to hold only the meridional part of the chord, which is a tenth of it at 84 degrees of stagger.
    if chord > min(10 * size, MAX_CHORD):
        cause = f"is {chord:g} m, in a channel that measures {size:.4g} m; lengths are in metres"
        raise BadCase(("machine", "blade", "chord"), cause)
    limits = {
        **dict.fromkeys(("thickness", "leading_edge_radius", "trailing_edge_radius"), ("the chord", chord, 1.0)),
        **dict.fromkeys(("hub_gap", "tip_gap"), ("the channel's height", height, 0.5)),
        **dict.fromkeys(("hub_fillet", "tip_fillet"), ("the channel's height", height, 1.0)),
        "sweep": ("the channel's size", size, 1.0),
    }
    for name, (reference_name, reference, max_fraction) in limits.items():
        value = getattr(blade, name)
        if value and (length := _get_magnitude(getattr(value, "height", value))) > max_fraction * reference:
            cause = f"is {length:g} m, and {reference_name} is {reference:.4g} m; lengths are in metres"
            raise BadCase(("machine", "blade", name), cause)
    # A uniform lean only rotates the blade, so its variation is what counts.
    if (length := max(listed(blade.lean)) - min(listed(blade.lean))) > 3 * max(chord, height):
        cause = f"varies by {length:g} m, and the channel's height is {height:.4g} m; lengths are in metres"
        raise BadCase(("machine", "blade", "lean"), cause)
    if blade.density and blade.density < MIN_MATERIAL_DENSITY:
        raise BadCase(("machine", "blade", "density"), f"is {blade.density:g} kg/m3; 1 g/cm3 is 1000 kg/m3")


def _resembles_radians(angles: list[float]) -> bool:
    """Multiples of 0.5 are typical of degrees and not of radians."""
    return MIN_RADIANS < max(map(abs, angles)) < math.pi / 2 and any(angle % 0.5 for angle in angles)


def _make_radians_error(key: tuple[str, ...], angles: list[float]) -> BadCase:
    angle = max(angles, key=abs)
    return BadCase(key, f"{angle:g} appears to be in radians; angles are in degrees, here {math.degrees(angle):.3g}")


def check_angles(case: "Case") -> None:
    """Refuse angles that fit the row as radians and not as degrees."""
    if case.pump:  # Its angles have bounds of their own.
        return
    machine, blade = case.machine, case.machine.blade
    inlet_angles, exit_angles = listed(blade.inlet_angle), listed(blade.exit_angle)
    is_compressor_rotor = machine.rpm and machine.kind == "compressor"
    if not blade.residual:  # `import` computed the angles of a blade that has one.
        suspects = {"inlet_angle": inlet_angles} if is_compressor_rotor else {}
        suspects |= {"exit_angle": exit_angles} if machine.kind == "turbine" else {}
        if _resembles_radians(inlet_angles + exit_angles):
            name = "inlet_angle" if _get_magnitude(inlet_angles) > MIN_RADIANS else "exit_angle"
            raise _make_radians_error(("machine", "blade", name), listed(getattr(blade, name)))
        mean_angle = float(np.mean(inlet_angles) + np.mean(exit_angles)) / 2
        if blade.stagger is not None and abs(mean_angle) > MIN_LARGE_ANGLE:
            stagger = float(np.mean(listed(blade.stagger)))
            if abs(math.degrees(stagger) - mean_angle) < abs(stagger - mean_angle):
                suspects["stagger"] = listed(blade.stagger)
        for name, angles in suspects.items():
            if _resembles_radians(angles):
                raise _make_radians_error(("machine", "blade", name), angles)
    for name, point in case.operating_points.items():
        swirls, metal_angle = listed(point.inlet.swirl), float(np.mean(inlet_angles))
        swirl = math.degrees(float(np.mean(swirls)))
        if machine.rpm:  # The relative flow at a turbine's leading edge follows the rotation only behind a nozzle.
            fits_as_radians = machine.kind == "turbine" and swirl * machine.rpm > 0 and abs(swirl) > 45
            fits_as_radians &= metal_angle * math.copysign(1, machine.rpm) > -MIN_LARGE_ANGLE
        else:
            fits_as_radians = abs(metal_angle) > MIN_LARGE_ANGLE > abs(swirl - metal_angle)
        if fits_as_radians and _resembles_radians(swirls):
            raise _make_radians_error(("operating_points", name, "inlet", "swirl"), swirls)


def check_variable_ranges(case: "Case") -> None:
    """Refuse the range of a length that exceeds the blade or the impeller."""
    chord, height = _get_magnitude(case.machine.blade.chord), float(compute_plane_heights(case.machine).max())
    for name, variable in case.variables.items():
        if VARIABLE_UNITS[name] != "m":
            continue
        reference_name, reference = ("D2", case.pump.D2) if case.pump else ("the chord", chord)
        max_offset = 2 * max(reference, height) if name in ("chord", "lean", "sweep") else reference
        if (offset := max(map(abs, variable.range))) > max_offset:
            cause = f"reaches {offset:g} m, and {reference_name} is {reference:g} m; offsets are in metres, not mm or %"
            raise BadCase(("variables", name, "range"), cause)
