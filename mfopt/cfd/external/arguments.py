"""The files that a command names: which stay where they are, which each job gets a copy of, and their digests."""

import os
import re
import shutil
import sys
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path, PurePath

from mfopt.cfd.external.settings import Command
from mfopt.cfd.source_files import (
    SourceFile,
    find_imported_files,
    find_module_files,
    is_library_file,
    read_source_file,
)

_SCRIPT_SUFFIX = r"\.(?:py|sh|bash|csh|tcsh|ksh|zsh|pl|rb|tcl|lua|jl|m|R|jar|awk)"
_INTERPRETER = re.compile(r"<<python>>|(ba|da|c|tc|k|z)?sh|python[\d.]*|perl|ruby|tclsh|lua|julia|octave|Rscript")
_LAUNCHER = re.compile(
    r"mpi(run|exec)(\..*)?|[saj]s?p?run|ibrun|env|time|timeout|nice|nohup|stdbuf|taskset|numactl|flock|xvfb-run|ssh|java"
    r"|docker|podman|singularity|apptainer|conda|mamba|micromamba|uv"
)
_ABSOLUTE_PATH = re.compile(r"""(?:^|(?<=[\s="'@,;:]))/[^\s"',;:|&<>()]+""")
_SCRIPT_NAME = re.compile(rf"[\w./+-]+{_SCRIPT_SUFFIX}\b")
_MAX_SCRIPT_BYTES = 1_000_000


def _is_system_program(word: str) -> bool:
    """An update of an interpreter or a launcher is no change of the solver."""
    return bool(_INTERPRETER.fullmatch(PurePath(word).name) or _LAUNCHER.fullmatch(PurePath(word).name))


def _is_code(path: Path) -> bool:
    """The permission to execute is no evidence, since some file systems give it to every file."""
    if re.fullmatch(_SCRIPT_SUFFIX, path.suffix):
        return True
    if not (path.is_file() and os.access(path, os.R_OK)):
        return False
    with path.open("rb") as file:
        return file.read(4).startswith((b"#!", b"\x7fELF", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe"))


class CommandFiles:
    """Sorts the words of `settings.command`.

    A program or script runs where it is, so that it finds the files beside it. Any other file beside the case may share
    its name with one that the solver writes, so the job gets a copy.
    """

    def __init__(self, settings: Command) -> None:
        self.words: list[str] = []
        """The command, with an absolute path for each file that stays where it is."""
        self.copies: dict[str, Path] = {}
        """By their path in the job's directory."""
        self._code: dict[str, Path] = {}
        self._data: dict[str, Path] = {}
        self._programs: dict[str, Path] = {}
        job_names = {PurePath(name) for name in settings.job_names()}
        has_program, has_inline_code, operand = False, False, ""
        for index, word in enumerate(settings.command):
            is_located = word in settings.located_words
            path = Path(os.path.normpath(settings.directory / word))
            is_script = _INTERPRETER.fullmatch(PurePath(operand).name) and not has_inline_code
            has_inline_code |= bool(re.fullmatch(r"-[a-z]{0,3}c", word))
            operand = operand if word.startswith("-") else word
            self.words.append(str(path) if is_located else word)
            if _is_system_program(word) and (index == 0 or not is_located):
                continue
            if is_located or (PurePath(word).is_absolute() and os.path.isfile(word)):  # noqa: PTH113
                if index == 0 or is_script or _is_code(path):
                    self._add_code(path)
                    has_program = True
                elif is_located and ".." not in PurePath(word).parts:
                    self.words[-1], self.copies[word] = word, path
                else:
                    self._data[f"{index}/{path.name}"] = path
            elif PurePath(word) in job_names:
                has_program |= index == 0 or bool(is_script)
            elif not has_program and (program := shutil.which(word)):
                self._programs[word], has_program = Path(program).absolute(), True
            elif "<<" not in word:
                self._add_embedded_paths(index, word)
        for option, module in pairwise(settings.command):
            if option == "-m":
                paths = [path for path in find_module_files(module, sys.path) if not is_library_file(path)]
                for path in paths + [path.with_name("__main__.py") for path in paths[-1:]]:
                    self._add_code(path, prefix=f"{path.parent.name}/")

    def _add_embedded_paths(self, index: int, word: str) -> None:
        """As in `--deck=/data/deck.in`, or in the line after `sh -c`."""
        for path in map(Path, _ABSOLUTE_PATH.findall(word)):
            if os.path.isfile(path) and not _is_system_program(path.name):  # noqa: PTH113
                if _is_code(path):
                    self._add_code(path)
                elif path.parts[1] not in ("dev", "proc", "sys"):
                    self._data[f"{index}/{path.name}"] = path

    def _add_code(self, script: Path, prefix: str = "") -> None:
        """With the modules that it imports, and the scripts that it names."""
        search_path = [str(script.parent), *os.environ.get("PYTHONPATH", "").split(os.pathsep)]
        pending, visited = [script], set(self._code.values())
        while pending:
            for path in sorted(find_imported_files([pending.pop()], list(filter(None, search_path))) - visited):
                visited.add(path)
                is_beside = path.is_relative_to(script.parent)
                name = prefix + (path.relative_to(script.parent) if is_beside else Path(*path.parts[-2:])).as_posix()
                while name in self._code:
                    name += "'"
                self._code[name] = path
                pending += _find_named_scripts(path)

    def read_sources(self) -> dict[str, SourceFile]:
        """Digest every file as it is now."""
        files = {name: read_source_file(path) for name, path in (self._programs | self.copies | self._code).items()}
        return files | {name: read_source_file(path, may_be_output=True) for name, path in self._data.items()}

    def read_code_digests(self, ignored_files: Sequence[str]) -> dict[str, str]:
        """By path, of the scripts and programs that a job must find unchanged. A node may have its own on PATH."""
        files = [file for file in map(read_source_file, self._code.values()) if not file.matches(ignored_files)]
        return {file.location: file.digest for file in files if file.digest}


def _find_named_scripts(script: Path) -> Iterator[Path]:
    """Those that exist, by an absolute path or relative to `script`, as in `source "$(dirname "$0")/mesh.sh"`."""
    if not os.access(script, os.R_OK) or script.stat().st_size > _MAX_SCRIPT_BYTES:
        return
    lines = [line for line in os.fsdecode(script.read_bytes()).splitlines() if not line.lstrip().startswith("#")]
    for name in set(_SCRIPT_NAME.findall("\n".join(line.partition(" #")[0] for line in lines))):
        # The first part may be the name of a shell variable.
        for candidate in (name, name.partition("/")[2]):
            path = Path(os.path.normpath(script.parent / candidate))
            if os.path.isfile(path) and not is_library_file(path) and path.parts[1] != "etc":  # noqa: PTH113
                yield path
