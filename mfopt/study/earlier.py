"""Share the paths of `warm_start` between the proxy and the driver."""

from dataclasses import dataclass, field
from pathlib import Path

from mfopt.errors import BadCase, MfoptError
from mfopt.proxy.earlier import load_earlier
from mfopt.store.store import Store
from mfopt.study.case import Case
from mfopt.study.status import PHYSICS


@dataclass(frozen=True)
class Earlier:
    """What a study starts from."""

    fields: list[Path] = field(default_factory=list)
    """Studies and saved proxies whose flow fields teach the proxy."""
    results: list[Path] = field(default_factory=list)
    """Studies whose objectives and constraints guide the search."""


def sort_earlier(case: Case, folder: Path | None = None) -> Earlier:
    """Fields go to the proxy where both sides have them. A path that can serve neither way is refused."""
    earlier = Earlier()
    for path in case.warm_start:
        if not path.exists():
            raise BadCase(("warm_start",), f"there is no {path}")
        if folder and path == folder.resolve():
            raise BadCase(("warm_start",), f"{path} is this study's own folder; give the study another name or --out")
        no_fields, no_results = _why_no_fields(case, path), _why_no_results(case, path)
        if no_fields and no_results:
            raise BadCase(
                ("warm_start",), f"{path} can neither teach the proxy ({no_fields}) nor guide the search ({no_results})"
            )
        gives_fields = any(fidelity.gives_field for fidelity in case.fidelities.values())
        (earlier.fields if no_results or (gives_fields and not no_fields) else earlier.results).append(path)
    return earlier


def _why_no_fields(case: Case, path: Path) -> str | None:
    if not case.proxy:
        return "proxy is false"
    try:
        load_earlier(path, case.machine)
    except MfoptError as error:
        return str(error).rstrip(".")
    return None


def _why_no_results(case: Case, path: Path) -> str | None:
    try:
        physics = Store.read(path).get(PHYSICS) or {}
    except MfoptError as error:
        return str(error).rstrip(".")
    theirs = {name: each.get("points", 1) for name, each in physics.get("variables", {}).items()}
    if theirs != case.sizes:
        return f"its variables and their points are {theirs}, not {case.sizes}"
    for key in ("objective", "objectives"):
        if physics.get(key) != (ours := case.physics().get(key)):
            return f"its {key} key is {physics.get(key)}, not {ours}"
    return None
