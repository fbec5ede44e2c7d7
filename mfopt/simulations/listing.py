"""Find the simulations in studies and in users' folders. No field is read here."""

import logging
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

from mfopt.cfd.conditions import Conditions
from mfopt.cfd.result import CONDITIONS, FIELD, SURFACE
from mfopt.errors import MfoptError
from mfopt.simulations.settings import Label, Labels, Reading
from mfopt.simulations.setup import Operation, Setup, look_up
from mfopt.store.store import CODE_VERSIONS, DATABASE_NAME, Store
from mfopt.study.case import load_case
from mfopt.study.casefile import place_of, read_settings
from mfopt.study.folder import COPY, SECOND_COPY

logger = logging.getLogger(__name__)

LABELS = "simulations.yaml"
# An index of time steps or blocks precedes the files that it lists.
_FIELD_TYPES = (
    *("pvd", "vtm.series", "vtu.series", "vts.series", "vtk.series", "vtm", "cgns", "pvtu", "vtu", "vts", "vtkhdf"),
    *("xyz", "x", "p3d", "vtk", "foam", "case", "exo", "e", "xdmf", "xmf", "csv", "dat"),
)
_SURFACE_TYPES = ("stl", "ply", "obj", "vtp")
FIELD_PATTERNS = (f"*/{FIELD}", *(f"{where}.{kind}" for kind in _FIELD_TYPES for where in ("*", "*/*")))
SURFACE_PATTERNS = (f"*/{SURFACE}", *(f"{where}.{kind}" for kind in _SURFACE_TYPES for where in ("*", "*/*")))


@dataclass(frozen=True)
class Entry:
    """One simulation's files."""

    name: str
    surface: Path
    field: Path
    operation: Operation
    is_run: bool = False
    """Whether `name` is the key of a study's run, which identifies it anywhere."""
    quantities: Mapping[str, float] | None = None
    """Those that a study stored for the run."""
    code_id: str | None = None
    """The version of its solver's code, if the study recorded one."""


def study_setup(folder: Path) -> Setup | None:
    """That of the case that a study ran, if the folder is a study's."""
    if not (folder / DATABASE_NAME).is_file():
        return None
    path = next((folder / name for name in (SECOND_COPY, COPY) if (folder / name).is_file()), None)
    return Setup.of(load_case(path)) if path else None


def _study_entries(folder: Path, setup: Setup | None) -> Iterator[Entry]:
    if setup is None:
        raise MfoptError(f"{folder} holds runs but no {COPY}; give --case, or the folder {folder / 'jobs'}")
    own = study_setup(folder) or setup
    setup.require_same_channel(own, folder)
    known = {each.identity: level for level, each in enumerate(setup.fidelities.values())}
    levels = {name: known[each.identity] for name, each in own.fidelities.items() if each.identity in known}
    with closing(Store.read(folder)) as store:
        runs, code_versions = store.runs(), store.get(CODE_VERSIONS, {})
    # A study keeps the runs of one version only.
    code_ids = {name: each["id"] for name, versions in code_versions.items() for each in versions if each["has_result"]}
    for run in runs:
        job = folder / "jobs" / run.key
        if run.state == "done" and run.point in own.points and (job / FIELD).is_file():
            if run.fidelity not in levels:
                raise MfoptError(
                    f"{folder}: its fidelity '{run.fidelity}' has another grid or solver than any of the case's; "
                    "give a --case that has the fidelities of all the studies"
                )
            # The blade count may be a variable of the study.
            conditions = replace(own.points[run.point], row=Conditions.load(job / CONDITIONS).row)
            operation = Operation.at(conditions, levels[run.fidelity])
            code_id = code_ids.get(run.fidelity)
            yield Entry(run.key, job / SURFACE, job / FIELD, operation, True, run.quantities, code_id)


def _matches(folder: Path, given: str | None, usual: Sequence[str], option: str) -> dict[str, Path]:
    """The files of the first pattern that has any, by the text that its first * stands for."""
    if given and ("*" not in given or "**" in given or Path(given).is_absolute()):
        raise MfoptError(f"{option} {given}: give a pattern inside the folder, with a single * for the name")
    for pattern in [given] if given else usual:
        expression = re.escape(Path(pattern).as_posix()).replace(r"\*", "([^/]*?)")
        found: dict[str, Path] = {}
        for path in sorted(folder.glob(pattern)):
            match = re.fullmatch(expression, path.relative_to(folder).as_posix())
            if match and path.is_file() and not path.name.startswith(".") and found.setdefault(match[1], path) != path:
                raise MfoptError(f"{found[match[1]]} and {path} are both of one simulation; choose with {option}")
        if found:
            return found
    raise MfoptError(f"{folder} holds no {given or option[2:]}; give a pattern such as {option} 'run_*/name.vtk'")


def _folder_entries(folder: Path, setup: Setup | None, reading: Reading) -> Iterator[Entry]:
    fields = _matches(folder, reading.fields, FIELD_PATTERNS, "--fields")
    surfaces = _matches(folder, reading.surfaces, SURFACE_PATTERNS, "--surfaces")
    names = [name for name in fields if name in surfaces]
    if not names:
        raise MfoptError(
            f"{folder}: no field has the name of a surface ({next(iter(fields))} and {next(iter(surfaces))}, say); "
            "give --fields and --surfaces as patterns in which * stands for the same text"
        )
    for name in sorted(fields.keys() ^ surfaces.keys()):
        logger.warning("%s: %s is left out, as it has no %s", folder, name, "surface" if name in fields else "field")
    path = folder / LABELS
    labels = read_settings(Labels, path).simulations if path.is_file() else dict.fromkeys(names, Label())
    for name in names:
        if name not in labels:
            raise MfoptError(f"{path}: simulations: '{name}' is missing; a name made of digits needs quotes")
        try:
            operation = look_up(labels[name], setup)
            if operation.numbers.keys() != look_up(labels[names[0]], setup).numbers.keys():
                raise MfoptError(f"its conditions must have the same names as those of {names[0]}")
        except MfoptError as error:
            raise MfoptError(f"{place_of(path, ('simulations', name))}: simulations.{name}: {error}") from None
        yield Entry(name, surfaces[name], fields[name], operation)


def list_simulations(sources: Sequence[Path], setup: Setup | None, reading: Reading) -> list[Entry]:
    """Each source is a study, or a folder of surfaces and fields. A run that several hold is listed once."""
    entries: dict[object, Entry] = {}
    for source in sources:
        if not source.is_dir():
            raise MfoptError(f"{source} is not a folder")
        is_study = (source / DATABASE_NAME).is_file()
        found = list(_study_entries(source, setup) if is_study else _folder_entries(source, setup, reading))
        if not found:
            raise MfoptError(f"{source} has no finished run with a flow field")
        entries |= {each.name if each.is_run else each.field.resolve(): each for each in found}
    code_entries: dict[int, Entry] = {}
    for entry in entries.values():
        if entry.code_id and (first := code_entries.setdefault(entry.operation.level, entry)).code_id != entry.code_id:
            raise MfoptError(
                f"{first.field} and {entry.field} are of one fidelity, but its solver's code differs between them; "
                "give only studies that ran the same code"
            )
    return list(entries.values())
