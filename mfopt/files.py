"""Files that appear whole or not at all, and reading with a limit."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from mfopt.errors import MfoptError


@contextmanager
def atomically(path: Path) -> Iterator[Path]:
    """Yield a scratch path with the same suffix; it replaces `path` once the block has written it to disk."""
    scratch = path.with_name(f".{os.getpid()}.{path.name}")
    try:
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    """Write UTF-8 text atomically."""
    with atomically(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def hash_file(path: Path) -> str:
    """Return the SHA-256 digest of the content of `path`."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def read_at_most(path: Path, most_bytes: int, kind: str) -> bytes:
    """A user's file, refused at once if it is too large to be a file of that `kind`."""
    try:
        with path.open("rb") as file:
            data = file.read(most_bytes + 1)
    except OSError as error:
        raise MfoptError(f"{path}: {error.strerror}") from None
    if len(data) > most_bytes:
        raise MfoptError(f"{path}: too large: a {kind} file has at most {most_bytes / 1e6:g} MB")
    return data
