"""Objective values and solutions, as solvers report them and sessions store them."""

from contextlib import suppress
from typing import Any, Literal

Number = int | float
Sense = Literal["minimise", "maximise"]
Solution = list[Any] | dict[str, Any] | str
"""Literals, values or atoms; values by variable name; or text. Each problem kind uses one of these."""

_MIN_EXACT, _MAX_EXACT = -(2**63), 2**64 - 1
_MAX_FINITE = 1e300


def parse_number(value: str | Number | None) -> Number | None:
    """Return an exact int if `value` is a 64-bit integer, a float if it is finite, and otherwise None."""
    if value is None:
        return None
    with suppress(ValueError):
        if not isinstance(value, float) and _MIN_EXACT <= (integer := int(value)) <= _MAX_EXACT:
            return integer
    with suppress(ValueError, OverflowError):
        if abs(number := float(value)) < _MAX_FINITE:
            return number
    return None


def format_number(number: Number) -> str:
    return str(number) if isinstance(number, int) else f"{number:.15g}"


def get_sign(sense: Sense) -> int:
    """Return the factor that turns an objective into a cost, which is always minimised."""
    return -1 if sense == "maximise" else 1
