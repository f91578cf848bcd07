"""Lines from a pipe or a socket, read without ever blocking: the writer may be suspended in mid-line."""

import os

_CHUNK_BYTES = 2**16


class LineReader:
    def __init__(self, fd: int) -> None:
        os.set_blocking(fd, False)
        self.fd = fd
        self.at_end = False
        self._partial = bytearray()

    @property
    def partial_length(self) -> int:
        return len(self._partial)

    def read(self) -> list[bytes]:
        """Return the lines that one read completes."""
        try:
            chunk = os.read(self.fd, _CHUNK_BYTES)
        except BlockingIOError:
            return []
        except ConnectionResetError:
            chunk = b""
        self.at_end = not chunk
        *lines, rest = chunk.split(b"\n")
        if lines:
            lines[0] = bytes(self._partial) + lines[0]
            self._partial.clear()
        self._partial += rest
        return lines
