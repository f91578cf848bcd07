"""CSV in which a spreadsheet takes no text for a formula."""

import csv
import io
from collections.abc import Iterable, Sequence
from itertools import chain

_FORMULA_PREFIXES = ("=", "+", "-", "@", "\t", "\r")


def format_csv(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    csv.writer(text := io.StringIO()).writerows(
        [f"'{cell}" if isinstance(cell, str) and cell.startswith(_FORMULA_PREFIXES) else cell for cell in row]
        for row in chain([header], rows)
    )
    return text.getvalue()
