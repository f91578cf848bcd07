"""Memory sizes as users write them."""

import re

from engine.protocol.errors import InputError

_SIZE = re.compile(r"([0-9]+(?:\.[0-9]+)?) ?([KMGT])(?:i?B)?", re.IGNORECASE)


def parse_size(text: str, option_name: str) -> int:
    match = _SIZE.fullmatch(text.strip())
    if not match or float(match[1]) == 0:
        raise InputError(f"{option_name} {text}: write a size with its unit, as in 500M or 8G")
    return min(int(float(match[1]) * 1024 ** ("KMGT".index(match[2].upper()) + 1)), 2**62)
