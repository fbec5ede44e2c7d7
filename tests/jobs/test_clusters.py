import json
import re
import subprocess
from dataclasses import replace

import pytest

from mfopt.errors import MfoptError
from mfopt.jobs import schedulers
from mfopt.jobs.launcher import log_tail, make_launcher
from mfopt.jobs.settings import LauncherSettings, Resources

ONCE = "echo once >> runs"
GATED = f"{ONCE}; echo $PPID > runner; echo $$ > pid; until [ -e go ]; do sleep 0.05; done"
LONGER_THAN_THE_LAG = 3
slurm_only = pytest.mark.parametrize("cluster", [pytest.param("slurm", marks=pytest.mark.slow)], indirect=True)


def test_a_job_waits_in_the_queue_until_someone_cancels_it(cluster):
    job = cluster.job(ONCE, held=True)
    cluster.launcher.submit(job)
    assert cluster.states_for(LONGER_THAN_THE_LAG, job) == {"queued"}
    cluster.cancel_behind_its_back(job)
    status = cluster.wait(job.folder)
    assert status.failure.startswith("cancelled in the queue")
    assert status.interrupted


def test_cancelling_takes_a_job_out_of_the_queue(cluster):
    job = cluster.job(ONCE, held=True)
    cluster.launcher.submit(job)
    name = json.loads((job.folder / "attempt-1/request.json").read_text())["name"]
    scheduler = schedulers.SCHEDULERS[cluster.kind]()
    assert name in [entry.name for entry in scheduler.entries()]
    cluster.new_launcher().cancel(job.folder)
    assert cluster.launcher.status(job.folder).failure == "cancelled in the queue"
    assert {entry.state for entry in scheduler.entries() if entry.name == name} <= {"CANCELLED"}


@pytest.mark.slow
def test_a_job_that_someone_cancels_while_it_runs_is_run_again(cluster):
    job = cluster.job(GATED)
    cluster.launcher.submit(job)
    cluster.process(job, "pid")
    cluster.cancel_behind_its_back(job)
    status = cluster.wait(job.folder)
    assert status.failure.startswith("cancelled while running")
    assert status.interrupted
    (job.folder / "go").touch()
    assert cluster.run(job).failure is None


@pytest.mark.slow
def test_a_job_that_dies_with_its_node_runs_again(cluster):
    job = cluster.job("[ -e died ] || { touch died; kill -9 $PPID $$; }")
    status = cluster.run(job)
    assert status.failure.startswith("vanished")
    assert status.interrupted
    assert cluster.run(job).failure is None


def test_a_refusal_gives_the_schedulers_message_and_can_be_corrected(cluster):
    job = cluster.job(ONCE, queue="no $such; queue")
    with pytest.raises(MfoptError, match=r"invalid partition|Unknown queue|No such queue"):
        cluster.launcher.submit(job)
    assert cluster.launcher.status(job.folder).state == "unsubmitted"
    assert cluster.run(replace(job, resources=Resources(queue="main"))).failure is None


@pytest.mark.slow
@pytest.mark.parametrize("outage", ["echo 'error 15031' >&2; exit 1", "exec sleep 30"], ids=["errors", "hangs"])
def test_an_outage_neither_fails_nor_repeats_a_job(cluster, outage, monkeypatch, caplog):
    running, queued, late = cluster.job(GATED), cluster.job(ONCE, held=True), cluster.job(ONCE)
    cluster.launcher.submit(running)
    cluster.launcher.submit(queued)
    cluster.process(running, "pid")
    monkeypatch.setattr(schedulers, "ANSWER_SECONDS", 2)
    cluster.misbehave(cluster.programs, outage)
    cluster.launcher.submit(late)
    assert cluster.states_for(LONGER_THAN_THE_LAG, queued) == {"queued"}
    assert cluster.states_for(LONGER_THAN_THE_LAG, late) == {"queued"}
    (running.folder / "go").touch()
    assert cluster.wait(running.folder).failure is None
    assert "does not answer" in caplog.text
    cluster.misbehave(cluster.programs, '"$@"')
    assert cluster.wait(late.folder).failure is None
    assert cluster.launcher.status(queued.folder).state == "queued"
    assert [(job.folder / "runs").read_text() for job in (running, late)] == ["once\n"] * 2


def test_a_job_whose_confirmation_was_lost_is_found_and_not_sent_again(cluster):
    job = cluster.job(ONCE, held=True)
    sent = cluster.root / "sent"
    cluster.misbehave(cluster.programs[:1], f'"$@" >> {sent}; echo Socket timed out >&2; exit 1')
    cluster.launcher.submit(job)
    cluster.launcher = cluster.new_launcher()
    assert cluster.states_for(1.5, job) == {"queued"}
    assert len(sent.read_text().splitlines()) == 1


def test_a_job_that_is_queued_twice_runs_once(cluster):
    job = cluster.job(ONCE)
    cluster.launcher.submit(job)
    [script] = job.folder.glob("attempt-1/*.job")
    subprocess.run(["sh", script], check=True)
    assert cluster.wait(job.folder).failure is None
    assert (job.folder / "runs").read_text() == "once\n"


@pytest.mark.slow
def test_a_running_job_that_the_scheduler_forgets_is_kept(cluster):
    job = cluster.job(GATED)
    cluster.launcher.submit(job)
    cluster.process(job, "pid")
    cluster.misbehave(cluster.programs[1:2], "true")
    assert cluster.states_for(LONGER_THAN_THE_LAG, job) == {"running"}


@pytest.mark.slow
def test_an_ending_that_shows_late_is_waited_for(cluster):
    job = cluster.job(ONCE)
    cluster.run(job)
    hidden = (job.folder / "attempt-1/end.json").rename(job.folder / "hidden")
    cluster.launcher = make_launcher(cluster.settings.model_copy(update={"file_lag": 60}))
    assert cluster.states_for(2, job) == {"running"}
    hidden.rename(job.folder / "attempt-1/end.json")
    assert cluster.wait(job.folder).failure is None


def test_polling_often_asks_the_scheduler_once_an_interval(cluster):
    cluster.launcher = make_launcher(LauncherSettings(kind=cluster.kind, poll_interval=600))
    job = cluster.job(ONCE, held=True)
    cluster.misbehave(cluster.programs[1:2], f'echo asked >> {cluster.root}/questions; "$@"')
    cluster.launcher.submit(job)
    cluster.states_for(1, job)
    assert (cluster.root / "questions").read_text() == "asked\n"


@pytest.mark.parametrize(
    ("cluster", "expected"),
    [
        ("pbs", ["-l select=4:ncpus=8:mpiprocs=1:mem=6144mb", "-l walltime=30:01:00", "-q main", "-A 1234", "-r n"]),
        ("lsf", ["-n 32", "-R span[block=8]", "-W 1801", "-q main", "-P 1234", "-rn"]),
        ("lsf", ["-R rusage[mem=768MB/task]", "-M 24576MB"]),
    ],
    indirect=["cluster"],
)
def test_pbs_and_lsf_are_asked_for_the_resources(cluster, expected):
    job = cluster.job(ONCE, ranks=4, cores=8, memory="6GB", time_limit="30:00:01", queue="main", account=1234)
    assert cluster.run(job).failure is None
    [arguments] = cluster.state.glob("*.arguments")
    assert [option for option in expected if option not in " ".join(json.loads(arguments.read_text()))] == []


@slurm_only
def test_slurm_reserves_the_ranks_and_starts_the_command_once(cluster):
    script = "squeue -h -j $SLURM_JOB_ID -o '%C %l %P %a %k'; srun echo rank"
    job = cluster.job(script, ranks=2, time_limit="30:00:00", account="fan", options=["--comment=it's $HOME"])
    assert cluster.run(job).failure is None
    assert log_tail(job.folder) == "2 1-06:00:00 main fan it's $HOME\nrank\nrank"


@slurm_only
def test_srun_gets_the_cores_and_memory_of_a_rank(cluster):
    job = cluster.job("srun printenv SRUN_CPUS_PER_TASK SLURM_MEM_PER_CPU", cores=2, memory="1G")
    assert cluster.run(job).failure is None
    assert log_tail(job.folder) == "2\n512"


@pytest.mark.parametrize("cluster", ["lsf"], indirect=True)
def test_the_lsf_run_limit_refers_to_the_fastest_host_model(cluster):
    lshosts = cluster.bin / "lshosts"
    lshosts.write_text(
        "#!/bin/sh\ncat <<END\n"
        "HOST_NAME      type       model  cpuf ncpus maxmem maxswp server RESOURCES\n"
        "login1       X86_64    Intel_E5  12.5    16  63.8G     4G    Yes (mg)\n"
        "node1        X86_64   EPYC_9654 116.1   192   1.4T     4G    Yes ()\n"
        "node2        X86_64 Intel_EM64T  60.0     -      -      -    Yes ()\n"
        "END\n"
    )
    lshosts.chmod(0o755)
    cluster.launcher.submit(cluster.job(ONCE, time_limit="02:00:00"))
    [arguments] = cluster.state.glob("*.arguments")
    assert "-W 120/EPYC_9654" in " ".join(json.loads(arguments.read_text()))


@slurm_only
def test_a_job_whose_folder_moved_in_the_queue_runs_again(cluster):
    job = cluster.job(ONCE, held=True)
    cluster.launcher.submit(job)
    moved = job.folder.rename(cluster.root / "moved")
    subprocess.run(["scontrol", "release", json.loads((moved / "attempt-1/receipt.json").read_text())], check=True)
    assert cluster.wait(moved).interrupted
    assert cluster.run(replace(job, folder=moved, resources=Resources())).failure is None


@slurm_only
def test_a_job_that_can_never_start_is_pointed_out(cluster, caplog):
    job = cluster.job(ONCE, queue="short", time_limit="02:00:00")
    cluster.launcher.submit(job)
    cluster.until(lambda: cluster.launcher.status(job.folder).state == "queued" and caplog.text)
    assert re.search("exceed a limit of the queue: Partition(Config|TimeLimit)", caplog.text)


def test_a_missing_scheduler_is_named(local, monkeypatch):
    monkeypatch.setenv("PATH", str(local.bin))
    with pytest.raises(MfoptError, match="bsub is not on the PATH"):
        make_launcher(LauncherSettings(kind="lsf")).submit(local.job(ONCE))
