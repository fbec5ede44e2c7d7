"""The one unit table. Products and quotients of its units are parsed, as in `kg/s`, `kg s^-1` or `m³/h`."""

import math
import re
import unicodedata
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache
from typing import TypeVar

import numpy as np

Values = TypeVar("Values", float, np.ndarray)


@dataclass(frozen=True)
class Unit:
    """A value in this unit is `(value + offset) * factor` in SI."""

    factor: Fraction
    dimension: tuple[int, ...]
    """The exponents of m, kg, s, K and rad."""
    offset: float = 0.0


_PI, _POUND, _FOOT, _GRAVITY = Fraction(math.pi), Fraction("0.45359237"), Fraction("0.3048"), Fraction("9.80665")
_GALLON = 231 * (_FOOT / 12) ** 3

# By kind: its dimension, and each unit's factor by its spellings. The first spelling is the one that messages show.
_TABLE: dict[str, tuple[tuple[int, ...], dict[str, Fraction | str | int]]] = {
    "fraction": (
        (0, 0, 0, 0, 0),
        {"- -- \N{EN DASH} \N{EM DASH} 1 fraction dimensionless": 1, "% percent pct": "0.01"},
    ),
    "length": (
        (1, 0, 0, 0, 0),
        {
            "m meter meters metre metres": 1,
            "cm centimeter centimeters centimetre centimetres": "0.01",
            "mm millimeter millimeters millimetre millimetres": "0.001",
            "um \N{GREEK SMALL LETTER MU}m micron microns micrometer micrometre": "1e-6",
            "in inch inches": _FOOT / 12,
            "ft foot feet": _FOOT,
        },
    ),
    "mass": ((0, 1, 0, 0, 0), {"kg": 1, "g": "0.001", "t tonne": 1000, "lbm lb lbs": _POUND}),
    "time": ((0, 0, 1, 0, 0), {"s sec second": 1, "ms": "0.001", "min minute": 60, "h hr hour": 3600}),
    "temperature": (
        (0, 0, 0, 1, 0),
        {
            "K degK °K kelvin": 1,
            "degC °C C celsius": 1,
            "degF °F F fahrenheit": "5/9",
            "degR °R R rankine": "5/9",
        },
    ),
    "angle": (
        (0, 0, 0, 0, 1),
        {"deg degree degrees °": _PI / 180, "rad radian radians": 1, "rev": 2 * _PI},
    ),
    "shaft speed": (
        (0, 0, -1, 0, 1),
        {"rpm r/min U/min tr/min 1/min min-1 min^-1": _PI / 30, "rad/s": 1, "rps": 2 * _PI},
    ),
    "volume": ((3, 0, 0, 0, 0), {"m3": 1, "l L liter litre": "0.001", "gal": _GALLON}),
    "volume flow": ((3, 0, -1, 0, 0), {"m3/s": 1, "m3/h": "1/3600", "gpm": _GALLON / 60, "cfm": _FOOT**3 / 60}),
    "mass flow": (
        (0, 1, -1, 0, 0),
        {"kg/s": 1, "g/s": "0.001", "kg/h": "1/3600", "t/h": "10/36", "lbm/s": _POUND},
    ),
    "force": ((1, 1, -2, 0, 0), {"N newton": 1, "kN": 1000, "lbf": _POUND * _GRAVITY}),
    "pressure": (
        (-1, 1, -2, 0, 0),
        {
            "Pa pascal pascals": 1,
            "hPa mbar": 100,
            "kPa": 1000,
            "MPa": 10**6,
            "GPa": 10**9,
            "bar bara": 10**5,
            "atm": 101325,
            "psi psia": _POUND * _GRAVITY / (_FOOT / 12) ** 2,
        },
    ),
    "viscosity": ((-1, 1, -1, 0, 0), {"Pa*s": 1, "cP centipoise": "0.001"}),
    "energy or torque": ((2, 1, -2, 0, 0), {"J joule Nm": 1, "kJ kNm": 1000, "MJ": 10**6, "Btu": 2326 * _POUND}),
    "specific work": ((2, 0, -2, 0, 0), {"J/kg": 1, "kJ/kg": 1000, "Btu/lbm": 2326}),
    "power": (
        (2, 1, -3, 0, 0),
        {"W watt watts": 1, "kW kilowatt": 1000, "MW megawatt": 10**6, "hp bhp": 550 * _FOOT * _POUND * _GRAVITY},
    ),
}
_OFFSETS = {"degC": 273.15, "degF": 459.67}
_UNITS = {
    spelling: Unit(Fraction(factor), dimension, _OFFSETS.get(spellings.split()[0], 0.0))
    for dimension, units in _TABLE.values()
    for spellings, factor in units.items()
    for spelling in spellings.split()
}
# A lower-case m is milli, so these never stand for MW, MJ and MPa.
_UNITS |= {f"m{name}": Unit(_UNITS[name].factor / 1000, _UNITS[name].dimension) for name in ("W", "J", "Pa")}
_CASE_SENSITIVE = ("mw", "mj", "mpa", "nm")
_FOLDED = {spelling.lower(): unit for spelling, unit in _UNITS.items() if spelling.lower() not in _CASE_SENSITIVE}
_FOLDED["mpa"] = _UNITS["MPa"]
_BRACKETED = re.compile(r"(.*?\S) ?(?:\[([^\[\]]*)\]|\(((?:[^()]|\([^()]*\))*)\)|\{([^{}]*)\})")
_FACTOR = re.compile(r"([^\W\d_]+|°[CFKR]?|1)(?:\^?([-+]?[1-4]))?")
_BRACKETS = ("[]", "()", "{}")
_MAX_LENGTH = 40


@lru_cache(4096)
def find_unit(text: str | None) -> Unit | None:
    """Return the unit that `text` spells, with or without brackets, or None. No text is a fraction's unit."""
    # NFKC turns ³ into 3. It would turn the ordinal indicator, often typed for a degree sign, into a letter.
    text = unicodedata.normalize("NFKC", (text or "").replace("\N{MASCULINE ORDINAL INDICATOR}", "°"))
    text = text.replace("\N{MINUS SIGN}", "-").strip()
    if text[:1] + text[-1:] in _BRACKETS:
        text = text[1:-1].strip()
    text = re.sub(r"(?i)^(deg|°)(?:rees?)?[ .]*([CFKR])$", r"\1\2", text) or "-"
    if len(text) > _MAX_LENGTH:
        return None
    return _look_up(text) or _parse_product(text)


def _look_up(spelling: str) -> Unit | None:
    return _UNITS.get(spelling) or _FOLDED.get(spelling.lower())


def _parse_product(text: str) -> Unit | None:
    """Parse a product of powers. Every factor after a slash divides, as in Fluent's J/kg-K."""
    factor, dimension = Fraction(1), np.zeros(5, int)
    for index, part in enumerate(re.split(r"/| per ", text.replace("**", "^"))):
        for term in re.split(r"[\s*.·⋅]+|-(?!\d)", part.strip(" ()")):
            if not (match := _FACTOR.fullmatch(term)) or not (unit := _look_up(match[1])):
                return None
            if match[1] == "1" and (index or term != part.strip()):
                return None
            exponent = int(match[2] or 1) * (-1 if index else 1)
            factor, dimension = factor * unit.factor**exponent, dimension + exponent * np.array(unit.dimension)
    return Unit(factor, tuple(dimension.tolist())) if dimension.any() else None


def is_unit_cell(cell: str) -> bool:
    """Return whether `cell` can stand in a row of units: a known unit, or any text in brackets."""
    return cell[:1] + cell[-1:] in _BRACKETS or find_unit(cell) is not None


def is_convertible(unit: str | None, target: str | None) -> bool:
    """Return whether `unit` and `target` are known and measure the same kind of quantity."""
    source_unit, target_unit = find_unit(unit), find_unit(target)
    return source_unit is not None and target_unit is not None and source_unit.dimension == target_unit.dimension


def is_same_unit(unit: str | None, other: str | None) -> bool:
    """Return whether `unit` and `other` are the same text, or spellings of one unit."""
    return unit == other or (find_unit(unit) is not None and find_unit(unit) == find_unit(other))


def list_units(target: str | None) -> list[str]:
    """Return the usual spellings of the units that convert to `target`, for messages."""
    names = (spellings.split()[0] for _, units in _TABLE.values() for spellings in units)
    return [name for name in names if is_convertible(name, target)]


def convert(value: Values, unit: str | None, target: str | None) -> Values:
    """Convert `value` from `unit` to `target`; None is a fraction's unit.

    A ValueError's message continues a sentence about `value`.
    """
    source_unit, target_unit = find_unit(unit), find_unit(target)
    if source_unit is None or target_unit is None or source_unit.dimension != target_unit.dimension:
        cause = f"the unit '{unit}', which does not convert to {target or 'a fraction'}"
        choices = f"; choose from {', '.join(names)}" if (names := list_units(target)) else ""
        raise ValueError(f"has {cause if source_unit else f'the unknown unit {unit!r}'}{choices}")
    if source_unit == target_unit:
        return value
    ratio = source_unit.factor / target_unit.factor
    # Dividing by an integer rounds once, where multiplying by its reciprocal rounds twice.
    multiplier, divisor = (1.0, float(ratio.denominator)) if ratio.numerator == 1 else (float(ratio), 1.0)
    return (value + source_unit.offset) * multiplier / divisor - target_unit.offset


@lru_cache(4096)
def split_label(label: str) -> tuple[str, str | None]:
    """Split `label` such as `head [m]`, `head (m)` or `efficiency %` into its name and unit, known or not."""
    if len(label) <= 200 and (match := _BRACKETED.fullmatch(label)):
        return match[1], next(group for group in match.groups()[1:] if group is not None).strip()
    if label.endswith("%") and (name := label[:-1].rstrip(" _,/").removesuffix(" in")):
        return name, "%"
    return label, None


def split_unit_suffix(label: str) -> list[tuple[str, str]]:
    """Return each split of `label` into a name and a known unit without brackets, the longest unit first.

    Examples are `power_kW`, `power / kW`, `power in kW` and `mass_flow_kg_s`.
    """
    splits = []
    for separator in re.finditer(r"(?<=[^\s_,/])(?:[ _]in[ _]|[\s_,/]+)", label[:200]):
        unit = label[separator.end() :].replace("_per_", "/").replace("_", "/")
        # `head_in` is at the inlet, and `head_1` is the first.
        if unit.lower() not in ("", "in", "1") and find_unit(unit):
            splits.append((label[: separator.start()], unit))
    return splits
