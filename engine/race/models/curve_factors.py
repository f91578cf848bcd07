"""The factors that learning curves apply to the hazards of one race's solvers.

On a problem kind with plateaus every incomplete solver stalls, so a stall does not discriminate between
them. They are then ranked by their gaps.
"""

import math
from collections.abc import Mapping

import numpy as np
from msgspec.structs import replace

from engine.jit.arrays import Array
from engine.race.config import PolicyConfig
from engine.race.models.curve_regression import MIN_SAMPLE_COUNT, CurveRegression, compute_stall_prior
from engine.race.models.hazards import BIN_COUNT
from engine.race.solver_run import SolverRun, SolverRuns


class CurveFactors:
    def __init__(self, has_plateaus: bool, solver_count: int, config: PolicyConfig) -> None:
        self._config, self._has_plateaus = config, has_plateaus
        self._regressions: Mapping[str, CurveRegression] = {}
        self._cache_keys: dict[int, tuple[int, float | None]] = {}
        self._factors, self._gap_scores = np.ones(solver_count), np.zeros(solver_count)
        self._best_gap_scores = np.zeros(BIN_COUNT)
        """By bin, so that a solver is compared only with what others reached in as much CPU time."""

    def set_regressions(self, regressions: Mapping[str, CurveRegression]) -> None:
        """`regressions` is by solver family. A family without one has only the stall prior."""
        self._regressions, self._cache_keys = regressions, {}

    def compute_factors(self, runs: SolverRuns, bins: Array) -> Array:
        """Return a factor for each solver, given the bin that each has reached."""
        for index, run in runs.items():
            cache_key = len(run.samples), run.gap
            if self._cache_keys.get(index) != cache_key:
                self._cache_keys[index], self._factors[index] = cache_key, self._predict_factor(run)
                if self._has_plateaus and run.gap and len(run.samples) >= MIN_SAMPLE_COUNT:
                    self._record_gap(run, run.gap, bins[index])
        factors = self._factors.copy()
        if scored := [index for index in runs if self._gap_scores[index]]:
            scores = self._gap_scores[scored] / self._best_gap_scores[bins[scored]]
            min_score = self._config.plateau_min_score / len(scored)
            factors[scored] = factors[scored].mean() * (scores / scores.max()).clip(min_score)
        return factors

    def _predict_factor(self, run: SolverRun) -> float:
        if len(run.samples) < MIN_SAMPLE_COUNT:
            return 1.0
        config, samples = self._config, [*run.samples[:-1], replace(run.samples[-1], gap=run.gap)]
        log_factor = compute_stall_prior(run.solver, samples, config)
        if regression := self._regressions.get(run.solver.family):
            log_factor += regression.predict_log_factor(samples, config)
        return max(math.exp(min(log_factor, math.log(config.max_curve_factor))), config.min_curve_factor)

    def _record_gap(self, run: SolverRun, gap: float, bin_index: int) -> None:
        config = self._config
        score = gap**-config.plateau_gap_exponent
        self._best_gap_scores[bin_index:] = self._best_gap_scores[bin_index:].clip(score)
        stall_prior = config.plateau_stall_weight * compute_stall_prior(run.solver, run.samples, config)
        self._gap_scores[run.index] = score * math.exp(stall_prior)
