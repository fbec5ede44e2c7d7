"""NUMECA .geomTurbo: nested NI_BEGIN and NI_END blocks. The axis is always z."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

import numpy as np

from mfopt.errors import MfoptError
from mfopt.files import write_text
from mfopt.geometry.formats.contents import Contents, Points, find_main_blade
from mfopt.geometry.formats.settings import Facts
from mfopt.geometry.formats.text import Line, find_file_decimal_mark, is_numeric, number, read_lines, rows_text
from mfopt.geometry.settings import Machine
from mfopt.geometry.spanwise import Array
from mfopt.text import COMMENT, is_number

# For each cylindrical kind of curve, its columns in the order axial, radius, theta.
SYSTEMS = {"xyz": (0, 1, 2), "zr": (0, 1), "rz": (1, 0), "zrth": (0, 1, 2), "rthz": (2, 0, 1)}
PARTS = ("suction", "pressure", "hub", "shroud")
GAP_BLOCKS = {"hub_gap": ("nihubgap",), "tip_gap": ("nitipgap", "nishroudgap")}
DEEPEST = 30
MAX_UNITLESS_COORDINATE = 2.0  # A file that states no units is taken to be in metres up to this size.


@dataclass
class _Block:
    """Keywords are in lower case."""

    kind: str = ""
    title: str = ""
    entries: list[tuple[list[str], str]] = field(default_factory=list)
    """The words and the source of each line."""
    curves: list[tuple[str, Points]] = field(default_factory=list)
    """Each curve, after the last of `PARTS` that came before it."""
    blocks: list["_Block"] = field(default_factory=list)
    decimal_mark: str = "."

    def walk(self) -> Iterator["_Block"]:
        yield self
        for block in self.blocks:
            yield from block.walk()

    def find(self, *kinds: str) -> list["_Block"]:
        return [block for block in self.walk() if block.kind in kinds]

    def points(self, part: str | None = None) -> list[Points]:
        return [curve for block in self.walk() for after, curve in block.curves if part in (None, after)]

    def entry(self, key: str) -> tuple[str, str] | None:
        lines = (line for block in self.walk() for line in block.entries)
        return next(((" ".join(words[1:]), source) for words, source in lines if words[0] == key and words[1:]), None)

    def number(self, key: str) -> float | None:
        return number(*entry, self.decimal_mark) if (entry := self.entry(key)) else None

    @property
    def name(self) -> str:
        return (self.entry("name") or (self.title,))[0]


def _curve(system: str, start: Line, lines: Iterator[Line], decimal_mark: str) -> Points:
    counted = next(lines, start)
    count, columns = max(0, int(number(counted.text, counted.source, decimal_mark))), SYSTEMS[system]
    rows = [(line.cells(), line.source) for line in islice(lines, count)]
    for cells, source in rows:
        if len(cells) != len(columns) or not is_numeric(cells[0]):
            raise MfoptError(f"{source}: expected one of {count} points of {len(columns)} numbers")
    if len(rows) < max(count, 2):
        raise MfoptError(f"{counted.source}: the curve has only {len(rows)} points; is the file cut short?")
    values = np.array([[number(cells[column], source, decimal_mark) for column in columns] for cells, source in rows])
    return Points(np.pad(values, ((0, 0), (0, 3 - len(columns)))), start.source, system != "xyz")


def _parse(path: Path) -> _Block:
    content = [line for line in read_lines(path) if line.text and not line.text.startswith(COMMENT)]
    lines, decimal_mark = iter(content), find_file_decimal_mark(content)
    opened, part, after_curve = [_Block(decimal_mark=decimal_mark)], "", False
    for line in lines:
        key, *rest = words = line.text.lower().split()
        if after_curve and is_number(key):
            raise MfoptError(f"{line.source}: the curve has more points than its count says")
        if after_curve := key in SYSTEMS:
            opened[-1].curves.append((part, _curve(key, line, lines, decimal_mark)))
        elif key == "ni_begin":
            if len(opened) > DEEPEST:
                raise MfoptError(f"{line.source}: blocks are nested more than {DEEPEST} deep")
            block = _Block("".join(rest[:1]), " ".join(rest[1:]), decimal_mark=decimal_mark)
            opened[-1].blocks.append(block)
            opened, part = [*opened, block], ""
        elif key == "ni_end":
            opened, part = opened[:-1] or opened, ""  # the last NI_END has no NI_BEGIN
        elif key in PARTS:
            part = key
        else:
            opened[-1].entries.append((words, line.source))
    return opened[0]


def _wall(root: _Block, wall: str) -> list[Points]:
    """The basic curves that the channel curve runs along, or else those that are named after it."""
    basic = {block.name: block.points() for block in root.find("basic_curve")}
    lines = [
        words
        for block in root.find("channel_curve")
        if wall == (block.title or block.name)
        for words, _ in block.entries
    ]
    names = [" ".join(words[2:-1]) for words in lines if words[:2] == ["vertex", "curve_p"]]
    names = names or [name for name in basic if wall in name]
    return [piece for name in dict.fromkeys(names) for piece in basic.get(name, [])] or root.points(wall)


def _choose(path: Path, rows: list[_Block], row: int | None) -> _Block:
    if (row is None and len(rows) > 1) or not 1 <= (row or 1) <= len(rows) or row == 0:
        listed = ", ".join(f"{index} ({each.name})" for index, each in enumerate(rows, 1))
        raise MfoptError(f"{path}: choose a row with --row: {listed}")
    return rows[(row or 1) - 1]


def _count_blades(path: Path, row: _Block) -> float | None:
    count = row.number("periodicity") or row.number("number_of_blades")
    if count and count % 1:
        raise MfoptError(
            f"{path}: the periodicity is {count:g}, which is a linear cascade's pitch and no number of blades; "
            "give --blades to import the sections as an annular row, or one section as a table with --pitch"
        )
    return count


def _facts(path: Path, root: _Block, row: _Block, blade: _Block, given: Facts, default_units: float | None) -> Facts:
    unit, source = _Block(entries=root.entries).entry("units") or row.entry("units") or (None, "")
    stated = root.number("units-factor") or (
        number(unit, source, root.decimal_mark) if unit and is_number(unit) else unit
    )
    # A speed of 0 is also what a file holds when none was entered, so it does not make a stator.
    values: dict[str, object] = {
        "units": given.units or stated,
        "axis": "z",
        "rpm": row.number("rotation_speed") or None,
    }
    values["blades"] = given.blades or _count_blades(path, row)
    scale = Facts.checked(values, path).units or default_units
    for name, kinds in GAP_BLOCKS.items():
        blocks = blade.find(*kinds) or [block for block in row.blocks if block.kind in kinds]
        widths = [block.number(f"width_at_{edge}_edge") for block in blocks for edge in ("leading", "trailing")]
        if scale and (known := [width for width in widths if width is not None]):
            values[name] = scale * sum(known) / len(known)
    return Facts.checked(given.drop_overruled(values), path)


def _join_sides(path: Path, blade: _Block) -> list[Points]:
    suction, pressure = blade.points("suction"), blade.points("pressure")
    if not suction or len(suction) != len(pressure):
        raise MfoptError(f"{path}: there are {len(suction)} suction and {len(pressure)} pressure sections")
    if any(one.cylindrical != other.cylindrical for one, other in zip(suction, pressure, strict=True)):
        raise MfoptError(f"{path}: the two sides of a section are in different coordinate systems")
    return [one.then(other) for one, other in zip(suction, pressure, strict=True)]


def read(path: Path, given: Facts, row: int | None = None) -> Contents:
    """Row number `row`, from 1, where there are several. The `given` facts overrule the file's."""
    root = _parse(path)
    chosen = _choose(path, root.find("nirow") or [root], row)
    if (root.entry("cascade") or ("no",))[0] == "yes":
        raise MfoptError(f"{path}: geomTurbo cascades are not supported; give one section as a table, with --pitch")
    blocks = chosen.find("niblade")
    blocks = blocks if len(blocks) > 1 else [chosen]
    blades = [_join_sides(path, block) for block in blocks]
    sections = blades[index := find_main_blade(blades)]
    size = max(np.abs(each.values[:, : 2 if each.cylindrical else 3]).max() for each in sections)
    default_units = 1.0 if size <= MAX_UNITLESS_COORDINATE else None
    facts = _facts(path, root, chosen, blocks[index], given, default_units)
    return Contents(sections, _wall(root, "hub"), _wall(root, "shroud"), facts, len(blades) > 1, default_units)


def _block(title: str, *parts: str) -> str:
    return "\n".join([f"NI_BEGIN {title}", *parts, f"NI_END {title}"])


def _counted(system: str, points: Array) -> str:
    return f"{system}\n{len(points)}\n{rows_text(points).rstrip()}"


def write(path: Path, points: Array, walls: tuple[Array, Array], machine: Machine) -> list[Path]:
    """(sections, loop_points, 3) points of `machine`, turned so that its axis is z."""
    channel = [
        _block("basic_curve", f"NAME {name}_curve", _block("zrcurve", _counted("ZR", wall)))
        for name, wall in zip(("hub", "shroud"), walls, strict=True)
    ]
    channel += [
        _block(f"channel_curve {name}", f"NAME {name}", *(f"VERTEX CURVE_P {name}_curve {end}" for end in (0, 1)))
        for name in ("hub", "shroud")
    ]
    half = points.shape[1] // 2
    closed = np.concatenate([points, points[:, :1]], axis=1)[..., [1, 2, 0]]
    sides = [closed[:, : half + 1], closed[:, : half - 1 : -1]]
    if np.mean(np.subtract(*(np.linalg.norm(np.diff(side, axis=1), axis=2).sum(1) for side in sides))) < 0:
        sides.reverse()  # the suction side is the longer
    geometry = ["TYPE GEOMTURBO", "GEOMETRY_MODIFIED 0", "GEOMETRY TURBO VERSION 5"]
    geometry += [f"blade_expansion_factor_{wall} 0.1" for wall in ("hub", "shroud")]
    geometry += ["units 1", f"number_of_blades {machine.blades}"]
    for name, side in zip(("suction", "pressure"), sides, strict=True):
        geometry += [name, "SECTIONAL", str(len(side))]
        geometry += [f"# section {index}\n{_counted('XYZ', curve)}" for index, curve in enumerate(side, 1)]
    gaps = [
        _block(title, *(f"WIDTH_AT_{edge}_EDGE {gap.height:.12g}" for edge in ("LEADING", "TRAILING")))
        for title, gap in (("NIHubGap", machine.blade.hub_gap), ("NITipGap", machine.blade.tip_gap))
        if gap and not gap.start
    ]
    blade = _block("NIBlade", "NAME Main Blade", *gaps, _block("NIBladeGeometry", *geometry))
    row = ["NAME row 1", "TYPE normal", f"PERIODICITY {machine.blades}", f"ROTATION_SPEED {machine.rpm:.12g}", blade]
    top = ["GEOMETRY TURBO", "VERSION 5.5", "UNITS Meters", "UNITS-FACTOR 1"]
    write_text(path, "\n".join([*top, _block("CHANNEL", *channel), _block("nirow", *row), "NI_END GEOMTURBO", ""]))
    return [path]
