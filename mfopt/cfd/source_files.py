"""The user's files that decide a solver's results, and their digests."""

import ast
import hashlib
import inspect
import os
import sys
import sysconfig
import textwrap
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, partial
from importlib.machinery import PathFinder
from pathlib import Path, PurePath
from typing import Any

from mfopt.files import hash_file

_LIBRARY_DIRECTORIES = (Path(sysconfig.get_path("stdlib")).resolve(), Path(__file__).resolve().parents[1])


@dataclass(frozen=True)
class SourceFile:
    """One part of a solver's code."""

    location: str
    """Its path, or for code that has no file, its name."""
    digest: str | None
    """Of its content; None if it does not exist."""
    may_be_output: bool = False
    """True for a data file outside the job's directory, which the solver may write and not read."""

    def matches(self, patterns: Iterable[str]) -> bool:
        """Whether the end of `location` matches one of the glob `patterns`."""
        return any(map(PurePath(self.location).match, patterns))


@dataclass(frozen=True)
class SolverCode:
    """All that decides a solver's results and is not in its settings."""

    revision: int = 1
    """Of mfopt's own part. A release that changes that part's results raises it."""
    files: dict[str, SourceFile] = field(default_factory=dict)
    """By a name that stays the same when the case's directory is moved."""


@cache
def _hash_content(path: Path, *signature: int) -> str:
    return hash_file(path)


def read_source_file(path: Path, may_be_output: bool = False) -> SourceFile:
    """Digest `path`. Its content is read again only after its size or its times have changed."""
    try:
        status = path.stat()
        digest = _hash_content(path, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    except OSError:
        digest = None
    return SourceFile(str(path), digest, may_be_output)


def is_library_file(path: Path) -> bool:
    """Whether `path` belongs to Python, to an installed package or to mfopt."""
    resolved = path.resolve()
    is_installed = bool({"site-packages", "dist-packages"} & set(resolved.parts))
    return is_installed or any(resolved.is_relative_to(directory) for directory in _LIBRARY_DIRECTORIES)


def read_module_files(paths: Iterable[Path], search_path: Sequence[str]) -> dict[str, SourceFile]:
    """Digest the modules at `paths`, each named relative to the deepest entry of `search_path` that holds it."""
    roots = sorted((Path(entry).absolute() for entry in search_path), key=lambda root: -len(root.parts))
    files = {}
    for path in paths:
        root = next((root for root in roots if path.is_relative_to(root)), path.parent)
        files[path.relative_to(root).as_posix()] = read_source_file(path)
    return files


def find_module_files(name: str, search_path: Sequence[str]) -> Iterator[Path]:
    """Yield the files of the dotted module `name` and of its parent packages, without importing them."""
    for part in name.split("."):
        if (spec := PathFinder.find_spec(part, list(search_path))) is None:
            return
        if spec.origin:
            yield Path(spec.origin).absolute()
        search_path = list(spec.submodule_search_locations or ())


def _parse_source(source: str | bytes) -> ast.AST:
    """An empty tree stands for source that this interpreter cannot parse, such as a script for Python 2."""
    with suppress(SyntaxError, ValueError), warnings.catch_warnings(action="ignore"):
        return ast.parse(source)
    return ast.Module([], [])


def _find_direct_imports(tree: ast.AST, directory: Path, search_path: Sequence[str]) -> Iterator[Path]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            for alias in node.names:
                yield from find_module_files(alias.name, search_path)
        elif isinstance(node, ast.ImportFrom):
            roots = [os.path.normpath(directory.joinpath(*[".."] * (node.level - 1)))] if node.level else search_path
            for alias in node.names:
                yield from find_module_files(".".join(filter(None, [node.module, alias.name])), roots)


def find_imported_files(paths: Iterable[Path], search_path: Sequence[str]) -> set[Path]:
    """Return `paths` and every module outside the libraries that their import statements reach, at any depth."""
    visited: set[Path] = set()
    pending = set(paths)
    while pending:
        visited.add(path := pending.pop())
        if path.suffix == ".py" and os.access(path, os.R_OK):
            imported = set(_find_direct_imports(_parse_source(path.read_bytes()), path.parent, search_path))
            pending |= {module for module in imported - visited if not is_library_file(module)}
    return visited


def read_object_sources(code: Any) -> dict[str, SourceFile]:
    """Digest the user's code behind a function, class or instance that is already loaded.

    A module counts whole. The main script or a notebook also holds the study's set-up, so there only the functions that
    `code` reaches count, with the numeric constants that they read.
    """
    definitions: dict[str, SourceFile] = {}
    paths: set[Path] = set()
    pending, visited = [code], set()
    while pending:
        target = pending.pop()
        while isinstance(target, partial):
            target = target.func
        if not (inspect.isroutine(target) or inspect.isclass(target) or inspect.ismodule(target)):
            target = type(target)
        module = inspect.getmodule(target)
        if id(target) in visited or module is None:
            continue
        visited.add(id(target))
        if module.__name__ != "__main__":
            if (file := getattr(module, "__file__", None)) and not is_library_file(Path(file)):
                paths.add(Path(file).absolute())
        elif inspect.isclass(target):
            pending += [*filter(inspect.isfunction, vars(target).values()), *target.__bases__]
        elif inspect.isroutine(target):
            with suppress(OSError, TypeError):  # The interactive interpreter keeps no source.
                tree = _parse_source(textwrap.dedent(inspect.getsource(target)))
                constants, references = _split_globals(tree, vars(module))
                digest = hashlib.sha256(f"{ast.unparse(tree)}{constants}".encode()).hexdigest()
                definitions[target.__qualname__] = SourceFile(f"{target.__qualname__}()", digest)
                pending += references
                paths |= {path for path in _find_direct_imports(tree, Path(), sys.path) if not is_library_file(path)}
    return definitions | read_module_files(find_imported_files(paths, sys.path), sys.path)


def _split_globals(tree: ast.AST, namespace: dict[str, Any]) -> tuple[dict[str, float], list[Any]]:
    """Return the numbers in `namespace` that `tree` only reads, and the other objects that it reads."""
    nodes = list(ast.walk(tree))
    names = {node.id for node in nodes if isinstance(node, ast.Name)}
    names -= {node.id for node in nodes if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load)}
    names -= {node.arg for node in nodes if isinstance(node, ast.arg)}
    values = {name: namespace[name] for name in sorted(names) if name in namespace}
    constants = {name: float(value) for name, value in values.items() if isinstance(value, int | float)}
    return constants, [value for name, value in values.items() if name not in constants]
