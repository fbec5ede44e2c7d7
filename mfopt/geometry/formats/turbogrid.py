"""TurboGrid and BladeGen: an .inf file that names a hub, a shroud and a profile curve file."""

import re
from dataclasses import replace
from pathlib import Path, PureWindowsPath

import numpy as np

from mfopt.errors import MfoptError
from mfopt.files import write_text
from mfopt.geometry.formats import table
from mfopt.geometry.formats.contents import Contents
from mfopt.geometry.formats.settings import Facts
from mfopt.geometry.formats.text import Line, number, read_lines, rows_text
from mfopt.geometry.spanwise import Array
from mfopt.text import COMMENT

DEEPEST = 4  # folders below the .inf


def _locate(named: Line, folder: Path) -> Path:
    """The file in or below `folder` whose path ends most like the named one, which may be from another machine."""
    tail = [part.lower() for part in reversed(PureWindowsPath(named.text).parts)]
    if (direct := folder / named.text.replace("\\", "/")).is_file() and not Path(named.text).is_absolute():
        return direct

    def rank(file: Path) -> tuple[int, int]:
        parts = [part.lower() for part in reversed(file.relative_to(folder).parts)]
        same = [one == other for one, other in zip(parts, tail, strict=False)]
        shared = [*same, False].index(False)
        return len(parts) - shared, -shared

    candidates = (file for depth in range(DEEPEST + 1) for file in folder.glob("*/" * depth + "*"))
    found = sorted((file for file in candidates if [file.name.lower()] == tail[:1] and file.is_file()), key=rank)
    if len(found) > 1 and rank(found[0]) == rank(found[1]):
        raise MfoptError(f"{named.source}: {named.text} could be {found[0]} or {found[1]}; correct the path")
    if not found and not direct.is_file():
        raise MfoptError(f"{named.source}: {named.text} is not beside or below the .inf file")
    return found[0] if found else direct


def read(path: Path, given: Facts, skip: tuple[str, ...] = ()) -> Contents:
    """An .inf file and its curves, but for the walls to `skip` and the entries that the `given` facts overrule."""
    entries: dict[str, list[Line]] = {}
    for line in read_lines(path):
        key, colon, value = line.text.partition(":")
        if colon and not line.text.startswith(COMMENT) and (value := re.split(r"\s[!#]", value)[0].strip(" \t\"'")):
            entries.setdefault(" ".join(key.lower().split()), []).append(Line(value, line.source))

    def word(key: str) -> str | None:
        if len({line.text.lower() for line in entries.get(key, [])}) > 1:
            raise MfoptError(f"{entries[key][-1].source}: '{key}' is given twice")
        return entries[key][0].text if key in entries else None

    def count(key: str) -> float | None:
        return number(text, entries[key][0].source, ".") if (text := word(key)) else None

    def files(key: str) -> list[Path]:
        return list(dict.fromkeys(_locate(named, path.parent) for named in entries.get(f"{key} data file", [])))

    if not (profiles := files("profile")):
        raise MfoptError(f"{path}: there is no line 'Profile Data File:'")
    if "left" in (word("coordinate system orientation") or "").lower():
        raise MfoptError(f"{path}: left-handed coordinates are not supported; export the blade in right-handed ones")
    units = word("geometry units")
    facts = {"units": None if (units or "").lower() == "unknown" else units, "axis": word("axis of rotation")}
    hub, casing = (
        [] if wall in skip else [piece for file in files(key) for piece in table.read_wall(file)]
        for wall, key in (("hub", "hub"), ("casing", "shroud"))
    )
    blades = None if given.blades else count("number of blade sets")
    contents = table.read_main_blade(profiles)
    return replace(
        contents,
        hub=hub,
        casing=casing,
        facts=Facts.checked(given.drop_overruled({**facts, "blades": blades}), path),
        has_other_blades=contents.has_other_blades or (count("number of blades per set") or 1) > 1,
    )


def write(path: Path, points: Array, walls: tuple[Array, Array], blades: int) -> list[Path]:
    """An .inf file for (sections, loop_points, 3) points, with its curves beside it."""
    hub, shroud, profile = (path.with_name(f"{name}.curve") for name in ("hub", "shroud", "profile"))
    for file, wall in zip((hub, shroud), walls, strict=True):
        write_text(file, rows_text(np.pad(wall, ((0, 0), (0, 1)))))
    closed = (rows_text([*loop, loop[0]]) for loop in points)
    write_text(profile, "".join(f"# Profile {index}\n{rows}" for index, rows in enumerate(closed, 1)))
    entries = {
        "Axis of Rotation": "X",
        "Number of Blade Sets": blades,
        "Number of Blades Per Set": 1,
        "Geometry Units": "M",
        "Coordinate System Orientation": "Righthanded",
        # Each profile is one closed curve, with no corner points of a cut-off edge.
        "Blade 0 LE": "EllipseEnd",
        "Blade 0 TE": "EllipseEnd",
        "Hub Data File": hub.name,
        "Shroud Data File": shroud.name,
        "Profile Data File": profile.name,
    }
    lines = ["!======  CFX-BladeGen Export  ========", *(f"{key}: {value}" for key, value in entries.items())]
    write_text(path, "\n".join(lines) + "\n")
    return [path, hub, shroud, profile]
