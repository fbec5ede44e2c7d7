"""The quick start on seeds 0 to N - 1, and a cold solve of each best: `quickstart.py [N]`. Keep the machine idle."""

import json
import sys
from tempfile import TemporaryDirectory

from shared import ROOT, measured, print_table


def mfopt(*arguments: object) -> tuple[dict, float, float]:
    output, seconds, memory = measured("-m", "mfopt", *arguments, "--json")
    return json.loads(output), seconds, memory


def study(seed: int) -> list[object]:
    with TemporaryDirectory() as folder:
        summary, seconds, memory = mfopt(
            "run", ROOT / "cases" / "quickstart.yaml", "--out", folder, "--set", f"seed={seed}"
        )
        again = mfopt("solve", f"{folder}/best/case.yaml")[0]["quantities"]
    before, after = (summary[name]["quantities"] for name in ("baseline", "best"))
    check = summary["closing_check"]
    losses = check["characteristics"]["design"]["losses"]
    return [
        seed,
        f"{100 * (after['efficiency'] - before['efficiency']):+.2f}",
        f"{100 * check['least_gain']:+.2f}{' *' * bool(check.get('rejected'))}" if summary["confirmed"] else "No",
        *(f"{after[name] / before[name] - 1:+.2%}" for name in ("mass_flow", "pressure_ratio")),
        *(f"{-losses[name]['value']:+.1%}" for name in ("choke_flow", "range")),
        " + ".join(str(each["done"] + each["failed"]) for each in summary["evaluations"].values()),
        check["runs"],
        f"{seconds:.0f}",
        f"{memory:.1f}",
        f"{100 * abs(again['efficiency'] - after['efficiency']):.3f}",
    ]


if __name__ == "__main__":
    headings = [
        "Seed",
        "Gain [points]",
        "Confirmed [points]",
        "Mass flow",
        "Pressure ratio",
        "Choke flow",
        "Range",
        "Coarse + fine runs",
        "Runs of the check",
        "Seconds",
        "GB",
    ]
    print_table(
        [*headings, "Cold solve differs by [points]"],
        [study(seed) for seed in range(int(sys.argv[1]) if sys.argv[1:] else 10)],
    )
