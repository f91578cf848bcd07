"""Passes a race's best solution to its solvers through a file, so that sending never waits for a reader."""

from contextlib import suppress
from pathlib import Path

import msgspec

from engine.solvers.base import Send, SharedIncumbent, SolverMessage

_decode_entry = msgspec.json.Decoder(tuple[int | None, SharedIncumbent]).decode


def publish_incumbent(path: Path, incumbent: SharedIncumbent, finder: int | None) -> None:
    """`finder` is the index of the solver that already has it. A full disk only ends the sharing."""
    temporary_path = path.with_suffix(".tmp")
    with suppress(OSError):
        path.parent.mkdir(exist_ok=True)
        temporary_path.write_bytes(msgspec.json.encode((finder, incumbent)))
        temporary_path.replace(path)


class IncumbentReceiver:
    """Used in a solver's process. Taking a solution marks the run as helped."""

    def __init__(self, path: Path, solver: int, send: Send) -> None:
        self._path, self._solver, self._send = path, solver, send
        self._version: tuple[int, int] | None = None
        self._is_helped = False

    def receive(self) -> SharedIncumbent | None:
        try:
            status = self._path.stat()
        except FileNotFoundError:
            return None
        if (version := (status.st_ino, status.st_mtime_ns)) == self._version:
            return None
        self._version = version
        finder, incumbent = _decode_entry(self._path.read_bytes())
        if finder == self._solver:
            return None
        if not self._is_helped:
            self._is_helped = True
            self._send(SolverMessage(is_helped=True))
        return incumbent
