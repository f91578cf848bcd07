"""`solvetop report`."""

import os
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from engine.problems.expected import read_expected_answers
from engine.protocol.errors import InputError
from engine.report.comparison import Comparison, compare_sessions
from engine.report.matrix import ResultMatrix
from engine.report.quality import SolutionQuality
from engine.report.scores import Scores, compute_scores
from engine.state.outcomes import Outcome
from engine.storage.measurements import merge_measurements, read_measurements

if TYPE_CHECKING:
    from engine.report.replay import RaceEstimate


class Report:
    """Each part is computed when it is first used."""

    def __init__(
        self, paths: Sequence[Path], expected: Path | None, uses_wall_time: bool, sample_size: int | None
    ) -> None:
        self.paths, self._sample_size = paths, sample_size
        self._parts = list(map(read_measurements, paths))
        if expected:
            instances = list({name: None for part in self._parts for name in part.instances})
            answers = read_expected_answers(expected, instances)
            for part in self._parts:
                part.apply_expected_answers(answers)
        self.measurements = merge_measurements(self._parts)
        self.has_mixed_timeouts = len({part.timeout for part in self._parts}) > 1
        self.matrix = ResultMatrix.from_measurements(self.measurements, uses_wall_time)
        if not (self.matrix.outcomes >= Outcome.CENSORED).any():
            raise InputError(f"{', '.join(map(str, paths))}: no run has ended, so there is nothing to report")
        self._quality = SolutionQuality(self.matrix, self.measurements.expected)

    @cached_property
    def scores(self) -> Scores:
        return self._compute_scores(None, has_intervals=True)

    @cached_property
    def instances_by_directory(self) -> dict[str, list[int]]:
        """Directories are named from the last one that they have in common."""
        groups = defaultdict(list)
        for index, instance in enumerate(self.matrix.instances):
            groups[Path(instance).parent].append(index)
        is_absolute = all(directory.is_absolute() for directory in groups)
        root = Path(os.path.commonpath(list(groups))).parent if is_absolute else None
        return {str(path.relative_to(root) if root else path): indices for path, indices in groups.items()}

    @cached_property
    def scores_by_directory(self) -> dict[str, Scores]:
        return {name: self._compute_scores(indices) for name, indices in self.instances_by_directory.items()}

    def _compute_scores(self, instances: list[int] | None, has_intervals: bool = False) -> Scores:
        """Only a benchmark records each solver's objective over time."""
        scores = compute_scores(self.matrix, instances, has_intervals)
        if self.measurements.is_benchmark:
            self._quality.add_to_scores(scores, instances)
        return scores

    @cached_property
    def comparison(self) -> Comparison | None:
        """Of exactly two sessions that share a solver and an instance."""
        if len(self._parts) != 2:
            return None
        comparison = compare_sessions(self._parts[0], self._parts[1], self.matrix.uses_wall_time)
        return comparison if comparison.solvers else None

    @cached_property
    def race_estimate(self) -> "RaceEstimate | None":
        """On the first repetition of the instances that every solver ran on, and some solver solved."""
        matrix, outcomes = self.matrix, self.matrix.outcomes[:, 0]
        is_complete = ~np.isin(outcomes, (Outcome.MISSING, Outcome.CENSORED)).any(axis=1)
        is_solved = (matrix.get_solve_times()[:, 0] <= matrix.cutoff).any(axis=1)
        instances = np.flatnonzero(is_complete & is_solved).tolist()
        has_rivals = len(self.scores.get_ranking()) > 1
        if not (instances and has_rivals and self.measurements.is_benchmark and self._sample_size != 0):
            return None
        from engine.report.replay import replay_default_policy

        return replay_default_policy(matrix, self.measurements.descriptions, instances, self._sample_size)
