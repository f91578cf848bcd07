"""From command-line arguments to a list of instances. Nothing here parses an instance."""

import os
import re
import stat
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from engine.problems.base import compute_digest
from engine.problems.files import COMPRESSED_SUFFIXES
from engine.problems.registry import (
    find_companion_files,
    get_candidate_formats,
    is_known_format,
    parse_generated_name,
    require_file,
)
from engine.problems.trap import expand_trap_name
from engine.protocol.errors import InputError

_MAX_HASHED_BYTES = 2**20
_COMPRESSION_RATIO, _MIN_ORDERED_BYTES = 5, 2**12


class Expansion(NamedTuple):
    instances: list[str]
    excluded: list[str]
    """Entries of the given directories that are not instances."""


def expand_arguments(arguments: Iterable[str], declared_formats: Collection[str] = ()) -> Expansion:
    """`declared_formats` are those that the portfolio's solvers list in `formats`."""
    instances: dict[str, None] = {}
    excluded: list[str] = []
    for argument in arguments:
        path = Path(argument)
        if path.is_dir():
            expansion = _expand_directory(path, declared_formats)
            instances |= dict.fromkeys(expansion.instances)
            excluded += expansion.excluded
        elif path.exists():
            instances[str(require_file(path))] = None
        elif argument.startswith("trap:"):
            instances |= dict.fromkeys(expand_trap_name(argument))
        else:
            raise InputError(f"{path}: no such file or directory")
    # A shell pattern may name an evidence file beside its model.
    companions = {str(path) for instance in instances for path in find_companion_files(instance)}
    return Expansion(
        [require_utf8(instance) for instance in instances if instance not in companions],
        [
            path.encode(errors="backslashreplace").decode()
            for path in excluded
            if path not in instances and path not in companions
        ],
    )


def _expand_directory(directory: Path, declared_formats: Collection[str]) -> Expansion:
    """Take the files of a known or declared format or, if there are none, all visible files."""
    entries = sorted(_walk_directory(str(directory.absolute())), key=lambda entry: _get_sort_key(entry[0]))
    visible = [path for path, is_visible_file in entries if is_visible_file]
    if not visible:
        raise InputError(f"{directory}: no files in this directory")
    instances = [
        path
        for path in visible
        if any(is_known_format(name) or name in declared_formats for name in get_candidate_formats(path))
    ] or visible
    included = set(instances)
    return Expansion(instances, [path for path, _ in entries if path not in included])


def _walk_directory(directory: str) -> Iterator[tuple[str, bool]]:
    """Yield each entry, and whether it is a visible file. Hidden and linked directories are not entered."""
    try:
        entries = list(os.scandir(directory))
    except OSError:
        yield directory + os.sep, False
        return
    for entry in entries:
        # Hidden files include the "._" companions that macOS leaves in archives.
        is_visible = not entry.name.startswith(".")
        if is_visible and entry.is_dir(follow_symlinks=False):
            yield from _walk_directory(entry.path)
        else:
            yield entry.path + os.sep * entry.is_dir(), is_visible and not entry.is_dir()


def _get_sort_key(path: str) -> list[str]:
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"([0-9]+)", path)]


def require_utf8(name: str) -> str:
    """Sessions and JSON hold names as UTF-8."""
    try:
        name.encode()
    except UnicodeEncodeError as error:
        raise InputError(f"{name!a}: the name is not valid UTF-8; rename it") from error
    return name


def estimate_size_class(name: str) -> int:
    """Return the log2 of the text's size, which is all that predicts a run time before the file is read."""
    try:
        byte_count = Path(name).stat().st_size
    except OSError:
        return 0
    ratio = _COMPRESSION_RATIO if Path(name).suffix.lower() in COMPRESSED_SUFFIXES else 1
    return max(byte_count * ratio, _MIN_ORDERED_BYTES).bit_length()


def compute_fingerprint(name: str) -> str:
    """Return a value that changes with the file. For a large one, use size and mtime."""
    if parse_generated_name(name):
        return ""
    try:
        status = Path(name).stat()
        if status.st_size > _MAX_HASHED_BYTES or not stat.S_ISREG(status.st_mode):
            return f"{status.st_size}@{status.st_mtime_ns}"
        return compute_digest(Path(name).read_bytes())
    except OSError:
        return "unreadable"
