"""The notes in the folder of a job that waits for the user. `status` reads them, so this stays light."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

INSTRUCTIONS, PROBLEM, FAILED = "instructions.txt", "problem.txt", "failed.txt"


def waiting(folders: Iterable[Path]) -> list[dict[str, str]]:
    """Of these pending jobs, those that the user runs: the `folder`, what it `wants`, and any `problem` so far."""
    jobs = []
    for folder in folders:
        with suppress(FileNotFoundError):
            wants = (folder / INSTRUCTIONS).read_text(encoding="utf-8", errors="replace").strip()
            jobs.append({"folder": str(folder), "wants": wants})
            jobs[-1]["problem"] = (folder / PROBLEM).read_text(encoding="utf-8", errors="replace").strip()
    return jobs


def describe(jobs: list[dict[str, str]]) -> str:
    """What `waiting` gives, for the terminal."""
    lines = []
    for wants in dict.fromkeys(job["wants"] for job in jobs):
        lines.append("Waiting for your results in:")
        for job in (job for job in jobs if job["wants"] == wants):
            lines.append(f"  {job['folder']}" + (f"\n    not taken in: {job['problem']}" if "problem" in job else ""))
        lines.append(wants)
    return "\n".join(lines)
