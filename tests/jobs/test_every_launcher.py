import json
import random
import signal
import subprocess
import sys
import time

import pytest

from mfopt.jobs.job import JobStatus
from mfopt.jobs.launcher import log_tail

GATED = "echo once >> runs; echo $$ > pid; until [ -e go ]; do sleep 0.05; done"
# A grandchild, a daemon in a session of its own, and an orphan that ignores SIGTERM and has no environment.
FAMILY = f"""
sh -c 'sleep 300 & echo $! > grandchild; wait' &
("{sys.executable}" -c 'import os, time; os.setsid(); print(os.getpid(), flush=True); time.sleep(300)' > daemon &)
(trap '' TERM; env -i /bin/sleep 300 & echo $! > stubborn)
echo $$ > child
wait
"""
RELATIVES = ["child", "grandchild", "daemon", "stubborn"]


def test_a_job_runs_once_however_often_it_is_submitted(site):
    job = site.job(GATED)
    assert site.launcher.status(job.folder) == JobStatus("unsubmitted")
    site.launcher.submit(job)
    site.launcher.submit(job)
    site.process(job, "pid")
    site.launcher = site.new_launcher()
    site.launcher.submit(job)
    assert site.launcher.status(job.folder) == JobStatus("running")
    (job.folder / "go").touch()
    status = site.wait(job.folder)
    assert (status.failure, status.interrupted) == (None, False)
    assert site.run(job) == status
    assert (job.folder / "runs").read_text() == "once\n"


def test_awkward_folders_and_arguments_stay_text(site):
    words = ["two words", "it's", '"$HOME"', "$(touch x)", "`touch x`; *", "", "a\nb", "é%j\\"]
    code = "import json, os, sys; print(json.dumps([sys.argv[1:], os.getcwd()]))"
    job = site.job([sys.executable, "-Pc", code, *words], name='it\'s a "$(touch x)" `touch x` %j\\ é\n#SBATCH -x')
    (job.folder / "json.py").write_text("raise SystemExit('an input file was imported')")
    assert site.run(job).failure is None
    assert json.loads(log_tail(job.folder)) == [words, str(job.folder.resolve())]
    assert not list(site.root.rglob("x"))


def test_a_crash_is_reported_with_its_log(site):
    job = site.job("echo step 1; sleep 0.2; echo diverged >&2; exit 3")
    status = site.run(job)
    assert (status.failure, status.interrupted, status.exit_code) == ("exit code 3", False, 3)
    assert status.wall_seconds > 0
    assert log_tail(job.folder) == "step 1\ndiverged"


def test_a_hung_job_ends_with_its_whole_family_at_the_time_limit(site):
    job = site.job(FAMILY, time_limit=3)
    site.launcher.submit(job)
    family = [site.process(job, name) for name in RELATIVES]
    status = site.wait(job.folder)
    assert (status.failure, status.interrupted) == ("reached its time limit of 3 s", False)
    assert not any(map(site.alive, family))


def test_cancelling_ends_the_whole_family_for_good(site):
    job = site.job(FAMILY)
    site.launcher.submit(job)
    family = [site.process(job, name) for name in RELATIVES]
    site.new_launcher().cancel(job.folder)
    site.until(lambda: not any(map(site.alive, family)))
    status = site.run(job)
    assert (status.failure, status.interrupted) == ("cancelled while running", False)


def test_threads_follow_the_cores(site):
    job = site.job("echo $OMP_NUM_THREADS $NUMBA_NUM_THREADS $OPENBLAS_NUM_THREADS $MKL_NUM_THREADS", cores=2)
    site.run(job)
    assert log_tail(job.folder) == "2 2 2 2"


def test_a_running_job_survives_a_move_of_its_folder(site):
    job = site.job(GATED)
    site.launcher.submit(job)
    site.process(job, "pid")
    moved = job.folder.rename(site.root / "moved")
    site.launcher = site.new_launcher()
    assert site.launcher.status(moved).state == "running"
    (moved / "go").touch()
    assert site.wait(moved).failure is None
    assert (moved / "runs").read_text() == "once\n"


DRIVER = """
import sys
from pathlib import Path
from mfopt.jobs.job import Job
from mfopt.jobs.launcher import make_launcher
from mfopt.jobs.settings import LauncherSettings
launcher = make_launcher(LauncherSettings.model_validate_json(sys.argv[1]))
print("ready", flush=True)
for folder in sys.argv[2:]:
    launcher.submit(Job(Path(folder), ["sh", "-c", "echo once >> runs"]))
"""


@pytest.mark.slow
def test_kills_at_random_moments_of_submission_neither_lose_nor_repeat_a_job(site):
    jobs, delays = [], random.Random(0)
    for _ in range(20):
        batch = [site.job("echo once >> runs") for _ in range(2)]
        command = [sys.executable, "-c", DRIVER, site.settings.model_dump_json(), *(job.folder for job in batch)]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as driver:
            driver.stdout.readline()
            time.sleep(delays.uniform(0, 0.015 if site.kind == "local" else 0.06))
            driver.kill()
        for job in batch:
            site.launcher.submit(job)
        jobs += batch
    assert [site.wait(job.folder).failure for job in jobs] == [None] * len(jobs)
    assert [(job.folder / "runs").read_text() for job in jobs] == ["once\n"] * len(jobs)


@pytest.mark.parametrize(
    "sabotage",
    [
        "subprocess.Popen = die",
        "import mfopt.jobs.local as a, mfopt.jobs.cluster as b; a.write = b.write = die",
    ],
    ids=["before the hand-over", "before the receipt"],
)
def test_a_kill_on_either_side_of_the_hand_over_runs_the_job_once(site, sabotage):
    job = site.job("echo once >> runs")
    code = f"import os, subprocess\ndef die(*_, **__): os.kill(os.getpid(), 9)\n{DRIVER}"
    code = code.replace("for folder", f"import mfopt.jobs.cluster; {sabotage}\nfor folder")
    driver = subprocess.run([sys.executable, "-c", code, site.settings.model_dump_json(), job.folder])
    assert driver.returncode == -signal.SIGKILL
    assert site.run(job).failure is None
    assert (job.folder / "runs").read_text() == "once\n"
