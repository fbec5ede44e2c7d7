"""Where jobs run, and what each may use."""

import math
import re
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, field_validator

from mfopt.settings import Settings, lowered

# Projects and queues are often numbers, which YAML does not read as text.
Word = Annotated[str, Field(min_length=1, coerce_numbers_to_str=True)]

_MEMORY = re.compile(r"(\d+(?:\.\d+)?) ?([MGT])(?:i?B)?", re.IGNORECASE)


def _parse_mebibytes(text: str) -> int | None:
    size = _MEMORY.fullmatch(text)
    return math.ceil(float(size[1]) * 1024 ** "MGT".index(size[2].upper())) if size else None


class Resources(Settings):
    """What one job of a fidelity may use."""

    cores: int = Field(default=1, ge=1)
    """Cores, and so threads, for each rank."""
    ranks: int = Field(default=1, ge=1)
    """MPI ranks to reserve; the command is started once, and launches them itself."""
    memory: str | None = None
    """Memory for each rank on a cluster, with a unit of MB, GB or TB; by default the scheduler's own."""
    queue: Word | None = None
    """The queue or partition; by default the scheduler's own."""
    account: Word | None = None
    """The account or project to charge; by default the scheduler's own."""
    time_limit: float = Field(default=24 * 3600.0, gt=0, strict=True)
    """Wall-clock time after which the job is ended, in seconds or as "HH:MM:SS"."""
    options: tuple[Word, ...] = ()
    """More arguments for sbatch, qsub or bsub, one word each."""

    @property
    def memory_mebibytes(self) -> int | None:
        """`memory` in MiB. Its units are powers of 1024, as in all three schedulers."""
        return None if self.memory is None else _parse_mebibytes(self.memory)

    @field_validator("memory", mode="before")
    @classmethod
    def _check_memory(cls, value: object) -> object:
        if value is not None and not _parse_mebibytes(str(value)):
            raise ValueError('should be a positive size with a unit of MB, GB or TB, such as "4GB"')
        return value

    @field_validator("time_limit", mode="before")
    @classmethod
    def _clock_to_seconds(cls, value: object) -> object:
        if not isinstance(value, str):
            return value
        # Two fields are refused: Slurm reads "12:00" as minutes and LSF as hours.
        if not (clock := re.fullmatch(r"(\d+):([0-5]\d):([0-5]\d)", value)):
            raise ValueError('should be a number of seconds or "HH:MM:SS"')
        hours, minutes, seconds = map(int, clock.groups())
        return 3600 * hours + 60 * minutes + seconds


class LauncherSettings(Settings):
    """Where jobs run."""

    kind: Annotated[Literal["local", "slurm", "pbs", "lsf"], BeforeValidator(lowered)] = "local"
    """This machine, or a cluster's scheduler."""
    slots: int | None = Field(default=None, ge=1)
    """Jobs under way at once; by default the usable cores of this machine, or 8 on a cluster."""
    poll_interval: float = Field(default=15.0, gt=0)
    """Time between two questions to the scheduler, in seconds."""
    file_lag: float = Field(default=90.0, ge=2)
    """The longest that a file written on a compute node may take to show here, in seconds."""
