"""Jobs that a scheduler ends. Only a job's own limits make that a failure."""

import json
import signal
import subprocess

import pytest

from mfopt.jobs.attempt import Attempt
from mfopt.jobs.schedulers import SCHEDULERS

BLOCKING = "echo $PPID > runner; echo $$ > pid; until [ -e go ]; do sleep 0.05; done"
slurm_only = pytest.mark.parametrize("cluster", [pytest.param("slurm", marks=pytest.mark.slow)], indirect=True)


def start_blocking_job(cluster, **resources):
    job = cluster.job(BLOCKING, **resources)
    cluster.launcher.submit(job)
    cluster.process(job, "pid")
    return job


@slurm_only
@pytest.mark.parametrize("handler", ["-", "'exit 0'"], ids=["killed", "exit code 0"])
def test_a_job_whose_step_is_signalled_at_the_start_of_grace_time_runs_again(cluster, handler):
    job = cluster.job(["srun", "sh", "-c", f"trap {handler} TERM; {BLOCKING}"], queue="preemptible")
    cluster.launcher.submit(job)
    cluster.process(job, "pid")
    subprocess.run(["sbatch", "--partition=main", "--ntasks=2", "--output=/dev/null", "--wrap=true"], check=True)
    status = cluster.wait(job.folder)
    assert (status.failure, status.interrupted) == ("preempted by another job", True)
    (job.folder / "go").touch()
    assert cluster.run(job).failure is None


@slurm_only
def test_exit_code_143_is_a_failure_only_if_slurm_denies_a_preemption(cluster):
    status = cluster.run(cluster.job("exit 143"))
    assert (status.failure, status.interrupted) == ("exit code 143", False)
    cluster.misbehave(["squeue"], 'case "$*" in *--jobs*) exit 1;; esac; "$@"')
    assert cluster.run(cluster.job("exit 143")).interrupted


@slurm_only
def test_a_requeued_job_is_withdrawn_and_runs_again(cluster):
    job = start_blocking_job(cluster, options=["--requeue"])
    subprocess.run(["scontrol", "requeuehold", cluster.read_job_id(job)], check=True)
    status = cluster.wait(job.folder)
    assert status.interrupted and status.failure.startswith("requeued")
    (job.folder / "go").touch()
    assert cluster.run(job).failure is None
    states = {entry.id: entry.state for entry in SCHEDULERS["slurm"]().entries()}
    assert states[cluster.read_job_id(job)] == "CANCELLED"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("cluster", "record", "failure", "interrupted"),
    [
        ("pbs", "Job Id: 7.server\n    job_state = F\n    Exit_status = -27\n", "ran out of memory", False),
        ("pbs", "Job Id: 7.server\n    job_state = F\n    Exit_status = 271\n", "cancelled while running", True),
        ("lsf", "TERM_MEMLIMIT: job killed after reaching LSF memory usage limit", "ran out of memory", False),
        ("lsf", "TERM_PREEMPT: job killed after preemption", "preempted by another job", True),
        ("lsf", "TERM_ADMIN: job killed by root or an administrator", "ended by LSF: TERM_ADMIN", True),
    ],
    indirect=["cluster"],
)
def test_the_schedulers_record_decides_whether_a_killed_job_has_failed(cluster, record, failure, interrupted):
    job = start_blocking_job(cluster)
    (cluster.state / f"{cluster.read_job_id(job).split('.')[0]}.record").write_text(record)
    cluster.cancel_behind_its_back(job)
    status = cluster.wait(job.folder)
    assert status.failure.startswith(failure)
    assert status.interrupted == interrupted


@pytest.mark.parametrize("cluster", ["lsf"], indirect=True)
def test_an_lsf_run_limit_before_the_time_limit_is_an_interruption(cluster):
    job = start_blocking_job(cluster, time_limit=3600)
    cluster.process(job, "runner").send_signal(signal.SIGUSR2)
    status = cluster.wait(job.folder)
    assert status.interrupted
    assert "before its time_limit of 3600 s" in status.failure


@pytest.mark.parametrize("cluster", ["pbs"], indirect=True)
def test_a_job_queued_by_an_earlier_release_is_picked_up(cluster):
    job = cluster.job("true")
    attempt = Attempt(job.folder, 1)
    attempt.path.mkdir()
    resources = {"cores": 1, "ranks": 1, "queue": None, "account": None, "time_limit": 60.0, "options": []}
    request = {"name": "mfopt0123456789", "launcher": "pbs", "folder": str(job.folder), "command": ["true"]}
    attempt.request.write_text(json.dumps(request | {"resources": resources}))
    attempt.receipt.write_text('"7.server"')
    subprocess.run(attempt.runner_command(request["name"]), cwd=job.folder, check=True)
    assert cluster.launcher.status(job.folder).exit_code == 0

    attempt.end.write_text('{"failure": "exit code 3", "fault": null}')
    attempt.wall_seconds.unlink()
    status = cluster.launcher.status(job.folder)
    assert (status.failure, status.interrupted, status.exit_code, status.wall_seconds) == (
        "exit code 3",
        False,
        None,
        0,
    )
