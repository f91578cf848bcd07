"""Unix sockets that only one user can use, at paths of any length."""

import os
import socket
import struct
import sys
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from pathlib import Path

_MAX_ADDRESS_BYTES = 100
_CREDENTIALS = struct.Struct("iII")


def create_listener(path: Path) -> socket.socket:
    """The directory of `path` must be private."""
    with _open_socket(path) as (listener, address):
        listener.bind(address)
        path.chmod(0o600)
        listener.listen()
    return listener


def connect_socket(path: Path) -> socket.socket:
    """Raise PermissionError if the socket is another user's."""
    if path.stat().st_uid != os.geteuid():
        raise PermissionError
    with _open_socket(path) as (connection, address):
        connection.connect(address)
        if not is_same_user(connection):
            raise PermissionError
    return connection


def is_same_user(connection: socket.socket) -> bool:
    """Without SO_PEERCRED, only the file modes keep other users out."""
    if sys.platform != "linux":
        return True
    credentials = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size)
    return bool(_CREDENTIALS.unpack(credentials)[1] == os.geteuid())


@contextmanager
def _open_socket(path: Path) -> Iterator[tuple[socket.socket, str]]:
    """Yield a socket, which an error closes, and an address for `path` that fits in `sockaddr_un`."""
    unix_socket = socket.socket(socket.AF_UNIX)
    try:
        if len(bytes(path)) <= _MAX_ADDRESS_BYTES:
            yield unix_socket, str(path)
        elif sys.platform == "linux":
            directory_fd = os.open(path.parent, os.O_PATH)
            try:
                yield unix_socket, f"/proc/self/fd/{directory_fd}/{path.name}"
            finally:
                os.close(directory_fd)
        else:
            with chdir(path.parent):
                yield unix_socket, path.name
    except BaseException:
        unix_socket.close()
        raise
