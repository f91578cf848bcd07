"""Prediction of log10 of a subproblem's node count, linear in its features.

The weights are a sum of three terms:

1. The prior, a Lasso fit over several model families. prior.json, written by benchmarks/fit_prior.py, has
   one for shared caches and one for private caches.
2. A Lasso on the prior's residuals over the records of saved sessions.
3. A ridge regression on the residuals of this run, updated whenever a subproblem ends.
"""

import math
from collections.abc import Sequence
from pathlib import Path
from statistics import NormalDist
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from engine.aobb.config import DEFAULT_CONFIG, SearchConfig
from engine.aobb.estimation.feature_names import FEATURE_NAMES
from engine.protocol.events.search import Prediction, SubproblemRecord

Array = NDArray[Any]
PRIOR_FILE = Path(__file__).with_name("prior.json")
_MAX_LOG_NODES, _REPORTED_CONTRIBUTION_COUNT = 18.0, 5
MAX_Z_SCORES = np.array([math.inf if name.startswith("sampled nodes") else 4.0 for name in FEATURE_NAMES])
"""Only the estimates of the node count itself extrapolate far outside the training range."""


class Prior(msgspec.Struct):
    """A linear model over standardised features, in the order of FEATURE_NAMES."""

    centres: list[float]
    scales: list[float]
    weights: list[float]
    intercept: float


class _Priors(msgspec.Struct):
    shared_cache: Prior
    private_cache: Prior


class _OnlineRidge:
    """Ridge regression with exponential forgetting. The last input is the constant 1.

    Not scikit-learn, because the dispatcher updates it after every subproblem. An update takes 30 us,
    against 500 us for SGDRegressor.partial_fit and 1,500 us for refitting Ridge to 300 records, and importing
    scikit-learn would block the engine for 1.2 s.
    """

    def __init__(self, penalty: float, intercept_penalty: float) -> None:
        self._penalty = np.diag([penalty] * len(FEATURE_NAMES) + [intercept_penalty])
        self._gram = np.zeros_like(self._penalty)
        self._moments = np.zeros(len(self._penalty))
        self.weights: Array = np.zeros(len(self._penalty))

    def add_samples(self, inputs: Array, targets: Array, decay: float) -> None:
        self._gram = decay * self._gram + inputs.T @ inputs
        self._moments = decay * self._moments + inputs.T @ targets
        self._solve_weights()

    def subtract_from_targets(self, weights: Array) -> None:
        """Refit as if `inputs @ weights` had been subtracted from every target so far."""
        self._moments = self._moments - self._gram @ weights
        self._solve_weights()

    def _solve_weights(self) -> None:
        self.weights = np.linalg.solve(self._gram + self._penalty, self._moments)


class ComplexityModel:
    def __init__(
        self,
        history: Sequence[SubproblemRecord],
        has_private_cache: bool = False,
        config: SearchConfig = DEFAULT_CONFIG,
    ) -> None:
        """Fit `history` synchronously. A search passes none, and calls `start_history_fit` instead."""
        self.has_private_cache, self._config = has_private_cache, config
        priors = msgspec.json.decode(PRIOR_FILE.read_bytes(), type=_Priors)
        prior = priors.private_cache if has_private_cache else priors.shared_cache
        self._centres, self._scales = np.array(prior.centres), np.array(prior.scales)
        self._base_weights = np.array([*prior.weights, prior.intercept])
        self._online = _OnlineRidge(config.online_penalty, config.online_intercept_penalty)
        if records := self.select_records(history):
            self.apply_correction(self.fit_correction(records))

    @property
    def weights(self) -> dict[str, float]:
        """The effect of one standard deviation of each feature on log10 of the node count."""
        return dict(zip(FEATURE_NAMES, self._total_weights.tolist(), strict=False))

    @property
    def _total_weights(self) -> Array:
        return np.asarray(self._base_weights + self._online.weights)

    def select_records(self, history: Sequence[SubproblemRecord]) -> list[SubproblemRecord]:
        """Return the records that have this model's feature count and cache mode."""
        return [
            record
            for record in history
            if len(record.features) == len(FEATURE_NAMES)
            and record.has_private_cache == self.has_private_cache
        ]

    def fit_correction(self, records: Sequence[SubproblemRecord]) -> list[float]:
        """Return the weights, then the intercept, of a Lasso on the residuals of `records`."""
        from sklearn.linear_model import Lasso

        inputs, residuals = self._compute_residuals(records, self._base_weights)
        alpha = self._config.history_penalty / math.sqrt(len(records))
        lasso = Lasso(alpha, max_iter=20_000).fit(inputs[:, :-1], residuals)
        return [*lasso.coef_.tolist(), float(lasso.intercept_)]

    def apply_correction(self, correction: Sequence[float]) -> None:
        """Add a result of `fit_correction`. The online term is refitted so as not to correct twice."""
        self._base_weights += correction
        self._online.subtract_from_targets(np.array(correction))

    def predict(self, features: Sequence[float]) -> Prediction:
        terms = self._standardise_features([features])[0] * self._total_weights
        largest = np.argsort(-np.abs(terms[:-1]))[:_REPORTED_CONTRIBUTION_COUNT].tolist()
        contributions = [
            (FEATURE_NAMES[index], round(features[index], 3), round(float(terms[index]), 2))
            for index in largest
        ]
        # A smaller subproblem would have been solved by its probe.
        min_log_nodes = math.log10(self._config.probe_node_count)
        return Prediction(
            round(min(max(float(terms.sum()), min_log_nodes), _MAX_LOG_NODES), 3), contributions
        )

    def add_record(self, record: SubproblemRecord) -> None:
        self._online.add_samples(
            *self._compute_residuals([record], self._total_weights), self._config.record_decay
        )

    def start_round(self) -> None:
        self._online.add_samples(
            np.zeros((0, len(self._base_weights))), np.zeros(0), self._config.round_decay
        )

    def _standardise_features(self, rows: Sequence[Sequence[float]]) -> Array:
        inputs = np.ones((len(rows), len(self._base_weights)))
        inputs[:, :-1] = ((np.array(rows) - self._centres) / self._scales).clip(-MAX_Z_SCORES, MAX_Z_SCORES)
        return inputs

    def _compute_residuals(self, records: Sequence[SubproblemRecord], weights: Array) -> tuple[Array, Array]:
        """Return the inputs, and the residuals from the base weights.

        A censored count is replaced by its expectation under `weights`, given that it is at least that large.
        """
        inputs = self._standardise_features([record.features for record in records])
        targets = np.log10([max(record.node_count, 1) for record in records])
        stddev = self._config.prediction_stddev
        for row, (record, expected) in enumerate(zip(records, inputs @ weights, strict=True)):
            if record.is_censored:
                z_score = min((targets[row] - expected) / stddev, 5.0)
                inverse_mills_ratio = NormalDist().pdf(z_score) / NormalDist().cdf(-z_score)
                targets[row] = max(targets[row], expected + stddev * inverse_mills_ratio)
        return inputs, targets - inputs @ self._base_weights
