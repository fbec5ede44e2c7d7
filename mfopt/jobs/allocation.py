"""Ask Slurm, from inside a job, whether it is ending the job. The runner imports this, so it stays light.

At the start of a preemption's GraceTime, Slurm sends SIGTERM to the job's steps and not to the runner. The command then
ends with any exit code, 0 included, and Slurm before 24.05 records the job as completed.
"""

import os
import re
import subprocess
from typing import Literal

_TIMEOUT_SECONDS = 10
_ENDING_STATES = {"CANCELLED", "COMPLETING", "NODE_FAIL", "PENDING", "PREEMPTED", "REQUEUED", "TIMEOUT"}


def get_scheduler_environment() -> dict[str, str]:
    """Return the environment without the user's default filters for squeue, which would hide jobs."""
    return {name: value for name, value in os.environ.items() if not name.startswith("SQUEUE_")}


def query_allocation() -> Literal["running", "preempted", "ending"] | None:
    """Return the state of the Slurm job that this process runs in, or None if Slurm does not answer."""
    environment = get_scheduler_environment()
    environment.pop("SLURM_CLUSTERS", None)  # The same job id may exist on another cluster.
    if not (job_id := environment.get("SLURM_JOB_ID")):
        return None
    command = ["squeue", "--noheader", "--states=all", f"--jobs={job_id}", "--Format=State:30,PreemptTime:60"]
    try:
        output = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
            env=environment | {"SLURM_TIME_FORMAT": "standard"},
            timeout=_TIMEOUT_SECONDS,
        ).stdout
    except (OSError, subprocess.TimeoutExpired):
        return None
    if not (row := re.fullmatch(r"([A-Z_]+) +(\S+)", output.strip())):
        return None
    state, preempt_time = row.groups()
    if preempt_time[0].isdigit():
        return "preempted"
    return "ending" if state in _ENDING_STATES else "running"
