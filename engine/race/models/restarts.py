"""Whether a randomised solver is likelier to finish with a new seed than by going on.

A hazard may fall with time because seeds differ, or because instances do. Only restarts tell these apart, so
each solver has a factor: its wins after a restart, over those that its hazards predict for a first attempt.
"""

import numpy as np

from engine.jit.arrays import Array
from engine.race.config import PolicyConfig
from engine.race.models.hazards import (
    compute_cumulative_hazards,
    compute_gittins_indices,
    seconds_to_position,
)
from engine.race.models.runtime_matrix import RuntimeMatrix, list_repeated_attempts


class RestartModel:
    def __init__(self, matrix: RuntimeMatrix, hazards: Array, config: PolicyConfig) -> None:
        """`hazards`, (solvers, bins), are those of a first attempt."""
        self._hazards, self._config = hazards, config
        solvers, positions, has_finished = np.array(matrix.repeated_attempts).reshape(-1, 3).T
        solvers = solvers.astype(int)
        expected = compute_cumulative_hazards(hazards, solvers, positions)
        self._wins, self._expected_wins = (
            np.bincount(solvers, values, len(hazards)) for values in (has_finished, expected)
        )
        races = matrix.get_observations(np.flatnonzero(matrix.get_row_weights(0.0)))
        self._win_positions = np.where(races.has_finished, races.positions, np.inf).T

    def compute_hazards(self, solver: int, attempts: list[float]) -> Array:
        """Return the hazards of a new attempt, after `attempts` CPU seconds have failed in this race."""
        hazards: Array = self._compute_factor(solver, attempts) * self._hazards[solver]
        return hazards

    def should_restart(
        self, solver: int, attempts: list[float], hazards: Array, seconds_left: float, overhead: float
    ) -> bool:
        """`hazards` are those of the last of `attempts`, which is running."""
        config, cpu = self._config, attempts[-1]
        early_win_count = np.sum(self._win_positions[solver] < seconds_to_position(cpu / 2))
        if early_win_count < config.restart_min_wins:
            return False
        factor = self._compute_factor(solver, attempts)
        # To the extent that seeds do not matter, the new attempt only repeats the work of this one.
        continuing, restarting = (
            compute_gittins_indices(values[None], np.array([start]), seconds_left, overhead + loss).values[0]
            for values, start, loss in (
                (hazards, cpu, 0.0),
                (factor * self._hazards[solver], 0.0, (1 - factor) * cpu),
            )
        )
        return bool(restarting > config.restart_margin * continuing)

    def _compute_factor(self, solver: int, attempts: list[float]) -> float:
        """Return an upper confidence bound, or a few unlucky seeds would end all restarts."""
        positions = np.array([position for position, _ in list_repeated_attempts(attempts, False)])
        expected = compute_cumulative_hazards(self._hazards, np.array(solver), positions).sum()
        wins = self._wins[solver] + self._config.initial_restart_factor
        wins += self._config.solver_ucb_deviations * np.sqrt(wins)
        return float(min(wins / (self._expected_wins[solver] + expected + 1), 1.0))
