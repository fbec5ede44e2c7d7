"""The versions of each fidelity's code that a store has results of. A run's hash covers its version's id."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field

from mfopt.cfd.source_files import SolverCode
from mfopt.errors import MfoptError
from mfopt.store.store import CODE_VERSIONS, Store


class CodeChangedError(MfoptError):
    """A solver's code differs from the code that gave the stored results."""


@dataclass
class CodeVersion:
    """Files join it as they are discovered, as by a late import, so its id is fixed when it is first seen."""

    id: str | None
    """None adds nothing to a run's hash."""
    revision: int
    digests: dict[str, str | None] = field(default_factory=dict)
    """By the names of `SolverCode.files`; None for a file that the solver writes."""
    has_result: bool = False
    """Until a job has ended, a change in a data file is taken for that job's output."""


class CodeTracker:
    """Selects the stored version that matches `code`, or a new one. Nothing is written before `record_code`.

    Changes in the files named by `ignored_files` do not count.
    """

    def __init__(self, store: Store, fidelity_name: str, code: SolverCode, ignored_files: Sequence[str] = ()) -> None:
        self._store, self._fidelity_name, self._code, self._ignored_files = store, fidelity_name, code, ignored_files
        stored = store.get(CODE_VERSIONS, {}).get(fidelity_name)
        self._versions = [CodeVersion(**version) for version in stored or ()]
        self._stored = stored
        self.is_migrating = stored is None and any(run.fidelity == fidelity_name for run in store.runs())
        """Whether the store has runs from before versions were recorded. They keep their hashes, as this code's."""
        matches = [version for version in self._versions if self._find_change(version, code) is None]
        if not matches:
            digests = {name: file.digest for name, file in code.files.items()}
            has_id = not self.is_migrating and (code.revision > 1 or bool(digests))
            identity = json.dumps([code.revision, digests], sort_keys=True).encode()
            version_id = hashlib.sha256(identity).hexdigest()[:12] if has_id else None
            matches = [CodeVersion(version_id, code.revision, digests)]
            self._versions += matches
        self.version = matches[0]

    def _find_change(self, version: CodeVersion, code: SolverCode) -> str | None:
        if version.revision != code.revision:
            return f"the solver's revision was {version.revision}, and is {code.revision} in this release of mfopt"
        for name, file in code.files.items():
            is_settled = version.has_result or not file.may_be_output
            is_ignored = file.matches(self._ignored_files)
            if is_settled and not is_ignored and version.digests.get(name) not in (None, file.digest):
                return f"{file.location} has changed" if file.digest else f"{file.location} is missing"
        return None

    def _require_match(self, version: CodeVersion, code: SolverCode) -> None:
        if change := self._find_change(version, code):
            remedy = (
                f"Restore it, or use another directory. If the change affects no result, list the file under "
                f"fidelities.{self._fidelity_name}.ignore_changes."
                if version.revision == code.revision
                else "Continue with the release that began them, or use another directory."
            )
            raise CodeChangedError(
                f"fidelities.{self._fidelity_name}.solver: {change} since the runs in {self._store.folder} began, "
                f"so their results could not be compared with new ones. {remedy}"
            )

    def require_version(self, version_id: str | None) -> None:
        """Raise CodeChangedError, naming the changed file, unless the code is that of the version `version_id`."""
        for version in self._versions:
            if version.id == version_id:
                self._require_match(version, self._code)
                self.version = version
                return

    def record_code(self, code: SolverCode, has_result: bool = False) -> None:
        """Add the files of `code` to the version and store it. Raises CodeChangedError if one has changed."""
        self._require_match(self.version, code)
        self._code, digests = code, self.version.digests
        for name, file in code.files.items():
            if digests.setdefault(name, file.digest) not in (None, file.digest):
                is_output = file.may_be_output and not self.version.has_result
                digests[name] = None if is_output else file.digest
        self.version.has_result |= has_result
        if (versions := [asdict(version) for version in self._versions]) != self._stored:
            self._store.put(CODE_VERSIONS, self._store.get(CODE_VERSIONS, {}) | {self._fidelity_name: versions})
            self._stored, self.is_migrating = versions, False
