"""Holds a solver's output back while parsing it would be costly, and drops solutions that later ones replace.

Reading every solution of a solver that streams large ones would take several times the solver's own time.
"""

import re
import time
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import NamedTuple

from engine.protocol.values import Number, parse_number

_PARSING_FRACTION = 0.03
"""Of the wall time, as far as `_MAX_DELAY` and `_MAX_BYTES` allow."""
_MAX_DELAY = 3.0
_MAX_BYTES, _COMPACTION_BYTES = 2**25, 2**22
_MAX_LINES = 2**17
"""Parsing costs time and memory by the line, so a flood of short lines is not held back."""
_MIN_SOLUTION_BYTES = 2**16
_OBJECTIVE_LINE = re.compile(rb"(?<=\n)o (\S+)[^\n]*\n")
_OBJECTIVE_KEY = re.compile(rb'"objective": *([^\s,}]+)')
_SOLUTION_KEY = re.compile(rb'"solution": *\Z')
_VALUE_LINE_BYTES = b"vx-~0123456789 \t\r\n"


class _Solution(NamedTuple):
    start: int
    end: int
    objectives: tuple[Number | None, ...]
    """Those that may belong to it, in the order of printing."""
    replacement: bytes = b""


class OutputBacklog:
    def __init__(self, parse: Callable[[bytes], None], sign: int | None) -> None:
        """`sign` turns an objective into a cost. With None, no solution is dropped."""
        self._parse, self._sign = parse, sign
        self._data = bytearray()
        self._due_time, self._compaction_length, self._line_count = 0.0, _COMPACTION_BYTES, 0

    @property
    def is_empty(self) -> bool:
        return not self._data

    def append(self, chunk: bytes) -> None:
        self._data += chunk
        self._line_count += chunk.count(b"\n")
        if len(self._data) > self._compaction_length or self._line_count > 2 * _MAX_LINES:
            self._compact()
            self._line_count = self._data.count(b"\n")
            if self._line_count > _MAX_LINES:
                self.parse_all()

    def parse_if_due(self) -> None:
        if time.monotonic() >= self._due_time or len(self._data) > _MAX_BYTES:
            self.parse_all()

    def parse_all(self) -> None:
        if not self._data:
            return
        self._compact()
        start_cpu, data = time.process_time(), bytes(self._data)
        self._data.clear()
        self._line_count = 0
        self._parse(data)
        delay = min((time.process_time() - start_cpu) / _PARSING_FRACTION, _MAX_DELAY)
        self._due_time, self._compaction_length = time.monotonic() + delay, _COMPACTION_BYTES

    def _compact(self) -> None:
        if self._sign and len(self._data) > 2 * _MIN_SOLUTION_BYTES:
            drop_superseded_solutions(self._data, self._sign)
        self._compaction_length = max(2 * len(self._data), _COMPACTION_BYTES)


def drop_superseded_solutions(data: bytearray, sign: int) -> None:
    """Keep only the last complete one of the large solutions, provided that their objectives never worsen."""
    for find_solutions in (_find_value_blocks, _find_json_solutions):
        solutions = list(find_solutions(data))
        objectives = [objective for solution in solutions for objective in solution.objectives]
        if all(a is not None and b is not None and sign * b <= sign * a for a, b in pairwise(objectives)):
            for solution in reversed(solutions[:-1]):
                data[solution.start : solution.end] = solution.replacement


def _find_value_blocks(data: bytearray) -> Iterator[_Solution]:
    """Yield the runs of `v` lines that follow one `o` line and precede another."""
    lines = filter(None, (_OBJECTIVE_LINE.match(data, position) for position in _find_all(data, b"o")))
    spans = [(line.start(), line.end(), parse_number(line[1].decode(errors="replace"))) for line in lines]
    for (_, start, previous), (next_start, _, following) in pairwise(spans):
        end = data.find(b"\n", data.rfind(b"\nv ", start - 1, next_start) + 1) + 1
        is_large = end - start >= _MIN_SOLUTION_BYTES and data.startswith(b"v ", start)
        if is_large and not data[start:end].translate(None, _VALUE_LINE_BYTES):
            yield _Solution(start, end, (previous, following))


def _find_json_solutions(data: bytearray) -> Iterator[_Solution]:
    """Yield the arrays of the complete lines that have one array, under the key `solution`."""
    if b"{" not in data:
        return
    for line_start, line_end in pairwise(position + 1 for position in _find_all(data, b"\n")):
        if line_end - line_start < _MIN_SOLUTION_BYTES or not data.startswith(b"{", line_start):
            continue
        start = data.find(b"[", line_start, line_end)
        end = data.find(b"]", start, line_end) + 1
        if start >= 0 and end and _SOLUTION_KEY.search(head := data[line_start:start]):
            match = _OBJECTIVE_KEY.search(head + data[end:line_end])
            objective = parse_number(match[1].decode(errors="replace")) if match else None
            yield _Solution(start, end, (objective,), b"null")


def _find_all(data: bytearray, byte: bytes) -> Iterator[int]:
    """A search for one byte is many times faster than a pattern search."""
    position = -1
    while (position := data.find(byte, position + 1)) >= 0:
        yield position
