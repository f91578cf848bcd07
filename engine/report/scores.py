"""The figures by which solvers are ranked."""

import math
from collections.abc import Sequence

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from engine.report.matrix import Floats, ResultMatrix
from engine.state.outcomes import Outcome

PENALTY_FACTOR = 2
CONFIDENCE_LEVEL, _RESAMPLE_COUNT = 0.95, 1000
VIRTUAL_BEST = "virtual best"


class Score(Struct):
    """Counts are of runs, and times are mean seconds over the runs. None is unknown."""

    solver: str
    runs: int
    solved: int
    par2: float | None
    """None if a run is censored."""
    par2_interval: tuple[float, float] | None = None
    par2_lower_bound: float | None = None
    """With censored runs: the PAR2 if each had finished just as it was stopped."""
    par2_upper_bound: float | None = None
    """Of the virtual best, with censored runs: the PAR2 if none of them would have finished."""
    timeouts: int = 0
    failures: int = 0
    """Runs that gave up, crashed or ran out of memory."""
    wrong: int = 0
    censored: int = 0
    wins: int | None = None
    """Runs in which no solver was faster."""
    unique: int | None = None
    """Runs that it solved and that every other solver is known not to."""
    marginal: float | None = None
    """By how much the PAR2 of the virtual best rises without it."""
    gap: float | None = None
    primal_integral: float | None = None


class Scores(Struct):
    solvers: list[Score]
    """In the order of the matrix."""
    virtual_best: Score

    def get_ranking(self) -> list[int]:
        """Return the indices of the solvers that have runs: most solved first, then by PAR2 and gap."""

        def get_key(index: int) -> tuple[int, float, float]:
            score = self.solvers[index]
            return -score.solved, math.inf if score.par2 is None else score.par2, score.gap or 0.0

        return sorted((index for index, score in enumerate(self.solvers) if score.runs), key=get_key)


def compute_scores(
    matrix: ResultMatrix, instances: Sequence[int] | None = None, has_intervals: bool = False
) -> Scores:
    """Score the solvers on `instances`, by default all. The virtual best chooses for each repetition."""
    rows = slice(None) if instances is None else list(instances)
    outcomes, seconds = matrix.outcomes[rows], matrix.seconds[rows]
    penalty = PENALTY_FACTOR * matrix.cutoff
    is_solved, is_censored = outcomes == Outcome.SOLVED, outcomes == Outcome.CENSORED
    is_run = outcomes >= Outcome.CENSORED
    has_runs, has_censored = is_run.any(axis=2), bool(is_censored.any())
    times = np.where(is_solved, seconds, np.inf)
    best_times = times.min(axis=2, keepdims=True, initial=np.inf)
    is_win = is_solved & (times == best_times)
    is_only_solver = is_solved.sum(axis=2, keepdims=True) == 1
    unique_counts = _sum_runs(is_solved & is_only_solver & ~is_censored.any(axis=2, keepdims=True))
    best_penalised = np.where(np.isfinite(best_times), best_times, penalty)
    # A solver's contribution to a run is its lead over the next best, which is 0 in a tie.
    first_winners = is_win & (is_win.cumsum(axis=2, dtype=np.int16) == 1)
    next_times = np.where(first_winners, np.inf, times).min(axis=2, keepdims=True, initial=np.inf)
    leads = np.where(np.isfinite(next_times), next_times, penalty) - best_penalised
    marginals = _sum_runs(first_winners * leads) / max(has_runs.sum(), 1)
    penalised = np.where(is_solved | is_censored, seconds, penalty) * is_run
    # By instance, with the virtual best as the last solver.
    totals = np.column_stack([penalised.sum(axis=1), (best_penalised[..., 0] * has_runs).sum(axis=1)])
    run_counts = np.column_stack([is_run.sum(axis=1), has_runs.sum(axis=1)])
    means = (totals.sum(axis=0) / np.maximum(run_counts.sum(axis=0), 1)).tolist()
    intervals = _bootstrap_means(totals, run_counts) if has_intervals else [None] * len(means)
    win_counts, scores = _sum_runs(is_win), []
    for index, solver in enumerate(matrix.solvers):
        counts = np.bincount(outcomes[..., index].ravel(), minlength=len(Outcome)).tolist()
        run_count, censored_count = sum(counts[Outcome.CENSORED :]), counts[Outcome.CENSORED]
        is_known = run_count and not censored_count
        scores.append(
            Score(
                solver.name,
                run_count,
                counts[Outcome.SOLVED],
                par2=means[index] if is_known else None,
                par2_interval=intervals[index] if is_known else None,
                par2_lower_bound=means[index] if censored_count else None,
                timeouts=counts[Outcome.TIMEOUT],
                failures=counts[Outcome.MEMOUT] + counts[Outcome.GAVE_UP] + counts[Outcome.ERROR],
                wrong=counts[Outcome.WRONG],
                censored=censored_count,
                wins=int(win_counts[index]),
                unique=int(unique_counts[index]),
                marginal=None if has_censored else float(marginals[index]),
            )
        )
    virtual_best = Score(
        VIRTUAL_BEST,
        int(has_runs.sum()),
        int(np.isfinite(best_times).sum()),
        par2=None if has_censored else means[-1],
        par2_interval=None if has_censored else intervals[-1],
        par2_upper_bound=means[-1] if has_censored else None,
    )
    return Scores(scores, virtual_best)


def _sum_runs(values: NDArray[np.bool_] | Floats) -> Floats:
    totals: Floats = values.sum(axis=(0, 1))
    return totals


def _bootstrap_means(totals: Floats, counts: NDArray[np.int64]) -> list[tuple[float, float] | None]:
    """Return a percentile interval for each column. Instances are resampled with all their repetitions."""
    has_runs = counts.any(axis=1)
    totals, counts, instance_count = totals[has_runs], counts[has_runs], int(has_runs.sum())
    if instance_count < 2:
        return [None] * totals.shape[1]
    generator = np.random.default_rng(0)
    weights = np.array(
        [
            np.bincount(generator.integers(instance_count, size=instance_count), minlength=instance_count)
            for _ in range(_RESAMPLE_COUNT)
        ],
        float,
    )
    tail = (1 - CONFIDENCE_LEVEL) / 2
    intervals: list[tuple[float, float] | None] = []
    for column_totals, column_counts in zip((weights @ totals).T, (weights @ counts).T, strict=True):
        means = column_totals[column_counts > 0] / column_counts[column_counts > 0]
        intervals.append(tuple(np.quantile(means, [tail, 1 - tail]).tolist()) if len(means) else None)
    return intervals
