"""Plays a CFD code, at almost no cost: `stand_in.py DESK FIDELITY THROTTLE`, in a job folder.

Each start adds a line to DESK/starts. DESK/orders.json maps a start's number, a fidelity or "all" to a misdeed.
"""

import fcntl
import json
import math
import os
import subprocess
import sys
import time
from array import array
from pathlib import Path

desk, fidelity, throttle = Path(sys.argv[1]), sys.argv[2], float(sys.argv[3])
with (desk / "starts").open("a+") as starts:
    fcntl.flock(starts, fcntl.LOCK_EX)
    starts.write(f"{Path.cwd().name} {os.getpid()}\n")
    starts.seek(0)
    number = len(starts.readlines())
orders = json.loads((desk / "orders.json").read_text())
order = orders.get(str(number), orders.get(fidelity, orders.get("all")))
print(f"start {number}: {order or 'solving'}", flush=True)

while order in ("wait", "wait and crash") and not (desk / "go").exists():
    time.sleep(0.02)
if order in ("crash", "wait and crash"):
    sys.exit("negative volume in cell 7")
if order == "no licence":
    sys.exit("no licence is free")
if order == "hang":
    (desk / "orphan").write_text(str(subprocess.Popen(["sleep", "300"], start_new_session=True).pid))
    time.sleep(300)
if order == "slow":
    time.sleep(0.7)

# Any smooth function of the blade will do. The array's header ends with the file's first line break.
coordinates = array("d", Path("surface.npy").read_bytes().partition(b"\n")[2])
bend = 1e3 * math.fsum(abs(z) for z in coordinates[2::3]) / len(coordinates)
shift = 0.002 * len(fidelity) + 0.001 * throttle
result = {"efficiency": 0.88 + 0.01 * math.sin(2 * bend) + shift, "loss": 0.08 - 0.01 * math.sin(2 * bend)}
result |= {"mass_flow": throttle * (1.3 + 0.01 * bend), "pressure_ratio": 1.4, "exit_angle": bend}
result |= {"converged": order != "unconverged"} | ({"efficiency": math.nan} if order == "nan" else {})
text = json.dumps(result)
Path("result.json").write_text(text[: len(text) // 2] if order == "half" else text)
