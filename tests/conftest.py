import os
import subprocess

import pytest

# The tests' matrices are small, and idle threads would spin on the cores that their jobs need.
os.environ.setdefault("OMP_NUM_THREADS", "1")


@pytest.fixture
def mount_disk(tmp_path):
    """Mounts a real file system of a given size, to be filled."""
    disk = tmp_path / "disk"

    def mount(size):
        disk.mkdir()
        if subprocess.run(
            ["mount", "-t", "tmpfs", "-o", f"size={size}", "tmpfs", disk], capture_output=True
        ).returncode:
            pytest.skip("mounting a small tmpfs needs root on Linux")
        return disk

    yield mount
    if disk.is_mount():
        subprocess.run(["umount", "--lazy", disk], check=True)
