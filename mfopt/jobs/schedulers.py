"""Slurm, PBS and LSF.

PSI/J's executors submit jobs. Their script templates are replaced, as they break on paths with spaces, put
all ranks on one node, and ignore the cores of a rank on PBS and LSF. So is their polling, which fails jobs when the
scheduler does not answer and cannot find a job whose submission was cut short.
"""

import argparse
import getpass
import math
import os
import re
import shlex
import subprocess
from abc import abstractmethod
from contextlib import suppress
from pathlib import Path
from typing import IO, ClassVar, NamedTuple

import psij
from psij.executors.batch.batch_scheduler_executor import BatchSchedulerExecutor, BatchSchedulerExecutorConfig
from psij.executors.batch.lsf import LsfJobExecutor
from psij.executors.batch.pbs import PBSJobExecutor
from psij.executors.batch.slurm import SlurmJobExecutor

from mfopt.jobs.allocation import get_scheduler_environment
from mfopt.jobs.attempt import PREEMPTED, Attempt, Ending, Request
from mfopt.jobs.base import NAME_PREFIX
from mfopt.jobs.settings import Resources

ANSWER_SECONDS = 60
_NEVER_SECONDS = 10**9
_NAME = rf"(?P<name>{NAME_PREFIX}\w+)"

_OUT_OF_MEMORY = Ending(failure="ran out of memory", fault=None)
_TIME_LIMIT = Ending(failure="reached the scheduler's time limit", fault=None)
_NODE_FAILURE = Ending(failure="its node failed", fault="machine")


class SchedulerError(Exception):
    """A scheduler's command failed or took too long; the text is its message."""


class Entry(NamedTuple):
    """One line of a scheduler's list of jobs."""

    id: str
    name: str
    state: str
    reason: str = ""


class Scheduler(BatchSchedulerExecutor):
    """One kind of scheduler."""

    programs: tuple[str, ...]
    """The commands that must be on the PATH; the first one submits."""
    ended_states: frozenset[str] = frozenset()
    """States of a listed job that will run no more."""
    requeued_states: frozenset[str]
    """States that show, for a job that had started, that the scheduler has taken it off its node."""
    _list_line: str
    """Matches a listed job of ours, with the fields of an Entry as groups."""

    def __init__(self) -> None:
        config = BatchSchedulerExecutorConfig(initial_queue_polling_delay=_NEVER_SECONDS)
        super().__init__(url=None, config=config)

    def send(self, attempt: Attempt, request: Request) -> str:
        """Queue a runner for the attempt, and return the scheduler's id for it."""
        runner = shlex.join(attempt.runner_command(request["name"]))
        folder, log = (shlex.quote(str(path)) for path in (attempt.folder, attempt.runner_log))
        self._script = f"#!/bin/sh\ncd {folder} && exec {runner} >>{log} 2>&1\n"
        resources = Resources(**request["resources"])
        self._options = [*self._options_for(request["name"], resources), *resources.options]
        self.work_directory = attempt.path
        job = psij.Job(psij.JobSpec(name=request["name"]))
        try:
            self.submit(job)
        except psij.SubmitException as error:
            raise SchedulerError(error.message.strip()) from error
        return str(job.native_id)

    def get_cluster(self, request: Request, job_id: str | None) -> str | None:
        """Return the cluster or server that has the job, or None for the default one."""
        return None

    def withdraw(self, job_id: str, name: str, cluster: str | None = None) -> None:
        """Ask for a job to be cancelled. It may have ended already."""
        self._query(self._build_cancel_command(job_id, name, cluster))

    def entries(self, cluster: str | None = None) -> list[Entry]:
        """This user's mfopt jobs."""
        try:
            table = self._run_command(self._build_list_command(cluster))
        except subprocess.CalledProcessError as error:
            if "No unfinished job found" in error.output:  # Some versions of LSF call that an error.
                return []
            raise SchedulerError(error.output.strip()) from error
        return [Entry(**line.groupdict()) for line in re.finditer(self._list_line, table, re.MULTILINE)]

    @abstractmethod
    def find_ending(self, job_id: str | None, states: set[str], cluster: str | None) -> Ending | None:
        """Return the scheduler's reason for having ended a job that is listed in `states`, if it has one."""

    @abstractmethod
    def _build_list_command(self, cluster: str | None) -> list[str]:
        """Return the command whose output `_list_line` matches."""

    def _build_cancel_command(self, job_id: str, name: str, cluster: str | None) -> list[str]:
        return self.get_cancel_command(job_id)

    def _query(self, command: list[str]) -> str:
        """Return the command's output, or an empty string if it fails."""
        with suppress(subprocess.CalledProcessError, SchedulerError, OSError):
            return self._run_command(command)
        return ""

    @abstractmethod
    def _options_for(self, name: str, resources: Resources) -> list[str]:
        """Arguments of the submit command. The scheduler must not rerun a job itself."""

    def get_submit_command(self, job: psij.Job, submit_file_path: Path) -> list[str]:
        return [self.programs[0], *self._options, str(submit_file_path)]

    def generate_submit_script(self, job: psij.Job, context: dict[str, object], submit_file: IO[str]) -> None:
        submit_file.write(self._script)

    def _create_script_context(self, job: psij.Job) -> dict[str, object]:
        return {}

    def _run_command(self, cmd: list[str]) -> str:
        try:
            answer = subprocess.run(
                cmd,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                errors="replace",
                env=get_scheduler_environment(),
                timeout=ANSWER_SECONDS,
            )
        except subprocess.TimeoutExpired as error:
            raise SchedulerError(f"timed out after {ANSWER_SECONDS} s") from error
        if answer.returncode:
            raise subprocess.CalledProcessError(answer.returncode, cmd, answer.stdout + answer.stderr)
        return answer.stdout


class Slurm(Scheduler, SlurmJobExecutor):
    """Slurm lists a job for some minutes after its end, with the reason."""

    _NAME_ = "slurm"
    programs = ("sbatch", "squeue", "scancel")
    ended_states = frozenset(
        {
            "BOOT_FAIL",
            "CANCELLED",
            "COMPLETED",
            "DEADLINE",
            "FAILED",
            "NODE_FAIL",
            "OUT_OF_MEMORY",
            "PREEMPTED",
            "TIMEOUT",
        }
    )
    requeued_states = frozenset({"PENDING", "REQUEUED", "REQUEUE_FED", "REQUEUE_HOLD", "SPECIAL_EXIT"})
    _list_line = rf"^(?P<id>\d+) (?P<state>\w+) {_NAME} (?P<reason>.*)$"
    _endings: ClassVar[dict[str, Ending]] = {
        "TIMEOUT": _TIME_LIMIT,
        "OUT_OF_MEMORY": _OUT_OF_MEMORY,
        "PREEMPTED": PREEMPTED,
        "NODE_FAIL": _NODE_FAILURE,
        "BOOT_FAIL": Ending(failure="its node failed to boot", fault="machine"),
        "DEADLINE": Ending(failure="could not be run before its --deadline", fault="machine"),
    }

    def job_id_from_submit_output(self, out: str) -> str:
        """Return "ID", or "ID;CLUSTER" as sbatch --parsable prints it."""
        pattern = r"^(?:Submitted batch job )?(\d+)(?:(?: on cluster |;)(\S+))?\s*$"
        if not (line := re.search(pattern, out, re.MULTILINE)):
            raise SchedulerError(f"sbatch printed no job id: {out.strip()!r}")
        return ";".join(filter(None, line.groups()))

    def get_cluster(self, request: Request, job_id: str | None) -> str | None:
        """Until sbatch has named the cluster, return the list that it chooses from."""
        if job_id and ";" in job_id:
            return job_id.partition(";")[2]
        parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
        default = os.environ.get("SLURM_CLUSTERS") or os.environ.get("SBATCH_CLUSTERS")
        parser.add_argument("-M", "--clusters", "--cluster", nargs="?", default=default)
        return parser.parse_known_args(request["resources"]["options"])[0].clusters

    def find_ending(self, job_id: str | None, states: set[str], cluster: str | None) -> Ending | None:
        return next((ending for state, ending in self._endings.items() if state in states), None)

    def _build_list_command(self, cluster: str | None) -> list[str]:
        clusters = _optional("--clusters", cluster)
        return ["squeue", *clusters, "--me", "--all", "--noheader", "--states=all", "--format=%i %T %j %r"]

    def _build_cancel_command(self, job_id: str, name: str, cluster: str | None) -> list[str]:
        # Each cluster of a list may have a job with this id, so the name must match too.
        filters = ["--clusters", cluster, f"--name={name}"] if cluster else []
        return ["scancel", "-Q", *filters, job_id.partition(";")[0]]

    def _options_for(self, name: str, resources: Resources) -> list[str]:
        memory = _compute_mebibytes_per_core(resources)
        return [
            *("--job-name", name, "--no-requeue", "--export=ALL", "--output=/dev/null"),
            *("--ntasks", str(resources.ranks), "--cpus-per-task", str(resources.cores)),
            *("--time", str(_minutes(resources))),
            *_optional("--mem-per-cpu", f"{memory}M" if memory else None),
            *_optional("--partition", resources.queue),
            *_optional("--account", resources.account),
        ]


class Pbs(Scheduler, PBSJobExecutor):
    """OpenPBS and PBS Professional. Only live jobs are listed, as a server need not keep a history."""

    _NAME_ = "pbs"
    programs = ("qsub", "qstat", "qdel")
    requeued_states = frozenset({"Q", "H", "W"})
    # Job ID, Username, Queue, Jobname, SessID, NDS, TSK, Memory, Time, S, Time. A long server name is cut short.
    _list_line = rf"^(?P<id>\d+)\S* +\S+ +\S+ +{_NAME} .* (?P<state>[A-Z]) +\S+ *$"
    # By Exit_status: the JOB_EXEC_* values of OpenPBS's job.h.
    _endings: ClassVar[dict[str, Ending]] = {
        "-14": _NODE_FAILURE,
        "-20": _NODE_FAILURE,
        "-26": _OUT_OF_MEMORY,
        "-27": _OUT_OF_MEMORY,
        "-28": _TIME_LIMIT,
        "-29": _TIME_LIMIT,
    }

    def get_cluster(self, request: Request, job_id: str | None) -> str | None:
        """A queue may be given as QUEUE@SERVER."""
        return (request["resources"]["queue"] or "").partition("@")[2] or None

    def find_ending(self, job_id: str | None, states: set[str], cluster: str | None) -> Ending | None:
        record = self._query(["qstat", "-x", "-f", _add_server(job_id, cluster)]) if job_id else ""
        exit_status = re.search(r"^ +Exit_status = (\S+)", record, re.MULTILINE)
        return self._endings.get(exit_status[1]) if exit_status else None

    def _build_list_command(self, cluster: str | None) -> list[str]:
        return ["qstat", "-w", "-u", getpass.getuser(), *([f"@{cluster}"] if cluster else [])]

    def _build_cancel_command(self, job_id: str, name: str, cluster: str | None) -> list[str]:
        return self.get_cancel_command(_add_server(job_id, cluster))

    def _options_for(self, name: str, resources: Resources) -> list[str]:
        hours, minutes = divmod(_minutes(resources), 60)
        memory = f":mem={resources.memory_mebibytes}mb" if resources.memory else ""  # Refused outside select.
        return [
            "-f",  # No background qsub, which could hold our pipes open.
            *("-N", name, "-r", "n", "-V", "-S", "/bin/sh", "-o", "/dev/null", "-e", "/dev/null"),
            *("-l", f"select={resources.ranks}:ncpus={resources.cores}:mpiprocs=1{memory}"),
            *("-l", f"walltime={hours:02}:{minutes:02}:00"),
            *_optional("-q", resources.queue),
            *_optional("-A", resources.account),
        ]


class Lsf(Scheduler, LsfJobExecutor):
    """IBM Spectrum LSF. Only live jobs are listed."""

    _NAME_ = "lsf"
    programs = ("bsub", "bjobs", "bkill")
    ended_states = frozenset({"UNKWN", "ZOMBI"})  # Its host is unreachable.
    requeued_states = frozenset({"PEND", "PSUSP"})
    _list_line = rf"^(?P<id>\d+) +(?P<state>\w+) +{_NAME} *$"
    _endings: ClassVar[dict[str, Ending]] = {
        "TERM_MEMLIMIT": _OUT_OF_MEMORY,
        "TERM_SWAP": _OUT_OF_MEMORY,
        "TERM_CPULIMIT": _TIME_LIMIT,
        "TERM_PREEMPT": PREEMPTED,
    }

    def __init__(self) -> None:
        super().__init__()
        self._cpu_factors: dict[str, float] = {}

    def find_ending(self, job_id: str | None, states: set[str], cluster: str | None) -> Ending | None:
        if states & self.ended_states:
            return _NODE_FAILURE
        record = self._query(["bjobs", "-a", "-noheader", "-o", "exit_reason", job_id]) if job_id else ""
        if not (reason := re.search(r"TERM_\w+", record)):
            return None
        return self._endings.get(reason[0], Ending(failure=f"ended by LSF: {record.strip()}", fault="machine"))

    def _build_list_command(self, cluster: str | None) -> list[str]:
        return ["bjobs", "-noheader", "-o", "jobid stat job_name"]

    def get_submit_command(self, job: psij.Job, submit_file_path: Path) -> list[str]:
        # bsub takes a script on its standard input; an argument would be read by a shell on the node.
        return ["/bin/sh", "-c", 'exec bsub "$@" <"$0"', str(submit_file_path), *self._options]

    def _options_for(self, name: str, resources: Resources) -> list[str]:
        span = "span[hosts=1]" if resources.ranks == 1 else f"span[block={resources.cores}]"
        slot_count, memory = resources.ranks * resources.cores, _compute_mebibytes_per_core(resources)
        return [
            *("-J", name, "-rn", "-o", "/dev/null"),
            *("-n", str(slot_count)),
            *_optional("-R", span if resources.cores > 1 else None),  # The threads of a rank need one host.
            # Without the unit and "/task", the meaning of the number depends on the cluster's configuration.
            *(("-R", f"rusage[mem={memory}MB/task]", "-M", f"{memory * slot_count}MB") if memory else ()),
            *("-W", self._format_run_limit(_minutes(resources))),
            *_optional("-q", resources.queue),
            *_optional("-P", resources.account),
        ]

    def _format_run_limit(self, minutes: int) -> str:
        """LSF divides the limit by the execution host's CPU factor, relative to the model named here.

        With the fastest model, no host gets less than `minutes`. The runner enforces the limit on slower ones.
        """
        if not self._cpu_factors:
            table = self._query(["lshosts", "-w"])  # HOST_NAME, type, model, cpuf, ...
            rows = re.findall(r"^\S+ +\S+ +(\S+) +(\d+(?:\.\d+)?) ", table, re.MULTILINE)
            self._cpu_factors = {model: float(factor) for model, factor in rows}
        if len(set(self._cpu_factors.values())) < 2:
            return str(minutes)
        return f"{minutes}/{max(self._cpu_factors, key=self._cpu_factors.__getitem__)}"


SCHEDULERS: dict[str, type[Slurm | Pbs | Lsf]] = {"slurm": Slurm, "pbs": Pbs, "lsf": Lsf}


def _minutes(resources: Resources) -> int:
    """No margin is added, so a limit equal to the queue's own is accepted."""
    return math.ceil(resources.time_limit / 60)


def _compute_mebibytes_per_core(resources: Resources) -> int | None:
    memory = resources.memory_mebibytes
    return math.ceil(memory / resources.cores) if memory else None


def _add_server(job_id: str, server: str | None) -> str:
    return f"{job_id}@{server}" if server else job_id


def _optional(flag: str, value: str | None) -> list[str]:
    return [] if value is None else [flag, value]
