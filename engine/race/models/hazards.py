"""Piecewise-constant hazards: a solver's rate of finishing in each time bin, given that it reaches it.

A position is a CPU time on the logarithmic axis of the bins, which has two bins per doubling. A hazard
is a rate per bin. A censored run adds exposure and no win.

This is plain numpy, so that a race of external solvers does not wait for numba's import.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from engine.jit.arrays import Array
from engine.protocol.events.race import FORECAST_LEVELS, UNREACHED_SECONDS
from engine.race.config import PseudoCounts

BIN_COUNT = 56
_TIME_UNIT = 0.01
"""In seconds: the end of the second bin."""
_LEVEL_HAZARDS = -np.log1p(-np.array(FORECAST_LEVELS))


class Observations(NamedTuple):
    positions: Array
    """(races, solvers): the position at which each run ended."""
    sample_weights: Array
    """(races, solvers)."""
    winners: Array
    """(races,): a solver index, or -1 for a race without a winner."""
    has_finished: Array
    """(races, solvers). In a benchmark, solvers finish without being the winner."""


class WinCounts(NamedTuple):
    wins: Array
    exposures: Array
    """Both are (solvers, bins)."""


class GittinsIndices(NamedTuple):
    values: Array
    """By solver: the maximum over all horizons of the solve probability per second spent."""
    horizons: Array
    """The horizon of that maximum, in CPU seconds."""
    probabilities: Array
    """The solve probability within that horizon."""


def seconds_to_position(seconds: float) -> float:
    return min(2 * math.log2(1 + seconds / _TIME_UNIT), BIN_COUNT - 1e-6)


def positions_to_seconds(positions: Array) -> Array:
    seconds: Array = _TIME_UNIT * (2 ** (positions / 2) - 1)
    return seconds


_EDGE_POSITIONS = np.arange(BIN_COUNT + 1.0)
BIN_EDGES = positions_to_seconds(_EDGE_POSITIONS)


def count_wins(observations: Observations, weights: Array) -> WinCounts:
    """`weights` is by race."""
    positions, sample_weights, _, has_finished = observations
    solver_count, run_weights = positions.shape[1], sample_weights * weights[:, None]
    bins = positions.astype(np.int64)
    cells = (bins + BIN_COUNT * np.arange(solver_count)).ravel()
    wins, ends, partial_exposures = (
        np.bincount(cells, values.ravel(), solver_count * BIN_COUNT).reshape(solver_count, BIN_COUNT)
        for values in (run_weights * has_finished, run_weights, run_weights * (positions - bins))
    )
    exposures = partial_exposures.astype(float)
    # A run is exposed for the whole of each bin before the one in which it ends.
    exposures[:, :-1] += ends[:, :0:-1].cumsum(axis=1)[:, ::-1]
    return WinCounts(wins.astype(float), exposures)


def refine_hazards(
    prior: Array,
    counts: WinCounts,
    pseudo_counts: PseudoCounts,
    bandwidth: float,
    ucb_deviations: float = 0.0,
    similarity: Array | None = None,
) -> Array:
    """Scale `prior` by observed over expected wins: first per solver, then per bin.

    `bandwidth` smooths the counts over bins. `ucb_deviations` standard deviations are added to the wins.
    With `similarity`, (solvers, solvers), the counts of similar solvers replace each solver's own.
    """
    wins, expected = counts.wins, counts.exposures * prior
    if similarity is not None:
        wins, expected = similarity @ wins, similarity @ expected
    total_wins = wins.sum(axis=1, keepdims=True) + pseudo_counts.overall
    solver_factors = (total_wins + ucb_deviations * np.sqrt(total_wins)) / (
        expected.sum(axis=1, keepdims=True) + pseudo_counts.overall
    )
    smoothing = _make_smoothing_matrix(bandwidth)
    bin_factors = (wins @ smoothing + pseudo_counts.per_bin) / (
        solver_factors * expected @ smoothing + pseudo_counts.per_bin
    )
    refined: Array = prior * solver_factors * bin_factors
    return refined


def compute_cumulative_hazards(hazards: Array, solvers: Array, positions: Array) -> Array:
    """Return -log of the probability that each of `solvers` reaches its entry of `positions` unfinished."""
    bins = positions.astype(np.int64)
    totals: Array = hazards.cumsum(axis=1)[solvers, bins] - hazards[solvers, bins] * (bins + 1 - positions)
    return totals


def compute_solve_probabilities(hazards: Array, cpu: Array, seconds: float) -> Array:
    """Return each solver's probability of finishing within `seconds` more than its entry of `cpu`."""
    start, end = (
        compute_cumulative_hazards(
            hazards, np.arange(len(cpu)), np.array(list(map(seconds_to_position, times)))
        )
        for times in (cpu, cpu + seconds)
    )
    probabilities: Array = -np.expm1(start - end)
    return probabilities


def compute_quantiles(hazards: Array, cpu: float, widening: float) -> list[float]:
    """Return one solver's remaining CPU seconds at each of FORECAST_LEVELS, after `cpu` seconds."""
    totals = np.concatenate([[0], hazards.cumsum()])
    end_totals = np.interp(seconds_to_position(cpu), _EDGE_POSITIONS, totals) + _LEVEL_HAZARDS**widening
    end_positions = np.interp(end_totals, totals, _EDGE_POSITIONS, right=2 * BIN_COUNT)
    remaining = (positions_to_seconds(end_positions) - cpu).clip(1e-4, UNREACHED_SECONDS)
    return [float(f"{seconds:.2g}") for seconds in remaining.tolist()]


def compute_gittins_indices(
    hazards: Array, cpu: Array, seconds_left: float, overhead: float
) -> GittinsIndices:
    """Horizons are limited to `seconds_left`, and each costs `overhead` seconds more than its length."""
    starts = cpu[:, None]
    edges = np.minimum(np.maximum(BIN_EDGES, starts), starts + seconds_left)
    log_edges = np.log2(edges + _TIME_UNIT)
    survivals = np.ones(edges.shape)
    survivals[:, 1:] = np.exp(2 * (hazards * (log_edges[:, :-1] - log_edges[:, 1:])).cumsum(axis=1))
    bin_costs = (edges[:, 1:] - edges[:, :-1]) * (survivals[:, 1:] + survivals[:, :-1]) / 2
    probabilities = 1 - survivals[:, 1:]
    rates = probabilities / (overhead + bin_costs.cumsum(axis=1))
    best = np.arange(len(cpu)), rates.argmax(axis=1)
    return GittinsIndices(rates[best], edges[:, 1:][best] - cpu, probabilities[best])


@cache
def _make_smoothing_matrix(bandwidth: float) -> Array:
    bins = np.arange(BIN_COUNT)
    matrix: Array = np.exp(-0.5 * (np.subtract.outer(bins, bins) / bandwidth) ** 2)
    return matrix
