"""How often a simulated batch's 10-90% interval of its time left holds the truth. `aslib` reports it."""

import numpy as np

from benchmarks.common import report_figure
from engine.protocol.events.batch import TimeLeftEstimated
from engine.protocol.events.race import InstanceEnded

CHECKPOINTS = np.arange(0.25, 1, 0.05)
"""Fractions of the instances."""


def evaluate_time_left(events: list) -> np.ndarray:
    """For the first estimate after each checkpoint: whether it is too high or too low, and high / low."""
    estimates, end_times = [], []
    for time, event in events:
        if isinstance(event, InstanceEnded):
            end_times.append(time)
        elif isinstance(event, TimeLeftEstimated):
            estimates.append((len(end_times), time, event))
    rows = np.full((len(CHECKPOINTS), 3), np.nan)
    for row, fraction in zip(rows, CHECKPOINTS, strict=True):
        for ended_count, time, estimate in estimates:
            if ended_count >= fraction * len(end_times):
                actual = end_times[-1] - time
                row[:] = actual < estimate.low, actual > estimate.high, estimate.high / max(estimate.low, 1)
                break
    return rows


def describe_rows(rows: np.ndarray) -> str:
    too_high, too_low, ratios = rows.reshape(-1, 3).T
    too_high, too_low = np.nanmean(too_high), np.nanmean(too_low)
    return (
        f"{1 - too_high - too_low:.0%} inside, {too_high:.0%} ended sooner, {too_low:.0%} later; "
        f"median high / low {np.nanmedian(ratios):.1f}"
    )


def report_time_left(results: np.ndarray) -> None:
    """`results` has the rows of `evaluate_time_left` for each run."""
    for description, rows in (("at a quarter", results[:, 0]), ("from a quarter on", results)):
        coverage = 1 - np.nanmean(rows[..., 0] + rows[..., 1])
        figure = f"{describe_rows(rows)}; {len(results)} runs"
        report_figure(f"simulated time left, {description}", figure, "70-90% inside", 0.7 <= coverage <= 0.9)
