"""The runs of a benchmark, as the rows that `--json` prints."""

from typing import Any

from engine.protocol.events.bench import CellMeasured
from engine.protocol.jobs import BenchJob
from engine.state import BenchState

_COPIED_FIELDS = (
    *("status", "objective", "bound", "sense", "cpu_s", "wall_s", "memory_kb"),
    *("verified", "end_reason", "reason", "wrong"),
)


def make_run_row(state: BenchState, run: CellMeasured) -> dict[str, Any]:
    assert isinstance(state.job, BenchJob)
    return {
        "instance": state.instances[run.cell.instance],
        "solver": state.solvers[run.cell.solver].name,
        "repetition": run.cell.repetition,
        "seed": state.job.get_seed(run.cell.repetition),
        **{name: getattr(run, name) for name in _COPIED_FIELDS},
        "reused": run.is_reused,
    }


def make_run_rows(state: BenchState) -> list[dict[str, Any]]:
    """An answer is also `wrong` if a later run refuted it."""
    wrong = {
        cell: cause for conflict in state.find_conflicts().values() for cell, cause in conflict.wrong.items()
    }
    return [make_run_row(state, run) | {"wrong": wrong.get(run.cell)} for run in state.runs]
