import json
import os
import shlex
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from mfopt.errors import MfoptError
from mfopt.jobs.job import Job
from mfopt.jobs.launcher import make_launcher
from mfopt.jobs.settings import LauncherSettings, Resources

PROGRAMS = {
    "slurm": ["sbatch", "squeue", "scancel"],
    "pbs": ["qsub", "qstat", "qdel"],
    "lsf": ["bsub", "bjobs", "bkill"],
}
HOLD = {"slurm": "--hold", "pbs": "-h", "lsf": "-H"}
SLURM = pytest.param("slurm", marks=pytest.mark.slow)
PBS_AND_LSF = ["pbs", pytest.param("lsf", marks=pytest.mark.slow)]


class Site:
    """A place where jobs run: this machine, a real Slurm, or a mock of PBS or LSF."""

    def __init__(self, kind, root):
        self.kind, self.root = kind, root
        self.settings = LauncherSettings(kind=kind, poll_interval=0.3, file_lag=2)
        self.launcher = self.new_launcher()
        self.programs = PROGRAMS.get(kind, [])
        self.bin, self.state = root / "bin", root / "state"
        self.bin.mkdir()
        self.state.mkdir()
        mock = [sys.executable, "-S", str(Path(__file__).with_name("mock_scheduler.py")), str(self.state)]
        self._real = {name: [shutil.which(name)] if kind == "slurm" else [*mock, name] for name in self.programs}
        self._folders = []
        self.misbehave(self.programs, '"$@"')

    def new_launcher(self):
        return make_launcher(self.settings)

    def misbehave(self, programs, script):
        """Replace the scheduler's programs by a shell script, in which "$@" calls the real one."""
        for name in programs:
            scratch = self.bin / "scratch"
            scratch.write_text(f'#!/bin/sh\nset -- {shlex.join(self._real[name])} "$@"\n{script}\n')
            scratch.chmod(0o755)
            scratch.rename(self.bin / name)

    def job(self, command, name=None, held=False, **resources):
        """A job in a new folder. A string is run as a shell script."""
        folder = self.root / (name or f"job{len(self._folders)}")
        folder.mkdir()
        self._folders.append(folder)
        if held:
            resources["options"] = [HOLD[self.kind]]
        command = ["sh", "-c", command] if isinstance(command, str) else command
        return Job(folder, command, Resources(**{"time_limit": 120, **resources}))

    def run(self, job):
        self.launcher.submit(job)
        return self.wait(job.folder)

    def wait(self, folder):
        return self.until(lambda: (status := self.launcher.status(folder)).state == "ended" and status)

    def states_for(self, seconds, job):
        """The states seen while polling for a while."""
        deadline, states = time.monotonic() + seconds, set()
        while time.monotonic() < deadline:
            states.add(self.launcher.status(job.folder).state)
            time.sleep(0.05)
        return states

    def process(self, job, pid_file):
        """The process whose id the job writes to a file."""
        path = job.folder / pid_file
        return psutil.Process(int(self.until(lambda: path.exists() and path.read_text())))

    def cancel_behind_its_back(self, job):
        subprocess.run([self.programs[2], self.read_job_id(job)], check=True)

    @staticmethod
    def read_job_id(job):
        return json.loads((job.folder / "attempt-1/receipt.json").read_text())

    def clean_up(self):
        self.misbehave(self.programs, '"$@"')
        for folder in self._folders:
            with suppress(MfoptError):
                self.launcher.cancel(folder)

    @staticmethod
    def until(condition):
        deadline = time.monotonic() + 120
        while not (value := condition()):
            assert time.monotonic() < deadline, "waited in vain"
            time.sleep(0.02)
        return value

    @staticmethod
    def alive(process):
        with suppress(psutil.NoSuchProcess):
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
        return False


def _open_site(kind, tmp_path, monkeypatch):
    if kind == "slurm" and not (shutil.which("sinfo") and subprocess.run("sinfo", capture_output=True).returncode == 0):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("no Slurm answers; .ci/start-slurm starts one")
    site = Site(kind, tmp_path)
    monkeypatch.setenv("PATH", str(site.bin), prepend=os.pathsep)
    yield site
    site.clean_up()


@pytest.fixture(params=["local", *PBS_AND_LSF, SLURM])
def site(request, tmp_path, monkeypatch):
    yield from _open_site(request.param, tmp_path, monkeypatch)


@pytest.fixture(params=[*PBS_AND_LSF, SLURM])
def cluster(request, tmp_path, monkeypatch):
    yield from _open_site(request.param, tmp_path, monkeypatch)


@pytest.fixture
def local(tmp_path, monkeypatch):
    yield from _open_site("local", tmp_path, monkeypatch)
