"""Finds the past races on instances whose features are almost equal to a new instance's."""

from typing import NamedTuple

import numpy as np

from engine.jit.arrays import Array
from engine.race.config import PolicyConfig
from engine.race.models.hazards import Observations
from engine.race.models.runtime_matrix import RuntimeMatrix
from engine.race.models.similarity import compute_distances


class NearDuplicates(NamedTuple):
    observations: Observations
    times: Array
    """(races,): the winners' CPU seconds."""

    def compute_longest_wins(self) -> Array:
        """Return each solver's longest winning time, or 0 if it has no win."""
        solvers = np.arange(self.observations.positions.shape[1])
        is_winner = self.observations.winners == solvers[:, None]
        longest: Array = (is_winner * self.times).max(axis=1, initial=0.0)
        return longest


def find_near_duplicates(
    matrix: RuntimeMatrix, instance_features: Array, config: PolicyConfig
) -> NearDuplicates:
    distances = compute_distances(matrix.get_features(), instance_features, config)
    rows = np.flatnonzero(distances < config.duplicate_distance)
    return NearDuplicates(matrix.get_observations(rows), matrix.get_times()[rows])
