"""Escapes control characters, so that file names and solver output cannot inject terminal sequences."""

import re

_CONTROL_CHARACTER = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def escape_text(text: str) -> str:
    return _CONTROL_CHARACTER.sub(lambda match: ascii(match.group())[1:-1], text)


def escape_lines(text: str) -> str:
    """Like `escape_text`, but keep the newlines."""
    return "\n".join(map(escape_text, text.split("\n")))
