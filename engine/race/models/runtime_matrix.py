"""The past races of one problem kind as arrays: features, run times and winners."""

from collections import deque
from collections.abc import Iterator, Sequence

import numpy as np

from engine.jit.arrays import Array
from engine.protocol.enums import EndReason
from engine.protocol.events.race import AlgorithmRun, RaceRecord
from engine.race.config import PolicyConfig
from engine.race.models.hazards import Observations, seconds_to_position
from engine.race.solver_run import split_attempts
from engine.solvers.base import Solver
from engine.storage.history import MAX_RACE_RECORDS


def list_repeated_attempts(attempts: list[float], has_finished: bool) -> Iterator[tuple[float, bool]]:
    """For each attempt after a restart, yield how far it repeated an earlier one, and if it won by then."""
    longest = attempts[0]
    for number, seconds in enumerate(attempts[1:], 2):
        is_win = has_finished and number == len(attempts) and seconds < longest
        yield seconds_to_position(min(seconds, longest)), is_win
        longest = max(longest, seconds)


class RuntimeMatrix:
    """A ring buffer with one row per race and one column per solver."""

    def __init__(self, key: str, solvers: Sequence[Solver], feature_count: int, config: PolicyConfig) -> None:
        self.key = key
        """Identifies the problem kind and the feature names."""
        self.race_count = 0
        """Includes the races that have been overwritten."""
        self.curve_runs: deque[tuple[int, AlgorithmRun]] = deque(maxlen=config.max_curve_runs)
        """The runs that have a learning curve, each with its column."""
        self.repeated_attempts: deque[tuple[int, float, bool]] = deque(maxlen=MAX_RACE_RECORDS)
        """A column, with an item of `list_repeated_attempts`."""
        self.improvement_counts = np.zeros(len(solvers))
        """By column, summed over all races."""
        self.prior_count = 0
        """The number of first races that came from the prior."""
        self._solvers, self._config = solvers, config
        self._columns = {solver.name: column for column, solver in enumerate(solvers)}
        self._features = np.zeros((feature_count, MAX_RACE_RECORDS))
        self._positions, self._sample_weights = np.zeros((2, MAX_RACE_RECORDS, len(solvers)))
        self._has_finished = np.zeros((MAX_RACE_RECORDS, len(solvers)), bool)
        self._winners = np.zeros(MAX_RACE_RECORDS, np.int64)
        self._times = np.zeros(MAX_RACE_RECORDS)

    @property
    def row_count(self) -> int:
        return min(self.race_count, MAX_RACE_RECORDS)

    def add_record(self, record: RaceRecord) -> bool:
        """Return False, and add nothing, if `record` has no run of a known solver."""
        runs = [(self._columns[run.solver], run) for run in record.runs if run.solver in self._columns]
        if not runs:
            return False
        row, self.race_count = self.race_count % MAX_RACE_RECORDS, self.race_count + 1
        self._features[:, row] = np.array(list(record.features.values()), float)
        self._positions[row], self._has_finished[row], self._winners[row] = 0, False, -1
        self._times[row] = 2 * sum(run.cpu for _, run in runs)
        for column, run in runs:
            is_current = run.definition == self._solvers[column].definition
            attempts, is_winner = split_attempts(run.cpu, run.restart_cpus), run.reason is EndReason.WON
            self._positions[row, column] = seconds_to_position(attempts[0])
            if is_current:
                self.repeated_attempts += [
                    (column, *item) for item in list_repeated_attempts(attempts, is_winner)
                ]
            weight = 1.0 if is_current else self._config.changed_definition_weight
            self._sample_weights[row, column] = weight * (
                self._config.helped_run_weight if run.is_helped else 1
            )
            if is_winner:
                self._has_finished[row, column] = len(attempts) == 1
                if self._winners[row] < 0 or run.cpu < self._times[row]:
                    self._winners[row], self._times[row] = column, run.cpu
            self.improvement_counts[column] += run.improvement_count
            if run.samples and is_current:
                self.curve_runs.append((column, run))
        return True

    def get_observations(self, rows: Array | None = None) -> Observations:
        """Return a copy of `rows`, by default of all, which later races do not modify."""
        rows = np.arange(self.row_count) if rows is None else rows
        return Observations(
            self._positions[rows], self._sample_weights[rows], self._winners[rows], self._has_finished[rows]
        )

    def get_row_weights(self, prior_weight: float) -> Array:
        """Return 1 for each race of the history, and `prior_weight` for each row of the prior."""
        weights = np.ones(self.row_count)
        weights[self.race_count - self.row_count : self.prior_count] = prior_weight
        return weights

    def get_features(self) -> Array:
        """Return a (features, races) view. NaN is a missing value."""
        return self._features[:, : self.row_count]

    def get_times(self) -> Array:
        """Return each winner's CPU seconds, or twice the total CPU time of a race without a winner."""
        return self._times[: self.row_count]
