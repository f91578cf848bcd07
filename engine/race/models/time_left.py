"""The time left of a batch, from the survival curve of its own races.

Each draw is a Kaplan-Meier curve under random weights (a Bayesian bootstrap), from which the duration of
every pending race is sampled. So the interval covers both the error of the curve and the spread of the races.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from engine.jit.arrays import Array
from engine.protocol.events.batch import TimeLeftEstimated

MIN_ENDED_COUNT = 3
_DRAW_COUNT = 200
_MAX_DURATIONS = 256
"""Only the latest are used."""
_MAX_SAMPLED_RACES = 128
"""With more pending races, this many stand for them all."""


class PendingRace(NamedTuple):
    elapsed: float
    timeout: float
    min_duration: float = 0.0
    """What an earlier attempt lasted without an answer."""


def estimate_time_left(
    durations: Sequence[float], pending: Sequence[PendingRace], slot_count: int
) -> TimeLeftEstimated:
    """`durations` are those of the ended races, oldest first. `slot_count` races run at once."""
    rng = np.random.default_rng(len(durations))
    positions = np.linspace(0, len(pending) - 1, min(len(pending), _MAX_SAMPLED_RACES)).round().astype(int)
    elapsed, timeouts, min_durations = np.array([pending[position] for position in positions]).T
    survived = np.maximum(elapsed, min_durations)
    times, cumulative = _draw_curves(np.array(durations[-_MAX_DURATIONS:]), survived[survived > 0], rng)
    remaining = (np.minimum(_draw_durations(times, cumulative, survived, rng), timeouts) - elapsed).clip(0)
    mean_limit = (timeouts - elapsed).clip(0).mean()
    means = np.minimum(remaining.mean(axis=1) * _draw_trend_factors(durations, len(pending), rng), mean_limit)
    makespans = np.maximum(means * len(pending) / slot_count, remaining.max(axis=1))
    return TimeLeftEstimated(*(round(float(value), 2) for value in np.quantile(makespans, (0.1, 0.5, 0.9))))


def _draw_curves(durations: Array, censored: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """Return the sorted times, and (draws, times): the probability of having ended by each.

    A race's weight grows linearly with its position, since the policy learns as the batch goes on. One more
    race is censored at the longest time, which leaves some probability for a longer one.
    """
    times = np.concatenate([durations, censored, [max(durations.max(), censored.max(initial=0))]])
    recency = np.ones(len(times))
    recency[: len(durations)] = np.arange(1, len(durations) + 1) / len(durations)
    order = np.argsort(times, kind="stable")
    weights = rng.gamma(recency[order], size=(_DRAW_COUNT, len(times)))
    at_risk = weights[:, ::-1].cumsum(axis=1)[:, ::-1]
    hazards = (order < len(durations)) * weights / at_risk
    return times[order], 1 - (1 - hazards).cumprod(axis=1)


def _draw_trend_factors(durations: Sequence[float], pending_count: int, rng: np.random.Generator) -> Array:
    """Return (draws,): the mean duration of the pending races, relative to that of the latest.

    The mean is taken to be a power of the position in the batch, as in a learning curve. The two halves of
    `durations` give the exponent, each with one more race of the overall mean.
    """
    count, values = len(durations), np.array(durations)
    means = []
    for half in np.array_split(values, 2):
        samples = np.append(half[:: len(half) // _MAX_DURATIONS + 1], values.mean())
        means.append(rng.dirichlet(np.ones(len(samples)), _DRAW_COUNT) @ samples + 1e-9)
    exponents = (np.log(means[1] / means[0]) / np.log(3)).clip(-1, 1)
    curve_position = count - min(count, _MAX_DURATIONS) / 3
    factors: Array = ((count + pending_count / 2) / curve_position) ** exponents
    return factors


def _draw_durations(times: Array, cumulative: Array, survived: Array, rng: np.random.Generator) -> Array:
    """Return (draws, races): durations above `survived`. Past the last time, the tail is Pareto(1)."""
    rows = np.arange(_DRAW_COUNT)[:, None]
    passed = np.pad(cumulative, ((0, 0), (1, 0)))[:, np.searchsorted(times, survived, "right")]
    levels = passed + (1 - passed) * rng.random(passed.shape)
    # The offsets make all curves one sorted array.
    indices = np.searchsorted((cumulative + rows).ravel(), levels + rows, "right") - rows * len(times)
    tail = times[-1] / (1 - rng.random(passed.shape))
    durations: Array = np.where(indices < len(times), times[indices.clip(0, len(times) - 1)], tail)
    return durations
