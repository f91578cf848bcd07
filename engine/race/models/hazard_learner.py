"""What the `index` policy learns across races.

Win counts are updated after every race, in the engine. The forest and the curve regressions need
scikit-learn, so a `ModelFitter` fits them, and they may lag behind.
"""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from engine.jit.arrays import Array
from engine.protocol.events.race import RaceRecord
from engine.race.config import PolicyConfig
from engine.race.models.configurations import compute_configuration_similarity
from engine.race.models.curve_regression import CurveRegression, fit_curve_regressions
from engine.race.models.fitter import ModelFitter
from engine.race.models.hazards import (
    BIN_COUNT,
    WinCounts,
    compute_cumulative_hazards,
    count_wins,
    refine_hazards,
)
from engine.race.models.runtime_matrix import RuntimeMatrix
from engine.race.models.similarity import Tree, fit_forest
from engine.runtime.processes import ProcessManager
from engine.solvers.base import Solver
from engine.storage.history import MAX_RACE_RECORDS

_BASELINE_GROWTH = 0.01
_MAX_EXPECTED_WINS = 1.5
"""Bounds a martingale residual, whose lower tail would otherwise dominate the splits."""


class FittedModels(Struct, frozen=True):
    forest: list[Tree] = []
    curve_regressions: dict[str, CurveRegression] = {}
    """By solver family."""


class BaselineHazards(NamedTuple):
    """Independent of the instance. Each is (solvers, bins)."""

    hazards: Array
    upper_bounds: Array


class HazardLearner:
    def __init__(
        self, solvers: Sequence[Solver], processes: ProcessManager | None, config: PolicyConfig
    ) -> None:
        self.solvers, self.config = solvers, config
        self.race_count = 0
        self._similarity = compute_configuration_similarity(solvers, config.configuration_bandwidth)
        self._matrices: dict[str, RuntimeMatrix] = {}
        self._baselines: dict[str, tuple[int, BaselineHazards]] = {}
        self._fitter = ModelFitter(
            self._fit_models, dict[str, FittedModels], MAX_RACE_RECORDS, processes, config
        )

    def reset(self, records: Sequence[RaceRecord]) -> None:
        self._matrices = self._build_matrices(records)
        self._baselines.clear()
        self.race_count = sum(matrix.race_count - matrix.prior_count for matrix in self._matrices.values())
        self._fitter.reset(records)

    def update(self, record: RaceRecord) -> None:
        if self.get_matrix(record.kind, record.features).add_record(record):
            self.race_count += 1
            self._fitter.add_record(record)

    def get_matrix(self, kind: str, features: Mapping[str, object]) -> RuntimeMatrix:
        """Return the past races of `kind` that have the same feature names as `features`."""
        return self._get_or_create_matrix(self._matrices, kind, features)

    def poll_models(self, matrix: RuntimeMatrix) -> FittedModels | None:
        """Return the latest fit to `matrix`, if any. Start the fitting process once it is due."""
        if matrix.race_count > matrix.prior_count and self._fitter.is_start_due:
            self._fitter.start()
        return self._fitter.model.get(matrix.key)

    def get_baseline(self, matrix: RuntimeMatrix) -> BaselineHazards:
        """It is computed again whenever the history has grown by a small fraction."""
        race_count, baseline = self._baselines.get(matrix.key, (0, None))
        if not baseline or matrix.race_count - race_count > _BASELINE_GROWTH * (
            race_count - matrix.prior_count
        ):
            baseline = self._compute_baseline(matrix)
            self._baselines[matrix.key] = matrix.race_count, baseline
        return baseline

    def _compute_baseline(self, matrix: RuntimeMatrix) -> BaselineHazards:
        """Refine the initial hazard by the runs of all solvers, of similar ones, then of each solver."""
        config, bandwidth = self.config, self.config.smoothing_bandwidth
        decay = 1 + (matrix.race_count - matrix.prior_count) / config.prior_half_weight_races
        counts = count_wins(matrix.get_observations(), matrix.get_row_weights(config.prior_weight / decay))
        pooled_counts = WinCounts(*(array.sum(axis=0, keepdims=True) for array in counts))
        prior = np.full((1, BIN_COUNT), config.initial_hazard)
        prior = refine_hazards(prior, pooled_counts, config.pooled_pseudo_counts, bandwidth)
        prior = self.refine_by_configuration(prior, counts)
        return BaselineHazards(
            refine_hazards(prior, counts, config.solver_pseudo_counts, bandwidth),
            refine_hazards(
                prior, counts, config.solver_pseudo_counts, bandwidth, config.solver_ucb_deviations
            ),
        )

    def refine_by_configuration(self, prior: Array, counts: WinCounts) -> Array:
        """Refine each solver's `prior` by the `counts` of similar configurations."""
        if self._similarity is None:
            return prior
        pseudo_counts, bandwidth = self.config.configuration_pseudo_counts, self.config.smoothing_bandwidth
        return refine_hazards(prior, counts, pseudo_counts, bandwidth, similarity=self._similarity)

    def _fit_models(self, records: Collection[RaceRecord]) -> dict[str, FittedModels]:
        return {key: self._fit_matrix(matrix) for key, matrix in self._build_matrices(records).items()}

    def _fit_matrix(self, matrix: RuntimeMatrix) -> FittedModels:
        races, hazards = matrix.get_observations(), self._compute_baseline(matrix).hazards
        expected_wins = compute_cumulative_hazards(hazards, np.arange(len(self.solvers)), races.positions)
        residuals = races.has_finished - expected_wins.clip(max=_MAX_EXPECTED_WINS)
        return FittedModels(
            fit_forest(matrix.get_features(), residuals, matrix.get_times(), self.config),
            fit_curve_regressions(self.solvers, matrix.curve_runs, hazards, self.config),
        )

    def _build_matrices(self, records: Collection[RaceRecord]) -> dict[str, RuntimeMatrix]:
        matrices: dict[str, RuntimeMatrix] = {}
        for record in records:
            self._get_or_create_matrix(matrices, record.kind, record.features).add_record(record)
        return matrices

    def _get_or_create_matrix(
        self, matrices: dict[str, RuntimeMatrix], kind: str, features: Mapping[str, object]
    ) -> RuntimeMatrix:
        if (key := repr((kind, *features))) not in matrices:
            matrix = matrices[key] = RuntimeMatrix(key, self.solvers, len(features), self.config)
            for record in self.config.prior.create_records(kind, list(features), self.solvers):
                matrix.prior_count += matrix.add_record(record)
        return matrices[key]
