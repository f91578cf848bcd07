"""The joint distribution of all solvers' run times on one instance, as a mixture over past races.

Each component says that this instance is like one past race, but harder or easier by a factor that all
solvers share. The solvers that finished there finish at about the same time, and the others get that far
and then follow their own hazards. So one solver's failure says how hard the instance is for the others.
"""

import numpy as np

from engine.jit.arrays import Array
from engine.race.config import PolicyConfig
from engine.race.models.hazards import BIN_COUNT, Observations

_EDGES = np.arange(BIN_COUNT + 1, dtype=np.float32)
_MAX_CUMULATIVE_HAZARD = 70.0
"""Keeps a survival probability within the range of float32."""


class RuntimePosterior:
    def __init__(self, hazards: Array, races: Observations, weights: Array, config: PolicyConfig) -> None:
        """`hazards`, (solvers, bins), apply wherever a component says nothing. `weights` is by race."""
        shifts, shift_weights = np.array(config.difficulty_shifts).T
        # The first component is a race in which no solver ran.
        self._log_priors = np.log(np.append(config.novelty_weight, np.outer(weights, shift_weights)))
        positions = _add_empty_race((races.positions.T[:, :, None] + shifts).reshape(len(hazards), -1))
        trust, has_finished = (
            _add_empty_race(np.repeat(values.T, len(shifts), axis=1))[:, :, None]
            for values in (
                races.sample_weights * (races.positions > 0) * (1 - config.outlier_probability),
                races.has_finished,
            )
        )
        passed = 0.5 + 0.5 * np.tanh((_EDGES - positions[:, :, None]) / np.float32(config.runtime_spread))
        rates = hazards[:, None, :].astype(np.float32) * (1 - trust + trust * passed[:, :, :-1])
        cumulative = -np.log1p(-has_finished * trust * passed)
        cumulative[:, :, 1:] += rates.cumsum(axis=2)
        cumulative = np.minimum(cumulative - cumulative[:, :, :1], _MAX_CUMULATIVE_HAZARD)
        self._cumulative, self._survivals = cumulative, np.exp(-cumulative)
        """Both are (solvers, components, bin edges)."""
        self._solvers = np.arange(len(hazards))

    def compute_hazards(self, positions: Array) -> Array:
        """Return (solvers, bins), given that no solver has finished by its entry of `positions`."""
        cumulative = self._interpolate(positions)
        log_weights = self._log_priors - cumulative.sum(axis=0) + cumulative
        weights = np.exp(log_weights - log_weights.max(axis=1, keepdims=True)).astype(np.float32)
        log_survivals = np.log((weights[:, None, :] @ self._survivals)[:, 0], dtype=float)
        hazards: Array = (log_survivals[:, :-1] - log_survivals[:, 1:]).clip(1e-6)
        return hazards

    def compute_survival(self, positions: Array) -> float:
        """Return the probability that no solver finishes by its entry of `positions`."""
        priors = np.exp(self._log_priors)
        return float(priors @ np.exp(-self._interpolate(positions).sum(axis=0)) / priors.sum())

    def _interpolate(self, positions: Array) -> Array:
        """Return the cumulative hazards at `positions`, as (solvers, components)."""
        bins = positions.astype(int)
        start, end = self._cumulative[self._solvers, :, bins], self._cumulative[self._solvers, :, bins + 1]
        cumulative: Array = start + (end - start) * (positions - bins)[:, None]
        return cumulative


def _add_empty_race(values: Array) -> Array:
    return np.column_stack([np.zeros(len(values)), values]).astype(np.float32)
