"""A table, and its formats for spreadsheets and papers."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from engine.storage.csv_format import format_csv
from tui.escaping import escape_text

_LATEX_REPLACEMENTS = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    # After the `\\` of the previous row, these would be its arguments.
    "[": "{[}",
    "*": "{*}",
    # So that `--option` is no dash.
    "-": "-{}",
    "≤": r"$\leq$",
    "≥": r"$\geq$",
    "–": "--",
}
_LATEX_SPECIAL = re.compile(r"-(?=-)|[" + re.escape("".join(_LATEX_REPLACEMENTS.keys() - {"-"})) + "]")


class Column(NamedTuple):
    header: str
    format_value: Callable[[Any], str] = str
    is_number: bool = False


class Table(NamedTuple):
    """Rows hold numbers at full precision, and None where a value is unknown."""

    title: str
    columns: Sequence[Column]
    rows: Sequence[Sequence[Any]]
    note: str = ""

    def format_rows(self) -> Iterable[list[str]]:
        for row in self.rows:
            yield [
                "" if value is None else escape_text(column.format_value(value))
                for column, value in zip(self.columns, row, strict=True)
            ]

    def drop_empty_columns(self, optional_headers: Sequence[str]) -> "Table":
        """Drop each column that has only None, or is in `optional_headers` and has only None and 0."""
        indices = [
            index
            for index, column in enumerate(self.columns)
            if any(
                row[index] if column.header in optional_headers else row[index] is not None
                for row in self.rows
            )
        ]
        rows = [[row[index] for index in indices] for row in self.rows]
        return self._replace(columns=[self.columns[index] for index in indices], rows=rows)


def format_table_as_csv(table: Table) -> str:
    rows = ([None if value == math.inf else value for value in row] for row in table.rows)
    return format_csv([column.header for column in table.columns], rows)


def format_table_as_latex(table: Table) -> str:
    """The table needs no package."""

    def format_row(cells: Iterable[str]) -> str:
        return " & ".join(map(_escape_latex, cells)) + r" \\"

    alignments = "".join("r" if column.is_number else "l" for column in table.columns)
    lines = [
        *(f"% {escape_text(text)}" for text in (table.title, table.note) if text),
        rf"\begin{{tabular}}{{{alignments}}}",
        r"\hline",
        format_row(column.header for column in table.columns),
        r"\hline",
        *map(format_row, table.format_rows()),
        r"\hline",
        r"\end{tabular}",
    ]
    return "\n".join(lines) + "\n"


def _escape_latex(text: str) -> str:
    return _LATEX_SPECIAL.sub(lambda match: _LATEX_REPLACEMENTS[match[0]], text)
