"""The WCNF reader: the classic format with a `p wcnf` header, and that of 2022 with `h` lines."""

import re
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from engine.problems.base import ReadOptions
from engine.problems.file_problem import prepare_plain_file
from engine.problems.files import read_text
from engine.problems.maxsat.problem import MaxSat
from engine.problems.sat.dimacs import (
    COMMENT,
    MAX_VARIABLES,
    check_clause_count,
    find_max_variable,
    parse_integers,
)
from engine.problems.sat.formula import Cnf
from engine.problems.text import make_error_at_offset, make_error_at_token
from engine.protocol.errors import InputError

MAX_TOTAL_WEIGHT = 2**64 - 2
_HEADER = re.compile(r"^[ \t]*p[ \t].*", re.MULTILINE)
_HEADER_FIELDS = re.compile(r"\s*p\s+(w?)cnf\s+([0-9]{1,30})\s+([0-9]{1,30})(?:\s+([0-9]{1,30}))?\s*(?:c.*)?")
_HARD_MARK = re.compile(r"h(?<!\Sh)(?!\S)")
_HARD = -(2**63)
"""Stands for `h`, so that the whole file parses as integers."""
_SATURATED = 2**63 - 1


def read_wcnf(path: Path, options: ReadOptions) -> MaxSat:
    text = read_text(path)
    header = _HEADER.search(text)
    fields = header and _HEADER_FIELDS.fullmatch(header[0])
    if header and not (fields and int(fields[2]) <= MAX_VARIABLES):
        cause = f"the header must be 'p wcnf VARIABLES CLAUSES TOP', with at most {MAX_VARIABLES:,} variables"
        raise make_error_at_offset(path, text, header.start(), cause)
    body = _HARD_MARK.sub(
        str(_HARD), COMMENT.sub("", text[: header.start()] + text[header.end() :] if header else text)
    )
    numbers = parse_integers(path, body)
    if not header and not len(numbers):
        raise InputError(f"{path}: not WCNF (it has no header and no clauses)")
    is_weighted = not fields or bool(fields[1])
    is_weight = _find_weights(numbers) if is_weighted else np.zeros(len(numbers), bool)
    if len(numbers) and (numbers[-1] != 0 or is_weight[-1]):
        if not fields and not options.allow_truncated:
            raise InputError(
                f"{path}: the last clause has no closing 0, so the file may be cut short. "
                "To solve it as it is, give --allow-truncated"
            )
        numbers, is_weight = np.append(numbers, 0), np.append(is_weight, False)
    variable_count = find_max_variable(path, body, np.where(is_weight, 0, numbers))
    formula = Cnf.from_terminated(max(variable_count, int(fields[2]) if fields else 0), numbers[~is_weight])
    check_clause_count(path, formula.clause_count, int(fields[3]) if fields else None, options)
    if is_weighted:
        top = int(fields[4]) if fields and fields[4] else None
        weights, is_hard = _read_weights(path, body, numbers, np.flatnonzero(is_weight), top)
    else:
        weights, is_hard = np.ones(formula.clause_count, np.uint64), np.zeros(formula.clause_count, bool)
    return MaxSat(
        path=prepare_plain_file(path, ".wcnf", options),
        format="wcnf",
        has_objective=True,
        sense="minimise",
        formula=formula,
        weights=weights,
        is_hard=is_hard,
        has_header=bool(header),
    )


def _find_weights(numbers: NDArray[Any]) -> NDArray[np.bool_]:
    """A weight follows each closing 0. In a run of zeros, closing zeros and zero weights alternate."""
    positions = np.arange(len(numbers))
    last_nonzero = np.maximum.accumulate(np.where(numbers != 0, positions, -2))
    is_weight = np.ones(len(numbers), bool)
    is_weight[1:] = ((positions - last_nonzero) % 2 == 1)[:-1]
    return is_weight


def _read_weights(
    path: Path, body: str, numbers: NDArray[Any], positions: NDArray[np.intp], top: int | None
) -> tuple[NDArray[np.uint64], NDArray[np.bool_]]:
    weights = numbers[positions]
    is_hard = weights == _HARD
    if (is_negative := (weights < 0) & ~is_hard).any():
        raise make_error_at_token(path, body, int(positions[is_negative.argmax()]), "a negative weight")
    if (weights == _SATURATED).any():
        tokens = body.split()
        weights = np.array([int(tokens[position][:100]) for position in positions.tolist()], object)
    if top is not None:
        is_hard |= weights >= top
    weights[is_hard] = 0
    if sum(weights.tolist()) > MAX_TOTAL_WEIGHT:
        raise InputError(f"{path}: the soft weights add up to more than the limit of 2^64 - 2")
    return weights.astype(np.uint64), is_hard
