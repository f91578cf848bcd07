"""The DIMACS CNF reader, which accepts the deviations that published files have."""

import re
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from engine.problems.base import OtherFormat, ReadOptions
from engine.problems.files import decode_text, get_suffix, read_blocks, read_content
from engine.problems.sat.formula import Cnf
from engine.problems.text import make_error_at_offset, make_error_at_token, parse_numbers
from engine.protocol.errors import InputError

MAX_VARIABLES = 50_000_000
# The letter precedes the look-behind so that the search can skip ahead to it.
COMMENT = re.compile(r"c(?<!\Sc).*")
_HEADER = re.compile(r"^[ \t]*p[ \t]+([a-z]+\+?)(?!\S)(.*)", re.MULTILINE | re.IGNORECASE)
_COUNT = re.compile(r"[0-9]{1,30}")
_TRAILER = re.compile(r"%\s*0?\s*\Z")
_STRICT_PREAMBLE, _STRICT_BODY = re.compile(r"(?:c.*\n)*"), re.compile(r"[-0-9 \n]*+(?<=\n)")
_STRICT_HEADER = re.compile(rb"(?:c.*\n)*p cnf ([0-9]{1,8}) [0-9]+\n")
_LONE_SIGN = re.compile(r"-(?![0-9])")
_DIALECT_HEADERS = {"knf": "knf", "cnf+": "cnf+", "inccnf": "icnf"}
_DIALECT_LINE = re.compile(r"^[ \t]*(?:(?P<xcnf>x ?)|(?P<qdimacs>[ae] ))[-0-9 \t]* 0[ \t]*$", re.MULTILINE)


def read_cnf(path: Path, options: ReadOptions) -> Cnf:
    content = read_content(path)
    text, is_unchanged = decode_text(content), content.isascii() and b"\r" not in content
    del content
    header = _HEADER.search(text)
    keyword = header[1].lower() if header else ""
    if keyword in _DIALECT_HEADERS:
        raise OtherFormat(_DIALECT_HEADERS[keyword])
    if keyword == "wcnf":
        raise InputError(f"{path}: the header says 'p wcnf'; name the file .wcnf to solve it as MaxSAT")
    if header is None or keyword != "cnf":
        raise InputError(f"{path}: not DIMACS CNF (no line 'p cnf VARIABLES CLAUSES')")
    stated_variables, stated_clauses, inline_clauses = _parse_header(path, text, header)
    body = text[: header.start()] + inline_clauses + text[header.end() :]
    body = _TRAILER.sub("", COMMENT.sub("", body))
    try:
        numbers = parse_integers(path, body)
    except InputError:
        if dialect := _DIALECT_LINE.search(body):
            raise OtherFormat(str(dialect.lastgroup)) from None
        raise
    variable_count = max(stated_variables, find_max_variable(path, body, numbers))
    cnf = Cnf.from_terminated(variable_count, _repair_ending(numbers, stated_clauses))
    check_clause_count(path, cnf.clause_count, stated_clauses, options)
    cnf.source_path, cnf.is_source_clean = (
        path,
        bool(
            is_unchanged
            and get_suffix(path) == ".cnf"
            and header[0] == f"p cnf {variable_count} {cnf.clause_count}"
            and len(numbers) == len(cnf.literals) + cnf.clause_count
            and _STRICT_PREAMBLE.fullmatch(text, 0, header.start())
            and _STRICT_BODY.fullmatch(text, header.end())
        ),
    )
    return cnf


def read_clean_header(path: Path) -> Cnf | None:
    """Return a formula with the stated variables and no clauses, if the file begins as a clean one does."""
    header = _STRICT_HEADER.match(next(read_blocks(path), b""))
    return Cnf.from_clauses(int(header[1]), []) if header and get_suffix(path) == ".cnf" else None


def _parse_header(path: Path, text: str, header: re.Match[str]) -> tuple[int, int | None, str]:
    """Return the stated counts of variables and clauses, and any clauses on the header's line."""
    fields = COMMENT.sub("", header[2]).split()
    has_clauses = len(fields) > 3 and fields[-1] == "0"
    counts = fields[:2] if has_clauses else fields
    if len(counts) > 3 or not all(map(_COUNT.fullmatch, counts)):
        raise make_error_at_offset(path, text, header.start(), "the header must be 'p cnf VARIABLES CLAUSES'")
    if counts and int(counts[0]) > MAX_VARIABLES:
        raise make_error_at_offset(
            path, text, header.start(), f"over the limit of {MAX_VARIABLES:,} variables"
        )
    return (
        int(counts[0]) if counts else 0,
        int(counts[1]) if len(counts) > 1 else None,
        " ".join(fields[2:]) if has_clauses else "",
    )


def parse_integers(path: Path, body: str) -> NDArray[Any]:
    if sign := _LONE_SIGN.search(body):
        raise make_error_at_offset(path, body, sign.start(), "a minus sign with no number after it")
    return parse_numbers(path, body, np.int64)


def find_max_variable(path: Path, body: str, literals: NDArray[Any]) -> int:
    """`literals` has one entry for each token of `body`."""
    max_variable = max(int(literals.max(initial=0)), -int(literals.min(initial=0)))
    if max_variable > MAX_VARIABLES:
        too_large = (literals > MAX_VARIABLES) | (literals < -MAX_VARIABLES)
        cause = f"a literal over the limit of {MAX_VARIABLES:,} variables"
        raise make_error_at_token(path, body, int(too_large.argmax()), cause)
    return max_variable


def check_clause_count(path: Path, actual: int, stated: int | None, options: ReadOptions) -> None:
    """A solution of a truncated file need not satisfy the whole formula, so the file is refused."""
    if stated is None or actual == stated:
        return
    if actual < stated and not options.allow_truncated:
        raise InputError(
            f"{path}: it has {actual:,} of {stated:,} clauses that its header states, so the file may be "
            "cut short. To solve it as it is, give --allow-truncated"
        )
    options.warn(f"{path}: the header says {stated:,} clauses; solving the {actual:,} that are there")


def _repair_ending(numbers: NDArray[Any], stated_clauses: int | None) -> NDArray[Any]:
    """Append a missing last 0, or drop an extra one that the header does not count as a clause."""
    if len(numbers) and numbers[-1] != 0:
        return np.append(numbers, 0)
    if len(numbers) > 1 and numbers[-2] == 0 and np.count_nonzero(numbers == 0) - 1 == stated_clauses:
        return numbers[:-1]
    return numbers
