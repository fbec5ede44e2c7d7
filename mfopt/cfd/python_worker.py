"""A process that runs one Python fidelity: `python -m mfopt.cfd.python_worker FILE_DESCRIPTOR`.

It gives the fidelity its own modules, can be killed at the time limit, and keeps an exit or a crash of compiled code
from ending the study.
"""

import os
import signal
import subprocess
import sys
import threading
import time
import weakref
from collections.abc import Mapping
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe
from pathlib import Path
from typing import Any

import numpy as np

from mfopt.cfd.python_model import PythonModel
from mfopt.cfd.result import Result
from mfopt.cfd.source_files import (
    SourceFile,
    find_imported_files,
    find_module_files,
    is_library_file,
    read_module_files,
)
from mfopt.cfd.usercode import Python
from mfopt.errors import MfoptError

_MIN_LOAD_TIMEOUT, _EXIT_TIMEOUT = 600.0, 2.0


class PythonWorker:
    """Starts the process and loads the code of `settings`, or raises MfoptError. A call may take `time_limit` [s]."""

    def __init__(self, settings: Python, time_limit: float) -> None:
        self._settings, self._time_limit = settings, time_limit
        self.files: dict[str, SourceFile] = {}
        """The user's modules that the code has imported or may import, as they were when it did."""
        self._start_process()

    def _start_process(self) -> None:
        self._connection, child = Pipe()
        with child:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-u", "-m", "mfopt.cfd.python_worker", str(child.fileno())],
                stdout=None if sys.stdout is sys.__stdout__ else 2,  # Keeps what it prints out of --json.
                pass_fds=[child.fileno()],
                start_new_session=True,  # Ctrl-C must not pass for a failure of the design.
            )
        self._stop_process = weakref.finalize(self, _stop_process, self._process, self._connection)
        if failure := self._send_request((self._settings, sys.path), max(self._time_limit, _MIN_LOAD_TIMEOUT)).failure:
            self._stop_process()
            raise MfoptError(failure)

    def _send_request(self, request: tuple[Any, ...], timeout: float) -> Result:
        try:
            self._connection.send(request)
            if self._connection.poll(timeout):
                result, files = self._connection.recv()
                self.files |= files
                return result
            self._kill_process()
            return Result(failure=f"reached its time limit of {timeout:g} s")
        except (EOFError, ConnectionError):
            self._stop_process()
            code = self._process.returncode
            exit_reason = f"signal {-code} ({signal.strsignal(-code)})" if code < 0 else f"exit code {code}"
            return Result(failure=f"its process ended with {exit_reason}, and gave no result", is_crash=True)
        except KeyboardInterrupt:
            self._kill_process()
            raise

    def _kill_process(self) -> None:
        self._process.kill()
        self._stop_process()

    def evaluate(self, design: Mapping[str, np.ndarray], surface: np.ndarray, point: dict[str, Any]) -> Result:
        """As `PythonModel.evaluate`. After a crash or a timeout, the next call starts a new process."""
        if not self._stop_process.alive:
            self._start_process()
        return self._send_request((design, surface, point), self._time_limit)


def _stop_process(process: subprocess.Popen[bytes], connection: Connection) -> None:
    """Let it flush its files and exit, then end whatever it has started."""
    connection.close()
    with suppress(subprocess.TimeoutExpired):
        process.wait(_EXIT_TIMEOUT)
    with suppress(OSError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


class _ImportRecorder:
    """Digests each of the user's files as it is executed, whether by an import, by `runpy` or as a compiled library."""

    def __init__(self, settings: Python) -> None:
        self._main_path = settings.file.path if settings.file else None
        self._seen: set[str] = set()
        self._new_files: dict[str, SourceFile] = {}
        package = list(find_module_files(str(settings.module).partition(".")[0], sys.path)) if settings.module else []
        is_own = settings.module and settings.module.startswith("mfopt.")
        # The named module counts even if it is installed.
        self._roots = [] if is_own else [path.parent if path.stem == "__init__" else path for path in package]
        sys.addaudithook(self._record_event)

    def _record_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event not in ("exec", "import", "ctypes.dlopen"):
            return
        name = getattr(arguments[0], "co_filename", None) if event == "exec" else arguments[event == "import"]
        if isinstance(name, str) and name not in self._seen:
            self._seen.add(name)
            path = Path(name).absolute()
            is_named = any(path.is_relative_to(root) for root in self._roots)
            if path != self._main_path and os.path.isfile(path) and (is_named or not is_library_file(path)):  # noqa: PTH113
                self._new_files |= read_module_files([path], sys.path)

    def add_late_imports(self) -> None:
        """Those that the loaded files make inside functions."""
        loaded = [Path(file.location) for file in self._new_files.values()] + [self._main_path] * bool(self._main_path)
        reachable = find_imported_files(filter(None, loaded), sys.path) - set(loaded)
        self._new_files = read_module_files(reachable, sys.path) | self._new_files

    def pop_files(self) -> dict[str, SourceFile]:
        """Return the files that were recorded since the last call."""
        files, self._new_files = self._new_files, {}
        return files


def _exit_with_parent(parent_id: int) -> None:
    while os.getppid() == parent_id:
        time.sleep(0.5)
    os.killpg(0, signal.SIGKILL)


def main(descriptor: str) -> None:
    """Load the code, then answer each request until the connection closes."""
    threading.Thread(target=_exit_with_parent, args=[os.getppid()], daemon=True).start()
    os.set_inheritable(int(descriptor), False)
    connection = Connection(int(descriptor))
    settings, sys.path[:] = connection.recv()
    if settings.file:
        sys.path.insert(0, str(settings.file.path.parent))
    # Cached bytecode is dated to the second, so it could outlive a quick edit.
    sys.dont_write_bytecode = True
    recorder = _ImportRecorder(settings)
    try:
        model = PythonModel(settings.load(), settings.options)
    except MfoptError as error:
        connection.send((Result(failure=str(error)), {}))
        return
    recorder.add_late_imports()
    connection.send((Result(), recorder.pop_files()))
    with suppress(EOFError, ConnectionError):
        while True:
            connection.send((model.evaluate(*connection.recv()), recorder.pop_files()))


if __name__ == "__main__":
    main(*sys.argv[1:])
