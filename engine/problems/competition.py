"""The `o`, `s` and `v` lines that the SAT, MaxSAT and pseudo-Boolean competitions share."""

from collections.abc import Iterable

from engine.protocol.enums import Status
from engine.protocol.events.race import Result
from engine.protocol.values import format_number

_STATUS_LINES = {
    Status.SAT: "s SATISFIABLE",
    Status.FEASIBLE: "s SATISFIABLE",
    Status.UNSAT: "s UNSATISFIABLE",
    Status.OPTIMAL: "s OPTIMUM FOUND",
    Status.UNBOUNDED: "s UNBOUNDED",
}


def format_competition_lines(result: Result, values: Iterable[object] | None) -> str:
    """A solver that only succeeded has claimed no satisfiability, so `solved` alone is a comment."""
    status = Status.FEASIBLE if result.status is Status.SOLVED and result.verified else result.status
    lines = [] if result.objective is None else [f"o {format_number(result.objective)}"]
    lines.append(_STATUS_LINES.get(status, f"c {status}"))
    if values is not None:
        lines.append(" ".join(map(str, ("v", *values))))
    return "\n".join(lines) + "\n"
