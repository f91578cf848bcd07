"""Runs as arrays of (instances, repetitions, solvers)."""

import copy
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from engine.protocol.events.bench import BenchSolver, Cell, CellMeasured
from engine.protocol.labels import make_labels
from engine.state.answers import Conflict, find_conflict
from engine.state.outcomes import Outcome, get_outcome
from engine.storage.measurements import Measurements

Floats = NDArray[np.float64]


class ResultMatrix:
    def __init__(
        self,
        instances: Sequence[str],
        solvers: Sequence[BenchSolver],
        repetition_count: int,
        cutoff: float,
        uses_wall_time: bool = False,
    ) -> None:
        self.instances, self.labels, self.solvers = instances, make_labels(instances), solvers
        self.cutoff, self.uses_wall_time = cutoff, uses_wall_time
        shape = (len(instances), repetition_count, len(solvers))
        self.outcomes = np.full(shape, Outcome.MISSING, np.int8)
        self.seconds: Floats = np.zeros(shape)
        self.run_indices = np.full(shape, -1, np.int32)
        """Into `runs`."""
        self.runs: list[CellMeasured] = []
        self.runs_by_instance: dict[int, list[CellMeasured]] = defaultdict(list)
        self.conflicts: dict[int, Conflict] = {}
        """By instance."""

    @classmethod
    def from_measurements(cls, measurements: Measurements, uses_wall_time: bool = False) -> "ResultMatrix":
        matrix = cls(
            measurements.instances,
            measurements.solvers,
            measurements.repetition_count,
            measurements.cutoff,
            uses_wall_time,
        )
        matrix.add_runs(measurements.runs)
        return matrix

    def add_runs(self, runs: Sequence[CellMeasured]) -> None:
        if not runs:
            return
        index = tuple(np.array([get_array_index(run.cell) for run in runs]).T)
        self.outcomes[index] = list(map(get_outcome, runs))
        self.seconds[index] = [run.wall_s if self.uses_wall_time else run.cpu_s for run in runs]
        self.run_indices[index] = np.arange(len(self.runs), len(self.runs) + len(runs))
        self.runs += runs
        for run in runs:
            self.runs_by_instance[run.cell.instance].append(run)
        for instance in np.unique(index[0]).tolist():
            if conflict := find_conflict(self.runs_by_instance[instance], self.solvers):
                self.conflicts[instance] = conflict
                for cell in conflict.wrong:
                    self.outcomes[get_array_index(cell)] = Outcome.WRONG

    def select_solvers(self, solvers: list[int]) -> "ResultMatrix":
        """Return a copy for scoring, whose `outcomes` and `seconds` have only these columns."""
        selection = copy.copy(self)
        selection.solvers = [self.solvers[index] for index in solvers]
        selection.outcomes, selection.seconds = self.outcomes[..., solvers], self.seconds[..., solvers]
        return selection

    def get_run(self, cell: Cell) -> CellMeasured | None:
        index = self.run_indices[get_array_index(cell)]
        return self.runs[index] if index >= 0 else None

    def get_outcome(self, cell: Cell) -> Outcome:
        return Outcome(self.outcomes[get_array_index(cell)])

    def get_wrong_cause(self, cell: Cell) -> str | None:
        conflict = self.conflicts.get(cell.instance)
        return conflict.wrong.get(cell) if conflict else None

    def get_solve_times(self) -> Floats:
        """Return `seconds` for the runs that solved their instance, and inf for all others."""
        return np.where(self.outcomes == Outcome.SOLVED, self.seconds, np.inf)

    def compute_cactus(self) -> list[Floats]:
        """Return the sorted solve times of each solver, and last those of the virtual best."""
        instance_count, repetition_count, solver_count = self.outcomes.shape
        times = self.get_solve_times().reshape(instance_count * repetition_count, solver_count)
        return [
            np.sort(column[np.isfinite(column)]) for column in (*times.T, times.min(axis=1, initial=np.inf))
        ]

    def compute_paired_times(self, first: int, second: int) -> Floats:
        """Return (runs, 2) solve times of two solvers, where both have a run that is not censored."""
        outcomes, seconds = self.outcomes[..., [first, second]], self.seconds[..., [first, second]]
        times: Floats = np.where(outcomes == Outcome.SOLVED, seconds, np.inf)
        return times[(outcomes >= Outcome.SOLVED).all(axis=2)]


def get_array_index(cell: Cell) -> tuple[int, int, int]:
    return cell.instance, cell.repetition - 1, cell.solver
