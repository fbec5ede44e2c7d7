"""Studies through a real Slurm."""

import json
import os
import shutil
import subprocess

import pytest
from studies import CELLS, until

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def slurm(desk, tmp_path):
    if not (shutil.which("sinfo") and subprocess.run("sinfo", capture_output=True).returncode == 0):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("no Slurm answers; .ci/start-slurm starts one")
    desk.write(launcher={"kind": "slurm", "slots": 2, "poll_interval": 0.3, "file_lag": 2})
    yield
    if ids := list(receipts(tmp_path).values()):
        subprocess.run(["scancel", *ids], capture_output=True)


def receipts(folder):
    """Slurm's ids of the jobs under a folder, by their attempt's folder."""
    return {path.parent: json.loads(path.read_text()) for path in folder.rglob("receipt.json")}


def test_a_study_with_the_embedded_solver_runs_through_slurm_after_a_wrong_queue_is_corrected(desk):
    desk.write(fidelities={name: {"cells": cells, "resources": {"queue": "main"}} for name, cells in CELLS.items()})
    assert "The scheduler refused" in desk.run("--set", "fidelities.coarse.resources.queue=nowhere", code=1)[1]
    desk.run()
    assert desk.check_finished()["baseline"]["quantities"]["pressure_ratio"] == pytest.approx(1.4, abs=0.1)
    assert len(set(receipts(desk.folder).values())) == len(desk.stored("runs"))


def test_a_study_outlasts_a_cancelled_job_a_silent_scheduler_and_a_move_with_a_job_in_the_queue(desk, monkeypatch):
    programs, silence, hold = (desk.controls / name for name in ("bin", "silence", "hold"))
    programs.mkdir()
    for name in ("sbatch", "squeue"):
        held = f'[ -e "{hold}" ] && set -- --hold "$@"' if name == "sbatch" else ""
        outage = f'[ -e "{silence}" ] && echo "error: Unable to contact slurm controller" >&2 && exit 1'
        (programs / name).write_text(f'#!/bin/sh\n{outage}\n{held}\nexec {shutil.which(name)} "$@"\n')
        (programs / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(programs), prepend=os.pathsep)
    desk.write(fidelities={"fine": desk.fidelity("fine", 1)}, launcher=desk.case["launcher"] | {"slots": 1})

    def next_in_queue():
        def waiting():
            return [id for place, id in receipts(desk.folder).items() if not (place / "started").exists()]

        return until(lambda: [id for id in waiting() if id not in seen])[0]

    desk.order({1: "wait"})
    driver, seen = desk.start(), []
    until(desk.starts)
    silence.touch()
    desk.release()
    until(lambda: len(list(desk.folder.glob("jobs/*/attempt-1/request.json"))) == 2)
    assert any("not confirmed" in line for line in driver.stderr)
    assert [run.state for run in desk.stored("runs")] == ["done", "pending"]
    hold.touch()
    silence.unlink()

    seen.append(next_in_queue())
    subprocess.run(["scancel", seen[0]], check=True)
    queued = next_in_queue()
    driver.kill()
    driver.wait()
    desk.folder = desk.folder.rename(desk.root / "moved")
    hold.unlink()
    subprocess.run(["scontrol", "release", queued], check=True)
    desk.run()
    summary = desk.check_finished()
    assert summary["failures"] == []
    assert summary["evaluations"]["fine"]["done"] == 4
