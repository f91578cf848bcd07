"""A run's temporary directory. It is locked while in use, so that a later run can remove a stale one."""

import fcntl
import os
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

_PREFIX, _LOCK_NAME = "solvetop-", ".scratch.lock"


def create_scratch_directory() -> tuple[Path, int]:
    """Return the directory and the descriptor of its lock, which child processes can inherit."""
    _remove_stale_directories()
    directory = Path(tempfile.mkdtemp(prefix=_PREFIX))
    lock_fd, temporary_path = tempfile.mkstemp(dir=directory)
    fcntl.flock(lock_fd, fcntl.LOCK_EX)
    Path(temporary_path).rename(directory / _LOCK_NAME)
    return directory, lock_fd


def remove_scratch_directory(directory: Path) -> None:
    shutil.rmtree(directory, ignore_errors=True)


def _remove_stale_directories() -> None:
    """These are left when all processes of a run are killed at once."""
    for lock_path in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*/{_LOCK_NAME}"):
        with suppress(OSError), lock_path.open("r+b") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if lock_path.parent.lstat().st_uid == os.getuid():
                remove_scratch_directory(lock_path.parent)
