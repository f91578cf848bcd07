"""Checks a model by putting its definitions into the script, and having z3 evaluate the assertions."""

import re
from collections.abc import Iterator
from importlib.util import find_spec

from engine.problems.base import InvalidSolution

MAX_CHECKED_BYTES = 2**18
_MAX_REWRITE_STEPS = 10**6
_BRACKET = re.compile(r'[()]|;[^\n]*|"[^"]*"|\|[^|]*\|')
_HEAD = re.compile(r"\(\s*([^\s()]*)\s*(?:\|([^|]*)\||([^\s()]*))")
_STACK_COMMANDS = ("push", "pop", "reset", "reset-assertions", "include")


def check_model(script: str, responses: str) -> bool:
    """Return whether the model in `responses` makes every assertion true. Raise if it makes one false.

    An assertion may be neither: it has a quantifier, or a value that the model or the theory leaves open.
    """
    definitions = {
        name: text for keyword, name, text in _iter_expressions(responses, depth=1) if keyword == "define-fun"
    }
    if not (definitions and find_spec("z3") and (ground_script := _substitute(script, definitions))):
        return False
    import z3

    try:
        assertions = z3.parse_smt2_string(ground_script)
        value = z3.simplify(z3.And(assertions), max_steps=_MAX_REWRITE_STEPS)
    except z3.Z3Exception:
        return False
    if z3.is_false(value):
        raise InvalidSolution("its model makes an assertion false")
    return bool(z3.is_true(value))


def _substitute(script: str, definitions: dict[str, str]) -> str | None:
    """Return what precedes `check-sat`, or None if that does not show which assertions hold there."""
    commands: list[str] = []
    for keyword, name, text in _iter_expressions(script, depth=0):
        if keyword.startswith("check-sat") or keyword in _STACK_COMMANDS:
            return "\n".join(commands) if keyword == "check-sat" else None
        if keyword in ("declare-fun", "declare-const"):
            commands.append(definitions.get(name, text))
        elif keyword.startswith(("assert", "declare-", "define-")):
            commands.append(text)
    return None


def _iter_expressions(text: str, depth: int) -> Iterator[tuple[str, str, str]]:
    """Yield the first two symbols and the text of each list that is nested in `depth` others."""
    level = start = 0
    for match in _BRACKET.finditer(text):
        if match[0] == "(":
            start = match.start() if level == depth else start
            level += 1
        elif match[0] == ")" and (level := level - 1) == depth and (head := _HEAD.match(text, start)):
            yield head[1], head[2] or head[3] or "", text[start : match.end()]
