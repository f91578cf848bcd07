"""Solver names in narrow columns. Those of a grid differ only in their parameters' values."""

from rich.cells import cell_len

from engine.protocol.events.bench import BenchSolver
from engine.protocol.portfolio import format_parameter
from tui.escaping import escape_text
from tui.widgets.spans import fit_text

_PREFIX_LENGTH = 3


def shorten_solver_name(solver: BenchSolver, width: int) -> str:
    """Leave out the parameters' names first, and then the middle of what remains."""
    name = escape_text(solver.name)
    assignments = {f" {key}={format_parameter(value)}": value for key, value in solver.parameters.items()}
    for assignment, value in assignments.items() if cell_len(name) > width else ():
        name = name.replace(assignment, escape_text(f" {format_parameter(value)}"))
    if cell_len(name) <= width:
        return name
    if not name.isascii() or width <= 2 * _PREFIX_LENGTH:
        return fit_text(name, width)
    return f"{name[:_PREFIX_LENGTH]}…{name[_PREFIX_LENGTH + 1 - width :]}"
