"""The learning curves and output of runs, which stay in their session until they are asked for."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from engine.protocol.events.bench import BenchStarted, Cell, CellDetails, Curve
from engine.protocol.events.race import UsageSampled
from engine.storage.results import read_batch_members
from engine.storage.session import open_session


class NamedCurve(NamedTuple):
    instance: str
    solver: str
    repetition: int
    points: Curve


def read_cell_details(path: Path, cell: Cell, end_time: float) -> CellDetails:
    """`end_time` is that of the cell's `CellMeasured` event."""
    with open_session(path) as session:
        return next(
            (details for details in session.read_backwards(CellDetails, end_time) if details.cell == cell),
            CellDetails(cell),
        )


def read_curves(path: Path) -> Iterator[NamedCurve]:
    """A race's curves come in pieces."""
    with open_session(path) as session:
        for bench in session.read_latest(BenchStarted, 1):
            for details in reversed(session.read_latest(CellDetails)):
                cell = details.cell
                solver = bench.solvers[cell.solver].name
                yield NamedCurve(bench.instances[cell.instance], solver, cell.repetition, details.curve)
        instances, solvers = read_batch_members(session)
        for event in reversed(session.read_latest(UsageSampled)):
            for usage in event.usages:
                yield NamedCurve(instances[event.instance], solvers[usage.solver].name, 1, usage.curve)
