import os
import shutil
import signal
import subprocess
import sys
import time

import psutil
import pytest

from mfopt.errors import MfoptError
from mfopt.jobs.job import Job
from mfopt.jobs.launcher import log_tail, make_launcher
from mfopt.jobs.settings import LauncherSettings
from mfopt.store.store import Store

GATED = "echo once >> runs; echo $PPID > runner; echo $$ > pid; until [ -e go ]; do sleep 0.05; done"


@pytest.mark.parametrize(
    ("command", "reason", "exit_code"),
    [
        (["no-such-solver"], "command not found: no-such-solver", 127),
        (["/"], "cannot start /: Permission denied", 126),
        (["echo", "\0"], "cannot start echo: embedded null byte", 126),
        ("ulimit -c 0; kill -SEGV $$", "ended by signal 11 (Segmentation fault", -11),
        ("kill 0", "ended by signal 15", -15),
    ],
)
def test_a_failure_has_a_plain_reason_and_is_final(local, command, reason, exit_code):
    status = local.run(local.job(command))
    assert status.failure.startswith(reason)
    assert (status.interrupted, status.exit_code) == (False, exit_code)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGHUP, signal.SIGKILL])
def test_a_job_outlives_its_driver_and_does_not_keep_its_claim(local, number):
    job = local.job(GATED)
    code = f"""
import signal, sys, time
from mfopt.jobs.launcher import Job, LauncherSettings, Path, make_launcher
from mfopt.store.store import Store
signal.signal(signal.SIGINT, signal.SIG_DFL)
signal.signal(signal.SIGHUP, signal.SIG_DFL)
with Store(sys.argv[1]).claim():
    make_launcher(LauncherSettings()).submit(Job(Path(sys.argv[1]), {job.command!r}))
    time.sleep(60)
"""
    with subprocess.Popen([sys.executable, "-c", code, job.folder], start_new_session=True) as driver:
        local.process(job, "pid")
        os.killpg(driver.pid, number)
    with Store(job.folder).claim():
        assert local.states_for(0.2, job) == {"running"}
    (job.folder / "go").touch()
    assert local.run(job).failure is None
    assert (job.folder / "runs").read_text() == "once\n"


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL], ids=["shutdown", "kill"])
def test_a_job_that_loses_its_runner_is_stopped_and_may_run_again(local, number):
    job = local.job(GATED)
    local.launcher.submit(job)
    command = local.process(job, "pid")
    local.process(job, "runner").send_signal(number)
    status = local.wait(job.folder)
    assert status.interrupted
    assert status.failure.startswith("vanished")
    assert not local.alive(command)
    (job.folder / "go").touch()
    assert local.run(job).failure is None


def test_repeated_interruptions_raise_and_never_fail_the_job(local):
    job = local.job("echo once >> runs; [ -e repaired ] || { echo last output; kill -9 $PPID; }")
    for _ in range(2):
        assert [local.run(job).interrupted for _ in range(3)] == [True] * 3
        with pytest.raises(MfoptError, match=r"(?s)interrupted 3 times.*vanished.*last output"):
            local.launcher.submit(job)
        assert local.launcher.status(job.folder).interrupted
    (job.folder / "repaired").touch()
    local.launcher = local.new_launcher()
    assert local.run(job).failure is None
    assert (job.folder / "runs").read_text() == "once\n" * 7


@pytest.mark.slow
def test_time_spent_suspended_does_not_count_against_the_time_limit(local):
    job = local.job(GATED, time_limit=6)
    local.launcher.submit(job)
    processes = [local.process(job, name) for name in ("runner", "pid")]
    for process in processes:
        process.suspend()
    time.sleep(6)
    for process in processes:
        process.resume()
    assert local.states_for(0.6, job) == {"running"}
    (job.folder / "go").touch()
    assert local.wait(job.folder).failure is None


def test_a_copy_of_a_running_job_is_interrupted_and_leaves_the_original_alone(local):
    job = local.job(GATED)
    local.launcher.submit(job)
    command = local.process(job, "pid")
    assert local.wait(shutil.copytree(job.folder, local.root / "copy")).interrupted
    assert local.alive(command)


def test_an_ended_job_leaves_no_process_and_no_zombie(local):
    job = local.job(f"sleep 300 & echo $! > straggler; {GATED}")
    local.launcher.submit(job)
    straggler, runner = local.process(job, "straggler"), local.process(job, "runner")
    (job.folder / "go").touch()
    assert local.wait(job.folder).failure is None
    assert not local.alive(straggler)
    local.until(lambda: not psutil.pid_exists(runner.pid))


@pytest.mark.parametrize("ending", ["", "time.sleep(300)"], ids=["ended", "cancelled"])
def test_cpu_time_includes_grandchildren(local, ending):
    code = f"import os, time\nwhile time.process_time() < 0.3: pass\nprint(os.getpid(), flush=True)\n{ending}"
    job = local.job(["sh", "-c", '"$0" -c "$1"; true', sys.executable, code])
    local.launcher.submit(job)
    if ending:
        local.process(job, "log.txt")
        local.launcher.cancel(job.folder)
    assert local.wait(job.folder).cpu_seconds > 0.27  # The kernel counts in hundredths.


def test_another_kind_of_launcher_does_not_take_over_a_live_job(local):
    job = local.job(GATED)
    local.launcher.submit(job)
    with pytest.raises(MfoptError, match=r"submitted with launcher\.kind local"):
        make_launcher(LauncherSettings(kind="pbs")).submit(job)


def test_the_log_tail_copes_with_any_log(tmp_path):
    assert log_tail(tmp_path) == ""
    (tmp_path / "log.txt").write_bytes(b"step\n" * 100_000 + b"20 \xb0C\nlast\n")
    assert log_tail(tmp_path, lines=2) == "20 \ufffdC\nlast"


def test_the_runner_imports_nothing_heavy():
    code = "import sys, mfopt.jobs.runner; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"pydantic", "numpy", "psij", "psutil"} & set(modules)


@pytest.fixture
def small_disk(mount_disk):
    return mount_disk("2m")


@pytest.mark.parametrize("then", ["exit 1", "exit 0", "rm ../filler; cat complaint; exit 1"])
def test_a_full_disk_stops_the_study_and_never_counts_against_the_job(local, small_disk, then):
    fill = 'error=$(head -c 3000000 /dev/zero 2>&1 > ../filler); cat() { echo "$error"; }'
    job = Job(small_disk / "job", ["sh", "-c", f"[ -e ../freed ] && exit 0; {fill}; {then}"])
    for _ in range(4):
        (small_disk / "filler").unlink(missing_ok=True)
        local.launcher = local.new_launcher()
        status = local.run(job)
        assert (status.failure, status.interrupted) == ("the disk was full", True)
        with pytest.raises(MfoptError, match="ran out of disk space"):
            local.launcher.submit(job)
    (small_disk / "filler").unlink(missing_ok=True)
    (small_disk / "freed").touch()
    local.launcher = local.new_launcher()
    assert local.run(job).failure is None


def test_submitting_and_storing_on_a_full_disk_give_a_message_and_work_later(local, small_disk):
    job, store = Job(small_disk / "job", ["true"]), Store(small_disk)
    store.add_run("first", "fine", "design")
    with pytest.raises(OSError, match="No space"):
        (small_disk / "filler").write_bytes(bytes(3_000_000))
    with pytest.raises(MfoptError, match="No space left"):
        local.launcher.submit(job)
    with pytest.raises(MfoptError, match="disk is full"):
        store.add_run("second", "fine", "design")
    assert [run.key for run in Store.read(small_disk).runs()] == ["first"]
    (small_disk / "filler").unlink()
    store.add_run("second", "fine", "design")
    assert local.run(job).failure is None
