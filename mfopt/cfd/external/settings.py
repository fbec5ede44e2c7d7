"""The `solver` block of a fidelity that another program solves."""

import hashlib
import os
from dataclasses import dataclass, field
from pathlib import Path, PurePath
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PlainSerializer,
    PlainValidator,
    PrivateAttr,
    SerializationInfo,
    ValidationInfo,
    field_validator,
    model_validator,
)

from mfopt.files import atomically
from mfopt.flow.quantities import UNITS
from mfopt.settings import Settings

MOST_BYTES = 50_000_000
WRITTEN = (
    *("blade.stl", "blade.vtp", "curves", "grid.vts", "grid.xyz", "inlet.csv", "instructions.txt", "problem.txt"),
    *("command.json", "conditions.json", "field.npz", "grid.npz", "log.txt", "surface.npy"),
    *("code_digests.json", "restart.json", "pump.json"),
)
"""The names in a job folder that are mfopt's."""
USUAL_RESULTS = ("result.json", "result.csv", "result.txt")


def case_folder(info: ValidationInfo) -> Path:
    """What paths are relative to."""
    return Path((info.context or {}).get("folder", ".")).absolute()


@dataclass(frozen=True)
class InputFile:
    """A file as it was when the case was read, so that an edit during a study cannot mix into it."""

    path: Path = field(compare=False)
    content: bytes = field(repr=False)
    executable: bool

    @property
    def digest(self) -> str:
        """Identifies the content."""
        return hashlib.sha256(self.content).hexdigest()[:12]

    def write(self, path: Path, content: bytes | None = None) -> None:
        """Write a copy, or other content with the same permission."""
        path.parent.mkdir(parents=True, exist_ok=True)
        with atomically(path) as scratch:
            scratch.write_bytes(self.content if content is None else content)
            if self.executable:
                scratch.chmod(scratch.stat().st_mode | 0o100)


def _read_input(value: object, info: ValidationInfo) -> InputFile:
    if isinstance(value, InputFile):
        return value
    if not isinstance(value, str | Path):
        raise ValueError("should be the path of a file")
    path = case_folder(info) / Path(value).expanduser()
    if not path.is_file():
        raise ValueError(f"there is no file {path}")
    if path.stat().st_size > MOST_BYTES:
        raise ValueError(f"{path} is over {MOST_BYTES // 10**6} MB; let the solver read it where it lies")
    try:
        return InputFile(path, path.read_bytes(), os.access(path, os.X_OK))
    except OSError as error:
        raise ValueError(f"{path}: {error.strerror}") from None


def _dump_input(file: InputFile, info: SerializationInfo) -> str:
    """A writer that passes a dict as context["copies"] gets the files to put beside the case."""
    if (copies := (info.context or {}).get("copies")) is None:
        return str(file.path)
    place = f"solver_files/{file.digest}/{file.path.name}"
    copies[place] = file
    return place


def _inside_job(name: str) -> str:
    if PurePath(name).is_absolute() or ".." in PurePath(name).parts or name in WRITTEN or not PurePath(name).name:
        raise ValueError("should be a path inside the job's folder, and not one of mfopt's own files")
    return name


def _listed(value: object) -> object:
    return [value] if isinstance(value, str) else value


Argument = Annotated[str, Field(coerce_numbers_to_str=True, pattern=r"^[^\x00]*$")]
Input = Annotated[InputFile, PlainValidator(_read_input), PlainSerializer(_dump_input)]
Output = Annotated[str, AfterValidator(_inside_job)]
Patterns = Annotated[tuple[Annotated[str, Field(pattern=r"[^./]")], ...], BeforeValidator(_listed)]


class FieldFile(Settings):
    """A volume mesh with the flow as point or cell data, or a table of points."""

    file: Output
    """Its name in the job's folder."""
    pressure: str = "p"
    """The array of static pressure [Pa]."""
    density: str = "rho"
    """The array of density [kg/m3]."""
    temperature: str | None = None
    """The array of static temperature [K], in place of density."""
    velocity: Annotated[tuple[str, ...], BeforeValidator(_listed)] = ("V",)
    """The array of velocity vectors, or the arrays of its x, y and z components [m/s]."""
    frame: Literal["absolute", "relative"] = "absolute"
    """Of the velocity."""
    axis: Literal["x", "y", "z"] = "x"
    """The file's axis that points along the case's +x."""
    scale: float = Field(1.0, gt=0)
    """The file's unit of length [m]."""
    reference_pressure: float = Field(0.0, ge=0)
    """Added to a gauge pressure [Pa]."""

    @field_validator("velocity")
    @classmethod
    def _check_velocity(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        if len(names) not in (1, 3):
            raise ValueError("name one array of vectors, or three of components")
        return names


class External(Settings):
    """What another program is given, and what is read back."""

    templates: Annotated[tuple[Input, ...], BeforeValidator(_listed)] = ()
    """Text files to write into each job's folder, with their placeholders filled."""
    files: Annotated[tuple[Input, ...], BeforeValidator(_listed)] = ()
    """Files to copy there unchanged."""
    quantities: Output | None = None
    """The file of results; by default result.json, result.csv or result.txt."""
    names: dict[str, str] = {}  # noqa: RUF012
    """What that file calls a quantity, or `converged`, where it differs."""
    field: Annotated[FieldFile | None, BeforeValidator(lambda v: {"file": v} if isinstance(v, str) else v)] = None
    """The flow field to read back."""
    assume_converged: bool = False
    """Accept results that do not say `converged = true`."""
    tolerance: float = Field(0.01, gt=0, lt=1)
    """The largest mass imbalance, and miss of the operating point, as fractions."""

    @field_validator("names")
    @classmethod
    def _check_names(cls, names: dict[str, str]) -> dict[str, str]:
        if unknown := [name for name in names if name not in (*UNITS, "converged")]:
            raise ValueError(f"'{unknown[0]}' is not a quantity; write mfopt's name first, as in efficiency: eta_tt")
        return names

    @field_validator("templates")
    @classmethod
    def _check_text(cls, templates: tuple[InputFile, ...]) -> tuple[InputFile, ...]:
        if binary := [file.path for file in templates if b"\0" in file.content]:
            raise ValueError(f"{binary[0]} is binary or UTF-16; save it as UTF-8, or list it under `files`")
        return templates

    @model_validator(mode="after")
    def _check_clashes(self) -> Self:
        names = self.job_names()
        if twice := [name for name in names if names.count(name) > 1]:
            raise ValueError(f"two files in a job's folder would be named {twice[0]}")
        return self

    def results(self) -> tuple[str, ...]:
        """The names that the file of results may have."""
        return (self.quantities,) if self.quantities else USUAL_RESULTS

    def job_names(self) -> list[str]:
        """Of the files in a job's folder."""
        inputs = [file.path.name for file in self.templates + self.files]
        return [*WRITTEN, *inputs, *self.results(), *([self.field.file] if self.field else [])]

    def physics(self) -> dict[str, Any]:
        """The keys that change a result. Files count by their content, wherever they lie."""
        contents = {key: {file.path.name: file.digest for file in getattr(self, key)} for key in ("templates", "files")}
        return self.model_dump(mode="json", include={"kind", "names"}) | contents


class Command(External):
    """A program that mfopt starts."""

    kind: Literal["command"]
    """Names the solver."""
    command: tuple[Argument, ...] = Field(min_length=1)
    """The program and its arguments, run in the job's folder with no shell."""
    converged_text: str | None = Field(None, min_length=1)
    """How a line that the program prints begins when it has converged, in place of `converged = true`."""
    directory: Path = Path()
    """Where the files that `command` names are looked up; by default the case file's directory."""
    _located_words: frozenset[str] = PrivateAttr(frozenset())

    @model_validator(mode="before")
    @classmethod
    def _locate_directory(cls, block: Any, info: ValidationInfo) -> Any:
        """It is always set, so that a copy of the case elsewhere finds the same files."""
        if not isinstance(block, dict) or not isinstance(directory := block.get("directory", "."), str | Path):
            return block
        return block | {"directory": os.path.normpath(case_folder(info) / Path(directory).expanduser())}

    @field_validator("command", mode="before")
    @classmethod
    def _refuse_line(cls, command: object) -> object:
        if isinstance(command, str):
            raise ValueError("no shell splits it: give a list with one entry for each word, such as [mycfd, -n, 4]")
        return command

    def model_post_init(self, context: Any) -> None:
        job_names = {PurePath(name) for name in self.job_names()}
        relative = (word for word in self.command if not PurePath(word).is_absolute())
        self._located_words = frozenset(
            word
            for word in relative
            if PurePath(word) not in job_names and os.path.isfile(self.directory / word)  # noqa: PTH113
        )

    @property
    def located_words(self) -> frozenset[str]:
        """The words of `command` that named a file in `directory` when the case was read, and none of the job's own."""
        return self._located_words

    def physics(self) -> dict[str, Any]:
        paths = self.located_words | {word for word in self.command if PurePath(word).is_absolute()}
        return super().physics() | {
            "command": [PurePath(word).name if word in paths else word for word in self.command]
        }


class Manual(External):
    """The user runs each job elsewhere, and drops in its results."""

    kind: Literal["manual"]
    """Names the solver."""
    settle: float = Field(5.0, ge=0)
    """How long the files must stay unchanged before they are read [s]."""
