"""Tables on stdout: one row per line, with no styles, markup, wrapping or truncation."""

from collections.abc import Sequence
from typing import NamedTuple

from tui.cli.streams import write_stdout
from tui.escaping import escape_text


class TableColumn(NamedTuple):
    header: str
    min_width: int = 0
    is_right_aligned: bool = False
    gap: int = 1
    """Spaces between this column and the next."""


def print_table(
    columns: Sequence[TableColumn], rows: Sequence[Sequence[str]], show_header: bool = True
) -> None:
    # Imported here to keep rich off the path to a first answer.
    from rich.cells import cell_len
    from rich.console import Console
    from rich.segment import Segment, Segments
    from rich.table import Table

    if not rows:
        return
    table = Table(box=None, padding=0, show_header=False)
    all_rows = [[column.header for column in columns], *rows] if show_header else rows
    # For speed with thousands of rows, each column is one multi-line cell of raw segments: rich's
    # cost is per cell and per wrapped line. No escaped value contains a newline.
    cells, total_width = [], 0
    for column, values in zip(columns, zip(*all_rows, strict=True), strict=True):
        lines = list(map(escape_text, values))
        width = max(1, column.min_width, *map(cell_len, lines))
        if column.is_right_aligned:
            lines = [" " * (width - cell_len(line)) + line for line in lines]
        table.add_column(width=width + column.gap, no_wrap=True)
        cells.append(Segments(map(Segment, lines), new_lines=True))
        total_width += width + column.gap
    table.add_row(*cells)
    rendered_lines = Console(width=total_width, height=len(all_rows)).render_lines(table, pad=False)
    write_stdout(
        "".join("".join(segment.text for segment in line).rstrip() + "\n" for line in rendered_lines)
    )
