"""A study's blades and its table of evaluations, for other programs. The store alone is read."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from mfopt.errors import MfoptError
from mfopt.files import write_text
from mfopt.geometry.blade import Blade, offsets_of
from mfopt.geometry.formats.export import write_blade
from mfopt.geometry.rebase import rebased
from mfopt.geometry.settings import Machine
from mfopt.geometry.validity import fault
from mfopt.store.store import Store
from mfopt.study.baselines import as_baseline, stored_blade
from mfopt.study.casefile import dump_settings, write_yaml
from mfopt.study.status import CASE, PHYSICS, summarize
from mfopt.study.table import evaluations_csv
from mfopt.threads import one_thread

TABLE, MANIFEST, PARETO = "evaluations.csv", "export.json", "pareto_"


def export_study(
    folder: Path, design: str | int | None = None, formats: Iterable[str] | None = None, out: Path | None = None
) -> dict[str, Any]:
    """Write a design and the evaluations into `out`, by default `folder`/export. Returns `design`, `folder`, `files`.

    `design` is "best", "baseline" or an evaluation's id; by default the best, or the baseline while there is none.
    Each member of a Pareto front is written as a case too.
    """
    store = Store.read(folder)
    summary = summarize(store)
    best = summary["best"]
    design = str(("best" if best else "baseline") if design is None else design)
    blade = stored_blade(store.get(PHYSICS))
    machine = blade.machine
    if design != "baseline":
        designs = {str(each.id): each.design for each in store.evaluations()}
        designs |= {"best": best["design"]} if best else {}
        if design not in designs:
            ids = f", or an evaluation's id from 1 to {count}" if (count := len(store.evaluations())) else ""
            raise MfoptError(f"{folder} has no design '{design}'; choose {'best, ' if best else ''}baseline{ids}")
        offsets = offsets_of(designs[design])
        if reason := fault(blade, offsets):
            raise MfoptError(f"evaluation {design} of {folder} is not a valid blade: {reason}")
        machine = rebased(blade, offsets)
    cases = _pareto_cases(store, blade, summary.get("pareto", []))
    return _write(machine, design, formats, out or Path(folder, "export"), evaluations_csv(store), cases)


def export_baseline(machine: Machine, out: Path, formats: Iterable[str] | None = None) -> dict[str, Any]:
    """As `export_study`, for a case that need not have been run."""
    return _write(machine, "baseline", formats, out, None, {})


def _pareto_cases(store: Store, blade: Blade, front: list[dict[str, Any]]) -> dict[str, dict[str, Any]]:
    """The case with each member as its baseline, by file name. It names the study's copies of the user's files."""

    def located(node: Any) -> Any:
        if isinstance(node, dict):
            return {key: located(value) for key, value in node.items()}
        if isinstance(node, list):
            return [located(value) for value in node]
        return f"{store.folder}/{node}" if isinstance(node, str) and node.startswith("solver_files/") else node

    case = located(store.get(CASE))
    return {
        f"{PARETO}{int(member['id'])}.yaml": case
        | {"name": f"{case['name'][:90]}-{member['id']}"}
        | {key: dump_settings(block, {}) for key, block in as_baseline(blade, member["design"]).items()}
        for member in front
    }


@one_thread()
def _write(
    machine: Machine, design: str, formats: Iterable[str] | None, out: Path, table: str | None, cases: Mapping[str, Any]
) -> dict[str, Any]:
    """Replace only what an earlier export wrote, and leave no file of another blade among this one's."""
    blade = hashlib.sha256(machine.model_dump_json(exclude={"blade": {"hold_radii"}}).encode()).hexdigest()[:16]
    earlier_blade, earlier = _read_manifest(out / MANIFEST)
    out.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".mfopt-", dir=out) as scratch:
        names = [path.name for path in write_blade(machine, Path(scratch), formats)]
        if table is not None:
            write_text(Path(scratch, TABLE), table)
            names.append(TABLE)
        for name, case in cases.items():
            write_yaml(case, Path(scratch, name))
            names.append(name)
        if foreign := [name for name in names if (out / name).exists() and name not in earlier]:
            raise _in_the_way(out / foreign[0])
        stale = {name for name in earlier if earlier_blade != blade or name.startswith(PARETO)}
        for path in out.iterdir():
            if path.name in stale:
                path.unlink()
        manifest = {"design": design, "blade": blade, "files": sorted({*(earlier - stale), *names})}
        write_text(out / MANIFEST, json.dumps(manifest, indent=2) + "\n")
        for name in names:
            Path(scratch, name).replace(out / name)
    return {"design": design, "folder": str(out), "files": [str(out / name) for name in names]}


def _read_manifest(path: Path) -> tuple[str | None, set[str]]:
    try:
        manifest = json.loads(path.read_bytes())
        return manifest["blade"], set(manifest["files"])
    except FileNotFoundError:
        return None, set()
    except (ValueError, KeyError, TypeError):
        raise _in_the_way(path) from None


def _in_the_way(path: Path) -> MfoptError:
    return MfoptError(f"{path} is not from an earlier export, and would be replaced. Move it, or use another --out.")
