"""Fingerprints of the solver's source."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

_HERE = Path(__file__).parent


def _fingerprint(paths: Iterable[Path]) -> str:
    return hashlib.sha256(b"".join(map(Path.read_bytes, sorted(paths)))).hexdigest()[:12]


def kernels_version() -> str:
    """Keys the compiled code."""
    return _fingerprint([*_HERE.glob("kernels/*.py"), _HERE / "layout.py", _HERE / "schedule.py"])


def solver_version() -> str:
    """Keys cached results: it covers the grid and the start as well."""
    beside = (_HERE.parent / f"{name}.py" for name in ("cusp", "grid", "gridding", "spacing", "start"))
    return _fingerprint([*_HERE.rglob("*.py"), *beside])
