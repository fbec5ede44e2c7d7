"""A fidelity that is the user's Python function or OpenMDAO component. It runs at once, with no grid and no job."""

import signal
import sys
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Protocol

import numpy as np

from mfopt.cfd.conditions import Conditions
from mfopt.cfd.python_model import POINT_UNITS, PythonModel
from mfopt.cfd.python_worker import PythonWorker
from mfopt.cfd.result import Result
from mfopt.cfd.settings import Fidelity
from mfopt.cfd.source_files import SolverCode, read_object_sources
from mfopt.cfd.task import placeholder_values
from mfopt.cfd.usercode import Python


class Immediate(Protocol):
    """A solver that needs no job."""

    def read_code(self) -> SolverCode:
        """Return the code that it runs."""

    def solve(self, design: Mapping[str, np.ndarray], surface: np.ndarray, conditions: Conditions) -> Result:
        """Return quantities that are not yet validated, or a failure."""


class PythonSolver:
    """`code` is an object from Python, in place of the one that the settings name.

    An object, or a module that the caller has imported, may depend on this process's state, so it runs here. Any other
    code runs in a worker process.
    """

    def __init__(self, fidelity: Fidelity, code: Any = None) -> None:
        settings = fidelity.solver
        assert isinstance(settings, Python)
        self._fidelity, self._time_limit = fidelity, fidelity.resources.time_limit
        self._model: PythonModel | PythonWorker
        if code is None and settings.name and settings.module not in sys.modules:
            self._model = PythonWorker(settings, self._time_limit)
        else:
            code = settings.load() if code is None else code
            self._model, self._files = PythonModel(code, settings.options), read_object_sources(code)

    def read_code(self) -> SolverCode:
        return SolverCode(files=self._model.files if isinstance(self._model, PythonWorker) else self._files)

    def solve(self, design: Mapping[str, np.ndarray], surface: np.ndarray, conditions: Conditions) -> Result:
        values = placeholder_values(conditions, self._fidelity)
        names = (*POINT_UNITS, "blades", "kind", "control", conditions.control)
        point = {name: values[name] for name in names if name in values} | {"cells": self._fidelity.cells}
        if isinstance(self._model, PythonWorker):
            return self._model.evaluate(design, surface, point)
        try:
            with _limit_time(self._time_limit):
                return self._model.evaluate(design, surface, point)
        except _TimeLimitError:
            return Result(failure=f"reached its time limit of {self._time_limit:g} s")


class _TimeLimitError(BaseException):
    """Not an Exception, so that the user's handlers let it pass."""


@contextmanager
def _limit_time(seconds: float) -> Iterator[None]:
    """Interrupt the block after `seconds`. Only the main thread gets signals; in another, the block runs to its end."""
    is_expired = threading.Event()

    def raise_timeout(*_: object) -> None:
        if is_expired.is_set() and is_running:
            raise _TimeLimitError

    def signal_timeout() -> None:
        if not is_finished.wait(seconds):
            is_expired.set()
            while is_main_thread and not is_finished.is_set():  # Again and again, since a bare `except` swallows it.
                signal.pthread_kill(thread_id, signal.SIGUSR1)
                is_finished.wait(0.1)

    is_main_thread, thread_id = threading.current_thread() is threading.main_thread(), threading.get_ident()
    is_running, is_finished = True, threading.Event()
    previous_handler = signal.signal(signal.SIGUSR1, raise_timeout) if is_main_thread else None
    timer = threading.Thread(target=signal_timeout, daemon=True)
    timer.start()
    try:
        yield
    finally:
        is_running = False
        is_finished.set()
        timer.join()
        if is_main_thread:
            signal.signal(signal.SIGUSR1, previous_handler or signal.SIG_DFL)
    if is_expired.is_set():
        raise _TimeLimitError
