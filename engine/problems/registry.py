"""The problem kinds, and the way from an instance's name to its content."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from engine.problems.asp import AspKind
from engine.problems.base import OtherFormat, Problem, ProblemKind, ReadOptions
from engine.problems.extended_dimacs import ExtendedDimacsKind
from engine.problems.files import get_suffix
from engine.problems.generic import GenericKind
from engine.problems.maxsat import MaxSatKind
from engine.problems.minizinc import MiniZincKind
from engine.problems.mip import MipKind
from engine.problems.mpe import MpeKind
from engine.problems.pseudo_boolean import PseudoBooleanKind
from engine.problems.qbf import QbfKind
from engine.problems.sat import SatKind
from engine.problems.smt import SmtKind
from engine.problems.trap import TrapKind
from engine.problems.wcsp import WcspKind
from engine.protocol.errors import InputError

PROBLEM_KINDS: dict[str, ProblemKind] = {}
_KINDS_BY_FORMAT: dict[str, ProblemKind] = {}
_FORMATS_BY_SUFFIX: dict[str, list[str]] = {}
_GENERATED_NAME = re.compile(r"([a-z]+):([0-9]{1,9}(?:x[0-9]{1,9})*)(?:@([0-9]{1,9}))?")


class GeneratedName(NamedTuple):
    kind: ProblemKind
    family: str
    sizes: list[int]
    seed: int


def register_kind(kind: ProblemKind) -> None:
    """Of two formats with one suffix, the one that was registered first is tried first."""
    PROBLEM_KINDS[kind.name] = kind
    for format_name, suffixes in kind.formats.items():
        _KINDS_BY_FORMAT[format_name] = kind
        for suffix in suffixes:
            _FORMATS_BY_SUFFIX.setdefault(suffix, []).append(format_name)


register_kind(SatKind())
register_kind(MpeKind())
register_kind(TrapKind())
register_kind(MaxSatKind())
register_kind(MipKind())
register_kind(SmtKind())
register_kind(PseudoBooleanKind())
register_kind(QbfKind())
register_kind(ExtendedDimacsKind())
register_kind(MiniZincKind())
register_kind(AspKind())
register_kind(WcspKind())
register_kind(GenericKind())


def parse_generated_name(name: str) -> GeneratedName | None:
    """Parse a name such as `trap:4x12` or `random:250x1065@7`."""
    match = _GENERATED_NAME.fullmatch(name)
    for kind in PROBLEM_KINDS.values() if match else ():
        if match and match[1] in kind.generators:
            return GeneratedName(kind, match[1], list(map(int, match[2].split("x"))), int(match[3] or 0))
    return None


def get_candidate_formats(instance: str) -> list[str]:
    """Return the formats that the name allows, the likeliest first. An unknown suffix is its own format."""
    if generated := parse_generated_name(instance):
        return [next(iter(generated.kind.formats))]
    suffix = get_suffix(Path(instance))
    return _FORMATS_BY_SUFFIX.get(suffix) or [suffix.removeprefix(".")]


def is_known_format(format_name: str) -> bool:
    return format_name in _KINDS_BY_FORMAT


def is_file_format(format_name: str) -> bool:
    """Return False for a format whose instances can only be generated."""
    return get_kind_of_format(format_name).formats.get(format_name) != ()


def get_kind_of_format(format_name: str) -> ProblemKind:
    return _KINDS_BY_FORMAT.get(format_name) or PROBLEM_KINDS[GenericKind.name]


def guess_kind(instance: str) -> ProblemKind:
    """Infer the kind from the name `instance`, without reading the file."""
    return get_kind_of_format(get_candidate_formats(instance)[0])


def find_companion_files(instance: str) -> list[Path]:
    return [] if parse_generated_name(instance) else guess_kind(instance).find_companion_files(Path(instance))


def load_problem(instance: str, options: ReadOptions = ReadOptions()) -> Problem:  # noqa: B008
    if generated := parse_generated_name(instance):
        return generated.kind.generate(generated.family, generated.sizes, generated.seed)
    path, format_name = require_file(Path(instance)), get_candidate_formats(instance)[0]
    try:
        return get_kind_of_format(format_name).read(path, format_name, options)
    except OtherFormat as other:
        return get_kind_of_format(other.format_name).read(path, other.format_name, options)


def require_file(path: Path) -> Path:
    if not path.is_file():
        raise InputError(f"{path}: {'not a regular file' if path.exists() else 'no such file'}")
    return path.absolute()


def get_formats(instances: Iterable[str]) -> set[str]:
    return {name for instance in instances for name in get_candidate_formats(instance)}
