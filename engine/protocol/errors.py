"""The errors that end a run with a message."""

import difflib
from collections.abc import Iterable


class InputError(Exception):
    """An argument or an input file is invalid. The message names it and the cause."""


class RunError(Exception):
    """The run cannot continue, although its input is valid. Saved results are kept."""


def make_unknown_name_error(prefix: str, name: str, known_names: Iterable[str]) -> InputError:
    """Return an error that suggests the element of `known_names` closest to `name`."""
    known_names = list(known_names)
    nearest = difflib.get_close_matches(name, known_names, n=1, cutoff=0.5)
    hint = f"did you mean {nearest[0]!r}?" if nearest else f"choose from {', '.join(known_names[:20])}"
    return InputError(f"{prefix} {name!r}; {hint}")
