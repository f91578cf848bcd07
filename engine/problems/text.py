"""Parsing numbers from text, and errors that name a line of it."""

import re
from itertools import islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from engine.protocol.errors import InputError

_TOKEN = re.compile(r"\S+")
_NOT_INTEGER = re.compile(r"(?<!\S)(?![-+]?[0-9]+(?!\S))\S+", re.ASCII)
_NOT_NUMBER = re.compile(r"(?<!\S)(?![-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?(?!\S))\S+", re.ASCII)


def remove_keeping_lines(pattern: re.Pattern[str], text: str) -> str:
    """Remove the matches of `pattern`, and preserve line numbers."""
    return pattern.sub(lambda match: " " + "\n" * match.group().count("\n"), text)


def make_error_at_offset(path: Path, text: str, offset: int, cause: str) -> InputError:
    line = text.count("\n", 0, offset) + 1
    return InputError(f"{path}, line {line}: {cause}")


def make_error_at_token(path: Path, text: str, token: int, cause: str) -> InputError:
    match = next(islice(_TOKEN.finditer(text), token, None), None)
    return make_error_at_offset(path, text, match.start() if match else len(text.rstrip()), cause)


def parse_numbers(path: Path, text: str, dtype: type[np.int64 | np.float64]) -> NDArray[np.generic]:
    """Return all the white-space-separated numbers of `text`."""
    if not text or text.isspace():
        return np.empty(0, dtype)
    try:
        return np.fromstring(text, dtype, sep=" ")
    except ValueError as error:
        expected, pattern = ("an integer", _NOT_INTEGER) if dtype is np.int64 else ("a number", _NOT_NUMBER)
        match = pattern.search(text)
        offset, token = (match.start(), match.group()[:40]) if match else (0, "")
        raise make_error_at_offset(path, text, offset, f"expected {expected}, found {token!r}") from error
