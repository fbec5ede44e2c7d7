"""Starts a job's command only if its scripts are unchanged: `python guard.py COMMAND...`, in the job's directory.

A queue may start a job hours after it was submitted. This imports only the standard library, so that it starts fast.
"""

import hashlib
import json
import os
import signal
import sys
from pathlib import Path

DIGESTS = "code_digests.json"
"""In the job's directory: the SHA-256 digest of each script, by its path."""


def main(command: list[str]) -> None:
    """Replace this process with `command`, or exit with the code of a temporary failure."""
    for path, expected in json.loads(Path(DIGESTS).read_bytes()).items():
        if Path(path).is_file():
            with Path(path).open("rb") as file:
                if hashlib.file_digest(file, "sha256").hexdigest() != expected:
                    print(f"{path} has changed since this job was submitted", file=sys.stderr)
                    sys.exit(os.EX_TEMPFAIL)
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores them, and the command would inherit that.
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execv(command[0], command)
    except OSError as error:
        print(f"cannot start {command[0]}: {error.strerror}", file=sys.stderr)
        sys.exit(126)


if __name__ == "__main__":
    main(sys.argv[1:])
