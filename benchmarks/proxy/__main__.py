"""The proxy against the paper's recipe, POD + GP and GPs on scalars: `python -m benchmarks.proxy [ROW ...]`."""

import sys

import torch

from benchmarks.proxy import measures
from benchmarks.proxy.data import Row
from benchmarks.shared import ROWS, print_table

METHODS = {"default": measures.default, "paper": measures.paper, "POD + GP": measures.pod, "GP": measures.scalar_gp}


def _r(values: dict[str, float]) -> str:
    return ", ".join(f"{values[name]:.4f}" for name in measures.QUANTITIES)


def _shares(values: dict[str, float], row: Row) -> str:
    return ", ".join(f"{values[name]:.0%}" for name in (row.merit, "mass_flow", "turning"))


def main(rows: list[Row]) -> None:
    accuracy, trust, few = [], [], []
    for row in rows:
        for name, measure in METHODS.items():
            found = row.remembered(name, measure)
            mae = f"{1000 * found['mae']:.2f}" if "mae" in found else ""
            accuracy.append([row.name, name, f"{found['seconds']:.0f}", mae, _r(found["r"])])
            if "r on planes" in found:
                accuracy.append([row.name, "default, corrected", "", "", _r(found["r on planes"])])
        full, sparse = row.remembered("default", measures.default), row.remembered("few runs", measures.few_runs)
        moved, shift = full["remeshed"]
        shares = [f"{full[key]:.0%}" for key in ("field covered", "flagged")]
        changes = [f"{moved / full['mae']:.2f}", f"{shift / full['rmse']:.2f}", f"{full['gigabytes']:.1f}"]
        trust.append([row.name, _shares(full["covered"], row), *shares, *changes])
        ours, others = sparse["rmse"], row.remembered("few runs, GPs", measures.few_runs_gps)
        peer, theirs = min(others.items(), key=lambda pair: pair[1])
        errors = [f"{100 * ours:.3f}", f"{100 * theirs:.3f}", peer, f"{ours / theirs:.2f}"]
        few.append([row.name, *errors, _shares(sparse["covered"], row)])
    print_table(["Row", "Method", "CPU s", "Field MAE x 1000", "r of loss, mass flow, turning"], accuracy)
    print_table(["Row", "Covered", "Field covered", "Flagged", "Remeshed: field", "Remeshed: objective", "GB"], trust)
    print_table(["Row", "Proxy", "Best GP", "Which", "Ratio", "Covered"], few)
    print(rows[0].name, rows[0].remembered("speed", measures.speed))


if __name__ == "__main__":
    torch.set_num_threads(1)
    main([Row(name) for name in sys.argv[1:] or ROWS])
