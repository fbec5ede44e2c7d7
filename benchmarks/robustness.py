"""How many Sobol designs of each shipped row converge on the default fine grid: `robustness.py [DESIGNS [SLOTS]]`.

The fields stay in .cache/, as a data set for the proxy.
"""

import sys
from collections import Counter

import numpy as np
import torch
from shared import ROWS, cached_runs, print_table, run_designs, shipped, sobol_designs


def main(count: int = 190, slots: int = 2) -> None:
    torch.set_num_threads(1)
    rows = []
    for name in ROWS:
        case = shipped(name, f"launcher.slots={slots}")
        runs = run_designs(cached_runs(case, name), [{}, *sobol_designs(case, count)], "fine")[1:]
        done = [run for run in runs if run.state == "done"]
        reasons = Counter(str(run.reason).split(":")[0] for run in runs if run.state == "failed")
        rows.append(
            [
                name,
                f"{len(done)} of {count} ({len(done) / count:.1%})",
                ", ".join(f"{number} {reason}" for reason, number in reasons.items()) or "none",
                f"{max(abs(run.quantities['mass_imbalance']) for run in done):.4%}",
                f"{np.median([run.cpu_seconds for run in done]):.1f}",
            ]
        )
        print(*rows[-1], sep="; ", file=sys.stderr, flush=True)
    print_table(["Row", "Converged", "Failures", "Largest mass imbalance", "Median CPU seconds"], rows)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
