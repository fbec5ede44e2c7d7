"""`python -m mfopt run` is stopped in every way, and loses nothing."""

import fcntl
import json
import os
import pty
import random
import shutil
import signal
import termios
import time
from contextlib import suppress

import pytest
from studies import CELLS, alive, contents, until

pytestmark = pytest.mark.slow


def hold_two_jobs(desk, **options):
    """Start a study, and let it come to wait for two jobs, once the baseline is in."""
    desk.order({3: "wait", 4: "wait"})
    driver = desk.start(**options)
    until(lambda: len(desk.starts()) == 4 and (desk.folder / "summary.json").exists())
    return driver, [pid for _, pid in desk.starts()[2:]]


def test_twenty_kills_lose_no_run_and_repeat_none(desk):
    # The embedded solver's fields give the proxy something to be killed over.
    fidelities = {"coarse": {"cells": CELLS["coarse"], "cost": 0.25}, "fine": desk.fidelity("fine", 1)}
    desk.write(fidelities=fidelities, budget=100)
    desk.order({"all": "slow"})
    chance, recorder, kept, caught_running = random.Random(0), desk.folder / "cases.sql", set(), 0

    def stamp():
        with suppress(FileNotFoundError):
            return recorder.stat().st_mtime_ns

    for _ in range(20):
        before, driver = stamp(), desk.start()
        until(lambda: stamp() != before or driver.poll() is not None)  # noqa: B023
        if chance.random() < 0.6:  # The other kills strike while it takes up where it was.
            count = len(desk.stored("runs"))
            until(lambda: len(desk.stored("runs")) > count or driver.poll() is not None)  # noqa: B023
        time.sleep(chance.uniform(0, 1.2))
        driver.kill()
        desk.finish(driver, -signal.SIGKILL)
        runs = desk.stored("runs")
        done = {(run.key, json.dumps(run.quantities)) for run in runs if run.state == "done"}
        assert kept <= done
        kept, caught_running = done, caught_running + any(run.state == "pending" for run in runs)
    assert caught_running >= 5

    desk.run("--set", f"budget={sum(each.cost for each in desk.stored('evaluations')) + 3}")
    summary, runs = desk.check_finished(), desk.stored("runs")
    assert kept <= {(run.key, json.dumps(run.quantities)) for run in runs}
    jobs = sorted(path.parent.parent.name for path in desk.folder.glob("jobs/*/attempt-*/started"))
    assert jobs == sorted(run.key for run in runs)
    assert len(runs) == len(desk.stored("evaluations"))
    results = [json.loads((desk.folder / "jobs" / name / "result.json").read_text()) for name, _ in desk.starts()]
    flow = summary["baseline"]["quantities"]["mass_flow"]
    feasible = [result["efficiency"] for result in results if abs(result["mass_flow"] / flow - 1) <= 0.01]
    assert summary["best"]["objective"] == max(feasible)


def test_ctrl_c_leaves_the_jobs_running_and_the_next_run_takes_them_in(desk):
    driver, jobs = hold_two_jobs(desk)
    os.killpg(driver.pid, signal.SIGINT)
    assert "the same command resumes" in desk.finish(driver, 130)[1]
    assert all(map(alive, jobs))
    assert sum(each["running"] for each in desk.ask("status", desk.folder)["evaluations"].values()) == 2
    desk.release()
    desk.run()
    desk.check_finished()


@pytest.mark.parametrize("disowned", [False, True])
def test_a_closed_terminal_loses_nothing(desk, disowned):
    def take_terminal():
        fcntl.ioctl(0, termios.TIOCSCTTY, 0)
        signal.signal(signal.SIGHUP, signal.SIG_IGN if disowned else signal.SIG_DFL)

    window, terminal = pty.openpty()
    driver, jobs = hold_two_jobs(desk, stdin=terminal, stdout=terminal, stderr=terminal, preexec_fn=take_terminal)
    os.close(terminal)
    assert b"budget" in os.read(window, 4096)
    os.close(window)
    if disowned:
        desk.release()
        driver.wait(240)
    else:
        assert driver.wait(240) == -signal.SIGHUP
        assert all(map(alive, jobs))
        desk.release()
        desk.run()
    desk.check_finished()


def test_during_a_run_a_second_driver_is_refused_and_status_and_export_work(desk):
    driver, _ = hold_two_jobs(desk)
    status = desk.ask("status", desk.folder)
    assert status["evaluations"]["fine"].keys() >= {"done", "failed", "cpu_seconds"}
    assert [sum(each[key] for each in status["evaluations"].values()) for key in ("done", "running")] == [2, 2]

    def study_files():
        return {path: held for path, held in contents(desk.folder).items() if path.name != "started"}  # Heartbeats.

    before = study_files()
    assert "Another run is using" in desk.run("--set", "budget=9", code=1)[1]
    assert study_files() == before
    assert desk.ask("export", desk.folder, "--format", "stl")["design"] == "best"
    assert (desk.folder / "export" / "evaluations.csv").read_text().count(",pending,") == 2
    desk.release()
    printed, errors = desk.finish(driver)
    assert "The best blade is" in printed
    assert all(line.startswith("budget ") for line in errors.splitlines()), errors
    assert sorted(path.name for path in desk.root.iterdir()) == ["case.yaml", "study"]
    folders = sorted(path.name for path in desk.folder.iterdir() if path.is_dir())
    assert folders == ["best", "export", "jobs"]
    desk.check_finished()


def test_a_folder_that_is_moved_while_jobs_run_resumes_and_then_continues_on_a_raised_budget(desk):
    driver, jobs = hold_two_jobs(desk)
    old, desk.folder = desk.folder, desk.folder.rename(desk.root / "moved & renamed")
    assert "error: " in desk.finish(driver, 1)[1]
    assert not old.exists() and all(map(alive, jobs))
    desk.release()
    desk.run()
    summary, starts = desk.check_finished(), desk.starts()

    assert json.loads(desk.run("--json")[0]) == summary == desk.check_finished()
    assert desk.starts() == starts
    assert "machine.rpm was" in desk.run("--set", "machine.rpm=12000", code=1)[1]

    earlier = desk.stored("evaluations")
    desk.run("--set", "budget=6")
    assert desk.check_finished()["budget"] == 6
    assert desk.stored("evaluations")[: len(earlier)] == earlier


def test_deleted_job_folders_cost_only_the_jobs_that_were_under_way(desk):
    driver, _ = hold_two_jobs(desk)
    names = [name for name, _ in desk.starts()]
    for name in (next(run.key for run in desk.stored("runs") if run.fidelity == "coarse"), names[2]):
        (desk.folder / "jobs" / name).rename(desk.controls / name)  # As a file manager's bin does.
    until(lambda: [name for name, _ in desk.starts()].count(names[2]) == 2)
    driver.kill()
    driver.wait()
    (desk.folder / "jobs" / names[3]).rename(desk.controls / names[3])
    desk.release()
    desk.run()
    assert desk.check_finished(run_twice=names[2:])["failures"] == []


@pytest.fixture
def small_disk(mount_disk):
    return mount_disk("48m")


def test_a_full_disk_gives_one_message_loses_nothing_and_resumes(desk, small_disk):
    def leave_free(size):
        (small_disk / "filler").unlink(missing_ok=True)
        (small_disk / "filler").write_bytes(bytes(shutil.disk_usage(small_disk).free - size))

    def check_message(errors):
        message, *more = [line for line in errors.splitlines() if not line.startswith("budget ")]
        assert not more, errors
        assert message.startswith("error: ") and ("disk" in message or "space" in message), errors

    desk.folder = small_disk / "study"
    driver, _ = hold_two_jobs(desk)
    names = [name for name, _ in desk.starts()]
    done = [run for run in desk.stored("runs") if run.state == "done"]
    leave_free(0)
    desk.release()
    check_message(desk.finish(driver, 1)[1])
    for size in (0, 40_000, 300_000):  # It runs out at another write each time.
        leave_free(size)
        check_message(desk.run(code=1)[1])
    (small_disk / "filler").unlink()
    desk.run()
    repeated = [name for name in names[2:] if [each for each, _ in desk.starts()].count(name) > 1]
    assert desk.check_finished(run_twice=repeated)["failures"] == []
    assert len(done) == 2 and all(run in desk.stored("runs") for run in done)
