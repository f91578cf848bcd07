"""Gives CPU time to solvers that the history may underrate.

Losers are censored, so an early winner can hide a faster solver. On near-duplicate instances it pays to
test that with an exploration run.
"""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from engine.jit.arrays import Array
from engine.race.config import PolicyConfig
from engine.race.models.hazards import seconds_to_position
from engine.race.models.near_duplicates import NearDuplicates
from engine.solvers.base import Solver


class ExplorationRun(NamedTuple):
    """`solver` has priority over `usual_winner` for its first `budget` CPU seconds."""

    solver: int
    usual_winner: int
    budget: float


class Explorer:
    def __init__(
        self, solvers: Sequence[Solver], duplicates: NearDuplicates, timeout: float, config: PolicyConfig
    ) -> None:
        self.active_run: ExplorationRun | None = None
        self._config = config
        self._is_incomplete = np.array([solver.has_violation_curve for solver in solvers])
        self._budgets = {
            winner: budget
            for winner, budget in _compute_budgets(duplicates, ~self._is_incomplete, config).items()
            if budget < config.max_exploration_fraction * timeout
        }
        self._explored_by_winner: dict[int, int] = {}

    def adjust_priorities(
        self, priorities: list[float], eligible: Collection[int], cpu: Array
    ) -> list[float]:
        """Update `active_run`, and return `priorities` with its solver, if any, at the top."""
        run = self.active_run = self._select_run(priorities, eligible, cpu)
        adjusted = list(priorities)
        if run:
            adjusted[run.solver] = self._config.exploration_boost * priorities[run.usual_winner]
        return adjusted

    def _select_run(
        self, priorities: list[float], eligible: Collection[int], cpu: Array
    ) -> ExplorationRun | None:
        """Incomplete solvers are not candidates, since their learning curves already rate them."""
        top = max(eligible, key=priorities.__getitem__, default=-1)
        if top not in self._budgets:
            return None
        candidates = [index for index in eligible if index != top and not self._is_incomplete[index]]
        if not candidates:
            return None
        solver = self._explored_by_winner.setdefault(top, max(candidates, key=priorities.__getitem__))
        is_active = solver in eligible and cpu[solver] < self._budgets[top]
        return ExplorationRun(solver, top, self._budgets[top]) if is_active else None


def _compute_budgets(
    duplicates: NearDuplicates, is_candidate: Array, config: PolicyConfig
) -> dict[int, float]:
    """Return the median run time of each winner against which an exploration run is due."""
    positions, sample_weights, winners, _ = duplicates.observations
    # Runs under another solver definition are ignored.
    positions = np.where(sample_weights == 1, positions, -np.inf)
    budgets = {}
    for winner in set(winners.tolist()) - {-1}:
        is_win = (winners == winner) & (sample_weights[:, winner] == 1)
        win_count = int(is_win.sum())
        if win_count < config.exploration_min_wins:
            continue
        median_time = float(np.median(duplicates.times[is_win]))
        thresholds = (
            positions[is_win, winner].clip(max=seconds_to_position(median_time)) - config.contested_margin
        )
        is_competitor = is_candidate & (np.arange(len(is_candidate)) != winner)
        contested_count = int((positions[is_win][:, is_competitor] > thresholds[:, None]).any(axis=1).sum())
        if win_count >= config.exploration_min_wins * config.exploration_backoff**contested_count:
            budgets[winner] = median_time
    return budgets
