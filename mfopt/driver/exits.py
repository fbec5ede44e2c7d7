"""Keeps a component's call of `sys.exit` from ending the process as if the study had finished."""

import signal
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def convert_system_exit(error_type: Callable[[str], Exception]) -> Iterator[None]:
    """Raise `error_type` in place of SystemExit, unless a signal handler raised it to stop the process."""
    try:
        yield
    except SystemExit as error:
        handlers = {getattr(signal.getsignal(number), "__code__", None) for number in signal.valid_signals()}
        if any(frame.f_code in handlers for frame, _ in traceback.walk_tb(error.__traceback__)):
            raise
        raise error_type(f"a component called sys.exit({'' if error.code is None else repr(error.code)})") from error
