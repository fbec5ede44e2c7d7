"""How well coarse grids rank designs, and at what cost: `ranking.py [ROW NI,NJ,NK[@SETTING] ...]`.

With no arguments it scores each row's own coarse grid on 30 Sobol designs. Candidate grids are scored on the next
60 designs instead, so that choosing among them does not flatter that figure. Costs are whole jobs' CPU time.
"""

import sys

import numpy as np
import torch
from scipy.stats import spearmanr
from shared import ROWS, cached_runs, print_table, run_designs, shipped, sobol_designs


def score(name: str, cells: str | None) -> list[object]:
    case = shipped(name)
    designs = sobol_designs(case, 90)[slice(30, 90) if cells else slice(30)]
    fine = run_designs(cached_runs(case, name), [{}, *designs], "fine")[1:]
    if cells:
        cells, _, setting = cells.partition("@")
        case = shipped(name, f"fidelities={{coarse: {{cells: [{cells}], setting: {setting or 1}}}}}")
    chosen = case.fidelities["coarse"]
    shape = "x".join(map(str, chosen.cells)) + (f" at {chosen.setting:g}" if chosen.setting != 1 else "")
    coarse = run_designs(cached_runs(case, f"{name}-{shape}"), [{}, *designs], "coarse")[1:]
    pairs = [pair for pair in zip(coarse, fine, strict=True) if pair[0].state == pair[1].state == "done"]
    merits = np.array([[run.quantities[case.aim.quantity] for run in pair] for pair in pairs])
    cheap, dear = (np.mean([run.cpu_seconds for run in runs]) for runs in (coarse, fine))
    rank = spearmanr(*merits.T).statistic
    return [name, shape, len(pairs), f"{rank:.3f}", f"{cheap:.2f}", f"{dear:.2f}", f"1/{dear / cheap:.1f}"]


if __name__ == "__main__":
    torch.set_num_threads(1)
    rows = [score(sys.argv[1], cells) for cells in sys.argv[2:]] or [score(name, None) for name in ROWS]
    print_table(["Row", "Coarse grid", "Designs", "Spearman", "Coarse [CPU s]", "Fine [CPU s]", "Cost"], rows)
