"""Tells the files that mfopt wrote into an output directory from the user's, which are never replaced."""

from collections.abc import Iterable
from pathlib import Path

from mfopt.errors import MfoptError
from mfopt.files import hash_file
from mfopt.store.store import CODE_VERSIONS, Store

_OUTPUTS = "output digests"
"""A note: the digest of each file that mfopt wrote, by its name."""


class OverwriteError(MfoptError):
    """An output would replace the user's file at `path`."""

    def __init__(self, path: Path) -> None:
        super().__init__(f"{path} would be replaced, and mfopt did not write it. Move it, or use another directory.")


def require_replaceable(store: Store, paths: Iterable[Path]) -> None:
    """Raise MfoptError if one of `paths` exists and is not as `record_outputs` last saw it.

    Call it before the first run. A store that has runs and no record predates the record, so it owns those files.
    """
    existing = [path for path in paths if path.exists()]
    if (digests := store.get(_OUTPUTS)) is None:
        is_migrating = bool(store.runs()) and store.get(CODE_VERSIONS) is None
        digests = {path.name: hash_file(path) for path in existing if path.is_file()} if is_migrating else {}
        store.put(_OUTPUTS, digests)
    for path in existing:
        if not path.is_file() or digests.get(path.name) != hash_file(path):
            raise OverwriteError(path)


def record_outputs(store: Store, paths: Iterable[Path]) -> None:
    """Note that mfopt has just written `paths`."""
    store.put(_OUTPUTS, store.get(_OUTPUTS, {}) | {path.name: hash_file(path) for path in paths})
