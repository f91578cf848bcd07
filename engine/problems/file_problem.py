"""Instances that solvers read from the user's own file."""

import codecs
import math
import mmap
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from engine.problems.base import Problem, ReadOptions
from engine.problems.files import COMPRESSED_SUFFIXES, read_blocks, strip_compression_suffix
from engine.protocol.errors import InputError
from engine.protocol.values import Sense

_HEAD_BYTES = 2**16


@dataclass(kw_only=True)
class FileProblem(Problem):
    path: Path
    format: str
    has_objective: bool | None = None
    sense: Sense | None = None
    custom_features: dict[str, float] = field(default_factory=dict)
    """From the portfolio's `features` command. They replace the built-in ones."""
    byte_count: int = 0

    @property
    def description(self) -> str:
        return f"{self.byte_count:,} bytes" if self.byte_count else ""

    def compute_features(self) -> dict[str, float]:
        return self.custom_features or self.compute_builtin_features()

    def compute_builtin_features(self) -> dict[str, float]:
        return {"log_bytes": math.log1p(self.byte_count)}

    def prepare_file(self, directory: Path, stem: str, dialect: str = "") -> Path:
        return self.path


def get_readable_size(path: Path) -> int:
    if not os.access(path, os.R_OK):
        raise InputError(f"{path}: Permission denied")
    return path.stat().st_size


def prepare_plain_file(path: Path, suffix: str, options: ReadOptions) -> Path:
    """Return `path`, or a copy if solvers may fail on compression, a BOM, CR line ends or the suffix."""
    if not get_readable_size(path):
        raise InputError(f"{path}: the file is empty")
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
    is_miscased = path.suffix != suffix and path.suffix.lower() == suffix.lower()
    is_compressed = path.suffix.lower() in COMPRESSED_SUFFIXES
    has_cr_line_ends = not is_compressed and b"\r" in head[:-1] and b"\n" not in head
    if not (head.startswith(codecs.BOM_UTF8) or has_cr_line_ends or is_miscased or is_compressed):
        return path
    assert options.scratch_directory
    copy = options.scratch_directory / (strip_compression_suffix(path).stem + suffix)
    copy.parent.mkdir(exist_ok=True)
    with copy.open("wb") as file:
        for index, block in enumerate(read_blocks(path)):
            content = block if index else block.removeprefix(codecs.BOM_UTF8)
            file.write(content.replace(b"\r", b"\n") if has_cr_line_ends else content)
    return copy


@contextmanager
def map_file(path: Path) -> Iterator[mmap.mmap | bytes]:
    """Give the content of `path` for a pattern search, without reading all of it into memory."""
    if not path.stat().st_size:
        yield b""
        return
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        yield content
