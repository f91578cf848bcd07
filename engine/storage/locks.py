"""Marks a session as running, and says where. The lock has its own file, since SQLite locks the session's."""

import fcntl
import os
from contextlib import suppress
from pathlib import Path

import msgspec

_MAX_LOCK_BYTES = 2**16


class RunAddress(msgspec.Struct, frozen=True):
    host: str
    socket: bytes
    """The path of the control socket, which is on a local file system of `host`."""

    @property
    def is_local(self) -> bool:
        return self.host == os.uname().nodename

    @property
    def socket_path(self) -> Path:
        return Path(os.fsdecode(self.socket))


def get_lock_path(session_path: Path) -> Path:
    return session_path.with_name(f".{session_path.name}.lock")


class SessionLock:
    """The operating system releases it when its process ends."""

    def __init__(self, session_path: Path, socket_path: Path | None = None) -> None:
        self._path = get_lock_path(session_path)
        self._file = self._path.open("wb", buffering=0)
        # Some network file systems have no locks.
        with suppress(OSError):
            fcntl.flock(self._file, fcntl.LOCK_EX)
        if socket_path:
            self._file.write(msgspec.json.encode(RunAddress(os.uname().nodename, bytes(socket_path))))
            os.fsync(self._file.fileno())

    def release(self) -> None:
        with suppress(OSError):
            self._path.unlink()
        self._file.close()


def read_run_address(session_path: Path) -> RunAddress | None:
    with suppress(OSError, msgspec.DecodeError), get_lock_path(session_path.resolve()).open("rb") as file:
        return msgspec.json.decode(file.read(_MAX_LOCK_BYTES), type=RunAddress)
    return None


def is_session_running(session_path: Path) -> bool:
    """Where there are no locks, go by the socket, and assume that a run on another host is alive."""
    try:
        with get_lock_path(session_path.resolve()).open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except OSError:
        if address := read_run_address(session_path):
            return not address.is_local or os.path.exists(address.socket_path)  # noqa: PTH110 (never raises)
    return False
