"""A Poisson regression per solver family, from a learning curve to a factor on the hazard.

At each sample of a past run, it compares whether the run later won with the wins that the baseline
hazards predict. Its offset holds one prior: a stalled incomplete solver is unlikely to finish.
"""

import math
import warnings
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import takewhile
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from engine.jit.arrays import Array
from engine.protocol.enums import EndReason
from engine.protocol.events.race import AlgorithmRun, ProgressSample
from engine.race.config import PolicyConfig
from engine.race.models.hazards import compute_cumulative_hazards, seconds_to_position
from engine.solvers.base import Solver

MIN_SAMPLE_COUNT = 3
"""The inputs use two samples, and a run's first sample precedes the solver's first message."""
_MIN_INPUT_SCALE, _MAX_Z_SCORE = 0.01, 4
_MIN_EXPOSURE = 1e-9


class CurveRegression(Struct, frozen=True):
    state_keys: list[str]
    means: list[float]
    scales: list[float]
    coefficients: list[float]
    intercept: float

    def predict_log_factor(self, samples: Sequence[ProgressSample], config: PolicyConfig) -> float:
        inputs = np.array(_extract_inputs(samples, self.state_keys, config))
        scores = _standardise_inputs(inputs, np.array(self.means), np.array(self.scales))
        return float(scores @ self.coefficients + self.intercept)


class _TrainingRow(NamedTuple):
    solver_index: int
    run: AlgorithmRun
    sample_count: int
    """The length of the prefix of `run.samples` that this row describes."""


def fit_curve_regressions(
    solvers: Sequence[Solver], runs: Iterable[tuple[int, AlgorithmRun]], hazards: Array, config: PolicyConfig
) -> dict[str, CurveRegression]:
    """Return a regression for each family with samples in `runs`: pairs of a solver index and a run."""
    rows_by_family: dict[str, list[_TrainingRow]] = defaultdict(list)
    for index, run in runs:
        for sample_count in range(MIN_SAMPLE_COUNT, len(run.samples) + 1):
            rows_by_family[solvers[index].family].append(_TrainingRow(index, run, sample_count))
    return {
        family: _fit_regression(solvers, rows[-config.max_curve_rows :], hazards, config)
        for family, rows in rows_by_family.items()
    }


def compute_stall_prior(solver: Solver, samples: Sequence[ProgressSample], config: PolicyConfig) -> float:
    """Return a log hazard factor. Each sample doubles the CPU time, so each stalled one adds evidence."""
    threshold = samples[-1].progress - config.min_progress_change
    stalled = takewhile(lambda sample: sample.progress > 0 and sample.progress >= threshold, samples[-2::-1])
    stall_count = len(list(stalled))
    if not (solver.has_violation_curve and stall_count):
        return 0.0
    return config.stall_log_factor + config.repeated_stall_log_factor * (stall_count - 1)


def _fit_regression(
    solvers: Sequence[Solver], rows: list[_TrainingRow], hazards: Array, config: PolicyConfig
) -> CurveRegression:
    from sklearn.linear_model import PoissonRegressor  # Slow to import: never in a live engine process.

    state_keys = sorted({key for row in rows for key in row.run.samples[-1].state})[
        : config.max_state_features
    ]
    prefixes = [row.run.samples[: row.sample_count] for row in rows]
    inputs = np.array([_extract_inputs(prefix, state_keys, config) for prefix in prefixes])
    means, scales = inputs.mean(axis=0), np.maximum(inputs.std(axis=0), _MIN_INPUT_SCALE)
    solver_indices = np.array([row.solver_index for row in rows])
    start_hazards, end_hazards = (
        compute_cumulative_hazards(
            hazards, solver_indices, np.array([seconds_to_position(cpu) for cpu in times])
        )
        for times in ([prefix[-1].cpu for prefix in prefixes], [row.run.cpu for row in rows])
    )
    prior_factors = np.exp(
        [
            compute_stall_prior(solvers[row.solver_index], prefix, config)
            for row, prefix in zip(rows, prefixes, strict=True)
        ]
    ).clip(config.min_curve_factor)
    exposures = (prior_factors * (end_hazards - start_hazards)).clip(_MIN_EXPOSURE)
    wins = np.array([row.run.reason is EndReason.WON for row in rows])
    # The samples of one run share one outcome, so together they weigh less than as many runs.
    sample_weights = exposures * [len(row.run.samples) ** -0.5 for row in rows]
    # scikit-learn divides the loss by the total weight, and penalises an intercept only as a column.
    regressor = PoissonRegressor(
        alpha=config.curve_l2_penalty / sample_weights.sum(), fit_intercept=False, solver="newton-cholesky"
    )
    design_matrix = np.column_stack([_standardise_inputs(inputs, means, scales), np.ones(len(rows))])
    # An unconverged fit is still usable, since factors are clipped, and a warning would reach the terminal.
    with warnings.catch_warnings(action="ignore"):
        regressor.fit(design_matrix, wins / exposures, sample_weight=sample_weights)
    *coefficients, intercept = regressor.coef_.tolist()
    return CurveRegression(state_keys, means.tolist(), scales.tolist(), coefficients, intercept)


def _extract_inputs(
    samples: Sequence[ProgressSample], state_keys: Sequence[str], config: PolicyConfig
) -> list[float]:
    previous, last = samples[-2:]
    change = last.progress - previous.progress
    is_improving = float(change > config.min_progress_change)
    return [
        last.progress,
        is_improving,
        math.sqrt(max(change, 0.0)),
        last.progress * is_improving,
        math.log(max(last.gap or 1, 1)),
        *(math.asinh(last.state.get(key, 0.0)) for key in state_keys),
    ]


def _standardise_inputs(inputs: Array, means: Array, scales: Array) -> Array:
    scores: Array = ((inputs - means) / scales).clip(-_MAX_Z_SCORE, _MAX_Z_SCORE)
    return scores
