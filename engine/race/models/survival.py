"""Gagliolo and Schmidhuber's model of a solver's remaining time, given its state.

log(remaining) follows the minimum extreme-value distribution, with location eta and scale delta
quadratic in the state. The coefficients maximise the posterior under a Cauchy prior. Only the winner's
remaining time is observed; every other solver's is right-censored.
"""

import math
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from functools import cache

import numpy as np
from msgspec import Struct

from engine.jit.arrays import Array
from engine.protocol.enums import EndReason
from engine.protocol.events.race import FORECAST_LEVELS, ProgressSample, RaceRecord
from engine.race.config import PolicyConfig
from engine.race.models.configurations import encode_configurations
from engine.race.solver_run import get_samples
from engine.solvers.base import Solver

_MIN_REMAINING_SECONDS = 0.002
_STANDARD_QUANTILES = np.log(-np.log1p(-np.array(FORECAST_LEVELS)))


class ExtremeValueFit(Struct):
    input_means: list[float]
    input_scales: list[float]
    location_coefficients: list[float]
    scale_coefficients: list[float]

    def predict_parameters(self, states: Array, offsets: Array, config: PolicyConfig) -> tuple[Array, Array]:
        """Return eta and delta for each row of `states`."""
        terms = _expand_terms(states, np.array(self.input_means), np.array(self.input_scales), config)
        scales = config.survival_min_scale + np.logaddexp(0, terms @ self.scale_coefficients)
        return offsets + terms @ self.location_coefficients, scales

    def predict_quantiles(self, state: list[float], cpu: float, config: PolicyConfig) -> list[float]:
        """Return the remaining CPU seconds at each of FORECAST_LEVELS, after `cpu` seconds."""
        location, scale = self.predict_parameters(np.array([state]), np.array([_compute_offset(cpu)]), config)
        quantiles = np.exp((location + scale * _STANDARD_QUANTILES).clip(-12, 20))
        return [float(f"{seconds:.3g}") for seconds in quantiles]


class SurvivalModel(Struct):
    fits: dict[str, ExtremeValueFit]
    """By `make_model_key`."""


def make_model_key(kind: str, features: Mapping[str, object], solver: Solver) -> str:
    """Records with other feature names, such as those of another release, get a separate fit."""
    return " ".join((kind, solver.family, *features))


def encode_state(
    features: Mapping[str, float | None], configuration: Sequence[float], samples: Sequence[ProgressSample]
) -> list[float]:
    """Concatenate the features, the configuration, and the last progress and time with their changes."""
    last, previous = samples[-1], samples[max(len(samples) - 2, 0)]
    scaled = [math.asinh(value) if value and math.isfinite(value) else 0.0 for value in features.values()]
    times = _compute_offset(last.cpu), _compute_offset(last.cpu) - _compute_offset(previous.cpu)
    return [*scaled, *configuration, last.progress, last.progress - previous.progress, *times]


def fit_survival_model(
    records: Collection[RaceRecord], solvers: Sequence[Solver], config: PolicyConfig
) -> SurvivalModel:
    rows_by_key: dict[str, list[list[float]]] = defaultdict(list)
    known_solvers = {
        (solver.name, solver.definition): (solver, configuration)
        for solver, configuration in zip(solvers, encode_configurations(solvers), strict=True)
    }
    for record in records:
        for run in record.runs:
            if (run.solver, run.definition) not in known_solvers:
                continue
            solver, configuration = known_solvers[run.solver, run.definition]
            samples = get_samples(run)
            samples = [
                sample for sample in samples if sample.cpu < run.cpu - _MIN_REMAINING_SECONDS
            ] or samples[:1]
            # The samples of one run share one outcome, so together they weigh less than as many runs.
            weight, is_observed = len(samples) ** -0.5, run.reason is EndReason.WON
            weight *= config.helped_run_weight if run.is_helped else 1
            for sample_count, sample in enumerate(samples, 1):
                log_time = math.log(max(run.cpu - sample.cpu, _MIN_REMAINING_SECONDS))
                state = encode_state(record.features, configuration, samples[:sample_count])
                rows_by_key[make_model_key(record.kind, record.features, solver)].append(
                    [log_time, is_observed, weight, _compute_offset(sample.cpu), *state]
                )
    fits = {}
    for key, rows in rows_by_key.items():
        table = np.array(rows[-config.survival_max_rows :])
        log_times, observed, weights, offsets = table[:, :4].T
        fits[key] = fit_extreme_value(table[:, 4:], log_times, observed, weights, offsets, config)
    return SurvivalModel(fits)


def fit_extreme_value(
    states: Array, log_times: Array, observed: Array, weights: Array, offsets: Array, config: PolicyConfig
) -> ExtremeValueFit:
    """Where `observed` is 0, `log_times` is a lower bound of the true value."""
    from scipy.optimize import minimize  # Slow to import, and only the fitting process needs it.

    means, deviations = states.mean(axis=0), states.std(axis=0)
    scales = np.where(deviations > 1e-6, np.maximum(deviations, 0.05), 1.0)
    terms = _expand_terms(states, means, scales, config)
    term_counts = 1, states.shape[1], terms.shape[1] - 1 - states.shape[1]
    prior_scales = np.outer(
        [1, config.survival_scale_prior_factor], np.repeat(config.survival_prior_scales, term_counts)
    ).ravel()
    result = minimize(
        compute_negative_log_posterior,
        np.zeros(len(prior_scales)),
        (prior_scales, terms, log_times - offsets, observed, weights, config.survival_min_scale),
        "L-BFGS-B",
        jac=True,
        options={"maxiter": config.survival_max_iterations},
    )
    location_coefficients, scale_coefficients = (result.x * prior_scales).reshape(2, -1).tolist()
    return ExtremeValueFit(means.tolist(), scales.tolist(), location_coefficients, scale_coefficients)


def compute_negative_log_posterior(
    coefficients: Array,
    prior_scales: Array,
    terms: Array,
    log_times: Array,
    observed: Array,
    weights: Array,
    min_scale: float,
) -> tuple[float, Array]:
    """Return the loss and its gradient. `coefficients` has eta's, then delta's, over `prior_scales`."""
    location, link = (coefficients * prior_scales).reshape(2, -1) @ terms.T
    softplus = np.logaddexp(0, link)
    scale = min_scale + softplus
    score = (log_times - location) / scale
    # Above 30, exp continues along its tangent, so that a bad step cannot overflow.
    slope = np.exp(np.minimum(score, 30))
    hazard = slope * (1 + np.maximum(score - 30, 0))
    loss = weights @ (hazard - observed * (score - np.log(scale))) + np.log1p(coefficients**2).sum()
    score_gradient = weights * (slope - observed)
    location_gradient = -score_gradient / scale
    link_gradient = (weights * observed - score_gradient * score) / scale * np.exp(link - softplus)
    likelihood_gradient = (np.stack([location_gradient, link_gradient]) @ terms).ravel() * prior_scales
    return float(loss), likelihood_gradient + 2 * coefficients / (1 + coefficients**2)


def _compute_offset(cpu: float) -> float:
    """With all coefficients at 0, the expected remaining time is about equal to `cpu`."""
    return math.log(cpu + 0.02)


def _expand_terms(states: Array, means: Array, scales: Array, config: PolicyConfig) -> Array:
    """Return the intercept, the standardised `states` and their pairwise products."""
    scores = ((states - means) / scales).clip(-config.survival_max_z_score, config.survival_max_z_score)
    first, second = _get_pair_indices(len(means), config.survival_max_paired_inputs)
    return np.column_stack([np.ones(len(scores)), scores, scores[:, first] * scores[:, second]])


@cache
def _get_pair_indices(input_count: int, max_paired: int) -> tuple[Array, ...]:
    """Return all pairs among the last `max_paired` inputs."""
    paired_count = min(input_count, max_paired)
    return tuple(indices + input_count - paired_count for indices in np.triu_indices(paired_count))
