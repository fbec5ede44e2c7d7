"""The backbone alone on a Rotor 37 field of 399,360 cells: the default recipe against the paper's, on one thread.

Each run has its schedule fitted to its CPU seconds, preparation included, and is kept, so the benchmark resumes.
`--seconds` gives another ladder of times, and `--epochs` adds the paper's own 300 epochs.
"""

import argparse
import hashlib
import json
import time
from pathlib import Path

import torch
from shared import CACHE, DATA, ROOT, cached_runs, print_table, run_designs, shipped

from mfopt.cfd.result import FIELD
from mfopt.files import write_text
from mfopt.proxy.nets.loop import Budget
from mfopt.proxy.solo.fit import RECIPES, fit_field
from mfopt.simulations.meshes import read_table

CELLS, TARGET = [160, 52, 48], 8.5e-4
LADDER = (70, 280)
SPARSE_SHARES, SPARSE_SECONDS, FIN_SECONDS = (0.01, 0.05), 10, (20,)
FIN = DATA / "fields" / "bluntfinxyz.bin"


def rotor37_field() -> Path:
    runs = cached_runs(shipped("rotor37", f"fidelities.fine.cells={CELLS}"), "backbone")
    [run] = run_designs(runs, [{}], "fine")
    assert run.state == "done", run.reason
    return runs.folder(run.key) / FIELD


def measure(path: Path, recipe: str, seconds: float | None, share: float = 0.8) -> dict:
    """A result is kept until the field or the code of the models changes."""
    sources = sorted(file for name in ("nets", "solo") for file in (ROOT / "mfopt" / "proxy" / name).glob("*.py"))
    version = hashlib.sha256(b"".join(file.read_bytes() for file in (path, *sources))).hexdigest()[:12]
    kept = CACHE / "backbone" / f"{version}-{recipe}-{seconds or 0:g}-{share:g}.json"
    if not kept.exists():
        table = read_table(path)
        fit = fit_field(table.points, table.values, recipe, Budget.of(seconds, time.process_time), share)
        write_text(kept, json.dumps({"mae": fit.test_mae, "seconds": fit.seconds, "bytes": fit.field.size}))
    return json.loads(kept.read_text(encoding="utf-8"))


def cell(result: dict | None) -> str:
    return f"{result['mae']:.2e} ({result['bytes'] / 1e3:.0f} kB)" if result else ""


def climb(path: Path, recipe: str, ladder: list[float]) -> dict[float, dict]:
    """Up to the first time that reaches the target."""
    results = {}
    for seconds in ladder:
        results[seconds] = measure(path, recipe, seconds)
        if results[seconds]["mae"] <= TARGET:
            break
    return results


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, nargs="+", default=LADDER)
    parser.add_argument("--epochs", action="store_true")
    parser.add_argument("--ladder-only", action="store_true")
    options = parser.parse_args()
    torch.set_num_threads(1)
    field, ladder = rotor37_field(), sorted(options.seconds)
    results = {recipe: climb(field, recipe, ladder) for recipe in RECIPES}
    rows = [[f"{seconds:g}", *(cell(each.get(seconds)) for each in results.values())] for seconds in ladder]
    if options.epochs:
        published = measure(field, "paper", None)
        results["paper"][published["seconds"]] = published
        rows.append([f"{published['seconds']:.0f} (300 epochs)", "", cell(published)])
    print_table(["CPU seconds", *RECIPES], rows)
    for recipe, found in results.items():
        reached = [seconds for seconds, result in found.items() if result["mae"] <= TARGET]
        print(
            f"{recipe}: {TARGET:g} is",
            f"reached in {min(reached):.0f} s" if reached else f"not reached in {max(found):.0f} s",
        )
    if not options.ladder_only:
        others = [(f"Rotor 37, {share:.0%} of the points", field, SPARSE_SECONDS, share) for share in SPARSE_SHARES]
        others += [("Blunt fin", FIN, seconds, 0.8) for seconds in FIN_SECONDS if FIN.exists()]
        print()
        print_table(
            ["Field", "CPU seconds", *RECIPES],
            [
                [name, seconds, *(cell(measure(path, recipe, seconds, share)) for recipe in RECIPES)]
                for name, path, seconds, share in others
            ],
        )
