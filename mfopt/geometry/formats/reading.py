"""Read a blade file of any format."""

from dataclasses import replace
from pathlib import Path

from mfopt.errors import MfoptError
from mfopt.geometry.formats import geomturbo, rowfile, table, turbogrid
from mfopt.geometry.formats.contents import UNSUPPORTED, Contents
from mfopt.geometry.formats.settings import Facts

UNREADABLE = (".stl", ".vtp", ".step", ".stp", ".igs", ".iges", ".bgd", ".bgi", ".xls", ".xlsx", ".ods")


def read_blade(
    path: Path, given: Facts, hub: Path | None = None, casing: Path | None = None, row: int | None = None
) -> Contents:
    """The row in `path`, by its suffix. The `given` facts and walls take the place of the file's."""
    walls = {name: table.read_wall(file) for name, file in (("hub", hub), ("casing", casing)) if file}
    suffix = path.suffix.lower()
    if suffix in UNREADABLE:
        raise MfoptError(f"{path}: {suffix} files are not supported; give .inf, .geomTurbo or a text table of sections")
    if suffix == ".geomturbo":
        found = geomturbo.read(path, given, row)
    elif row is not None:
        raise MfoptError(f"{path}: --row is for .geomTurbo files, which can hold several rows")
    elif suffix == ".inf":
        found = turbogrid.read(path, given, tuple(walls))
    else:
        found = table.read(path, tuple(walls))
    if found.has_other_blades and not given.main_blade:
        raise MfoptError(f"{path}: the row has more than one blade in each passage: {UNSUPPORTED}")
    facts = given.over(found.facts.over(rowfile.read(path, found)))
    return replace(found, hub=walls.get("hub", found.hub), casing=walls.get("casing", found.casing), facts=facts)
