"""The user's own Python: the block that names it, and loading it. Reading a case never runs it."""

import importlib
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.machinery import PathFinder
from pathlib import Path
from types import ModuleType
from typing import Any, Literal, Self

from pydantic import JsonValue, model_validator

from mfopt.cfd.external.settings import Input
from mfopt.cfd.source_files import is_library_file
from mfopt.errors import MfoptError
from mfopt.settings import Settings

_SIBLING_MODULES: set[str] = set()
"""The names of the modules that the latest file imported from its own directory."""


class UserCode(Settings):
    """A class or a function in a file or an installed module."""

    file: Input | None = None
    """A Python file, relative to the case file."""
    module: str | None = None
    """A module that can be imported, in place of `file`."""
    name: str | None = None
    """The class or the function in it."""
    options: dict[str, JsonValue] = {}  # noqa: RUF012
    """Keyword arguments for it."""

    @model_validator(mode="after")
    def _check_named(self) -> Self:
        if (self.file is not None) + (self.module is not None) != (self.name is not None):
            raise ValueError("give name, and either file or module")
        return self

    def physics(self) -> dict[str, Any]:
        """The keys that change a result. A file counts by its content, wherever it lies."""
        keys = self.model_dump(mode="json", exclude={"file"}, exclude_defaults=True)
        return keys | ({"file": self.file.digest} if self.file else {})

    def load(self) -> Any:
        """Run the file or import the module, and return what `name` names."""
        if self.name is None:
            raise MfoptError("give name and file or module, or pass the object to Study as one of its components")
        try:
            module = self._run_file() if self.file else importlib.import_module(str(self.module))
        except (Exception, SystemExit) as error:
            raise MfoptError(explain(error)) from None
        if not callable(found := getattr(module, self.name, None)):
            raise MfoptError(f"{self.file.path if self.file else self.module} has no class or function '{self.name}'")
        return found

    def _run_file(self) -> ModuleType:
        """Its text as it was when the case was read. Like a script, it may import the files beside it."""
        assert self.file is not None
        module = ModuleType(f"mfopt_user_{self.file.digest}")
        sys.modules[module.__name__] = module
        module.__file__ = str(self.file.path)
        with _prefer_modules_in(self.file.path.parent):
            exec(compile(self.file.content, self.file.path, "exec"), module.__dict__)
        return module


@contextmanager
def _prefer_modules_in(directory: Path) -> Iterator[None]:
    """In the block, the modules in `directory` come first, and none that an earlier file imported is reused."""
    for name in _SIBLING_MODULES:
        sys.modules.pop(name, None)
    _SIBLING_MODULES.clear()
    earlier_names, entry = set(sys.modules), str(directory)
    if entry not in sys.path:
        sys.path.append(entry)  # For imports inside functions.
    sys.path.insert(0, entry)
    importlib.invalidate_caches()
    try:
        yield
    finally:
        sys.path.remove(entry)
        for name in set(sys.modules) - earlier_names:
            if PathFinder.find_spec(name.partition(".")[0], [entry]) and _is_inside(sys.modules[name], directory):
                _SIBLING_MODULES.add(name)


def _is_inside(module: ModuleType, directory: Path) -> bool:
    """A namespace package has a search path, and no file."""
    paths = [Path(path) for path in [getattr(module, "__file__", None), *getattr(module, "__path__", ())] if path]
    return any(path.is_relative_to(directory) and not is_library_file(path) for path in paths)


class Python(UserCode):
    """A function or an OpenMDAO component that gives the quantities itself, with no grid and no job."""

    kind: Literal["python"]
    """Names the solver."""


def explain(error: BaseException) -> str:
    """One line for an exception from the user's code, with the last place in it."""
    own = str(Path(__file__).parents[1])
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if not frame.filename.startswith((own, "<frozen"))
        and not {"site-packages", "importlib"} & {*Path(frame.filename).parts}
    ]
    place = f" at {Path(frames[-1].filename).name}:{frames[-1].lineno}" if frames else ""
    if isinstance(error, SystemExit):
        return f"it called sys.exit({'' if error.code is None else repr(error.code)}){place}"
    return " ".join(f"{type(error).__name__}{place}: {error}".split())
